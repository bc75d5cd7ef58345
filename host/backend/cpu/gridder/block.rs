//! The kernel's weights for a block of points, evaluated with one point in each SIMD lane.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat};
use rustnufft_shared::kernel::{MAX_WIDTH, Polynomials, terms};

use super::Tiles;
use super::sort::Place;
use super::tiling::columns_under;
use crate::backend::cpu::memory::{Scratch, prefetch};
use crate::backend::cpu::simd::{Scalar, Vector, load, splat, store, vectorized};
use crate::backend::cpu::weights::Slice;

pub const BLOCK: usize = 64;
/// Padded so that the rows fall in different cache sets.
pub type Row<T> = [T; BLOCK + 16];
/// Rows of zeros before the last axis's weights: a kernel starts up to a vector into its column.
pub const LEAD: usize = 8;
/// With the zeros before and after.
pub const INNER_ROWS: usize = LEAD + MAX_WIDTH + 2 * LEAD;
/// Vectors of points in flight, to hide the latency of Horner's rule.
const CHAINS: usize = 4;

/// Up to [`BLOCK`] consecutive sorted points of one tile. Weights are `[cell][point]`.
#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    pub places: &'a [Place],
    /// The points that come next, whose values are worth fetching meanwhile.
    pub upcoming: &'a [Place],
    pub all_values: UserValues,
    pub across_planes: &'a [Row<T>; MAX_WIDTH],
    pub across_rows: &'a [Row<T>; MAX_WIDTH],
    pub along_row: &'a [Row<T>; INNER_ROWS],
}

/// The caller's vector of real or complex values, for prefetching alone.
#[derive(Clone, Copy)]
pub struct UserValues {
    start: *const u8,
    value_bytes: usize,
}

impl UserValues {
    #[inline(always)]
    pub fn prefetch(self, place: &Place) {
        prefetch(self.start.wrapping_add(place.index as usize * self.value_bytes));
    }
}

impl<T: Scalar> Tiles<T> {
    /// Calls `visit` with each block of `points`, and the rank of its first point.
    pub(super) fn for_each_block<E>(
        &self,
        points: Range<usize>,
        all_values: *const E,
        weights: Option<Slice<T>>,
        visit: &mut dyn FnMut(usize, &Block<T>),
    ) {
        let layout = &self.tiling.layout;
        let (width, axes) = (layout.width, layout.dimensions);
        let mut scratch = Scratch::<T>::new((2 * MAX_WIDTH + INNER_ROWS) * (BLOCK + 16));
        let rows: &mut [Row<T>] = scratch.as_chunks_mut().0;
        let first_rows = [0, MAX_WIDTH, 2 * MAX_WIDTH + LEAD];
        let padded = columns_under(width, layout.cells_per_vector) * layout.cells_per_vector;
        rows[first_rows[2] + 1 - layout.cells_per_vector..first_rows[2]].as_flattened_mut().fill(T::ZERO);
        rows[first_rows[2] + width..first_rows[2] + padded].as_flattened_mut().fill(T::ZERO);

        let (places, offsets) = (&*self.sorted.places, &*self.sorted.offsets);
        let mut by_axis = [[T::ZERO; BLOCK]; 3];
        for first in points.clone().step_by(BLOCK) {
            let end = points.end.min(first + BLOCK);
            let offsets = &offsets[first * axes..end * axes];
            if let Some(weights) = &weights {
                weights.prefetch(end, BLOCK);
            }
            vectorized!(self.isa, simd => {
                match axes {
                    1 => deinterleave::<T, 1>(offsets, &mut by_axis),
                    2 => deinterleave::<T, 2>(offsets, &mut by_axis),
                    _ => deinterleave::<T, 3>(offsets, &mut by_axis),
                }
                for (offsets, &row) in by_axis.iter().zip(&first_rows[3 - axes..]) {
                    evaluate(simd, &self.polynomials, offsets, end - first, &mut rows[row..row + width]);
                }
            });
            let (outer, inner) = rows.split_at(2 * MAX_WIDTH);
            let outer = outer.as_chunks().0;
            let block = Block {
                places: &places[first..end],
                upcoming: &places[end.min(places.len() - (end - first))..],
                all_values: UserValues { start: all_values.cast(), value_bytes: size_of::<E>() },
                across_planes: &outer[0],
                across_rows: &outer[1],
                along_row: &inner.as_chunks().0[0],
            };
            visit(first, &block);
        }
    }
}

#[inline(always)]
fn deinterleave<T: Scalar, const AXES: usize>(offsets: &[T], by_axis: &mut [[T; BLOCK]; 3]) {
    let offsets = offsets.as_chunks::<AXES>().0;
    for point in 0..offsets.len().min(BLOCK) {
        for axis in 0..AXES {
            by_axis[axis][point] = offsets[point][axis];
        }
    }
}

/// A cell and its mirror image share the even and the odd part of one polynomial.
#[inline(always)]
fn evaluate<T: Scalar, S: Simd>(
    simd: S,
    polynomials: &Polynomials<T>,
    offsets: &[T; BLOCK],
    len: usize,
    weights: &mut [Row<T>],
) {
    let (lanes, width) = (Vector::<T, S>::LEN, weights.len());
    let pairs = &polynomials.coefficients.as_chunks::<2>().0[..terms(width).div_ceil(2)];
    let Some((highest, lower)) = pairs.split_last() else { return };
    for group in 0..len.min(BLOCK).div_ceil(CHAINS * lanes) {
        let at = |chain: usize| (group * CHAINS + chain) * lanes;
        let mut squares = [splat(simd, T::ZERO); CHAINS];
        for (chain, square) in squares.iter_mut().enumerate() {
            let offset = load(simd, &offsets[at(chain)..]);
            *square = offset * offset;
        }
        for cell in 0..width.min(MAX_WIDTH).div_ceil(2) {
            let mut even = [splat(simd, highest[0][cell]); CHAINS];
            let mut odd = [splat(simd, highest[1][cell]); CHAINS];
            for pair in lower.iter().rev() {
                for chain in 0..CHAINS {
                    even[chain] = even[chain].mul_add(squares[chain], splat(simd, pair[0][cell]));
                    odd[chain] = odd[chain].mul_add(squares[chain], splat(simd, pair[1][cell]));
                }
            }
            for chain in 0..CHAINS {
                let offset = load(simd, &offsets[at(chain)..]);
                store::<T, S>(odd[chain].mul_add(offset, even[chain]), &mut weights[cell][at(chain)..]);
                let mirrored = odd[chain].mul_add(-offset, even[chain]);
                store::<T, S>(mirrored, &mut weights[width - 1 - cell][at(chain)..]);
            }
        }
    }
}
