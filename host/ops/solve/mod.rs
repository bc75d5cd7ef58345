//! Least squares: the one conjugate-gradient loop, and what leads to it and from it.

mod conjugate_gradients;
mod damped;
mod inverse;
mod job;
mod lanczos;
mod report;
mod reverse;
mod rows;

use num_complex::Complex;

pub use self::damped::Peers;
pub use self::inverse::Inverse;
pub use self::job::{Data, Job, Progress, Task};
pub use self::lanczos::largest_eigenvalue;
pub use self::report::{Advice, Outcome, SolveReport};
pub use self::rows::{in_complex, normalise_values, read_as, subtract, write_as};
use crate::backend::{Executor, Numbers, Sink, Source};
use crate::error::Result;

/// When a solve ends.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub max_iterations: usize,
    /// The relative residual of the normal equations.
    pub residual: f64,
}

/// The normal equations `Eᴴ W E x = Eᴴ W values`, for any operator `E` and weights `W`.
///
/// Their vectors are complex even if `x` is real. Each side is a power of two, whose exponent is an `f64` here,
/// times numbers of a moderate size. So no size of the values, weights or maps overflows or vanishes.
pub trait Equations<T> {
    fn outline(&self) -> Outline;

    /// About how long [`apply`](Self::apply) takes for each problem. It is infinite unless the caller cannot tell how
    /// often that runs.
    fn seconds_per_problem(&self, _: &Executor<T>) -> f64 {
        f64::INFINITY
    }

    /// `output = Eᴴ W E input`, divided by two to the power of the outline's exponent.
    fn apply(
        &mut self,
        exec: &Executor<T>,
        input: Source<Complex<T>>,
        output: Sink<Complex<T>>,
    ) -> Result<()>;

    /// `output = Eᴴ W (values - E prior)`, divided by two to the exponent that it returns for each vector.
    /// The values may be on the host.
    fn project(
        &mut self,
        exec: &Executor<T>,
        values: Numbers<T>,
        prior: Option<Source<Complex<T>>>,
        output: Sink<Complex<T>>,
    ) -> Result<Vec<Size>>;
}

/// The size of one vector of values.
#[derive(Clone, Copy)]
pub struct Size {
    /// What has been computed from the values must be multiplied by two to this power.
    pub exponent: f64,
    /// The largest magnitude of the values. Only its ratio to that of other values for the same equations has a
    /// meaning.
    pub peak: f64,
}

#[derive(Clone, Copy)]
pub struct Outline {
    /// The unknowns of one independent problem: one stacked set of one vector.
    pub unknowns: usize,
    /// The exponent of the operator's size. It is minus infinity for an operator that is known to be zero.
    pub exponent: f64,
    /// The relative error that rounding leaves in the operator's output.
    pub noise: f64,
}

/// The exponent of the power of two at or below a magnitude, within reason. That of zero is zero.
fn exponent_of(magnitude: f64) -> f64 {
    if magnitude > 0.0 { magnitude.log2().floor().clamp(-1000.0, 1000.0) } else { 0.0 }
}

/// The power of two that brings a row with this peak to order one. It is zero for a row that is not finite.
fn to_order_one(peak: f64) -> f64 {
    if peak.is_nan() { 0.0 } else { (-exponent_of(peak)).exp2() }
}
