//! Interpolation with a thread for each sorted point, which evaluates the kernel and sums the `W^D` cells under it.
//! Neighbouring threads have neighbouring points, so the cells come from the cache.
//!
//! In 1D and 2D a point has too little arithmetic for a window of registers to pay. Several vectors share one
//! evaluation of the kernel.

use core::mem::replace;
use core::ops::Range;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::tile::{Form, Tile, WARP};
use rustnufft_shared::float::Float;
use rustnufft_shared::index::wrap_once;
use rustnufft_shared::kernel::MAX_WIDTH;
use rustnufft_shared::symmetry::packed_width;

use crate::complex::{scale_add, scale_parts_add};
use crate::intrinsics::{global, opaque, opaque_address};
use crate::lanes::lane;
use crate::sort::point::Point;
use crate::walk::interpolate::{dot, dot_planes};
use crate::walk::pencil::Pencil;

#[inline(always)]
pub fn gather<T: Float, const D: usize, const W: usize, const PACKED: bool>(args: &GriddingArgs<T>) {
    let pencil = Pencil::<T, D, PACKED>::of_block(args);
    let size = &args.grids.size;
    let in_pairs = loads_pairs(args);
    let mut next = pencil.point(pencil.job.start + lane());
    // In 1D a point has too little work to hide the load of its point weight, so the weight is loaded one turn ahead.
    let mut next_weight = if D == 1 { pencil.weight(pencil.job.start + lane()) } else { [T::ZERO; 2] };
    for place in (pencil.job.start + lane()..pencil.job.end).step_by(WARP) {
        let point = next.unpack::<T>();
        let weight =
            if D == 1 { replace(&mut next_weight, pencil.weight(place + 32)) } else { pencil.weight(place) };
        next = pencil.point(place + 32);
        // A store to a random place would miss, which costs more than fetching the next values in order.
        if D < 3 && args.values_ahead != 0 {
            for vector in vectors(&pencil) {
                let ahead = pencil.place_of_value(vector, place) + args.values_ahead as usize;
                if ahead < pencil.place_of_value(args.grids.vectors, 0) {
                    global::prefetch(args.values.at(ahead).data);
                }
            }
        }
        let step =
            if D == 1 { const { Tile::new(size_of::<T>(), 1, W, Form::Narrow).bin()[0] as u32 } } else { 0 };
        let from_corner = point.cell[0] + step * point.cell[2];
        let x = pencil.job.corner[0] + (from_corner >> u32::from(PACKED && D == 1));
        let along_x = args.polynomials.weights::<W>(point.offset[0]);
        if PACKED && D == 1 {
            let along_x = in_twos(from_corner, along_x);
            gather_vectors::<T, D, W, PACKED>(&pencil, &point, weight, |row| {
                dot_planes::<T, true>(&along_x[..packed_width(W)], |index| {
                    global::load_constant(row.at(wrap_once(x + index as u32, size[0]) as usize))
                })
            });
        } else if in_pairs {
            let along_x = in_twos(x, along_x);
            gather_vectors::<T, D, W, PACKED>(&pencil, &point, weight, |row| {
                let cells = load_pairs::<T, W>(row, x, size[0]);
                dot(&along_x.as_flattened()[..=W], |index| cells[index])
            });
        } else {
            gather_vectors::<T, D, W, PACKED>(&pencil, &point, weight, |row| {
                dot(&along_x, |index| {
                    global::load_constant(row.at(wrap_once(x + index as u32, size[0]) as usize))
                })
            });
        }
    }
}

/// Whether two neighbouring cells can be read by one aligned load of 16 bytes.
#[inline(always)]
pub fn loads_pairs<T: Float>(args: &GriddingArgs<T>) -> bool {
    !T::IS_DOUBLE && args.grids.size[0].is_multiple_of(2) && args.grids.cells.address.is_multiple_of(16)
}

/// Loads the cells under a kernel that starts at cell `first` of a periodic row of `len` cells, in the aligned pairs
/// that [`in_twos`] has weights for.
#[inline(always)]
pub fn load_pairs<T: Float, const W: usize>(
    row: Global<[T; 2]>,
    first: u32,
    len: u32,
) -> [[T; 2]; MAX_WIDTH + 2] {
    let mut cells = [[T::ZERO; 2]; MAX_WIDTH + 2];
    for pair in 0..=W / 2 {
        let at = row.at(wrap_once((first & !1) + 2 * pair as u32, len) as usize);
        [cells[2 * pair], cells[2 * pair + 1]] = global::load_constant(at.cast());
    }
    cells
}

