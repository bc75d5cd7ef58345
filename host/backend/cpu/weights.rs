//! Applies the weights of points or modes.

use fearless_simd::{Simd, SimdBase, SimdFloat};
use num_complex::Complex;

use super::memory::prefetch_run;
use super::simd::{Scalar, Vector, cells_per_vector, load, pick_parts, store};
use crate::backend::Numbers;
use crate::error::Result;

/// [`Numbers`] on the host.
#[derive(Clone, Copy)]
pub enum Slice<'a, T> {
    Real(&'a [T]),
    Complex(&'a [Complex<T>]),
}

impl<'a, T: Scalar> Slice<'a, T> {
    pub fn of(numbers: Numbers<'a, T>) -> Result<Self> {
        match numbers {
            Numbers::Real(source) => source.host().map(Self::Real),
            Numbers::Complex(source) => source.host().map(Self::Complex),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Real(numbers) => numbers.len(),
            Self::Complex(numbers) => numbers.len(),
        }
    }

    pub fn part(self, first: usize, len: usize) -> Self {
        match self {
            Self::Real(numbers) => Self::Real(&numbers[first..][..len]),
            Self::Complex(numbers) => Self::Complex(&numbers[first..][..len]),
        }
    }

    /// Starts fetching the weights of a later [`apply`](Self::apply), whether or not there are so many.
    #[inline(always)]
    pub fn prefetch(&self, first: usize, len: usize) {
        match self {
            Self::Real(weights) => prefetch_run(weights.as_ptr().wrapping_add(first), len),
            Self::Complex(weights) => prefetch_run(weights.as_ptr().wrapping_add(first), len),
        }
    }

    /// Multiplies `values` by the weights from `first` on, or by their conjugates.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, first: usize, conjugate: bool, values: &mut [Complex<T>]) {
        match self {
            Self::Real(weights) => {
                for (value, &weight) in values.iter_mut().zip(&weights[first..]) {
                    *value = value.scale(weight);
                }
            }
            Self::Complex(weights) => {
                multiply(
                    simd,
                    values,
                    &weights[first..][..values.len()],
                    if conjugate { -T::ONE } else { T::ONE },
                );
            }
        }
    }
}

/// Multiplies by weights whose imaginary parts are first multiplied by `sign`. Each product is rounded, so a
/// value's bits do not depend on whether it falls in a whole vector.
#[inline(always)]
fn multiply<T: Scalar, S: Simd>(simd: S, values: &mut [Complex<T>], weights: &[Complex<T>], sign: T) {
    let cells = cells_per_vector::<T, S>(simd);
    let signs = Vector::<T, S>::from_fn(simd, |lane| if lane % 2 == 0 { -sign } else { sign });
    let (mut values, mut weights) = (values.chunks_exact_mut(cells), weights.chunks_exact(cells));
    for (values, weights) in values.by_ref().zip(weights.by_ref()) {
        let values: &mut [T] = bytemuck::cast_slice_mut(values);
        let (value, weight) = (load(simd, values), load::<T, S>(simd, bytemuck::cast_slice(weights)));
        let straight = value * pick_parts::<T, S>(simd, weight, [0, 0]);
        let crossed = pick_parts::<T, S>(simd, value, [1, 0]) * pick_parts::<T, S>(simd, weight, [1, 1]);
        store::<T, S>(crossed.mul_add(signs, straight), values);
    }
    for (value, weight) in values.into_remainder().iter_mut().zip(weights.remainder()) {
        *value *= Complex::new(weight.re, weight.im * sign);
    }
}
