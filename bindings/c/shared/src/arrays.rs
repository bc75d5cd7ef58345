//! C's pointers as views, in the memory of the plan's device.

use std::slice;

use rustnufft::{Device, Element, View, ViewMut};

use crate::status::{Code, Outcome};

pub fn check_pointer<E>(name: &str, pointer: *const E) -> Outcome<()> {
    let fault = match pointer {
        _ if pointer.is_null() => "null",
        _ if !pointer.is_aligned() => "not aligned for its type",
        _ => return Ok(()),
    };
    Err(Code::InvalidArgument.because(format_args!("the pointer {name} is {fault}")))
}

/// An array that has passed the checks which a pointer allows.
#[derive(Clone, Copy)]
pub struct Array<E> {
    start: *mut E,
    len: usize,
    on_gpu: bool,
}

impl<E: Element> Array<E> {
    /// An empty array may be null.
    pub fn new(name: &str, start: *const E, shape: &[usize], device: &Device) -> Outcome<Self> {
        let len = shape.iter().fold(1, |len: usize, &axis| len.saturating_mul(axis));
        if len > isize::MAX as usize / size_of::<E>() {
            return Err(
                Code::TooLarge.because(format_args!("{name} of shape {shape:?} cannot fit in memory"))
            );
        }
        let start = if len == 0 { std::ptr::dangling() } else { start };
        check_pointer(name, start)?;
        Ok(Self { start: start.cast_mut(), len, on_gpu: device.cuda_ordinal().is_some() })
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub unsafe fn view<'a>(self) -> View<'a, E> {
        // SAFETY: the C caller keeps `len` elements at `start` alive for the call, in the memory of the plan's device.
        unsafe {
            if self.on_gpu {
                View::from_device_address(self.start as u64, self.len)
            } else {
                self.on_host().into()
            }
        }
    }

    pub unsafe fn view_mut<'a>(self) -> ViewMut<'a, E> {
        // SAFETY: the C caller gave `len` writable elements at `start`, and `copy_if_overlapping` keeps inputs away
        // from them.
        unsafe {
            if self.on_gpu {
                ViewMut::from_device_address(self.start as u64, self.len)
            } else {
                slice::from_raw_parts_mut(self.start, self.len).into()
            }
        }
    }

    /// Lets a host transform work in place. A GPU's plan refuses overlapping arrays itself.
    pub unsafe fn copy_if_overlapping(self, output: Self) -> Outcome<Option<Vec<E>>> {
        let end = |array: Self| array.start.wrapping_add(array.len);
        if self.on_gpu || self.start.max(output.start) >= end(self).min(end(output)) {
            return Ok(None);
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(self.len).map_err(|error| Code::OutOfMemory.because(error))?;
        // SAFETY: this is a host array, whose `len` elements the C caller keeps alive for the call.
        copy.extend_from_slice(unsafe { self.on_host() });
        Ok(Some(copy))
    }

    /// Zeroes an array, which must be on the host.
    pub unsafe fn fill_with_zeros(self) {
        assert!(!self.on_gpu);
        // SAFETY: the C caller gave `len` writable elements at `start`, and zero bytes are a zero of every element
        // type.
        unsafe { self.start.write_bytes(0, self.len) }
    }

    unsafe fn on_host<'a>(self) -> &'a [E] {
        // SAFETY: `new` checked the pointer, and the C caller keeps `len` elements there alive for the call.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}
