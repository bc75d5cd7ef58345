//! Decides whether type 3 is split, and plans the blocks within the memory limit.

use std::ops::Range;

use super::estimate::{DIRECT_BLOCK_SECONDS, Estimator};
use super::partition::{Block, Effort, partition};
use super::tree::Tree;
use super::{Problem, Type3Spec, direct};
use crate::error::Error;
use crate::limits::{MAX_BLOCKS, MAX_DIRECT_TERMS};
use crate::spec::{CostModel, Request};

/// The time to bring a point to the host, and to sort it into a group there.
const SECONDS_TO_GROUP_A_POINT: f64 = 2e-8;
/// A transform that is faster than this is never split for speed.
const LEAST_SECONDS: f64 = 2e-3;
/// Blocks must promise to take less than this share of the time, for a sample and then for all points.
const SAMPLED_SHARE: f64 = 0.5;
const WORTHWHILE_SHARE: f64 = 0.7;
/// The effort for the blocks that will be used.
const EFFORT: Effort = Effort { share: 0.1, most_splits: MAX_BLOCKS, tries_each_end_alone: true };
/// The effort for a trial on a sample of the points.
const SAMPLED_EFFORT: Effort = Effort { share: 0.002, ..EFFORT };
/// The effort for each memory limit that a refusal might recommend. Its fewer blocks leave the real search room to
/// shrink them.
const ADVISING_EFFORT: Effort =
    Effort { share: 0.002, most_splits: MAX_BLOCKS / 4, tries_each_end_alone: false };
/// Where a block's plan is larger than its estimate, the search is repeated with less room, up to this many times.
const ATTEMPTS: i32 = 5;
const SHRINKING: f64 = 0.6;
/// Blocks that would take longer than this, and many times longer than their points' least cost, more likely stand for
/// a mistake in the units. They are used only if the user has set a memory limit.
const UNASKED_SECONDS: f64 = 600.0;
const UNASKED_SLOWDOWN: f64 = 100.0;
/// A refusal recommends no limit that would slow the transform by more than this factor.
const ADVISED_SLOWDOWN: f64 = 8.0;
/// Only this many blocks are planned for each limit that is tried, since planning all would take longer than the
/// transform.
const BLOCKS_TRIED_FOR_ADVICE: usize = 4;
/// Vectors go together while their copies in the blocks' order take no more than this.
const USEFUL_COPY_BYTES: usize = 1 << 30;

pub struct Splitter<'a> {
    pub request: &'a Request,
    pub device: &'a dyn CostModel,
    pub seconds_per_term: f64,
    /// The numbers of sources and of targets.
    pub counts: [usize; 2],
    /// Whether the request's memory limit is the user's own.
    pub is_limited: bool,
}

pub struct Layout {
    pub blocks: Vec<BlockSpec>,
    pub vectors_in_flight: usize,
    /// The memory for the coordinates, the orders, and the copies of the vectors in flight.
    pub fixed_bytes: usize,
}

pub struct BlockSpec {
    /// The block's ranges of sources and of targets, in their trees' orders.
    pub ranges: [Range<usize>; 2],
    /// The block's grids, or `None` for a direct sum.
    pub grids: Option<Type3Spec>,
    /// The memory that the block's plan keeps, and then the most that it takes while it is made.
    pub bytes: usize,
    pub peak_bytes: usize,
}

