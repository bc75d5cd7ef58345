//! Least squares over any operator.

use std::fmt;
use std::ops::ControlFlow;

use num_complex::Complex;

use super::problem::Solver;
use super::{Gram, LeastSquares, Options, Problem, SMALL_RESIDUAL, option_setters};
use crate::api::runner::Runner;
use crate::api::{LinearOperator, Number, Real, View, ViewMut};
use crate::error::Result;
use crate::ops::solve::SolveReport;

/// Finds the `x` that minimises `‖A x - values‖² + λ ‖x‖²` for any [`LinearOperator`] `A`, by conjugate
/// gradients on the normal equations. It comes from [`LeastSquares::over`].
#[must_use]
pub struct OperatorLeastSquares<'a, T, I = Complex<T>, O = Complex<T>> {
    operator: &'a mut dyn LinearOperator<T, I, O>,
    options: Options,
}

impl<T: Real> LeastSquares<T> {
    /// Starts a solver for an operator of any kind, such as a type 3, a wide field or one of your own.
    ///
    /// ```
    /// use rustnufft::{Complex64, LeastSquares, Type3Plan};
    ///
    /// // The amplitudes of two tones of known frequency, from five samples.
    /// let (frequencies, times) = ([1.0, 2.7], [0.0, 0.4, 1.1, 1.9, 3.0]);
    /// let samples = times.map(|t| 3.0 * Complex64::cis(2.7 * t));
    /// let mut plan = Type3Plan::<f64>::builder(1).tolerance(1e-10).build(&[&frequencies], &[&times])?;
    /// let mut amplitudes = [Complex64::ZERO; 2];
    /// LeastSquares::over(&mut plan).residual(1e-9).solve(&samples, &mut amplitudes)?;
    /// assert!(amplitudes[0].norm() < 1e-8 && (amplitudes[1] - 3.0).norm() < 1e-8);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn over<I, O>(operator: &mut dyn LinearOperator<T, I, O>) -> OperatorLeastSquares<'_, T, I, O> {
        OperatorLeastSquares { operator, options: Options::default() }
    }
}

impl<T: Real, I: Number<T>, O: Number<T>> OperatorLeastSquares<'_, T, I, O> {
    option_setters!("", "The default is 1e-5.");

    /// Solves for each vector of a batch on its own. Not converging is no error: the report tells.
    pub fn solve<'a>(
        &mut self,
        values: impl Into<View<'a, O>>,
        solution: impl Into<ViewMut<'a, I>>,
    ) -> Result<SolveReport> {
        self.solve_problem(Problem::values(values), solution)
    }

    /// As [`LeastSquares::solve_with`].
    pub fn solve_with<'a>(
        &mut self,
        values: impl Into<View<'a, O>>,
        solution: impl Into<ViewMut<'a, I>>,
        mut progress: impl FnMut(&SolveReport) -> ControlFlow<()>,
    ) -> Result<SolveReport> {
        let values: View<O> = values.into();
        self.solve_problem(Problem::values(values).progress(&mut progress), solution)
    }

    /// As [`LeastSquares::solve_problem`].
    pub fn solve_problem<'a>(
        &mut self,
        problem: Problem<T, O, I>,
        solution: impl Into<ViewMut<'a, I>>,
    ) -> Result<SolveReport> {
        let stop = self.options.stop(SMALL_RESIDUAL)?;
        let [rows, columns] = self.operator.shape();
        let runner = &Runner::<T>::new(self.operator.device().clone())?;
        let equations = &mut Gram::new(self.operator, &runner.device);
        let solver = Solver { runner, equations, lengths: [columns, rows], options: self.options, stop };
        problem.solve(solver, solution.into())
    }
}

impl<T: Real, I, O> fmt::Debug for OperatorLeastSquares<'_, T, I, O> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("OperatorLeastSquares");
        fields.field("shape", &self.operator.shape()).field("options", &self.options).finish()
    }
}
