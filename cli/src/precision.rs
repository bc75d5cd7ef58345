//! Code that works in `f32` and in `f64`.

use clap::ValueEnum;
use rustnufft::{Complex, Complex64, Device, Element, Real};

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
    let mut narrowed = zeros(&[array.len()])?;
    narrowed.iter_mut().zip(array).for_each(|(slot, &x)| *slot = T::narrow(x));
    Ok(narrowed)
}

pub fn widen<T: Float>(z: &Complex<T>) -> Complex64 {
    Complex::new(z.re.into(), z.im.into())
}

pub fn widen_all<T: Float>(array: &[Complex<T>]) -> Vec<Complex64> {
    array.iter().map(widen).collect()
}

/// An array of this shape. Too large a one is an error, where `vec!` would abort.
pub fn zeros<E: Element>(shape: &[usize]) -> rustnufft::Result<Vec<E>> {
    Device::cpu().zeros(shape.iter().fold(1usize, |len, &axis| len.saturating_mul(axis)))?.to_vec()
}
