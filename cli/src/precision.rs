//! Code that works in `f32` and in `f64`.

use clap::ValueEnum;
use rustnufft::{Complex, Complex64, Real};

use crate::memory::collected;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    F32,
    F64,
}

impl Precision {
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }
}

/// Calls a function that is generic over [`Float`], in a precision known only at run time.
macro_rules! in_precision {
    ($precision:expr, $function:ident($($argument:expr),*)) => {
        match $precision {
            $crate::precision::Precision::F32 => $function::<f32>($($argument),*),
            $crate::precision::Precision::F64 => $function::<f64>($($argument),*),
        }
    };
}
pub(crate) use in_precision;

pub trait Float: Real + Into<f64> {
    const KIND: Precision;

    fn narrow(value: f64) -> Self;
}

impl Float for f32 {
    const KIND: Precision = Precision::F32;

    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const KIND: Precision = Precision::F64;

    fn narrow(value: f64) -> Self {
        value
    }
}

pub fn narrow<T: Float>(z: Complex64) -> Complex<T> {
    Complex::new(T::narrow(z.re), T::narrow(z.im))
}

pub fn narrow_all<T: Float>(array: &[f64]) -> rustnufft::Result<Vec<T>> {
    collected(array.iter().map(|&x| T::narrow(x)))
}

pub fn widen<T: Float>(z: &Complex<T>) -> Complex64 {
    Complex::new(z.re.into(), z.im.into())
}

pub fn widen_all<T: Float>(array: &[Complex<T>]) -> rustnufft::Result<Vec<Complex64>> {
    collected(array.iter().map(widen))
}
