//! The multipliers that a plan keeps for its points or its modes.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;
use fearless_simd::{Simd, SimdBase, SimdFloat};
use num_complex::Complex;

use super::memory::{Array, Disjoint, prefetch_run};
use super::simd::{Scalar, Vector, cells_per_vector, load, pick_parts, store};
use super::threads::chunk;
use super::{Threads, readable};
use crate::engine::{Multipliers, Source};
use crate::error::{Error, Result};

const CHUNK: usize = 1 << 14;
const SECONDS_PER_WEIGHT: f64 = 2e-9;

pub enum Weights<T> {
    Real(Array<T>),
    Complex(Array<Complex<T>>),
}

impl<T: Scalar> Weights<T> {
    /// Checks the weights, and keeps the one at `origin(i)` in place `i`. `origin` is a permutation.
    pub fn copy(
        threads: &Threads,
        weights: Multipliers<T>,
        origin: impl Fn(usize) -> usize + Sync,
    ) -> Result<Self> {
        Ok(match weights {
            Multipliers::Real(source) => Self::Real(permuted::<T, _>(threads, readable(source)?, origin)?),
            Multipliers::Complex(source) => {
                Self::Complex(permuted::<T, _>(threads, readable(source)?, origin)?)
            }
        })
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Real(weights) => weights.len(),
            Self::Complex(weights) => weights.len(),
        }
    }

    pub fn as_multipliers(&self) -> Multipliers<'_, T> {
        match self {
            Self::Real(weights) => Multipliers::Real(Source::Host(weights)),
            Self::Complex(weights) => Multipliers::Complex(Source::Host(weights)),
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

fn permuted<T: Scalar, E: Pod + Send + Sync>(
    threads: &Threads,
    weights: &[E],
    origin: impl Fn(usize) -> usize + Sync,
) -> Result<Array<E>> {
    let mut kept = Array::zeroed(weights.len())?;
    let (shared, first_invalid) = (Disjoint::new(&mut kept), AtomicUsize::new(usize::MAX));
    threads.run(SECONDS_PER_WEIGHT * weights.len() as f64, |workers| {
        workers.for_each(weights.len().div_ceil(CHUNK), &|index| {
            let places = chunk(index, CHUNK, weights.len());
            // SAFETY: the chunks do not overlap.
            let part = unsafe { shared.part(places.start, places.len()) };
            for (weight, from) in part.iter_mut().zip(places.map(&origin)) {
                *weight = weights[from];
                let reals: &[T] = bytemuck::cast_slice(std::slice::from_ref(weight));
                if !reals.iter().all(|real| real.widen().is_finite()) {
                    first_invalid.fetch_min(from, Ordering::Relaxed);
                }
            }
        });
    });
    match first_invalid.into_inner() {
        usize::MAX => Ok(kept),
        index => Err(Error::InvalidWeight { index, requirement: "finite" }),
    }
}
