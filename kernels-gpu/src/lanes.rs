//! Small routines across the lanes of a warp, or the threads of a launch.

use core::hint::select_unpredictable;

use rustnufft_shared::float::Float;

use crate::intrinsics::{thread, warp};

#[inline(always)]
pub fn lane() -> u32 {
    thread::thread_idx_x() % 32
}

#[inline(always)]
pub fn thread_in_launch() -> usize {
    thread::block_idx_x() as usize * thread::block_dim_x() as usize + thread::thread_idx_x() as usize
}

/// The sum over the lanes before this one, and over all of them.
#[inline(always)]
pub fn prefix_sum(value: u32) -> (u32, u32) {
    let mut through = value;
    for step in 0..5 {
        let earlier = warp::shuffle(through, lane().wrapping_sub(1 << step) % 32);
        through += if lane() >= 1 << step { earlier } else { 0 };
    }
    (through - value, warp::shuffle(through, 31))
}

/// Over the two lanes that differ in `bit`, the sum of `pair[0]` in the lower and of `pair[1]` in the upper.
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
