//! The operators, each written once over the [`backend`](crate::backend)'s stages and formulas.
//!
//! They take arrays that are on their device and whose lengths have been checked.

pub mod chunked;
mod coordinates;
pub mod density;
pub mod gradient;
pub mod low_rank;
pub mod model;
pub mod normal;
pub mod periodogram;
mod reduce;
pub mod round_trip;
pub mod selection;
pub mod solve;
pub mod spreading;
pub mod squeeze;
pub mod toeplitz;
mod transform;
pub mod type3;
pub mod weights;
pub mod wide_field;

use std::ops::Range;

pub use self::transform::Transform;
use crate::backend::Plain;

/// What the operators need of a precision. The arithmetic is the backend's.
pub trait Precise: Plain + Default {}

impl<T: Plain + Default> Precise for T {}

/// Cuts a batch into runs of at most `size` vectors.
pub fn chunks(vectors: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..vectors).step_by(size).map(move |first| first..vectors.min(first + size))
}

/// The elements of some vectors, in an array with `len` of them for each.
pub fn elements(vectors: &Range<usize>, len: usize) -> Range<usize> {
    vectors.start * len..vectors.end * len
}
