//! Moves cells between the grid and a tile's buffer.
//!
//! The grid is never cleared. Of the tiles that overlap on a cell, the one that is even on the most
//! axes goes first, so that one stores and the others add.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::{Simd, SimdBase};
use num_complex::Complex;

use super::Tiles;
use super::tiling::{Cuts, Tiling};
use crate::backend::cpu::memory::{Disjoint, prefetch_run};
use crate::backend::cpu::simd::{Scalar, Vector, load, store, vectorized};

/// The grid's rows are fetched this far ahead, since they are too short for the hardware to notice.
const ROWS_AHEAD: usize = 6;

/// The cells that one tile covers along one axis.
struct Reach {
    start: usize,
    len: usize,
    /// Cells in the buffer, with the halo.
    extent: usize,
    /// The cells that no earlier tile has written.
    fresh: Range<usize>,
}

impl Reach {
    fn new(cuts: &Cuts, tile: usize) -> Self {
        let cells = cuts.cells(tile);
        let extent = cells.len() + cuts.halo;
        let fresh = if tile % 2 == 1 { cuts.halo..cells.len() } else { 0..extent.min(cuts.len) };
        Self { start: cells.start, len: cuts.len, extent, fresh }
    }

    #[inline(always)]
    fn on_grid(&self, cell: usize) -> usize {
        let cell = self.start + cell;
        if cell >= self.len { cell - self.len } else { cell }
    }
}

/// Calls `$body` for each row of a tile with its start in the grid, its index in the buffer's first
/// column, and whether no earlier tile has written it.
macro_rules! for_each_row {
    ($tiling:expr, $reach:expr, $grid:expr, |$start:ident, $index:ident, $fresh:pat_param| $body:block) => {
        let [planes, rows, cells] = &$reach;
        let unwrapped = cells.extent.min(cells.len - cells.start);
        for plane in 0..planes.extent {
            for row in 0..rows.extent {
                let (next_plane, next_row) = match (row + ROWS_AHEAD).checked_sub(rows.extent) {
                    Some(past) => (plane + 1, past),
                    None => (plane, row + ROWS_AHEAD),
                };
                if next_plane < planes.extent {
                    let ahead = (planes.on_grid(next_plane) * rows.len + rows.on_grid(next_row)) * cells.len;
                    prefetch_run($grid.wrapping_add(ahead + cells.start), unwrapped);
                }
                let $start = (planes.on_grid(plane) * rows.len + rows.on_grid(row)) * cells.len;
                let $index = plane * $tiling.layout.plane_stride + row;
                let $fresh = planes.fresh.contains(&plane) && rows.fresh.contains(&row);
                $body
            }
        }
    };
}

fn reach(tiling: &Tiling, tile: usize) -> [Reach; 3] {
    let position = tiling.position(tile);
    std::array::from_fn(|axis| Reach::new(&tiling.axes[axis], position[axis]))
}

impl<T: Scalar> Tiles<T> {
    pub(super) fn read_tile(&self, tiling: &Tiling, tile: usize, grid: &[Complex<T>], buffer: &mut [T]) {
        let reach = reach(tiling, tile);
        let layout = tiling.layout;
        let along = &reach[2];
        let unwrapped = along.extent.min(along.len - along.start);
        // Cells past the halo meet only weights of zero, but must be finite.
        let column = layout.reals() / layout.columns;
        buffer[along.extent / layout.cells_per_vector * column..].fill(T::ZERO);
        vectorized!(self.isa, simd => {
            for_each_row!(tiling, reach, grid.as_ptr(), |start, index, _| {
                let row = Row { simd, index, column_stride: layout.column_stride };
                row.read(0, &grid[start + along.start..][..unwrapped], buffer);
                if unwrapped < along.extent {
                    row.read(unwrapped, &grid[start..][..along.extent - unwrapped], buffer);
                }
            });
        });
    }

