//! The device and the stream that one call runs on.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use pyo3::prelude::*;
use rustnufft::Device;

use crate::array::Array;
use crate::error::{Error, Result};
use crate::settings::Settings;

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: usize = 2;

/// A framework's current stream.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    /// The stream's handle. Without one, work goes on the default stream and is waited for.
    handle: Option<usize>,
    /// A plan next leaves this stream in a later call, so it keeps the stream alive until then.
    _owner: Option<Arc<Py<PyAny>>>,
}

/// Python gives a stream as `None`, or as a handle and its owner.
impl<'a, 'py> FromPyObject<'a, 'py> for Stream {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let given: Option<(usize, Option<Py<PyAny>>)> = object.extract()?;
        Ok(given.map_or_else(Self::default, |(handle, owner)| Self {
            handle: Some(handle),
            _owner: owner.map(Arc::new),
        }))
    }
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub device: Device,
    stream: Stream,
}

impl Queue {
    pub fn new<'a>(
        settings: &Settings,
        stream: Stream,
        arrays: impl IntoIterator<Item = Array<'a>>,
    ) -> Result<Self> {
        ensure_reachable(settings.gpu, arrays)?;
        Self::on(settings.gpu, settings.threads, stream)
    }

    pub fn on(gpu: Option<usize>, threads: Option<usize>, stream: Stream) -> Result<Self> {
        let device = match (gpu, threads) {
            (None, None) => Device::cpu(),
            (None, Some(threads)) => Device::cpu_with_threads(threads)?,
            (Some(ordinal), _) => {
                let handle = ptr::with_exposed_provenance_mut(stream.handle.unwrap_or(0));
                // SAFETY: the stream is a default one, is never destroyed, or is kept by its owner.
                unsafe { Device::from_raw_stream(ordinal, handle) }?
            }
        };
        Ok(Self { device, stream })
    }

    /// # Safety
    /// The stream is never destroyed.
    pub unsafe fn of_lasting_stream(handle: *mut c_void) -> Result<Self> {
        // SAFETY: this function's caller vouches that the handle is a live stream, or a default one.
        let device = unsafe { rustnufft::__bindings::device_of_stream(handle) }?;
        Ok(Self { device, stream: Stream { handle: Some(handle.expose_provenance()), _owner: None } })
    }

    /// Waits, unless later work of the caller and of other threads can be ordered after ours.
    pub fn finish(&self) -> Result<()> {
        match self.stream.handle {
            None | Some(PER_THREAD) => Ok(self.device.synchronize()?),
            Some(_) => Ok(()),
        }
    }
}

/// Checked first, so that a mistake opens no context on another GPU and misuses no stream.
fn ensure_reachable<'a>(gpu: Option<usize>, arrays: impl IntoIterator<Item = Array<'a>>) -> Result<()> {
    let Some(found) = arrays.into_iter().filter_map(|array| array.gpu).find(|&found| Some(found) != gpu)
    else {
        return Ok(());
    };
    let expected = gpu.map_or("cpu".into(), |ordinal| format!("cuda:{ordinal}"));
    Err(Error::invalid(format!(
        "an array is on cuda:{found}, but the plan is on {expected}: move it there, or plan on its device"
    )))
}
