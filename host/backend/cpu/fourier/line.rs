//! The FFT in one dimension. A long line takes the four-step algorithm: it is viewed as a matrix, so that its short
//! FFTs fit the cache and can be shared among threads.
//!
//! Cell `r · columns + c` is at row `r` and column `c`. After FFTs down the columns, a twiddle by the
//! root of unity to the power `r · c`, and FFTs along the rows, that place holds bin `r + c · rows`.
#![allow(unsafe_code)]

use std::f64::consts::TAU;

use num_complex::{Complex, Complex64};

use super::modes::GridModes;
use super::panel::{Matrix, Panel, ROWS_AHEAD};
use super::{Job, Way};
use crate::backend::cpu::memory::prefetch_run;
use crate::backend::cpu::numbers::Number;
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::backend::cpu::threads::chunk;
use crate::spec::{Sign, Storage};

/// Lines up to this length are transformed whole.
pub const LONGEST_WHOLE: usize = 1 << 15;
/// A row's twiddles are the products of this many fine ones and the coarse ones between them.
pub const FINE_TWIDDLES: usize = 32;

/// The lengths of the FFTs that make up a line of `len`: the line itself, or the rows and the columns of its matrix.
pub fn fold(len: usize) -> Vec<usize> {
    // The number of columns is kept even, so that a row of real data can be packed.
    let divisors = (16..=len.isqrt()).filter(|rows| len > LONGEST_WHOLE && len.is_multiple_of(2 * rows));
    // Sides that are multiples of eight suit the SIMD vectors, in the FFTs and the transposes alike.
    let merit = |&rows: &usize| rows << (rows.trailing_zeros().min(3) + (len / rows).trailing_zeros().min(3));
    divisors.max_by_key(merit).map_or(vec![len], |rows| vec![rows, len / rows])
}

/// The powers of a root of unity, each as the product of entries of two short tables.
pub struct Roots {
    shift: u32,
    coarse: Vec<Complex64>,
    fine: Vec<Complex64>,
}

impl Roots {
    pub fn new(len: usize, sign: Sign) -> Self {
        let shift = len.ilog2().div_ceil(2);
        let turn = if sign == Sign::Positive { TAU } else { -TAU };
        let root = |power: usize| {
            let nearest = if 2 * power > len { power as f64 - len as f64 } else { power as f64 };
            Complex64::cis(turn * (nearest / len as f64))
        };
        let coarse = (0..=len >> shift).map(|high| root(high << shift)).collect();
        Self { shift, coarse, fine: (0..1 << shift).map(root).collect() }
    }

    #[inline(always)]
    pub fn power<T: Scalar>(&self, power: usize, way: Way) -> Complex<T> {
        let root = self.coarse[power >> self.shift] * self.fine[power & ((1 << self.shift) - 1)];
        Complex::new(T::narrow(root.re), T::narrow(if way == Way::ToModes { root.im } else { -root.im }))
    }

    /// Copies a row, and multiplies it by its twiddles.
    #[inline(always)]
    pub fn twiddle<T: Scalar>(&self, row: usize, way: Way, from: &[Complex<T>], to: &mut [Complex<T>]) {
        let (mut fine_re, mut fine_im) = ([T::ZERO; FINE_TWIDDLES], [T::ZERO; FINE_TWIDDLES]);
        for column in 0..FINE_TWIDDLES.min(from.len()) {
            Complex { re: fine_re[column], im: fine_im[column] } = self.power(row * column, way);
        }
        for (index, (from, to)) in from.chunks(FINE_TWIDDLES).zip(to.chunks_mut(FINE_TWIDDLES)).enumerate() {
            let coarse = self.power::<T>(row * index * FINE_TWIDDLES, way);
            let on_grid = if way == Way::ToModes { from.as_ptr() } else { to.as_ptr() };
            prefetch_run(on_grid.wrapping_add(4 * FINE_TWIDDLES), FINE_TWIDDLES);
            for column in 0..from.len().min(to.len()) {
                to[column] = from[column] * (coarse * Complex::new(fine_re[column], fine_im[column]));
            }
        }
    }
}

