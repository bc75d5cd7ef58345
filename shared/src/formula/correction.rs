//! The deconvolution's factors: one over the kernel's Fourier transform.

use core::marker::PhantomData;

use super::{Formula, Inputs, Place, Shape, Unused, by_precision};
use crate::float::Float;
use crate::kernel::MAX_WIDTH;

/// Terms in the series of the widest kernel.
const TERMS: usize = MAX_WIDTH + 6;

/// A kernel's Fourier transform, as a Chebyshev series in `2 (frequency / band)² - 1`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Spectrum([f64; TERMS]);

impl Spectrum {
    pub fn new(series: &[f64]) -> Self {
        let mut terms = [0.0; TERMS];
        terms[..series.len()].copy_from_slice(series);
        Self(terms)
    }

    /// The transform at this share of the band.
    #[inline(always)]
    pub fn at(&self, in_band: f64) -> f64 {
        let x = (2.0 * in_band).fma(in_band, -1.0);
        let (mut near, mut far) = (0.0, 0.0);
        for term in (1..TERMS).rev() {
            (near, far) = ((2.0 * x).fma(near, self.0[term] - far), near);
        }
        x.fma(near, self.0[0] - far)
    }
}

/// One over the spectrum, for each frequency from zero up.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Correct<T> {
    pub spectrum: Spectrum,
    /// The share of the band from one mode to the next.
    pub step: f64,
    pub element: PhantomData<T>,
}

// SAFETY: it reads no input.
unsafe impl<T: Float> Formula for Correct<T> {
    type First = Unused;
    type Second = Unused;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("correct_f32", "correct_f64");

    fn reach(&self, _: Shape) -> [usize; 2] {
        [0, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, _: &impl Inputs<Unused, Unused, T>) -> T {
        T::narrow(1.0 / self.spectrum.at(self.step * f64::from(place.index as u32)))
    }
}
