//! Least squares, for type 2 and for any operator.

mod least_squares;
mod over;

pub use self::least_squares::{LeastSquares, LeastSquaresBuilder};
pub use self::over::OperatorLeastSquares;
use crate::error::{Error, Result};
use crate::ops::solve::{Options, SolveReport};

const NOTHING_TO_SOLVE: SolveReport = SolveReport { iterations: 0, residual: 0.0, converged: true };

fn default_options(residual: f64) -> Options {
    Options { damping: 0.0, max_iterations: 100, residual, warm_start: false }
}

fn check(&Options { damping, max_iterations, residual, .. }: &Options) -> Result<()> {
    if !(0.0..f64::INFINITY).contains(&damping) {
        return Err(Error::invalid("damping", damping, "use a finite number, zero or more"));
    }
    if !(0.0..1.0).contains(&residual) {
        return Err(Error::invalid("residual", residual, "use a number from 0 to below 1, such as 1e-4"));
    }
    if max_iterations == 0 {
        return Err(Error::invalid("max_iterations", 0, "use at least 1"));
    }
    Ok(())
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
            self.options.max_iterations = iterations;
            self
        }

        /// The relative residual of the normal equations at which to stop, from 0 to below 1. A solve also
        /// stops where rounding keeps it from improving.
        #[doc = $residual]
        pub fn residual(mut self, residual: f64) -> Self {
            self.options.residual = residual;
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
