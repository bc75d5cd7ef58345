//! Arrays that live on a device.

use super::{Device, Element, View, ViewMut};
use crate::error::{Error, Result};
use crate::host_memory;

/// An array in a device's memory, made by [`Device::upload`] or [`Device::zeros`].
///
/// On a GPU, transforms between buffers are queued: they copy nothing and do not wait.
#[derive(Debug)]
pub struct Buffer<E> {
    device: Device,
    storage: Vec<E>,
}

impl Device {
    /// A buffer of `len` zeros.
    pub fn zeros<E: Element>(&self, len: usize) -> Result<Buffer<E>> {
        Ok(Buffer { device: self.clone(), storage: host_memory::zeroed(len)? })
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
        self.storage.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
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
            if let (crate::engine::Source::Host(source), crate::engine::Sink::Host(sink)) = (source, sink) {
                sink.copy_from_slice(source);
            }
            Ok(())
        })
    }
}

impl<'a, E> From<&'a Buffer<E>> for View<'a, E> {
    fn from(buffer: &'a Buffer<E>) -> Self {
        (&buffer.storage).into()
    }
}

impl<'a, E> From<&'a mut Buffer<E>> for ViewMut<'a, E> {
    fn from(buffer: &'a mut Buffer<E>) -> Self {
        (&mut buffer.storage).into()
    }
}
