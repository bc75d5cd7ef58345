//! Host arrays that are real or complex.

use num_complex::Complex;

use super::memory::{Disjoint, prefetch_run};
use super::simd::Scalar;
use crate::backend::{Numbers, NumbersMut};
use crate::error::Result;

/// A real or a complex number. Made from a complex number, a real one takes the real part.
pub trait Number<T>: Copy + Default + bytemuck::Pod {
    fn complex(self) -> Complex<T>;

    fn from_complex(number: Complex<T>) -> Self;
}

impl<T: Scalar> Number<T> for T {
    #[inline(always)]
    fn complex(self) -> Complex<T> {
        Complex::new(self, T::ZERO)
    }

    #[inline(always)]
    fn from_complex(number: Complex<T>) -> Self {
        number.re
    }
}

impl<T: Scalar> Number<T> for Complex<T> {
    #[inline(always)]
    fn complex(self) -> Self {
        self
    }

    #[inline(always)]
    fn from_complex(number: Self) -> Self {
        number
    }
}

/// [`Numbers`] on the host.
#[derive(Clone, Copy)]
pub enum Slice<'a, T> {
    Real(&'a [T]),
    Complex(&'a [Complex<T>]),
}

/// [`NumbersMut`] on the host, for many tasks to write.
#[derive(Clone, Copy)]
pub enum Target<'a, T> {
    Real(Disjoint<'a, T>),
    Complex(Disjoint<'a, Complex<T>>),
}

/// Compiles `$body` for the array in either variant.
macro_rules! either {
    ($kind:ident, $numbers:expr, $array:pat => $body:expr) => {
        match $numbers {
            $kind::Real($array) => $body,
            $kind::Complex($array) => $body,
        }
    };
}
pub(crate) use either;

impl<'a, T: Scalar> Slice<'a, T> {
    pub fn of(numbers: Numbers<'a, T>) -> Result<Self> {
        match numbers {
            Numbers::Real(source) => source.host().map(Self::Real),
            Numbers::Complex(source) => source.host().map(Self::Complex),
        }
    }

    pub fn len(&self) -> usize {
        either!(Self, self, numbers => numbers.len())
    }

    pub fn part(self, first: usize, len: usize) -> Self {
        match self {
            Self::Real(numbers) => Self::Real(&numbers[first..][..len]),
            Self::Complex(numbers) => Self::Complex(&numbers[first..][..len]),
        }
    }

    /// Prefetches `len` numbers from `first` on. The range may run past the array's end.
    #[inline(always)]
    pub fn prefetch(&self, first: usize, len: usize) {
        either!(Self, self, numbers => prefetch_run(numbers.as_ptr().wrapping_add(first), len))
    }
}

impl<'a, T: Scalar> Target<'a, T> {
    pub fn of(numbers: NumbersMut<'a, T>) -> Result<Self> {
        match numbers {
            NumbersMut::Real(sink) => sink.host().map(Disjoint::new).map(Self::Real),
            NumbersMut::Complex(sink) => sink.host().map(Disjoint::new).map(Self::Complex),
        }
    }

    pub fn part(self, first: usize, len: usize) -> Self {
        match self {
            Self::Real(numbers) => Self::Real(numbers.narrow(first, len)),
            Self::Complex(numbers) => Self::Complex(numbers.narrow(first, len)),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, first: usize, len: usize) {
        either!(Self, self, numbers => prefetch_run(numbers.as_ptr().wrapping_add(first), len))
    }
}

/// Applies a function of the shared crate, which holds a complex number as a pair.
#[inline(always)]
pub fn on_pairs<T>([a, b]: [Complex<T>; 2], map: impl FnOnce([[T; 2]; 2]) -> [[T; 2]; 2]) -> [Complex<T>; 2] {
    let [[a_re, a_im], [b_re, b_im]] = map([[a.re, a.im], [b.re, b.im]]);
    [Complex::new(a_re, a_im), Complex::new(b_re, b_im)]
}
