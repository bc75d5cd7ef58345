//! What the operators beyond types 1 and 2 are built from, the same on every device.

mod array;
mod coordinates;
mod reduce;
mod toolkit;

use bytemuck::Pod;

pub use array::Array;
pub use coordinates::{Packed, extended};
pub use reduce::Levels;
pub use toolkit::{Evaluate, Toolkit, Tools};

use super::device::Backend;
use super::{Device, Real};
use crate::engine::{DeviceSpan, Engine, Sink, Source};
use crate::error::{Error, Result};
#[cfg(feature = "cuda")]
use crate::gpu::staging::Conveyor;
use crate::host_memory;
use crate::stages::Operands;

pub struct Workbench<T> {
    /// As the user named it.
    pub device: Device,
    /// On a stream that can be exchanged under the stages that hold it.
    own: Device,
    pub tools: Box<dyn Toolkit<T>>,
}

/// Serves an operator's host arrays to a GPU.
pub struct Porter {
    #[cfg(feature = "cuda")]
    conveyor: Option<Conveyor>,
}

/// The input that a formula does not have.
pub const NONE: Source<u8> = Source::Device(DeviceSpan { address: 0, len: 0 });

impl<T: Real> Workbench<T> {
    pub fn new(device: &Device) -> Result<Self> {
        let own = match &device.backend {
            Backend::Cpu(_) => device.clone(),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => Device::on_stream(stream.detached()?),
        };
        Ok(Self { device: device.clone(), tools: T::toolkit(&own), own })
    }

    /// See [`Plan::set_stream`](crate::Plan::set_stream). An engine has a stream of its own to move.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub fn set_stream(&mut self, device: &Device, engine: Option<&mut Box<dyn Engine<T>>>) -> Result<()> {
        self.device.ensure_can_move_to(device)?;
        #[cfg(feature = "cuda")]
        if let (Backend::Cuda(own), Backend::Cuda(stream)) = (&self.own.backend, &device.backend) {
            own.redirect(stream)?;
            engine.map_or(Ok(()), |engine| engine.set_stream(stream))?;
            self.device = device.clone();
        }
        Ok(())
    }

    /// `spare_bytes` is what the memory limit leaves for copies of host arrays.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub fn porter(&self, spare_bytes: usize) -> Porter {
        Porter {
            #[cfg(feature = "cuda")]
            conveyor: match &self.own.backend {
                Backend::Cpu(_) => None,
                Backend::Cuda(stream) => Some(Conveyor::new(stream.clone(), spare_bytes)),
            },
        }
    }

    /// Refuses early what many allocations together would not fit.
    pub fn ensure_available(&self, bytes: usize) -> Result<()> {
        match &self.own.backend {
            Backend::Cpu(_) => host_memory::ensure_available(bytes),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.ensure_available(bytes),
        }
    }

    pub fn array<E: Pod>(&self, len: usize) -> Result<Array<E>> {
        Array::new(&self.own, len)
    }

    /// Either array may be on the host. They have the same length.
    pub fn copy<E: Pod>(&self, from: Source<E>, to: Sink<E>) -> Result<()> {
        self.own.copy_admitted(from, to)
    }

    pub fn duplicate<E: Pod>(&self, source: Source<E>) -> Result<Array<E>> {
        let mut array = self.array(source.len())?;
        self.copy(source, array.sink()).map(|()| array)
    }

    /// Waits for the array.
    pub fn download<E: Pod>(&self, source: Source<E>) -> Result<Vec<E>> {
        let mut copy = host_memory::zeroed(source.len())?;
        self.copy(source, Sink::Host(&mut copy)).map(|()| copy)
    }

    fn must_copy<E>(&self, array: Source<E>) -> bool {
        matches!(array, Source::Host(_)) && self.own.cuda_ordinal().is_some()
    }

    /// Calls `work` on the array, or on a copy if the device cannot read it where it is.
    pub fn reading<E: Pod, R>(
        &self,
        array: Source<E>,
        work: impl FnOnce(Source<E>) -> Result<R>,
    ) -> Result<R> {
        if self.must_copy(array) { work(self.duplicate(array)?.source()) } else { work(array) }
    }

    /// Has `work` fill the array, by way of a copy if the device cannot write it where it is.
    pub fn writing<E: Pod>(&self, array: Sink<E>, work: impl FnOnce(Sink<E>) -> Result<()>) -> Result<()> {
        if !self.must_copy(array.as_source()) {
            return work(array);
        }
        let mut copy = self.array(array.len())?;
        work(copy.sink())?;
        self.copy(copy.source(), array)
    }

    /// Fills `output`, which has rows of `columns` elements, by a formula. The arrays are taken as the
    /// formula's own element types, so a complex number may stand for two reals.
    pub fn fill<F, A: Pod, B: Pod, O: Pod>(
        &self,
        (output, columns): (Sink<O>, usize),
        formula: F,
        (first, second): (Source<A>, Source<B>),
    ) -> Result<()>
    where
        dyn Toolkit<T>: Evaluate<F>,
    {
        let input = |bytes| match bytes {
            Source::Device(span) if span.len == 0 && self.own.cuda_ordinal().is_none() => Source::Host(&[]),
            _ => bytes,
        };
        let output = match output {
            _ if output.len() == 0 => return Ok(()),
            Sink::Host(slice) => Sink::Host(bytemuck::cast_slice_mut(slice)),
            Sink::Device(span) => Sink::Device(span_of_bytes::<O>(span)),
        };
        let operands = Operands { first: input(bytes(first)), second: input(bytes(second)), output, columns };
        Evaluate::<F>::evaluate(&*self.tools, &formula, operands)
    }

    /// [`fill`](Self::fill) for a formula that has one input and knows no rows.
    pub fn map<F, A: Pod, O: Pod>(&self, output: Sink<O>, formula: F, input: Source<A>) -> Result<()>
    where
        dyn Toolkit<T>: Evaluate<F>,
    {
        self.fill((output, usize::MAX), formula, (input, NONE))
    }
}

