//! Deterministic spreading onto a grid of 64-bit integers, whose sums are the same in any order.
//!
//! 1. `prepare` clears the integer grids, and sums the magnitudes of each vector's values. That l1 norm bounds every
//!    cell.
//! 2. `scales` turns each norm into a scale. The scale is a power of two, so scaling rounds nothing.
//! 3. The spreading kernels [`add`] their scaled sums, rounded to one word, or to two where the tolerance needs more
//!    places.
//! 4. `to_grid` converts the integers back, unless the FFT's first pass does so as it reads, through [`load`].

use rustnufft_shared::device::gridding::{
    CELLS_PER_BLOCK, FixedPoint, GriddingArgs, LOW_BITS, PART_RUN, ScaleArgs,
};
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::device::{BLOCK, Global};
use rustnufft_shared::float::Float;

use crate::complex::{conjugate, load_weight, multiply, scale, scale_add};
use crate::intrinsics::{atomic, global, opaque, opaque_address, round_to_word, shared, thread};
use crate::lanes::{lane, total};
use crate::sort::point::load_index;

kernels! {
    "fixed_prepare_f32"(ScaleArgs<f32>) => prepare, BLOCK, 1;
    "fixed_prepare_f64"(ScaleArgs<f64>) => prepare, BLOCK, 1;
    "fixed_scales_f32"(ScaleArgs<f32>) => scales, BLOCK, 1;
    "fixed_scales_f64"(ScaleArgs<f64>) => scales, BLOCK, 1;
    "fixed_to_grid_f32"(GriddingArgs<f32>) => to_grid, BLOCK, 1;
    "fixed_to_grid_f64"(GriddingArgs<f64>) => to_grid, BLOCK, 1;
}

const LOW_SCALE: f64 = (1u64 << LOW_BITS) as f64;
/// The norm is scaled to below this power of two, which leaves room for the kernel's peak above one.
const NORM_BITS: i64 = 61;
/// Loads that a thread starts before it waits for any.
const IN_FLIGHT: usize = CELLS_PER_BLOCK / BLOCK;

/// Converts numbers of `vector` to the units of its fixed-point grid.
#[inline(always)]
pub fn scaling<T: Float>(fixed: &FixedPoint<T>, vector: u32) -> impl Fn(T) -> T {
    let root_scale = global::load_constant(fixed.root_scales.at(2 * vector as usize));
    move |number| number * root_scale * root_scale
}

/// Adds a sum that [`scaling`] has converted to a cell's real (`part` 0) or imaginary part.
#[inline(always)]
pub fn add<T: Float>(fixed: &FixedPoint<T>, cell: usize, part: usize, sum: T) {
    let at = word::<T>(cell, part);
    let whole = round_to_word(sum);
    atomic::add_u64(fixed.high.at(at), whole);
    if !fixed.low.is_null() {
        atomic::add_u64(fixed.low.at(at), round_to_word((sum - from_word(whole)) * T::narrow(LOW_SCALE)));
    }
}

/// The index of the word that holds a cell's real or imaginary part. In `f64` the words overlay the grid's own cells,
/// so the parts alternate.
#[inline(always)]
fn word<T: Float>(cell: usize, part: usize) -> usize {
    let run = if T::IS_DOUBLE { 1 } else { PART_RUN };
    cell + (cell & !(run - 1)) + part * run
}

#[inline(always)]
fn from_word<T: Float>(word: u64) -> T {
    T::narrow(if T::IS_DOUBLE { word as i64 as f64 } else { (word as i64 as f32).into() })
}

/// The first blocks sum the magnitudes, and the others clear the grids.
#[inline(always)]
fn prepare<T: Float>(args: &ScaleArgs<T>) {
    match thread::block_idx_x().checked_sub(args.vectors * args.blocks_per_vector) {
        None => partial_norm(args),
        Some(block) => clear(&args.fixed, block as usize),
    }
}

#[inline(always)]
fn clear<T>(fixed: &FixedPoint<T>, block: usize) {
    for turn in 0..IN_FLIGHT {
        let pair = block * CELLS_PER_BLOCK + turn * BLOCK + thread::thread_idx_x() as usize;
        let zero = |words: Global<u64>| global::store(words.cast().at(pair), [0u64; 2]);
        if pair < fixed.cells as usize {
            zero(fixed.high);
            if !fixed.low.is_null() {
                zero(fixed.low);
            }
        }
    }
}

#[inline(always)]
fn partial_norm<T: Float>(args: &ScaleArgs<T>) {
    let block = thread::block_idx_x();
    let count = args.point_count as usize;
    let vector = block / args.blocks_per_vector;
    let share = block % args.blocks_per_vector;
    let values = args.values.at(vector as usize * count);
    let mut first = share as usize * IN_FLIGHT * BLOCK + thread::thread_idx_x() as usize;
    let mut norm = 0.0;
    while first < count {
        let place = |turn: usize| (first + turn * BLOCK).min(count - 1);
        let mut indices: [usize; IN_FLIGHT] = core::array::from_fn(place);
        if !args.weights.data.is_null() {
            indices =
                indices.map(|place| load_index::<T>(args.points, args.dim as usize, place as u32) as usize);
        }
        let mut loaded = indices.map(|index| global::load_number::<T, false>(values.at(index)));
        if !args.weights.data.is_null() {
            for (turn, value) in loaded.iter_mut().enumerate() {
                *value = multiply(*value, conjugate(load_weight(&args.weights, place(turn))));
            }
        }
        for (turn, value) in loaded.iter().enumerate() {
            if first + turn * BLOCK < count {
                norm += value[0].widen().abs() + value[1].widen().abs();
            }
        }
        first += args.blocks_per_vector as usize * IN_FLIGHT * BLOCK;
    }
    let Some(norm) = block_total(norm) else { return };
    if args.blocks_per_vector == 1 {
        store_scale(&args.fixed, vector, norm);
    } else {
        global::store(args.partial_norms.at(block as usize), norm);
    }
}

