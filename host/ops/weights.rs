//! An operator's own copies of weights, and real arrays as complex.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::vector::{Pick, Promote};

use super::{Precise, chunks};
use crate::backend::{Executor, Numbers, NumbersMut, OwnedNumbers, Sink, Source};
use crate::error::{Error, Result};

/// Weights that handles share.
pub type Kept<T> = Option<Arc<OwnedNumbers<T>>>;

pub fn numbers<T>(kept: &Kept<T>) -> Option<Numbers<'_, T>> {
    kept.as_deref().map(OwnedNumbers::numbers)
}

/// The maps of each item of a minibatch. The vectors of a batch take the items in turn.
#[derive(Clone)]
pub struct ItemMaps<T>(pub Vec<Kept<T>>);

impl<T> ItemMaps<T> {
    pub fn items(&self) -> usize {
        self.0.len()
    }

    /// The first item's maps. All items' maps have the same length and type, so these stand for any.
    pub fn first(&self) -> Option<Numbers<'_, T>> {
        numbers(&self.0[0])
    }

    /// Cuts so many vectors, which start at vector `first` of the batch, into runs that share their maps.
    pub fn runs(&self, first: usize, vectors: usize) -> impl Iterator<Item = (Range<usize>, &Kept<T>)> {
        let together = if self.items() == 1 { vectors.max(1) } else { 1 };
        chunks(vectors, together).map(move |run| (run.clone(), &self.0[(first + run.start) % self.items()]))
    }
}

/// A copy on the device. The weights may be on the host.
pub fn keep<T: Precise>(exec: &Executor<T>, weights: Numbers<T>) -> Result<OwnedNumbers<T>> {
    match weights {
        Numbers::Real(source) => exec.queue.duplicate(source).map(OwnedNumbers::Real),
        Numbers::Complex(source) => exec.queue.duplicate(source).map(OwnedNumbers::Complex),
    }
}

pub fn check_finite<T: Precise>(exec: &Executor<T>, name: &'static str, weights: Numbers<T>) -> Result<()> {
    let bounds = exec.bounds(weights.reals(), 1, f64::MIN)?[0];
    match bounds.first_invalid {
        Some(part) => {
            Err(Error::InvalidWeight { name, index: part / weights.parts(), requirement: "finite" })
        }
        None => Ok(()),
    }
}

/// Calls `work` on the numbers, or on a complex copy if they are real.
pub fn as_complex<T: Precise>(
    exec: &Executor<T>,
    given: Numbers<T>,
    work: impl FnOnce(Source<Complex<T>>) -> Result<()>,
) -> Result<()> {
    match given {
        Numbers::Complex(source) => work(source),
        Numbers::Real(source) => {
            let mut promoted = exec.queue.array::<Complex<T>>(source.len())?;
            exec.map(promoted.sink().pairs(), Promote::<T>::default(), source)?;
            work(promoted.source())
        }
    }
}

/// Has `work` fill the numbers, or a complex array of which they get the real part.
pub fn through_complex<T: Precise>(
    exec: &Executor<T>,
    given: NumbersMut<T>,
    work: impl FnOnce(Sink<Complex<T>>) -> Result<()>,
) -> Result<()> {
    match given {
        NumbersMut::Complex(sink) => work(sink),
        NumbersMut::Real(sink) => {
            let mut whole = exec.queue.array::<Complex<T>>(sink.len())?;
            work(whole.sink())?;
            exec.map(sink, Pick::<T, T>::new(0, 2, 1.0), whole.source().cast::<T>())
        }
    }
}
