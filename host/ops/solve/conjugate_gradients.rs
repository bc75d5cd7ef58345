//! Conjugate gradients on many independent systems at once, each a row of the same arrays.

use std::ops::ControlFlow;

use num_complex::Complex;

use super::rows::{Rows, Vector};
use super::scale_to_one;
use crate::backend::{Executor, Sink, Source};
use crate::error::Result;
use crate::interrupt;
use crate::ops::Precise;

/// Below this many unit roundoffs, the residual that the iteration carries means nothing.
const RESIDUAL_FLOOR: f64 = 2.0;
/// A residual within this many times the operator's noise is mostly that noise, part of which lies in
/// the null space. A step along it would be huge and wrong, so steps then need `NOISY_CURVATURE`.
const NOISY_RESIDUAL: f64 = 4.0;
/// As a share of the largest curvature seen.
const NOISY_CURVATURE: f64 = 0.02;
/// Within this many times the noise the best iterate is kept, and a residual that grows so many times
/// past the best has diverged.
const WATCHED: f64 = 100.0;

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

pub type Progress<'a> = &'a mut dyn FnMut(&SolveReport) -> ControlFlow<()>;
type Operator<'a, T> = &'a mut dyn FnMut(Source<Complex<T>>, Sink<Complex<T>>) -> Result<()>;

/// `(operator + damping) · solution / unit = right`, for each row.
pub struct System<'a, T> {
    pub operator: Operator<'a, T>,
    /// The relative error that rounding leaves in the operator's output.
    pub noise: f64,
    pub right: Vector<T>,
    pub units: Vec<f64>,
}

struct State<'a, 'e, T> {
    system: System<'a, T>,
    rows: Rows<'e, T>,
    options: Options,
    solution: Vector<T>,
    residual: Vector<T>,
    direction: Vector<T>,
    image: Vector<T>,
    /// The squared norms of the right-hand side and of the residual.
    right_norms: Vec<f64>,
    norms: Vec<f64>,
    largest_curvatures: Vec<f64>,
    iterations: usize,
}

impl<T: Precise> System<'_, T> {
    /// `output` may be on the host.
    pub fn solve(
        mut self,
        exec: &Executor<T>,
        output: Sink<Complex<T>>,
        options: Options,
        progress: Progress,
    ) -> Result<SolveReport> {
        let (mut rows, vector) = (Rows::new(exec, self.units.len())?, || exec.queue.array(output.len()));
        let (mut solution, residual, direction, image) = (vector()?, vector()?, vector()?, vector()?);

        let peaks = rows.peaks(
            &self.right,
            ["values", "every number must be finite, and small enough for its sums to be"],
        )?;
        let scales: Vec<_> = peaks.iter().copied().map(scale_to_one).collect();
        rows.combine(&mut self.right, &image, |row| [scales[row], 0.0])?;
        let units: Vec<_> = self.units.iter().zip(&scales).map(|(unit, scale)| unit / scale).collect();
        if options.warm_start {
            exec.queue.copy(output.as_source(), solution.sink())?;
            rows.peaks(&solution, ["starting guess", "every number must be finite"])?;
        }
        let is_kept = |row: usize| options.warm_start && peaks[row] > 0.0;
        rows.combine(&mut solution, &image, |row| {
            [if is_kept(row) { units[row].recip() } else { 0.0 }, 0.0]
        })?;

        let right_norms = rows.dots(&self.right, &self.right)?;
        let (norms, largest_curvatures) = (right_norms.clone(), vec![0.0; units.len()]);
        let mut state = State {
            system: self,
            rows,
            options,
            solution,
            residual,
            direction,
            image,
            right_norms,
            norms,
            largest_curvatures,
            iterations: 0,
        };
        state.converge(progress)?;
        state.rows.combine(&mut state.solution, &state.image, |row| {
            [if peaks[row] > 0.0 { units[row] } else { 0.0 }, 0.0]
        })?;
        state.rows.peaks(
            &state.solution,
            ["solution", "it is too large for the precision; scale the values down"],
        )?;
        exec.queue.copy(state.solution.source(), output).map(|()| state.report())
    }
}

/// For each row that has come close to the noise, its iterate of the least residual.
struct Best<T> {
    solution: Option<Vector<T>>,
    residuals: Vec<f64>,
}

impl<T: Precise> State<'_, '_, T> {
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

