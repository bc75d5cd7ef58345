//! The GPU's memory.

use super::Stream;
use super::driver::{self, output, status};
use super::gpu::Gpu;
use crate::error::{Error, Result};

/// An allocation, aligned to 256 bytes. The default one is empty, at address 0.
///
/// Dropping it waits for the GPU's queued work, which may therefore still use it.
#[derive(Debug, Default)]
pub struct Memory {
    gpu: Option<&'static Gpu>,
    address: u64,
    bytes: usize,
}

impl Memory {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(gpu) = self.gpu {
            // SAFETY: the allocation is ours, and the driver synchronises before it frees.
            let _ = gpu.enter(|| unsafe { driver::cuMemFree_v2(self.address) });
        }
    }
}

impl Stream {
    /// Memory with unspecified contents.
    pub fn alloc(&self, bytes: usize) -> Result<Memory> {
        if bytes == 0 {
            return Ok(Memory::default());
        }
        // The driver calls an absurd size invalid, not too large.
        if bytes >> 40 != 0 {
            self.ensure_available(bytes)?;
        }
        // SAFETY: writes one address.
        match self.gpu.enter(|| output(|address| unsafe { driver::cuMemAlloc_v2(address, bytes) })) {
            Ok(address) => Ok(Memory { gpu: Some(self.gpu), address, bytes }),
            Err(Error::Gpu { code: status::OUT_OF_MEMORY, .. }) => {
                Err(out_of_memory(bytes, self.available()?))
            }
            Err(error) => Err(error),
        }
    }

    /// Refuses early what many allocations together would not fit.
    pub fn ensure_available(&self, bytes: usize) -> Result<()> {
        let available = self.available()?;
        if bytes <= available { Ok(()) } else { Err(out_of_memory(bytes, available)) }
    }

    fn available(&self) -> Result<usize> {
        // SAFETY: writes two integers.
        self.gpu.enter(|| output(|free| unsafe { driver::cuMemGetInfo_v2(free, &mut 0) }))
    }

    /// Queues the clearing of memory.
    ///
    /// # Safety
    /// The range is memory of this GPU that may be written.
    pub unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        self.gpu.enter(|| match bytes {
            0 => Ok(()),
            // SAFETY: the caller's promise.
            _ => unsafe { driver::cuMemsetD8Async(address, 0, bytes, self.handle()) },
        })
    }

    /// Queues a copy.
    ///
    /// # Safety
    /// Both ranges are memory of this GPU and do not overlap, and `to` may be written.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        self.gpu.enter(|| match bytes {
            0 => Ok(()),
            // SAFETY: the caller's promise.
            _ => unsafe { driver::cuMemcpyDtoDAsync_v2(to, from, bytes, self.handle()) },
        })
    }
}

fn out_of_memory(needed: usize, available: usize) -> Error {
    Error::OutOfMemory { place: "GPU", needed, available }
}
