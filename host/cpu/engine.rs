//! Types 1 and 2, as a [`Gridder`] and a [`Fourier`] round the fine grids.

use std::time::Instant;

use num_complex::Complex;

use super::fourier::{Batch, Fourier};
use super::gridder::Gridder;
use super::memory::Array;
use super::simd::Scalar;
use super::threads::chunk;
use super::weights::Weights;
use super::{Threads, readable, writable};
use crate::engine::{Coordinates, Engine, Multipliers, Sink, Source, StageTimes};
use crate::error::Result;
use crate::host_memory;
use crate::spec::Spec;

struct CpuEngine<T> {
    threads: Threads,
    gridder: Gridder<T>,
    fourier: Fourier<T>,
    /// `[vector in flight][set][cell]`.
    grids: Array<Complex<T>>,
    vectors_in_flight: usize,
    sets: usize,
    mode_weights: Option<Weights<T>>,
}

pub fn engine<T: Scalar>(threads: &Threads, spec: &Spec) -> Result<Box<dyn Engine<T>>> {
    host_memory::ensure_available(spec.footprint.bytes)?;
    let (vectors_in_flight, sets) = (spec.footprint.vectors_in_flight, spec.request.sets);
    let cells = spec.grid.iter().chain([&sets]).fold(vectors_in_flight, |cells, &n| cells.saturating_mul(n));
    Ok(Box::new(CpuEngine {
        grids: Array::zeroed(cells)?,
        threads: threads.clone(),
        gridder: Gridder::new(threads, &spec.grid, &spec.kernel),
        fourier: Fourier::deconvolving(threads, spec)?,
        vectors_in_flight,
        sets,
        mode_weights: None,
    }))
}

impl<T: Scalar> CpuEngine<T> {
    /// Calls `transform` on as many vectors at a time as there are grids for, all in one hand-off to
    /// the threads. It gets the range of their values, and their grids.
    fn in_chunks(
        &mut self,
        vectors: usize,
        transform: &mut (dyn FnMut(Chunk<T>, &mut StageTimes) + Send),
        times: Option<&mut StageTimes>,
    ) {
        let Self { gridder, fourier, grids, .. } = self;
        let (points, cells) = (gridder.points(), grids.len() / self.vectors_in_flight);
        let seconds = gridder.seconds().max(fourier.seconds() * self.sets as f64);
        let mut unwanted = StageTimes::default();
        let times = times.unwrap_or(&mut unwanted);
        self.threads.run(seconds * vectors.min(self.vectors_in_flight) as f64, |_| {
            for index in 0..vectors.div_ceil(self.vectors_in_flight) {
                let range = chunk(index, self.vectors_in_flight, vectors);
                let batch =
                    Batch { first: range.start, sets: self.sets, weights: self.mode_weights.as_ref() };
                let (values, grids) =
                    (range.start * points..range.end * points, &mut grids[..range.len() * cells]);
                transform(Chunk { gridder, fourier, batch, values, grids }, times);
            }
        });
    }
}

struct Chunk<'a, T> {
    gridder: &'a Gridder<T>,
    fourier: &'a Fourier<T>,
    batch: Batch<'a, T>,
    values: std::ops::Range<usize>,
    grids: &'a mut [Complex<T>],
}

fn timed(stage: impl FnOnce()) -> std::time::Duration {
    let start = Instant::now();
    stage();
    start.elapsed()
}

impl<T: Scalar> Engine<T> for CpuEngine<T> {
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        self.gridder.set_points(points, spec.longest_sum)
    }

    fn set_point_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        self.gridder.set_weights(weights)
    }

    fn set_mode_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        self.mode_weights =
            weights.map(|weights| Weights::copy(&self.threads, weights, |place| place)).transpose()?;
        Ok(())
    }

    fn mode_weights(&self) -> Option<Multipliers<'_, T>> {
        self.mode_weights.as_ref().map(Weights::as_multipliers)
    }

    fn type1(
        &mut self,
        values: Source<Complex<T>>,
        modes: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()> {
        let (values, modes) = (readable(values)?, writable(modes)?);
        let mut transform = |chunk: Chunk<T>, times: &mut StageTimes| {
            times.gridding += timed(|| chunk.gridder.spread(&values[chunk.values], chunk.grids));
            times.fourier += timed(|| chunk.fourier.to_modes(chunk.grids, modes, chunk.batch));
        };
        self.in_chunks(vectors, &mut transform, times);
        Ok(())
    }

    fn type2(
        &mut self,
        modes: Source<Complex<T>>,
        values: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()> {
        let (modes, values) = (readable(modes)?, writable(values)?);
        let mut transform = |chunk: Chunk<T>, times: &mut StageTimes| {
            times.fourier += timed(|| chunk.fourier.to_grids(modes, chunk.grids, chunk.batch));
            times.gridding += timed(|| chunk.gridder.interpolate(chunk.grids, &mut values[chunk.values]));
        };
        self.in_chunks(vectors, &mut transform, times);
        Ok(())
    }
}
