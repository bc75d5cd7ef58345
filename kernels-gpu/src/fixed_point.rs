//! Deterministic spreading: sums of integers are the same in any order.
//!
//! A vector's scale comes from the sum of its magnitudes, which bounds every cell.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::gridding::{FixedPoint, GriddingArgs, LOW_BITS, ScaleArgs};
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::float::Float;

use crate::complex::{conjugate, load_weight, multiply};
use crate::intrinsics::{atomic, global, round_to_word, thread};
use crate::lanes::{lane, thread_in_launch, total};
use crate::point::load_index;

kernels! {
    "fixed_norms_f32"(ScaleArgs<f32>) => partial_norms, WARP, 1;
    "fixed_norms_f64"(ScaleArgs<f64>) => partial_norms, WARP, 1;
    "fixed_scales_f32"(ScaleArgs<f32>) => scales, WARP, 1;
    "fixed_scales_f64"(ScaleArgs<f64>) => scales, WARP, 1;
    "fixed_to_grid_f32"(GriddingArgs<f32>) => to_grid, BLOCK, 1;
    "fixed_to_grid_f64"(GriddingArgs<f64>) => to_grid, BLOCK, 1;
}

const LOW_SCALE: f64 = (1u64 << LOW_BITS) as f64;
/// The norm is scaled to below this power of two, which leaves room for the kernel's peak above one.
const NORM_BITS: i64 = 61;

#[inline(always)]
pub fn add<T: Float>(fixed: &FixedPoint, vector: u32, cell: usize, part: usize, value: T) {
    let root_scale = global::load_constant(fixed.root_scales.at(vector as usize));
    let at = cell * fixed.cell_stride as usize + part * fixed.part_stride as usize;
    let scaled = value.widen() * root_scale * root_scale;
    let whole = round_to_word(scaled);
    atomic::add_u64(fixed.high.at(at), whole);
    if !fixed.low.is_null() {
        atomic::add_u64(fixed.low.at(at), round_to_word((scaled - whole as i64 as f64) * LOW_SCALE));
    }
}

#[inline(always)]
fn partial_norms<T: Float>(args: &ScaleArgs<T>) {
    let (vector, warp) = (thread::block_idx_x() / args.warps, thread::block_idx_x() % args.warps);
    let values = args.values.at(vector as usize * args.point_count as usize);
    let mut norm = 0.0;
    for place in (32 * warp + lane()..args.point_count).step_by(32 * args.warps as usize) {
        let value = if args.weights.data.is_null() {
            global::load_constant(values.at(place as usize))
        } else {
            let index = load_index::<T>(args.points, args.dim as usize, place);
            multiply(
                global::load_constant(values.at(index as usize)),
                conjugate(load_weight(&args.weights, place as usize)),
            )
        };
        norm += value[0].widen().abs() + value[1].widen().abs();
    }
    let norm = total(norm);
    if lane() == 0 {
        global::store(args.partial_norms.at(thread::block_idx_x() as usize), norm);
    }
}

/// The scale depends on the norm's exponent alone. A norm that is not finite makes every cell NaN.
#[inline(always)]
fn scales<T: Float>(args: &ScaleArgs<T>) {
    let partial_norms = args.partial_norms.at(thread::block_idx_x() as usize * args.warps as usize);
    let mut norm = 0.0;
    for warp in (lane()..args.warps).step_by(WARP) {
        norm += global::load_constant(partial_norms.at(warp as usize));
    }
    let norm = total(norm);
    let exponent_above = (norm.to_bits() >> 52) as i64 - 1022;
    let root_scale = f64::from_bits(((1023 + (NORM_BITS - exponent_above).div_euclid(2)) as u64) << 52);
    if lane() == 0 {
        global::store(
            args.root_scales.at(thread::block_idx_x() as usize),
            if norm.is_finite() { root_scale } else { f64::NAN },
        );
    }
}

#[inline(always)]
fn to_grid<T: Float>(args: &GriddingArgs<T>) {
    let (fixed, cell) = (&args.fixed, thread_in_launch());
    let vector = cell / args.grids.cells_per_vector as usize;
    if vector >= args.grids.vectors as usize {
        return;
    }
    let root_unit = 1.0 / global::load_constant(fixed.root_scales.at(vector));
    let part = |part: usize| {
        let at = cell * fixed.cell_stride as usize + part * fixed.part_stride as usize;
        let low =
            if fixed.low.is_null() { 0.0 } else { global::load(fixed.low.at(at)) as i64 as f64 / LOW_SCALE };
        T::narrow((global::load(fixed.high.at(at)) as i64 as f64 + low) * root_unit * root_unit)
    };
    global::store(args.grids.cells.at(cell), [part(0), part(1)]);
}
