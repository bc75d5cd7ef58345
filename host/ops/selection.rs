//! The points that a mask keeps. An operator is made of those alone, so the others cost it nothing and may hold NaN.

use std::marker::PhantomData;

use rustnufft_shared::formula::mask::{Bits, Gather, Rank, Select, WORD};
use rustnufft_shared::formula::pieces::Reorder;

use super::{Precise, elements};
use crate::backend::{
    Array, Axes, Axis, Backend, Coordinates, Evaluate, Executor, Numbers, NumbersMut, OwnedNumbers, Plain,
    Sink, Source,
};
use crate::error::{Error, Result};
use crate::host_memory;

pub struct Selection {
    /// The indices of the kept points, in ascending order.
    indices: Array<u32>,
    /// Each point's place among the kept points, or a number past them if it is not kept.
    places: Array<u32>,
    /// The bounds of the sets among the kept points.
    pub set_bounds: Vec<usize>,
}

/// A bit for each byte of the mask, which may be on the host.
pub fn words<T: Precise>(exec: &Executor<T>, mask: Source<u8>) -> Result<Array<u32>> {
    let mut words = exec.queue.array(mask.len().div_ceil(WORD))?;
    exec.queue.reading(mask, |mask| exec.map(words.sink(), Bits { points: mask.len() }, mask)).map(|()| words)
}

impl Selection {
    /// The most memory that a selection keeps for each point.
    pub const BYTES_PER_POINT: usize = 2 * size_of::<u32>();

    /// The mask is not empty. It waits for the device, since the host sums the words' counts.
    pub fn new<T: Precise>(exec: &Executor<T>, mask: Source<u8>, set_bounds: &[usize]) -> Result<Self> {
        let queue = &exec.queue;
        let words = exec.queue.download(words(exec, mask)?.source())?;
        let mut ranks = host_memory::zeroed::<[u32; 2]>(words.len())?;
        let mut starts = host_memory::zeroed::<u32>(words.len() + 2)?;
        let mut kept = 0;
        for ((rank, &word), index) in ranks.iter_mut().zip(&words).zip(0..) {
            // A later word overwrites this, unless this one holds the next place that is a multiple of 32.
            starts[(kept as usize).div_ceil(WORD)] = index;
            (*rank, kept) = ([word, kept], kept + word.count_ones());
        }
        starts[(kept as usize).div_ceil(WORD)] = words.len() as u32 - 1;
        let place = |&point: &usize| {
            ranks
                .get(point / WORD)
                .map_or(kept, |[word, before]| before + (word & ((1 << (point % WORD)) - 1)).count_ones())
        };
        let set_bounds = set_bounds.iter().map(|bound| place(bound) as usize).collect();
        let mut indices = queue.array(kept as usize)?;
        let mut places = queue.array(mask.len())?;
        queue.reading(Source::Host(&ranks), |ranks| {
            exec.map(places.sink(), Rank { absent: u32::MAX }, ranks)?;
            queue.reading(Source::Host(&starts), |starts| {
                exec.fill((indices.sink(), usize::MAX), Select { words: words.len() }, (ranks, starts))
            })
        })?;
        Ok(Self { indices, places, set_bounds })
    }

    /// The number of points, kept or not.
    pub fn all(&self) -> usize {
        self.places.len()
    }

    pub fn kept(&self) -> usize {
        self.indices.len()
    }

    /// Calls `work` on a copy of the kept points.
    pub fn points<T: Precise, R>(
        &self,
        exec: &Executor<T>,
        points: &Coordinates,
        work: impl FnOnce(&Coordinates) -> Result<R>,
    ) -> Result<R> {
        let set_bounds = self.set_bounds.clone();
        match &points.axes {
            Axes::Single(axes) => {
                let copy = self.gather_axes(exec, axes)?;
                work(&Coordinates { axes: Axes::Single(self.rows(&copy, axes.len())), set_bounds })
            }
            Axes::Double(axes) => {
                let copy = self.gather_axes(exec, axes)?;
                work(&Coordinates { axes: Axes::Double(self.rows(&copy, axes.len())), set_bounds })
            }
            Axes::Extended(_) => unreachable!("only the library makes these, and never with a mask"),
        }
        .map_err(|error| match error {
            Error::NonFinitePoint { index, axis } => self
                .index(exec, index)
                .map_or_else(|error| error, |index| Error::NonFinitePoint { index, axis }),
            other => other,
        })
    }

