//! NumPy arrays in the library's recycled blocks, since touching a result's new pages can cost more than
//! computing it. They own their data as any other array does, through NumPy's own hook (NEP 49).
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use rustnufft::__bindings::Block;

/// The place of `PyDataMem_SetHandler` in NumPy's table of functions, from 1.22 on.
const SET_HANDLER: usize = 304;
/// Before the data lies its block and its size.
const HEADER_BYTES: usize = 64;

type Header = (Block, usize);
type SetHandler = unsafe extern "C" fn(*mut PyObject) -> *mut PyObject;

/// `PyDataMem_Handler`.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    context: usize,
    malloc: extern "C" fn(usize, usize) -> *mut u8,
    calloc: extern "C" fn(usize, usize, usize) -> *mut u8,
    realloc: unsafe extern "C" fn(usize, *mut u8, usize) -> *mut u8,
    free: unsafe extern "C" fn(usize, *mut u8, usize),
}

static HANDLER: Handler = {
    let mut name = [0; 127];
    name.split_at_mut(9).0.copy_from_slice(b"rustnufft");
    Handler { name, version: 1, context: 0, malloc, calloc, realloc, free }
};

fn allocate(bytes: usize, new: fn(usize) -> rustnufft::Result<Block>) -> *mut u8 {
    const { assert!(size_of::<Header>() <= HEADER_BYTES) };
    let Ok(block) = new(bytes.saturating_add(HEADER_BYTES)) else { return ptr::null_mut() };
    let start = block.as_ptr();
    // SAFETY: the block is aligned, and has room for the header.
    unsafe {
        start.cast::<Header>().write((block, bytes));
        start.add(HEADER_BYTES)
    }
}

extern "C" fn malloc(_: usize, bytes: usize) -> *mut u8 {
    allocate(bytes, Block::new)
}

extern "C" fn calloc(_: usize, count: usize, size: usize) -> *mut u8 {
    allocate(count.saturating_mul(size), Block::zeroed)
}

unsafe extern "C" fn realloc(_: usize, old: *mut u8, bytes: usize) -> *mut u8 {
    let new = malloc(0, bytes);
    if !old.is_null() && !new.is_null() {
        // SAFETY: NumPy passes only what `allocate` returned.
        unsafe {
            new.copy_from_nonoverlapping(old, bytes.min((*old.sub(HEADER_BYTES).cast::<Header>()).1));
            free(0, old, 0);
        }
    }
    new
}

unsafe extern "C" fn free(_: usize, data: *mut u8, _: usize) {
    if !data.is_null() {
        // SAFETY: the allocator wrote a header just before these bytes, and NumPy frees them only once.
        drop(unsafe { data.sub(HEADER_BYTES).cast::<Header>().read() });
    }
}

/// Calls `empty(shape, dtype)`, which is NumPy's. `table` is its capsule `_ARRAY_API`.
#[pyfunction]
pub fn recycled<'py>(
    table: &Bound<'py, PyCapsule>,
    empty: &Bound<'py, PyAny>,
    shape: &Bound<'py, PyAny>,
    dtype: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    static CAPSULE: PyOnceLock<Py<PyCapsule>> = PyOnceLock::new();
    let py = table.py();
    // SAFETY: the handler is a static that NumPy only reads, and the table has that function.
    unsafe {
        let wrap = || {
            PyCapsule::new_with_pointer(py, NonNull::from(&HANDLER).cast::<c_void>(), c"mem_handler")
                .map(Bound::unbind)
        };
        let ours = CAPSULE.get_or_try_init(py, wrap)?;
        let set_handler = table.pointer_checked(None)?.cast::<SetHandler>().add(SET_HANDLER).read();
        let theirs = Bound::from_owned_ptr_or_err(py, set_handler(ours.as_ptr()))?;
        let array = empty.call1((shape, dtype));
        Bound::from_owned_ptr_or_err(py, set_handler(theirs.as_ptr())).and(array)
    }
}
