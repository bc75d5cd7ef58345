//! The kernel's weights for a block of points, evaluated with one point in each SIMD lane.

use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase, SimdFloat};
use num_complex::Complex;
use rustnufft_shared::kernel::{MAX_WIDTH, Polynomials, terms};
use rustnufft_shared::symmetry::packed_width;

use super::Tiles;
use super::sort::{Place, REFLECTED};
use super::tiling::{Layout, Tiling, columns_under};
use crate::backend::cpu::memory::{Scratch, prefetch, prefetch_run};
use crate::backend::cpu::numbers::Slice;
use crate::backend::cpu::simd::{Scalar, Vector, load, splat, store, vectorized};

pub const BLOCK: usize = 64;
/// One cell's weight for each point of a block, padded so that the rows fall in different cache sets.
pub type Row<T> = [T; BLOCK + 16];
/// The rows of zeros before the last axis's weights, since a kernel starts up to one SIMD vector into its column.
pub const LEAD: usize = 8;
/// The rows of the last axis's weights, with the zeros before and after them.
pub const INNER_ROWS: usize = LEAD + MAX_WIDTH + 2 * LEAD;
const MAX_PACKED: usize = packed_width(MAX_WIDTH);
/// The length of those weights when laid out point by point: [`LEAD`] zeros and as many weights for each point, and
/// then zeros.
const BY_POINT: usize = 2 * LEAD * (BLOCK + 1);
/// SIMD vectors of points that are evaluated at once, to hide the latency of Horner's rule.
const CHAINS: usize = 4;

/// Whether the last axis's weights are also laid out point by point. Only the longest vectors gain by it.
#[inline(always)]
pub const fn is_by_point(cells_per_vector: usize, width: usize) -> bool {
    cells_per_vector == LEAD && width <= LEAD
}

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
    pub by_point: &'a [T; BY_POINT],
    /// On a packed grid, these replace the slowest axis's weights. Each is a pair: one weight for each part of a cell.
    pub packed: &'a [Row<Complex<T>>; MAX_PACKED],
}

/// The caller's vector of real or complex values, for prefetching alone.
#[derive(Clone, Copy)]
pub struct UserValues {
    start: *const u8,
    value_bytes: usize,
}

impl<E> From<*const E> for UserValues {
    fn from(start: *const E) -> Self {
        Self { start: start.cast(), value_bytes: size_of::<E>() }
    }
}

impl UserValues {
    #[inline(always)]
    pub fn prefetch(self, place: &Place) {
        prefetch(self.start.wrapping_add(place.index as usize * self.value_bytes));
    }
}

impl<T: Scalar> Tiles<T> {
    /// Calls `visit` with each block of `points`, and the rank of its first point.
    pub(super) fn for_each_block(
        &self,
        tiling: &Tiling,
        points: Range<usize>,
        all_values: UserValues,
        weights: Option<Slice<T>>,
        visit: &mut dyn FnMut(usize, &Block<T>),
    ) {
        self.for_each_block_of(tiling, (points, None), all_values, weights, visit);
    }

    /// As `for_each_block`, but with the weights of the kernel's derivative if `derivatives` has its polynomials.
    pub(super) fn for_each_block_of(
        &self,
        tiling: &Tiling,
        (points, derivatives): (Range<usize>, Option<&Polynomials<T>>),
        all_values: UserValues,
        weights: Option<Slice<T>>,
        visit: &mut dyn FnMut(usize, &Block<T>),
    ) {
        let layout = &tiling.layout;
        let width = layout.width;
        let axes = layout.dimensions;
        let mut scratch =
            Scratch::<T>::new((2 * MAX_WIDTH + INNER_ROWS + 2 * MAX_PACKED) * (BLOCK + 16) + BY_POINT);
        let (by_point, scratch) = scratch.split_first_chunk_mut::<BY_POINT>().expect("it has that room");
        let transposes = axes > 1 && is_by_point(layout.cells_per_vector, width);
        if transposes {
            by_point[..2 * LEAD * (points.len().min(BLOCK) + 1)].fill(T::ZERO);
        }
        let (rows, packed) = scratch.split_at_mut((2 * MAX_WIDTH + INNER_ROWS) * (BLOCK + 16));
        let rows: &mut [Row<T>] = rows.as_chunks_mut().0;
        let packed: &mut [Row<Complex<T>>] = bytemuck::cast_slice_mut(packed).as_chunks_mut().0;
        let first_rows = [0, MAX_WIDTH, 2 * MAX_WIDTH + LEAD];
        let padded = columns_under(width, layout.cells_per_vector) * layout.cells_per_vector;
        rows[first_rows[2] + 1 - layout.cells_per_vector..first_rows[2]].as_flattened_mut().fill(T::ZERO);
        rows[first_rows[2] + width..first_rows[2] + padded].as_flattened_mut().fill(T::ZERO);

        let places = &*self.sorted.places;
        let offsets = &*self.sorted.offsets;
        let mut by_axis = [[T::ZERO; BLOCK]; 3];
        let mut moved = [Place::default(); BLOCK];
        for first in points.clone().step_by(BLOCK) {
            let end = points.end.min(first + BLOCK);
            // The hardware's prefetcher does not follow reads that come in bursts.
            prefetch_run(offsets.as_ptr().wrapping_add(end * axes), BLOCK * axes);
            prefetch_run(places.as_ptr().wrapping_add(end + BLOCK), BLOCK);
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
                    let rows = &mut rows[row..row + width];
                    evaluate(simd, derivatives.unwrap_or(&self.polynomials), offsets, end - first, rows);
                    for mirrored in if derivatives.is_some() { &mut rows[width / 2..] } else { &mut [] } {
                        mirrored[..BLOCK].iter_mut().for_each(|derivative| *derivative = -*derivative);
                    }
                }
                if transposes {
                    transpose(simd, &rows[first_rows[2]..][..LEAD], end - first, by_point);
                }
                if layout.packed {
                    let slowest = &rows[first_rows[3 - axes]..][..width];
                    pack(simd, layout, (&places[first..end], &mut moved), slowest, packed);
                } else if self.slab.is_some() {
                    for (moved, &place) in moved.iter_mut().zip(&places[first..end]) {
                        *moved = Place { row: place.row & !REFLECTED, ..place };
                    }
                }
            });
            let (outer, inner) = rows.split_at(2 * MAX_WIDTH);
            let outer = outer.as_chunks().0;
            let block = Block {
                places: if layout.packed || self.slab.is_some() {
                    &moved[..end - first]
                } else {
                    &places[first..end]
                },
                upcoming: &places[end.min(places.len() - (end - first))..],
                all_values,
                across_planes: &outer[0],
                across_rows: &outer[1],
                along_row: &inner.as_chunks().0[0],
                by_point,
                packed: &packed.as_chunks().0[0],
            };
            visit(first, &block);
        }
    }

    /// Conjugates the values of the points that the sort reflected. `values` are those of the sorted points from
    /// `first` on.
    pub(super) fn conjugate_reflected(&self, first: usize, values: &mut [Complex<T>]) {
        let places = if self.slab.is_some() { &self.sorted.places[first..] } else { &[] };
        for (value, place) in values.iter_mut().zip(places) {
            value.im *= [T::ONE, -T::ONE][usize::from(place.row / REFLECTED)];
        }
    }
}

