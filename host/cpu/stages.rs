//! The gridder and the FFT on their own.

use num_complex::Complex;

use super::fourier::{Batch, Fourier};
use super::gridder::Gridder;
use super::simd::Scalar;
use super::weights::Weights;
use super::{Threads, readable, writable};
use crate::engine::{Coordinates, Multipliers, Sink, Source};
use crate::error::Result;
use crate::spec::Spec;
use crate::stages::{Chunk, Gridding, PaddedFft};

pub fn gridding<T: Scalar>(threads: &Threads, spec: &Spec) -> Box<dyn Gridding<T>> {
    Box::new(Gridder::new(threads, &spec.grid, &spec.kernel))
}

impl<T: Scalar> Gridding<T> for Gridder<T> {
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        Gridder::set_points(self, points, spec.longest_sum)
    }

    fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        Gridder::set_weights(self, weights)
    }

    fn spread(&mut self, values: Source<Complex<T>>, grids: Sink<Complex<T>>, _: usize) -> Result<()> {
        Gridder::spread(self, readable(values)?, writable(grids)?);
        Ok(())
    }

    fn interpolate(&self, grids: Source<Complex<T>>, values: Sink<Complex<T>>, _: usize) -> Result<()> {
        Gridder::interpolate(self, readable(grids)?, writable(values)?);
        Ok(())
    }
}

struct WeightedFourier<T> {
    threads: Threads,
    fourier: Fourier<T>,
    sets: usize,
    weights: Option<Weights<T>>,
}

pub fn padded_fft<T: Scalar>(threads: &Threads, spec: &Spec) -> Result<Box<dyn PaddedFft<T>>> {
    let axes: Vec<_> = (0..spec.grid.len()).map(|axis| spec.mode_axis(axis)).collect();
    let fourier =
        Fourier::new(threads, &axes, spec.request.sign, &|_, _, factors| factors.fill(T::narrow(1.0)))?;
    Ok(Box::new(WeightedFourier {
        threads: threads.clone(),
        fourier,
        sets: spec.request.sets,
        weights: None,
    }))
}

impl<T> WeightedFourier<T> {
    fn batch(&self, chunk: Chunk) -> Batch<'_, T> {
        Batch { first: chunk.start, sets: self.sets, weights: self.weights.as_ref() }
    }
}

impl<T: Scalar> PaddedFft<T> for WeightedFourier<T> {
    fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        self.weights = weights.map(|given| Weights::copy(&self.threads, given, |place| place)).transpose()?;
        Ok(())
    }

    fn to_grids(&self, modes: Source<Complex<T>>, grids: Sink<Complex<T>>, chunk: Chunk) -> Result<()> {
        self.fourier.to_grids(readable(modes)?, writable(grids)?, self.batch(chunk));
        Ok(())
    }

    fn to_modes(&self, grids: Sink<Complex<T>>, modes: Sink<Complex<T>>, chunk: Chunk) -> Result<()> {
        self.fourier.to_modes(writable(grids)?, writable(modes)?, self.batch(chunk));
        Ok(())
    }
}
