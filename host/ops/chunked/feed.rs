//! Brings the points to one gridder, a chunk at a time.

use std::ops::Range;

use rustnufft_shared::float::Float;

use crate::backend::cpu::Threads;
use crate::backend::{Axes, Axis, Coordinates, Executor, Gridder, Plain, Queue, Sink, Source};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::ops::selection::Selection;
use crate::ops::{Precise, chunks, elements, squeeze};
use crate::spec::Spec;

/// The points of one call and their mask, wherever they are.
pub struct Given<'a> {
    pub points: Coordinates<'a>,
    pub mask: Option<Source<'a, u8>>,
}

impl Given<'_> {
    /// Calls `work` on what the mask keeps of a chunk's points, and also returns which those are.
    fn with_kept<T: Precise, R>(
        &self,
        exec: &Executor<T>,
        (chunk, part): (&Range<usize>, &Coordinates),
        work: impl FnOnce(&Coordinates) -> Result<R>,
    ) -> Result<(R, Option<Selection>)> {
        let selection = self
            .mask
            .map(|mask| Selection::new(exec, mask.part(chunk.clone()), &part.set_bounds))
            .transpose()?;
        let result = match &selection {
            Some(selection) => selection.points(exec, part, work),
            None => work(part),
        };
        Ok((result.map_err(among_all(chunk))?, selection))
    }
}

pub struct Feed<T> {
    /// The shape of the modes as the user gave it, with any axes of one mode.
    pub shape: Vec<usize>,
    /// The plan for the longest chunk.
    pub spec: Spec,
    /// The last chunk's gridder, with the number of its points.
    gridder: Option<(usize, Box<dyn Gridder<T>>)>,
}

impl<T: Precise> Feed<T> {
    pub fn new(shape: &[usize], spec: Spec) -> Self {
        Self { shape: shape.to_vec(), spec, gridder: None }
    }

    pub fn chunk(&self) -> usize {
        self.spec.request.points
    }

    /// The modes in one vector, over all sets.
    pub fn modes(&self) -> usize {
        self.spec.request.sets * self.spec.request.modes_per_set()
    }

    /// The length of a chunk of these points. A mask's indices and copies take the memory of up to three times as many
    /// points.
    pub fn chunk_of(&self, given: &Given) -> usize {
        if given.mask.is_some() { self.chunk() / 4 } else { self.chunk() }
    }

    /// Refuses a coordinate that is not finite, before any chunk's results are written. A single chunk needs no
    /// pass of its own, since its sort comes first and refuses the same.
    pub fn check(&self, exec: &Executor<T>, given: &Given) -> Result<()> {
        let points = &given.points;
        if points.count() <= self.chunk_of(given) {
            return Ok(());
        }
        let threads = exec.queue.threads().cloned().unwrap_or_else(Threads::all);
        match (&points.axes, given.mask) {
            (Axes::Single(axes), None) if is_on_host(axes) => return check_on_host(&threads, axes),
            (Axes::Double(axes), None) if is_on_host(axes) => return check_on_host(&threads, axes),
            _ => {}
        }
        // Each half of the room takes half a chunk: as it was given, if it must be copied, and packed.
        let len = self.chunk_of(given) / 2;
        let dimensions = self.shape.len();
        let mut room = exec.queue.array::<f64>(2 * len * dimensions)?;
        chunks(points.count(), len).try_for_each(|chunk| {
            interrupt::check()?;
            let (mut packed, copies) = room.sink().split_at(chunk.len() * dimensions);
            let part = part(&exec.queue, points, &chunk, copies)?;
            let pack = |kept: &Coordinates| {
                exec.pack(kept, &mut packed.part(0..kept.count() * dimensions)).map(drop)
            };
            given.with_kept(exec, (&chunk, &part), pack).map(drop)
        })
    }

