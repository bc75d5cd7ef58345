//! Moves runs of modes between the caller's array and the FFT's bins, applying the deconvolution and the mode weights.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::Simd;
use num_complex::Complex;
use rustnufft_shared::index::ModeAxis;

use super::{PrunedFft, Vectors, Way};
use crate::backend::cpu::memory::prefetch_run;
use crate::backend::cpu::numbers::{Number, Slice, Target, either};
use crate::backend::cpu::simd::Scalar;

/// The bins that hold modes: those of the frequencies from zero up, and those of the negative frequencies.
pub fn occupied(axis: ModeAxis) -> [Range<usize>; 2] {
    [0..axis.non_negative() as usize, (axis.grid - axis.negative) as usize..axis.grid as usize]
}

/// The bins that hold no mode, between the two halves of the spectrum.
pub fn padding(axis: ModeAxis) -> Range<usize> {
    let [low, high] = occupied(axis);
    low.end..high.start
}

#[derive(Clone, Copy)]
pub enum Modes<'a, T> {
    Read(Slice<'a, T>),
    Write(Target<'a, T>),
}

/// The modes of a whole batch.
#[derive(Clone, Copy)]
pub struct Exchange<'a, T> {
    fourier: &'a PrunedFft<T>,
    modes: Modes<'a, T>,
    batch: Vectors<'a, T>,
    maps: usize,
}

impl<'a, T: Scalar> Exchange<'a, T> {
    pub(super) fn new(fourier: &'a PrunedFft<T>, modes: Modes<'a, T>, batch: Vectors<'a, T>) -> Self {
        let maps = batch.weights.map_or(1, |weights| weights.len() / fourier.map_len);
        Self { fourier, modes, batch, maps }
    }

    pub fn way(&self) -> Way {
        if matches!(self.modes, Modes::Read(_)) { Way::ToGrids } else { Way::ToModes }
    }

    /// How many consecutive grids write to different modes, or `None` if all of them do.
    pub fn independent_grids(&self) -> Option<usize> {
        (self.maps > 1 && self.way() == Way::ToModes).then_some(self.batch.sets)
    }

    pub fn of_grid(&self, grid: usize) -> GridModes<'a, T> {
        let Vectors { first, sets, weights } = self.batch;
        let vector = first + grid / sets;
        let len = self.fourier.modes;
        let map = vector % self.maps;
        let map_len = self.fourier.map_len;
        let last = self.fourier.axes.len() - 1;
        let start = (vector / self.maps * sets + grid % sets) * len;
        GridModes {
            modes: match self.modes {
                Modes::Read(modes) => Modes::Read(modes.part(start, len)),
                Modes::Write(modes) => Modes::Write(modes.part(start, len)),
            },
            weights,
            first_weight: map * map_len + grid % sets * len % map_len,
            adds: map > 0,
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
    /// Whether an earlier map has begun the sums in these modes.
    adds: bool,
    axis: ModeAxis,
    factors: &'a [T],
}

impl<T: Scalar> GridModes<'_, T> {
    /// Fills `bins` from the modes, or stores or adds them to the modes. The bins are those from `first_bin` on in row
    /// `row`, and lie within one half of the spectrum. `factor` is the other axes' deconvolution.
    ///
    /// # Safety
    /// No other task may be writing these modes.
    #[inline(always)]
    pub unsafe fn exchange<B: Number<T>>(
        &self,
        simd: impl Simd,
        row: usize,
        first_bin: usize,
        factor: T,
        bins: &mut [B],
    ) {
        let Some(start) = self.index(row, first_bin) else { return };
        let len = bins.len();
        let negative = first_bin >= self.axis.non_negative() as usize;
        let lowest = if negative { self.axis.grid as usize + 1 - first_bin - len } else { first_bin };
        let factors = &self.factors[lowest..][..len];
        match self.modes {
            Modes::Read(modes) => {
                either!(Slice, modes, modes => scale(&modes[start..][..len], factor, factors, negative, bins, |_, scaled| scaled));
                if let Some(weights) = self.weights {
                    weights.apply(simd, self.first_weight + start, false, bins);
                }
            }
            Modes::Write(modes) => {
                if let Some(weights) = self.weights {
                    weights.apply(simd, self.first_weight + start, true, bins);
                }
                either!(Target, modes, modes => {
                    // SAFETY: this function's caller ensures that no other task writes these modes.
                    let modes = unsafe { modes.part(start, len) };
                    if self.adds {
                        scale(bins, factor, factors, negative, modes, |sum, scaled| sum + scaled);
                    } else {
                        scale(bins, factor, factors, negative, modes, |_, scaled| scaled);
                    }
                });
            }
        }
    }

