//! Conjugate gradients on many independent systems at once, each a row of the same arrays.

use std::ops::ControlFlow;

use num_complex::Complex;
use rustnufft_shared::formula::vector::Combine;

use crate::api::Real;
use crate::api::workbench::{Array, Levels, Workbench};
use crate::engine::{Sink, Source};
use crate::error::{Error, Result};

/// Below this many unit roundoffs, the residual that the iteration carries means nothing.
const RESIDUAL_FLOOR: f64 = 2.0;

/// How far a solve has come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SolveReport {
    /// The iterations done.
    pub iterations: usize,
    /// The norm of the normal equations' residual over that of their right-hand side, for the worst
    /// vector and set. In the final report it is recomputed from the solution.
    pub residual: f64,
    /// Whether that is within the target.
    pub converged: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub damping: f64,
    pub max_iterations: usize,
    pub residual: f64,
    pub warm_start: bool,
}

type Vector<T> = Array<Complex<T>>;
/// Applies the undamped operator.
pub type Operator<'a, T> = dyn FnMut(&Vector<T>, &mut Vector<T>) -> Result<()> + 'a;

/// The row-wise algebra.
struct Rows<'a, T> {
    bench: &'a Workbench<T>,
    len: usize,
    levels: Levels<f64>,
    factors: Array<[f64; 2]>,
}

impl<T: Real> Rows<'_, T> {
    fn dots(&mut self, a: &Vector<T>, b: &Vector<T>) -> Result<Vec<f64>> {
        self.bench.dots(&mut self.levels, self.len, [a, b])
    }

    /// `target = kept · target + added · other`, with `[kept, added]` for each row.
    fn combine(
        &mut self,
        target: &mut Vector<T>,
        other: &Vector<T>,
        factors: impl Fn(usize) -> [f64; 2],
    ) -> Result<()> {
        let factors: Vec<_> = (0..self.factors.len()).map(factors).collect();
        self.bench.copy(Source::Host(&factors), self.factors.sink())?;
        self.bench.fill(
            (target.sink(), self.len),
            Combine::<T>::default(),
            (other.source(), self.factors.source()),
        )
    }

    /// Each row's largest magnitude, or an error that names the array if one is not finite.
    fn peaks(&self, name: &'static str, vector: &Vector<T>) -> Result<Vec<f64>> {
        let bounds =
            self.bench.bounds::<T, _>(vector.source(), [self.factors.len(), 2 * self.len], f64::MIN)?;
        match bounds.iter().position(|row| row.first_invalid.is_some()) {
            Some(row) => Err(Error::invalid(
                name,
                format_args!("in problem {row} of the batch"),
                "every number must be finite, and small enough for its sums to be",
            )),
            None => Ok(bounds.iter().map(|row| row.greatest.max(-row.least)).collect()),
        }
    }
}

struct State<'a, T> {
    rows: Rows<'a, T>,
    options: Options,
    solution: Vector<T>,
    residual: Vector<T>,
    direction: Vector<T>,
    image: Vector<T>,
    /// The squared norms of the right-hand side and of the residual.
    right_norms: Vec<f64>,
    norms: Vec<f64>,
    iterations: usize,
}

/// The power of two that brings a magnitude to between one and two, within reason.
pub fn scale_to_one(magnitude: f64) -> f64 {
    (-magnitude.log2().floor().clamp(-1000.0, 1000.0)).exp2()
}

