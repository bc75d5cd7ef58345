//! FFTs down the columns of a matrix. A *panel* of a few columns at a time is transposed into cache, transformed, and
//! transposed back.
#![allow(unsafe_code)]

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Simd, SimdBase, f64x4};
use num_complex::Complex;
use rustnufft_fft::{Fft, FftDirection};

use super::Way;
use crate::backend::cpu::memory::{CACHE_LINE, Disjoint, Scratch, prefetch_run};
use crate::backend::cpu::simd::{Isa, Scalar, vectorized};
use crate::backend::cpu::threads::Workers;
use crate::spec::memo::Memo;

/// A panel is this wide, in bytes, unless that would make it larger than [`PANEL_BYTES`].
const PANEL_WIDTH: usize = 256;
const PANEL_BYTES: usize = 192 << 10;
/// Planning a short FFT takes several times as long as running it, so the latest are kept: a few megabytes at most.
const KEPT_LENGTHS: usize = 16;
const LONGEST_KEPT: usize = 1 << 13;
const STAGED_ROWS: usize = 32;
/// Transposes go in squares of this side.
const SQUARE: usize = 4;
/// Rows are fetched this far ahead, since the hardware does not follow such long strides.
pub const ROWS_AHEAD: usize = 12;

/// The FFTs of one length, in both directions.
#[derive(Clone)]
pub struct Transform<T> {
    pub len: usize,
    to_modes: Arc<dyn Fft<T>>,
    to_grids: Arc<dyn Fft<T>>,
}

impl<T: Scalar> Transform<T> {
    pub fn new(len: usize, to_modes: FftDirection) -> Self {
        static KEPT: Memo<(usize, bool, FftDirection), Arc<dyn Any + Send + Sync>, KEPT_LENGTHS> =
            Memo::new();
        let plan = || {
            let [to_modes, to_grids] = T::plan_both_ways(len, to_modes);
            Self { len, to_modes, to_grids }
        };
        let kept =
            (len <= LONGEST_KEPT).then(|| KEPT.get((len, T::IS_DOUBLE, to_modes), || Arc::new(plan())));
        kept.and_then(|kept| kept.downcast_ref().cloned()).unwrap_or_else(plan)
    }

    /// How many of `lines` lines go in one panel: fewer if that gives more threads a panel.
    pub fn panel_width(&self, lines: usize, workers: Workers) -> usize {
        let cell = size_of::<Complex<T>>();
        let share = lines.div_ceil(2 * workers.count()).next_multiple_of(CACHE_LINE / cell);
        (PANEL_BYTES / cell / self.len / SQUARE * SQUARE).min(share).clamp(SQUARE, PANEL_WIDTH / cell)
    }

    pub fn lines(&self, way: Way) -> Lines<'_, T> {
        let fft = if way == Way::ToModes { &*self.to_modes } else { &*self.to_grids };
        Lines { fft, scratch: Scratch::new(fft.get_inplace_scratch_len()) }
    }
}

/// An FFT with its scratch.
pub struct Lines<'a, T> {
    fft: &'a dyn Fft<T>,
    scratch: Scratch<Complex<T>>,
}

impl<T: Scalar> Lines<'_, T> {
    pub fn transform(&mut self, lines: &mut [Complex<T>]) {
        self.fft.process_with_scratch(lines, &mut self.scratch);
    }
}

/// A few columns of a matrix, each held contiguously.
pub struct Panel<'a, T> {
    isa: Isa,
    way: Way,
    lines: Lines<'a, T>,
    cells: Scratch<Complex<T>>,
    len: usize,
    pitch: usize,
}

impl<'a, T: Scalar> Panel<'a, T> {
    pub fn new(isa: Isa, transform: &'a Transform<T>, way: Way, width: usize) -> Self {
        // Columns that lie an odd number of cache lines apart fall in different cache sets.
        let line = CACHE_LINE / size_of::<Complex<T>>();
        let pitch = (transform.len.div_ceil(line) | 1) * line;
        Self {
            isa,
            way,
            lines: transform.lines(way),
            cells: Scratch::new(width * pitch),
            len: transform.len,
            pitch,
        }
    }

