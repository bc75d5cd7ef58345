//! Device memory and pinned host memory, both poisoned when new.
//!
//! Device addresses are far apart and never used twice, and the host cannot dereference them.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use rustnufft_emulator::POISON;
use rustnufft_emulator::global::{Memory, Region, SLOT_BITS};

use crate::births::{self, Births};
use crate::context::{self, Context};
use crate::handles::Handle;
use crate::record::Counter;
use crate::settings::SETTINGS;
use crate::status::{Failure, INVALID_VALUE, OUT_OF_MEMORY, Outcome, give, misuse};
use crate::{graph, stream};

/// The alignment of an allocation, which is all that the driver promises.
const ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Pinned,
    Plain,
    Pooled,
}

pub struct Allocation {
    context: Arc<Context>,
    kind: Kind,
    address: u64,
    bytes: u64,
    /// Atomic only so that it may be written through a shared reference.
    storage: Vec<AtomicU64>,
}

impl Allocation {
    pub fn is_pinned(&self) -> bool {
        self.kind == Kind::Pinned
    }

    pub fn host(&self, address: u64) -> *mut u8 {
        aligned_start(&self.storage).wrapping_add((address - self.address) as usize)
    }
}

/// The memory that one piece of queued work may touch.
pub struct Scope {
    pub context: Arc<Context>,
    /// The allocations that this work is not ordered after.
    pub unborn: Births,
}

impl Scope {
    /// The allocation that holds all these bytes.
    pub fn reach(&self, address: u64, bytes: u64) -> Result<Arc<Allocation>, String> {
        let found = holding(address, bytes)?;
        let context = &self.context;
        if !found.is_pinned() && found.context.id != context.id {
            Err(format!("the memory at {:#x} belongs to {}, not to {context}", found.address, found.context))
        } else if self.unborn.contains(&found.address) {
            Err(format!("the stream is not ordered after the allocation at {:#x}", found.address))
        } else {
            Ok(found)
        }
    }
}

fn aligned_start(storage: &[AtomicU64]) -> *mut u8 {
    storage.as_ptr().cast::<u8>().cast_mut().map_addr(|address| address.next_multiple_of(ALIGNMENT as usize))
}

static ALLOCATIONS: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

pub fn bytes_held(counted: impl Fn(&Allocation) -> bool) -> u64 {
    ALLOCATIONS.read().unwrap().values().filter(|held| counted(held)).map(|held| held.bytes).sum()
}

fn free_bytes(device: i32) -> u64 {
    SETTINGS
        .memory_bytes
        .saturating_sub(bytes_held(|held| !held.is_pinned() && held.context.device == device))
}

/// The allocation that holds all these bytes.
pub fn holding(address: u64, bytes: u64) -> Result<Arc<Allocation>, String> {
    let allocations = ALLOCATIONS.read().unwrap();
    let nearby = 1 << (SLOT_BITS - 1);
    let below = allocations.range(address.saturating_sub(nearby)..=address).next_back();
    match below.or_else(|| allocations.range(address..address.saturating_add(nearby)).next()) {
        Some((&start, found))
            if address >= start && (address - start).saturating_add(bytes) <= found.bytes =>
        {
            Ok(found.clone())
        }
        Some((&start, found)) => Err(format!(
            "{bytes} bytes at {address:#x}, which is offset {} of an allocation of {} bytes",
            address.wrapping_sub(start) as i64,
            found.bytes
        )),
        None => Err(format!("{bytes} bytes at {address:#x}, which is near no live allocation")),
    }
}

// SAFETY: an allocation's storage is aligned, and lives as long as it does.
unsafe impl Memory for Scope {
    fn find(&self, address: u64, bytes: u64) -> Result<(Region, Arc<dyn Any>), String> {
        let found = self.reach(address, bytes)?;
        Ok((Region { address: found.address, bytes: found.bytes, host: found.host(found.address) }, found))
    }
}

pub fn allocate(bytes: u64, kind: Kind) -> Outcome<u64> {
    static NEXT_SLOT: AtomicU64 = AtomicU64::new(1 << (56 - SLOT_BITS));
    let context = context::current()?;
    let pinned = kind == Kind::Pinned;
    graph::refuse_while_capturing(Counter::Allocations)?;
    if bytes == 0 {
        return misuse(INVALID_VALUE, "zero bytes");
    }
    if bytes > if pinned { SETTINGS.memory_bytes } else { free_bytes(context.device) } {
        return Err(Failure::Refused(OUT_OF_MEMORY));
    }
    let poison = u64::from(POISON) << 32 | u64::from(POISON);
    let storage: Vec<_> = (0..(bytes + ALIGNMENT).div_ceil(8)).map(|_| AtomicU64::new(poison)).collect();
    let address = match pinned {
        true => aligned_start(&storage) as u64,
        false => (NEXT_SLOT.fetch_add(1, Relaxed) << SLOT_BITS) + ALIGNMENT,
    };
    ALLOCATIONS
        .write()
        .unwrap()
        .insert(address, Arc::new(Allocation { context, kind, address, bytes, storage }));
    Ok(address)
}

