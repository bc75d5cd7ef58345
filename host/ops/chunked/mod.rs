//! Types 1 and 2 on points that come in chunks, which share one FFT.
//!
//! Unlike the other operators, these take arrays that may still be on the host, and copy a chunk at a time.

mod feed;
mod pending;
mod plan;

use num_complex::Complex;
use rustnufft_shared::formula::pieces::Accumulate;
use rustnufft_shared::formula::vector::Pick;

use self::feed::Feed;
pub use self::feed::Given;
use self::pending::Pending;
pub use self::plan::{Kept, plan};
use super::{Precise, elements};
use crate::backend::{Array, Batch, Executor, Factors, Fourier, Numbers, NumbersMut, OwnedNumbers};
use crate::error::{Error, Result};
use crate::interrupt::interruptible;
use crate::spec::{Spec, Symmetry};

pub struct Accumulation<T> {
    pub feed: Feed<T>,
    pub vectors: usize,
    fourier: Box<dyn Fourier<T>>,
    /// The fine grid of one vector of one chunk.
    grid: Array<Complex<T>>,
    /// The sum of the chunks' grids, `[vector][set][cell][part]`. It is in `f64`, so that rounding does not limit the
    /// number of chunks.
    totals: Array<f64>,
    /// Whether any chunk has been added. Until then the totals hold arbitrary numbers.
    has_points: bool,
    /// How many points may wait for a pass over the grid. The next field holds those that do.
    patience: usize,
    pending: Option<Pending<T>>,
}

impl<T: Precise> Accumulation<T> {
    pub fn new(exec: &Executor<T>, shape: &[usize], spec: Spec, vectors: usize) -> Result<Self> {
        exec.queue.ensure_available(spec.footprint.bytes)?;
        Ok(Self {
            grid: exec.queue.array(spec.cells())?,
            totals: exec.queue.array(spec.cells().saturating_mul(2).saturating_mul(vectors))?,
            fourier: exec.backend.fourier(&spec, Factors::Corrections)?,
            feed: Feed::new(shape, spec),
            vectors,
            has_points: false,
            patience: 0,
            pending: None,
        })
    }

    /// Lets short chunks wait for more, in memory that a limit would rather give to longer chunks.
    pub fn be_patient(&mut self) {
        let spec = &mut self.feed.spec;
        if spec.request.memory_limit == usize::MAX {
            self.patience = spec.request.points.min(self.grid.len());
            let each = Pending::<T>::bytes_per_point(self.feed.shape.len(), self.vectors);
            spec.footprint.bytes = spec.footprint.bytes.saturating_add(self.patience.saturating_mul(each));
        }
    }

    /// Adds a chunk of points. An error changes nothing.
    pub fn add(&mut self, exec: &Executor<T>, given: &Given, values: Numbers<T>) -> Result<()> {
        let count = given.points.count();
        if given.mask.is_some() || !(1..=self.patience / 2).contains(&count) {
            return self.spread(exec, given, (values, count));
        }
        if self.pending.as_ref().is_some_and(|pending| pending.count + count > pending.capacity) {
            self.flush(exec)?;
        }
        let shape = [self.feed.shape.len(), self.vectors];
        let is_real = self.feed.spec.request.symmetry == Symmetry::RealValues;
        match self.pending.take().map_or_else(|| Pending::new(exec, self.patience, shape, is_real), Ok) {
            Err(Error::OutOfMemory { .. }) => self.spread(exec, given, (values, count)),
            pending => self.pending.insert(pending?).push(exec, &given.points, values),
        }
    }

    fn flush(&mut self, exec: &Executor<T>) -> Result<()> {
        let Some(mut pending) = self.pending.take() else { return Ok(()) };
        let given = Given { points: pending.points(), mask: None };
        let outcome = self
            .spread(exec, &given, (pending.values.numbers(), pending.capacity))
            .map(|()| pending.count = 0);
        self.pending = Some(pending);
        outcome
    }

