//! Arrays that are real or complex, as weights, values and modes may be.

use std::ops::Range;

use num_complex::Complex;

use super::{Array, Plain, Queue, Sink, Source};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub enum Numbers<'a, T> {
    Real(Source<'a, T>),
    Complex(Source<'a, Complex<T>>),
}

/// A real or a complex array to write. A real one takes the real part of what is written.
#[derive(Debug)]
pub enum NumbersMut<'a, T> {
    Real(Sink<'a, T>),
    Complex(Sink<'a, Complex<T>>),
}

#[derive(Debug)]
pub enum OwnedNumbers<T> {
    Real(Array<T>),
    Complex(Array<Complex<T>>),
}

impl<'a, T: Plain> Numbers<'a, T> {
    pub fn len(&self) -> usize {
        self.reals().len() / self.parts()
    }

    /// The real numbers in each element.
    pub fn parts(&self) -> usize {
        if self.is_real() { 1 } else { 2 }
    }

    pub fn is_real(&self) -> bool {
        matches!(self, Self::Real(_))
    }

    pub fn reals(self) -> Source<'a, T> {
        match self {
            Self::Real(source) => source,
            Self::Complex(source) => source.cast(),
        }
    }

    pub fn part(self, range: Range<usize>) -> Self {
        match self {
            Self::Real(source) => Self::Real(source.part(range)),
            Self::Complex(source) => Self::Complex(source.part(range)),
        }
    }
}

impl<T: Plain> NumbersMut<'_, T> {
    pub fn len(&self) -> usize {
        self.as_numbers().len()
    }

    pub fn as_numbers(&self) -> Numbers<'_, T> {
        match self {
            Self::Real(sink) => Numbers::Real(sink.as_source()),
            Self::Complex(sink) => Numbers::Complex(sink.as_source()),
        }
    }

    pub fn part(&mut self, range: Range<usize>) -> NumbersMut<'_, T> {
        match self {
            Self::Real(sink) => NumbersMut::Real(sink.part(range)),
            Self::Complex(sink) => NumbersMut::Complex(sink.part(range)),
        }
    }

    pub fn reborrow(&mut self) -> NumbersMut<'_, T> {
        self.part(0..self.len())
    }
}

impl<T> OwnedNumbers<T> {
    pub fn numbers_mut(&mut self) -> NumbersMut<'_, T> {
        match self {
            Self::Real(array) => NumbersMut::Real(array.sink()),
            Self::Complex(array) => NumbersMut::Complex(array.sink()),
        }
    }

    pub fn numbers(&self) -> Numbers<'_, T> {
        match self {
            Self::Real(array) => Numbers::Real(array.source()),
            Self::Complex(array) => Numbers::Complex(array.source()),
        }
    }
}

impl<T: Plain> OwnedNumbers<T> {
    pub fn reals_mut(&mut self) -> Sink<'_, T> {
        match self {
            Self::Real(array) => array.sink(),
            Self::Complex(array) => array.sink().cast(),
        }
    }
}

impl Queue {
    /// [`reading`](Self::reading) for numbers of either type.
    pub fn reading_numbers<T: Plain>(
        &self,
        numbers: Numbers<T>,
        work: impl FnOnce(Numbers<T>) -> Result<()>,
    ) -> Result<()> {
        match numbers {
            Numbers::Real(source) => self.reading(source, |source| work(Numbers::Real(source))),
            Numbers::Complex(source) => self.reading(source, |source| work(Numbers::Complex(source))),
        }
    }

    /// [`writing`](Self::writing) for numbers of either type.
    pub fn writing_numbers<T: Plain>(
        &self,
        numbers: NumbersMut<T>,
        work: impl FnOnce(NumbersMut<T>) -> Result<()>,
    ) -> Result<()> {
        match numbers {
            NumbersMut::Real(sink) => self.writing(sink, |sink| work(NumbersMut::Real(sink))),
            NumbersMut::Complex(sink) => self.writing(sink, |sink| work(NumbersMut::Complex(sink))),
        }
    }
}

impl<'a, T> From<Source<'a, T>> for Numbers<'a, T> {
    fn from(source: Source<'a, T>) -> Self {
        Self::Real(source)
    }
}

impl<'a, T> From<Source<'a, Complex<T>>> for Numbers<'a, T> {
    fn from(source: Source<'a, Complex<T>>) -> Self {
        Self::Complex(source)
    }
}

impl<'a, T> From<Sink<'a, T>> for NumbersMut<'a, T> {
    fn from(sink: Sink<'a, T>) -> Self {
        Self::Real(sink)
    }
}

impl<'a, T> From<Sink<'a, Complex<T>>> for NumbersMut<'a, T> {
    fn from(sink: Sink<'a, Complex<T>>) -> Self {
        Self::Complex(sink)
    }
}
