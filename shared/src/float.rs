//! The arithmetic that both precisions offer on both devices.

use core::ops::{Add, AddAssign, Mul, Neg, Sub};

/// `f32` or `f64`.
pub trait Float:
    Copy
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + Send
    + Sync
    + 'static
{
    const ZERO: Self;
    const ONE: Self;
    const IS_DOUBLE: bool;

    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
    /// `self * factor + term`, rounded once.
    fn fma(self, factor: Self, term: Self) -> Self;
    fn round_down(self) -> Self;
}

macro_rules! impl_float {
    ($float:ident, $is_double:literal) => {
        impl Float for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const IS_DOUBLE: bool = $is_double;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn fma(self, factor: Self, term: Self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return core::$float::math::mul_add(self, factor, term);
                // MinGW's `fma` rounds more than once, which loses the error of a product.
                #[cfg(all(windows, target_env = "gnu"))]
                return libm::Libm::<$float>::fma(self, factor, term);
                #[cfg(not(any(target_arch = "nvptx64", all(windows, target_env = "gnu"))))]
                self.mul_add(factor, term)
            }

            #[inline(always)]
            fn round_down(self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return core::$float::math::floor(self);
                #[cfg(not(target_arch = "nvptx64"))]
                self.floor()
            }
        }
    };
}

impl_float!(f32, false);
impl_float!(f64, true);
