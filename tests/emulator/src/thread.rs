//! What a kernel's thread can ask about itself, and its meetings with the others.

use std::cell::Cell;
use std::panic::Location;

use crate::block::{Block, Meeting, Wait, current};

pub const LANES: usize = 32;

/// The registers that one lane brings to a warp's collective.
pub type Operands = [u64; 3];

pub fn thread_idx_x() -> u32 {
    current().thread.get()
}

pub fn block_idx_x() -> u32 {
    current().index.get()
}

pub fn block_dim_x() -> u32 {
    current().launch.threads
}

pub fn grid_dim_x() -> u32 {
    current().launch.blocks
}

pub fn is_hopper() -> bool {
    current().launch.hopper
}

#[track_caller]
pub fn sync_threads() {
    wait(current(), Meeting::BlockBarrier);
}

#[track_caller]
pub fn sync_warp() {
    wait(current(), Meeting::WarpBarrier);
}

/// Waits for the whole warp, then lets `combine` see every lane's operands and this lane's number.
#[inline]
#[track_caller]
pub fn exchange<R>(operands: Operands, combine: impl FnOnce(&[Cell<Operands>; LANES], usize) -> R) -> R {
    let block = current();
    let lane = block.thread.get() as usize % LANES;
    block.offered[lane].set(operands);
    wait(block, Meeting::Exchange);
    combine(&block.exchanged, lane)
}

#[track_caller]
fn wait(block: &Block, meeting: Meeting) {
    let yielder = block.yielder.get();
    // SAFETY: it is the running coroutine's, set when that started or last woke.
    unsafe { &*yielder }.suspend(Wait { meeting, site: Location::caller() });
    block.yielder.set(yielder);
}
