//! Blocks of host memory, the large ones kept for reuse: touching a new page costs more than filling it.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use super::{available, ensure_available, with_room};
use crate::error::Result;
use crate::fork_safe::PerProcess;

const CACHE_LINE: usize = 64;
pub const HUGE_PAGE: usize = 2 << 20;
/// The system's allocator reuses smaller blocks by itself.
const KEPT_FROM: usize = 128 << 10;
/// Idle blocks take at most this, and at most an eighth of the memory that was available.
const MOST_IDLE_BYTES: usize = 1 << 30;
/// Up to this many idle bytes are kept without reading the system's counters.
const FEW_IDLE_BYTES: usize = 32 << 20;

static IDLE: PerProcess<Idle> = PerProcess::new();

#[derive(Default)]
struct Idle {
    /// The idle allocations, oldest first.
    allocations: Vec<Allocation>,
    bound: Option<usize>,
}

/// Bytes that start on a cache line and, if they are many, lie on huge pages.
#[derive(Debug)]
pub struct Block {
    first: *mut u8,
    allocation: Option<Allocation>,
}

#[derive(Debug)]
struct Allocation {
    start: NonNull<u8>,
    capacity: usize,
}

// SAFETY: an `Allocation` owns its bytes, as a `Vec<u8>` does.
unsafe impl Send for Allocation {}
// SAFETY: a `Block` owns its bytes, as a `Vec<u8>` does.
unsafe impl Send for Block {}
// SAFETY: a `Block` owns its bytes, and a shared reference gives only their address.
unsafe impl Sync for Block {}

impl Default for Block {
    fn default() -> Self {
        Self { first: std::ptr::without_provenance_mut(CACHE_LINE), allocation: None }
    }
}

impl From<Allocation> for Block {
    fn from(allocation: Allocation) -> Self {
        let alignment = Allocation::alignment(allocation.capacity);
        let first = allocation.start.as_ptr().map_addr(|address| address.next_multiple_of(alignment));
        Self { first, allocation: Some(allocation) }
    }
}

impl Block {
    /// A block of at least this many bytes, which are initialised but arbitrary.
    pub fn new(bytes: usize) -> Result<Self> {
        Self::idle(bytes).map_or_else(|| Self::untouched(bytes), Ok)
    }

    /// A block of this many zeros.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        // Many threads touch a larger block's new pages sooner than one clears an old block.
        let Some(block) = (bytes <= FEW_IDLE_BYTES).then(|| Self::idle(bytes)).flatten() else {
            return Self::untouched(bytes);
        };
        // SAFETY: the block has at least so many bytes.
        unsafe { block.as_ptr().write_bytes(0, bytes) };
        Ok(block)
    }

    fn idle(bytes: usize) -> Option<Self> {
        let mut idle = (bytes >= KEPT_FROM).then(|| IDLE.lock())?;
        let fitting = idle.allocations.iter().enumerate().rev();
        let fitting = fitting.filter(|(_, old)| old.capacity >= bytes && old.capacity - bytes <= bytes / 4);
        let (index, _) = fitting.min_by_key(|(_, old)| old.capacity)?;
        Some(idle.allocations.remove(index).into())
    }

    /// A block of this many zeros, on pages that nothing has touched.
    fn untouched(bytes: usize) -> Result<Self> {
        if bytes == 0 {
            return Ok(Self::default());
        }
        ensure_available(bytes)?;
        // A little room to grow lets the block serve a problem of about the same size.
        let capacity = if bytes >= KEPT_FROM { bytes.saturating_add(bytes / 32) } else { bytes };
        let allocation = with_room(bytes, || {
            // SAFETY: the size is not zero.
            let start = unsafe { alloc::alloc_zeroed(Allocation::layout(capacity)?) };
            Some(Allocation { start: NonNull::new(start)?, capacity })
        })?;
        let block = Self::from(allocation);
        advise_huge_pages(block.as_ptr(), bytes);
        Ok(block)
    }

    /// The block's start, which is aligned even if there are no bytes.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u8 {
        self.first
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(allocation) = self.allocation.take().filter(|old| old.capacity >= KEPT_FROM) else { return };
        let mut idle = IDLE.lock();
        let mut bytes = idle.allocations.iter().chain([&allocation]).map(|old| old.capacity).sum::<usize>();
        let found = || (available() / 8).min(MOST_IDLE_BYTES);
        let bound = if bytes <= FEW_IDLE_BYTES { bytes } else { *idle.bound.get_or_insert_with(found) };
        // The evicted allocations are freed once the lock is released.
        let mut evicted = Vec::new();
        if allocation.capacity <= bound {
            idle.allocations.push(allocation);
            while bytes > bound {
                bytes -= idle.allocations[0].capacity;
                evicted.push(idle.allocations.remove(0));
            }
        }
        drop(idle);
    }
}

pub fn release_idle() {
    let allocations = std::mem::take(&mut IDLE.lock().allocations);
    drop(allocations);
}

impl Allocation {
    fn alignment(capacity: usize) -> usize {
        if capacity >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE }
    }

    /// Blocks are aligned by hand, since only a request with the default alignment gets pages that are zero without
    /// being touched.
    fn layout(capacity: usize) -> Option<Layout> {
        Layout::from_size_align(capacity.checked_add(Self::alignment(capacity))?, 8).ok()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(layout) = Self::layout(self.capacity) {
            // SAFETY: `start` was allocated with this layout, and is freed only here.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) };
        }
    }
}

/// Saves most of the page faults of the first pass, and most of the TLB misses of every pass.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(super) fn advise_huge_pages(start: *mut u8, bytes: usize) {
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let start = start.wrapping_add(skipped);
    let bytes = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if bytes > 0 {
        // SAFETY: the range is ours, and this advice changes no contents. A refusal is harmless.
        unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}
