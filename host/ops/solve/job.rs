//! One solve of `(Eᴴ W E + Λ) x = b + Λ prior`, where `b` is given or is `Eᴴ W values`.
//!
//! It checks the arrays, moves the origin to the prior, and scales both sides by powers of two to order one.

use std::ops::ControlFlow;

use super::conjugate_gradients::State;
use super::damped::{Damped, Peers};
use super::report::Evidence;
use super::reverse::pull_back;
use super::rows::{Rows, Vector, deliver, in_complex};
use super::{Equations, SolveReport, Stop, exponent_of, to_order_one};
use crate::backend::{Executor, Numbers, NumbersMut, Source};
use crate::error::{Error, Result};
use crate::ops::{Precise, elements};

const FINITE: &str = "every number must be finite";
/// A gradient has parts along modes that the values did not excite, so its solve may take many more iterations.
const ITERATIONS_OF_A_DERIVATIVE: usize = 1000;

pub type Progress<'a> = &'a mut dyn FnMut(&SolveReport) -> ControlFlow<()>;

/// The arrays have been admitted, and may be on the host.
pub struct Job<'a, T> {
    pub task: Task<'a, T>,
    pub data: Data<Numbers<'a, T>, Numbers<'a, T>>,
    pub prior: Option<Numbers<'a, T>>,
    pub start: Option<Vector<T>>,
    /// `Λ` is this number times the factors, which repeat over the batch.
    pub damping: f64,
    pub factors: Option<Source<'a, T>>,
    pub stop: Stop,
    pub peers: Option<Peers<'a, T>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Data<V, M> {
    Values(V),
    RightSide(M),
}

pub enum Task<'a, T> {
    Solve,
    /// A solve whose right side is a derivative. It must converge, and a NaN passes through to its row's result.
    Derivative,
    /// Given the gradient of a solve's result, writes these arrays, each as long as that result: the gradient of the
    /// first residual; that of the first guess; the directions of all iterations; and the gradients of their images.
    Reverse(Numbers<'a, T>),
}

impl<T: Precise> Job<'_, T> {
    /// There is at least one problem. After an error the output of a solve is as it was.
    pub fn run(
        mut self,
        exec: &Executor<T>,
        equations: &mut dyn Equations<T>,
        mut output: NumbersMut<T>,
        progress: Option<Progress>,
    ) -> Result<SolveReport> {
        let len = if let Task::Reverse(gradient) = self.task { gradient.len() } else { output.len() };
        let rows = Rows { exec, count: len / equations.outline().unknowns };
        let mut gradient = None;
        if let Task::Reverse(given) = self.task {
            // A trace runs this pass after every solve, and gives it zeros where the solve converged.
            let given = in_complex(exec, given)?;
            let peaks = rows.magnitudes(&given)?;
            if peaks.iter().all(|&peak| peak == 0.0) {
                let mut slots = (0..output.len() / len).map(|slot| elements(&(slot..slot + 1), len));
                slots.try_for_each(|slot| deliver(exec, given.source(), output.part(slot)))?;
                return Ok(SolveReport::of(0, Vec::new()));
            }
            gradient = Some((given, peaks));
        }

        // 1. The equations for `x - prior`, with both sides of order one.
        let prior = self.prior.map(|prior| in_complex(exec, prior)).transpose()?;
        for (name, vector) in [("prior", &prior), ("starting guess", &self.start)] {
            vector.iter().try_for_each(|vector| rows.peaks(vector, [name, FINITE]).map(drop))?;
        }
        let mut damped = Damped::new(exec, equations, &mut self, len)?;
        let (mut right, exponents) = damped.right_side(self.data, prior.as_ref(), len)?;
        let peaks = match (&self.task, self.data) {
            (Task::Derivative, _) => rows.magnitudes(&right),
            (_, Data::RightSide(_)) => rows.peaks(&right, ["right side", FINITE]),
            _ => rows.peaks(
                &right,
                ["values", "every number must be finite, and small enough for its sums to be"],
            ),
        }?;
        // A term whose factor is zero is never read, but needs an array.
        let spare = exec.queue.array(if prior.is_some() { 0 } else { len })?;
        let origin = prior.as_ref().unwrap_or(&spare);
        rows.scale(&mut right, origin, |row| to_order_one(peaks[row]))?;
        let units: Vec<_> = (0..peaks.len())
            .map(|row| back_from_order_one(peaks[row], exponents[row] - damped.exponent))
            .collect();
        let of_prior = if prior.is_some() { 1.0 } else { 0.0 };
        if let Some(start) = &mut self.start {
            let inverse = |row: usize| if units[row] > 0.0 { units[row].recip() } else { 0.0 };
            rows.combine(start, origin, |row| [inverse(row), -of_prior * inverse(row)])?;
        }

        // 2. The iterations.
        if let Task::Derivative = self.task {
            self.stop.max_iterations = self.stop.max_iterations.max(ITERATIONS_OF_A_DERIVATIVE);
        }
        let exponent = damped.exponent;
        let mut state = State::new(damped, (right, self.start), self.stop)?;
        state.tape = gradient.as_ref().map(|_| Vec::new());
        let was_stopped = state.converge(progress)?;
        let mut report = state.report();
        if let Some(gradient) = gradient {
            return write_gradients(state, gradient, (&units, exponent), output).map(|()| report);
        }
        if let Task::Derivative = self.task {
            return write_derivative(state, &report, (&peaks, &units), output).map(|()| report);
        }

        // 3. The solution in the caller's units, and any advice.
        let State { operator: mut damped, mut solution, mut halfway, history, .. } = state;
        for vector in halfway.iter_mut().chain([&mut solution]) {
            rows.combine(vector, origin, |row| [units[row], of_prior])?;
        }
        rows.peaks(&solution, ["solution", "it is too large for the precision; scale the values down"])?;
        if !(report.converged || was_stopped) {
            let worst = report.problems.iter().position(|problem| problem.residual == report.residual);
            let misfits = match (self.data, &halfway, worst) {
                (Data::Values(values), Some(halfway), Some(row)) if self.damping == 0.0 => {
                    Some(damped.misfits(values, [prior.as_ref(), Some(halfway), Some(&solution)], row)?)
                }
                _ => None,
            };
            let evidence = Evidence { history: &history, misfits, is_damped: self.damping > 0.0 };
            report.advice = Some(evidence.advice(&report, self.stop.residual));
        }
        deliver(exec, solution.source(), output).map(|()| report)
    }
}

