//! Phases that stay exact however large they are, in turns of 2π.

use core::f64::consts::PI;

use crate::float::Float;
use crate::fold::{Fold, TURNS_PER_RADIAN};

/// 2π as the sum of two doubles.
pub const TURN: [f64; 2] = [2.0 * PI, 2.4492935982947064e-16];
/// Up to this many radians, two doubles give the fraction of a turn to the last bit.
pub const NEAR: f64 = (1u64 << 48) as f64;
/// Adding and subtracting this rounds to the nearest integer.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// `a + b` as a rounded sum and its exact error.
#[inline(always)]
pub fn exact_sum(a: f64, b: f64) -> [f64; 2] {
    let sum = a + b;
    let from_b = sum - a;
    [sum, (a - (sum - from_b)) + (b - from_b)]
}

/// `a · b` as a rounded product and its exact error.
#[inline(always)]
pub fn exact_product(a: f64, b: f64) -> [f64; 2] {
    // A plain multiplication could be fused into a later addition, which would count the error twice.
    let product = a.fma(b, 0.0);
    [product, a.fma(b, -product)]
}

/// `a · b` radians, less some whole turns: at most two turns are left.
#[inline(always)]
pub fn turns(a: f64, b: f64) -> f64 {
    turns_of(a, b, false)
}

/// With `is_near`, the caller knows that the product is within [`NEAR`], which saves a branch.
#[inline(always)]
pub fn turns_of(a: f64, b: f64, is_near: bool) -> f64 {
    let [high, low] = exact_product(a, b);
    if !is_near && high.abs() > NEAR {
        return far_turns(high) + far_turns(low);
    }
    let [leading, error] = exact_product(high, TURNS_PER_RADIAN[0]);
    fraction(leading) + high.fma(TURNS_PER_RADIAN[1], low.fma(TURNS_PER_RADIAN[0], error))
}

#[cold]
#[inline(always)]
fn far_turns(radians: f64) -> f64 {
    Fold::new(1, 2).fraction(radians)
}

/// `turns` less the nearest integer: from -1/2 to 1/2, for up to 2⁵¹ turns. This function is odd.
#[inline(always)]
pub fn fraction(turns: f64) -> f64 {
    turns - ((turns + ROUNDER) - ROUNDER)
}

/// `exp(2πi · turns)`, well within the precision of `T`.
#[inline(always)]
pub fn cis<T: Float>(turns: f64) -> [f64; 2] {
    /// The Taylor coefficients of the cosine and the sine of `π x`, alternately.
    const SERIES: [f64; 22] = {
        let mut series = [1.0; 22];
        let mut power = 1;
        while power < 22 {
            series[power] = series[power - 1] * if power % 2 == 0 { -PI } else { PI } / power as f64;
            power += 1;
        }
        series
    };
    // Half the angle needs no choice of quadrant, and so no branch.
    let x = fraction(turns);
    let square = x * x;
    let mut cos = 0.0;
    let mut sin = 0.0;
    for term in (0..if T::IS_DOUBLE { 11 } else { 8 }).rev() {
        cos = cos.fma(square, SERIES[2 * term]);
        sin = sin.fma(square, SERIES[2 * term + 1]);
    }
    sin *= x;
    [(cos - sin) * (cos + sin), 2.0 * cos * sin]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phases_match_libm_at_every_magnitude() {
        for exponent in -3..150 {
            for step in -20..20 {
                let a = f64::from(step) * 0.137 * 10f64.powi(exponent);
                let b = 1.7 * 10f64.powi(exponent);
                let [(high_sin, high_cos), (low_sin, low_cos)] = exact_product(a, b).map(libm::sincos);
                let exact =
                    [high_cos * low_cos - high_sin * low_sin, high_sin * low_cos + high_cos * low_sin];
                let error = |found: [f64; 2]| (found[0] - exact[0]).hypot(found[1] - exact[1]);
                assert!(error(cis::<f64>(turns(a, b))) < 3e-15, "{a} × {b}");
                assert!(error(cis::<f32>(turns(a, b))) < 1e-9, "{a} × {b}");
            }
        }
    }
}
