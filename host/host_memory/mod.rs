//! Host allocations that fail with an error, instead of aborting or waking the out-of-memory killer.

mod block;
#[cfg(target_os = "linux")]
mod linux;

use bytemuck::Zeroable;

pub use self::block::{Block, HUGE_PAGE, release_idle};
#[cfg(target_os = "linux")]
use self::linux::{allocatable, counted};
use crate::error::{Error, Result};
use crate::limits::addressable;

/// Smaller requests are not worth reading the system's counters for.
const CHECKED_FROM: usize = 256 << 20;

pub fn zeroed<E: Zeroable>(len: usize) -> Result<Vec<E>> {
    let needed = len.saturating_mul(size_of::<E>());
    ensure_available(needed)?;
    let mut zeros: Vec<E> = with_room(needed, || bytemuck::allocation::try_zeroed_vec(len).ok())?;
    block::advise_huge_pages(zeros.as_mut_ptr().cast(), needed);
    Ok(zeros)
}

/// An empty vector with room for `len` elements, which nothing has cleared.
pub fn reserved<E>(len: usize) -> Result<Vec<E>> {
    let needed = len.saturating_mul(size_of::<E>());
    ensure_available(needed)?;
    let mut room = with_room(needed, || {
        let mut room = Vec::<E>::new();
        room.try_reserve_exact(len).ok().map(|()| room)
    })?;
    block::advise_huge_pages(room.as_mut_ptr().cast(), needed);
    Ok(room)
}

/// Refuses a size that is not available. Linux grants any allocation, and kills the process only when the pages are
/// touched.
pub fn ensure_available(needed: usize) -> Result<()> {
    if needed < CHECKED_FROM {
        return Ok(());
    }
    let lack = || Some(available()).filter(|&available| available < needed);
    let lack = lack().and_then(|_| {
        release_idle();
        lack()
    });
    lack.map_or(Ok(()), |available| Err(out_of_memory(needed, available)))
}

/// Refuses what another crate is about to allocate, and would abort for lack of.
pub fn ensure_allocatable(needed: usize) -> Result<()> {
    with_room(needed, || {
        let mut probe = Vec::<u8>::new();
        let granted = probe.try_reserve_exact(needed).ok();
        // The optimiser would assume that an unused allocation succeeds.
        std::hint::black_box(probe);
        granted
    })
}

fn with_room<R>(needed: usize, allocate: impl Fn() -> Option<R>) -> Result<R> {
    let again = || {
        release_idle();
        allocate()
    };
    allocate().or_else(again).ok_or_else(|| {
        // Trial allocations would measure the free bytes too, but would take them from other threads, which abort.
        let free = addressable(allocatable().unwrap_or(0));
        // The allocator needs a little more than it is asked for, so it may refuse a size that the counters allow.
        out_of_memory(needed, free.min(needed.saturating_sub(1)))
    })
}

fn out_of_memory(needed: usize, available: usize) -> Error {
    Error::out_of_memory("host", needed, available)
}

/// The available bytes. They are never more than can be addressed, so a size that has saturated is refused on any
/// system.
pub fn available() -> usize {
    addressable(counted().unwrap_or(u64::MAX))
}

/// All that the machine has: these systems compress memory and grow their swap, so what is free says little.
#[cfg(not(target_os = "linux"))]
fn counted() -> Option<u64> {
    let system = memory_counters();
    Some(system.total_memory() + system.total_swap()).filter(|&bytes| bytes > 0)
}

/// The bytes that an allocation could have now.
#[cfg(not(target_os = "linux"))]
fn allocatable() -> Option<u64> {
    let system = memory_counters();
    Some(system.available_memory() + system.free_swap())
}

#[cfg(not(target_os = "linux"))]
fn memory_counters() -> sysinfo::System {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system
}