/// Undoes [`to_order_one`], and multiplies by two to the `exponent`. A row of zeros gets zero, and NaN gets NaN.
fn back_from_order_one(peak: f64, exponent: f64) -> f64 {
    if peak > 0.0 { (exponent_of(peak) + exponent).exp2() } else { peak }
}

fn write_derivative<T: Precise>(
    state: State<T>,
    report: &SolveReport,
    (peaks, units): (&[f64], &[f64]),
    output: NumbersMut<T>,
) -> Result<()> {
    if report.problems.iter().any(|problem| problem.is_truncated) {
        let SolveReport { residual, iterations, .. } = report;
        let remedy = format!(
            "the solve for it did not converge, and has a residual of {residual:.1e} after {iterations} iterations. \
             The samples do not determine all the modes that it depends on: add damping"
        );
        return Err(Error::invalid("derivative", format_args!("of the inverse"), remedy));
    }
    let exec = state.operator.rows.exec;
    let least = if size_of::<T>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    // A derivative that is itself negligible may vanish, but not one that only the operator's size makes small.
    if peaks.iter().zip(units).any(|(&peak, &unit)| peak > least.sqrt() && unit < least) {
        let remedy = "it is too small for the precision; scale the weights, the maps and the damping down";
        return Err(Error::invalid("derivative", format_args!("of the inverse"), remedy));
    }
    let mut solution = exec.queue.array(output.len())?;
    state.operator.rows.combine(&mut solution, &state.solution, |row| [0.0, units[row]])?;
    deliver(exec, solution.source(), output)
}

/// The arrays of [`Task::Reverse`]. Iterations that were not needed get zeros.
fn write_gradients<T: Precise>(
    mut state: State<T>,
    (mut gradient, peaks): (Vector<T>, Vec<f64>),
    (units, exponent): (&[f64], f64),
    mut output: NumbersMut<T>,
) -> Result<()> {
    let exec = state.operator.rows.exec;
    let len = gradient.len();
    let mut tape = state.tape.take().unwrap_or_default();
    let rows = state.operator.rows;
    let spare = &mut state.solution;
    let slots = output.len() / len / 2 - 1;
    rows.scale(&mut gradient, spare, |row| to_order_one(peaks[row]))?;
    let of_residual = pull_back(&mut state.operator, &mut tape, &gradient)?;
    state.operator.apply(&of_residual, spare)?;
    rows.combine(&mut gradient, spare, |_| [1.0, -1.0])?;

    let mut write = |slot: usize, vector: &Vector<T>, factor: &dyn Fn(usize) -> f64| {
        rows.combine(spare, vector, |row| [0.0, factor(row)])?;
        deliver(exec, spare.source(), output.part(elements(&(slot..slot + 1), len)))
    };
    let of_images = |row: usize| back_from_order_one(peaks[row], -exponent);
    write(0, &of_residual, &of_images)?;
    write(1, &gradient, &|row| back_from_order_one(peaks[row], 0.0))?;
    (0..slots).try_for_each(|index| match tape.get(index) {
        Some(step) => {
            write(2 + index, &step.direction, &|row| units[row])?;
            write(2 + slots + index, &step.image, &of_images)
        }
        None => {
            [2 + index, 2 + slots + index].into_iter().try_for_each(|slot| write(slot, &gradient, &|_| 0.0))
        }
    })
}
