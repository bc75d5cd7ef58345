//! `Σₖ diag(bₖ) A Q diag(cₖ)`, where `A` is type 2, and its Toeplitz form.

pub mod coupled;
mod encoding;
pub mod off_resonance;
mod ramp;
mod spectrum;

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::low_rank::{Collapse, Expand};

pub use self::encoding::{Encoding, Layout};
use super::{Precise, elements};
use crate::backend::{Array, Executor, Sink, Source};
use crate::error::Result;

#[derive(Clone)]
pub struct Terms<T> {
    pub count: usize,
    pub point_maps: Maps<T>,
    /// The maps on the modes. Without them, each term has modes of its own.
    pub mode_maps: Option<Maps<T>>,
    /// Whether the maps on the points are real.
    pub is_real: bool,
}

/// One array of multipliers for each term.
#[derive(Clone)]
pub struct Maps<T> {
    /// `[term][element]`.
    pub array: Arc<Array<Complex<T>>>,
    pub len: usize,
}

/// Whether a product is that of the operator, or of its adjoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Plain,
    Conjugate,
}

impl<T> Terms<T> {
    /// The arrays of modes in one vector.
    pub fn images(&self) -> usize {
        if self.mode_maps.is_some() { 1 } else { self.count }
    }
}

impl<T: Precise> Maps<T> {
    /// `output[term][row] = map[term] · input[row]`, for these terms.
    fn expand(
        &self,
        exec: &Executor<T>,
        (terms, side): (&Range<usize>, Side),
        input: Source<Complex<T>>,
        output: Sink<Complex<T>>,
    ) -> Result<()> {
        let rows = input.len() / self.len.max(1);
        let conjugates = side == Side::Conjugate;
        let expand = Expand::<T> { rows, columns: self.len, conjugates, element: PhantomData };
        exec.fill((output.pairs(), self.len), expand, (self.of(terms), input.pairs()))
    }

    /// `output[row] = Σ map[term] · input[term][row]`. Any terms but the first add to the output.
    fn collapse(
        &self,
        exec: &Executor<T>,
        (terms, side): (&Range<usize>, Side),
        input: Source<Complex<T>>,
        output: Sink<Complex<T>>,
    ) -> Result<()> {
        let collapse = Collapse::<T> {
            terms: terms.len(),
            rows: output.len() / self.len.max(1),
            columns: self.len,
            conjugates: side == Side::Conjugate,
            continues: terms.start > 0,
            element: PhantomData,
        };
        exec.fill((output.pairs(), self.len), collapse, (self.of(terms), input.pairs()))
    }

    fn of(&self, terms: &Range<usize>) -> Source<'_, [T; 2]> {
        self.array.source().part(elements(terms, self.len)).pairs()
    }
}
