//! A GPU's pool of memory, which is allocated and freed in stream order. All of this needs the GPU's
//! context to be current.

use std::sync::Mutex;

use super::Stream;
use super::driver::{self, Handle, output};
use crate::error::Result;
use crate::fork_safe::lock;

/// At most this share of the GPU's memory stays in the pool with nothing using it.
const IDLE_SHARE: usize = 16;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_BYTES: u32 = 5;

/// `CUmemPoolProps`.
#[repr(C)]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    ordinal: i32,
    rest: [u64; 9],
}

/// A pool of our own, since the settings of the driver's default one belong to the program.
pub struct Pool {
    handle: Handle,
    /// Frees what has no single stream that is known to be alive.
    pub reaper: Stream,
    most_idle_bytes: usize,
    used_bytes: Mutex<usize>,
    /// What could not be freed while a graph was being captured, with its size.
    deferred: Mutex<Vec<(u64, usize)>>,
}

impl Pool {
    pub fn new(stream: &Stream) -> Result<Self> {
        const PINNED: u32 = 1;
        const ON_DEVICE: u32 = 1;
        let ordinal = stream.ordinal() as i32;
        let properties = Properties {
            allocation_type: PINNED,
            handle_types: 0,
            location_type: ON_DEVICE,
            ordinal,
            rest: [0; 9],
        };
        // SAFETY: writes two integers.
        let total = output(|total| unsafe { driver::cuMemGetInfo_v2(&mut 0, total) })?;
        // SAFETY: the properties have the driver's layout.
        let handle = output(|pool| unsafe { driver::cuMemPoolCreate(pool, (&raw const properties).cast()) })?;
        let (used_bytes, deferred) = Default::default();
        Ok(Self {
            handle,
            reaper: stream.side_stream()?,
            most_idle_bytes: total / IDLE_SHARE,
            used_bytes,
            deferred,
        })
    }

    pub fn alloc(&self, stream: &Stream, bytes: usize) -> Result<u64> {
        // SAFETY: writes one address.
        let address = output(|address| unsafe {
            driver::cuMemAllocFromPoolAsync(address, bytes, self.handle, stream.handle())
        })?;
        self.count(|used| used + bytes).map(|()| address)
    }

    /// # Safety
    /// The allocation is this pool's, and `stream` is ordered after all its uses.
    pub unsafe fn free(&self, stream: &Stream, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { driver::cuMemFreeAsync(address, stream.handle()) }?;
        self.count(|used| used - bytes)
    }

    /// Leaves an allocation for the next [`drain`](Self::drain).
    ///
    /// # Safety
    /// It is this pool's, and no more work will be queued on it.
    pub unsafe fn defer(&self, address: u64, bytes: usize) {
        lock(&self.deferred).push((address, bytes));
    }

    /// Waits for the whole GPU, and frees what was deferred.
    pub fn drain(&self) -> Result<()> {
        let deferred = std::mem::take(&mut *lock(&self.deferred));
        // SAFETY: has no precondition.
        if let Err(error) = unsafe { driver::cuCtxSynchronize() } {
            lock(&self.deferred).extend(deferred);
            return Err(error);
        }
        // SAFETY: all their uses are done.
        deferred
            .into_iter()
            .try_for_each(|(address, bytes)| unsafe { self.free(&self.reaper, address, bytes) })?;
        self.reaper.synchronize()
    }

    pub fn release_idle(&self) -> Result<()> {
        self.drain()?;
        // SAFETY: the pool is alive.
        unsafe { driver::cuMemPoolTrimTo(self.handle, 0) }
    }

    pub fn idle_bytes(&self) -> Result<usize> {
        // SAFETY: writes one integer.
        let reserved =
            output(|bytes| unsafe { driver::cuMemPoolGetAttribute(self.handle, RESERVED_BYTES, bytes) })?;
        Ok((reserved as usize).saturating_sub(*lock(&self.used_bytes)))
    }

    /// Whenever the host waits for the GPU, the driver shrinks the pool to a threshold that counts used memory too.
    fn count(&self, change: impl FnOnce(usize) -> usize) -> Result<()> {
        let mut used = lock(&self.used_bytes);
        *used = change(*used);
        // SAFETY: reads one integer.
        unsafe {
            driver::cuMemPoolSetAttribute(
                self.handle,
                RELEASE_THRESHOLD,
                &((*used + self.most_idle_bytes) as u64),
            )
        }
    }
}
