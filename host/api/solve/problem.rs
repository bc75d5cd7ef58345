//! What one solve is given, and its checks.

use std::cell::RefCell;
use std::fmt;
use std::ops::ControlFlow;

use num_complex::Complex;

use super::{Options, check_damping};
use crate::api::admit::count_vectors;
use crate::api::runner::Runner;
use crate::api::shapes::Axes;
use crate::api::view::Origin;
use crate::api::{MODES, Number, Real, VALUES, View, ViewMut};
use crate::backend::Sink;
use crate::error::{Error, Result};
use crate::ops::solve::{Data, Equations, Job, Peers, Progress, SolveReport, Stop, Task, in_complex};

const RIGHT_SIDE: &str = "the right side";
const PRIOR: &str = "the prior";
const START: &str = "the starting guess";
const DAMPING: &str = "the array of damping";

/// The arrays of one solve, for [`LeastSquares::solve_problem`](crate::LeastSquares::solve_problem).
///
/// With `E` the solver's operator and `W` its weights, the solution satisfies `(Eᴴ W E + Λ) x = b + Λ prior`. Given
/// values, `b` is `Eᴴ W values`, and `x` minimises `‖√W (E x - values)‖² + ‖√Λ (x - prior)‖²`.
///
/// ```
/// use rustnufft::{Complex64, LeastSquares, Plan, Problem};
///
/// // One sample, of the sum of two modes. The prior decides their difference.
/// let mut solver = LeastSquares::builder(&Plan::<f64>::builder(&[2]).tolerance(1e-10)).build(&[&[0.0]])?;
/// let (value, prior) = ([Complex64::from(9.0)], [1.0, 2.0].map(Complex64::from));
/// let mut modes = [Complex64::ZERO; 2];
/// solver.solve_problem(Problem::values(&value).prior(&prior).damping(1.0), &mut modes)?;
/// assert!((modes[0] - 3.0).norm() < 1e-8 && (modes[1] - 4.0).norm() < 1e-8);
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[must_use]
pub struct Problem<'a, T, V = Complex<T>, M = Complex<T>> {
    data: Data<View<'a, V>, View<'a, M>>,
    prior: Option<View<'a, M>>,
    start: Option<View<'a, M>>,
    damping: Option<f64>,
    factors: Option<View<'a, T>>,
    progress: Option<Progress<'a>>,
    is_derivative: bool,
    /// The gradient of the solution, if the task is to pull that back.
    gradient: Option<View<'a, M>>,
    ranks: Option<&'a mut dyn Ranks<T>>,
}

/// The processes that share a solve, each with some of the values. All make the same calls, in the same order.
pub trait Ranks<T> {
    /// Replaces each number by the greatest that any rank has.
    fn greatest(&mut self, numbers: &mut [f64]) -> Result<()>;

    /// Replaces the vector by the sum of all the ranks' vectors, which must have the same bits on each.
    fn sum(&mut self, vector: ViewMut<Complex<T>>) -> Result<()>;
}

/// What a solver tells a problem about itself.
pub(super) struct Solver<'a, T> {
    pub runner: &'a Runner<T>,
    pub equations: &'a mut dyn Equations<T>,
    /// The lengths of the modes and of the values of the smallest batch.
    pub lengths: [usize; 2],
    pub options: Options,
    pub stop: Stop,
}

impl<'a, T: Real, V: Number<T>, M: Number<T>> Problem<'a, T, V, M> {
    /// Fits these values.
    pub fn values(values: impl Into<View<'a, V>>) -> Self {
        Self::of(Data::Values(values.into()))
    }

    /// Solves for a `b` of your own, as ADMM does. It is laid out as the solution is.
    pub fn right_side(right_side: impl Into<View<'a, M>>) -> Self {
        Self::of(Data::RightSide(right_side.into()))
    }

    /// What the damping pulls towards, and the first guess unless there is another. The default is zeros.
    ///
    /// The residual is relative to what the prior leaves unexplained.
    pub fn prior(self, prior: impl Into<View<'a, M>>) -> Self {
        Self { prior: Some(prior.into()), ..self }
    }

    /// The first guess.
    pub fn start(self, start: impl Into<View<'a, M>>) -> Self {
        Self { start: Some(start.into()), ..self }
    }

    /// `λ` for this solve, in the place of the solver's.
    pub fn damping(self, damping: f64) -> Self {
        Self { damping: Some(damping), ..self }
    }

    /// The diagonal of `Λ`, in the place of one `λ` for all modes. Each number is finite and not negative, and they
    /// repeat over the batch. A [`damping`](Self::damping) of this problem multiplies them.
    pub fn mode_damping(self, damping: impl Into<View<'a, T>>) -> Self {
        Self { factors: Some(damping.into()), ..self }
    }

