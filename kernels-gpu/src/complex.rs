//! Complex numbers as pairs, and the optional weights that multiply them.

use core::hint::select_unpredictable;

use rustnufft_shared::device::Numbers;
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

/// Each part of `a` times its own factor, plus `sum`.
#[inline(always)]
pub fn scale_parts_add<T: Float>(a: [T; 2], factors: [T; 2], sum: [T; 2]) -> [T; 2] {
    [a[0].fma(factors[0], sum[0]), a[1].fma(factors[1], sum[1])]
}

#[inline(always)]
pub fn multiply<T: Float>(a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0].fma(b[0], -(a[1] * b[1])), a[0].fma(b[1], a[1] * b[0])]
}

#[inline(always)]
pub fn real_part_of_product<T: Float>(a: [T; 2], b: [T; 2]) -> T {
    a[0].fma(b[0], -(a[1] * b[1]))
}

#[inline(always)]
pub fn conjugate<T: Float>(a: [T; 2]) -> [T; 2] {
    [a[0], -a[1]]
}

#[inline(always)]
pub fn conjugate_if<T: Float>(wanted: bool, a: [T; 2]) -> [T; 2] {
    [a[0], select_unpredictable(wanted, -a[1], a[1])]
}

/// Stores a complex number, or in a real array its real part.
#[inline(always)]
pub fn store_number<T: Float>(at: Numbers<T>, number: [T; 2]) {
    if at.is_real() { global::store(at.data, number[0]) } else { global::store(at.data.cast(), number) }
}

/// Weight `index`, or one if there are no weights.
#[inline(always)]
pub fn load_weight<T: Float>(weights: &Numbers<T>, index: usize) -> [T; 2] {
    if weights.data.is_null() {
        [T::ONE, T::ZERO]
    } else {
        global::load_number::<T, false>(weights.at(index))
    }
}

/// [`load_weight`] for a long run of weights, which should not push the values out of the cache.
#[inline(always)]
pub fn load_weight_once<T: Float>(weights: &Numbers<T>, index: usize) -> [T; 2] {
    global::load_number::<T, true>(weights.at(index))
}

/// `value * weight`, skipped if there are no weights.
#[inline(always)]
pub fn weigh<T: Float>(weights: &Numbers<T>, value: [T; 2], weight: [T; 2]) -> [T; 2] {
    if weights.data.is_null() { value } else { multiply(value, weight) }
}
