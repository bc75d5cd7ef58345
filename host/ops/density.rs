//! Density compensation by Pipe and Menon's iteration.

use rustnufft_shared::formula::vector::{Constant, Flatten, Pick};

use super::Precise;
use crate::backend::{Coordinates, Executor, Numbers, NumbersMut, Sink, UNUSED};
use crate::error::Result;
use crate::spec::{Request, Symmetry, fine_grid, plan_with_width};

/// The iteration evens out the density as smoothed by the kernel twice. A narrower kernel would ripple
/// between points at the Nyquist spacing, and a wider one would weigh the image's edge too lightly.
const WIDTH: usize = 6;
const UPSAMPLING: f64 = 2.0;

/// `output` may be on the host.
pub fn compensate<T: Precise>(
    exec: &Executor<T>,
    (request, iterations): (&Request, usize),
    points: &Coordinates,
    output: Sink<T>,
) -> Result<()> {
    let (queue, request) = (&exec.queue, request.for_points(&points.set_bounds));
    let modes = fine_grid(&request.modes, UPSAMPLING, queue.cost_model());
    let request = Request {
        modes,
        upsampling: Some(UPSAMPLING),
        max_batch: Some(1),
        symmetry: Symmetry::RealValues,
        ..request
    };
    let spec = plan_with_width(&request, WIDTH, queue.cost_model());
    // At the end the weights, smoothed by a kernel of this volume in cells, add up to one everywhere.
    let volume = spec.kernel.transform(0.0).powi(2 * request.modes.len() as i32);
    let scale = Pick::<T, T>::new(0, 1, volume / request.modes_per_set() as f64);

    queue.ensure_available(spec.footprint.bytes)?;
    let (mut grid, storage) = (queue.array(spec.cells())?, spec.storage());
    let mut gridder = exec.backend.gridder(&spec, points)?;
    let (mut weights, mut densities) = (queue.array::<T>(request.points)?, queue.array::<T>(request.points)?);
    exec.map(weights.sink(), Constant::<T>::new(1.0), UNUSED)?;
    for _ in 0..iterations {
        gridder.spread(Numbers::Real(weights.source()), None, (grid.sink(), storage))?.settle()?;
        gridder.interpolate((grid.source(), storage), None, NumbersMut::Real(densities.sink()))?;
        exec.map(weights.sink(), Flatten::<T>::default(), densities.source())?;
    }
    queue.writing(output, |output| exec.map(output, scale, weights.source()))
}