    /// Copies `matrix` into the panel's rows from `first` on.
    pub fn read(&mut self, first: usize, matrix: Matrix<T>) {
        let isa = self.isa;
        let own = self.rows(first, &matrix);
        transpose(isa, matrix, own);
    }

    /// Copies the panel's rows from `first` on into `matrix`.
    pub fn write(&mut self, first: usize, matrix: Matrix<T>) {
        let isa = self.isa;
        let own = self.rows(first, &matrix);
        transpose(isa, own, matrix);
    }

    /// Passes `rows` through a small row-major buffer, a few at a time. `exchange` gets the first row's number and the
    /// buffer. It fills the buffer on the way to the grids, and reads it on the way to the modes.
    pub fn stage(&mut self, rows: Range<usize>, exchange: &dyn Fn(usize, &mut [Complex<T>])) {
        self.pass_through(rows, self.way == Way::ToModes, exchange);
    }

    /// As [`stage`](Self::stage), for all the rows on the grids' side, so `exchange` reads on the way to the grids and
    /// fills on the way to the modes. Each buffer has an even number of rows.
    pub fn stage_cells(&mut self, exchange: &dyn Fn(usize, &mut [Complex<T>])) {
        self.pass_through(0..self.len, self.way == Way::ToGrids, exchange);
    }

    fn pass_through(&mut self, rows: Range<usize>, gives: bool, exchange: &dyn Fn(usize, &mut [Complex<T>])) {
        let width = self.cells.len() / self.pitch;
        let mut staged = Scratch::new(STAGED_ROWS * width);
        for first in rows.clone().step_by(STAGED_ROWS) {
            let count = STAGED_ROWS.min(rows.end - first);
            let staged = &mut staged[..count * width];
            if gives {
                self.write(first, Matrix::new(staged, count, width, width));
            }
            exchange(first, staged);
            if !gives {
                self.read(first, Matrix::new(staged, count, width, width));
            }
        }
    }

    /// Calls `visit` with each column, and with the FFT of its length.
    pub fn for_each_column(&mut self, mut visit: impl FnMut(usize, &mut [Complex<T>], &mut Lines<T>)) {
        for (index, column) in self.cells.chunks_exact_mut(self.pitch).enumerate() {
            visit(index, &mut column[..self.len], &mut self.lines);
        }
    }

    /// Transforms each column, with zeros in the rows `padding`.
    pub fn transform(&mut self, padding: Range<usize>) {
        self.for_each_column(|_, column, lines| {
            column[padding.clone()].fill(Complex::default());
            lines.transform(column);
        });
    }

    fn rows(&mut self, first: usize, like: &Matrix<T>) -> Matrix<'_, T> {
        Matrix::new(&mut self.cells[first..], like.columns, like.rows, self.pitch)
    }
}

/// The exclusive use of `rows` runs of `columns` cells, `stride` apart.
pub struct Matrix<'a, T> {
    start: *mut Complex<T>,
    rows: usize,
    columns: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [Complex<T>]>,
}

impl<'a, T> Matrix<'a, T> {
    pub fn new(cells: &'a mut [Complex<T>], rows: usize, columns: usize, stride: usize) -> Self {
        // SAFETY: all the cells are borrowed exclusively.
        unsafe { Self::within(Disjoint::new(cells), 0..rows, 0..columns, stride) }
    }

