//! Chooses between a direct sum, one pair of grids, and blocks of either.

use super::gridded::Gridded;
use super::split::Split;
use super::{Precise, Type3};
use crate::backend::Executor;
use crate::error::{Error, Result};
use crate::host_memory;
use crate::limits::MAX_DIRECT_TERMS;
use crate::ops::coordinates::Packed;
use crate::spec::Request;
use crate::spec::type3::{Cloud, Extent, Point, Problem, Splitter, Tree, Type3Spec, direct};

/// On no device is gridding a point cheaper than this many terms of a direct sum.
const TERMS_PER_GRIDDED_POINT: usize = 2;

/// Finite sources and targets, with as many sets of each.
pub struct Ends<'a, T> {
    pub exec: &'a Executor<T>,
    pub packed: [Packed<'a>; 2],
    pub set_bounds: [Vec<usize>; 2],
}

impl<T: Precise> Ends<'_, T> {
    /// The cheapest plan. `None` stands for one direct sum, which needs to own the coordinates that are only borrowed
    /// here.
    pub fn choose(&self, request: &Request) -> Result<Option<Type3<T>>> {
        let [sources, targets] = self.counts();
        let is_tiny = self.terms() <= TERMS_PER_GRIDDED_POINT * (sources + targets);
        if self.terms() == 0 || is_tiny && self.may_sum(request) {
            return Ok(None);
        }
        match self.within(request, request.memory_limit < usize::MAX) {
            Err(Error::OutOfMemory { place, needed, available, .. }) => {
                let smaller =
                    Request { memory_limit: request.memory_limit.min(available / 2), ..request.clone() };
                self.within(&smaller, false).map_err(|error| match error {
                    Error::Gpu { .. } | Error::GpuUnavailable { .. } | Error::Interrupted => error,
                    _ => {
                        let remedy = "type 3's grid grows with the sources' extent times the targets', so check \
                                      their units, or set a memory limit, within which it is then split";
                        Error::OutOfMemory { place, needed, available, remedy }
                    }
                })
            }
            outcome => outcome,
        }
    }

    /// `is_limited` tells whether the memory limit is the user's own.
    fn within(&self, request: &Request, is_limited: bool) -> Result<Option<Type3<T>>> {
        let mut whole = self.plan_whole(request);
        let seconds = match &whole {
            Ok(spec) => spec.as_ref().map_or(self.direct_seconds(request), |spec| spec.seconds),
            Err(Error::UnreachableTolerance { .. }) if request.sets == 1 => return whole.map(|_| None),
            Err(_) => f64::INFINITY,
        };
        let device = self.exec.queue.cost_model();
        let seconds_per_term = self.seconds_per_term(request);
        let splitter = Splitter { request, device, seconds_per_term, counts: self.counts(), is_limited };
        if splitter
            .is_promising((seconds, matches!(whole, Ok(None))), || [0, 1].map(|end| self.sampled_tree(end)))
        {
            let mut trees = [self.tree(0)?, self.tree(1)?];
            if let Some(layout) = splitter.split(&mut trees, seconds) {
                return Ok(Some(Type3::Split(Box::new(Split::new(self.exec, request, layout, trees)?))));
            }
            if let Err(Error::MemoryLimit { needed, .. }) = &mut whole
                && is_limited
            {
                *needed = splitter.least_limit(&mut trees, *needed);
            }
        }
        let grid = |spec| Gridded::new(self.exec, spec, &self.packed, self.set_bounds.clone());
        Ok(whole?.map(grid).transpose()?.map(Box::new).map(Type3::Gridded))
    }

    /// The grids of the unsplit transform, or `None` if a direct sum is better.
    fn plan_whole(&self, request: &Request) -> Result<Option<Type3Spec>> {
        let [sources, targets] = [0, 1].map(|end| {
            let packed = &self.packed[end];
            let samples = &self.packed[end].samples;
            let rows = packed.bounds.iter().zip(samples.chunks(samples.len() / packed.bounds.len()));
            let axes = rows.map(|(bounds, samples)| Extent::new(bounds.least, bounds.greatest, samples));
            Cloud { points: packed.points, axes: axes.collect() }
        });
        let problem =
            Problem { request, sources: &sources, targets: &targets, device: self.exec.queue.cost_model() };
        let direct_bytes = direct::bytes(request.modes.len(), self.counts(), 1);
        let limit = request.memory_limit;
        let can_sum = self.may_sum(request) && direct_bytes <= limit;
        match problem.plan(if can_sum { self.direct_seconds(request) } else { f64::INFINITY }) {
            Err(_) if can_sum => Ok(None),
            Err(Error::MemoryLimit { needed, .. }) if needed < direct_bytes => {
                Err(Error::MemoryLimit { needed, limit })
            }
            Err(_) if self.may_sum(request) => Err(Error::MemoryLimit { needed: direct_bytes, limit }),
            outcome => outcome,
        }
    }

    fn counts(&self) -> [usize; 2] {
        self.packed.each_ref().map(|end| end.points)
    }

    fn terms(&self) -> usize {
        self.packed[0].points.saturating_mul(self.packed[1].points)
    }

    fn may_sum(&self, request: &Request) -> bool {
        request.sets == 1 && request.upsampling.is_none() && self.terms() <= MAX_DIRECT_TERMS
    }

    fn seconds_per_term(&self, request: &Request) -> f64 {
        self.exec.backend.seconds_per_term(request.modes.len())
    }

    fn direct_seconds(&self, request: &Request) -> f64 {
        self.terms() as f64 * self.seconds_per_term(request)
    }

    fn sampled_tree(&self, end: usize) -> Tree {
        let Packed { points, bounds, samples, .. } = &self.packed[end];
        let len = samples.len() / bounds.len();
        Tree::new(vec![[0.0; 4]; len], samples, &[0, len], *points as f64 / len as f64)
    }

    fn tree(&self, end: usize) -> Result<Tree> {
        let Packed { coordinates, points, .. } = &self.packed[end];
        let room = host_memory::zeroed::<Point>(*points)?;
        Ok(match coordinates.host() {
            Ok(coordinates) => Tree::new(room, coordinates, &self.set_bounds[end], 1.0),
            Err(_) => Tree::new(room, &self.exec.queue.download(*coordinates)?, &self.set_bounds[end], 1.0),
        })
    }
}
