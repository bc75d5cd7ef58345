//! An operator's own arrays, on its device.

use bytemuck::Pod;

use crate::api::Device;
use crate::api::device::Backend;
use crate::cpu;
use crate::engine::{Sink, Source};
use crate::error::Result;
#[cfg(feature = "cuda")]
use crate::{cuda, engine::DeviceSpan};

/// Unlike a [`Buffer`](crate::Buffer), it holds any plain data, starts with unspecified contents,
/// and is tied to no stream.
pub enum Array<E> {
    Host(cpu::memory::Array<E>),
    #[cfg(feature = "cuda")]
    Gpu(cuda::Memory),
}

impl<E: Pod> Array<E> {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        match &device.backend {
            Backend::Cpu(_) => cpu::memory::Array::zeroed(len).map(Self::Host),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.alloc(len.saturating_mul(size_of::<E>())).map(Self::Gpu),
        }
    }

    pub fn len(&self) -> usize {
        self.source().len()
    }

    pub fn source(&self) -> Source<'_, E> {
        match self {
            Self::Host(array) => Source::Host(array),
            #[cfg(feature = "cuda")]
            Self::Gpu(memory) => Source::Device(span::<E>(memory)),
        }
    }

    pub fn sink(&mut self) -> Sink<'_, E> {
        self.start_mut(self.len())
    }

    /// The first `len` elements.
    pub fn start(&self, len: usize) -> Source<'_, E> {
        self.source().part(0..len)
    }

    pub fn start_mut(&mut self, len: usize) -> Sink<'_, E> {
        match self {
            Self::Host(array) => Sink::Host(&mut array[..len]),
            #[cfg(feature = "cuda")]
            Self::Gpu(memory) => Sink::Device(DeviceSpan { len, ..span::<E>(memory) }),
        }
    }
}

#[cfg(feature = "cuda")]
fn span<E>(memory: &cuda::Memory) -> DeviceSpan {
    DeviceSpan { address: memory.address(), len: memory.bytes() / size_of::<E>() }
}
