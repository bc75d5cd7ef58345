//! The GPU's memory.

use std::marker::PhantomData;
use std::time::Instant;

use rustnufft_shared::device::Global;

use super::Stream;
use super::driver::{self, output, status};
use super::gpu::Gpu;
use super::pool::Pool;
use crate::backend::Span;
use crate::error::{Error, Result};
use crate::fork_safe::lock;
use crate::host_memory;

/// Smaller requests are not worth asking the driver about beforehand.
const CHECKED_FROM: usize = 64 << 20;

/// An array, aligned to 256 bytes. The default one is empty, at address 0.
///
/// Queued work may go on using it after it is dropped.
#[derive(Debug)]
pub struct Memory<E> {
    allocation: Option<Allocation>,
    len: usize,
    element: PhantomData<E>,
}

/// The owner of a block.
#[derive(Debug)]
struct Allocation(Block);

#[derive(Clone, Debug)]
pub struct Block {
    stream: Stream,
    address: u64,
    is_pooled: bool,
    made: Instant,
}

impl<E> Default for Memory<E> {
    fn default() -> Self {
        Self { allocation: None, len: 0, element: PhantomData }
    }
}

impl<E> Memory<E> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether another handle or a graph may yet read it, even after its owner's later work.
    pub fn has_other_readers(&self) -> bool {
        self.allocation.as_ref().is_some_and(|Allocation(block)| {
            block.stream.member().is_shared() || block.stream.member().graphs().may_use(block.made)
        })
    }

    pub fn global(&self) -> Global<E> {
        Global::new(self.span().address)
    }

    pub fn span(&self) -> Span {
        Span { address: self.allocation.as_ref().map_or(0, |allocation| allocation.0.address), len: self.len }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _ = self.0.stream.gpu.enter(|| {
            // SAFETY: this was the block's one owner.
            unsafe { self.0.clone().discard() };
            Ok(())
        });
    }
}

impl Block {
    /// Frees the block, or leaves that for later. The context must be current.
    ///
    /// # Safety
    /// It has not been freed, and no more work will be queued on it.
    unsafe fn discard(self) {
        let Self { stream, address, .. } = &self;
        // SAFETY: no graph uses the block, and its other work is queued. Outside the pool, the driver waits for
        // the GPU before it frees.
        let is_freed = unsafe {
            match stream.gpu.existing_pool() {
                _ if stream.member().graphs().may_use(self.made) => Ok(false),
                Some(pool) if self.is_pooled => stream.free_in_order(pool, *address),
                _ => driver::cuMemFree_v2(*address).map(|()| true),
            }
        };
        if is_freed == Ok(false) {
            lock(&stream.gpu.postponed).push(self);
        }
    }
}

impl Stream {
    /// Allocates an array of unspecified contents. Other streams may use it once they have waited for this one.
    pub fn alloc<E>(&self, len: usize) -> Result<Memory<E>> {
        Ok(Memory {
            allocation: self.allocate(len.saturating_mul(size_of::<E>()))?,
            len,
            element: PhantomData,
        })
    }

    pub fn zeros<E>(&self, len: usize) -> Result<Memory<E>> {
        let memory = self.alloc(len)?;
        // SAFETY: the range is the whole of a new allocation.
        unsafe { self.zero(memory.span().address, len * size_of::<E>()) }.map(|()| memory)
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Allocation>> {
        if bytes == 0 {
            return Ok(None);
        }
        let allocation = |address, is_pooled| {
            Some(Allocation(Block { stream: self.clone(), address, is_pooled, made: Instant::now() }))
        };
        self.gpu.enter(|| {
            self.refuse_capture()?;
            // The driver calls an absurd size invalid, not too large.
            if bytes >> 40 != 0 {
                self.ensure_available(bytes)?;
            }
            self.gpu.free_postponed();
            match self.pool().map(|pool| pool.alloc(self, bytes)) {
                Some(Ok(address)) => return Ok(allocation(address, true)),
                Some(Err(error)) if !is_out_of_memory(&error) => return Err(error),
                // The pool grows in large steps, so a plain allocation may fit where it does not.
                _ => {}
            }
            // SAFETY: writes one address.
            let plain = || output(|address| unsafe { driver::cuMemAlloc_v2(address, bytes) });
            self.gpu.with_room(bytes, is_out_of_memory, plain).map(|address| allocation(address, false))
        })
    }

    fn pool(&self) -> Option<&'static Pool> {
        if !(self.gpu.has_pools && self.can_order_frees()) {
            return None;
        }
        self.gpu.pool.get_or_init(|| Pool::new(self).ok()).as_ref()
    }

    /// Refuses early what many allocations together would not fit.
    pub fn ensure_available(&self, bytes: usize) -> Result<()> {
        if bytes < CHECKED_FROM {
            return Ok(());
        }
        let gpu = self.gpu;
        gpu.enter(|| {
            let idle = || gpu.existing_pool().map_or(Ok(0), Pool::idle_bytes);
            if bytes <= idle()? || bytes <= idle()? + gpu.free_bytes()? {
                return Ok(());
            }
            gpu.release_idle()?;
            let free = gpu.free_bytes()?;
            if bytes <= idle()? + free { Ok(()) } else { Err(out_of_memory(bytes, free)) }
        })
    }

    /// Queues the clearing of memory.
    ///
    /// # Safety
    /// The range is memory of this GPU that may be written.
    pub unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        self.gpu.enter(|| match bytes {
            0 => Ok(()),
            // SAFETY: this function's caller vouches that the range is writable memory of this GPU.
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
            // SAFETY: this function's caller vouches that both ranges are this GPU's and do not overlap, and that `to`
            // may be written.
            _ => unsafe { driver::cuMemcpyDtoDAsync_v2(to, from, bytes, self.handle()) },
        })
    }
}

impl Gpu {
    /// Frees the dropped memory that graphs and captures have since let go of. The context is current.
    pub(super) fn free_postponed(&self) {
        let blocks = std::mem::take(&mut *lock(&self.postponed));
        // SAFETY: only `discard` adds to the list, with a block that it has not freed.
        blocks.into_iter().for_each(|block| unsafe { block.discard() });
    }

    /// The GPU's free memory. The context must be current.
    pub(super) fn free_bytes(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: writes two integers.
        unsafe { driver::cuMemGetInfo_v2(&mut free, &mut total) }?;
        // The driver counts the host's page cache as used, although Linux gives that up for an allocation.
        Ok(if self.is_integrated { host_memory::available().min(total).max(free) } else { free })
    }

    /// Runs `attempt`, which takes about `bytes`, a second time if idle memory may have been in its way.
    /// The context is current.
    pub(super) fn with_room<R>(
        &self,
        bytes: usize,
        lacked_memory: impl Fn(&Error) -> bool,
        attempt: impl Fn() -> Result<R>,
    ) -> Result<R> {
        match attempt() {
            Err(error) if lacked_memory(&error) => self.release_idle()?,
            outcome => return outcome,
        }
        match attempt() {
            Err(error) if lacked_memory(&error) => {
                // The driver hands memory out in pages, so not every free byte can be had.
                let available = self.free_bytes()?.min(bytes - 1);
                Err(out_of_memory(bytes, available))
            }
            outcome => outcome,
        }
    }
}

pub(super) fn is_out_of_memory(error: &Error) -> bool {
    matches!(error, Error::Gpu { code: status::OUT_OF_MEMORY, .. })
}

fn out_of_memory(needed: usize, available: usize) -> Error {
    Error::out_of_memory("GPU", needed, available)
}
