//! Splits type 3 into blocks, each a group of sources with a group of targets.
//!
//! The most costly block is split first, by its sources or by its targets (its two *ends*), whichever makes its grids
//! cheaper. A split may pay only after several more, so none is judged until the search has ended.
//!
//! Among many clusters, the first cuts gain nothing at either end, and each needless cut of the other end
//! multiplies the blocks. So the search is repeated with each end left whole.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::estimate::{Estimate, Estimator};
use super::tree::Tree;

/// About the time that it takes to try both splits of a block.
const SECONDS_PER_SPLIT: f64 = 1e-5;
/// However little there is to gain, there is time to take off a few outliers.
const FEWEST_SPLITS: usize = 8;

pub struct Partition {
    pub blocks: Vec<Block>,
    /// The time of all the blocks, which is infinite if some block fits no method.
    pub seconds: f64,
}

#[derive(Clone, Copy)]
pub struct Block {
    /// The block's group in the sources' tree, and its group in the targets' tree.
    pub groups: [usize; 2],
    pub estimate: Estimate,
}

/// How hard to look for blocks.
#[derive(Clone, Copy)]
pub struct Effort {
    /// A search ends when it has taken this share of the time that it could still save.
    pub share: f64,
    pub most_splits: usize,
    pub tries_each_end_alone: bool,
}

/// The cheapest blocks that the search finds. Each tree starts with `sets` groups, which pair up into the first blocks.
pub fn partition(trees: &mut [Tree; 2], sets: usize, estimator: &Estimator, effort: Effort) -> Partition {
    let at_both_ends = search(trees, (sets, 0..2), estimator, (effort, f64::INFINITY));
    [0..1, 1..2].into_iter().filter(|_| effort.tries_each_end_alone).fold(at_both_ends, |best, end| {
        let found = search(trees, (sets, end), estimator, (effort, best.seconds));
        if found.seconds < best.seconds { found } else { best }
    })
}

/// One search, which cuts only these `ends`. An earlier search has found blocks that take the seconds `to_beat`.
fn search(
    trees: &mut [Tree; 2],
    (sets, ends): (usize, Range<usize>),
    estimator: &Estimator,
    (effort, to_beat): (Effort, f64),
) -> Partition {
    let occupied = (0..sets).filter(|&set| trees.iter().all(|tree| tree.count(set) > 0));
    let mut blocks: Vec<_> = occupied.map(|set| assess(trees, [set; 2], estimator)).collect();
    let (roots, unsplit): (_, f64) = (blocks.len(), blocks.iter().map(|block| block.estimate.best).sum());
    // Positive floats are ordered as their bits are.
    let rank = |block: &Block, index: usize| {
        (block.estimate.best.to_bits(), block.estimate.gridded.to_bits(), index)
    };
    let mut waiting: BinaryHeap<_> =
        blocks.iter().zip(0..).map(|(block, index)| rank(block, index)).collect();
    // The blocks that have been split. The halves of the `n`th are the block `roots + 2n` and the next.
    let mut split = Vec::new();
    while let Some((.., index)) = waiting.pop() {
        let to_gain = to_beat.min(unsplit).min(blocks[index].estimate.best * (waiting.len() + 1) as f64);
        let affordable = (effort.share * to_gain / SECONDS_PER_SPLIT) as usize;
        if split.len() >= affordable.clamp(FEWEST_SPLITS, effort.most_splits) {
            break;
        }
        for part in halve(trees, blocks[index], ends.clone(), estimator)
            .inspect(|_| split.push(index))
            .into_iter()
            .flatten()
        {
            waiting.push(rank(&part, blocks.len()));
            blocks.push(part);
        }
    }

    let mut seconds: Vec<_> = blocks.iter().map(|block| block.estimate.best).collect();
    let mut first_parts = vec![None; blocks.len()];
    for (turn, &index) in split.iter().enumerate().rev() {
        let first = roots + 2 * turn;
        if seconds[first] + seconds[first + 1] < seconds[index] {
            (seconds[index], first_parts[index]) = (seconds[first] + seconds[first + 1], Some(first));
        }
    }
    let mut chosen = Vec::new();
    let mut open = Vec::from_iter((0..roots).rev());
    while let Some(index) = open.pop() {
        match first_parts[index] {
            Some(first) => open.extend([first + 1, first]),
            None => chosen.push(blocks[index]),
        }
    }
    Partition { blocks: chosen, seconds: seconds[..roots].iter().sum() }
}

impl Block {
    pub fn counts(&self, trees: &[Tree; 2]) -> [usize; 2] {
        [0, 1].map(|end| trees[end].count(self.groups[end]))
    }
}

fn assess(trees: &[Tree; 2], groups: [usize; 2], estimator: &Estimator) -> Block {
    let [sources, targets] = [0, 1].map(|end| &trees[end].groups[groups[end]]);
    let phases = std::array::from_fn(|axis| sources.reach(axis) * targets.reach(axis));
    Block { groups, estimate: estimator.estimate([0, 1].map(|end| trees[end].count(groups[end])), phases) }
}

/// The two halves of a block, or `None` if splitting it cannot pay.
fn halve(
    trees: &mut [Tree; 2],
    block: Block,
    ends: Range<usize>,
    estimator: &Estimator,
) -> Option<[Block; 2]> {
    // After a split, the points of the end that was not cut are visited twice.
    let [sources, targets] = block.counts(trees);
    if block.estimate.best <= estimator.least([sources + sources.min(targets), targets]) {
        return None;
    }
    let at_end = |end: usize| {
        let partner = trees[1 - end].groups[block.groups[1 - end]].clone();
        let halves = trees[end].halves(block.groups[end], &partner)?;
        Some(halves.map(|half| {
            let groups = if end == 0 { [half, block.groups[1]] } else { [block.groups[0], half] };
            assess(trees, groups, estimator)
        }))
    };
    let seconds = |parts: &[Block; 2]| parts[0].estimate.gridded + parts[1].estimate.gridded;
    ends.filter_map(at_end).min_by(|a, b| seconds(a).total_cmp(&seconds(b)))
}
