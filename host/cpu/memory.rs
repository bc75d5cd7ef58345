//! Large arrays, per-thread scratch, and arrays that many threads write disjoint parts of.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::Pod;

use crate::error::Result;
use crate::host_memory;

pub const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// A thread keeps at most this many bytes of scratch between tasks.
const KEPT_SCRATCH: usize = 4 << 20;

/// An array that starts on a cache line and, if it is large, lies on huge pages.
#[derive(Debug, Default)]
pub struct Array<E> {
    words: Vec<u64>,
    bytes: Range<usize>,
    element: PhantomData<E>,
}

impl<E: Pod> Array<E> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<E>());
        let alignment = if bytes >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        // Slack that is never touched costs addresses, not memory.
        let words = host_memory::zeroed(bytes / 8 + alignment / 8)?;
        let mut array = Self::inside(words, bytes, alignment);
        if alignment == HUGE_PAGE {
            let advised = bytes / HUGE_PAGE * HUGE_PAGE;
            advise_huge_pages(&mut array.words[array.bytes.start / 8..][..advised / 8]);
        }
        Ok(array)
    }

    fn inside(words: Vec<u64>, bytes: usize, alignment: usize) -> Self {
        let start = words.as_ptr().addr().wrapping_neg() % alignment;
        Self { words, bytes: start..start + bytes, element: PhantomData }
    }
}

impl<E: Pod> Deref for Array<E> {
    type Target = [E];

    fn deref(&self) -> &[E] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<u64, u8>(&self.words)[self.bytes.clone()])
    }
}

impl<E: Pod> DerefMut for Array<E> {
    fn deref_mut(&mut self) -> &mut [E] {
        bytemuck::cast_slice_mut(
            &mut bytemuck::cast_slice_mut::<u64, u8>(&mut self.words)[self.bytes.clone()],
        )
    }
}

/// Saves most of the page faults of the first pass, and most of the TLB misses of every pass.
#[cfg(target_os = "linux")]
fn advise_huge_pages(words: &mut [u64]) {
    // SAFETY: the range is ours, and this advice changes no contents. A refusal is harmless.
    unsafe { libc::madvise(words.as_mut_ptr().cast(), size_of_val(words), libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: &mut [u64]) {}

thread_local! {
    static SPARE: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// A small array of arbitrary contents, which goes back to its thread's spares when dropped.
pub struct Scratch<E>(Array<E>);

impl<E: Pod> Scratch<E> {
    pub fn new(len: usize) -> Self {
        let bytes = len * size_of::<E>();
        let needed = (bytes + CACHE_LINE).div_ceil(8);
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        let words = spare.filter(|words| words.len() >= needed).unwrap_or_else(|| vec![0; needed]);
        Self(Array::inside(words, bytes, CACHE_LINE))
    }
}

impl<E> Drop for Scratch<E> {
    fn drop(&mut self) {
        let words = std::mem::take(&mut self.0.words);
        // This fails only while the thread ends, and then the words are simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if 8 * (words.len() + spare.iter().map(Vec::len).sum::<usize>()) <= KEPT_SCRATCH {
                spare.push(words);
            }
        });
    }
}

impl<E: Pod> Deref for Scratch<E> {
    type Target = [E];

    fn deref(&self) -> &[E] {
        &self.0
    }
}

impl<E: Pod> DerefMut for Scratch<E> {
    fn deref_mut(&mut self) -> &mut [E] {
        &mut self.0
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
// SAFETY: as above.
unsafe impl<E: Send> Sync for Disjoint<'_, E> {}

impl<'a, E> Disjoint<'a, E> {
    pub fn new(slice: &'a mut [E]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }

    /// The same sharing of `len` elements from `first` on.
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
        // SAFETY: `narrow` checks the bounds, and the caller vouches for the exclusive use.
        unsafe { std::slice::from_raw_parts_mut(self.narrow(first, len).start, len) }
    }

    /// # Safety
    /// Nothing else may be using this element.
    #[inline(always)]
    pub unsafe fn write(&self, index: usize, value: E) {
        assert!(index < self.len);
        // SAFETY: in bounds, and the caller vouches for the exclusive use.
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
    let (mut address, end) = (start.cast::<u8>(), start.wrapping_add(len).cast::<u8>());
    address = address.wrapping_sub(address.addr() % CACHE_LINE);
    while address < end {
        prefetch(address);
        address = address.wrapping_add(CACHE_LINE);
    }
}