    /// The residual that the iteration carries drifts from the true one, so that has the last word and,
    /// while it helps, starts the iteration again.
    fn converge(&mut self, progress: Progress) -> Result<()> {
        if self.options.warm_start {
            self.recompute_residual()?;
        } else {
            self.rows.exec.queue.copy(self.system.right.source(), self.residual.sink())?;
        }
        while !self.report().converged {
            let before = self.report().residual;
            let mut best = Best { solution: None, residuals: vec![f64::INFINITY; self.norms.len()] };
            let flow = self.iterate(&mut best, progress)?;
            if let Some(kept) = &best.solution {
                let was_better: Vec<_> = (0..self.norms.len())
                    .map(|row| best.residuals[row] < self.relative_residual(row))
                    .collect();
                self.rows.combine(&mut self.solution, kept, |row| take_if(was_better[row]))?;
            }
            self.recompute_residual()?;
            if flow.is_break() || self.report().residual >= 0.5 * before {
                break;
            }
        }
        Ok(())
    }

    fn recompute_residual(&mut self) -> Result<()> {
        (self.system.operator)(self.solution.source(), self.residual.sink())?;
        self.rows.combine(&mut self.residual, &self.system.right, |_| [-1.0, 1.0])?;
        self.rows.combine(&mut self.residual, &self.solution, |_| [1.0, -self.options.damping])?;
        self.norms = self.rows.dots(&self.residual, &self.residual)?;
        Ok(())
    }

    fn remember(&mut self, best: &mut Best<T>, active: &[bool]) -> Result<()> {
        let is_record = |row: usize| {
            active[row] && self.relative_residual(row) < best.residuals[row].min(WATCHED * self.system.noise)
        };
        let records: Vec<_> = (0..active.len()).map(is_record).collect();
        if !records.contains(&true) {
            return Ok(());
        }
        for row in (0..active.len()).filter(|&row| records[row]) {
            best.residuals[row] = self.relative_residual(row);
        }
        let mut kept =
            best.solution.take().map_or_else(|| self.rows.exec.queue.zeros(self.solution.len()), Ok)?;
        self.rows.combine(&mut kept, &self.solution, |row| take_if(records[row]))?;
        best.solution = Some(kept);
        Ok(())
    }

    /// Runs until no row can improve. It breaks if the caller or the limit stops it.
    fn iterate(&mut self, best: &mut Best<T>, progress: Progress) -> Result<ControlFlow<()>> {
        let (count, roundoff) =
            (self.norms.len(), 0.5 * if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON });
        let target = self.options.residual.max(RESIDUAL_FLOOR * roundoff);
        let (mut active, mut carried, mut direction_norms) =
            (vec![true; count], vec![0.0; count], vec![0.0; count]);
        loop {
            // A finished row stays as it is, so that its result ignores the rest of the batch.
            for (row, active) in active.iter_mut().enumerate() {
                let residual = self.relative_residual(row);
                *active &= residual > target && residual <= WATCHED * best.residuals[row];
            }
            if !active.contains(&true) {
                return Ok(ControlFlow::Continue(()));
            }
            if self.iterations == self.options.max_iterations {
                return Ok(ControlFlow::Break(()));
            }
            interrupt::check()?;
            self.remember(best, &active)?;
            self.rows.combine(&mut self.direction, &self.residual, |row| {
                if active[row] { [carried[row], 1.0] } else { [0.0; 2] }
            })?;
            (self.system.operator)(self.direction.source(), self.image.sink())?;
            if self.options.damping > 0.0 {
                self.rows.combine(&mut self.image, &self.direction, |_| [1.0, self.options.damping])?;
            }
            let mut steps = self.rows.dots(&self.direction, &self.image)?;
            for (row, step) in steps.iter_mut().enumerate() {
                // The residual is orthogonal to the last direction.
                direction_norms[row] = self.norms[row] + carried[row].powi(2) * direction_norms[row];
                let curvature = *step / direction_norms[row];
                self.largest_curvatures[row] = self.largest_curvatures[row].max(curvature);
                let is_noisy = self.relative_residual(row) <= NOISY_RESIDUAL * self.system.noise;
                let least = self.largest_curvatures[row] * if is_noisy { NOISY_CURVATURE } else { roundoff };
                active[row] &= curvature > least && (self.norms[row] / *step).is_finite();
                *step = if active[row] { self.norms[row] / *step } else { 0.0 };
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

/// The factors that replace a row by the other array's, or keep it.
fn take_if(is_taken: bool) -> [f64; 2] {
    if is_taken { [0.0, 1.0] } else { [1.0, 0.0] }
}
