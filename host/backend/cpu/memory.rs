//! Large arrays, per-thread scratch, and arrays that many threads write disjoint parts of.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::resume_unwind;

use bytemuck::Pod;

use crate::error::Result;
use crate::host_memory::Block;

pub const CACHE_LINE: usize = 64;
/// A thread keeps at most this many bytes of scratch between tasks.
const KEPT_SCRATCH: usize = 4 << 20;

/// An array that starts on a cache line.
#[derive(Debug)]
pub struct Array<E> {
    block: Block,
    len: usize,
    element: PhantomData<E>,
}

impl<E: Pod> Array<E> {
    /// An array of `len` elements, whose contents are arbitrary.
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { block: Block::new(len.saturating_mul(size_of::<E>()))?, len, element: PhantomData })
    }

    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self { block: Block::zeroed(len.saturating_mul(size_of::<E>()))?, len, element: PhantomData })
    }
}

impl<E> Default for Array<E> {
    fn default() -> Self {
        Self { block: Block::default(), len: 0, element: PhantomData }
    }
}

impl<E> Deref for Array<E> {
    type Target = [E];

    #[inline(always)]
    fn deref(&self) -> &[E] {
        // SAFETY: the block is aligned and holds `len` initialised elements. Only arrays of plain data have any
        // elements.
        unsafe { std::slice::from_raw_parts(self.block.as_ptr().cast(), self.len) }
    }
}

impl<E> DerefMut for Array<E> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [E] {
        // SAFETY: the block is aligned and holds `len` initialised elements of plain data, and `&mut self` makes the
        // borrow exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.block.as_ptr().cast(), self.len) }
    }
}

thread_local! {
    static SPARE: RefCell<Vec<Array<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A task's array of arbitrary contents, which goes back to its thread's spares when dropped.
pub struct Scratch<E> {
    bytes: Array<u8>,
    len: usize,
    element: PhantomData<E>,
}

impl<E: Pod> Scratch<E> {
    /// If memory runs out, this unwinds without a message to [`Threads::run`](super::Threads::run), which returns the
    /// error.
    pub fn new(len: usize) -> Self {
        let needed = len * size_of::<E>();
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        let bytes = spare.filter(|bytes| bytes.len() >= needed).map_or_else(|| Array::new(needed), Ok);
        Self {
            bytes: bytes.unwrap_or_else(|error| resume_unwind(Box::new(error))),
            len,
            element: PhantomData,
        }
    }
}

impl<E> Drop for Scratch<E> {
    fn drop(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        // This fails only while the thread ends, and then the bytes are simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if bytes.len() + spare.iter().map(|old| old.len()).sum::<usize>() <= KEPT_SCRATCH {
                spare.push(bytes);
            }
        });
    }
}

impl<E: Pod> Deref for Scratch<E> {
    type Target = [E];

    #[inline(always)]
    fn deref(&self) -> &[E] {
        bytemuck::cast_slice(&self.bytes[..self.len * size_of::<E>()])
    }
}

impl<E: Pod> DerefMut for Scratch<E> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [E] {
        bytemuck::cast_slice_mut(&mut self.bytes[..self.len * size_of::<E>()])
    }
}

/// A mutable slice that tasks share by keeping to different parts of it. Bounds are still checked.
#[derive(Clone, Copy)]
pub struct Disjoint<'a, E> {
    start: *mut E,
    len: usize,
    borrow: PhantomData<&'a mut [E]>,
}

// SAFETY: this is a `&mut [E]` whose users promise never to touch one element from two threads at once.
unsafe impl<E: Send> Send for Disjoint<'_, E> {}
// SAFETY: elements are reached only through unsafe methods, whose callers keep each element to one thread at a time.
unsafe impl<E: Send> Sync for Disjoint<'_, E> {}

impl<'a, E> Disjoint<'a, E> {
    pub fn new(slice: &'a mut [E]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }

    /// The `len` elements from `first` on, shared in the same way.
    #[inline(always)]
    pub fn narrow(&self, first: usize, len: usize) -> Self {
        assert!(first <= self.len && len <= self.len - first);
        Self { start: self.start.wrapping_add(first), len, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut E {
        self.start
    }

    /// # Safety
    /// Nothing else may use these elements while the slice lives.
    #[inline(always)]
    pub unsafe fn part(&self, first: usize, len: usize) -> &'a mut [E] {
        // SAFETY: `narrow` checks the bounds, and this function's caller ensures that nothing else uses these elements.
        unsafe { std::slice::from_raw_parts_mut(self.narrow(first, len).start, len) }
    }

    /// # Safety
    /// Nothing else may be using this element.
    #[inline(always)]
    pub unsafe fn write(&self, index: usize, value: E) {
        assert!(index < self.len);
        // SAFETY: the index was checked, and this function's caller ensures that nothing else uses this element.
        unsafe { self.start.add(index).write(value) };
    }
}

/// Starts fetching the cache line at any address, valid or not.
#[inline(always)]
pub fn prefetch<E>(address: *const E) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU has this one.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and changes no state.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Starts fetching `len` elements from any address, valid or not.
#[inline(always)]
pub fn prefetch_run<E>(start: *const E, len: usize) {
    let mut address = start.cast::<u8>();
    let end = start.wrapping_add(len).cast::<u8>();
    address = address.wrapping_sub(address.addr() % CACHE_LINE);
    while address < end {
        prefetch(address);
        address = address.wrapping_add(CACHE_LINE);
    }
}
