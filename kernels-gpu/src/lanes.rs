//! Small routines across the lanes of a warp, or the threads of a launch.

use core::hint::select_unpredictable;

use rustnufft_shared::device::tile::Tile;
use rustnufft_shared::float::Float;

use crate::intrinsics::{Shared, opaque, shared, thread, warp};

#[inline(always)]
pub fn lane() -> u32 {
    thread::thread_idx_x() % 32
}

/// This thread's share of the numbers below `end`, which the block's threads take in turn.
#[inline(always)]
pub fn in_block(end: u32) -> impl Iterator<Item = u32> {
    let mut next = opaque(thread::thread_idx_x());
    core::iter::from_fn(move || {
        let own = next;
        next += thread::block_dim_x();
        (own < end).then_some(own)
    })
}

#[inline(always)]
pub fn thread_in_launch() -> usize {
    thread::block_idx_x() as usize * thread::block_dim_x() as usize + thread::thread_idx_x() as usize
}

/// Calls `visit` for the slots from `first` to `end`. Where the tile takes several points at once, each group of lanes
/// visits its own share.
#[inline(always)]
pub fn for_each_slot(tile: Tile, first: u32, end: u32, mut visit: impl FnMut(u32)) {
    let step = tile.points_at_once() as u32;
    let mut slot = first + if step > 1 { lane() / (32 / step) } else { 0 };
    // Where a point takes few instructions, unrolling by two halves the loop's overhead.
    if tile.rows * tile.depth() * tile.real_bytes <= 96 {
        while slot + step < end {
            visit(slot);
            visit(slot + step);
            slot += 2 * step;
        }
        if slot < end {
            visit(slot);
        }
    } else {
        while slot < end {
            visit(slot);
            slot += step;
        }
    }
}

/// The exclusive prefix sum of `value` over the warp's lanes, and the warp's total.
#[inline(always)]
pub fn prefix_sum(value: u32) -> (u32, u32) {
    let mut through = value;
    for step in 0..5 {
        let earlier = warp::shuffle(through, lane().wrapping_sub(1 << step) % 32);
        through += if lane() >= 1 << step { earlier } else { 0 };
    }
    (through - value, warp::shuffle(through, 31))
}

/// Two sums for one shuffle. Of two lanes whose numbers differ in `bit`, the lower gets the sum of their `pair[0]`, and
/// the upper the sum of their `pair[1]`.
#[inline(always)]
pub fn trade<T: Float>(pair: [T; 2], bit: u32) -> T {
    let lower = lane() & bit == 0;
    let given = warp::shuffle(select_unpredictable(lower, pair[1], pair[0]), lane() ^ bit);
    select_unpredictable(lower, pair[0], pair[1]) + given
}

/// The sum over the warp, in a fixed order.
#[inline(always)]
pub fn total(mut value: f64) -> f64 {
    for step in 0..5 {
        value += warp::shuffle(value, lane() ^ 1 << step);
    }
    value
}

/// The sums over the block's threads before this one, and over all of them. It starts with a barrier, and uses an
/// entry of `warp_sums` for each warp.
#[inline(always)]
pub fn block_prefix_sum<const N: usize>(
    warp_sums: Shared<[u32; N]>,
    values: [u32; N],
) -> ([u32; N], [u32; N]) {
    let own_warp = opaque(thread::thread_idx_x()) / 32;
    let [mut before, mut all] = [[0; N]; 2];
    for part in 0..N {
        (before[part], all[part]) = prefix_sum(values[part]);
    }
    thread::sync_threads();
    if lane() == 0 {
        shared::store(warp_sums.at(own_warp), all);
    }
    thread::sync_threads();
    let of_warp =
        if lane() < thread::block_dim_x() / 32 { shared::load(warp_sums.at(lane())) } else { [0; N] };
    for part in 0..N {
        let earlier;
        (earlier, all[part]) = prefix_sum(of_warp[part]);
        before[part] += warp::shuffle(earlier, own_warp);
    }
    (before, all)
}
