//! Status codes, and the boundary that no panic crosses.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use rustnufft::Error;

/// Those of FINUFFT's codes that can arise here. include/finufft_errors.h names them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Success = 0,
    ToleranceRaised = 1,
    TooLarge = 2,
    GridTooSmall = 3,
    PointOutOfRange = 4,
    InvalidUpsampling = 7,
    InvalidBatch = 9,
    InvalidType = 10,
    OutOfMemory = 11,
    InvalidDimensions = 12,
    InvalidSpreadThread = 13,
    InvalidModes = 14,
    GpuFailure = 15,
    InvalidPlan = 16,
    InvalidPointCount = 20,
    InvalidArgument = 21,
    InvalidLockFunctions = 22,
    InvalidThreads = 23,
    InvalidKernelFormula = 24,
    Internal = 25,
    ToleranceTooSmall = 26,
}

#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    pub message: String,
}

pub type Outcome<T> = Result<T, Failure>;

impl Code {
    pub fn because(self, message: impl ToString) -> Failure {
        Failure { code: self, message: message.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::NonFinitePoint { .. } | Error::NonFiniteTarget { .. } => Code::PointOutOfRange,
            Error::TooLarge { .. } => Code::TooLarge,
            Error::OutOfMemory { place: "GPU", .. } => Code::GpuFailure,
            Error::OutOfMemory { .. } | Error::MemoryLimit { .. } => Code::OutOfMemory,
            Error::GpuUnavailable { .. } | Error::Forked | Error::Gpu { .. } => Code::GpuFailure,
            _ => Code::InvalidArgument,
        };
        code.because(error)
    }
}

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// The calling thread's last error or warning, which stays valid until that thread's next one.
pub fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Keeps a message for [`last_error`]. Printing is the only way in which the Python packages show it.
pub(crate) fn report(message: &str, print: bool) {
    // This fails only in a destructor of an exiting thread.
    let _ = LAST_ERROR.try_with(|text| text.replace(CString::new(message).unwrap_or_default()));
    if print {
        let _ = writeln!(io::stderr(), "rustnufft: {message}");
    }
}

/// Runs the body of a C function.
pub(crate) fn guard(body: impl FnOnce() -> Outcome<Code>) -> c_int {
    // A plan that a panic interrupts has a poisoned lock, and is refused from then on.
    let outcome = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Code::Internal.because(format_args!("internal error: {}", text.unwrap_or("unknown cause"))))
    });
    outcome.unwrap_or_else(|failure| {
        report(&failure.message, true);
        failure.code
    }) as c_int
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(guard(|| panic!("planted")), 25);
        LAST_ERROR.with_borrow(|text| assert_eq!(text.as_c_str(), c"internal error: planted"));
    }
}
