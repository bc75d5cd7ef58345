//! Folds the points, sorts them by bin with a counting sort, and cuts the bins into jobs.
//!
//! The later kernels do nothing if counting met a bad coordinate, so the old points survive it.

use core::mem::offset_of;

use rustnufft_shared::device::sort::{COUNT_BLOCK, COUNT_SLOTS, Job, SortArgs, Totals};
use rustnufft_shared::device::{BLOCK, Global};
use rustnufft_shared::float::Float;

use crate::intrinsics::{atomic, global, shared, thread, warp};
use crate::lanes::{lane, prefix_sum, thread_in_launch};
use crate::point::Point;

kernels! {
    "sort_count"(SortArgs) => count, COUNT_BLOCK, 1;
    "sort_jobs"(SortArgs) => make_jobs, BLOCK, 1;
    "sort_scatter_f32"(SortArgs) => scatter::<f32>, BLOCK, 1;
    "sort_scatter_f64"(SortArgs) => scatter::<f64>, BLOCK, 1;
}

const NO_BIN: u32 = u32::MAX;

#[inline(always)]
fn total<V>(args: &SortArgs, offset: usize) -> Global<V> {
    args.totals.cast::<u8>().at(offset).cast()
}

#[inline(always)]
fn refused(args: &SortArgs) -> bool {
    global::load_constant(total::<u64>(args, offset_of!(Totals, first_bad))) != 0
}

/// A point's bin, and the point as it is stored.
#[inline(always)]
fn locate(args: &SortArgs, index: u32) -> (u32, Point<f64>) {
    let binning = &args.binning;
    let present = [true, binning.dim == 3, binning.dim > 1];
    let mut coordinates = [0.0; 3];
    for axis in 0..3 {
        let (address, at) = (args.axes[axis].address, index as usize * args.axes[axis].stride as usize);
        if present[axis] && args.doubles_per_coordinate != 0 {
            coordinates[axis] = global::load_constant(Global::<f64>::new(address).at(at));
        } else if present[axis] {
            coordinates[axis] = global::load_constant(Global::<f32>::new(address).at(at)).into();
        }
    }
    let (mut cell, mut offset) = ([0; 3], [0.0; 3]);
    for axis in 0..3 {
        if present[axis] && coordinates[axis].is_finite() {
            let folded = args.axes[axis].fold.fold(coordinates[axis]);
            (cell[axis], offset[axis]) = (folded.cell, folded.offset);
            if args.doubles_per_coordinate == 2 {
                let given = &args.axes[axis];
                let low = Global::new(given.address).at(index as usize * given.stride as usize + 1);
                offset[axis] = given.fold.refine(folded.offset, global::load_constant(low));
            }
        } else if present[axis] {
            let culprit = 4 * u64::from(index) + u64::from(args.axes[axis].user_axis);
            atomic::max_u64(total(args, offset_of!(Totals, first_bad)), !culprit);
        }
    }
    let along = [cell[0] / binning.bin[0], cell[1] / binning.bin[1]];
    let (pencil, plane) = if binning.dim == 1 { ([0, 0], along[0]) } else { (along, cell[2]) };
    let chunk = segment(args, index) * binning.chunks + (plane >> binning.depth_log2);
    let group = (chunk * binning.pencils[1] + pencil[1]) * binning.pencils[0] + pencil[0];
    let cell = [
        cell[0] - along[0] * binning.bin[0],
        cell[1] - along[1] * binning.bin[1],
        plane & ((1 << binning.depth_log2) - 1),
    ];
    (group << binning.depth_log2 | cell[2], Point { cell, offset, index })
}

#[inline(always)]
fn segment(args: &SortArgs, index: u32) -> u32 {
    if args.binning.sets == 1 {
        return index / args.binning.segment_len;
    }
    let (mut set, mut beyond) = (0, args.binning.sets);
    while beyond - set > 1 {
        let middle = set + (beyond - set) / 2;
        if global::load_constant(args.set_bounds.at(middle as usize)) <= index {
            set = middle
        } else {
            beyond = middle
        }
    }
    set
}

