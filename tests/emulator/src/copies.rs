//! Copies to shared memory that run behind a thread. None lands until it is awaited.

use std::collections::VecDeque;

use crate::block::current;
use crate::{POISON, shared};

/// One thread's asynchronous copies.
#[derive(Default)]
pub(crate) struct Copies {
    /// The copies that have not landed, each with its group, its address and its words.
    pending: VecDeque<(usize, u32, Vec<u32>)>,
    groups: usize,
}

fn with_own<R>(action: impl FnOnce(&mut Copies) -> R) -> R {
    let block = current();
    action(block.copies.borrow_mut().entry(block.thread.get()).or_default())
}

#[track_caller]
pub fn start(address: u32, words: &[u32]) {
    shared::store(address, &[POISON; 4][..words.len()]);
    with_own(|own| own.pending.push_back((own.groups, address, words.into())));
}

pub fn end_group() {
    with_own(|own| own.groups += 1);
}

#[track_caller]
pub fn await_groups(but_last: usize) {
    let is_due = |own: &Copies| own.pending.front().is_some_and(|copy| copy.0 + but_last < own.groups);
    while let Some((_, address, words)) = with_own(|own| is_due(own).then(|| own.pending.pop_front())?) {
        shared::store(address, &words);
    }
}
