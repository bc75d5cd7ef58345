//! A GPU's pool of memory, which is allocated and freed in stream order. All of this needs the GPU's
//! context to be current.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::driver::{self, Handle, output};
use super::{Event, Stream};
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
    /// The stream that frees the memory which has no single stream that is known to be alive.
    pub reaper: Stream,
    /// A stream that waits for every free, so that the host can do so without waiting for the whole context.
    follower: Stream,
    freed: Event,
    most_idle_bytes: usize,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    /// The size of the allocation at each address.
    sizes: BTreeMap<u64, usize>,
    bytes: usize,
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
        Ok(Self {
            handle,
            reaper: stream.side_stream()?,
            follower: stream.side_stream()?,
            freed: Event::new(stream)?,
            most_idle_bytes: total / IDLE_SHARE,
            used: Mutex::default(),
        })
    }

    pub fn alloc(&self, stream: &Stream, bytes: usize) -> Result<u64> {
        // SAFETY: writes one address.
        let address = output(|address| unsafe {
            driver::cuMemAllocFromPoolAsync(address, bytes, self.handle, stream.handle())
        })?;
        let mut used = lock(&self.used);
        used.sizes.insert(address, bytes);
        used.bytes += bytes;
        self.bound_idle_bytes(&used).map(|()| address)
    }

    /// # Safety
    /// The allocation is this pool's, and `stream` is ordered after all its uses.
    pub unsafe fn free(&self, stream: &Stream, address: u64) -> Result<()> {
        let mut used = lock(&self.used);
        // SAFETY: this function's caller vouches that the allocation is the pool's, and that `stream` is ordered after
        // its uses.
        unsafe { driver::cuMemFreeAsync(address, stream.handle()) }?;
        used.bytes -= used.sizes.remove(&address).unwrap_or(0);
        self.freed.record(stream)?;
        self.freed.hold_back(&self.follower)?;
        self.bound_idle_bytes(&used)
    }

    pub fn release_idle(&self) -> Result<()> {
        self.follower.synchronize()?;
        // SAFETY: the pool is alive.
        unsafe { driver::cuMemPoolTrimTo(self.handle, 0) }
    }

    /// Frees a pool and its allocations, which outlive a reset of their GPU.
    ///
    /// # Safety
    /// Neither the pool nor its memory is in use, or is used again.
    pub unsafe fn destroy(&self) -> Result<()> {
        // SAFETY: the addresses are the pool's live allocations, and the caller promises that nothing uses them.
        unsafe {
            driver::cuMemPoolDestroy(self.handle)?;
            lock(&self.used).sizes.keys().try_for_each(|&address| driver::cuMemFree_v2(address))
        }
    }

    pub fn idle_bytes(&self) -> Result<usize> {
        // SAFETY: writes one integer.
        let reserved =
            output(|bytes| unsafe { driver::cuMemPoolGetAttribute(self.handle, RESERVED_BYTES, bytes) })?;
        Ok((reserved as usize).saturating_sub(lock(&self.used).bytes))
    }

    /// Whenever the host waits for the GPU, the driver shrinks the pool to a threshold that counts used memory too.
    fn bound_idle_bytes(&self, used: &Used) -> Result<()> {
        let threshold = (used.bytes + self.most_idle_bytes) as u64;
        // SAFETY: reads one integer.
        unsafe { driver::cuMemPoolSetAttribute(self.handle, RELEASE_THRESHOLD, &threshold) }
    }
}
