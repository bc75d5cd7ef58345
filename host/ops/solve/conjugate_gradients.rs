//! Conjugate gradients (Hestenes and Stiefel) on many independent systems at once, each a row of the same arrays.
//!
//! The device keeps the scalars and decides when each row stops, as [`rustnufft_shared::iteration`] has it. This
//! loop queues the iterations in runs, and reads the scalars after each run.

use std::ops::Range;

use rustnufft_shared::formula::reduce::Pieces;
use rustnufft_shared::iteration::{ELEMENTS_AT_ONCE, Pass, Row, Stage, StoredRow, UNCHANGED, WATCHED};

use super::damped::Damped;
use super::rows::Vector;
use super::{Outcome, Progress, SolveReport, Stop};
use crate::backend::{Array, PassArrays, Update};
use crate::error::Result;
use crate::interrupt;
use crate::ops::{Precise, elements};

/// From this many iterations on, the few more transforms that judge a solve cost little.
const LONG_SOLVE: usize = 100;
/// A run is long enough once the wait after it is this share of its time.
const IDLE_SHARE: f64 = 0.02;
const LONGEST_RUN: usize = 16;
/// The iterations in a run, until the residual shows a rate.
const FIRST_RUN: usize = 3;
/// A run has this share of the iterations that the rate so far would need. Iterations past the stop change nothing, but
/// take their time.
const SHARE_OF_FORECAST: f64 = 0.75;

/// One iteration, as the reverse pass needs it.
pub struct Step<T> {
    pub direction: Vector<T>,
    /// The operator times the direction.
    pub image: Vector<T>,
    /// For each row: the squared norm of the residual that the step started from.
    pub norms: Vec<f64>,
    /// For each row: the share of the last direction in this one.
    pub carried: Vec<f64>,
    /// For each row: how far it went along the direction. That is zero for a row that had finished.
    pub lengths: Vec<f64>,
}

/// The iteration towards `operator · solution = right`. Each row of `right` has numbers of order one, or zeros.
pub struct State<'a, 'p, T> {
    pub operator: Damped<'a, 'p, T>,
    pub solution: Vector<T>,
    /// The steps so far, if they are wanted.
    pub tape: Option<Vec<Step<T>>>,
    /// The solution after half of a long solve, against which the second half is judged.
    pub halfway: Option<Vector<T>>,
    /// The worst residual after each iteration.
    pub history: Vec<f64>,
    stop: Stop,
    right: Vector<T>,
    residual: Vector<T>,
    /// Each row's scalars, as they were last read from the device.
    rows: Vec<Row>,
}

/// What the passes work on, beside the solution and the residual.
struct Workspace<T> {
    pieces: Pieces,
    direction: Vector<T>,
    image: Vector<T>,
    /// For each row that has come close to the noise, its iterate of the least residual.
    best: Vector<T>,
    /// The scalars after each turn of a run, `[turn][row]`, and those between turns.
    turned: Array<StoredRow>,
    stepped: Array<StoredRow>,
    /// The products of the direction and its image, and then the norms of the residual, `[row][piece]`.
    sums: Array<f64>,
}

/// Why the iterations ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// No row can improve.
    Finished,
    Limit,
    Caller,
}

impl<'a, 'p, T: Precise> State<'a, 'p, T> {
    /// Without a `start` it starts from zero.
    pub fn new(
        operator: Damped<'a, 'p, T>,
        (right, start): (Vector<T>, Option<Vector<T>>),
        stop: Stop,
    ) -> Result<Self> {
        let queue = &operator.rows.exec.queue;
        let is_warm = start.is_some();
        let mut state = Self {
            solution: start.map_or_else(|| queue.zeros(right.len()), Ok)?,
            tape: None,
            halfway: None,
            history: Vec::new(),
            stop,
            residual: queue.duplicate(right.source())?,
            rows: operator.rows.dots(&right, &right)?.into_iter().map(Row::new).collect(),
            right,
            operator,
        };
        if is_warm {
            state.recompute_residual()?;
        }
        Ok(state)
    }