impl<T: Scalar> Job<'_, T> {
    pub(super) fn short_line(&self) {
        let transform = &self.plans.transforms[0];
        self.for_each_part(1, &|grid, _| {
            // SAFETY: each task has its own grid and its own modes.
            unsafe {
                let cells = self.grid(grid).part(0, transform.len);
                let modes = self.exchange.of_grid(grid);
                if self.way == Way::ToModes {
                    transform.lines(self.way).transform(cells);
                }
                self.exchange_runs(&modes, 0, transform.len, transform.len, cells);
                if self.way == Way::ToGrids {
                    transform.lines(self.way).transform(cells);
                }
            }
        });
    }

    pub(super) fn long_line_columns(&self) {
        let transform = &self.plans.transforms[0];
        let columns = self.plans.transforms[1].len;
        let columns = if self.storage == Storage::Packed { columns / 2 } else { columns };
        let width = transform.panel_width(self.count * columns, self.workers);
        let panels = columns.div_ceil(width);
        self.workers.for_each(self.count * panels, &|task| {
            let grid = self.grid(task / panels);
            let part = chunk(task % panels, width, columns);
            // SAFETY: each task has its own columns, and uses one matrix at a time.
            let matrix = || unsafe { Matrix::within(grid, 0..transform.len, part.clone(), columns) };
            let mut panel = Panel::new(self.fourier.isa, transform, self.way, part.len());
            panel.read(0, matrix());
            panel.transform(0..0);
            panel.write(0, matrix());
        });
    }

    pub(super) fn long_line_rows(&self) {
        let isa = self.fourier.isa;
        let rows = self.plans.transforms[0].len;
        let transform = &self.plans.transforms[1];
        let (Some(roots), columns) = (&self.plans.roots, transform.len) else { return };
        let width = transform.panel_width(self.count * rows, self.workers);
        self.for_each_part(rows.div_ceil(width), &|grid, part| {
            let part = chunk(part, width, rows);
            let modes = self.exchange.of_grid(grid);
            let height = part.len();
            // SAFETY: each task has its own range of rows.
            let cells = unsafe { self.grid(grid).part(part.start * columns, height * columns) };
            // SAFETY: each task has its own bins, and so its own modes.
            let exchange = |column: usize, staged: &mut [Complex<T>]| unsafe {
                self.exchange_runs(&modes, part.start + column * rows, height, rows, staged);
            };
            let mut panel = Panel::new(isa, transform, self.way, height);
            if self.way == Way::ToGrids {
                panel.stage(0..columns, &exchange);
            }
            panel.for_each_column(|index, line, lines| {
                let on_grid = &mut cells[index * columns..][..columns];
                if self.way == Way::ToModes {
                    vectorized!(isa, _ => roots.twiddle(part.start + index, self.way, on_grid, line));
                    lines.transform(line);
                } else {
                    lines.transform(line);
                    vectorized!(isa, _ => roots.twiddle(part.start + index, self.way, line, on_grid));
                }
            });
            if self.way == Way::ToModes {
                panel.stage(0..columns, &exchange);
            }
        });
    }

    /// Exchanges `cells`, which hold runs of `len` bins that start `step` apart from bin `first` on. A slab's bins are
    /// packed: each is two real ones.
    ///
    /// # Safety
    /// No other task may be writing the modes in these bins.
    pub(super) unsafe fn exchange_runs(
        &self,
        modes: &GridModes<T>,
        first: usize,
        len: usize,
        step: usize,
        cells: &mut [Complex<T>],
    ) {
        // SAFETY: this function's caller ensures that no other task writes the modes in these bins.
        unsafe {
            match self.storage {
                Storage::Slab(_) => self.exchange_bins::<T>(
                    modes,
                    [2 * first, 2 * len, 2 * step],
                    bytemuck::cast_slice_mut(cells),
                ),
                _ => self.exchange_bins(modes, [first, len, step], cells),
            }
        }
    }

    /// # Safety
    /// No other task may be writing the modes in these bins.
    unsafe fn exchange_bins<B: Number<T>>(
        &self,
        modes: &GridModes<T>,
        [first, len, step]: [usize; 3],
        bins: &mut [B],
    ) {
        vectorized!(self.fourier.isa, simd => for (index, bins) in bins.chunks_exact_mut(len).enumerate() {
            modes.prefetch(0, first + (index + ROWS_AHEAD) * step, len);
            // SAFETY: this function's caller ensures that no other task writes the modes in these bins.
            unsafe { modes.exchange_any(simd, (Some(0), first + index * step), T::ONE, bins) };
        });
    }
}
