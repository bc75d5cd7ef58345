//! A line along one factor of an axis that is too long for shared memory.
//!
//! The axis is seen as an array with an axis for each of its factors, as in Bailey's four-step FFT (1990). Towards the
//! modes, a pass transforms one factor in place and multiplies by the twiddle factors between it and the later ones.
//! The way to the grid is the transpose of that. Nothing is reordered, so the bins lie in
//! [reversed digits](rustnufft_shared::device::fourier::DigitReversal).

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::FftArgs;
use rustnufft_shared::float::Float;

use crate::complex::{conjugate_if, multiply};
use crate::fourier::line::{Line, cells, locate};
use crate::intrinsics::{global, opaque, opaque_address};

pub struct FactorLine<T> {
    cells: Global<[T; 2]>,
    /// The line's place among the later factors.
    later: u32,
}

impl<T: Float> Line<T> for FactorLine<T> {
    #[inline(always)]
    fn new(args: &FftArgs<T>, index: u32) -> Self {
        let (place, grid) = locate(args, index);
        Self {
            cells: opaque_address(cells(args, grid, place)),
            later: args.axis_stride.divide_small(place[0]).0,
        }
    }

    #[inline(always)]
    fn load_cells<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R] {
        let mut values = [[T::ZERO; 2]; R];
        for (element, value) in values.iter_mut().enumerate() {
            *value = global::load(self.cell(args, bin(element)));
        }
        values
    }

    #[inline(always)]
    fn store_cells(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32, values: &[[T; 2]]) {
        for (element, &value) in values.iter().enumerate() {
            global::store(self.cell(args, bin(element)), value);
        }
    }

    #[inline(always)]
    fn load_modes<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R] {
        self.twiddle(args, &bin, self.load_cells(args, &bin))
    }

    #[inline(always)]
    fn store_modes<const R: usize>(
        &self,
        args: &FftArgs<T>,
        bin: impl Fn(usize) -> u32,
        values: [[T; 2]; R],
    ) {
        self.store_cells(args, &bin, &self.twiddle(args, &bin, values));
    }
}

impl<T: Float> FactorLine<T> {
    /// The lines that lie between two of its elements are those along the faster of the other two axes.
    #[inline(always)]
    fn cell(&self, args: &FftArgs<T>, bin: u32) -> Global<[T; 2]> {
        self.cells.at(opaque(bin) as usize * opaque(args.across[0]) as usize)
    }

    #[inline(always)]
    fn twiddle<const R: usize>(
        &self,
        args: &FftArgs<T>,
        bin: impl Fn(usize) -> u32,
        mut values: [[T; 2]; R],
    ) -> [[T; 2]; R] {
        if args.roots.order > args.axis.grid {
            for (element, value) in values.iter_mut().enumerate() {
                let root = args.roots.power(opaque(bin(element)) * self.later);
                *value = multiply(*value, conjugate_if(args.positive_exponent != 0, root));
            }
        }
        values
    }
}