    /// # Safety
    /// Nothing else may use these rows of these columns while the matrix lives.
    pub unsafe fn within(
        cells: Disjoint<'a, Complex<T>>,
        rows: Range<usize>,
        columns: Range<usize>,
        stride: usize,
    ) -> Self {
        let checked = match rows.len() {
            0 => cells.narrow(0, 0),
            len => cells.narrow(rows.start * stride + columns.start, (len - 1) * stride + columns.len()),
        };
        Self {
            start: checked.as_ptr(),
            rows: rows.len(),
            columns: columns.len(),
            stride,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> *mut Complex<T> {
        self.start.wrapping_add(row.wrapping_mul(self.stride).wrapping_add(column))
    }
}

pub fn transpose<T: Scalar>(isa: Isa, from: Matrix<T>, to: Matrix<T>) {
    assert!(from.rows == to.columns && from.columns == to.rows);
    vectorized!(isa, simd => if from.rows >= from.columns {
        copy_along::<T, _, true>(simd, from, to)
    } else {
        copy_along::<T, _, false>(simd, to, from)
    });
}

/// Transposes from `tall` to `wide`, or back. It walks down `tall`, so that each of that matrix's short rows is touched
/// once.
#[inline(always)]
fn copy_along<T: Scalar, S: Simd, const FROM_TALL: bool>(simd: S, tall: Matrix<T>, wide: Matrix<T>) {
    let (rows, columns) = (tall.rows / SQUARE * SQUARE, tall.columns / SQUARE * SQUARE);
    let ends = |row: usize, column: usize| {
        let tall = (tall.at(row, column), tall.stride);
        let wide = (wide.at(column, row), wide.stride);
        if FROM_TALL { (tall, wide) } else { (wide, tall) }
    };
    for row in (0..rows).step_by(SQUARE) {
        if tall.stride > tall.columns {
            for ahead in row + ROWS_AHEAD..tall.rows.min(row + ROWS_AHEAD + SQUARE) {
                prefetch_run(tall.at(ahead, 0), tall.columns);
            }
        }
        for column in (0..columns).step_by(SQUARE) {
            let (from, to) = ends(row, column);
            // SAFETY: the square lies inside both matrices.
            unsafe { copy_square(simd, from, to) };
        }
    }
    for row in if columns < tall.columns { 0 } else { rows }..tall.rows {
        for column in if row < rows { columns } else { 0 }..tall.columns {
            let ((from, _), (to, _)) = ends(row, column);
            // SAFETY: the cell lies inside both matrices.
            unsafe { to.write(from.read()) };
        }
    }
}

/// # Safety
/// Each pointer, with its stride, must start a square of cells that nothing else is using.
#[inline(always)]
unsafe fn copy_square<T: Scalar, S: Simd>(
    simd: S,
    (from, from_stride): (*mut Complex<T>, usize),
    (to, to_stride): (*mut Complex<T>, usize),
) {
    // SAFETY: every access is to cells of the two squares, and any bits are a valid float.
    unsafe {
        let source = |row: usize, column: usize| from.add(row.wrapping_mul(from_stride)).add(column);
        let target =
            |row: usize, column: usize| to.add(row.wrapping_mul(to_stride)).add(column).cast::<[f64; 4]>();
        if T::IS_DOUBLE {
            for column in 0..SQUARE {
                for row in [0, 2] {
                    let [a, b] = source(row, column).cast::<[f64; 2]>().read();
                    let [c, d] = source(row + 1, column).cast::<[f64; 2]>().read();
                    target(column, row).write(f64x4::load_array(simd, [a, b, c, d]).to_array());
                }
            }
        } else {
            // A single-precision cell moves as one double.
            let mut rows = [f64x4::splat(simd, 0.0); SQUARE];
            for (row, cells) in rows.iter_mut().enumerate() {
                *cells = f64x4::load_array(simd, source(row, 0).cast::<[f64; 4]>().read_unaligned());
            }
            let (even, odd) = (rows[0].interleave(rows[2]), rows[1].interleave(rows[3]));
            let low = even.0.interleave(odd.0);
            let high = even.1.interleave(odd.1);
            for (row, cells) in [low.0, low.1, high.0, high.1].into_iter().enumerate() {
                target(row, 0).write_unaligned(cells.to_array());
            }
        }
    }
}
