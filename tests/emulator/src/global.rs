//! Global memory: every access must lie within one live allocation.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Arc;

use crate::block::current;
use crate::{FaultKind, POISON, check_alignment, fault};

/// Allocations are found fastest if their addresses differ just above this many bits.
pub const SLOT_BITS: u32 = 38;
const CACHED_REGIONS: usize = 256;

/// An allocation's addresses, and where its bytes are on the host.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: u64,
    pub bytes: u64,
    pub host: *mut u8,
}

/// The allocations that a launch may touch.
///
/// # Safety
/// A region's host bytes are aligned to 8, and valid for as long as the owner that comes with it.
pub unsafe trait Memory {
    /// The region that holds all these bytes and its owner, or else why there is none.
    fn find(&self, address: u64, bytes: u64) -> Result<(Region, Arc<dyn Any>), String>;
}

pub(crate) struct Space<'a> {
    memory: &'a dyn Memory,
    cache: [Cell<Region>; CACHED_REGIONS],
    owners: RefCell<[Option<Arc<dyn Any>>; CACHED_REGIONS]>,
}

impl<'a> Space<'a> {
    pub(crate) fn new(memory: &'a dyn Memory) -> Self {
        const EMPTY: Region = Region { address: 0, bytes: 0, host: ptr::null_mut() };
        let owners = RefCell::new([const { None }; CACHED_REGIONS]);
        Self { memory, cache: [const { Cell::new(EMPTY) }; CACHED_REGIONS], owners }
    }

    #[inline(always)]
    #[track_caller]
    fn locate(&self, address: u64, bytes: usize) -> *mut u8 {
        check_alignment("global", address, bytes);
        let slot = (address >> SLOT_BITS) as usize % CACHED_REGIONS;
        let mut region = self.cache[slot].get();
        if address.wrapping_sub(region.address).saturating_add(bytes as u64) > region.bytes {
            region = self.fetch(slot, address, bytes);
        }
        region.host.wrapping_add((address - region.address) as usize)
    }

    #[cold]
    #[track_caller]
    fn fetch(&self, slot: usize, address: u64, bytes: usize) -> Region {
        match self.memory.find(address, bytes as u64) {
            Ok((region, owner)) => {
                self.owners.borrow_mut()[slot] = Some(owner);
                self.cache[slot].set(region);
                region
            }
            Err(why) => fault(FaultKind::OutOfBounds, format_args!("{why}")),
        }
    }
}

/// Where to read, or update, these bytes. The pointer is good until the next call.
#[track_caller]
pub fn for_reading(address: u64, bytes: usize) -> *mut u8 {
    let block = current();
    let host = block.global.locate(address, bytes);
    // Half of an `f64` may equal the poison by chance, so wider values are compared in pairs of words.
    // SAFETY: `locate` checked the bounds and the alignment.
    let unwritten = unsafe {
        match bytes {
            4 => host.cast::<u32>().read() == POISON,
            _ => (0..bytes / 8).any(|pair| host.cast::<[u32; 2]>().add(pair).read() == [POISON; 2]),
        }
    };
    if unwritten && block.launch.strict {
        fault(FaultKind::Uninitialized, format_args!("{bytes} bytes read at global address {address:#x}"));
    }
    host
}

/// Where to write these bytes. The pointer is good until the next call.
#[track_caller]
pub fn for_writing(address: u64, bytes: usize) -> *mut u8 {
    current().global.locate(address, bytes)
}