    pub fn report(&self) -> SolveReport {
        let outcome = |row: &Row| {
            let residual = row.squared_residual().sqrt();
            let converged = residual <= self.stop.residual;
            let is_truncated = !converged && residual > WATCHED * self.operator.noise;
            Outcome { iterations: row.iterations as usize, residual, converged, is_truncated }
        };
        SolveReport::of(self.history.len(), self.rows.iter().map(outcome).collect())
    }

    /// Iterates to the stop, and tells whether `progress` ended it.
    ///
    /// The residual that the iteration carries drifts from the true one. So the true residual has the last word and,
    /// while it helps, starts the iteration again.
    pub fn converge(&mut self, mut progress: Option<Progress>) -> Result<bool> {
        while !self.report().converged {
            let before = self.report().residual;
            let end = self.iterate(&mut progress)?;
            self.recompute_residual()?;
            if end != End::Finished || self.report().residual >= 0.5 * before {
                return Ok(end == End::Caller);
            }
        }
        Ok(false)
    }

    fn recompute_residual(&mut self) -> Result<()> {
        let rows = self.operator.rows;
        self.operator.apply(&self.solution, &mut self.residual)?;
        rows.combine(&mut self.residual, &self.right, |_| [-1.0, 1.0])?;
        let norms = rows.dots(&self.residual, &self.residual)?;
        self.rows.iter_mut().zip(norms).for_each(|(row, norm)| *row = row.restarted(norm));
        Ok(())
    }

    /// Iterates until no row is active, and leaves each row at its best iterate.
    fn iterate(&mut self, progress: &mut Option<Progress>) -> Result<End> {
        let rows = self.operator.rows;
        let len = self.solution.len();
        let queue = &rows.exec.queue;
        let pieces = Pieces::new(len / rows.count, ELEMENTS_AT_ONCE);
        // A caller who is told of an iteration may stop after it, and the tape has each one's own scalars.
        let longest = match progress.is_some() || self.tape.is_some() {
            true => 1,
            false => ((queue.idle_seconds_per_wait() / IDLE_SHARE / self.operator.seconds()) as usize)
                .clamp(1, LONGEST_RUN),
        };
        let mut work = Workspace {
            pieces,
            direction: queue.array(len)?,
            image: queue.array(len)?,
            best: queue.array(len)?,
            turned: queue.array((longest + 1) * rows.count)?,
            stepped: queue.table(&Vec::from_iter(self.rows.iter().map(|row| row.store())))?,
            sums: queue.array(2 * rows.count * pieces.count())?,
        };
        // A start that has not converged may still be below the residual's floor, as the first turn finds.
        let first_turn = self.pass(Stage::Turn, UNCHANGED);
        let starts = |row: &Row| first_turn.advance(*row, 0.0).0.is_active;
        let mut is_active = self.rows.iter().any(starts);
        let mut last = 0;
        self.run_pass(&mut work, first_turn, last)?;
        let end = loop {
            if !is_active {
                break End::Finished;
            } else if self.history.len() == self.stop.max_iterations {
                break End::Limit;
            }
            let run = self.forecast().min(longest).min(self.stop.max_iterations - self.history.len());
            for turn in 1..=run {
                self.queue_iteration(
                    &mut work,
                    [std::mem::replace(&mut last, turn), turn],
                    self.history.len() + turn,
                )?;
            }
            is_active = self.read(&work, 1..run + 1)?;
            if progress.as_mut().is_some_and(|progress| progress(&self.report()).is_break()) {
                break End::Caller;
            }
        };
        // A run may have been queued past the stop.
        self.halfway.take_if(|_| self.history.len() < self.stop.max_iterations / 2);
        let was_better = |row: usize| self.rows[row].best < self.rows[row].squared_residual();
        rows.combine(
            &mut self.solution,
            &work.best,
            |row| if was_better(row) { [0.0, 1.0] } else { UNCHANGED },
        )?;
        Ok(end)
    }