impl Porter {
    /// Calls `work` on arrays of the device that hold some of the batch's `vectors`, until all are done.
    pub fn run<E: Pod>(
        &mut self,
        input: Source<E>,
        output: Sink<E>,
        vectors: usize,
        mut work: impl FnMut(Source<E>, Sink<E>, usize) -> Result<()>,
    ) -> Result<()> {
        if vectors == 0 {
            return Ok(());
        }
        #[cfg(feature = "cuda")]
        if let Some(conveyor) = &mut self.conveyor {
            return conveyor.run(input, output, vectors, None, |input, output, vectors, _| {
                work(Source::Device(input), Sink::Device(output), vectors)
            });
        }
        work(input, output, vectors)
    }
}

fn bytes<E: Pod>(source: Source<'_, E>) -> Source<'_, u8> {
    match source {
        Source::Host(slice) => Source::Host(bytemuck::cast_slice(slice)),
        Source::Device(span) => Source::Device(span_of_bytes::<E>(span)),
    }
}

fn span_of_bytes<E>(span: DeviceSpan) -> DeviceSpan {
    DeviceSpan { len: span.len * size_of::<E>(), ..span }
}

/// An array's name, its length, and the elements that it needs for each vector.
pub type Batched = (&'static str, usize, usize);

/// The size of the batch that two arrays hold. It follows from the first, unless its vectors are empty.
pub fn count_vectors(arrays: [Batched; 2]) -> Result<usize> {
    let leader = arrays.iter().find(|(_, _, each)| *each > 0);
    let vectors = leader.map_or(0, |(_, len, each)| len / each);
    for (name, found, each) in arrays {
        if Some(found) != vectors.checked_mul(each) {
            let needed = match leader {
                Some((leader, ..)) if *leader != name => {
                    format!("{each} for each of the {vectors} vectors that {leader} holds")
                }
                _ => format!("{each} for each vector of the batch"),
            };
            return Err(Error::LengthMismatch { name, found, needed });
        }
    }
    Ok(vectors)
}
