//! Serves host arrays to an engine that takes only the GPU's.
#![allow(unsafe_code)]

mod conveyor;

use bytemuck::{Pod, cast_slice};
use num_complex::Complex;

pub use self::conveyor::Conveyor;
use crate::cuda::{Memory, Stream};
use crate::engine::{Axes, Axis, Coordinates, DeviceSpan, Engine, Multipliers, Sink, Source, StageTimes};
use crate::error::Result;
use crate::spec::Spec;

struct Staging<T> {
    engine: Box<dyn Engine<T>>,
    conveyor: Conveyor,
    modes: usize,
    maps: usize,
}

/// Builds an engine on a stream that can later be exchanged under it, and wraps it.
pub fn wrap<T: Pod>(
    stream: &Stream,
    spec: &Spec,
    build: impl FnOnce(&Stream, &Spec) -> Result<Box<dyn Engine<T>>>,
) -> Result<Box<dyn Engine<T>>> {
    let stream = stream.detached()?;
    let engine = build(&stream, spec)?;
    let conveyor = Conveyor::new(stream, spare_bytes(spec));
    Ok(Box::new(Staging { engine, conveyor, modes: spec.request.modes.iter().product(), maps: 1 }))
}

fn spare_bytes(spec: &Spec) -> usize {
    spec.request.memory_limit.saturating_sub(spec.footprint.bytes)
}

impl<T: Pod> Engine<T> for Staging<T> {
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        let mut copies = Copies::new(&self.conveyor.stream);
        self.engine.set_points(spec, &copies.of_points(points)?)?;
        drop(copies);
        self.conveyor.set_spare_bytes(spare_bytes(spec));
        Ok(())
    }

    fn set_point_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        let mut copies = Copies::new(&self.conveyor.stream);
        self.engine.set_point_weights(copies.of_weights(weights)?)
    }

    fn set_mode_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        let mut copies = Copies::new(&self.conveyor.stream);
        self.engine.set_mode_weights(copies.of_weights(weights)?)?;
        self.maps = match weights {
            None => 1,
            Some(Multipliers::Real(weights)) => weights.len() / self.modes,
            Some(Multipliers::Complex(weights)) => weights.len() / self.modes,
        };
        Ok(())
    }

    fn mode_weights(&self) -> Option<Multipliers<'_, T>> {
        self.engine.mode_weights()
    }

    fn set_stream(&mut self, stream: &Stream) -> Result<()> {
        self.conveyor.stream.redirect(stream)
    }

    fn type1(
        &mut self,
        values: Source<Complex<T>>,
        modes: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()> {
        self.conveyor.run(values, modes, vectors / self.maps, times, |values, modes, groups, times| {
            self.engine.type1(Source::Device(values), Sink::Device(modes), groups * self.maps, times)
        })
    }

    fn type2(
        &mut self,
        modes: Source<Complex<T>>,
        values: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()> {
        self.conveyor.run(modes, values, vectors / self.maps, times, |modes, values, groups, times| {
            self.engine.type2(Source::Device(modes), Sink::Device(values), groups * self.maps, times)
        })
    }
}

/// Host arrays copied to the GPU for one call. Dropping them waits for the work that reads them.
pub struct Copies<'a> {
    stream: &'a Stream,
    /// With the host's address and size, since interleaved axes share one array.
    made: Vec<((usize, usize), Memory)>,
}

impl<'a> Copies<'a> {
    pub fn new(stream: &'a Stream) -> Self {
        Self { stream, made: Vec::new() }
    }

    /// The array on the GPU, where it may be already.
    pub fn of<E: Pod>(&mut self, source: Source<E>) -> Result<DeviceSpan> {
        let slice = match source {
            Source::Device(span) => return Ok(span),
            Source::Host(slice) => slice,
        };
        let key = (slice.as_ptr().addr(), size_of_val(slice));
        let span = |memory: &Memory| DeviceSpan { address: memory.address(), len: slice.len() };
        if let Some((_, memory)) = self.made.iter().find(|(earlier, _)| *earlier == key) {
            return Ok(span(memory));
        }
        let memory = self.stream.alloc(size_of_val(slice))?;
        // SAFETY: the memory is new, and of this size.
        unsafe { self.stream.upload(memory.address(), cast_slice(slice)) }?;
        let copy = span(&memory);
        self.made.push((key, memory));
        Ok(copy)
    }

    pub fn of_points(&mut self, points: &Coordinates) -> Result<Coordinates<'static>> {
        let axes = match &points.axes {
            Axes::Single(axes) => Axes::Single(self.of_axes(axes)?),
            Axes::Double(axes) => Axes::Double(self.of_axes(axes)?),
            Axes::Extended(axes) => Axes::Extended(self.of_axes(axes)?),
        };
        Ok(Coordinates { axes, set_bounds: points.set_bounds.clone() })
    }

    fn of_axes<C: Pod>(&mut self, axes: &[Axis<C>]) -> Result<Vec<Axis<'static, C>>> {
        let copy = |&Axis { data, first, stride }: &Axis<C>| {
            Ok(Axis { data: Source::Device(self.of(data)?), first, stride })
        };
        axes.iter().map(copy).collect()
    }

    pub fn of_weights<T: Pod>(
        &mut self,
        weights: Option<Multipliers<T>>,
    ) -> Result<Option<Multipliers<'static, T>>> {
        Ok(match weights {
            None => None,
            Some(Multipliers::Real(weights)) => Some(Multipliers::Real(Source::Device(self.of(weights)?))),
            Some(Multipliers::Complex(weights)) => {
                Some(Multipliers::Complex(Source::Device(self.of(weights)?)))
            }
        })
    }
}
