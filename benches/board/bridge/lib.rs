//! The C functions that `ours.py` and `jobs/from_rust.py` call. A failure returns null or false, and
//! leaves its message in `board_text`.
//!
//! # Safety
//!
//! Every pointer is one that this library returned and has not freed, or a live array of the stated
//! length and the plan's precision, in the memory of the plan's device.
#![allow(unsafe_code, clippy::missing_safety_doc, reason = "a C interface, with one promise for all of it")]

mod caller;
mod device_properties;
mod job;

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::slice;

use caller::{Caller, Output, Step};
use job::{Array, Job, Settings};
use rustnufft::{Device, Result};

thread_local!(static TEXT: RefCell<CString> = RefCell::default());

fn keep_text(text: String) {
    TEXT.set(CString::new(text).unwrap_or_default());
}

fn reported<T>(result: Result<T>) -> Option<T> {
    result.map_err(|error| keep_text(error.to_string())).ok()
}

/// The last message or description, valid until the next call.
#[unsafe(no_mangle)]
pub extern "C" fn board_text() -> *const c_char {
    TEXT.with_borrow(|text| text.as_ptr())
}

/// The CPU on this many threads, or the first GPU for 0. Its description is left in `board_text`.
#[unsafe(no_mangle)]
pub extern "C" fn board_device(threads: usize) -> Option<Box<Device>> {
    let device = reported(if threads == 0 { Device::cuda(0) } else { Device::cpu_with_threads(threads) })?;
    keep_text(device.description());
    Some(Box::new(device))
}

/// `axes` holds one array for each dimension, and for type 3 then the targets'.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn board_plan(
    device: &Device,
    settings: &Settings,
    axes: *const Array,
) -> Option<Box<Box<dyn Job>>> {
    let count = settings.dimensions * if settings.kind == 3 { 2 } else { 1 };
    // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
    reported(unsafe { job::plan(device, settings, slice::from_raw_parts(axes, count)) }).map(Box::new)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn board_set_points(job: &mut Box<dyn Job>, axes: *const Array, count: usize) -> bool {
    // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
    reported(unsafe { job.set_points(slice::from_raw_parts(axes, count)) }).is_some()
}

/// With `stages`, also writes the seconds of gridding and of the FFT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn board_execute(
    job: &mut Box<dyn Job>,
    input: &Array,
    output: &Array,
    stages: Option<&mut [f64; 2]>,
) -> bool {
    // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
    reported(unsafe { job.execute(input, output, stages) }).is_some()
}

/// Leaves the plan's choices in `board_text`, as JSON.
#[unsafe(no_mangle)]
#[allow(clippy::borrowed_box, reason = "C needs a thin pointer")]
pub extern "C" fn board_info(job: &Box<dyn Job>) {
    let info = job.info();
    keep_text(format!(
        r#"{{"width": {}, "grid": {:?}, "method": {:?}, "expected_error": {:e}, "vectors_in_flight": {}, "bytes": {}}}"#,
        info.width, info.grid, info.method, info.expected_error, info.vectors_in_flight, info.bytes
    ));
}

#[unsafe(no_mangle)]
pub extern "C" fn board_free(_job: Option<Box<Box<dyn Job>>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn board_caller(device: &Device, settings: &Settings) -> Box<Box<dyn Caller>> {
    Box::new(caller::new(device, settings))
}

/// `arrays` holds the interleaved points, type 3's interleaved targets, and the input as real numbers, all on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn board_call(
    caller: &mut Box<dyn Caller>,
    step: Step,
    settings: &Settings,
    arrays: &[Array; 3],
) -> Option<Box<Output>> {
    // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
    reported(unsafe { caller.call(step, settings, arrays) }).map(Box::new)
}

#[unsafe(no_mangle)]
pub extern "C" fn board_free_output(_output: Option<Box<Output>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn board_free_caller(_caller: Option<Box<Box<dyn Caller>>>) {}
