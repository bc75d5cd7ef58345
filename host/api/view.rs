//! Borrowed arrays, on the host or on a GPU.

use std::ops::{Bound, Range, RangeBounds};

use num_complex::Complex;

use super::admit::Call;
use super::{Device, Real};
use crate::backend::{Executor, Numbers, Sink, Source};
use crate::error::{Error, Result};
use crate::ops::weights::{self, Kept};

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

impl<'a, E> View<'a, E> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.source.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of its elements.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { source: self.source.part(within(range, self.len())?), ..self })
    }

    /// The elements, if they are on the host.
    pub fn as_slice(&self) -> Option<&'a [E]> {
        self.source.part(0..self.len()).host().ok()
    }

    /// The address of the elements, if they are on a GPU.
    pub fn device_address(&self) -> Option<u64> {
        self.source.address()
    }
}

impl<E> ViewMut<'_, E> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.sink.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same array, to read.
    pub fn as_view(&self) -> View<'_, E> {
        View { source: self.sink.as_source(), owner: self.owner }
    }

    /// The same array for one call, after which this view serves again.
    pub fn reborrow(&mut self) -> ViewMut<'_, E> {
        ViewMut { sink: self.sink.reborrow(), owner: self.owner }
    }

    /// Some of its elements.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = within(range, self.len())?;
        Ok(Self { sink: self.sink.into_part(range), ..self })
    }

    /// The elements, if they are on the host.
    pub fn as_mut_slice(&mut self) -> Option<&mut [E]> {
        self.sink.reborrow().host().ok()
    }
}

fn within(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    match start <= end && end <= len {
        true => Ok(start..end),
        false => {
            Err(Error::invalid("range", start..end, format!("it must lie within the array's {len} elements")))
        }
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

    pub(crate) fn len(&self) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Real(view) => Some(view.len()),
            Self::Complex(view) => Some(view.len()),
        }
    }
}

impl<'a, T: Real> Weights<'a, T> {
    pub(crate) fn admit(self, call: &mut Call, name: &'static str) -> Result<Option<Numbers<'a, T>>> {
        Ok(match self {
            Self::None => None,
            Self::Real(view) => Some(Numbers::Real(call.admit(name, view)?)),
            Self::Complex(view) => Some(Numbers::Complex(call.admit(name, view)?)),
        })
    }

    /// One finite weight for each point, on the device until the call ends.
    pub(crate) fn of_points(
        self,
        call: &mut Call,
        exec: &Executor<T>,
        points: usize,
    ) -> Result<Option<Numbers<'a, T>>> {
        self.check_one_per_point(points)?;
        let staged = match self.admit(call, POINT_WEIGHTS)? {
            None => return Ok(None),
            Some(Numbers::Real(source)) => Numbers::Real(call.stage(source)?),
            Some(Numbers::Complex(source)) => Numbers::Complex(call.stage(source)?),
        };
        weights::check_finite(exec, POINT_WEIGHTS, staged).map(|()| Some(staged))
    }

    pub(crate) fn check_one_per_point(&self, points: usize) -> Result<()> {
        match self.len() {
            Some(found) if found != points => Err(Error::LengthMismatch {
                name: POINT_WEIGHTS,
                found,
                needed: format!("{points}, one for each point"),
            }),
            _ => Ok(()),
        }
    }

    /// A copy of one or more maps of so many finite weights.
    pub(crate) fn of_modes(
        self,
        call: &mut Call,
        exec: &Executor<T>,
        (name, modes): (&'static str, usize),
    ) -> Result<Kept<T>> {
        let found = self.len().unwrap_or(modes);
        if found == 0 || !found.is_multiple_of(modes) {
            return Err(Error::LengthMismatch {
                name,
                found,
                needed: format!("{modes}, one for each mode, or a multiple"),
            });
        }
        let Some(given) = self.admit(call, name)? else { return Ok(None) };
        let kept = weights::keep(exec, given)?;
        weights::check_finite(exec, name, kept.numbers()).map(|()| Some(kept.into()))
    }
}

pub(crate) const POINT_WEIGHTS: &str = "the array of point weights";