    /// Calls `work` on a copy of the kept points' weights, in each row. They may be on the host.
    pub fn weights<T: Precise, R>(
        &self,
        exec: &Executor<T>,
        weights: Numbers<T>,
        work: impl FnOnce(Numbers<T>) -> Result<R>,
    ) -> Result<R> {
        let mut copy = self.room_for(exec, weights)?;
        exec.queue.reading_numbers(weights, |weights| self.gather(exec, weights, copy.numbers_mut()))?;
        work(copy.numbers()).map_err(|error| match error {
            Error::InvalidWeight { name, index, requirement } => self
                .index(exec, index)
                .map_or_else(|error| error, |index| Error::InvalidWeight { name, index, requirement }),
            other => other,
        })
    }

    /// An array of the same type as these rows of all the points, for the kept ones.
    pub fn room_for<T: Precise>(&self, exec: &Executor<T>, all: Numbers<T>) -> Result<OwnedNumbers<T>> {
        match all.len() / self.all() * self.kept() {
            len if all.is_real() => exec.queue.array(len).map(OwnedNumbers::Real),
            len => exec.queue.array(len).map(OwnedNumbers::Complex),
        }
    }

    /// From rows of all the points to rows of the kept ones, of the same type.
    pub fn gather<T: Precise>(&self, exec: &Executor<T>, all: Numbers<T>, kept: NumbersMut<T>) -> Result<()> {
        reorder(exec, (all, self.all()), &self.indices, kept)
    }

    /// The adjoint of [`gather`](Self::gather), with zeros for the points that are not kept.
    pub fn scatter<T: Precise>(
        &self,
        exec: &Executor<T>,
        kept: Numbers<T>,
        all: NumbersMut<T>,
    ) -> Result<()> {
        reorder(exec, (kept, self.kept()), &self.places, all)
    }

    /// [`scatter`](Self::scatter) for one row that has several reals for each point.
    pub fn scatter_reals<T: Precise>(&self, exec: &Executor<T>, kept: Source<T>, all: Sink<T>) -> Result<()> {
        let width = all.len() / self.all();
        let gather =
            Gather::<T> { points: self.kept(), stride: width, offset: 0, width, element: PhantomData };
        exec.fill((all, usize::MAX), gather, (kept, self.places.source()))
    }

    /// From an index in rows of the kept points, to that in rows of all.
    pub fn index<T>(&self, exec: &Executor<T>, index: usize) -> Result<usize> {
        let row = index / self.kept();
        let place = index % self.kept();
        Ok(row * self.all() + exec.queue.download(self.indices.source().part(place..place + 1))?[0] as usize)
    }

    pub fn indices(&self) -> Source<'_, u32> {
        self.indices.source()
    }

    /// `[axis][kept point]`.
    fn gather_axes<T, C: Plain>(&self, exec: &Executor<T>, axes: &[Axis<C>]) -> Result<Array<C>>
    where
        dyn Backend<T>: Evaluate<Gather<C>, C, u32, C>,
    {
        let mut copy = exec.queue.array(axes.len() * self.kept())?;
        for (number, &Axis { data, first: offset, stride }) in axes.iter().enumerate() {
            let row = copy.sink().into_part(elements(&(number..number + 1), self.kept()));
            let gather = Gather::<C> { points: self.all(), stride, offset, width: 1, element: PhantomData };
            exec.fill((row, usize::MAX), gather, (data, self.indices.source()))?;
        }
        Ok(copy)
    }

    fn rows<'a, C>(&self, copy: &'a Array<C>, axes: usize) -> Vec<Axis<'a, C>> {
        let row = |axis| copy.source().part(elements(&(axis..axis + 1), self.kept()));
        (0..axes).map(|axis| Axis { data: row(axis), first: 0, stride: 1 }).collect()
    }
}

/// Each row of the output gets the input's numbers at the indices, and zeros for those past its `points`.
fn reorder<T: Precise>(
    exec: &Executor<T>,
    (input, points): (Numbers<T>, usize),
    indices: &Array<u32>,
    output: NumbersMut<T>,
) -> Result<()> {
    match (input, output) {
        (Numbers::Real(input), NumbersMut::Real(output)) => {
            let gather = Gather::<T> { points, stride: 1, offset: 0, width: 1, element: PhantomData };
            exec.fill((output, indices.len()), gather, (input, indices.source()))
        }
        (Numbers::Complex(input), NumbersMut::Complex(output)) => exec.fill(
            (output.pairs(), indices.len()),
            Reorder::<T, T>::new(points),
            (input.pairs(), indices.source()),
        ),
        _ => unreachable!("both arrays have one type"),
    }
}
