//! Arrays that live on a device.
#![allow(unsafe_code)]

use super::device::Backend;
use super::{Device, Element, View, ViewMut};
#[cfg(feature = "cuda")]
use crate::cuda;
use crate::engine::{Sink, Source};
use crate::error::{Error, Result};
use crate::host_memory;

/// An array in a device's memory, made by [`Device::upload`] or [`Device::zeros`].
///
/// On a GPU, transforms between buffers are queued: they copy nothing and do not wait. A plan on
/// another stream of the same GPU may use a buffer; the two streams are then ordered for you.
#[derive(Debug)]
pub struct Buffer<E> {
    device: Device,
    storage: Storage<E>,
}

#[derive(Debug)]
enum Storage<E> {
    Host(Vec<E>),
    #[cfg(feature = "cuda")]
    Gpu(cuda::Memory),
}

impl Device {
    /// A buffer of `len` zeros.
    pub fn zeros<E: Element>(&self, len: usize) -> Result<Buffer<E>> {
        let storage = match &self.backend {
            Backend::Cpu(_) => Storage::Host(host_memory::zeroed(len)?),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => {
                let memory = stream.alloc(len.saturating_mul(size_of::<E>()))?;
                // SAFETY: the whole of a new allocation.
                unsafe { stream.zero(memory.address(), memory.bytes()) }?;
                Storage::Gpu(memory)
            }
        };
        Ok(Buffer { device: self.clone(), storage })
    }

    /// A buffer holding a copy of `data`.
    pub fn upload<E: Element>(&self, data: &[E]) -> Result<Buffer<E>> {
        let mut buffer = self.zeros(data.len())?;
        buffer.copy_from(data)?;
        Ok(buffer)
    }
}

impl<E: Element> Buffer<E> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        View::from(self).len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Its address on the GPU, or `None` on the CPU. Order your own uses of it on
    /// [`Device::cuda_stream`].
    pub fn device_address(&self) -> Option<u64> {
        match View::from(self).source {
            Source::Host(_) => None,
            Source::Device(span) => Some(span.address),
        }
    }

    /// Overwrites it with an array of the same length.
    pub fn copy_from<'a>(&mut self, source: impl Into<View<'a, E>>) -> Result<()> {
        self.device.clone().copy(source.into(), self.into())
    }

    /// Copies it to an array of the same length.
    pub fn copy_to<'a>(&self, target: impl Into<ViewMut<'a, E>>) -> Result<()> {
        self.device.copy(self.into(), target.into())
    }

    /// Waits for the work that writes it, and copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<E>> {
        let mut copy = host_memory::zeroed(self.len())?;
        self.copy_to(&mut copy)?;
        Ok(copy)
    }
}

impl Device {
    fn copy<E: Element>(&self, source: View<E>, target: ViewMut<E>) -> Result<()> {
        if source.len() != target.len() {
            return Err(Error::LengthMismatch {
                name: "the target of a copy",
                found: target.len(),
                needed: format!("{}, as its source has", source.len()),
            });
        }
        self.run(("the source of a copy", source), ("the target of a copy", target), |source, sink| {
            self.copy_admitted(source, sink)
        })
    }

    /// Copies between arrays of the same length that this device may use.
    pub(crate) fn copy_admitted<E: bytemuck::Pod>(&self, source: Source<E>, sink: Sink<E>) -> Result<()> {
        match (&self.backend, source, sink) {
            (_, Source::Host(from), Sink::Host(to)) => to.copy_from_slice(from),
            // SAFETY: here and below, the ranges were admitted, and have the same length.
            #[cfg(feature = "cuda")]
            (Backend::Cuda(stream), Source::Host(from), Sink::Device(to)) => unsafe {
                stream.upload(to.address, bytemuck::cast_slice(from))?;
            },
            #[cfg(feature = "cuda")]
            (Backend::Cuda(stream), Source::Device(from), Sink::Host(to)) => unsafe {
                stream.download(bytemuck::cast_slice_mut(to), from.address)?;
            },
            #[cfg(feature = "cuda")]
            (Backend::Cuda(stream), Source::Device(from), Sink::Device(to)) => unsafe {
                stream.copy(to.address, from.address, from.len * size_of::<E>())?;
            },
            // The CPU admits only host arrays.
            (Backend::Cpu(_), ..) => {}
        }
        Ok(())
    }
}

impl<'a, E> From<&'a Buffer<E>> for View<'a, E> {
    fn from(buffer: &'a Buffer<E>) -> Self {
        match &buffer.storage {
            Storage::Host(elements) => elements.into(),
            #[cfg(feature = "cuda")]
            Storage::Gpu(memory) => {
                Self { source: Source::Device(span::<E>(memory)), owner: Some(&buffer.device) }
            }
        }
    }
}

impl<'a, E> From<&'a mut Buffer<E>> for ViewMut<'a, E> {
    fn from(buffer: &'a mut Buffer<E>) -> Self {
        match &mut buffer.storage {
            Storage::Host(elements) => elements.into(),
            #[cfg(feature = "cuda")]
            Storage::Gpu(memory) => {
                Self { sink: Sink::Device(span::<E>(memory)), owner: Some(&buffer.device) }
            }
        }
    }
}

#[cfg(feature = "cuda")]
fn span<E>(memory: &cuda::Memory) -> crate::engine::DeviceSpan {
    crate::engine::DeviceSpan { address: memory.address(), len: memory.bytes() / size_of::<E>() }
}
