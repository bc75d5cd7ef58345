//! The inverse of type 2, in the least-squares sense.

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use num_complex::Complex;

use super::problem::Solver;
use super::{Options, Problem, option_setters};
use crate::api::model::model_setters;
use crate::api::runner::Runner;
use crate::api::shapes::Axes;
use crate::api::{
    Model, Number, PlanBuilder, PlanInfo, Points, Real, Terms, View, ViewMut, Weights, device_methods,
};
use crate::error::Result;
use crate::ops::solve::{Inverse, SolveReport, Stop};

/// The settings of a [`LeastSquares`], from [`LeastSquares::builder`]. They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct LeastSquaresBuilder<'a, T, M = Complex<T>> {
    model: Model<'a, T, Complex<T>, M>,
    options: Options,
}

impl<'a, T: Real, M: Number<T>> LeastSquaresBuilder<'a, T, M> {
    model_setters!(weights(impl Into<View<'a, T>>), maps(Weights<'a, T>), items(usize), terms(Terms<'a, T>));

    option_setters!(
        "Without maps, the operator that it is added to has the sum of the weights on its diagonal. ",
        "The default is ten times the tolerance, and at most 0.01. If `max_iterations` is set, it is at most 1e-5."
    );

    /// Makes the solver, which keeps its own copy of the points, weights and maps.
    pub fn build<'b>(&self, points: impl Into<Points<'b>>) -> Result<LeastSquares<T, M>> {
        LeastSquares::of(&self.model.at(points.into()), self.options)
    }
}

/// Finds the modes `f` that minimise `‖√W (A f - values)‖² + λ ‖f‖²`, where `A` is type 2, by conjugate
/// gradients on the normal equations. With maps, `A f` stands for `A Q f` over all of them.
///
/// Each vector of a batch and each stacked set is a problem of its own. With
/// [`real_modes`](PlanBuilder::real_modes) in the settings, it finds the best real `f`.
///
/// ```
/// use rustnufft::{Complex64, LeastSquares, Plan};
///
/// let x: Vec<f64> = (0..40).map(|j| f64::from(j * j) * 0.37).collect();
/// let values: Vec<_> = x.iter().map(|x| Complex64::cis(-3.0 * x)).collect();
///
/// let settings = Plan::<f64>::builder(&[8]).tolerance(1e-10);
/// let mut modes = [Complex64::ZERO; 8];
/// let report = LeastSquares::builder(&settings).build(&[&x])?.solve(&values, &mut modes)?;
/// assert!(report.converged && (modes[4 + 3] - 1.0).norm() < 1e-7);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct LeastSquares<T, M = Complex<T>> {
    mode: PhantomData<M>,
    options: Options,
    stop: Stop,
    inverse: Inverse<T>,
    shape: Vec<usize>,
    runner: Runner<T>,
}

impl<T: Real, M: Number<T>> LeastSquares<T, M> {
    /// Starts a solver for the type 2 that these settings describe. Their memory limit covers the
    /// transforms; a solve also needs one chunk of values, and up to twelve complex arrays as long as its output.
    /// Building may need as much more as a [`NormalOperator`](crate::NormalOperator)'s does.
    pub fn builder<'a>(settings: &PlanBuilder<T, Complex<T>, M>) -> LeastSquaresBuilder<'a, T, M> {
        LeastSquaresBuilder { model: Model::without_points(settings), options: Options::default() }
    }

    pub(in crate::api) fn of(model: &Model<T, Complex<T>, M>, options: Options) -> Result<Self> {
        model.settings.check()?;
        let request = &model.settings.request;
        let stop = options.stop(super::Stop::usual_residual(request.tolerance))?;
        let (inverse, mut runner) =
            model.build(|exec, model| Inverse::new(exec, model, stop.residual, M::IS_REAL))?;
        // The equations gather the kept values themselves.
        runner.mask = None;
        Ok(Self { options, stop, inverse, shape: request.modes.clone(), runner, mode: PhantomData })
    }

    /// Solves for `modes`, `[vector][set][mode]`, given `values`, `[vector][map][point]`.
    ///
    /// A value may be NaN where its weight is zero. Not converging is no error: the report tells.
    /// On a GPU the arrays stay there, and the host waits
    /// every few iterations to see whether they may stop.
    pub fn solve<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        modes: impl Into<ViewMut<'a, M>>,
    ) -> Result<SolveReport> {
        self.solve_problem(Problem::values(values), modes)
    }

    /// [`solve`](Self::solve), calling `progress` after each iteration. If that breaks, `modes` get the
    /// solution so far.
    pub fn solve_with<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        modes: impl Into<ViewMut<'a, M>>,
        mut progress: impl FnMut(&SolveReport) -> ControlFlow<()>,
    ) -> Result<SolveReport> {
        let values: View<Complex<T>> = values.into();
        self.solve_problem(Problem::values(values).progress(&mut progress), modes)
    }

    /// Solves with a prior, a first guess, another damping, or a right side of your own. All these may differ from
    /// one solve to the next at no cost.
    pub fn solve_problem<'a>(
        &mut self,
        problem: Problem<T, Complex<T>, M>,
        modes: impl Into<ViewMut<'a, M>>,
    ) -> Result<SolveReport> {
        let modes = modes.into();
        let both = &self.inverse.transforms;
        let of_modes = Axes::Modes(&self.shape, both.transform.spec().request.half_spectrum);
        problem.check_axes(modes.origin, [of_modes, Axes::Points(both.points())])?;
        let lengths = both.lengths().map(|len| len * both.transform.items());
        let Self { options, stop, inverse: equations, runner, .. } = self;
        problem.solve(Solver { runner, equations, lengths, options: *options, stop: *stop }, modes)
    }

    /// Whether an iteration is one [`NormalOperator`](crate::NormalOperator), and not a type 2 and a type 1.
    /// It is where that is faster and fits in memory, and the residual is at least 1e-5 or ten times the tolerance.
    pub fn is_toeplitz(&self) -> bool {
        self.inverse.toeplitz.is_some()
    }

    /// The choices of its transforms, its memory without the weights and maps, and in the method, how it iterates.
    pub fn info(&self) -> PlanInfo {
        let transforms = &self.inverse.transforms.transform;
        let info = PlanInfo::new(transforms.spec(), &self.shape, self.device());
        let form = if self.is_toeplitz() { "the Toeplitz form, after" } else { "both types, by" };
        PlanInfo {
            points: self.inverse.transforms.points(),
            method: format!("conjugate gradients on {form} {}", info.method),
            bytes: transforms.bytes() + self.inverse.toeplitz.as_ref().map_or(0, |toeplitz| toeplitz.bytes()),
            ..info
        }
    }

    /// A second handle on the same points, weights and maps, as [`Plan::share`](crate::Plan::share) makes.
    pub fn share(&self) -> Result<Self> {
        let (runner, inverse) = self.runner.share(|exec| self.inverse.share(exec))?;
        Ok(Self { inverse, shape: self.shape.clone(), runner, ..*self })
    }

    device_methods!();
}

impl<T: Real, M: Number<T>> fmt::Debug for LeastSquares<T, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("LeastSquares");
        fields.field("options", &self.options).field("toeplitz", &self.is_toeplitz()).finish_non_exhaustive()
    }
}
