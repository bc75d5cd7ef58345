//! Density compensation by the iteration of Pipe and Menon (1999): each point's weight is divided, again and again, by
//! the weights' sum at that point when they are spread and interpolated back.
//!
//! The kernel must have the same width on every axis when it is measured in Nyquist spacings, so the grid has
//! exactly two cells for each mode. Where such an axis would be shorter than the kernel, it holds several periods,
//! each with a copy of the points.

use std::f64::consts::TAU;

use rustnufft_shared::fold::Fold;
use rustnufft_shared::formula::vector::{Constant, Flatten, Pick};

use super::{Precise, squeeze};
use crate::backend::{Array, Axes, Axis, Coordinates, Executor, Numbers, NumbersMut, Sink, Source, UNUSED};
use crate::error::Result;
use crate::spec::{Request, Symmetry, plan_with_width};
use crate::{host_memory, limits};

/// The iteration evens out the density as smoothed by the kernel twice. A narrower kernel would ripple
/// between points at the Nyquist spacing, and a wider one would weigh the image's edge too lightly.
const WIDTH: usize = 6;
const CELLS_PER_MODE: usize = 2;

/// Computes each point's density weight. `output` may be on the host.
pub fn compensate<T: Precise>(
    exec: &Executor<T>,
    (request, iterations): (&Request, usize),
    points: &Coordinates,
    output: Sink<T>,
) -> Result<()> {
    let squeezed = squeeze::request(request);
    let periods: Vec<_> = squeezed.modes.iter().map(|modes| WIDTH.div_ceil(CELLS_PER_MODE * modes)).collect();
    let copies = periods.iter().product();
    let on_grid = Request {
        modes: squeezed
            .modes
            .iter()
            .zip(&periods)
            .map(|(modes, periods)| CELLS_PER_MODE * modes * periods)
            .collect(),
        upsampling: Some(CELLS_PER_MODE as f64),
        max_batch: Some(1),
        symmetry: Symmetry::RealValues,
        ..squeezed
    };
    let (weights, share) = squeeze::points(exec, &request.modes, points, |points| {
        if copies == 1 {
            return even_out(exec, &on_grid, points, iterations);
        }
        let repeated = repeat(exec, (points, &on_grid), &periods)?;
        let on_grid = Request { periods: Vec::new(), ..on_grid.clone() };
        let axes =
            (0..periods.len()).map(|first| Axis { data: repeated.source(), first, stride: periods.len() });
        let set_bounds = points.set_bounds.iter().map(|bound| bound * copies).collect();
        even_out(exec, &on_grid, &Coordinates { axes: Axes::Double(axes.collect()), set_bounds }, iterations)
    })?;
    let scale = Pick::<T, T>::new(0, copies, share * copies as f64);
    exec.queue.writing(output, |output| exec.map(output, scale, weights.source()))
}

/// Finds weights that add up to one everywhere when they are smoothed by the kernel twice, and gives the share
/// of the grid's volume that this smoothing covers.
fn even_out<T: Precise>(
    exec: &Executor<T>,
    on_grid: &Request,
    points: &Coordinates,
    iterations: usize,
) -> Result<(Array<T>, f64)> {
    let queue = &exec.queue;
    let request = on_grid.for_points(&points.set_bounds);
    let spec = plan_with_width(&request, WIDTH, queue.cost_model());
    queue.ensure_available(spec.footprint.bytes)?;
    let mut grid = queue.array(spec.cells())?;
    let storage = spec.storage();
    let mut gridder = exec.backend.gridder(&spec, points)?;
    let mut weights = queue.array::<T>(request.points)?;
    let mut densities = queue.array::<T>(request.points)?;
    exec.map(weights.sink(), Constant::<T>::new(1.0), UNUSED)?;
    for _ in 0..iterations {
        gridder.spread(Numbers::Real(weights.source()), None, (grid.sink(), storage))?.settle()?;
        gridder.interpolate((grid.source(), storage), None, NumbersMut::Real(densities.sink()))?;
        exec.map(weights.sink(), Flatten::<T>::default(), densities.source())?;
    }
    let volume = spec.kernel.transform(0.0).powi(2 * request.modes.len() as i32);
    Ok((weights, volume / request.modes_per_set() as f64))
}

/// The points in each of so many `periods` along each axis, which are shrunk to fill one turn: `[point][copy][axis]`.
fn repeat<T: Precise>(
    exec: &Executor<T>,
    (points, request): (&Coordinates, &Request),
    periods: &[usize],
) -> Result<Array<f64>> {
    let count = points.count();
    let copies = periods.iter().product::<usize>();
    let total = count.saturating_mul(copies);
    limits::check(
        "the number of points, with their copies along axes of two modes",
        total,
        limits::MAX_POINTS,
    )?;
    let mut room = exec.queue.array(periods.len() * count)?;
    let given = exec.queue.download(exec.pack(points, &mut room.sink())?.coordinates)?;
    let mut repeated = host_memory::zeroed::<f64>(total.saturating_mul(periods.len()))?;
    for (index, coordinates) in repeated.chunks_mut(periods.len()).enumerate() {
        let point = index / copies;
        let mut copy = index % copies;
        for (axis, (coordinate, &periods)) in coordinates.iter_mut().zip(periods).enumerate() {
            let turns =
                Fold::new(1, 2).with_period(request.period(axis)).fraction(given[axis * count + point]);
            *coordinate = TAU * (turns + (copy % periods) as f64) / periods as f64;
            copy /= periods;
        }
    }
    exec.queue.duplicate(Source::Host(&repeated))
}
