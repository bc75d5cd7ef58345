//! Complex numbers as pairs, and the optional weights that multiply them.

use rustnufft_shared::device::{Global, Multipliers};
use rustnufft_shared::float::Float;

use crate::intrinsics::global;

#[inline(always)]
pub fn add<T: Float>(a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

#[inline(always)]
pub fn subtract<T: Float>(a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0] - b[0], a[1] - b[1]]
}

#[inline(always)]
pub fn scale<T: Float>(a: [T; 2], factor: T) -> [T; 2] {
    [a[0] * factor, a[1] * factor]
}

/// `a * factor + sum`.
#[inline(always)]
pub fn scale_add<T: Float>(a: [T; 2], factor: T, sum: [T; 2]) -> [T; 2] {
    [a[0].fma(factor, sum[0]), a[1].fma(factor, sum[1])]
}

#[inline(always)]
pub fn multiply<T: Float>(a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0].fma(b[0], -(a[1] * b[1])), a[0].fma(b[1], a[1] * b[0])]
}

#[inline(always)]
pub fn conjugate<T: Float>(a: [T; 2]) -> [T; 2] {
    [a[0], -a[1]]
}

/// Weight `index`, or one if there are no weights.
#[inline(always)]
pub fn load_weight<T: Float>(weights: &Multipliers<T>, index: usize) -> [T; 2] {
    weight_by(global::load_constant, global::load_constant, weights, index)
}

/// [`load_weight`] for a long run of weights, which should not push the values out of the cache.
#[inline(always)]
pub fn load_weight_once<T: Float>(weights: &Multipliers<T>, index: usize) -> [T; 2] {
    weight_by(global::load_once, global::load_once, weights, index)
}

#[inline(always)]
fn weight_by<T: Float>(
    load_real: impl Fn(Global<T>) -> T,
    load_complex: impl Fn(Global<[T; 2]>) -> [T; 2],
    weights: &Multipliers<T>,
    index: usize,
) -> [T; 2] {
    if weights.data.is_null() {
        [T::ONE, T::ZERO]
    } else if weights.parts == 1 {
        [load_real(weights.data.at(index)), T::ZERO]
    } else {
        load_complex(weights.data.cast().at(index))
    }
}

/// `value * weight`, skipped if there are no weights.
#[inline(always)]
pub fn weigh<T: Float>(weights: &Multipliers<T>, value: [T; 2], weight: [T; 2]) -> [T; 2] {
    if weights.data.is_null() { value } else { multiply(value, weight) }
}
