//! Streams and memory that belong to the caller: `cust`'s, and raw ones.
#![allow(unsafe_code)]

use std::ffi::c_void;

#[cfg(feature = "cuda")]
use cust::memory::{DeviceBuffer, DeviceCopy};

use super::device::with_cuda;
use super::view::Origin;
use super::{Device, Element, View, ViewMut};
#[cfg(gpu)]
use crate::backend::gpu::cuda::Stream;
use crate::backend::{Sink, Source, Span};
use crate::error::Result;

impl Device {
    /// The GPU with this ordinal, on a `CUstream` or `cudaStream_t` of its primary context, which is
    /// the one that the CUDA runtime, PyTorch, JAX and CuPy use. A stream of another GPU is an error.
    ///
    /// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` name that GPU's default streams.
    ///
    /// # Safety
    /// `stream` must stay valid while this device, or a plan or buffer on it, is in use, up to and
    /// including a [`Plan::set_stream`](super::Plan::set_stream) away from it. Dropping them does not
    /// use it. `CU_STREAM_PER_THREAD` is another stream on each thread, so synchronise before they
    /// change threads.
    pub unsafe fn from_raw_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: this function's caller vouches that the stream is a default one, or outlives the device's use.
        with_cuda!(ordinal, stream => unsafe { Stream::foreign(Some(ordinal), stream) }.map(Self::on_stream))
    }

    /// The GPU of a `cust` stream, on that stream.
    ///
    /// ```no_run
    /// use std::sync::Arc;
    /// use rustnufft::cust::{self, prelude::*};
    /// use rustnufft::{Complex32, Device, Plan};
    ///
    /// let _context = cust::quick_init()?;
    /// let stream = Arc::new(Stream::new(StreamFlags::DEFAULT, None)?);
    /// let x = DeviceBuffer::from_slice(&[0.0f32, 1.0, 2.0])?;
    /// let values = DeviceBuffer::from_slice(&[Complex32::ONE; 3])?;
    /// let mut modes = DeviceBuffer::from_slice(&[Complex32::ZERO; 64])?;
    ///
    /// let device = Device::from_cust_stream(stream.clone())?;
    /// Plan::<f32>::builder(&[64]).device(&device).build(&[&x])?.type1(&values, &mut modes)?;
    /// stream.synchronize()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "cuda")]
    #[inline]
    pub fn from_cust_stream(stream: std::sync::Arc<cust::stream::Stream>) -> Result<Self> {
        Stream::from_cust(stream).map(Self::on_stream)
    }
}

/// As [`Device::from_raw_stream`], on whichever GPU the stream belongs to. A default stream belongs
/// to the GPU of the thread's current context.
///
/// # Safety
/// As for [`Device::from_raw_stream`].
pub unsafe fn device_of_stream(stream: *mut c_void) -> Result<Device> {
    // SAFETY: this function's caller vouches that the stream is a default one, or outlives the device's use.
    with_cuda!(stream => unsafe { Stream::foreign(None, stream) }.map(Device::on_stream))
}

impl<E: Element> View<'_, E> {
    /// `len` elements at an address on a GPU.
    ///
    /// Each use checks that they are on the plan's GPU, aligned to the element's size, and, as far as
    /// the driver can tell, within one allocation.
    ///
    /// # Safety
    /// The memory must stay allocated and unchanged until the work queued on it is done, and whatever
    /// writes it must be ordered before that work, as it is on the plan's stream.
    pub unsafe fn from_device_address(address: u64, len: usize) -> Self {
        Self { source: Source::Gpu(Span { address, len }), origin: Origin::Bare }
    }
}

impl<E: Element> ViewMut<'_, E> {
    /// `len` elements at an address on a GPU, checked as in [`View::from_device_address`]. They need
    /// not be initialised. An output that overlaps its input is an error.
    ///
    /// # Safety
    /// The memory must stay allocated until the work queued on it is done, and its other uses must be
    /// ordered before or after that work, as they are on the plan's stream.
    pub unsafe fn from_device_address(address: u64, len: usize) -> Self {
        Self { sink: Sink::Gpu(Span { address, len }), origin: Origin::Bare }
    }
}

/// Its other uses must be ordered with the plan's stream, and `drop_async` must be given that stream.
///
/// A part of a buffer is a [`View::slice`] of it. A `DeviceSlice` is no array, since it can outlive its buffer:
///
/// ```compile_fail,E0277
/// fn view(slice: &rustnufft::cust::memory::DeviceSlice<f32>) -> rustnufft::View<'_, f32> {
///     slice.into()
/// }
/// ```
#[cfg(feature = "cuda")]
impl<'a, E: Element + DeviceCopy> From<&'a DeviceBuffer<E>> for View<'a, E> {
    fn from(buffer: &'a DeviceBuffer<E>) -> Self {
        // SAFETY: the buffer owns its memory, and dropping it frees that with a call that waits for the GPU.
        unsafe { Self::from_device_address(buffer.as_device_ptr().as_raw(), buffer.len()) }
    }
}

/// As for a [`View`].
#[cfg(feature = "cuda")]
impl<'a, E: Element + DeviceCopy> From<&'a mut DeviceBuffer<E>> for ViewMut<'a, E> {
    fn from(buffer: &'a mut DeviceBuffer<E>) -> Self {
        // SAFETY: the buffer owns its memory, and dropping it frees that with a call that waits for the GPU.
        unsafe { Self::from_device_address(buffer.as_device_ptr().as_raw(), buffer.len()) }
    }
}
