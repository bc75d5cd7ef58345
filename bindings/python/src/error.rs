//! The library's errors and the binding's own, as Python exceptions.

use std::fmt;

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use rustnufft::Error as Library;

pyo3::create_exception!(
    rustnufft,
    GpuError,
    PyRuntimeError,
    "The GPU cannot be used, or its driver failed. The message says why, and what to do."
);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    Library(Library),
    Invalid(String),
}

/// What a caller can do about an error.
pub enum Cause {
    Argument,
    Memory,
    Gpu,
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    pub fn cause(&self) -> Cause {
        match self {
            Self::Library(Library::OutOfMemory { .. } | Library::MemoryLimit { .. }) => Cause::Memory,
            Self::Library(Library::GpuUnavailable { .. } | Library::Forked | Library::Gpu { .. }) => {
                Cause::Gpu
            }
            _ => Cause::Argument,
        }
    }
}

impl From<Library> for Error {
    fn from(error: Library) -> Self {
        Self::Library(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Library(error) => error.fmt(formatter),
            Self::Invalid(message) => message.fmt(formatter),
        }
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        if let Error::Library(Library::Interrupted) = error
            && let Some(raised) = crate::signals::take_raised()
        {
            return raised;
        }
        let message = error.to_string();
        match error.cause() {
            Cause::Argument => PyValueError::new_err(message),
            Cause::Memory => PyMemoryError::new_err(message),
            Cause::Gpu => GpuError::new_err(message),
        }
    }
}
