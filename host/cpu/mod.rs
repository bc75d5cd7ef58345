//! The stages on rayon and SIMD.
//!
//! The order of every sum depends on the points and the grid alone, so results have the same bits
//! at any thread count and batch size.

mod cost;
mod engine;
pub mod formula;
pub mod fourier;
pub mod gridder;
pub mod memory;
pub mod simd;
pub mod stages;
#[cfg(test)]
mod tests;
pub mod threads;
pub mod weights;

pub use engine::engine;
pub use threads::Threads;

use crate::engine::{Sink, Source};
use crate::error::{Error, Result};

/// The slice behind an input.
pub fn readable<E>(source: Source<'_, E>) -> Result<&[E]> {
    match source {
        Source::Host(slice) => Ok(slice),
        Source::Device(_) => Err(not_on_the_host()),
    }
}

/// The slice behind an output.
pub fn writable<E>(sink: Sink<'_, E>) -> Result<&mut [E]> {
    match sink {
        Sink::Host(slice) => Ok(slice),
        Sink::Device(_) => Err(not_on_the_host()),
    }
}

fn not_on_the_host() -> Error {
    Error::WrongDevice { name: "an array", found: "a GPU".into(), expected: "cpu".into() }
}
