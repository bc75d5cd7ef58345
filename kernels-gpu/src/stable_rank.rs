//! Ranks each bin's points in the user's order, by a radix sort, for the deterministic option.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::sort::{DIGITS, RadixArgs};
use rustnufft_shared::device::tile::WARP;

use crate::intrinsics::{atomic, global, shared, thread, warp};
use crate::lanes::{lane, prefix_sum, thread_in_launch};

kernels! {
    "radix_count"(RadixArgs) => count, WARP, 1;
    "radix_scan"(RadixArgs) => scan, WARP, 1;
    "radix_move"(RadixArgs) => move_pairs, WARP, 1;
    "radix_rank"(RadixArgs) => rank, BLOCK, 1;
}

#[inline(always)]
fn pair(args: &RadixArgs, index: u32) -> [u32; 2] {
    if args.source.is_null() {
        [global::load_constant(args.bins.at(index as usize)), index]
    } else {
        global::load_constant(args.source.at(index as usize))
    }
}

#[inline(always)]
fn digit(args: &RadixArgs, pair: [u32; 2]) -> u32 {
    (pair[0] >> args.shift) % DIGITS as u32
}

#[inline(always)]
fn own_run(args: &RadixArgs) -> (u32, u32) {
    let start = thread::block_idx_x() * args.run_len;
    (start, args.len.min(start + args.run_len))
}

#[inline(always)]
fn count(args: &RadixArgs) {
    let counts = shared::base::<u32>();
    for first in 0..(DIGITS / WARP) as u32 {
        shared::store(counts.at(32 * first + lane()), 0);
    }
    warp::sync_warp();
    let (start, end) = own_run(args);
    for index in (start + lane()..end).step_by(WARP) {
        atomic::shared_fetch_add(counts.at(digit(args, pair(args, index))), 1);
    }
    warp::sync_warp();
    for first in 0..(DIGITS / WARP) as u32 {
        let digit = 32 * first + lane();
        global::store(
            args.histogram.at((digit * args.runs + thread::block_idx_x()) as usize),
            shared::load(counts.at(digit)),
        );
    }
}

/// A warp for each digit turns its counts into starts, and records their total.
#[inline(always)]
fn scan(args: &RadixArgs) {
    let counts = args.histogram.at((thread::block_idx_x() * args.runs) as usize);
    let mut sum = 0;
    for first in (0..args.runs).step_by(WARP) {
        let run = first + lane();
        let (before, all) =
            prefix_sum(if run < args.runs { global::load(counts.at(run as usize)) } else { 0 });
        if run < args.runs {
            global::store(counts.at(run as usize), sum + before);
        }
        sum += all;
    }
    if lane() == 0 {
        global::store(args.histogram.at(DIGITS * args.runs as usize + thread::block_idx_x() as usize), sum);
    }
}

#[inline(always)]
fn move_pairs(args: &RadixArgs) {
    let next = shared::base::<u32>();
    let mut sum = 0;
    for first in 0..(DIGITS / WARP) as u32 {
        let digit = 32 * first + lane();
        let (before, all) = prefix_sum(global::load_constant(
            args.histogram.at(DIGITS * args.runs as usize + digit as usize),
        ));
        let earlier_runs =
            global::load_constant(args.histogram.at((digit * args.runs + thread::block_idx_x()) as usize));
        shared::store(next.at(digit), sum + before + earlier_runs);
        sum += all;
    }
    let (start, end) = own_run(args);
    for first in (start..end).step_by(WARP) {
        let present = first + lane() < end;
        let pair = pair(args, (first + lane()).min(end - 1));
        let digit = digit(args, pair);
        let peers = warp::match_any(if present { digit } else { u32::MAX });
        let earlier_peers = (peers & ((1 << lane()) - 1)).count_ones();
        warp::sync_warp();
        let place = shared::load(next.at(digit));
        warp::sync_warp();
        if present {
            global::store(args.target.at((place + earlier_peers) as usize), pair);
            if earlier_peers == 0 {
                shared::store(next.at(digit), place + peers.count_ones());
            }
        }
    }
}

/// A point's rank is its distance from the first sorted pair of its bin.
#[inline(always)]
fn rank(args: &RadixArgs) {
    let place = thread_in_launch();
    if place >= args.len as usize {
        return;
    }
    let [bin, index] = global::load_constant(args.source.at(place));
    let (mut first, mut inside) = (0, place);
    while first < inside {
        let middle = first + (inside - first) / 2;
        if global::load_constant(args.source.at(middle))[0] < bin {
            first = middle + 1
        } else {
            inside = middle
        }
    }
    global::store(args.bins.at(index as usize), (place - first) as u32);
}
