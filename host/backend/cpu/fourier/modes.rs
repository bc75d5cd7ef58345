//! Reads and writes runs of the caller's modes, with their factors and weights.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::Simd;
use num_complex::Complex;
use rustnufft_shared::index::ModeAxis;

use super::{PrunedFft, Vectors, Way};
use crate::backend::cpu::memory::{Disjoint, prefetch_run};
use crate::backend::cpu::simd::Scalar;
use crate::backend::cpu::weights::Slice;

/// The bins of the frequencies from zero up, and those of the negative ones.
pub fn occupied(axis: ModeAxis) -> [Range<usize>; 2] {
    [0..axis.non_negative() as usize, (axis.grid - axis.modes / 2) as usize..axis.grid as usize]
}

/// The bins between the two halves.
pub fn padding(axis: ModeAxis) -> Range<usize> {
    let [low, high] = occupied(axis);
    low.end..high.start
}

#[derive(Clone, Copy)]
pub enum Modes<'a, T> {
    Read(&'a [Complex<T>]),
    Write(Disjoint<'a, Complex<T>>),
}

/// The modes of a whole batch.
pub struct Exchange<'a, T> {
    fourier: &'a PrunedFft<T>,
    modes: Modes<'a, T>,
    batch: Vectors<'a, T>,
    maps: usize,
}

impl<'a, T: Scalar> Exchange<'a, T> {
    pub(super) fn new(fourier: &'a PrunedFft<T>, modes: Modes<'a, T>, batch: Vectors<'a, T>) -> Self {
        let maps = batch.weights.map_or(1, |weights| weights.len() / fourier.modes);
        Self { fourier, modes, batch, maps }
    }

    pub fn way(&self) -> Way {
        if matches!(self.modes, Modes::Read(_)) { Way::ToGrids } else { Way::ToModes }
    }

    /// How many consecutive grids write to different modes, if not all do.
    pub fn independent_grids(&self) -> Option<usize> {
        (self.maps > 1 && self.way() == Way::ToModes).then_some(self.batch.sets)
    }

    pub fn of_grid(&self, grid: usize) -> GridModes<'a, T> {
        let Vectors { first, sets, weights } = self.batch;
        let (vector, len, last) = (first + grid / sets, self.fourier.modes, self.fourier.axes.len() - 1);
        let start = (vector / self.maps * sets + grid % sets) * len;
        GridModes {
            modes: match self.modes {
                Modes::Read(modes) => Modes::Read(&modes[start..][..len]),
                Modes::Write(modes) => Modes::Write(modes.narrow(start, len)),
            },
            weights,
            first_weight: vector % self.maps * len,
            axis: self.fourier.axes[last],
            factors: &self.fourier.factors[last],
        }
    }
}

/// The modes of one grid, as rows along the last axis.
pub struct GridModes<'a, T> {
    modes: Modes<'a, T>,
    weights: Option<Slice<'a, T>>,
    first_weight: usize,
    axis: ModeAxis,
    factors: &'a [T],
}

impl<T: Scalar> GridModes<'_, T> {
    /// Fills `bins` from the modes or spends them on the modes. They are those from `first_bin` on of
    /// row `row`, lie within one half of the spectrum, and have `factor` from the other axes.
    ///
    /// # Safety
    /// No other task may be writing these modes.
    #[inline(always)]
    pub unsafe fn exchange(
        &self,
        simd: impl Simd,
        row: usize,
        first_bin: usize,
        factor: T,
        bins: &mut [Complex<T>],
    ) {
        let Some(start) = self.index(row, first_bin) else { return };
        let (len, negative) = (bins.len(), first_bin >= self.axis.non_negative() as usize);
        let lowest = if negative { self.axis.grid as usize + 1 - first_bin - len } else { first_bin };
        let factors = &self.factors[lowest..][..len];
        match self.modes {
            Modes::Read(modes) => {
                scale(&modes[start..][..len], factor, factors, negative, bins, |_, scaled| scaled);
                if let Some(weights) = self.weights {
                    weights.apply(simd, self.first_weight + start, false, bins);
                }
            }
            Modes::Write(modes) => {
                if let Some(weights) = self.weights {
                    weights.apply(simd, self.first_weight + start, true, bins);
                }
                // SAFETY: the caller vouches for the exclusive use.
                let modes = unsafe { modes.part(start, len) };
                if self.first_weight == 0 {
                    scale(bins, factor, factors, negative, modes, |_, scaled| scaled);
                } else {
                    scale(bins, factor, factors, negative, modes, |sum, scaled| sum + scaled);
                }
            }
        }
    }

    /// Starts fetching the modes of a later exchange.
    #[inline(always)]
    pub fn prefetch(&self, row: usize, first_bin: usize, len: usize) {
        let modes = match self.modes {
            Modes::Read(modes) => modes.as_ptr(),
            Modes::Write(modes) => modes.as_ptr(),
        };
        if let Some(start) = self.index(row, first_bin) {
            prefetch_run(modes.wrapping_add(start), len);
            if let Some(weights) = self.weights {
                weights.prefetch(self.first_weight + start, len);
            }
            // Only a single axis has more factors than the cache holds.
            if row == 0 {
                let lowest = first_bin.min((self.axis.grid as usize + 1).saturating_sub(first_bin + len));
                prefetch_run(self.factors.as_ptr().wrapping_add(lowest), len);
            }
        }
    }

    #[inline(always)]
    fn index(&self, row: usize, bin: usize) -> Option<usize> {
        let place = (bin < self.axis.grid as usize).then(|| self.axis.place(bin as u32))??;
        Some(row * self.axis.modes as usize + place as usize)
    }
}

#[inline(always)]
fn scale<T: Scalar>(
    from: &[Complex<T>],
    factor: T,
    factors: &[T],
    reversed: bool,
    to: &mut [Complex<T>],
    combine: impl Fn(Complex<T>, Complex<T>) -> Complex<T>,
) {
    let len = factors.len();
    let (from, to) = (&from[..len], &mut to[..len]);
    if reversed {
        for index in 0..len {
            to[index] = combine(to[index], from[index].scale(factor * factors[len - 1 - index]));
        }
    } else {
        for index in 0..len {
            to[index] = combine(to[index], from[index].scale(factor * factors[index]));
        }
    }
}
