//! Types 1 and 2: a gridder and a Fourier stage round the grids in flight.

use num_complex::Complex;
use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::FixedPoint;

use super::direct::Direct;
use super::fourier::{Chunk, Fourier};
use super::gridder::Gridder;
use super::launch::{Real, global, sink, source, timed};
use crate::cuda::{Memory, Stream};
use crate::engine::{Coordinates, Engine, Multipliers, Sink, Source, StageTimes};
use crate::error::Result;
use crate::spec::Spec;

struct Transform<T> {
    stream: Stream,
    gridder: Gridder<T>,
    fourier: Fourier<T>,
    grids: Memory,
    vectors_in_flight: usize,
}

pub fn engine<T: Real>(stream: &Stream, spec: &Spec) -> Result<Box<dyn Engine<T>>> {
    if spec.footprint.is_direct {
        return Ok(Box::new(Direct::new(stream, spec)?));
    }
    stream.ensure_available(spec.footprint.bytes)?;
    let vectors_in_flight = spec.footprint.vectors_in_flight;
    let cells = vectors_in_flight * spec.request.sets * spec.grid.iter().product::<usize>();
    Ok(Box::new(Transform {
        grids: stream.alloc(cells * size_of::<[T; 2]>())?,
        gridder: Gridder::new(stream, spec)?,
        fourier: Fourier::new(stream, spec)?,
        stream: stream.clone(),
        vectors_in_flight,
    }))
}

impl<T: Real> Transform<T> {
    fn chunks(&self, modes: Global<[T; 2]>, vectors: usize) -> impl Iterator<Item = Chunk<T>> + use<T> {
        let (grids, in_flight) = (global(&self.grids), self.vectors_in_flight);
        (0..vectors).step_by(in_flight).map(move |first_vector| Chunk {
            modes,
            grids,
            fixed: FixedPoint::UNUSED,
            first_vector,
            vectors: in_flight.min(vectors - first_vector),
        })
    }
}

impl<T: Real> Engine<T> for Transform<T> {
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        self.gridder.set_points(spec, points)
    }

    fn set_point_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        self.gridder.set_weights(weights)
    }

    fn set_mode_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        self.fourier.set_weights(weights)
    }

    fn mode_weights(&self) -> Option<Multipliers<'_, T>> {
        self.fourier.weights()
    }

    fn type1(
        &mut self,
        values: Source<Complex<T>>,
        modes: Sink<Complex<T>>,
        vectors: usize,
        mut times: Option<&mut StageTimes>,
    ) -> Result<()> {
        let values = source(values)?.0;
        for chunk in self.chunks(sink(modes)?.0, vectors) {
            let values = values.at(chunk.first_vector * self.gridder.point_count());
            let fixed = timed(&self.stream, times.as_mut().map(|times| &mut times.gridding), || {
                if self.fourier.reads_fixed_point() {
                    self.gridder.spread_unconverted(values, chunk.grids, chunk.vectors)
                } else {
                    self.gridder.spread(values, chunk.grids, chunk.vectors).map(|()| FixedPoint::UNUSED)
                }
            })?;
            timed(&self.stream, times.as_mut().map(|times| &mut times.fourier), || {
                self.fourier.to_modes(Chunk { fixed, ..chunk })
            })?;
        }
        Ok(())
    }

    fn type2(
        &mut self,
        modes: Source<Complex<T>>,
        values: Sink<Complex<T>>,
        vectors: usize,
        mut times: Option<&mut StageTimes>,
    ) -> Result<()> {
        let values = sink(values)?.0;
        for chunk in self.chunks(source(modes)?.0, vectors) {
            let values = values.at(chunk.first_vector * self.gridder.point_count());
            timed(&self.stream, times.as_mut().map(|times| &mut times.fourier), || {
                self.fourier.to_grids(chunk)
            })?;
            timed(&self.stream, times.as_mut().map(|times| &mut times.gridding), || {
                self.gridder.interpolate(chunk.grids, values, chunk.vectors)
            })?;
        }
        Ok(())
    }
}
