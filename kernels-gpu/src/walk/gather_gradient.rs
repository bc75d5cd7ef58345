//! The gradient of type 2 with respect to the points, in 2D, with a thread for each point as in [`super::gather`].
//!
//! The derivative along an axis is an interpolation with the kernel's derivative on that axis and the kernel on the
//! other. So each row of cells is loaded once, and summed under both along x; the rows' sums are then combined along z.

use core::array::from_fn;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::DerivativeArgs;
use rustnufft_shared::device::tile::{MAX_VECTORS, WARP};
use rustnufft_shared::float::Float;
use rustnufft_shared::index::wrap_once;

use crate::complex::{real_part_of_product, scale_add};
use crate::intrinsics::global;
use crate::lanes::lane;
use crate::sort::point::Point;
use crate::walk::gather::{in_twos, load_pairs, loads_pairs, rolled_sum};
use crate::walk::interpolate::dot;
use crate::walk::pencil::Pencil;

#[inline(always)]
pub fn gather_gradient<T: Float, const W: usize>(args: &DerivativeArgs<T>) {
    let pencil = Pencil::<T, 2, false>::of_block(&args.gridding);
    let len = args.gridding.grids.size[0];
    let mut next = pencil.point(pencil.job.start + lane());
    for place in (pencil.job.start + lane()..pencil.job.end).step_by(WARP) {
        let point = next.unpack::<T>();
        let weight = pencil.weight(place);
        next = pencil.point(place + 32);
        let x = pencil.job.corner[0] + point.cell[0];
        let offset = point.offset[0];
        let weights = pencil.args.polynomials.weights::<W>(offset);
        let derivatives = args.derivatives.derivatives::<W>(offset);
        if loads_pairs(pencil.args) {
            let (weights, derivatives) = (in_twos(x, weights), in_twos(x, derivatives));
            for_each_vector::<T, W>(args, &pencil, (&point, weight), |row| {
                let cells = load_pairs::<T, W>(row, x, len);
                let sum = |weights: &[T]| dot(&weights[..=W], |index| cells[index]);
                [sum(weights.as_flattened()), sum(derivatives.as_flattened())]
            });
        } else {
            for_each_vector::<T, W>(args, &pencil, (&point, weight), |row| {
                let mut sums = [[T::ZERO; 2]; 2];
                for index in 0..W {
                    let cell = global::load_constant(row.at(wrap_once(x + index as u32, len) as usize));
                    sums = [
                        scale_add(cell, weights[index], sums[0]),
                        scale_add(cell, derivatives[index], sums[1]),
                    ];
                }
                sums
            });
        }
    }
}

/// Stores the point's gradient in each vector of this pass. `sum_row` gives a row's sums along x, under the kernel and
/// under its derivative.
#[inline(always)]
fn for_each_vector<T: Float, const W: usize>(
    args: &DerivativeArgs<T>,
    pencil: &Pencil<T, 2, false>,
    (point, weight): (&Point<T>, [T; 2]),
    sum_row: impl Fn(Global<[T; 2]>) -> [[T; 2]; 2],
) {
    let grids = &pencil.args.grids;
    let offset = point.offset[2];
    let weights = pencil.args.polynomials.weights::<W>(offset);
    let derivatives = args.derivatives.derivatives::<W>(offset);
    let mut along_z: [[T; 2]; W] = from_fn(|z| [weights[z], derivatives[z]]);
    let first_vector = pencil.pass * MAX_VECTORS as u32;
    for vector in first_vector..grids.vectors.min(first_vector + MAX_VECTORS as u32) {
        let grid = grids.cells.at(pencil.grid_start(vector));
        let value = pencil.load_value(vector, point.index);
        let [by_z, by_x] =
            rolled_sum(&mut along_z, [[T::ZERO; 2]; 2], |z, [weight, derivative], [by_z, by_x]| {
                let [plain, differentiated] = sum_row(grid.at(pencil.plane_start(point.cell[2] + z)));
                [scale_add(plain, derivative, by_z), scale_add(differentiated, weight, by_x)]
            });
        let cotangent = pencil.cotangent(value, weight);
        let gradient = args.gradients.at(2 * pencil.place_of_value(vector, point.index));
        global::store(gradient, real_part_of_product(by_z, cotangent) * args.cells_per_radian[2]);
        global::store(gradient.at(1), real_part_of_product(by_x, cotangent) * args.cells_per_radian[0]);
    }
}
