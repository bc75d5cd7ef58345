//! A mark in a stream, for other streams or the host to wait for.

use super::Stream;
use super::driver::{self, Handle, output};
use super::gpu::Gpu;
use crate::error::Result;

const DISABLE_TIMING: u32 = 2;

/// A CUDA event. Until it is first recorded, waiting for it does nothing.
#[derive(Debug)]
pub struct Event {
    pub(super) gpu: &'static Gpu,
    handle: Handle,
}

impl Event {
    /// An event for the streams of this stream's GPU.
    pub fn new(stream: &Stream) -> Result<Self> {
        let gpu = stream.gpu;
        // SAFETY: writes one handle.
        let handle = gpu.enter(|| output(|event| unsafe { driver::cuEventCreate(event, DISABLE_TIMING) }))?;
        Ok(Self { gpu, handle })
    }

    /// Moves the mark to the end of what is queued on `stream`.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive.
        self.gpu.enter(|| unsafe { driver::cuEventRecord(self.handle, stream.handle()) })
    }

    /// Makes later work on `stream` wait for the mark.
    pub fn hold_back(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive.
        self.gpu.enter(|| unsafe { driver::cuStreamWaitEvent(stream.handle(), self.handle, 0) })
    }

    /// Waits until the mark is reached.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        self.gpu.enter(|| unsafe { driver::cuEventSynchronize(self.handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle. The driver keeps the event for work that waits for it.
        let _ = self.gpu.enter(|| unsafe { driver::cuEventDestroy_v2(self.handle) });
    }
}

/// An event that another library owns.
#[cfg(feature = "cudarc")]
pub struct ForeignEvent(Handle);

#[cfg(feature = "cudarc")]
impl ForeignEvent {
    /// # Safety
    /// The event outlives the result.
    pub unsafe fn new(handle: *mut std::ffi::c_void) -> Self {
        Self(Handle(handle))
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive.
        stream.gpu.enter(|| unsafe { driver::cuEventRecord(self.0, stream.handle()) })
    }
}