    /// Calls `work` with each chunk's kept points sorted, the chunk's place among all, and which points those are.
    pub fn for_each_chunk(
        &mut self,
        exec: &Executor<T>,
        given: &Given,
        mut work: impl FnMut(&mut dyn Gridder<T>, Range<usize>, Option<&Selection>) -> Result<()>,
    ) -> Result<()> {
        let queue = &exec.queue;
        let points = &given.points;
        let len = self.chunk_of(given);
        let count = points.count();
        let needs_copies = needs_copies(queue, points);
        let staged = if needs_copies { count.min(len) } else { 0 };
        let mut room = queue.array::<f64>(staged * self.shape.len())?;
        // The next chunk's coordinates travel while the device works on this one.
        let beside = (needs_copies && count > staged).then(|| queue.beside()).transpose()?;
        let settle = || beside.as_ref().map_or(Ok(()), |_| queue.synchronize());
        settle()?;
        chunks(count, len).try_for_each(|chunk| {
            interrupt::check()?;
            let part = part(beside.as_ref().unwrap_or(queue), points, &chunk, room.sink())?;
            let (gridder, selection) =
                given.with_kept(exec, (&chunk, &part), |kept| self.sort(exec, kept))?;
            settle()?;
            work(gridder, chunk, selection.as_ref())
        })
    }

    fn sort(&mut self, exec: &Executor<T>, points: &Coordinates) -> Result<&mut dyn Gridder<T>> {
        let spec = Spec { request: self.spec.request.for_points(&points.set_bounds), ..self.spec.clone() };
        // A gridder of another size is dropped first, or both would be in memory.
        let old = self.gridder.take().filter(|(count, _)| *count == points.count());
        let gridder = squeeze::points(exec, &self.shape, points, |points| match old {
            Some((_, mut gridder)) => gridder.set_points(&spec, points).map(|()| gridder),
            None => exec.backend.gridder(&spec, points),
        })?;
        Ok(&mut *self.gridder.insert((points.count(), gridder)).1)
    }
}

/// Gives a refused point of this chunk its index among all the points.
fn among_all(chunk: &Range<usize>) -> impl Fn(Error) -> Error {
    |error| match error {
        Error::NonFinitePoint { index, axis } => Error::NonFinitePoint { index: chunk.start + index, axis },
        other => other,
    }
}

pub fn needs_copies(queue: &Queue, points: &Coordinates) -> bool {
    match &points.axes {
        Axes::Single(axes) => axes.iter().any(|axis| !queue.reaches(&axis.data)),
        Axes::Double(axes) | Axes::Extended(axes) => axes.iter().any(|axis| !queue.reaches(&axis.data)),
    }
}

fn is_on_host<C>(axes: &[Axis<C>]) -> bool {
    axes.iter().all(|axis| axis.data.address().is_none())
}

fn check_on_host<C: Float + Sync>(threads: &Threads, axes: &[Axis<C>]) -> Result<()> {
    let mut refused = Vec::new();
    // Interleaved axes share an array, which the first of them stands for.
    for (number, axis) in axes.iter().enumerate().filter(|(_, axis)| axis.first == 0) {
        let found = threads.first_non_finite(axis.data.host()?)?;
        refused.extend(found.map(|element| (element / axis.stride, number + element % axis.stride)));
    }
    refused.into_iter().min().map_or(Ok(()), |(index, axis)| Err(Error::NonFinitePoint { index, axis }))
}

/// A range of the points, copied to `room` if the stages cannot read them where they are.
pub fn part<'a>(
    queue: &Queue,
    points: &Coordinates<'a>,
    chunk: &Range<usize>,
    room: Sink<'a, f64>,
) -> Result<Coordinates<'a>> {
    let axes = match &points.axes {
        Axes::Single(axes) => Axes::Single(part_of_axes(queue, axes, chunk, room.cast())?),
        Axes::Double(axes) => Axes::Double(part_of_axes(queue, axes, chunk, room)?),
        Axes::Extended(_) => unreachable!("only the library makes these, and never in chunks"),
    };
    let within = |&bound: &usize| bound.clamp(chunk.start, chunk.end) - chunk.start;
    Ok(Coordinates { axes, set_bounds: points.set_bounds.iter().map(within).collect() })
}

fn part_of_axes<'a, C: Plain>(
    queue: &Queue,
    axes: &[Axis<'a, C>],
    chunk: &Range<usize>,
    mut room: Sink<'a, C>,
) -> Result<Vec<Axis<'a, C>>> {
    let mut parts: Vec<Axis<C>> = Vec::new();
    for axis in axes {
        let mut data = axis.data.part(elements(chunk, axis.stride));
        if let Some(interleaved) = parts.last().filter(|_| axis.first > 0) {
            data = interleaved.data;
        } else if !queue.reaches(&data) {
            let mut copy;
            (copy, room) = room.split_at(data.len());
            queue.copy(data, copy.reborrow())?;
            data = copy.into_source();
        }
        parts.push(Axis { data, ..*axis });
    }
    Ok(parts)
}
