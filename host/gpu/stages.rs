//! The gridder and the FFT on their own.

use num_complex::Complex;
use rustnufft_shared::device::gridding::FixedPoint;

use super::fourier::{self, Fourier};
use super::gridder::Gridder;
use super::launch::{Real, sink, source};
use super::staging::Copies;
use crate::cuda::Stream;
use crate::engine::{Coordinates, Multipliers, Sink, Source};
use crate::error::Result;
use crate::spec::Spec;
use crate::stages::{Chunk, Gridding, PaddedFft};

/// A stage, and the stream that copies host arrays for it.
struct Staged<S>(S, Stream);

pub fn gridding<T: Real>(stream: &Stream, spec: &Spec) -> Result<Box<dyn Gridding<T>>> {
    Ok(Box::new(Staged(Gridder::new(stream, spec)?, stream.clone())))
}

impl<T: Real> Gridding<T> for Staged<Gridder<T>> {
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        let mut copies = Copies::new(&self.1);
        self.0.set_points(spec, &copies.of_points(points)?)
    }

    fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        let mut copies = Copies::new(&self.1);
        self.0.set_weights(copies.of_weights(weights)?)
    }

    fn spread(&mut self, values: Source<Complex<T>>, grids: Sink<Complex<T>>, vectors: usize) -> Result<()> {
        self.0.spread(source(values)?.0, sink(grids)?.0, vectors)
    }

    fn interpolate(&self, grids: Source<Complex<T>>, values: Sink<Complex<T>>, vectors: usize) -> Result<()> {
        self.0.interpolate(source(grids)?.0, sink(values)?.0, vectors)
    }
}

pub fn padded_fft<T: Real>(stream: &Stream, spec: &Spec) -> Result<Box<dyn PaddedFft<T>>> {
    let ones: Vec<_> = spec.request.modes.iter().map(|modes| vec![T::ONE; modes / 2 + 1]).collect();
    Ok(Box::new(Staged(Fourier::with_corrections(stream, spec, &ones)?, stream.clone())))
}

impl<T: Real> PaddedFft<T> for Staged<Fourier<T>> {
    fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        let mut copies = Copies::new(&self.1);
        self.0.set_weights(copies.of_weights(weights)?)
    }

    fn to_grids(&self, modes: Source<Complex<T>>, grids: Sink<Complex<T>>, chunk: Chunk) -> Result<()> {
        self.0.to_grids(in_flight(modes, grids, chunk)?)
    }

    fn to_modes(&self, grids: Sink<Complex<T>>, modes: Sink<Complex<T>>, chunk: Chunk) -> Result<()> {
        self.0.to_modes(in_flight(modes.as_source(), grids, chunk)?)
    }
}

fn in_flight<T>(
    modes: Source<Complex<T>>,
    grids: Sink<Complex<T>>,
    chunk: Chunk,
) -> Result<fourier::Chunk<T>> {
    let (modes, grids) = (source(modes)?.0, sink(grids)?.0);
    Ok(fourier::Chunk {
        modes,
        grids,
        fixed: FixedPoint::UNUSED,
        first_vector: chunk.start,
        vectors: chunk.len(),
    })
}
