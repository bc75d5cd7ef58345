//! Arrays that live on a device.

use std::ops::RangeBounds;

use super::view::Origin;
use super::{Device, Element, View, ViewMut};
use crate::backend::Array;
use crate::error::Result;
use crate::host_memory;

/// An array in a device's memory, made by [`Device::upload`] or [`Device::zeros`].
///
/// On a GPU, transforms between buffers are queued: they copy nothing and do not wait. A plan on
/// another stream of the same GPU may use a buffer; the two streams are then ordered for you. Dropping a
/// buffer does not wait either: its memory is freed when its device's stream gets that far.
#[derive(Debug)]
pub struct Buffer<E> {
    device: Device,
    array: Array<E>,
}

impl Device {
    /// A buffer of `len` zeros.
    pub fn zeros<E: Element>(&self, len: usize) -> Result<Buffer<E>> {
        Ok(Buffer { device: self.clone(), array: self.queue.zeros(len)? })
    }

    /// A buffer holding a copy of `data`.
    pub fn upload<E: Element>(&self, data: &[E]) -> Result<Buffer<E>> {
        Ok(Buffer { device: self.clone(), array: self.queue.duplicate(View::from(data).source)? })
    }
}

impl<E: Element> Buffer<E> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.array.len()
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
        self.array.source().address()
    }

    /// Some of its elements, to read.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, E>> {
        View::from(self).slice(range)
    }

    /// Some of its elements, to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, E>> {
        ViewMut::from(self).slice(range)
    }

    /// Overwrites it with an array of the same length.
    pub fn copy_from<'a>(&mut self, source: impl Into<View<'a, E>>) -> Result<()> {
        self.device.clone().copy(source, self)
    }

    /// Copies it to an array of the same length.
    pub fn copy_to<'a>(&self, target: impl Into<ViewMut<'a, E>>) -> Result<()> {
        self.device.copy(self, target)
    }

    /// Waits for the work that writes it, and copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<E>> {
        let mut copy = host_memory::zeroed(self.len())?;
        self.copy_to(&mut copy)?;
        Ok(copy)
    }
}

impl<'a, E> From<&'a Buffer<E>> for View<'a, E> {
    fn from(buffer: &'a Buffer<E>) -> Self {
        Self { source: buffer.array.source(), origin: Origin::Buffer(&buffer.device) }
    }
}

impl<'a, E> From<&'a mut Buffer<E>> for ViewMut<'a, E> {
    fn from(buffer: &'a mut Buffer<E>) -> Self {
        Self { sink: buffer.array.sink(), origin: Origin::Buffer(&buffer.device) }
    }
}

impl<'a, E> From<&'a mut Buffer<E>> for View<'a, E> {
    fn from(buffer: &'a mut Buffer<E>) -> Self {
        Self::from(&*buffer)
    }
}