/// Solves `(operator + damping) solution = right` for each row of `len` elements.
pub fn solve<T: Real>(
    bench: &Workbench<T>,
    operator: &mut Operator<T>,
    (mut right, len): (Vector<T>, usize),
    output: Sink<Complex<T>>,
    options: Options,
    progress: &mut dyn FnMut(&SolveReport) -> ControlFlow<()>,
) -> Result<SolveReport> {
    let (count, vector) = (right.len() / len, || bench.array(output.len()));
    let (mut solution, residual, direction, image) = (vector()?, vector()?, vector()?, vector()?);
    let mut rows = Rows { bench, len, levels: bench.levels(count, 2 * len)?, factors: bench.array(count)? };

    // Scaling by a power of two is exact, and keeps squared norms from overflowing or vanishing.
    let peaks = rows.peaks("values", &right)?;
    let scales: Vec<_> = peaks.iter().copied().map(scale_to_one).collect();
    rows.combine(&mut right, &image, |row| [scales[row], 0.0])?;
    if options.warm_start {
        bench.copy(output.as_source(), solution.sink())?;
        rows.peaks("starting guess", &solution)?;
    }
    let is_kept = |row: usize| options.warm_start && peaks[row] > 0.0;
    rows.combine(&mut solution, &image, |row| [if is_kept(row) { scales[row] } else { 0.0 }, 0.0])?;

    let right_norms = rows.dots(&right, &right)?;
    let norms = right_norms.clone();
    let mut state =
        State { rows, options, solution, residual, direction, image, right_norms, norms, iterations: 0 };
    if options.warm_start {
        state.recompute_residual(operator, &right)?;
    } else {
        bench.copy(right.source(), state.residual.sink())?;
    }
    // The residual that the iteration carries drifts from the true one, so it has the last word and,
    // while that helps, starts the iteration again.
    while !state.report().converged {
        let before = state.report().residual;
        let flow = state.iterate(operator, progress)?;
        state.recompute_residual(operator, &right)?;
        if flow.is_break() || state.report().residual >= 0.5 * before {
            break;
        }
    }
    state.rows.combine(&mut state.solution, &state.image, |row| [scales[row].recip(), 0.0])?;
    bench.copy(state.solution.source(), output).map(|()| state.report())
}

impl<T: Real> State<'_, T> {
    fn relative_residual(&self, row: usize) -> f64 {
        match self.norms[row] {
            0.0 => 0.0,
            norm if norm.is_nan() => f64::INFINITY,
            norm => (norm / self.right_norms[row]).sqrt(),
        }
    }

    fn report(&self) -> SolveReport {
        let residual = (0..self.norms.len()).map(|row| self.relative_residual(row)).fold(0.0, f64::max);
        SolveReport { iterations: self.iterations, residual, converged: residual <= self.options.residual }
    }

    fn recompute_residual(&mut self, operator: &mut Operator<T>, right: &Vector<T>) -> Result<()> {
        operator(&self.solution, &mut self.residual)?;
        self.rows.combine(&mut self.residual, right, |_| [-1.0, 1.0])?;
        self.rows.combine(&mut self.residual, &self.solution, |_| [1.0, -self.options.damping])?;
        self.norms = self.rows.dots(&self.residual, &self.residual)?;
        Ok(())
    }

    /// Runs until no row can improve. It breaks if the caller or the limit stops it.
    fn iterate(
        &mut self,
        operator: &mut Operator<T>,
        progress: &mut dyn FnMut(&SolveReport) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let target = self.options.residual.max(RESIDUAL_FLOOR * T::PRECISION.unit_roundoff());
        let mut active = vec![true; self.norms.len()];
        let mut carried = vec![0.0; self.norms.len()];
        loop {
            // A finished row stays as it is, so that its result ignores the rest of the batch.
            for (row, active) in active.iter_mut().enumerate() {
                *active &= self.relative_residual(row) > target;
            }
            if !active.contains(&true) {
                return Ok(ControlFlow::Continue(()));
            }
            if self.iterations == self.options.max_iterations {
                return Ok(ControlFlow::Break(()));
            }
            let turn = |row: usize| if active[row] { [carried[row], 1.0] } else { [0.0; 2] };
            self.rows.combine(&mut self.direction, &self.residual, turn)?;
            operator(&self.direction, &mut self.image)?;
            if self.options.damping > 0.0 {
                self.rows.combine(&mut self.image, &self.direction, |_| [1.0, self.options.damping])?;
            }
            let mut steps = self.rows.dots(&self.direction, &self.image)?;
            for ((step, active), norm) in steps.iter_mut().zip(&mut active).zip(&self.norms) {
                *step = norm / *step;
                // Rounding can leave a singular operator with no positive curvature.
                *active &= step.is_finite() && *step > 0.0;
                *step = if *active { *step } else { 0.0 };
            }
            self.rows.combine(&mut self.solution, &self.direction, |row| [1.0, steps[row]])?;
            self.rows.combine(&mut self.residual, &self.image, |row| [1.0, -steps[row]])?;
            let norms = self.rows.dots(&self.residual, &self.residual)?;
            carried = norms.iter().zip(&self.norms).map(|(new, old)| new / old).collect();
            (self.norms, self.iterations) = (norms, self.iterations + 1);
            if progress(&self.report()).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
    }
}
