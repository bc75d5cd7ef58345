//! Angles as 128-bit fractions of a turn, which wrap exactly as phases do.

use std::f64::consts::TAU;
use std::ops::{Add, Mul};

use num_complex::Complex64;

/// The binary digits of 1/2π after the point: enough for 128 of them past the largest `f64`'s last.
const TURNS_PER_RADIAN: [u64; 19] = [
    0x28be60db9391054a,
    0x7f09d5f47d4d3770,
    0x36d8a5664f10e410,
    0x7f9458eaf7aef158,
    0x6dc91b8e909374b8,
    0x01924bba82746487,
    0x3f877ac72c4a69cf,
    0xba208d7d4baed121,
    0x3a671c09ad17df90,
    0x4e64758e60d4ce7d,
    0x272117e2ef7e4a0e,
    0xc7fe25fff7816603,
    0xfbcbc462d6829b47,
    0xdb4d9fb3c9f2c26d,
    0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e,
    0xcf41ce7de294a4ba,
    0x9afed7ec47e35742,
    0x1580cc11bf1edaea,
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Angle(u128);

impl Angle {
    /// The angle of any finite number of radians, to within 2⁻¹¹⁸ turns.
    pub fn from_radians(radians: f64) -> Self {
        let bits = radians.abs().to_bits();
        let biased = (bits >> 52) as i32;
        let fraction = bits & ((1 << 52) - 1);
        let mantissa = u128::from(if biased == 0 { fraction } else { fraction | 1 << 52 });
        let exponent = biased.max(1) - 1075;
        let term = |(index, &digits): (usize, &u64)| {
            let product = mantissa * u128::from(digits);
            let shift = exponent + 64 - 64 * index as i32;
            match shift {
                0.. => product.checked_shl(shift.unsigned_abs()).unwrap_or(0),
                _ => product.checked_shr(shift.unsigned_abs()).unwrap_or(0),
            }
        };
        let turns = TURNS_PER_RADIAN.iter().enumerate().map(term).fold(0, u128::wrapping_add);
        Self(turns) * if radians < 0.0 { -1 } else { 1 }
    }

    /// `a · b` radians, with the product kept as two doubles.
    pub fn from_product(a: f64, b: f64) -> Self {
        Self::from_radians(a * b) + Self::from_radians(libm::fma(a, b, -(a * b)))
    }

    /// `exp(i · self)`.
    pub fn wave(self) -> Complex64 {
        Complex64::cis((self.0 >> 64) as i64 as f64 * (TAU / 2f64.powi(64)))
    }
}

impl Add for Angle {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl Mul<i64> for Angle {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.wrapping_mul(factor as u128))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_libm_at_every_magnitude() {
        let magnitudes = (-1070..1023).map(|exponent| 1.234_567_890_123_456_7 * f64::from(exponent).exp2());
        for x in magnitudes.chain([0.0, 1e30, f64::MAX]).flat_map(|x| [x, -x]) {
            let (sin, cos) = libm::sincos(x);
            assert!((Angle::from_radians(x).wave() - Complex64::new(cos, sin)).norm() < 1e-15, "{x:e}");
        }
    }

    #[test]
    fn large_multiples_lose_nothing() {
        for x in [0.1, -2.7, 1e30] {
            let multiple = Angle::from_radians(x) * 123_456_789;
            assert!((multiple.wave() - Angle::from_product(x, 123_456_789.0).wave()).norm() < 1e-15);
            let doubled = Angle::from_radians(x) * (1 << 27);
            assert!((doubled.wave() - Complex64::cis(x * f64::from(1 << 27))).norm() < 1e-15);
        }
    }
}
