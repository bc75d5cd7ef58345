//! Borrowed arrays, on the host or on a GPU.

use num_complex::Complex;

use super::{Device, Real};
use crate::engine::{Multipliers, Sink, Source};
use crate::error::{Error, Result};

/// An array to read: a slice, a `Vec`, a [`Buffer`](super::Buffer), or GPU memory of your own.
///
/// Functions take `impl Into<View>`, so this type rarely needs naming.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, E> {
    pub(crate) source: Source<'a, E>,
    /// The device of a buffer on a GPU, whose stream orders its uses.
    pub(crate) owner: Option<&'a Device>,
}

/// An array to write. See [`View`].
#[derive(Debug)]
pub struct ViewMut<'a, E> {
    pub(crate) sink: Sink<'a, E>,
    pub(crate) owner: Option<&'a Device>,
}

impl<E> View<'_, E> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.source.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<E> ViewMut<'_, E> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.sink.len()
    }

    pub(crate) fn as_view(&self) -> View<'_, E> {
        View { source: self.sink.as_source(), owner: self.owner }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

macro_rules! view_host_arrays {
    ($([$($generics:tt)*] $array:ty;)*) => {$(
        impl<'a, E, $($generics)*> From<&'a $array> for View<'a, E> {
            fn from(array: &'a $array) -> Self {
                Self { source: Source::Host(array), owner: None }
            }
        }

        impl<'a, E, $($generics)*> From<&'a mut $array> for ViewMut<'a, E> {
            fn from(array: &'a mut $array) -> Self {
                Self { sink: Sink::Host(array), owner: None }
            }
        }
    )*};
}

view_host_arrays! {
    [] [E];
    [] Vec<E>;
    [const N: usize] [E; N];
}

/// Multipliers that a plan applies inside its transforms.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Weights<'a, T> {
    /// No multipliers.
    None,
    /// Real multipliers.
    Real(View<'a, T>),
    /// Complex multipliers.
    Complex(View<'a, Complex<T>>),
}

impl<'a, T> Weights<'a, T> {
    /// Real multipliers.
    pub fn real(weights: impl Into<View<'a, T>>) -> Self {
        Self::Real(weights.into())
    }

    /// Complex multipliers.
    pub fn complex(weights: impl Into<View<'a, Complex<T>>>) -> Self {
        Self::Complex(weights.into())
    }

    pub(crate) fn owner(&self) -> Option<&'a Device> {
        match self {
            Self::None => None,
            Self::Real(view) => view.owner,
            Self::Complex(view) => view.owner,
        }
    }

    pub(crate) fn len(&self) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Real(view) => Some(view.len()),
            Self::Complex(view) => Some(view.len()),
        }
    }
}

impl<'a, T: Real> Weights<'a, T> {
    pub(crate) fn admit(self, device: &Device) -> Result<Option<Multipliers<'a, T>>> {
        const NAME: &str = "the array of weights";
        Ok(match self {
            Self::None => None,
            Self::Real(view) => Some(Multipliers::Real(device.admit(NAME, view)?)),
            Self::Complex(view) => Some(Multipliers::Complex(device.admit(NAME, view)?)),
        })
    }

    pub(crate) fn check_one_per_point(&self, points: usize) -> Result<()> {
        match self.len() {
            Some(found) if found != points => Err(Error::LengthMismatch {
                name: "the array of point weights",
                found,
                needed: format!("{points}, one for each point"),
            }),
            _ => Ok(()),
        }
    }

    /// How many arrays of modes of this shape it holds. No weights count as one.
    pub(crate) fn count_maps(&self, shape: &[usize]) -> Result<usize> {
        let modes = shape.iter().fold(1usize, |modes, &len| modes.saturating_mul(len));
        let found = self.len().unwrap_or(modes);
        if found == 0 || !found.is_multiple_of(modes) {
            return Err(Error::LengthMismatch {
                name: "the array of mode weights",
                found,
                needed: format!("{modes}, one for each mode, or a multiple"),
            });
        }
        Ok(found / modes)
    }
}