/// `first` runs the work that comes before the free.
pub fn free(address: u64, pinned: bool, first: impl FnOnce(&Arc<Context>) -> Outcome) -> Outcome {
    graph::refuse_while_capturing(Counter::Allocations)?;
    let found = ALLOCATIONS.read().unwrap().get(&address).cloned();
    let Some(found) = found.filter(|found| found.is_pinned() == pinned) else {
        return misuse(INVALID_VALUE, format!("{address:#x} is not a live allocation of this kind"));
    };
    if !found.context.is_reset() {
        found.context.check_current("the memory")?;
        first(&found.context)?;
    }
    ALLOCATIONS.write().unwrap().remove(&address);
    births::settle(|pending, _| pending == address);
    Ok(())
}

/// Only the memory of pools outlives a reset of its context.
pub fn forget(context: &Context) {
    ALLOCATIONS.write().unwrap().retain(|_, held| held.context.id != context.id || held.kind == Kind::Pooled);
}

unsafe fn describe(found: Option<&Allocation>, address: u64, attribute: u32, value: *mut c_void) -> Outcome {
    const CONTEXT: u32 = 1;
    const MEMORY_TYPE: u32 = 2;
    const DEVICE_POINTER: u32 = 3;
    const IS_MANAGED: u32 = 8;
    const DEVICE_ORDINAL: u32 = 9;
    const RANGE_START_ADDR: u32 = 11;
    const RANGE_SIZE: u32 = 12;
    // SAFETY: the caller gives room for the attribute's type.
    unsafe {
        match attribute {
            CONTEXT => give::<Handle>(value.cast(), found.map_or(0, |found| found.context.handle())),
            MEMORY_TYPE => {
                give::<u32>(value.cast(), found.map_or(0, |found| if found.is_pinned() { 1 } else { 2 }))
            }
            DEVICE_POINTER => give::<u64>(value.cast(), found.map_or(0, |_| address)),
            IS_MANAGED => give::<u32>(value.cast(), 0),
            DEVICE_ORDINAL => give::<i32>(value.cast(), found.map_or(-2, |found| found.context.device)),
            RANGE_START_ADDR => give::<u64>(value.cast(), found.map_or(0, |found| found.address)),
            RANGE_SIZE => give::<u64>(value.cast(), found.map_or(0, |found| found.bytes)),
            _ => misuse(INVALID_VALUE, format!("attribute {attribute} is not imitated")),
        }
    }
}

fn known(address: u64) -> Outcome<Arc<Allocation>> {
    holding(address, 1).map_err(|_| Failure::Refused(INVALID_VALUE))
}

driver_api! {
    fn cuMemAlloc_v2(address: *mut u64, bytes: u64) {
        give(address, allocate(bytes, Kind::Plain)?)
    }

    fn cuMemFree_v2(address: u64) {
        free(address, false, stream::wait_for_all)
    }

    fn cuMemHostAlloc(address: *mut u64, bytes: u64, _flags: u32) {
        give(address, allocate(bytes, Kind::Pinned)?)
    }

    fn cuMemAllocHost_v2(address: *mut u64, bytes: u64) {
        give(address, allocate(bytes, Kind::Pinned)?)
    }

    fn cuMemFreeHost(address: u64) {
        free(address, true, stream::wait_for_all)
    }

    fn cuMemHostGetDevicePointer_v2(on_device: *mut u64, address: u64, _flags: u32) {
        known(address)?;
        give(on_device, address)
    }

    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64) {
        give(free, free_bytes(context::current()?.device).saturating_sub(SETTINGS.cached_bytes))?;
        give(total, SETTINGS.memory_bytes)
    }

    fn cuMemGetAddressRange_v2(start: *mut u64, bytes: *mut u64, address: u64) {
        let found = known(address)?;
        give(start, found.address)?;
        give(bytes, found.bytes)
    }

    fn cuPointerGetAttribute(value: *mut c_void, attribute: u32, address: u64) {
        describe(Some(&*known(address)?), address, attribute, value)
    }

    fn cuPointerGetAttributes(count: u32, attributes: *const u32, values: *const *mut c_void, address: u64) {
        let found = known(address).ok();
        (0..count as usize)
            .try_for_each(|index| describe(found.as_deref(), address, *attributes.add(index), *values.add(index)))
    }
}