impl Splitter<'_> {
    /// Whether blocks may well beat the `seconds` of the unsplit transform, judged without a pass over the points.
    /// `is_direct` says whether the unsplit transform sums term by term.
    pub fn is_promising(
        &self,
        (seconds, is_direct): (f64, bool),
        sampled: impl FnOnce() -> [Tree; 2],
    ) -> bool {
        let grouping = SECONDS_TO_GROUP_A_POINT * (self.counts[0] + self.counts[1]) as f64;
        let goal = (SAMPLED_SHARE * seconds).min(seconds - grouping);
        if seconds.is_infinite()
            || self.request.upsampling.is_some()
            || seconds < LEAST_SECONDS
            || goal <= 0.0
        {
            return seconds.is_infinite();
        }
        let estimator = self.estimator(self.request.memory_limit);
        if goal <= estimator.least(self.counts) {
            return false;
        }
        if self.request.sets > 1 {
            return goal > DIRECT_BLOCK_SECONDS * self.request.sets as f64;
        }
        // A sample cannot show many small clusters, and a direct sum that missed them would grow as a square.
        is_direct || partition(&mut sampled(), 1, &estimator, SAMPLED_EFFORT).seconds < goal
    }

    /// The blocks, or `None` unless they fit and take well under the `seconds` of the unsplit transform.
    pub fn split(&self, trees: &mut [Tree; 2], seconds: f64) -> Option<Layout> {
        self.lay_out(trees, seconds, (EFFORT, usize::MAX))
    }

    /// Searches with this `effort`, and plans a limited number of the blocks: those with the most costly grids.
    fn lay_out(
        &self,
        trees: &mut [Tree; 2],
        seconds: f64,
        (effort, planned): (Effort, usize),
    ) -> Option<Layout> {
        let vectors_in_flight = match self.request.memory_limit {
            usize::MAX => (USEFUL_COPY_BYTES / self.copy_bytes()).clamp(1, self.request.batch()),
            _ => 1,
        };
        let fixed_bytes = self.fixed_bytes(vectors_in_flight);
        let room = self.request.memory_left(fixed_bytes);
        let exact = self.estimator(room);
        let mut estimator = self.estimator(room);
        let unasked = UNASKED_SECONDS.max(UNASKED_SLOWDOWN * exact.least(self.counts));
        let goal = (WORTHWHILE_SHARE * seconds).min(if self.is_limited { f64::INFINITY } else { unasked });
        for _ in 0..if room > 0 { ATTEMPTS } else { 0 } {
            let mut found = partition(trees, self.request.sets, &estimator, effort);
            if found.seconds >= goal {
                return None;
            }
            let summed = found.blocks.iter().filter(|block| block.estimate.is_direct);
            let terms = summed
                .map(|block| block.counts(trees))
                .map(|[sources, targets]| sources.saturating_mul(targets));
            if terms.fold(0, usize::saturating_add) > MAX_DIRECT_TERMS {
                // Only the user's own memory limit justifies grids that take even longer than the sums.
                self.is_limited.then(|| estimator.may_sum = false)?;
                continue;
            }
            // The most costly grids are the likeliest not to fit, so they are tried first.
            let on_grids =
                |block: &Block| if block.estimate.is_direct { 0.0 } else { block.estimate.gridded };
            found.blocks.sort_by(|a, b| on_grids(b).total_cmp(&on_grids(a)));
            let plan = |block| self.plan(trees, block, &exact, vectors_in_flight);
            match found.blocks.iter().take(planned).map(plan).collect() {
                Ok(blocks) => return Some(Layout { blocks, vectors_in_flight, fixed_bytes }),
                Err(Error::MemoryLimit { .. }) => {
                    estimator.request.memory_limit =
                        (SHRINKING * estimator.request.memory_limit as f64) as usize;
                }
                Err(_) => return None,
            }
        }
        None
    }

    /// About the least memory limit that is of use, given the limit `whole` that suffices without a split.
    pub fn least_limit(&self, trees: &mut [Tree; 2], whole: usize) -> usize {
        let mut refused = self.request.memory_limit.max(self.fixed_bytes(1));
        let mut enough = whole;
        let unlimited =
            partition(trees, self.request.sets, &self.estimator(usize::MAX), ADVISING_EFFORT).seconds;
        let seconds = ADVISED_SLOWDOWN * unlimited / WORTHWHILE_SHARE;
        while enough as f64 > 1.1 * refused as f64 {
            let memory_limit = (refused as f64 * enough as f64).sqrt() as usize;
            let request = Request { memory_limit, ..self.request.clone() };
            let splitter = Splitter { request: &request, ..*self };
            let fits = splitter.lay_out(trees, seconds, (ADVISING_EFFORT, BLOCKS_TRIED_FOR_ADVICE)).is_some();
            *(if fits { &mut enough } else { &mut refused }) = memory_limit;
        }
        enough
    }

    fn estimator(&self, memory_limit: usize) -> Estimator<'_> {
        Estimator::new(&Request { memory_limit, ..self.request.clone() }, self.device, self.seconds_per_term)
    }

    /// The memory for one vector's input and output in a block, and for its sums in double precision.
    fn copy_bytes(&self) -> usize {
        2 * self.request.precision.bytes() * (self.counts[0] + self.counts[1])
            + size_of::<[f64; 2]>() * self.counts[0].max(self.counts[1])
    }

    fn fixed_bytes(&self, vectors: usize) -> usize {
        let per_point = size_of::<f64>() * self.request.modes.len() + 2 * size_of::<u32>();
        per_point * (self.counts[0] + self.counts[1]) + vectors * self.copy_bytes()
    }

    fn plan(
        &self,
        trees: &[Tree; 2],
        block: &Block,
        estimator: &Estimator,
        vectors: usize,
    ) -> Result<BlockSpec, Error> {
        let counts = block.counts(trees);
        let ranges = [0, 1].map(|end| trees[end].groups[block.groups[end]].range.clone());
        if block.estimate.is_direct {
            let bytes = direct::bytes(self.request.modes.len(), counts, vectors);
            return Ok(BlockSpec { ranges, grids: None, bytes, peak_bytes: bytes });
        }
        let request = Request {
            memory_limit: estimator.room(counts),
            max_batch: Some(vectors),
            ..estimator.request.clone()
        };
        let [sources, targets] = [0, 1].map(|end| trees[end].cloud(block.groups[end]));
        let grids = Problem { request: &request, sources: &sources, targets: &targets, device: self.device }
            .plan(f64::INFINITY)?;
        let bytes = grids.as_ref().map_or(0, Type3Spec::bytes);
        Ok(BlockSpec {
            ranges,
            grids,
            bytes,
            peak_bytes: bytes.saturating_add(estimator.bytes_while_setting(counts)),
        })
    }
}
