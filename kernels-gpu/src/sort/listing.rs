//! Cuts runs of sorted points into parts of bounded length, and lists them: the pieces of the sort's next level, or
//! the jobs of the walks.
//!
//! A block's parts keep the order of its runs, and blocks come roughly in order. So jobs that share cells of the grid
//! run at about the same time, and meet in the cache. Every thread of the block calls these functions.

use core::mem::offset_of;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{HEAVY_COPIES, Job, SortArgs, Totals};
use rustnufft_shared::device::tile::WARP;

use crate::intrinsics::{Shared, atomic, global, opaque, shared, thread};
use crate::lanes::{block_prefix_sum, in_block};
use crate::sort::binning::job_of_group;

/// A block's tables in shared memory, in the order of
/// [`sort_shared_bytes`](rustnufft_shared::device::sort::sort_shared_bytes).
#[derive(Clone, Copy)]
pub struct Tables {
    pub children: u32,
    pub warp_sums: Shared<[u32; 2]>,
    /// Two words that one thread passes to all. A listing takes the second.
    pub mail: Shared<u32>,
    /// Where each child's points start in the sorted order, and then where the last one's end.
    pub starts: Shared<u32>,
    /// A word for each child, which a listing leaves alone.
    pub counts: Shared<u32>,
    /// A word for each child, which a listing takes from its first barrier on.
    pub offsets: Shared<u32>,
    /// A word for each group.
    marks: Shared<u32>,
}

impl Tables {
    #[inline(always)]
    pub fn new(warp_sums: Shared<[u32; 2]>, children: u32) -> Self {
        let mail = warp_sums.at(WARP as u32).cast();
        let [counts, offsets, starts] = [mail.at(2), mail.at(2 + children), mail.at(2 + 2 * children)];
        Self { children, warp_sums, mail, starts, counts, offsets, marks: starts.at(children + 1) }
    }

    /// The start and the length of a run of `1 << log2` children.
    #[inline(always)]
    fn run(&self, run: u32, log2: u32) -> [u32; 2] {
        let start = shared::load(self.starts.at(run << log2));
        [start, shared::load(self.starts.at((run + 1) << log2)) - start]
    }
}

pub struct Part {
    pub run: u32,
    pub run_start: u32,
    /// The part's index among those of its run.
    pub number: u32,
    pub count: u32,
    pub start: u32,
    pub end: u32,
}

/// Cuts each run of `1 << log2` children evenly into parts of whole warps, and gives each a place from `listed` on.
#[inline(always)]
pub fn list(
    tables: &Tables,
    log2: u32,
    listed: Global<u32>,
    longest: impl Fn(u32) -> u32,
    write: impl Fn(usize, Part),
) {
    let runs = opaque(tables.children) >> log2;
    let own = opaque(thread::thread_idx_x());
    let share = runs.div_ceil(thread::block_dim_x());
    let own_runs = runs.min(own * share)..runs.min((own + 1) * share);
    let parts_of = |run: u32| tables.run(run, log2)[1].div_ceil(longest(run));
    let mut own_parts = 0;
    for run in own_runs.clone() {
        own_parts += parts_of(run);
    }
    let ([mut before], [all]) = block_prefix_sum(tables.warp_sums.cast(), [own_parts]);
    if own == 0 {
        shared::store(tables.mail.at(1), atomic::fetch_add(listed, all));
    }
    for run in own_runs {
        shared::store(tables.offsets.at(run), before);
        before += parts_of(run);
    }
    thread::sync_threads();

    // The threads share out the parts and not the runs, since one run may have nearly all of them.
    for part in in_block(all) {
        let (mut run, mut beyond) = (0, runs);
        while beyond - run > 1 {
            let middle = (run + beyond) / 2;
            if shared::load(tables.offsets.at(middle)) <= part { run = middle } else { beyond = middle }
        }
        let [run_start, len] = tables.run(run, log2);
        let count = parts_of(run);
        let each = len.div_ceil(count).next_multiple_of(WARP as u32).min(longest(run));
        let number = part - shared::load(tables.offsets.at(run));
        let [start, end] = [run_start + number * each, run_start + len.min((number + 1) * each)];
        let place = shared::load(tables.mail.at(1)) + part;
        write(place as usize, Part { run, run_start, number, count, start, end });
    }
}

/// What a group's mark holds once it is complete.
const COPIES: u32 = 15;
const HAS_CROWDED_BIN: u32 = 16;
const FIRST_COPY_SHIFT: u32 = 5;

/// Lists the jobs of the groups from `first_group` on, whose bins are the tables' children.
#[inline(always)]
pub fn list_jobs(args: &SortArgs, tables: &Tables, first_group: u32) {
    let depth_log2 = args.binning.depth_log2;
    let total = |offset| args.totals.cast::<u8>().at(offset).cast();
    let groups = tables.children >> depth_log2;
    for group in in_block(groups) {
        shared::store(tables.marks.at(group), 0);
    }
    thread::sync_threads();
    for bin in in_block(tables.children) {
        let [_, len] = tables.run(bin, 0);
        if len > args.crowded_job_len {
            let is_heavy = u32::from(len > args.heavy_bin_from);
            atomic::shared_fetch_add(tables.marks.at(bin >> depth_log2), is_heavy << 16 | 1);
        }
    }
    thread::sync_threads();
    for group in in_block(groups) {
        let full_bins = shared::load(tables.marks.at(group));
        let [_, len] = tables.run(group, depth_log2);
        let copies =
            (len.saturating_sub(1) / args.heavy_from).min(HEAVY_COPIES).max((full_bins >> 16).min(1));
        let mut mark = copies | if full_bins > 0 { HAS_CROWDED_BIN } else { 0 };
        if copies > 0 {
            let first_copy = atomic::fetch_add(total(offset_of!(Totals, heavy_tiles)), copies);
            for copy in first_copy..first_copy + copies {
                global::store(
                    args.heavy_jobs.at(copy as usize),
                    job_of_group(&args.binning, first_group + group),
                );
            }
            mark |= first_copy << FIRST_COPY_SHIFT;
        }
        shared::store(tables.marks.at(group), mark);
    }
    thread::sync_threads();

    let mark = |group: u32| shared::load(tables.marks.at(group));
    list(
        tables,
        depth_log2,
        total(offset_of!(Totals, jobs)),
        #[inline(always)]
        |group| if mark(group) & HAS_CROWDED_BIN != 0 { args.crowded_job_len } else { args.job_len },
        #[inline(always)]
        |place, Part { run: group, number, start, end, .. }| {
            let heavy_tile = match (mark(group) >> FIRST_COPY_SHIFT, mark(group) & COPIES) {
                (_, 0) => Job::LIGHT,
                (first_copy, copies) => first_copy + number % copies,
            };
            let job = Job { start, end, heavy_tile, ..job_of_group(&args.binning, first_group + group) };
            global::store(args.jobs.at(place), job);
        },
    );
}
