//! Shared memory: bounds, reads of words that nothing wrote, and races.
//!
//! Each word remembers who last wrote it, and the last two who read it. Two threads' accesses are
//! ordered only by a block barrier between them or, within a warp, by a warp barrier.

use std::cell::Cell;

use crate::block::{Block, current};
use crate::thread::LANES;
use crate::{FaultKind, POISON, check_alignment, fault};

/// Where a block's memory starts. It is not zero, so that an address made without it is caught.
pub const BASE: u32 = 0x10_0010;

const THREAD_BITS: u32 = 10;

/// A time in the high bits and a thread in the low ones.
type Stamp = u64;

#[derive(Default)]
struct Word {
    value: Cell<u32>,
    written_atomically: Cell<bool>,
    written: Cell<Stamp>,
    read: [Cell<Stamp>; 2],
}

#[derive(Default)]
pub(crate) struct Space {
    words: Vec<Word>,
    now: Cell<Stamp>,
    block_start: Cell<Stamp>,
    block_barrier: Cell<Stamp>,
    warp_barriers: [Cell<Stamp>; 32],
}

impl Space {
    pub(crate) fn new(bytes: u32) -> Self {
        Self { words: (0..bytes / 4).map(|_| Word::default()).collect(), ..Self::default() }
    }

    pub(crate) fn start_block(&self) {
        self.pass_block_barrier();
        self.block_start.set(self.now.get());
    }

    pub(crate) fn pass_block_barrier(&self) {
        self.block_barrier.set(self.tick());
    }

    pub(crate) fn pass_warp_barrier(&self, warp: usize) {
        self.warp_barriers[warp].set(self.tick());
    }

    fn tick(&self) -> Stamp {
        self.now.set(self.now.get() + (1 << THREAD_BITS));
        self.now.get()
    }
}

/// One load, store or atomic by the running thread.
struct Access<'a> {
    block: &'a Block<'a>,
    address: u32,
    words: &'a [Word],
    stamp: Stamp,
}

impl Access<'_> {
    #[inline(always)]
    #[track_caller]
    fn new(address: u32, count: usize) -> Self {
        let block = current();
        let offset = address.wrapping_sub(BASE);
        let first = offset as usize / 4;
        let Some(words) = block.shared.words.get(first..first + count) else {
            let bytes = 4 * count;
            let offset = offset as i32;
            let size = block.launch.shared_bytes;
            fault(FaultKind::OutOfBounds, format_args!("{bytes} bytes at shared offset {offset} of {size}"));
        };
        check_alignment("shared", offset.into(), 4 * count);
        Self { block, address, words, stamp: block.shared.now.get() | u64::from(block.thread.get()) }
    }

    #[inline(always)]
    fn value(&self, word: &Word) -> Option<u32> {
        (word.written.get() >= self.block.shared.block_start.get()).then(|| word.value.get())
    }

    #[inline(always)]
    #[track_caller]
    fn check_after(&self, earlier: Stamp, hazard: &str) {
        let space = &self.block.shared;
        if earlier < space.block_barrier.get() {
            return;
        }
        let me = self.block.thread.get() as usize;
        let other = earlier as usize % (1 << THREAD_BITS);
        let ordered = me / LANES == other / LANES && earlier < space.warp_barriers[me / LANES].get();
        if me != other && !ordered && self.block.launch.strict {
            let offset = self.address - BASE;
            fault(
                FaultKind::Race,
                format_args!("shared offset {offset} {hazard} thread {other}, with no barrier"),
            );
        }
    }

    #[inline(always)]
    #[track_caller]
    fn write(&self, word: &Word, value: u32, atomically: bool) {
        for read in &word.read {
            self.check_after(read.get(), "written after a read by");
        }
        word.value.set(value);
        word.written.set(self.stamp);
        word.written_atomically.set(atomically);
    }

    #[track_caller]
    fn never_written(&self) {
        if self.block.launch.strict {
            fault(FaultKind::Uninitialized, format_args!("read of shared offset {}", self.address - BASE));
        }
    }
}

/// A wide load may take in padding, which reads as poison; one that finds nothing else is a fault.
#[track_caller]
pub fn load(address: u32, values: &mut [u32]) {
    let access = Access::new(address, values.len());
    let mut any_written = false;
    for (word, value) in access.words.iter().zip(values) {
        access.check_after(word.written.get(), "read after a write by");
        let [last, before] = &word.read;
        if last.get() != access.stamp {
            before.set(last.replace(access.stamp));
        }
        any_written |= access.value(word).is_some();
        *value = access.value(word).unwrap_or(POISON);
    }
    if !any_written {
        access.never_written();
    }
}

/// Threads may race to store the same value.
#[track_caller]
pub fn store(address: u32, values: &[u32]) {
    let access = Access::new(address, values.len());
    for (word, &value) in access.words.iter().zip(values) {
        if word.value.get() != value {
            access.check_after(word.written.get(), "written after a write by");
        }
        access.write(word, value, false);
    }
}

/// Changes a word atomically, and returns what it was.
#[track_caller]
pub fn update(address: u32, change: &dyn Fn(u32) -> u32) -> u32 {
    let access = Access::new(address, 1);
    let word = &access.words[0];
    if !word.written_atomically.get() {
        access.check_after(word.written.get(), "updated after a plain write by");
    }
    if access.value(word).is_none() {
        access.never_written();
    }
    let old = access.value(word).unwrap_or(POISON);
    access.write(word, change(old), true);
    old
}
