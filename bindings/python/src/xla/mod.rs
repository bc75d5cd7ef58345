//! The handler that XLA calls, on its own buffers and stream. It never takes the GIL.
#![allow(unsafe_code)]

mod abi;
mod frame;

use std::collections::BTreeSet;
use std::ffi::{CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use abi::{CallFrame, Header, Status};
use frame::Frame;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{Cause, Error, Result};
use crate::queue::{Queue, Stream};

#[pyfunction]
pub fn xla_handler(py: Python<'_>, gpu: bool) -> PyResult<Bound<'_, PyCapsule>> {
    let handler: unsafe extern "C" fn(*mut CallFrame) -> Status =
        if gpu { handle::<true> } else { handle::<false> };
    // SAFETY: a function's address is not null, and this library is never unloaded.
    unsafe {
        PyCapsule::new_with_pointer(
            py,
            NonNull::new_unchecked(handler as *mut c_void),
            c"xla._CUSTOM_CALL_TARGET",
        )
    }
}

/// # Safety
/// Only XLA calls it.
unsafe extern "C" fn handle<const GPU: bool>(frame: *mut CallFrame) -> Status {
    // SAFETY: XLA passes a valid frame, with its table of functions, and a stream that it keeps.
    unsafe {
        let frame = &*frame;
        let extension = frame.header.extension;
        if !extension.is_null() && (*extension).kind == abi::METADATA_EXTENSION {
            // Before JAX 0.8.1 this query comes without the table.
            describe(&mut *(*extension.cast::<abi::MetadataExtension>()).metadata, frame.api.as_ref());
            return null_mut();
        }
        if frame.stage != abi::EXECUTE_STAGE {
            return null_mut();
        }
        let api = &*frame.api;
        let mut query = abi::GetStream {
            header: Header::of::<abi::GetStream>(),
            context: frame.context,
            stream: null_mut(),
        };
        let status = if GPU { (api.get_stream)(&mut query) } else { null_mut() };
        if !status.is_null() {
            return status;
        }
        let (code, message) =
            match catch_unwind(AssertUnwindSafe(|| execute(frame, GPU.then_some(query.stream)))) {
                Ok(Ok(())) => return null_mut(),
                Ok(Err(error)) => (code(error.cause()), format!("rustnufft: {error}")),
                Err(_) => (abi::INTERNAL, "rustnufft panicked, which is a bug".into()),
            };
        let message = CString::new(message).unwrap_or_default();
        let header = Header::of::<abi::CreateError>();
        (api.create_error)(&mut abi::CreateError { header, message: message.as_ptr(), code })
    }
}

/// The handler waits for the stream to compare the points, so it claims no place in command buffers.
fn describe(metadata: &mut abi::Metadata, api: Option<&abi::Api>) {
    let minor = api.map_or(abi::OLDEST_MINOR_VERSION, |api| api.version.minor.min(abi::NEWEST_MINOR_VERSION));
    metadata.version =
        abi::Version { header: Header::of::<abi::Version>(), major: abi::MAJOR_VERSION, minor };
    metadata.traits = 0;
}

/// # Safety
/// The frame and the stream come from XLA.
unsafe fn execute(frame: &CallFrame, stream: Option<*mut c_void>) -> Result<()> {
    // SAFETY: XLA keeps its streams as long as its client, which JAX keeps for good.
    let queue = stream.map(|stream| unsafe { Queue::of_lasting_stream(stream) }).transpose()?;
    // SAFETY: XLA passes a valid frame, which lives until this handler returns.
    let frame = unsafe { Frame::new(frame, queue.as_ref().and_then(|queue| queue.device.cuda_ordinal())) }?;
    if frame.optional("serial")?.is_some_and(|serial| retired().contains(&(serial as u64))) {
        return Err(Error::invalid(
            "the plan's points or weights were set after a function that uses it was traced",
        ));
    }
    let settings = frame.settings()?;
    let queue = queue.map_or_else(|| Queue::new(&settings, Stream::default(), []), Ok)?;
    if frame.optional("point_gradient")?.is_some() {
        let (call, values) = frame.point_gradient(settings)?;
        return call.differentiate(&queue, values);
    }
    if frame.optional("task")?.is_none() {
        return frame.transform(settings)?.run(&queue);
    }
    let (job, model) = frame.solve()?;
    job.run(settings, &queue, &model).map(drop)
}

/// The serial numbers of the plans that have changed since compiled code took their arrays as constants.
fn retired() -> MutexGuard<'static, BTreeSet<u64>> {
    static RETIRED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    RETIRED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyfunction]
pub fn set_retired(serial: u64, is_retired: bool) {
    if is_retired {
        retired().insert(serial);
    } else {
        retired().remove(&serial);
    }
}

fn code(cause: Cause) -> u32 {
    match cause {
        Cause::Argument => abi::INVALID_ARGUMENT,
        Cause::Memory => abi::RESOURCE_EXHAUSTED,
        Cause::Gpu => abi::INTERNAL,
    }
}