    /// Spreads points, and adds their grid to the totals at once. The vectors of the values are `stride` apart. An
    /// error changes nothing.
    fn spread(
        &mut self,
        exec: &Executor<T>,
        given: &Given,
        (values, stride): (Numbers<T>, usize),
    ) -> Result<()> {
        let queue = &exec.queue;
        let count = given.points.count();
        let reals = 2 * self.grid.len();
        if count == 0 {
            return Ok(());
        }
        // A call of several steps sums into totals of its own, since a later step may fail.
        let has_steps = self.vectors > 1 || count > self.feed.chunk_of(given);
        let mut apart = (self.has_points && has_steps).then(|| queue.array(self.totals.len())).transpose()?;
        let storage = self.feed.spec.storage();
        let adds = self.has_points && apart.is_none();
        let totals = apart.as_mut().unwrap_or(&mut self.totals);
        let staged = if queue.reaches(&values.reals()) { 0 } else { count.min(self.feed.chunk_of(given)) };
        let mut room = match values {
            Numbers::Real(_) => OwnedNumbers::Real(queue.array(staged)?),
            Numbers::Complex(_) => OwnedNumbers::Complex(queue.array(staged)?),
        };
        self.feed.for_each_chunk(exec, given, |gridder, chunk, selection| {
            (0..self.vectors).try_for_each(|vector| {
                let mut values = values.part(vector * stride + chunk.start..vector * stride + chunk.end);
                if staged > 0 {
                    queue.copy(values.reals(), room.reals_mut().into_part(0..values.reals().len()))?;
                    values = room.numbers().part(0..chunk.len());
                }
                let mut spread = |values: Numbers<T>| {
                    gridder.spread(values, None, (self.grid.sink(), storage))?.settle().map(drop)
                };
                match selection {
                    Some(selection) => selection.weights(exec, values, spread),
                    None => spread(values),
                }?;
                let totals = totals.sink().into_part(elements(&(vector..vector + 1), reals));
                let formula = Accumulate::<T>::new(adds || chunk.start > 0);
                to_the_end(|| exec.map(totals, formula, self.grid.source().cast::<T>()))
            })
        })?;
        if let Some(apart) = apart {
            to_the_end(|| exec.map(self.totals.sink(), Accumulate::<f64>::new(true), apart.source()))?;
        }
        self.has_points = true;
        Ok(())
    }

    pub fn write_modes(&mut self, exec: &Executor<T>, mut modes: NumbersMut<T>) -> Result<()> {
        self.flush(exec)?;
        let reals = 2 * self.grid.len();
        let each = self.feed.modes();
        (0..self.vectors).try_for_each(|vector| {
            if self.has_points {
                let totals = Pick::<f64, T>::new(vector * reals, 1, 1.0);
                exec.map(self.grid.sink().cast::<T>(), totals, self.totals.source())?;
            } else {
                self.grid = exec.queue.zeros(self.grid.len())?;
            }
            exec.queue.writing_numbers(modes.part(elements(&(vector..vector + 1), each)), |modes| {
                self.fourier.write_modes(self.grid.sink().into(), whole_batch(&self.feed.spec), modes)
            })
        })
    }
}

fn whole_batch<'a, T>(spec: &Spec) -> Batch<'a, T> {
    Batch { first: 0, weights: None, storage: spec.storage() }
}

/// Runs work that must not be left half done.
fn to_the_end<R>(work: impl FnOnce() -> R) -> R {
    interruptible(|| false, work)
}

pub struct Evaluation<T> {
    pub feed: Feed<T>,
    pub vectors: usize,
    /// The fine grids of the modes, `[vector][set][cell]`.
    grids: Array<Complex<T>>,
}

impl<T: Precise> Evaluation<T> {
    pub fn new(exec: &Executor<T>, shape: &[usize], spec: Spec, modes: Numbers<T>) -> Result<Self> {
        exec.queue.ensure_available(spec.footprint.bytes)?;
        let mut fourier = exec.backend.fourier(&spec, Factors::Corrections)?;
        let cells = spec.cells();
        let feed = Feed::new(shape, spec);
        let vectors = modes.len() / feed.modes();
        let mut grids = exec.queue.array(cells.saturating_mul(vectors))?;
        for vector in (0..vectors).map(|vector| vector..vector + 1) {
            let grid = grids.sink().into_part(elements(&vector, cells));
            exec.queue.reading_numbers(modes.part(elements(&vector, feed.modes())), |modes| {
                fourier.write_grids(modes, whole_batch(&feed.spec), grid)
            })?;
        }
        Ok(Self { feed, vectors, grids })
    }

    pub fn evaluate(&mut self, exec: &Executor<T>, given: &Given, mut values: NumbersMut<T>) -> Result<()> {
        let count = given.points.count();
        let cells = self.feed.spec.cells();
        let storage = self.feed.spec.storage();
        self.feed.check(exec, given)?;
        self.feed.for_each_chunk(exec, given, |gridder, chunk, selection| {
            (0..self.vectors).try_for_each(|vector| {
                let grid = self.grids.source().part(elements(&(vector..vector + 1), cells));
                let values = values.part(vector * count + chunk.start..vector * count + chunk.end);
                exec.queue.writing_numbers(values, |values| {
                    let Some(selection) = selection else {
                        return gridder.interpolate((grid, storage), None, values);
                    };
                    let mut kept = selection.room_for(exec, values.as_numbers())?;
                    gridder.interpolate((grid, storage), None, kept.numbers_mut())?;
                    selection.scatter(exec, kept.numbers(), values)
                })
            })
        })
    }
}
