//! Tells whether arrays still hold the same numbers.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use rustnufft::{__bindings, Device};

use crate::array::Array;
use crate::error::{Error, Result};
use crate::queue::{Queue, Stream};

/// It keeps the stream on which a GPU takes a digest beside other work.
#[pyclass(frozen, module = "rustnufft._native")]
pub struct Digester {
    threads: Option<usize>,
    side: Mutex<Option<Device>>,
}

#[pymethods]
impl Digester {
    #[new]
    fn new(threads: Option<usize>) -> Self {
        Self { threads, side: Mutex::default() }
    }

    /// 128 bits of the arrays' numbers, and the result of any `work`. The host waits for the digest but not for what
    /// `work` has queued. Beside work that is being captured there is no digest.
    fn digest(
        &self,
        py: Python,
        stream: Stream,
        arrays: Vec<Bound<PyAny>>,
        work: Option<Bound<PyAny>>,
    ) -> PyResult<(Option<u128>, Option<Py<PyAny>>)> {
        let arrays = arrays.iter().map(|array| array.extract()).collect::<PyResult<Vec<Array>>>()?;
        let words = arrays.iter().map(Array::words).collect::<Result<Vec<_>>>()?;
        let queue = Queue::on(arrays.iter().find_map(|array| array.gpu), self.threads, stream)?;
        let mut device = Some(queue.device.clone());
        if work.is_some() && queue.device.cuda_ordinal().is_some() {
            let mut side = self.side.lock().unwrap_or_else(PoisonError::into_inner);
            device = __bindings::fork(&queue.device, &mut side)
                .map_err(Error::from)?
                .then(|| side.clone())
                .flatten();
        }
        let result = work.map(|work| work.call0().map(Bound::unbind)).transpose()?;
        let digest = py.detach(|| device.map(|device| __bindings::digest(&device, &words, None)).transpose());
        Ok((digest.map_err(Error::from)?, result))
    }
}
