//! Least squares, for type 2 and for any operator.

mod gram;
mod least_squares;
mod over;
mod problem;

pub(super) use self::gram::Gram;
pub use self::least_squares::{LeastSquares, LeastSquaresBuilder};
pub use self::over::OperatorLeastSquares;
pub use self::problem::{Problem, Ranks};
use crate::error::{Error, Result};
use crate::ops::solve::{self, Inverse};

const DEFAULT_ITERATIONS: usize = 100;
/// The default residual where the tolerance is unknown, and the most that it is once the iterations are limited.
const SMALL_RESIDUAL: f64 = 1e-5;

/// When the solves of a [`Model::solver`](crate::Model::solver) end. They also end where rounding keeps them from
/// improving.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Stop {
    max_iterations: Option<usize>,
    residual: Option<f64>,
}

impl Stop {
    /// The most iterations, at least one. The default is 100.
    pub fn max_iterations(self, iterations: usize) -> Self {
        Self { max_iterations: Some(iterations), ..self }
    }

    /// The relative residual of the normal equations, from 0 to below 1. The default is the
    /// [`usual_residual`](Self::usual_residual), and at most 1e-5 if `max_iterations` is set.
    pub fn residual(self, residual: f64) -> Self {
        Self { residual: Some(residual), ..self }
    }

    /// Ten times the tolerance of the transforms, and at most 0.01.
    pub fn usual_residual(tolerance: f64) -> f64 {
        (Inverse::<f64>::RESIDUAL_PER_TOLERANCE * tolerance).min(0.01)
    }
}

impl From<Stop> for Options {
    fn from(Stop { max_iterations, residual }: Stop) -> Self {
        Self { max_iterations, residual, ..Self::default() }
    }
}

/// A solver's options, as the caller has set them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Options {
    damping: f64,
    max_iterations: Option<usize>,
    residual: Option<f64>,
    warm_start: bool,
}

impl Options {
    /// Checks them. `usual` is the residual to stop at if nothing is set.
    fn stop(&self, usual: f64) -> Result<solve::Stop> {
        check_damping(self.damping)?;
        // A caller who counts the iterations wants them, however loose the tolerance of each transform is.
        let unset = if self.max_iterations.is_some() { usual.min(SMALL_RESIDUAL) } else { usual };
        let residual = self.residual.unwrap_or(unset);
        let max_iterations = self.max_iterations.unwrap_or(DEFAULT_ITERATIONS);
        if !(0.0..1.0).contains(&residual) {
            return Err(Error::invalid("residual", residual, "use a number from 0 to below 1, such as 1e-4"));
        }
        if max_iterations == 0 {
            return Err(Error::invalid("max_iterations", 0, "use at least 1"));
        }
        Ok(solve::Stop { max_iterations, residual })
    }
}

fn check_damping(damping: f64) -> Result<()> {
    match (0.0..f64::INFINITY).contains(&damping) {
        true => Ok(()),
        false => Err(Error::invalid("damping", damping, "use a finite number, zero or more")),
    }
}

/// The setters of a type with a field `options`, given what is said of the damping and of the residual's default.
macro_rules! option_setters {
    ($damping:literal, $residual:literal) => {
        #[doc = concat!("`λ`, the factor of the Tikhonov term. ", $damping, "The default is zero.")]
        pub fn damping(mut self, damping: f64) -> Self {
            self.options.damping = damping;
            self
        }

        /// The most iterations, at least one. The default is 100.
        pub fn max_iterations(mut self, iterations: usize) -> Self {
            self.options.max_iterations = Some(iterations);
            self
        }

        /// The relative residual of the normal equations at which to stop, from 0 to below 1. A solve also
        /// stops where rounding keeps it from improving.
        #[doc = $residual]
        pub fn residual(mut self, residual: f64) -> Self {
            self.options.residual = Some(residual);
            self
        }

        /// Starts each solve from what its output holds, not from zero.
        pub fn warm_start(mut self, warm_start: bool) -> Self {
            self.options.warm_start = warm_start;
            self
        }
    };
}
use option_setters;
