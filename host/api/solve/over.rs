//! Least squares over any operator.

use std::fmt;
use std::ops::ControlFlow;

use num_complex::Complex;

use super::{LeastSquares, NOTHING_TO_SOLVE, check, default_options, option_setters};
use crate::api::admit::count_vectors;
use crate::api::runner::Runner;
use crate::api::view::Origin;
use crate::api::{LinearOperator, Real, VALUES, View, ViewMut};
use crate::backend::{Sink, Source};
use crate::error::Result;
use crate::ops::solve::{Options, SolveReport, System, normalise_values};

/// In unit roundoffs, what an operator is taken to round off: about as much as a transform does.
const NOISE: f64 = 8.0;

/// Finds the `x` that minimises `‖A x - values‖² + λ ‖x‖²` for any [`LinearOperator`] `A`, by conjugate
/// gradients on the normal equations. It comes from [`LeastSquares::over`].
#[must_use]
pub struct OperatorLeastSquares<'a, T> {
    operator: &'a mut dyn LinearOperator<T>,
    options: Options,
}

impl<T: Real> LeastSquares<T> {
    /// Starts a solver for an operator of any kind, such as a type 3 or one of your own.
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
    pub fn over(operator: &mut dyn LinearOperator<T>) -> OperatorLeastSquares<'_, T> {
        OperatorLeastSquares { operator, options: default_options(1e-5) }
    }
}

impl<T: Real> OperatorLeastSquares<'_, T> {
    option_setters!("", "The default is 1e-5.");

    /// Solves for each vector of a batch on its own. Not converging is no error: the report tells.
    pub fn solve<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        solution: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<SolveReport> {
        self.solve_with(values, solution, |_| ControlFlow::Continue(()))
    }

    /// As [`LeastSquares::solve_with`].
    pub fn solve_with<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        solution: impl Into<ViewMut<'a, Complex<T>>>,
        mut progress: impl FnMut(&SolveReport) -> ControlFlow<()>,
    ) -> Result<SolveReport> {
        check(&self.options)?;
        let (values, solution) = ((VALUES, values.into()), ("the solution", solution.into()));
        let [rows, columns] = self.operator.shape();
        let vectors =
            count_vectors([(values.0, values.1.len(), rows), (solution.0, solution.1.len(), columns)])?;
        let runner = Runner::<T>::new(self.operator.device().clone())?;
        let origin = Origin::Buffer(&runner.device);
        runner.call(|call, exec| {
            let (values, solution) = call.admit_both(values, solution)?;
            if solution.len() == 0 {
                return Ok(NOTHING_TO_SOLVE);
            }
            let (mut between, mut right) = (exec.queue.duplicate(values)?, exec.queue.array(solution.len())?);
            let units =
                normalise_values(exec, between.sink(), vectors, &Ok)?.into_iter().map(f64::recip).collect();
            self.operator.apply_adjoint(
                View { source: between.source(), origin },
                ViewMut { sink: right.sink(), origin },
            )?;
            let operator = &mut |source: Source<Complex<T>>, sink: Sink<Complex<T>>| {
                self.operator.apply(View { source, origin }, ViewMut { sink: between.sink(), origin })?;
                self.operator
                    .apply_adjoint(View { source: between.source(), origin }, ViewMut { sink, origin })
            };
            let noise = NOISE * T::PRECISION.unit_roundoff();
            System { operator, noise, right, units }.solve(exec, solution, self.options, &mut progress)
        })
    }
}

impl<T: Real> fmt::Debug for OperatorLeastSquares<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("OperatorLeastSquares");
        fields.field("shape", &self.operator.shape()).field("options", &self.options).finish()
    }
}
