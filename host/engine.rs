//! What the API asks of a device. Everything that reaches an engine has had its lengths checked.

use std::ops::Range;
use std::time::Duration;

use num_complex::Complex;

use crate::error::Result;
use crate::spec::Spec;

/// `len` elements at an address on the plan's GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceSpan {
    pub address: u64,
    pub len: usize,
}

/// An array to read. The CPU's engine gets only `Host`.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a, E> {
    Host(&'a [E]),
    Device(DeviceSpan),
}

/// An array to write. The CPU's engine gets only `Host`.
#[derive(Debug)]
pub enum Sink<'a, E> {
    Host(&'a mut [E]),
    Device(DeviceSpan),
}

impl DeviceSpan {
    fn part<E>(self, range: Range<usize>) -> Self {
        Self { address: self.address + (range.start * size_of::<E>()) as u64, len: range.len() }
    }
}

impl<'a, E> Source<'a, E> {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(slice) => slice.len(),
            Self::Device(span) => span.len,
        }
    }

    /// `range` lies within the array.
    pub fn part(&self, range: Range<usize>) -> Source<'a, E> {
        match *self {
            Self::Host(slice) => Self::Host(&slice[range]),
            Self::Device(span) => Self::Device(span.part::<E>(range)),
        }
    }
}

impl<E> Sink<'_, E> {
    pub fn len(&self) -> usize {
        self.as_source().len()
    }

    pub fn as_source(&self) -> Source<'_, E> {
        match self {
            Self::Host(slice) => Source::Host(slice),
            Self::Device(span) => Source::Device(*span),
        }
    }

    /// `range` lies within the array.
    pub fn part(&mut self, range: Range<usize>) -> Sink<'_, E> {
        match self {
            Self::Host(slice) => Sink::Host(&mut slice[range]),
            Self::Device(span) => Sink::Device(span.part::<E>(range)),
        }
    }
}

/// Point `j` has the coordinate `data[first + j * stride]` on this axis.
#[derive(Clone, Copy, Debug)]
pub struct Axis<'a, C> {
    pub data: Source<'a, C>,
    pub first: usize,
    pub stride: usize,
}

#[derive(Clone, Debug)]
pub enum Axes<'a> {
    Single(Vec<Axis<'a, f32>>),
    Double(Vec<Axis<'a, f64>>),
    /// Each coordinate is followed by a low part, below its own rounding error.
    Extended(Vec<Axis<'a, f64>>),
}

#[derive(Clone, Debug)]
pub struct Coordinates<'a> {
    pub axes: Axes<'a>,
    /// Set `s` has the points `set_bounds[s]..set_bounds[s + 1]`. There is at least one set.
    pub set_bounds: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Multipliers<'a, T> {
    Real(Source<'a, T>),
    Complex(Source<'a, Complex<T>>),
}

/// Where the time of one transform went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageTimes {
    /// Clearing the fine grid and spreading onto it, or interpolating from it.
    pub gridding: Duration,
    /// The FFT, with the padding or cropping and the deconvolution that are folded into it.
    pub fourier: Duration,
    /// Copies between the host and the GPU.
    pub transfer: Duration,
}

/// Types 1 and 2 on one device.
///
/// Values are laid out `[vector][point]`, and modes `[vector / maps][set][mode]`, where `maps` is
/// the number of arrays of mode weights, or 1. With point weights `P` and mode weights `Q`:
///
/// - type 2 is `values[v] = P · A (Q[v % maps] · modes[v / maps])`;
/// - type 1 is its exact adjoint, which conjugates both and sums over the maps.
///
/// A method that fails on its input, or for lack of memory, leaves the engine as it was.
pub trait Engine<T>: Send + Sync {
    /// Checks, folds and sorts the points, and drops the point weights. `spec` is that of these
    /// points, and shares an engine with the one that this engine was built for.
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()>;

    /// Checks and keeps one finite weight for each point.
    fn set_point_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()>;

    /// Checks and keeps one or more arrays of one finite weight for each mode.
    fn set_mode_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()>;

    /// The mode weights as they are kept, for handing to the engine that replaces this one.
    fn mode_weights(&self) -> Option<Multipliers<'_, T>>;

    /// Moves later work to another stream of the same GPU, after the work that is queued.
    #[cfg(feature = "cuda")]
    fn set_stream(&mut self, _stream: &crate::cuda::Stream) -> Result<()> {
        Ok(())
    }

    /// `vectors` counts the vectors of values, is a multiple of `maps`, and is not zero.
    /// Stage times, if wanted, are added to `times`.
    fn type1(
        &mut self,
        values: Source<Complex<T>>,
        modes: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()>;

    fn type2(
        &mut self,
        modes: Source<Complex<T>>,
        values: Sink<Complex<T>>,
        vectors: usize,
        times: Option<&mut StageTimes>,
    ) -> Result<()>;
}
