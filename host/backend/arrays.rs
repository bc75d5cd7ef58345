//! Arrays on the host or on a GPU: borrowed to read, borrowed to write, and owned.

use std::ops::Range;

use bytemuck::Pod;
use num_complex::Complex;
#[cfg(gpu)]
use rustnufft_shared::device::Global;

use super::cpu;
#[cfg(gpu)]
use super::gpu::cuda::Memory;
use crate::error::{Error, Result};

/// What an array can hold.
pub trait Plain: Pod + Send + Sync {}

impl<E: Pod + Send + Sync> Plain for E {}

/// `len` elements at an address on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub address: u64,
    pub len: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Source<'a, E> {
    Host(&'a [E]),
    Gpu(Span),
}

#[derive(Debug)]
pub enum Sink<'a, E> {
    Host(&'a mut [E]),
    Gpu(Span),
}

/// An owned array. Unlike a [`Buffer`](crate::Buffer), it holds any plain data, and starts with unspecified contents.
#[derive(Debug)]
pub enum Array<E> {
    Host(cpu::memory::Array<E>),
    #[cfg(gpu)]
    Gpu(Memory<E>),
}

impl Span {
    fn part<E>(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self {
            address: self.address.wrapping_add(range.start.wrapping_mul(size_of::<E>()) as u64),
            len: range.len(),
        }
    }

    fn split<Whole, Part>(self) -> Self {
        const { assert!(size_of::<Whole>().is_multiple_of(size_of::<Part>())) };
        Self { len: self.len * (size_of::<Whole>() / size_of::<Part>()), ..self }
    }
}

impl<'a, E> Source<'a, E> {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(slice) => slice.len(),
            Self::Gpu(span) => span.len,
        }
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        match *self {
            Self::Host(slice) => Self::Host(&slice[range]),
            Self::Gpu(span) => Self::Gpu(span.part::<E>(range)),
        }
    }

    /// The same bytes as elements that are no larger, so that they are aligned on a GPU too.
    pub fn cast<Part: Pod>(self) -> Source<'a, Part>
    where
        E: Pod,
    {
        match self {
            Self::Host(slice) => Source::Host(bytemuck::cast_slice(slice)),
            Self::Gpu(span) => Source::Gpu(span.split::<E, Part>()),
        }
    }

    /// The array's address, if it is on a GPU.
    pub fn address(&self) -> Option<u64> {
        match self {
            Self::Host(_) => None,
            Self::Gpu(span) => Some(span.address),
        }
    }

    pub fn host(self) -> Result<&'a [E]> {
        match self {
            Self::Host(slice) => Ok(slice),
            Self::Gpu(_) => Err(misplaced("a GPU", "the host")),
        }
    }

    #[cfg(gpu)]
    pub fn global(self) -> Result<Global<E>> {
        match self {
            Self::Gpu(span) => Ok(Global::new(span.address)),
            Self::Host([]) => Ok(Global::NULL),
            Self::Host(_) => Err(misplaced("the host", "a GPU")),
        }
    }
}

impl<'a, E> Sink<'a, E> {
    pub fn len(&self) -> usize {
        self.as_source().len()
    }

    pub fn as_source(&self) -> Source<'_, E> {
        match self {
            Self::Host(slice) => Source::Host(slice),
            Self::Gpu(span) => Source::Gpu(*span),
        }
    }

    pub fn into_source(self) -> Source<'a, E> {
        match self {
            Self::Host(slice) => Source::Host(slice),
            Self::Gpu(span) => Source::Gpu(span),
        }
    }

    pub fn reborrow(&mut self) -> Sink<'_, E> {
        match self {
            Self::Host(slice) => Sink::Host(slice),
            Self::Gpu(span) => Sink::Gpu(*span),
        }
    }

    pub fn part(&mut self, range: Range<usize>) -> Sink<'_, E> {
        self.reborrow().into_part(range)
    }

    pub fn into_part(self, range: Range<usize>) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&mut slice[range]),
            Self::Gpu(span) => Self::Gpu(span.part::<E>(range)),
        }
    }

    pub fn split_at(self, middle: usize) -> (Self, Self) {
        match self {
            Self::Host(slice) => {
                let (first, second) = slice.split_at_mut(middle);
                (Self::Host(first), Self::Host(second))
            }
            Self::Gpu(span) => {
                (Self::Gpu(span.part::<E>(0..middle)), Self::Gpu(span.part::<E>(middle..span.len)))
            }
        }
    }

    /// See [`Source::cast`].
    pub fn cast<Part: Pod>(self) -> Sink<'a, Part>
    where
        E: Pod,
    {
        match self {
            Self::Host(slice) => Sink::Host(bytemuck::cast_slice_mut(slice)),
            Self::Gpu(span) => Sink::Gpu(span.split::<E, Part>()),
        }
    }

    pub fn host(self) -> Result<&'a mut [E]> {
        match self {
            Self::Host(slice) => Ok(slice),
            Self::Gpu(_) => Err(misplaced("a GPU", "the host")),
        }
    }

    #[cfg(gpu)]
    pub fn global(self) -> Result<Global<E>> {
        self.as_source().global()
    }
}

/// Formulas and kernels hold a complex number as a pair.
impl<'a, T: Pod> Source<'a, Complex<T>> {
    pub fn pairs(self) -> Source<'a, [T; 2]> {
        self.cast()
    }
}

impl<'a, T: Pod> Sink<'a, Complex<T>> {
    pub fn pairs(self) -> Sink<'a, [T; 2]> {
        self.cast()
    }
}

impl<E> Array<E> {
    pub fn len(&self) -> usize {
        self.source().len()
    }

    pub fn source(&self) -> Source<'_, E> {
        match self {
            Self::Host(array) => Source::Host(array),
            #[cfg(gpu)]
            Self::Gpu(memory) => Source::Gpu(memory.span()),
        }
    }

    pub fn sink(&mut self) -> Sink<'_, E> {
        match self {
            Self::Host(array) => Sink::Host(array),
            #[cfg(gpu)]
            Self::Gpu(memory) => Sink::Gpu(memory.span()),
        }
    }

    /// The first `len` elements.
    pub fn start(&self, len: usize) -> Source<'_, E> {
        self.source().part(0..len)
    }

    pub fn start_mut(&mut self, len: usize) -> Sink<'_, E> {
        self.sink().into_part(0..len)
    }
}

fn misplaced(found: &str, expected: &str) -> Error {
    Error::WrongDevice { name: "an array", found: found.into(), expected: expected.into() }
}
