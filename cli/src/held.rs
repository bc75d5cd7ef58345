//! The commands hold every array as complex, and convert a real side when they hand it to the library.

use rustnufft::{Complex, Number, Result, ViewMut};

use crate::memory::collected;
use crate::precision::Float;

/// Whether a transform's input is real, and whether only the real part of its output is wanted.
#[derive(Clone, Copy, Default)]
pub struct RealSides {
    pub input: bool,
    pub output: bool,
}

pub trait Held<T>: Number<T> {
    fn hand_over(held: Vec<Complex<T>>) -> Result<Vec<Self>>;

    fn hold(given: Vec<Self>) -> Result<Vec<Complex<T>>>;

    fn complex(array: ViewMut<Self>) -> Option<ViewMut<Complex<T>>>;
}

impl<T: Float> Held<T> for T {
    fn hand_over(held: Vec<Complex<T>>) -> Result<Vec<T>> {
        real_parts(&held)
    }

    fn hold(given: Vec<T>) -> Result<Vec<Complex<T>>> {
        collected(given.into_iter().map(|re| Complex::new(re, T::default())))
    }

    fn complex(_: ViewMut<T>) -> Option<ViewMut<Complex<T>>> {
        None
    }
}

impl<T: Float> Held<T> for Complex<T> {
    fn hand_over(held: Vec<Self>) -> Result<Vec<Self>> {
        Ok(held)
    }

    fn hold(given: Vec<Self>) -> Result<Vec<Self>> {
        Ok(given)
    }

    fn complex(array: ViewMut<Self>) -> Option<ViewMut<Self>> {
        Some(array)
    }
}

pub fn real_parts<T: Float>(held: &[Complex<T>]) -> Result<Vec<T>> {
    collected(held.iter().map(|z| z.re))
}

impl RealSides {
    /// Zeroes the imaginary parts of an output of which only the real part is wanted.
    pub fn trim<T: Default>(self, output: &mut [Complex<T>]) {
        if self.output {
            output.iter_mut().for_each(|z| z.im = T::default());
        }
    }
}
