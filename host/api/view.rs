//! Borrowed arrays, on the host or on a GPU.

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use num_complex::Complex;

use super::{Device, Real};
use crate::backend::{Sink, Source, Span};
use crate::error::{Error, Result};

/// An array to read: a slice, a `Vec`, a [`Buffer`](super::Buffer), or GPU memory of your own.
///
/// Functions take `impl Into<View>`, so this type rarely needs naming.
#[derive(Clone, Copy)]
pub struct View<'a, E> {
    pub(crate) source: Source<'a, E>,
    pub(crate) origin: Origin<'a>,
}

/// An array to write. See [`View`].
pub struct ViewMut<'a, E> {
    pub(crate) sink: Sink<'a, E>,
    pub(crate) origin: Origin<'a>,
}

/// What else is known of an array.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    Bare,
    /// The stream of its device orders its uses.
    Buffer(&'a Device),
    #[cfg(feature = "ndarray")]
    Shaped(&'a [usize]),
    /// It is not row-major, so any use is refused. The view has only its length.
    #[cfg(feature = "ndarray")]
    Strided,
    #[cfg(feature = "cudarc")]
    Cudarc(super::cudarc::Tracking<'a>),
}

impl Origin<'_> {
    /// The origin of the same elements in another arrangement.
    fn flat(self) -> Self {
        match self {
            #[cfg(feature = "ndarray")]
            Self::Shaped(_) => Self::Bare,
            other => other,
        }
    }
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
        Ok(Self { source: self.source.part(within(range, self.len())?), origin: self.origin.flat() })
    }

    /// The elements, if they are on the host.
    pub fn as_slice(&self) -> Option<&'a [E]> {
        self.source.part(0..self.len()).host().ok()
    }

    /// The address of the elements, if they are on a GPU.
    pub fn device_address(&self) -> Option<u64> {
        match self.origin {
            #[cfg(feature = "ndarray")]
            Origin::Strided => None,
            _ => self.source.address(),
        }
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
        View { source: self.sink.as_source(), origin: self.origin }
    }

    /// The same array for one call, after which this view serves again.
    pub fn reborrow(&mut self) -> ViewMut<'_, E> {
        ViewMut { sink: self.sink.reborrow(), origin: self.origin }
    }

    /// Some of its elements.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = within(range, self.len())?;
        Ok(Self { sink: self.sink.into_part(range), origin: self.origin.flat() })
    }

    /// The elements, if they are on the host.
    pub fn as_mut_slice(&mut self) -> Option<&mut [E]> {
        self.sink.reborrow().host().ok()
    }
}

impl<'a, T: Real> View<'a, T> {
    /// Its numbers as the real and imaginary parts of half as many. On a GPU they must be aligned as those are.
    pub fn into_complex(self) -> Result<View<'a, Complex<T>>> {
        self.check_pairs()?;
        let source = match self.source {
            Source::Host(parts) => Source::Host(bytemuck::cast_slice(parts)),
            Source::Gpu(span) => Source::Gpu(Span { len: span.len / 2, ..span }),
        };
        Ok(View { source, origin: self.origin.flat() })
    }

    fn check_pairs(&self) -> Result<()> {
        if !self.len().is_multiple_of(2) {
            let needed = "an even number, two for each complex one".into();
            return Err(Error::LengthMismatch { name: "the array of parts", found: self.len(), needed });
        }
        match self.device_address() {
            Some(address) if !self.is_empty() && !address.is_multiple_of(size_of::<Complex<T>>() as u64) => {
                Err(Error::invalid(
                    "address",
                    format_args!("{address:#x}"),
                    "start the parts on an even element",
                ))
            }
            _ => Ok(()),
        }
    }
}

impl<'a, T: Real> ViewMut<'a, T> {
    /// As [`View::into_complex`].
    pub fn into_complex(self) -> Result<ViewMut<'a, Complex<T>>> {
        self.as_view().check_pairs()?;
        let sink = match self.sink {
            Sink::Host(parts) => Sink::Host(bytemuck::cast_slice_mut(parts)),
            Sink::Gpu(span) => Sink::Gpu(Span { len: span.len / 2, ..span }),
        };
        Ok(ViewMut { sink, origin: self.origin.flat() })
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
    (read: $([$($generics:tt)*] $array:ty;)*) => {$(
        impl<'a, E, $($generics)*> From<&'a $array> for View<'a, E> {
            fn from(array: &'a $array) -> Self {
                Self { source: Source::Host(array), origin: Origin::Bare }
            }
        }
    )*};
    ($([$($generics:tt)*] $array:ty;)*) => {$(
        view_host_arrays!(read: [$($generics)*] $array;);

        impl<'a, E, $($generics)*> From<&'a mut $array> for View<'a, E> {
            fn from(array: &'a mut $array) -> Self {
                Self::from(&*array)
            }
        }

        impl<'a, E, $($generics)*> From<&'a mut $array> for ViewMut<'a, E> {
            fn from(array: &'a mut $array) -> Self {
                Self { sink: Sink::Host(array), origin: Origin::Bare }
            }
        }
    )*};
}

view_host_arrays! {
    [] [E];
    [] Vec<E>;
    [] Box<[E]>;
    [] &mut [E];
    [const N: usize] [E; N];
}

view_host_arrays! {
    read:
    [] Arc<[E]>;
    [] &[E];
}

impl<'a, E> From<&'a mut ViewMut<'_, E>> for ViewMut<'a, E> {
    fn from(view: &'a mut ViewMut<E>) -> Self {
        view.reborrow()
    }
}

impl<'a, E> From<&'a ViewMut<'_, E>> for View<'a, E> {
    fn from(view: &'a ViewMut<E>) -> Self {
        view.as_view()
    }
}

impl<E> fmt::Debug for View<'_, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("View")
            .field("len", &self.len())
            .field("device_address", &self.device_address())
            .finish()
    }
}

impl<E> fmt::Debug for ViewMut<'_, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("ViewMut").field(&self.as_view()).finish()
    }
}
