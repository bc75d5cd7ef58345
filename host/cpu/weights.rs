//! The multipliers that a plan keeps for its points or its modes.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;
use num_complex::Complex;

use super::memory::{Array, Disjoint};
use super::simd::Scalar;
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

    /// Multiplies `values` by the weights from `first` on, or by their conjugates.
    #[inline(always)]
    pub fn apply(&self, first: usize, conjugate: bool, values: &mut [Complex<T>]) {
        match self {
            Self::Real(weights) => {
                for (value, &weight) in values.iter_mut().zip(&weights[first..]) {
                    *value = value.scale(weight);
                }
            }
            Self::Complex(weights) => {
                let sign = if conjugate { -T::ONE } else { T::ONE };
                for (value, weight) in values.iter_mut().zip(&weights[first..]) {
                    *value *= Complex::new(weight.re, weight.im * sign);
                }
            }
        }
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
