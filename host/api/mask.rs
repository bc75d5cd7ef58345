//! An operator's way round the points that a mask leaves out. The operator sees only the kept points, and its runner
//! gathers their values before it and scatters them after it.

use std::sync::Arc;

use num_complex::Complex;

use super::admit::{Call, Named};
use super::runner::Runner;
use super::{Element, Number, PlanInfo, Points, Real, View, ViewMut};
use crate::backend::{Array, Coordinates, Executor, Numbers, Sink, Source};
use crate::error::{Error, Result};
use crate::ops::selection::Selection;
use crate::ops::{chunks, elements};
use crate::spec::Request;

pub struct Mask<T> {
    pub selection: Arc<Selection>,
    /// The kept points' values, for the vectors under way.
    room: Array<Complex<T>>,
}

/// The points that an operator is about to be made of.
pub struct Subset<'a> {
    given: &'a Points<'a>,
    /// With their numbers, and with what the mask leaves of the memory limit.
    pub request: Request,
    pub selection: Option<Arc<Selection>>,
}

impl Subset<'_> {
    /// The caller's points, kept or not.
    pub fn all(&self) -> usize {
        self.given.count()
    }

    /// Calls `work` on their coordinates, on the device.
    pub fn points<T: Real, R>(
        &self,
        call: &mut Call,
        exec: &Executor<T>,
        work: impl FnOnce(&mut Call, &Coordinates) -> Result<R>,
    ) -> Result<R> {
        let all = self.given.without_mask().admit(call, self.request.modes.len())?;
        match &self.selection {
            Some(selection) => selection.points(exec, &all, |kept| work(call, kept)),
            None => work(call, &all),
        }
    }
}

/// Calls `work` on the weights of the kept points, or of all if there is no mask.
pub fn with_kept<T: Real, R>(
    exec: &Executor<T>,
    selection: Option<&Selection>,
    weights: Numbers<T>,
    work: impl FnOnce(Numbers<T>) -> Result<R>,
) -> Result<R> {
    match selection {
        Some(selection) => selection.weights(exec, weights, work),
        None => work(weights),
    }
}

impl<T: Real> Mask<T> {
    pub fn new(exec: &Executor<T>, selection: Arc<Selection>) -> Result<Self> {
        Ok(Self { room: exec.queue.array(selection.kept())?, selection })
    }

    /// Room for as many vectors of so many kept values as go together, and their number.
    fn room<E: Number<T>>(
        &mut self,
        exec: &Executor<T>,
        len: usize,
        (vectors, spare_bytes): (usize, usize),
    ) -> Result<(Sink<'_, E>, usize)> {
        let fitting = spare_bytes / (len * size_of::<Complex<T>>()).max(1);
        let together = vectors.min(fitting).clamp(1, MOST_TOGETHER);
        if self.room.len() < together * len {
            self.room = exec.queue.array(together * len)?;
        }
        let room = self.room.sink();
        Ok((E::sink(if E::IS_REAL { room.cast::<T>().into() } else { room.into() }), together))
    }
}

/// A plan has no more vectors in flight than this, unless it is told to.
const MOST_TOGETHER: usize = 16;

impl<T: Real> Runner<T> {
    /// Has `work` make or change the operator for the points that their mask keeps, and then takes that mask.
    pub fn with_subset<R>(
        &mut self,
        given: &Points,
        request: &Request,
        work: impl FnOnce(&mut Call, &Executor<T>, &Subset) -> Result<R>,
    ) -> Result<R> {
        let set_bounds = given.set_bounds(request.modes.len())?;
        let limit = request.memory_limit;
        let (result, mask) = self.call(|call, exec| {
            let Some(mask) = given.admit_mask(call)? else {
                let subset = Subset { given, request: request.for_points(&set_bounds), selection: None };
                return Ok((work(call, exec, &subset)?, None));
            };
            // The copy of the kept coordinates counts too, so that a limit holds while the operator is made.
            let bytes = given.count() * (Self::BYTES_PER_MASKED_POINT + given.bytes_each());
            if bytes > limit {
                return Err(Error::MemoryLimit { needed: bytes, limit });
            }
            let mask = Mask::new(exec, Selection::new(exec, mask, &set_bounds)?.into())?;
            let request = Request {
                memory_limit: request.memory_left(bytes),
                ..request.for_points(&mask.selection.set_bounds)
            };
            let subset = Subset { given, request, selection: Some(mask.selection.clone()) };
            Ok((work(call, exec, &subset).map_err(|error| error.beside(bytes, limit))?, Some(mask)))
        })?;
        self.mask = mask;
        Ok(result)
    }

