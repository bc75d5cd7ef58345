//! For rustnufft's own bindings, which pin its exact version. It is no part of the API.

use num_complex::Complex;

use super::admit::Call;
pub use super::foreign::device_of_stream;
pub use super::solve::Ranks;
use super::{
    Accumulator, Device, Element, Number, Plan, PlanBuilder, Points, Problem, Real, Spreader, Type3Plan,
    View, ViewMut, chunked,
};
use crate::backend::Source;
use crate::error::Result;
pub use crate::host_memory::Block;
pub use crate::interrupt::interruptible;
use crate::ops::type3::Way;
use crate::spec::Symmetry;

/// 128 bits that tell an array from any other, in one pass over it where it is. Arrays on the host and on a
/// GPU have different ones. It waits for the device.
pub fn digest<'a, E: Element>(device: &Device, array: impl Into<View<'a, E>>) -> Result<u128> {
    Call::on(&device.queue, |call| match call.admit("an array of coordinates", array.into())? {
        host @ Source::Host(_) if device.cuda_ordinal().is_some() => {
            Device::cpu().queue.digest(&[host.cast()])
        }
        source => device.queue.digest(&[source.cast()]),
    })
}

/// Sizes a plan's grids for calls that all have real values, or else real modes. Other calls then panic.
pub fn promise_real<T>(mut builder: PlanBuilder<T>, sides: [bool; 2]) -> PlanBuilder<T> {
    builder.request.symmetry = Symmetry::of(sides);
    builder
}

/// [`PlanBuilder::half_spectrum`], for values of either type.
pub fn half_spectrum<T>(mut builder: PlanBuilder<T>, is_half: bool) -> PlanBuilder<T> {
    builder.request.half_spectrum = is_half;
    builder
}

/// Type 1 or, as the `adjoint`, type 2, with either side real. It takes the fastest way that the weights allow.
pub fn transform<T: Real, I: Number<T>, O: Number<T>>(
    plan: &mut Plan<T>,
    adjoint: bool,
    input: View<I>,
    output: ViewMut<O>,
) -> Result<()> {
    if adjoint { plan.type2_of(input, output) } else { plan.type1_of(input, output) }
}

/// Spreading or, as the `adjoint`, interpolation of real numbers. The weights are real.
pub fn spread_real<T: Real>(
    spreader: &mut Spreader<T>,
    adjoint: bool,
    input: View<T>,
    output: ViewMut<T>,
) -> Result<()> {
    if adjoint { spreader.interpolate_of(input, output) } else { spreader.spread_of(input, output) }
}

/// Type 3 of real input, with no complex copy of it on the host.
pub fn type3_real<T: Real>(
    plan: &mut Type3Plan<T>,
    adjoint: bool,
    input: View<T>,
    output: ViewMut<Complex<T>>,
) -> Result<()> {
    plan.run(if adjoint { Way::Adjoint } else { Way::Forward }, input, output)
}

/// A whole type 1 or, as the `adjoint`, type 2 in chunks, of points that may be stacked.
pub fn transform_in_chunks<T: Real, I: Number<T>, O: Number<T>>(
    settings: &PlanBuilder<T>,
    points: &Points,
    adjoint: bool,
    input: View<I>,
    output: ViewMut<O>,
) -> Result<()> {
    chunked::transform(settings, points, adjoint, (input, output))
}

/// Adds real values.
pub fn accumulate_real<T: Real, V: Number<T>, M: Number<T>>(
    sum: &mut Accumulator<T, V, M>,
    points: &Points,
    values: View<T>,
) -> Result<()> {
    sum.add_of(points, values)
}

/// Makes a problem that of a derivative. Its solve must converge, and a NaN in it passes through to the result.
pub fn as_derivative<T, V, M>(mut problem: Problem<T, V, M>) -> Problem<T, V, M> {
    problem.is_derivative = true;
    problem
}

/// Makes a solve run backwards through its iterations, from the gradient of its solution.
///
/// It writes `2 + 2 max_iterations` arrays as long as the solution: the gradient of the first residual, that of the
/// first guess, each iteration's direction, and the gradient of the damped operator's product with each of those.
pub fn reversed<'a, T, V, M>(
    mut problem: Problem<'a, T, V, M>,
    gradient: View<'a, M>,
) -> Problem<'a, T, V, M> {
    problem.gradient = Some(gradient);
    problem
}

/// Makes a solve one of several, whose operators and values add up to one problem. It cannot have both a right side
/// of its own and a prior.
pub fn across<'a, T, V, M>(
    mut problem: Problem<'a, T, V, M>,
    ranks: &'a mut dyn Ranks<T>,
) -> Problem<'a, T, V, M> {
    problem.ranks = Some(ranks);
    problem
}