    /// [`exchange`](Self::exchange) for any bins, in a row that may have no modes. The padding is filled with zeros.
    ///
    /// # Safety
    /// No other task may be writing these modes.
    #[inline(always)]
    pub unsafe fn exchange_any<B: Number<T>>(
        &self,
        simd: impl Simd,
        (row, first_bin): (Option<usize>, usize),
        factor: T,
        bins: &mut [B],
    ) {
        let len = bins.len();
        let within = |range: Range<usize>| {
            range.start.saturating_sub(first_bin).min(len)..range.end.saturating_sub(first_bin).min(len)
        };
        let zeros = if row.is_some() { within(padding(self.axis)) } else { 0..len };
        if let Some(row) = row {
            for run in occupied(self.axis).map(within).into_iter().filter(|run| !run.is_empty()) {
                // SAFETY: the run lies within `bins`, whose modes the caller of this function keeps from other tasks.
                unsafe { self.exchange(simd, row, first_bin + run.start, factor, &mut bins[run]) };
            }
        }
        if matches!(self.modes, Modes::Read(_)) && !zeros.is_empty() {
            bins[zeros].fill(B::default());
        }
    }

    /// [`exchange_any`](Self::exchange_any) for the spectrum of a real grid, where each bin also gives the conjugate
    /// mode at the opposite frequency, in the second row. `spare` is scratch as long as the bins.
    ///
    /// # Safety
    /// No other task may be writing either run of modes.
    #[inline(always)]
    pub unsafe fn exchange_with_opposites(
        &self,
        simd: impl Simd,
        (rows, first_bin): ([Option<usize>; 2], usize),
        factor: T,
        [bins, spare]: [&mut [Complex<T>]; 2],
    ) {
        let reads = matches!(self.modes, Modes::Read(_));
        let far_bin = self.opposite_run(first_bin, bins.len());
        let has_opposites =
            rows[1].is_some() && (self.axis.negative > 0 || far_bin < self.axis.modes as usize);
        if has_opposites && !reads {
            spare.iter_mut().zip(bins.iter().rev()).for_each(|(opposite, bin)| *opposite = bin.conj());
        }
        for (side, &row) in rows[..1 + usize::from(has_opposites)].iter().enumerate() {
            let (first_bin, bins) = if side == 0 { (first_bin, &mut *bins) } else { (far_bin, &mut *spare) };
            // SAFETY: this function's caller ensures that no other task writes either run of modes.
            unsafe { self.exchange_any(simd, (row, first_bin), factor, bins) };
        }
        if has_opposites && reads {
            bins.iter_mut().zip(spare.iter().rev()).for_each(|(bin, opposite)| *bin += opposite.conj());
        }
    }

    /// The first bin of the run at the opposite frequencies. Bin zero must be a run of its own.
    #[inline(always)]
    pub fn opposite_run(&self, first_bin: usize, len: usize) -> usize {
        if first_bin == 0 { 0 } else { (self.axis.grid as usize + 1).wrapping_sub(first_bin + len) }
    }

    /// Starts fetching the modes of a later exchange.
    #[inline(always)]
    pub fn prefetch(&self, row: usize, first_bin: usize, len: usize) {
        if let Some(start) = self.index(row, first_bin) {
            match self.modes {
                Modes::Read(modes) => modes.prefetch(start, len),
                Modes::Write(modes) => modes.prefetch(start, len),
            }
            if let Some(weights) = self.weights {
                weights.prefetch(self.first_weight + start, len);
            }
            // Only in 1D are there more deconvolution factors than the cache holds, and there every run is in row 0.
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
fn scale<T: Scalar, A: Number<T>, B: Number<T>>(
    from: &[A],
    factor: T,
    factors: &[T],
    reversed: bool,
    to: &mut [B],
    combine: impl Fn(Complex<T>, Complex<T>) -> Complex<T>,
) {
    let len = factors.len();
    let from = &from[..len];
    let to = &mut to[..len];
    let scaled = |old: B, new: A, along: T| {
        B::from_complex(combine(old.complex(), new.complex().scale(factor * along)))
    };
    if reversed {
        for index in 0..len {
            to[index] = scaled(to[index], from[index], factors[len - 1 - index]);
        }
    } else {
        for index in 0..len {
            to[index] = scaled(to[index], from[index], factors[index]);
        }
    }
}