    const BYTES_PER_MASKED_POINT: usize = Selection::BYTES_PER_POINT + size_of::<Complex<T>>();

    pub fn selection(&self) -> Option<&Selection> {
        self.mask.as_ref().map(|mask| &*mask.selection)
    }

    /// The caller's points, for an operator that has so many.
    pub fn points(&self, kept: usize) -> usize {
        self.selection().map_or(kept, Selection::all)
    }

    /// An operator's description, with the points that its mask leaves out and the memory that this takes.
    pub fn with_mask(&self, info: PlanInfo) -> PlanInfo {
        let Some(all) = self.selection().map(Selection::all) else { return info };
        PlanInfo { points: all, bytes: info.bytes + all * Self::BYTES_PER_MASKED_POINT, ..info }
    }

    /// [`batch`](Self::batch) for input that is rows of values at the caller's points.
    pub fn batch_from_points<V: Number<T>, O: Element>(
        &mut self,
        arrays: (Named<View<V>>, Named<ViewMut<O>>),
        size: (usize, usize),
        mut work: impl FnMut(&Executor<T>, (Source<V>, Sink<O>), usize) -> Result<()>,
    ) -> Result<()> {
        self.batch_with_mask(arrays, size, |exec, mask, (values, mut output), vectors| {
            let Some(mask) = mask else { return work(exec, (values, output), vectors) };
            let selection = mask.selection.clone();
            let [all, outputs] = [values.len(), output.len()].map(|len| len / vectors);
            let kept = all / selection.all() * selection.kept();
            let (mut room, together) = mask.room::<V>(exec, kept, (vectors, size.1))?;
            chunks(vectors, together).try_for_each(|chunk| {
                let mut room = room.part(0..chunk.len() * kept);
                selection.gather(
                    exec,
                    V::numbers(values.part(elements(&chunk, all))),
                    V::numbers_mut(room.reborrow()),
                )?;
                work(exec, (room.as_source(), output.part(elements(&chunk, outputs))), chunk.len())
            })
        })
    }

    /// [`batch`](Self::batch) for output that is rows of values at the caller's points.
    pub fn batch_to_points<I: Element, V: Number<T>>(
        &mut self,
        arrays: (Named<View<I>>, Named<ViewMut<V>>),
        size: (usize, usize),
        mut work: impl FnMut(&Executor<T>, (Source<I>, Sink<V>), usize) -> Result<()>,
    ) -> Result<()> {
        self.batch_with_mask(arrays, size, |exec, mask, (input, mut values), vectors| {
            let Some(mask) = mask else { return work(exec, (input, values), vectors) };
            let selection = mask.selection.clone();
            let [inputs, all] = [input.len(), values.len()].map(|len| len / vectors);
            let kept = all / selection.all() * selection.kept();
            let (mut room, together) = mask.room::<V>(exec, kept, (vectors, size.1))?;
            chunks(vectors, together).try_for_each(|chunk| {
                let mut room = room.part(0..chunk.len() * kept);
                work(exec, (input.part(elements(&chunk, inputs)), room.reborrow()), chunk.len())?;
                selection.scatter(
                    exec,
                    V::numbers(room.as_source()),
                    V::numbers_mut(values.part(elements(&chunk, all))),
                )
            })
        })
    }
}