/// Counts each bin's points and gives each point a rank in its bin.
///
/// A block first counts in a table of its own, so that clumped points do not queue at one address.
#[inline(always)]
fn count(args: &SortArgs) {
    let keys = shared::base::<u32>();
    let counts = keys.at(COUNT_SLOTS as u32);
    for slot in 0..(COUNT_SLOTS / COUNT_BLOCK) as u32 {
        let slot = slot * COUNT_BLOCK as u32 + thread::thread_idx_x();
        shared::store(keys.at(slot), NO_BIN);
        shared::store(counts.at(slot), 0);
    }
    let index = thread_in_launch();
    let is_point = index < args.point_count as usize;
    let bin = if is_point { locate(args, index as u32).0 } else { NO_BIN };
    thread::sync_threads();

    let mut slot = bin.wrapping_mul(0x9e37_79b1) >> (32 - COUNT_SLOTS.ilog2());
    let mut rank = 0;
    if is_point {
        loop {
            let owner = atomic::shared_compare_exchange(keys.at(slot), NO_BIN, bin);
            if owner == NO_BIN || owner == bin {
                break;
            }
            slot = (slot + 1) % COUNT_SLOTS as u32;
        }
        rank = atomic::shared_fetch_add(counts.at(slot), 1);
    }
    thread::sync_threads();

    if is_point && rank == 0 {
        shared::store(
            counts.at(slot),
            atomic::fetch_add(args.bins.at(bin as usize), shared::load(counts.at(slot))),
        );
    }
    thread::sync_threads();

    if is_point {
        global::store(
            args.ranks.at(index),
            if args.stable != 0 { bin } else { shared::load(counts.at(slot)) + rank },
        );
    }
}

/// Gives each group a range of the sorted points, and cuts it into jobs of equal length.
///
/// Groups need no order among themselves, so a counter takes the place of a scan over all bins.
#[inline(always)]
fn make_jobs(args: &SortArgs) {
    if refused(args) {
        return;
    }
    let group = thread_in_launch();
    let bins = args.bins.at(group << args.binning.depth_log2).cast::<[u32; 4]>();
    let quads = if group < args.groups as usize { 1 << (args.binning.depth_log2 - 2) } else { 0 };
    let mut len = 0;
    for quad in 0..quads {
        let [a, b, c, d] = global::load(bins.at(quad));
        len += a + b + c + d;
    }
    let job_count = len.div_ceil(args.job_len);
    let start = reserve(total(args, offset_of!(Totals, points)), len);
    let first_job = reserve(total(args, offset_of!(Totals, jobs)), job_count);
    if len == 0 {
        return;
    }
    let mut next = start;
    for quad in 0..quads {
        let [a, b, c, d] = global::load(bins.at(quad));
        global::store(bins.at(quad), [next, next + a, next + a + b, next + a + b + c]);
        next += a + b + c + d;
    }

    let mut job = job_of_group(args, group as u32);
    if len > args.heavy_from {
        job.heavy_tile = atomic::fetch_add(total(args, offset_of!(Totals, heavy_tiles)), 1);
        global::store(args.heavy_jobs.at(job.heavy_tile as usize), job);
    }
    let job_len = len.div_ceil(job_count).next_multiple_of(32).min(args.job_len);
    for index in 0..job_count {
        job.start = start + index * job_len;
        job.end = start + len.min((index + 1) * job_len);
        global::store(args.jobs.at((first_job + index) as usize), job);
    }
}

/// Takes `amount` from a counter for each lane, with one atomic for the warp.
#[inline(always)]
fn reserve(counter: Global<u32>, amount: u32) -> u32 {
    let (before, all) = prefix_sum(amount);
    let first = if lane() == 0 && all > 0 { atomic::fetch_add(counter, all) } else { 0 };
    warp::shuffle(first, 0) + before
}

#[inline(always)]
fn job_of_group(args: &SortArgs, group: u32) -> Job {
    let binning = &args.binning;
    let row = group / binning.pencils[0];
    let chunk = row / binning.pencils[1];
    let plane = (chunk % binning.chunks) << binning.depth_log2;
    let corner = if binning.dim == 1 {
        [plane * binning.bin[0], 0, 0]
    } else {
        [group % binning.pencils[0] * binning.bin[0], row % binning.pencils[1] * binning.bin[1], plane]
    };
    let set = if binning.sets == 1 { 0 } else { chunk / binning.chunks };
    Job { start: 0, end: 0, set, heavy_tile: Job::LIGHT, corner, padding: 0 }
}

/// Folds each point again, which is cheaper than having stored it, and writes it to its place.
#[inline(always)]
fn scatter<T: Float>(args: &SortArgs) {
    let index = thread_in_launch();
    if index < args.point_count as usize && !refused(args) {
        let rank = global::load_constant(args.ranks.at(index));
        let (bin, point) = locate(args, index as u32);
        let place = global::load_constant(args.bins.at(bin as usize)) + rank;
        point.store::<T>(args.points, args.binning.dim as usize, place);
    }
}
