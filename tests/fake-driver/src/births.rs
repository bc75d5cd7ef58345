//! Memory from a pool exists only for work that is ordered after its allocation, by a stream or by the host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crate::handles::Handle;

/// Allocations, by their addresses, which are never used twice.
pub type Births = BTreeSet<u64>;

/// The live allocations that the host has not waited for, with their contexts.
static PENDING: Mutex<BTreeMap<u64, Handle>> = Mutex::new(BTreeMap::new());

pub fn announce(address: u64, context: Handle) {
    PENDING.lock().unwrap().insert(address, context);
}

/// Orders all later work after the allocations that are picked by their address and context.
pub fn settle(is_picked: impl Fn(u64, Handle) -> bool) {
    PENDING.lock().unwrap().retain(|&address, &mut context| !is_picked(address, context));
}

pub fn pending(is_picked: impl Fn(u64) -> bool) -> Births {
    PENDING.lock().unwrap().keys().copied().filter(|&address| is_picked(address)).collect()
}
