//! Borrowed arrays, on the host or on a GPU.

use num_complex::Complex;

use super::Device;
use crate::engine::{Sink, Source};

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