    /// How many more iterations are likely to be needed, and at least one.
    fn forecast(&self) -> usize {
        let Some(least) = self.history.iter().copied().reduce(f64::min) else { return FIRST_RUN };
        let gained = (-least.ln()).max(0.0);
        let lacking = (least / self.stop.residual.max(self.operator.noise)).ln();
        ((SHARE_OF_FORECAST * self.history.len() as f64 * lacking / gained) as usize).max(1)
    }

    /// It is the solve's iteration of this `number`, and goes from one of the run's `turns` to the other.
    fn queue_iteration(&mut self, work: &mut Workspace<T>, turns: [usize; 2], number: usize) -> Result<()> {
        interrupt::check()?;
        let shares = self.operator.begin_product(&work.direction, &mut work.image)?;
        self.run_pass(work, self.pass(Stage::Measure, shares), turns[0])?;
        self.run_pass(work, self.pass(Stage::Step, shares), turns[0])?;
        let copy = |vector: &Vector<T>| self.operator.rows.exec.queue.duplicate(vector.source());
        if let Some(tape) = &mut self.tape {
            let (norms, carried) = self.rows.iter().map(|row| (row.norm, row.carried)).unzip();
            tape.push(Step {
                direction: copy(&work.direction)?,
                image: copy(&work.image)?,
                norms,
                carried,
                lengths: Vec::new(),
            });
        }
        if self.stop.max_iterations >= LONG_SOLVE && number == self.stop.max_iterations / 2 {
            self.halfway = Some(copy(&self.solution)?);
        }
        self.run_pass(work, self.pass(Stage::Turn, shares), turns[1])
    }

    /// Waits for these turns, and takes them in until no row is active. It tells whether one still is.
    fn read(&mut self, work: &Workspace<T>, turns: Range<usize>) -> Result<bool> {
        let queue = &self.operator.rows.exec.queue;
        let count = self.rows.len();
        for turn in queue.download(work.turned.source().part(elements(&turns, count)))?.chunks(count) {
            self.rows.iter_mut().zip(turn).for_each(|(row, &stored)| *row = Row::load(stored));
            self.history.push(self.rows.iter().map(Row::squared_residual).fold(0.0, f64::max).sqrt());
            if let Some(step) = self.tape.as_mut().and_then(|tape| tape.last_mut()) {
                step.lengths = self.rows.iter().map(|row| row.length).collect();
            }
            if !self.rows.iter().any(|row| row.is_active) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn pass(&self, stage: Stage, shares: [f64; 2]) -> Pass {
        let roundoff = 0.5 * if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        Pass { stage, target: self.stop.residual, noise: self.operator.noise, roundoff, shares }
    }

    /// A turn writes the scalars of this `turn` of the run, and the other passes read them.
    fn run_pass(&mut self, work: &mut Workspace<T>, pass: Pass, turn: usize) -> Result<()> {
        fn update<'v, T: Precise>(target: &'v mut Vector<T>, other: &'v Vector<T>) -> Update<'v, T> {
            (target.sink().pairs(), other.source().pairs())
        }
        let Workspace { pieces, direction, image, best, turned, stepped, sums } = work;
        let turned = turned.sink().into_part(elements(&(turn..turn + 1), self.rows.len()));
        let half = sums.len() / 2;
        let (products, norms) = sums.sink().split_at(half);
        let (first, second) = match pass.stage {
            Stage::Turn => (update(direction, &self.residual), Some(update(best, &self.solution))),
            Stage::Measure => (update(image, direction), None),
            Stage::Step => (update(&mut self.residual, image), Some(update(&mut self.solution, direction))),
        };
        let rows = match pass.stage {
            Stage::Turn => (stepped.source(), turned),
            _ => (turned.into_source(), stepped.sink()),
        };
        let sums = match pass.stage {
            Stage::Step => (products.into_source(), norms),
            _ => (norms.into_source(), products),
        };
        self.operator
            .rows
            .exec
            .backend
            .iterate(pass, PassArrays { pieces: *pieces, first, second, rows, sums })
    }
}
