//! A framework's contiguous array, as the library's views.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::{ptr, slice};

use rustnufft::{Complex, Element, Points, Real, View, ViewMut, Weights};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    Float32,
    Float64,
    Complex64,
    Complex128,
    /// The element of a mask.
    Byte,
}

impl Dtype {
    pub fn is_double(self) -> bool {
        matches!(self, Self::Float64 | Self::Complex128)
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Float32 => 4,
            Self::Float64 | Self::Complex64 => 8,
            Self::Complex128 => 16,
        }
    }
}

pub trait Typed: Element {
    const DTYPE: Dtype;
}

pub trait Precision: Real + Typed {
    const COMPLEX: Dtype;
}

impl Typed for f32 {
    const DTYPE: Dtype = Dtype::Float32;
}

impl Typed for u8 {
    const DTYPE: Dtype = Dtype::Byte;
}

impl Typed for f64 {
    const DTYPE: Dtype = Dtype::Float64;
}

impl Precision for f32 {
    const COMPLEX: Dtype = Dtype::Complex64;
}

impl Precision for f64 {
    const COMPLEX: Dtype = Dtype::Complex128;
}

impl<T: Precision> Typed for Complex<T> {
    const DTYPE: Dtype = T::COMPLEX;
}

#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    address: usize,
    pub dtype: Dtype,
    pub shape: &'a [i64],
    /// The ordinal of the GPU that holds it.
    pub gpu: Option<usize>,
    memory: PhantomData<&'a ()>,
}

/// An array that nothing else reads or writes.
#[derive(Debug)]
pub struct Output<'a>(Array<'a>);

impl<'a> Array<'a> {
    /// # Safety
    /// The address holds a row-major array of this type and shape, on this device, for `'a`. On a GPU
    /// its other uses are ordered with ours by the stream that comes with it.
    pub unsafe fn new(address: usize, dtype: Dtype, shape: &'a [i64], gpu: Option<usize>) -> Self {
        Self { address, dtype, shape, gpu, memory: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().map(|&len| len as usize).product()
    }

    pub fn bytes(&self) -> usize {
        self.len() * self.dtype.bytes()
    }

    pub fn view<E: Typed>(&self) -> Result<View<'a, E>> {
        // SAFETY: the promise of `new`'s caller, and `start` has checked the type and the alignment.
        Ok(match (self.start::<E>()?, self.gpu) {
            (start, None) => unsafe { slice::from_raw_parts(start, self.len()) }.into(),
            (_, Some(_)) => unsafe { View::from_device_address(self.address as u64, self.len()) },
        })
    }

    /// The bits of the array's floats, as the words that a digest reads.
    pub fn words(&self) -> Result<View<'a, f32>> {
        let start = ptr::with_exposed_provenance::<f32>(self.address);
        let len = self.bytes() / size_of::<f32>();
        // SAFETY: the promise of `new`'s caller, and the address is checked.
        Ok(match self.gpu {
            _ if len == 0 => View::from(&[]),
            Some(_) => unsafe { View::from_device_address(self.address as u64, len) },
            None if start.is_null() || !start.is_aligned() => return Err(unaligned(start.cast())),
            None => unsafe { slice::from_raw_parts(start, len) }.into(),
        })
    }

    /// The array as points, whose coordinates lie along its last axis.
    pub fn points(&self) -> Result<Points<'a>> {
        Ok(match self.dtype {
            Dtype::Float32 => Points::interleaved(self.view::<f32>()?, self.dimensions()),
            _ => Points::interleaved(self.view::<f64>()?, self.dimensions()),
        })
    }

    pub fn dimensions(&self) -> usize {
        self.shape.last().map_or(0, |&len| len as usize)
    }

    pub fn weights<T: Precision>(array: Option<Self>) -> Result<Weights<'a, T>> {
        Ok(match array {
            None => Weights::None,
            Some(array) if array.dtype == T::DTYPE => Weights::Real(array.view()?),
            Some(array) => Weights::Complex(array.view()?),
        })
    }

    /// The number of items in maps of this many dimensions: the product of the lengths of any axes before the maps'
    /// own.
    pub fn items(maps: Option<Self>, dimensions: usize) -> usize {
        maps.map_or(1, |maps| maps.shape.iter().rev().skip(dimensions + 1).product::<i64>() as usize)
    }

    fn start<E: Typed>(&self) -> Result<*mut E> {
        let start: *mut E = ptr::with_exposed_provenance_mut(self.address);
        if self.dtype != E::DTYPE {
            Err(Error::invalid(format!("an array is of {:?}, but needs {:?}", self.dtype, E::DTYPE)))
        } else if self.len() == 0 {
            Ok(ptr::dangling_mut())
        } else if start.is_null() || !start.is_aligned() {
            Err(unaligned(start.cast()))
        } else {
            Ok(start)
        }
    }
}

fn unaligned(start: *const u8) -> Error {
    Error::invalid(format!("an array has no aligned memory at {start:p}: pass a copy of it"))
}

impl<'a> Output<'a> {
    /// # Safety
    /// The array may be written, and nothing else uses it for `'a`.
    pub unsafe fn new(array: Array<'a>) -> Self {
        Self(array)
    }

    pub fn array(&self) -> &Array<'a> {
        &self.0
    }

    /// Refuses an output that overlaps an input, which the caller's own `out` can do.
    pub fn ensure_apart_from<'b>(&self, inputs: impl IntoIterator<Item = Array<'b>>) -> Result<()> {
        let own = &self.0;
        let end = |array: &Array| array.address + array.bytes();
        match inputs.into_iter().any(|input| input.address.max(own.address) < end(&input).min(end(own))) {
            true => Err(Error::invalid("out overlaps an input: give it memory of its own")),
            false => Ok(()),
        }
    }

    pub fn view_mut<E: Typed>(&mut self) -> Result<ViewMut<'_, E>> {
        let array = &self.0;
        // SAFETY: `start` checked the type and the alignment, and the caller of `new` vouched that the array is
        // writable and outlives the view.
        Ok(match (array.start::<E>()?, array.gpu) {
            (start, None) => unsafe { slice::from_raw_parts_mut(start, array.len()) }.into(),
            (_, Some(_)) => unsafe { ViewMut::from_device_address(array.address as u64, array.len()) },
        })
    }
}
