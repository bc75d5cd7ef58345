//! The halves of an [`Engine`](crate::engine::Engine), and the array formulas, as the other operators
//! ask them of a device. Arrays are the device's own, and their lengths have been checked.

use num_complex::Complex;

use crate::engine::{Coordinates, Multipliers, Sink, Source};
use crate::error::Result;
use crate::spec::Spec;

/// Between values, `[vector][point]`, and grids, `[vector][set][cell]`. A call takes at least one
/// vector, and at most the spec's vectors in flight. Points and weights may be on the host.
pub trait Gridding<T>: Send + Sync {
    /// Drops the weights. An error changes nothing.
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()>;

    /// Interpolation multiplies by them, and spreading by their conjugates.
    fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()>;

    fn spread(&mut self, values: Source<Complex<T>>, grids: Sink<Complex<T>>, vectors: usize) -> Result<()>;

    fn interpolate(&self, grids: Source<Complex<T>>, values: Sink<Complex<T>>, vectors: usize) -> Result<()>;
}

/// The FFT of type 2 and that of type 1, with no deconvolution. `modes` are those of the whole batch,
/// and `grids` those of its vectors `chunk`. Chunks come in order.
pub trait PaddedFft<T>: Send + Sync {
    /// As [`Engine::set_mode_weights`](crate::engine::Engine::set_mode_weights).
    fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()>;

    fn to_grids(&self, modes: Source<Complex<T>>, grids: Sink<Complex<T>>, chunk: Chunk) -> Result<()>;

    /// Spoils the grids.
    fn to_modes(&self, grids: Sink<Complex<T>>, modes: Sink<Complex<T>>, chunk: Chunk) -> Result<()>;
}

/// Consecutive vectors of a batch.
pub type Chunk = std::ops::Range<usize>;

/// Cuts a batch into chunks of at most `size` vectors.
pub fn chunks(vectors: usize, size: usize) -> impl Iterator<Item = Chunk> {
    (0..vectors).step_by(size).map(move |first| first..vectors.min(first + size))
}

/// The elements of a chunk, in an array with `len` of them for each vector.
pub fn elements(chunk: &Chunk, len: usize) -> std::ops::Range<usize> {
    chunk.start * len..chunk.end * len
}

/// The arrays of one formula, as the bytes of its own element types.
pub struct Operands<'a> {
    pub first: Source<'a, u8>,
    pub second: Source<'a, u8>,
    pub output: Sink<'a, u8>,
    /// The length of the output's rows.
    pub columns: usize,
}