/// The kernel's weights for the cells from `first` on, shifted and padded with zeros into pairs that start on even
/// cells.
#[inline(always)]
pub fn in_twos<T: Float, const W: usize>(first: u32, weights: [T; W]) -> [[T; 2]; packed_width(MAX_WIDTH)] {
    let mut pairs = [[T::ZERO; 2]; packed_width(MAX_WIDTH)];
    let shifted = pairs.as_flattened_mut();
    for (index, &weight) in weights.iter().enumerate() {
        shifted[index] = if first.is_multiple_of(2) { weight } else { shifted[index] };
        shifted[index + 1] = if first.is_multiple_of(2) { T::ZERO } else { weight };
    }
    pairs
}

/// Sums along y and z, and stores the point's value, for each vector of this pass. `sum_row` sums one row along x.
#[inline(always)]
fn gather_vectors<T: Float, const D: usize, const W: usize, const PACKED: bool>(
    pencil: &Pencil<T, D, PACKED>,
    point: &Point<T>,
    weight: [T; 2],
    sum_row: impl Fn(Global<[T; 2]>) -> [T; 2],
) {
    let args = pencil.args;
    let size = &pencil.args.grids.size;
    let mut along_y = args.polynomials.weights::<W>(point.offset[1]);
    let mut along_z = args.polynomials.weights::<W>(point.offset[2]);
    let mut packed_z = in_twos(point.cell[2], along_z);
    for vector in vectors(pencil) {
        let grid = args.grids.cells.at(pencil.grid_start(vector));
        let plane = |z: u32| grid.at(pencil.plane_start(Pencil::<T, D, PACKED>::plane(point) + z));
        let mut sum_plane = |z: u32| {
            let row = |y: u32| wrap_once(pencil.job.corner[1] + point.cell[1] + y, size[1]) * size[0];
            let sum_of_row = |y: u32| sum_row(opaque_address(plane(z).at(row(y) as usize)));
            if D == 2 {
                sum_row(plane(z))
            } else if W * size_of::<T>() <= 20 {
                dot(&along_y, |y| sum_of_row(y as u32))
            } else {
                rolled_sum(&mut along_y, [T::ZERO; 2], |y, weight, sum| scale_add(sum_of_row(y), weight, sum))
            }
        };
        let packed_z = &mut packed_z[..packed_width(W)];
        let unrolls = D == 2 && W * size_of::<T>() <= 40;
        let sum = if D == 1 {
            sum_row(grid)
        } else if unrolls && PACKED {
            dot_planes::<T, true>(packed_z, |z| sum_row(plane(z as u32)))
        } else if unrolls {
            dot(&along_z, |z| sum_row(plane(z as u32)))
        } else if PACKED {
            let parts = rolled_sum(packed_z, [T::ZERO; 2], |z, weights, sum| {
                scale_parts_add(sum_plane(z), weights, sum)
            });
            [parts[0] + parts[1], T::ZERO]
        } else {
            rolled_sum(&mut along_z, [T::ZERO; 2], |z, weight, sum| scale_add(sum_plane(z), weight, sum))
        };
        pencil.store_value(vector, point, sum, weight);
    }
}

/// Folds `add` over the weights, in a loop that stays rolled to spare code and registers. Registers cannot be indexed,
/// so each turn rotates the weights by one. They end in their first order.
#[inline(always)]
pub fn rolled_sum<V: Copy, S>(weights: &mut [V], mut sum: S, mut add: impl FnMut(u32, V, S) -> S) -> S {
    for index in 0..opaque(weights.len() as u32) {
        let first = weights[0];
        sum = add(index, first, sum);
        for later in 1..weights.len() {
            weights[later - 1] = weights[later];
        }
        weights[weights.len() - 1] = first;
    }
    sum
}

/// The vectors of a block's pass.
#[inline(always)]
fn vectors<T, const D: usize, const PACKED: bool>(pencil: &Pencil<T, D, PACKED>) -> Range<u32> {
    let first = pencil.pass * pencil.args.gathered_vectors;
    first..pencil.args.grids.vectors.min(first + pencil.args.gathered_vectors)
}
