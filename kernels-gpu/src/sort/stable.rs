//! Sorts (bin, point) pairs by radix, least significant digit first, which keeps each bin's points in the user's order.
//!
//! A block owns a run of the pairs, and has a thread for each digit. It orders them in shared memory
//! first, so that those of one digit leave together. At the end each point is folded again, into its sorted place.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::sort::{DIGITS, LISTED_BINS, RADIX_RUN, RadixArgs, StableArgs};
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::float::Float;

use crate::intrinsics::{Shared, atomic, global, shared, thread, warp};
use crate::lanes::{block_prefix_sum, lane, thread_in_launch};
use crate::sort::binning::{is_refused, load, locate};
use crate::sort::listing::{Tables, list_jobs};

kernels! {
    "radix_keys" + "_f32"(StableArgs) => write_keys::<f32>, BLOCK, 1;
    "radix_keys" + "_f64"(StableArgs) => write_keys::<f64>, BLOCK, 1;
    "radix_count"(RadixArgs) => count, DIGITS, 1;
    "radix_scan"(RadixArgs) => scan, DIGITS, 1;
    "radix_move"(RadixArgs) => move_pairs, DIGITS, 3;
    "radix_jobs"(StableArgs) => make_jobs, LISTED_BINS + WARP, 1;
    "radix_collect" + "_f32"(StableArgs) => collect::<f32>, BLOCK, 1;
    "radix_collect" + "_f64"(StableArgs) => collect::<f64>, BLOCK, 1;
}

const WARPS: u32 = (DIGITS / WARP) as u32;
const TURNS: usize = RADIX_RUN / DIGITS;

/// This thread's place in the run at its `turn`. Each warp has consecutive pairs.
#[inline(always)]
fn own_place(turn: usize) -> u32 {
    (thread::thread_idx_x() / 32 * TURNS as u32 + turn as u32) * 32 + lane()
}

#[inline(always)]
fn run_len(args: &RadixArgs) -> u32 {
    (args.len - thread::block_idx_x() * RADIX_RUN as u32).min(RADIX_RUN as u32)
}

/// Places past the end repeat the last pair.
#[inline(always)]
fn own_pairs(args: &RadixArgs) -> [[u32; 2]; TURNS] {
    let index =
        |turn: usize| thread::block_idx_x() * RADIX_RUN as u32 + own_place(turn).min(run_len(args) - 1);
    let mut pairs = [[0; 2]; TURNS];
    for (turn, pair) in pairs.iter_mut().enumerate() {
        *pair = if args.source.is_null() {
            [global::load_constant(args.keys.at(index(turn) as usize)), index(turn)]
        } else {
            global::load_constant(args.source.at(index(turn) as usize))
        };
    }
    pairs
}

#[inline(always)]
fn digit(args: &RadixArgs, pair: [u32; 2]) -> u32 {
    (pair[0] >> args.shift) % DIGITS as u32
}

#[inline(always)]
fn histogram_index(args: &RadixArgs, digit: u32, run: u32) -> usize {
    digit as usize * args.runs as usize + run as usize
}

#[inline(always)]
fn write_keys<T: Float>(args: &StableArgs) {
    let index = thread_in_launch();
    if index < args.sort.point_count as usize {
        global::store(args.words.at(index), locate::<T>(&args.sort, load(&args.sort, index as u32)).0);
    }
}

#[inline(always)]
fn count(args: &RadixArgs) {
    if is_refused(args.totals) {
        return;
    }
    let counts = shared::base::<u32>();
    let own_digit = thread::thread_idx_x();
    shared::store(counts.at(own_digit), 0);
    thread::sync_threads();
    for (turn, &pair) in own_pairs(args).iter().enumerate() {
        if own_place(turn) < run_len(args) {
            atomic::shared_fetch_add(counts.at(digit(args, pair)), 1);
        }
    }
    thread::sync_threads();
    let at = args.histogram.at(histogram_index(args, own_digit, thread::block_idx_x()));
    global::store(at, shared::load(counts.at(own_digit)));
}

/// A block for each digit turns its counts into starts, and records their total.
#[inline(always)]
fn scan(args: &RadixArgs) {
    if is_refused(args.totals) {
        return;
    }
    let digit = thread::block_idx_x();
    let mut sum = 0;
    for first in (0..args.runs).step_by(DIGITS) {
        let run = first + thread::thread_idx_x();
        let at = args.histogram.at(histogram_index(args, digit, run));
        let ([before], [all]) =
            block_prefix_sum(shared::base(), [if run < args.runs { global::load(at) } else { 0 }]);
        if run < args.runs {
            global::store(at, sum + before);
        }
        sum += all;
    }
    if thread::thread_idx_x() == 0 {
        global::store(args.histogram.at(histogram_index(args, DIGITS as u32, digit)), sum);
    }
}