    /// Is called after each iteration. If it breaks, the output gets the solution so far.
    pub fn progress(self, progress: &'a mut dyn FnMut(&SolveReport) -> ControlFlow<()>) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Marks the right side as a derivative of a converged solution's equations, as implicit differentiation has it.
    ///
    /// The solve then takes up to 1,000 iterations, and not converging is an error. A NaN passes through to the result.
    pub fn derivative(self) -> Self {
        Self { is_derivative: true, ..self }
    }

    /// Makes the solve go back through its iterations, from the gradient of a solution that stopped early.
    ///
    /// The output is then `2 + 2 max_iterations` arrays as long as the solution: the gradient of the first residual,
    /// that of the first guess, each iteration's direction, and the gradient of the damped operator's product with each.
    pub fn reverse(self, gradient: impl Into<View<'a, M>>) -> Self {
        Self { gradient: Some(gradient.into()), ..self }
    }

    /// Makes the solve one of several, whose operators and values add up to one problem. It cannot have both a right
    /// side of its own and a prior.
    pub fn across(self, ranks: &'a mut dyn Ranks<T>) -> Self {
        Self { ranks: Some(ranks), ..self }
    }

    fn of(data: Data<View<'a, V>, View<'a, M>>) -> Self {
        let (prior, start, gradient) = (None, None, None);
        Self {
            data,
            prior,
            start,
            damping: None,
            factors: None,
            progress: None,
            is_derivative: false,
            gradient,
            ranks: None,
        }
    }

    pub(super) fn check_axes(&self, output: Origin, [of_modes, of_values]: [Axes; 2]) -> Result<()> {
        if let Data::Values(values) = self.data {
            of_values.check(VALUES, values.origin)?;
        }
        self.modes().try_for_each(|(name, view)| of_modes.check(name, view.origin))?;
        self.factors.map_or(Ok(()), |factors| of_modes.check(DAMPING, factors.origin))?;
        of_modes.check(MODES, output)
    }

    fn modes(&self) -> impl Iterator<Item = (&'static str, View<'a, M>)> + use<'a, T, V, M> {
        let right_side = if let Data::RightSide(given) = self.data { Some(given) } else { None };
        let named = [(RIGHT_SIDE, right_side), (PRIOR, self.prior), (START, self.start)];
        named.into_iter().filter_map(|(name, view)| Some((name, view?)))
    }

    fn check(&self, output: usize, [modes, values]: [usize; 2], stop: Stop) -> Result<()> {
        self.damping.map_or(Ok(()), check_damping)?;
        if self.ranks.is_some() && self.prior.is_some() && matches!(self.data, Data::RightSide(_)) {
            let remedy = "add the damping times the prior to the right side instead";
            return Err(Error::invalid("prior", format_args!("with a right side across ranks"), remedy));
        }
        let len = self.gradient.map_or(output, |gradient| gradient.len());
        match self.data {
            Data::Values(given) => count_vectors([(VALUES, given.len(), values), (MODES, len, modes)]),
            Data::RightSide(given) => count_vectors([(RIGHT_SIDE, given.len(), modes), (MODES, len, modes)]),
        }?;
        let mismatch = |name, found, needed| Err(Error::LengthMismatch { name, found, needed });
        if let Some((name, view)) = self.modes().find(|(_, view)| view.len() != len) {
            return mismatch(name, view.len(), format!("{len}, as the solution has"));
        }
        if self.gradient.is_some()
            && stop.max_iterations.saturating_add(1).checked_mul(2 * len) != Some(output)
        {
            return mismatch(
                "the array of gradients",
                output,
                "two solutions for each iteration, and two more".into(),
            );
        }
        Ok(())
    }

    pub(super) fn solve(mut self, solver: Solver<T>, output: ViewMut<M>) -> Result<SolveReport> {
        let Solver { runner, equations, lengths, options, stop } = solver;
        self.check(output.len(), lengths, stop)?;
        if output.is_empty() {
            return Ok(SolveReport::of(0, Vec::new()));
        }
        let unknowns = equations.outline().unknowns;
        let len = self.gradient.map_or(output.len(), |given| given.len());
        if let Some(found) = self.factors.map(|factors| factors.len())
            && !(found.is_multiple_of(unknowns) && len.is_multiple_of(found))
        {
            let needed = format!("{unknowns}, one for each mode, or a multiple that repeats over the batch");
            return Err(Error::LengthMismatch { name: DAMPING, found, needed });
        }
        let ranks = self.ranks.take().map(RefCell::new);
        let origin = Origin::Buffer(&runner.device);
        let mut greatest =
            ranks.as_ref().map(|ranks| |numbers: &mut [f64]| ranks.borrow_mut().greatest(numbers));
        let mut sum = ranks
            .as_ref()
            .map(|ranks| move |sink: Sink<Complex<T>>| ranks.borrow_mut().sum(ViewMut { sink, origin }));
        runner.call(|call, exec| {
            call.admit(MODES, output.as_view())?;
            let mut admit = |name, view: View<'a, M>| call.admit(name, view).map(M::numbers);
            let task = match self.gradient {
                Some(gradient) => Task::Reverse(admit("the gradient", gradient)?),
                None if self.is_derivative => Task::Derivative,
                None => Task::Solve,
            };
            let prior = self.prior.map(|prior| admit(PRIOR, prior)).transpose()?;
            let start = match self.start {
                Some(start) => Some(in_complex(exec, admit(START, start)?)?),
                None if options.warm_start => Some(in_complex(exec, M::numbers(output.as_view().source))?),
                None => None,
            };
            let data = match self.data {
                Data::RightSide(given) => Data::RightSide(admit(RIGHT_SIDE, given)?),
                Data::Values(given) => Data::Values(V::numbers(call.admit(VALUES, given)?)),
            };
            let factors = self.factors.map(|factors| call.admit(DAMPING, factors)).transpose()?;
            let damping = self.damping.unwrap_or(if factors.is_some() { 1.0 } else { options.damping });
            let peers = greatest.as_mut().zip(sum.as_mut()).map(|(greatest, sum)| Peers { greatest, sum });
            Job { task, data, prior, start, damping, factors, stop, peers }.run(
                exec,
                equations,
                M::numbers_mut(output.sink),
                self.progress,
            )
        })
    }
}

impl<T, V, M> fmt::Debug for Problem<'_, T, V, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Problem");
        fields
            .field("damping", &self.damping)
            .field("has_prior", &self.prior.is_some())
            .finish_non_exhaustive()
    }
}