    /// Stores or adds a tile's buffer to the grid. A tile with no points has no buffer.
    ///
    /// # Safety
    /// No tile that overlaps this one may be written meanwhile.
    pub(super) unsafe fn write_tile(
        &self,
        tiling: &Tiling,
        tile: usize,
        buffer: Option<&[T]>,
        grid: Disjoint<Complex<T>>,
    ) {
        let reach = reach(tiling, tile);
        let along = &reach[2];
        let fresh = along.fresh.clone();
        let wrap = along.extent.min(along.len - along.start);
        // SAFETY: these cells lie under this tile, and this function's caller ensures that no tile that overlaps it is
        // being written.
        let part = |start: usize, cells: &Range<usize>| unsafe {
            grid.part(start + along.on_grid(cells.start), cells.len())
        };
        let Some(buffer) = buffer else {
            for plane in reach[0].fresh.clone() {
                for row in reach[1].fresh.clone() {
                    let start = (reach[0].on_grid(plane) * reach[1].len + reach[1].on_grid(row)) * along.len;
                    part(start, &fresh).fill(Complex::default());
                }
            }
            return;
        };
        let column_stride = tiling.layout.column_stride;
        vectorized!(self.isa, simd => {
            for_each_row!(tiling, reach, grid.as_ptr(), |start, index, is_fresh| {
                let row = Row { simd, index, column_stride };
                if is_fresh {
                    row.write::<T, true>(0, buffer, part(start, &(0..fresh.start)));
                    row.write::<T, false>(fresh.start, buffer, part(start, &fresh));
                    row.write::<T, true>(fresh.end, buffer, part(start, &(fresh.end..wrap)));
                } else {
                    row.write::<T, true>(0, buffer, part(start, &(0..wrap)));
                }
                if wrap < along.extent {
                    row.write::<T, true>(wrap, buffer, part(start, &(wrap..along.extent)));
                }
            });
        });
    }
}

/// One row of a tile's buffer, whose vectors lie a column apart.
#[derive(Clone, Copy)]
struct Row<S> {
    simd: S,
    index: usize,
    column_stride: usize,
}

impl<S: Simd> Row<S> {
    /// The index of a cell's real part.
    #[inline(always)]
    fn at<T: Scalar>(self, cell: usize) -> usize {
        let lanes = Vector::<T, S>::LEN;
        (2 * cell / lanes * self.column_stride + self.index) * lanes + 2 * cell % lanes
    }

    /// How many of the `len` cells from `first` on can move as whole SIMD vectors.
    #[inline(always)]
    fn whole<T: Scalar>(first: usize, len: usize) -> usize {
        let cells = Vector::<T, S>::LEN / 2;
        if first.is_multiple_of(cells) { len / cells * cells } else { 0 }
    }

    #[inline(always)]
    fn read<T: Scalar>(self, first: usize, cells: &[Complex<T>], buffer: &mut [T]) {
        let lanes = Vector::<T, S>::LEN;
        let whole = Self::whole::<T>(first, cells.len());
        let mut at = self.at::<T>(first);
        for vector in bytemuck::cast_slice::<_, T>(&cells[..whole]).chunks_exact(lanes) {
            store::<T, S>(load(self.simd, vector), &mut buffer[at..]);
            at += self.column_stride * lanes;
        }
        for (cell, value) in (first + whole..).zip(&cells[whole..]) {
            buffer[self.at::<T>(cell)..][..2].copy_from_slice(&[value.re, value.im]);
        }
    }

    #[inline(always)]
    fn write<T: Scalar, const ADD: bool>(self, first: usize, buffer: &[T], cells: &mut [Complex<T>]) {
        let lanes = Vector::<T, S>::LEN;
        let whole = Self::whole::<T>(first, cells.len());
        let mut at = self.at::<T>(first);
        for vector in bytemuck::cast_slice_mut::<_, T>(&mut cells[..whole]).chunks_exact_mut(lanes) {
            let value = load(self.simd, &buffer[at..]);
            store::<T, S>(if ADD { value + load(self.simd, vector) } else { value }, vector);
            at += self.column_stride * lanes;
        }
        for (cell, sum) in (first + whole..).zip(&mut cells[whole..]) {
            let value = Complex::new(buffer[self.at::<T>(cell)], buffer[self.at::<T>(cell) + 1]);
            *sum = if ADD { value + *sum } else { value };
        }
    }
}
