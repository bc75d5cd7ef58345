//! One whole transform, and the one rule for taking it in chunks.

use super::{Accumulator, Device, Evaluator, Number, PlanBuilder, Points, Real, View, ViewMut};
use crate::backend::release_memory;
use crate::error::{Error, Result};
use crate::limits;
use crate::ops::chunked::Kept;

/// A plan keeps at least so many bytes for each point.
const LEAST_BYTES_PER_POINT: usize = 8;
/// Arrays of fewer bytes are simply tried.
const SMALL: usize = 32 << 20;

impl<T: Real> PlanBuilder<T> {
    /// One type 1 with these settings: by a plan or, if that is too large, in chunks. Either side may be real, as in
    /// [`Plan::type1_mixed`](crate::Plan::type1_mixed).
    pub fn type1<'a, V: Number<T>, M: Number<T>>(
        &self,
        points: impl Into<Points<'a>>,
        values: View<V>,
        mut modes: ViewMut<M>,
    ) -> Result<()> {
        let points = points.into();
        let settings = self.clone().for_numbers::<V, M>();
        let Some(sets) =
            self.unless_whole(&points, || settings.build(&points)?.type1_mixed(values, modes.reborrow()))?
        else {
            return Ok(());
        };
        let vectors = modes.len() / self.request.modes_per_set().saturating_mul(sets);
        let mut sum = Accumulator::with(&settings, sets, vectors, Kept::Totals(vectors))?;
        sum.add_mixed(&points, values)?;
        sum.modes(modes)
    }

    /// One type 2 likewise.
    pub fn type2<'a, M: Number<T>, V: Number<T>>(
        &self,
        points: impl Into<Points<'a>>,
        modes: View<M>,
        mut values: ViewMut<V>,
    ) -> Result<()> {
        let points = points.into();
        let settings = self.clone().for_numbers::<V, M>();
        match self.unless_whole(&points, || settings.build(&points)?.type2_mixed(modes, values.reborrow()))? {
            Some(sets) => Evaluator::with(&settings, sets, modes)?.evaluate(&points, values),
            None => Ok(()),
        }
    }

    /// Whether so many points are known to need chunks, without a look at them: no plan holds them, or none within the
    /// memory limit.
    ///
    /// A caller that has yet to load the points says how many vectors of values it would hold on the host. The answer
    /// is then also true if the free memory is too little for those and a plan.
    pub fn needs_chunks(&self, points: usize, vectors_to_load: usize) -> bool {
        if points > limits::MAX_POINTS
            || points.saturating_mul(LEAST_BYTES_PER_POINT) > self.request.memory_limit
        {
            return true;
        }
        let of_point =
            |vectors: usize| vectors.saturating_mul(16).saturating_add(8 * self.request.modes.len());
        let [one_vector, loaded] =
            [1, vectors_to_load].map(|vectors| points.saturating_mul(of_point(vectors)));
        if vectors_to_load == 0 || loaded < SMALL {
            return false;
        }
        let device = self.chosen_device();
        let plan = self.estimate(points).map_or(0, |info| info.bytes);
        // Only an allocation meets every bound on a process's memory.
        let lacks = |device: &Device, bytes: usize| {
            matches!(device.zeros::<u8>(bytes), Err(Error::OutOfMemory { .. }))
        };
        let is_needed = match device.cuda_ordinal() {
            Some(_) => lacks(&Device::cpu(), loaded) || lacks(&device, plan.saturating_add(one_vector)),
            None => lacks(&device, plan.saturating_add(loaded)),
        };
        release_memory().is_err() || is_needed
    }

    /// Runs `whole` if a plan may fit. Where chunks must take its place, this gives the number of sets.
    fn unless_whole(&self, points: &Points, whole: impl FnOnce() -> Result<()>) -> Result<Option<usize>> {
        self.check()?;
        let sets = points.unlimited_set_bounds(self.request.modes.len())?.len() - 1;
        match (!self.needs_chunks(points.count(), 0)).then(whole) {
            Some(Ok(())) => Ok(None),
            Some(Err(error)) if !error.is_about_size() => Err(error),
            _ => Ok(Some(sets)),
        }
    }
}
