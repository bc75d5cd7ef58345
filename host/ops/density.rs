//! Density compensation by Pipe and Menon's iteration.

use num_complex::Complex;
use rustnufft_shared::formula::vector::{Flatten, One, Pick};

use super::Precise;
use super::spreading::Spreading;
use crate::backend::{Coordinates, Executor, Sink, UNUSED};
use crate::error::Result;
use crate::spec::{Request, fine_grid, plan_with_width};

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
    let request = Request { modes, upsampling: Some(UPSAMPLING), max_batch: Some(1), ..request };
    let spec = plan_with_width(&request, WIDTH, queue.cost_model());
    // At the end the weights, smoothed by a kernel of this volume in cells, add up to one everywhere.
    let volume = spec.kernel.transform(0.0).powi(2 * request.modes.len() as i32);
    let real_parts = Pick::<T, T>::new(0, 2, volume * request.sets as f64 / spec.cells() as f64);

    queue.ensure_available(spec.footprint.bytes)?;
    let mut grid = queue.array(spec.cells())?;
    let mut spreading = Spreading::new(exec, spec, points)?;
    let mut weights = queue.array::<Complex<T>>(request.points)?;
    let mut densities = queue.array::<Complex<T>>(request.points)?;
    exec.map(weights.sink().pairs(), One::<T>::default(), UNUSED)?;
    for _ in 0..iterations {
        spreading.spread(weights.source().into(), grid.sink())?;
        spreading.interpolate(grid.source(), densities.sink())?;
        exec.map(weights.sink().pairs(), Flatten::<T>::default(), densities.source().pairs())?;
    }
    queue.writing(output, |output| exec.map(output, real_parts, weights.source().cast::<T>()))
}