#[inline(always)]
fn scales<T: Float>(args: &ScaleArgs<T>) {
    let vector = thread::block_idx_x();
    let partial_norms = args.partial_norms.at(vector as usize * args.blocks_per_vector as usize);
    let mut norm = 0.0;
    for share in (thread::thread_idx_x()..args.blocks_per_vector).step_by(BLOCK) {
        norm += global::load_constant(partial_norms.at(share as usize));
    }
    if let Some(norm) = block_total(norm) {
        store_scale(&args.fixed, vector, norm);
    }
}

/// The sum over the block, in a fixed order. Only the block's first thread gets it.
#[inline(always)]
fn block_total(own: f64) -> Option<f64> {
    let of_warps = shared::base::<f64>();
    let of_warp = total(own);
    if lane() == 0 {
        shared::store(of_warps.at(thread::thread_idx_x() / WARP as u32), of_warp);
    }
    thread::sync_threads();
    (thread::thread_idx_x() == 0)
        .then(|| (0..(BLOCK / WARP) as u32).map(|warp| shared::load(of_warps.at(warp))).sum())
}

/// Stores the square root of `vector`'s scale, and its inverse. The scale depends on the norm's exponent alone. A norm
/// that is not finite makes every cell NaN.
#[inline(always)]
fn store_scale<T: Float>(fixed: &FixedPoint<T>, vector: u32, norm: f64) {
    let exponent_above = (norm.to_bits() >> 52) as i64 - 1022;
    let root_scale = f64::from_bits(((1023 + (NORM_BITS - exponent_above).div_euclid(2)) as u64) << 52);
    let root_scale = match norm {
        0.0 => 1.0,
        _ if norm.is_finite() => root_scale,
        _ => f64::NAN,
    };
    global::store(fixed.root_scales.at(2 * vector as usize), T::narrow(root_scale));
    global::store(fixed.root_scales.at(2 * vector as usize + 1), T::narrow(1.0 / root_scale));
}

#[inline(always)]
fn to_grid<T: Float>(args: &GriddingArgs<T>) {
    let fixed = &args.fixed;
    let len = args.grids.cells_per_vector as usize;
    let blocks = len.div_ceil(CELLS_PER_BLOCK) as u32;
    let vector = thread::block_idx_x() / blocks;
    let share = thread::block_idx_x() % blocks;
    let start = vector as usize * len;
    let first = share as usize * CELLS_PER_BLOCK + thread::thread_idx_x() as usize;
    if first >= len {
        return;
    }
    // In `f64` the conversion is in place, so a thread past the end must not read another's cell: it repeats its own
    // first cell.
    let offset = |turn: usize| if first + turn * BLOCK < len { (turn * BLOCK) as u32 } else { 0 };
    let sums = load::<T, IN_FLIGHT>(fixed, root_unit(fixed, vector), start + first, offset);
    for (turn, &sum) in sums.iter().enumerate() {
        global::store(args.grids.cells.at(start + first + offset(turn) as usize), sum);
    }
}

/// The square root of the value that the integer 1 stands for in `vector`'s grid.
#[inline(always)]
pub fn root_unit<T: Float>(fixed: &FixedPoint<T>, vector: u32) -> T {
    global::load_constant(fixed.root_scales.at(2 * vector as usize + 1))
}

/// Converts `N` cells of one vector's grid back to floating point. Each is at its `offset` from the cell `start`.
#[inline(always)]
pub fn load<T: Float, const N: usize>(
    fixed: &FixedPoint<T>,
    root_unit: T,
    start: usize,
    offset: impl Fn(usize) -> u32,
) -> [[T; 2]; N] {
    let mut sums = [[T::ZERO; 2]; N];
    let mut words = fixed.high;
    let mut unit = T::ONE;
    for _ in 0..opaque(if fixed.low.is_null() { 1 } else { 2 }) {
        let base = opaque_address(words.at(2 * (start - start % PART_RUN)));
        let mut pairs = [[0u64; 2]; N];
        for (index, pair) in pairs.iter_mut().enumerate() {
            let at = base.at(word::<T>(opaque(offset(index) + (start % PART_RUN) as u32) as usize, 0));
            *pair = if T::IS_DOUBLE {
                global::load(at.cast())
            } else {
                [global::load(at), global::load(at.at(PART_RUN))]
            };
        }
        for (sum, &[re, im]) in sums.iter_mut().zip(&pairs) {
            *sum = scale_add([from_word(re), from_word(im)], unit, *sum);
        }
        (words, unit) = (fixed.low, T::narrow(1.0 / LOW_SCALE));
    }
    for sum in &mut sums {
        *sum = scale(scale(*sum, root_unit), root_unit);
    }
    sums
}