#[inline(always)]
fn move_pairs(args: &RadixArgs) {
    if is_refused(args.totals) {
        return;
    }
    let ordered = shared::base::<[u32; 2]>();
    // For each warp and digit a count, which later becomes a place in `ordered`.
    let of_warp = |warp: u32| ordered.at(RADIX_RUN as u32).cast::<u32>().at(warp * DIGITS as u32);
    let to_target = of_warp(WARPS);
    let words = of_warp(WARPS + 1);
    let own = thread::thread_idx_x();
    let len = run_len(args);
    let pairs = own_pairs(args);
    let ranks = ranks_in_warp(args, &pairs, of_warp(own / 32));
    thread::sync_threads();

    let mut counts = [0; WARPS as usize];
    for (warp, count) in counts.iter_mut().enumerate() {
        *count = shared::load(of_warp(warp as u32).at(own));
    }
    let histogram =
        |digit: u32, run: u32| global::load_constant(args.histogram.at(histogram_index(args, digit, run)));
    let sum_before = |value: u32| block_prefix_sum(words.cast(), [value]).0[0];
    let mut place = sum_before(counts.iter().sum());
    let in_target = match args.runs {
        1 => place,
        _ => histogram(own, thread::block_idx_x()) + sum_before(histogram(DIGITS as u32, own)),
    };
    shared::store(to_target.at(own), in_target.wrapping_sub(place));
    for (warp, &count) in counts.iter().enumerate() {
        shared::store(of_warp(warp as u32).at(own), place);
        place += count;
    }
    thread::sync_threads();

    for (turn, (&pair, &rank)) in pairs.iter().zip(&ranks).enumerate() {
        if own_place(turn) < len {
            shared::store(ordered.at(shared::load(of_warp(own / 32).at(digit(args, pair))) + rank), pair);
        }
    }
    thread::sync_threads();

    for place in (own..len).step_by(DIGITS) {
        let pair = shared::load(ordered.at(place));
        let target = shared::load(to_target.at(digit(args, pair))).wrapping_add(place);
        global::store(args.target.at(target as usize), pair);
        if !args.indices.is_null() {
            global::store(args.indices.at(target as usize), pair[1]);
        }
    }
}

/// For each pair, how many earlier ones of the warp have its digit. It leaves each digit's count in `counts`.
#[inline(always)]
fn ranks_in_warp(args: &RadixArgs, pairs: &[[u32; 2]; TURNS], counts: Shared<u32>) -> [u32; TURNS] {
    for first in 0..WARPS {
        shared::store(counts.at(32 * first + lane()), 0);
    }
    let mut ranks = [0; TURNS];
    for (turn, (rank, &pair)) in ranks.iter_mut().zip(pairs).enumerate() {
        if own_place(turn) - lane() < run_len(args) {
            let digit = digit(args, pair);
            let is_present = own_place(turn) < run_len(args);
            // A vote for each bit is faster than the instruction that matches whole words.
            let mut peers = warp::ballot(is_present);
            for bit in 0..DIGITS.ilog2() {
                let is_set = digit >> bit & 1 == 1;
                peers &= warp::ballot(is_set) ^ if is_set { 0 } else { u32::MAX };
            }
            let earlier_peers = (peers & ((1 << lane()) - 1)).count_ones();
            warp::sync_warp();
            *rank = shared::load(counts.at(digit)) + earlier_peers;
            warp::sync_warp();
            if is_present && earlier_peers == 0 {
                shared::store(counts.at(digit), *rank + peers.count_ones());
            }
        }
    }
    ranks
}

/// A thread finds the start of one bin by bisection.
#[inline(always)]
fn make_jobs(args: &StableArgs) {
    if is_refused(args.sort.totals) {
        return;
    }
    let tables = Tables::new(shared::base(), LISTED_BINS as u32);
    let own = thread::thread_idx_x();
    let first_bin = thread::block_idx_x() * LISTED_BINS as u32;
    if own <= tables.children {
        let (mut start, mut beyond) = (0, args.sort.point_count);
        while start < beyond {
            let middle = start + (beyond - start) / 2;
            let bin = global::load_constant(args.pairs.at(middle as usize).cast::<u32>());
            if bin < first_bin.saturating_add(own) { start = middle + 1 } else { beyond = middle }
        }
        shared::store(tables.starts.at(own), start);
    }
    list_jobs(&args.sort, &tables, first_bin >> args.sort.binning.depth_log2);
}

#[inline(always)]
fn collect<T: Float>(StableArgs { sort, words, .. }: &StableArgs) {
    let place = thread_in_launch();
    if place < sort.point_count as usize && !is_refused(sort.totals) {
        let (_, point) = locate::<T>(sort, load(sort, global::load_constant(words.at(place))));
        point.store::<T>(sort.points, sort.binning.dim as usize, place as u32);
    }
}
