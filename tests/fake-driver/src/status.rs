//! Status codes, and what every call does on its way in and out.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use crate::record;

macro_rules! codes {
    ($($name:ident = $code:literal,)*) => {
        $(pub const $name: i32 = $code;)*

        fn name_of(code: i32) -> Option<&'static CStr> {
            let name = match code {
                0 => "CUDA_SUCCESS\0",
                $($code => concat!("CUDA_ERROR_", stringify!($name), "\0"),)*
                _ => return None,
            };
            CStr::from_bytes_with_nul(name.as_bytes()).ok()
        }
    };
}

codes! {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    UNSUPPORTED_PTX_VERSION = 222,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    ILLEGAL_ADDRESS = 700,
    CONTEXT_IS_DESTROYED = 709,
    ILLEGAL_INSTRUCTION = 715,
    MISALIGNED_ADDRESS = 716,
    LAUNCH_FAILED = 719,
    STREAM_CAPTURE_UNSUPPORTED = 900,
    STREAM_CAPTURE_INVALIDATED = 901,
    STREAM_CAPTURE_ISOLATION = 905,
    STREAM_CAPTURE_IMPLICIT = 906,
}

pub enum Failure {
    /// An answer that a correct program may get.
    Refused(i32),
    /// A bug in the caller. It is logged, since a destructor would ignore the code.
    Misuse(i32, String),
}

pub type Outcome<T = ()> = Result<T, Failure>;

pub fn misuse<T>(code: i32, what: impl Into<String>) -> Outcome<T> {
    Err(Failure::Misuse(code, what.into()))
}

/// Completes a call that gives one value.
pub unsafe fn give<T>(place: *mut T, value: T) -> Outcome {
    if place.is_null() {
        return misuse(INVALID_VALUE, "a null pointer for the result");
    }
    // SAFETY: the pointer is not null, and CUDA requires it to be writable.
    unsafe { place.write_unaligned(value) };
    Ok(())
}

static INITIALIZED_BY: AtomicU32 = AtomicU32::new(0);

pub fn call(name: &str, body: impl FnOnce() -> Outcome) -> i32 {
    let outcome = match INITIALIZED_BY.load(SeqCst) {
        0 => Err(Failure::Refused(NOT_INITIALIZED)),
        process if process == std::process::id() => body(),
        _ => {
            eprintln!("fake CUDA driver: {name} was called in a forked child");
            std::process::abort()
        }
    };
    match outcome {
        Ok(()) => 0,
        Err(Failure::Refused(code)) => code,
        Err(Failure::Misuse(code, what)) => {
            record::problem(&format!("misuse of {name}: {what}"));
            code
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> i32 {
    record::count(record::Counter::Inits);
    if crate::settings::SETTINGS.devices == 0 {
        return NO_DEVICE;
    }
    match INITIALIZED_BY.compare_exchange(0, std::process::id(), SeqCst, SeqCst) {
        Err(process) if process != std::process::id() => NOT_INITIALIZED,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> i32 {
    *version = crate::settings::SETTINGS.driver_version as i32;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: i32, name: &mut *const c_char) -> i32 {
    *name = name_of(code).map_or(std::ptr::null(), CStr::as_ptr);
    if name.is_null() { INVALID_VALUE } else { 0 }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: i32, text: &mut *const c_char) -> i32 {
    cuGetErrorName(code, text)
}