/// Adapts a block to a packed grid: halves the places along the slowest axis, and pairs that axis's weights. The
/// weights of a kernel that starts on an odd plane are shifted by one.
#[inline(always)]
fn pack<T: Scalar, S: Simd>(
    simd: S,
    layout: &Layout,
    (places, moved): (&[Place], &mut [Place; BLOCK]),
    weights: &[Row<T>],
    pairs: &mut [Row<Complex<T>>],
) {
    let len = places.len().min(BLOCK);
    let mut is_odd = [T::ZERO; BLOCK];
    let places = &places[..len];
    let moved = &mut moved[..len];
    // The parity is converted to a number and multiplied in, since choosing by it compiles to a branch that cannot be
    // predicted.
    if layout.dimensions == 1 {
        for ((&place, moved), is_odd) in places.iter().zip(moved).zip(&mut is_odd) {
            (*moved, *is_odd) = (Place { cell: place.cell / 2, ..place }, T::narrow((place.cell % 2).into()));
        }
    } else {
        let stride = if layout.dimensions == 3 { layout.plane_stride as u32 } else { 1 };
        // This reciprocal divides by the stride, exactly while a row times the stride is below 2²².
        let per_stride = (1 << 22) / stride + 1;
        for ((&place, moved), is_odd) in places.iter().zip(moved).zip(&mut is_odd) {
            let plane = (u32::from(place.row) * per_stride) >> 22;
            *moved = Place { row: place.row - (plane.div_ceil(2) * stride) as u16, ..place };
            *is_odd = T::narrow((plane % 2).into());
        }
    }
    let lanes = Vector::<T, S>::LEN;
    let zero = splat(simd, T::ZERO);
    for first in (0..BLOCK).step_by(lanes).take(len.div_ceil(lanes)) {
        let is_odd = load(simd, &is_odd[first..]).simd_gt(zero);
        let mut before = zero;
        for (index, pairs) in pairs[..packed_width(weights.len())].iter_mut().enumerate() {
            let even = if let Some(row) = weights.get(2 * index) { load(simd, &row[first..]) } else { zero };
            let odd =
                if let Some(row) = weights.get(2 * index + 1) { load(simd, &row[first..]) } else { zero };
            let (low, high) = is_odd.select(before, even).interleave(is_odd.select(even, odd));
            let pairs: &mut [T] = bytemuck::cast_slice_mut(&mut pairs[first..first + lanes]);
            store::<T, S>(low, pairs);
            store::<T, S>(high, &mut pairs[lanes..]);
            before = odd;
        }
    }
}

/// Three perfect shuffles turn eight rows into eight weights for each point.
#[inline(always)]
fn transpose<T: Scalar, S: Simd>(simd: S, rows: &[Row<T>], len: usize, by_point: &mut [T; BY_POINT]) {
    let lanes = Vector::<T, S>::LEN;
    if lanes != 2 * LEAD {
        return;
    }
    for first in (0..BLOCK).step_by(lanes).take(len.div_ceil(lanes)) {
        let mut vectors = [splat(simd, T::ZERO); LEAD];
        for (vector, row) in vectors.iter_mut().zip(rows) {
            *vector = load(simd, &row[first..]);
        }
        for _ in 0..LEAD.ilog2() {
            let old = vectors;
            for pair in 0..LEAD / 2 {
                (vectors[2 * pair], vectors[2 * pair + 1]) = old[pair].interleave(old[pair + LEAD / 2]);
            }
        }
        for (pair, vector) in vectors.iter().enumerate() {
            for (half, weights) in vector.as_slice().chunks_exact(LEAD).enumerate() {
                by_point[(2 * (first + 2 * pair + half) + 1) * LEAD..][..LEAD].copy_from_slice(weights);
            }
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

/// Evaluates the kernel's polynomials by Horner's rule. A cell and its mirror image share the even and the odd part of
/// one polynomial.
#[inline(always)]
fn evaluate<T: Scalar, S: Simd>(
    simd: S,
    polynomials: &Polynomials<T>,
    offsets: &[T; BLOCK],
    len: usize,
    weights: &mut [Row<T>],
) {
    let lanes = Vector::<T, S>::LEN;
    let width = weights.len();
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
