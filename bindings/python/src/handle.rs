//! An operator that a Python object owns.

use std::process;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict, PyTuple};
use rustnufft::Device;

use crate::array::{Array, Output};
use crate::cache::with_room;
use crate::error::{Error, Result};
use crate::operator::{Geometry, Operator};
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::{self, detach};

/// An operator, and the queue that it was last used on.
pub struct Placed {
    pub operator: Box<dyn Operator>,
    pub queue: Queue,
}

impl Placed {
    pub fn move_to(&mut self, queue: &Queue) -> Result<()> {
        self.operator.set_stream(&queue.device)?;
        self.queue = queue.clone();
        Ok(())
    }
}

/// Threads that apply one at the same time each get a workspace, unless there is a memory limit.
#[pyclass(frozen, module = "rustnufft._native")]
pub struct Handle {
    settings: Settings,
    placed: Mutex<Placed>,
    /// Idle second handles, each with the count of `changes` that it has seen. Nothing waits for this lock.
    spares: Mutex<Vec<(u64, Placed)>>,
    changes: AtomicU64,
    /// The number of changes that have succeeded.
    version: AtomicU64,
    /// The last process that found it idle.
    process: AtomicU32,
}

impl Handle {
    fn new(settings: Settings, operator: Box<dyn Operator>, queue: Queue) -> Result<Self> {
        queue.finish()?;
        let placed = Mutex::new(Placed { operator, queue });
        let (spares, changes, version) = Default::default();
        Ok(Self { settings, placed, spares, changes, version, process: process::id().into() })
    }

    /// Makes an operator from these arrays.
    pub fn build<'a>(
        py: Python,
        settings: Settings,
        stream: Stream,
        arrays: impl IntoIterator<Item = Array<'a>> + Send,
        build: impl Fn(&Settings, &Device) -> Result<Box<dyn Operator>> + Send,
    ) -> Result<Self> {
        detach(py, move || {
            let queue = Queue::new(&settings, stream, arrays)?;
            let operator = with_room(|| build(&settings, &queue.device))?;
            Self::new(settings, operator, queue)
        })
    }

    /// A lock that was held during a fork is never released in the child.
    fn lock(&self) -> Result<MutexGuard<'_, Placed>> {
        let guard = match self.placed.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) if signals::is_in_handler() => {
                return Err(Error::invalid("a signal handler cannot use a plan that is in use"));
            }
            Err(TryLockError::WouldBlock) if self.process.load(Ordering::SeqCst) == process::id() => {
                self.placed.lock().unwrap_or_else(PoisonError::into_inner)
            }
            Err(TryLockError::WouldBlock) => {
                return Err(Error::invalid(
                    "another thread was using this plan during a fork: make a new one",
                ));
            }
        };
        self.process.store(process::id(), Ordering::SeqCst);
        Ok(guard)
    }

    /// Runs work that leaves the operator as it is.
    pub fn run<'a>(
        &self,
        py: Python,
        stream: Stream,
        arrays: impl IntoIterator<Item = Array<'a>> + Send,
        mut work: impl FnMut(&mut dyn Operator) -> Result<()> + Send,
    ) -> Result<()> {
        detach(py, || {
            let queue = Queue::new(&self.settings, stream, arrays)?;
            let mut run = |placed: &mut Placed| {
                placed.move_to(&queue)?;
                with_room(|| work(&mut *placed.operator)).and(queue.finish())
            };
            if let Ok(mut placed) = self.placed.try_lock() {
                self.process.store(process::id(), Ordering::SeqCst);
                return run(&mut placed);
            }
            let mut spare = match self.idle_spare() {
                Some(spare) => spare,
                None => {
                    let mut placed = self.lock()?;
                    match self.settings.memory_limit.is_none().then(|| placed.operator.share()) {
                        Some(Ok(operator)) => {
                            (self.changes.load(Ordering::SeqCst), Placed { operator, queue: queue.clone() })
                        }
                        _ => return run(&mut placed),
                    }
                }
            };
            let outcome = run(&mut spare.1);
            if let Ok(mut spares) = self.spares.try_lock() {
                spares.push(spare);
            }
            outcome
        })
    }

    fn idle_spare(&self) -> Option<(u64, Placed)> {
        let mut spares = self.spares.try_lock().ok()?;
        spares.retain(|(seen, _)| *seen == self.changes.load(Ordering::SeqCst));
        spares.pop()
    }

    fn change<'a>(
        &self,
        py: Python,
        stream: Stream,
        arrays: impl IntoIterator<Item = Array<'a>> + Send,
        mut work: impl FnMut(&mut dyn Operator) -> Result<()> + Send,
    ) -> Result<()> {
        detach(py, || {
            let queue = Queue::new(&self.settings, stream, arrays)?;
            let mut placed = self.lock()?;
            self.changes.fetch_add(1, Ordering::SeqCst);
            drop(self.idle_spare());
            placed.move_to(&queue)?;
            with_room(|| work(&mut *placed.operator))?;
            self.version.fetch_add(1, Ordering::SeqCst);
            queue.finish()
        })
    }
}

#[pymethods]
impl Handle {
    fn apply(
        &self,
        py: Python,
        to_points: bool,
        input: Array,
        stream: Stream,
        mut output: Output,
    ) -> Result<()> {
        output.ensure_apart_from([input])?;
        self.run(py, stream, [input], |operator| operator.apply(to_points, input, &mut output))
    }

    /// It tells whether a call that raised, as on Ctrl-C, had already changed the operator.
    fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    fn set_points(&self, py: Python, stream: Stream, geometry: Geometry) -> Result<()> {
        self.change(py, stream, geometry.arrays(), |operator| operator.set_points(&geometry))
    }

    fn set_weights(&self, py: Python, stream: Stream, of_modes: bool, weights: Option<Array>) -> Result<()> {
        self.change(py, stream, weights, |operator| operator.set_weights(of_modes, weights))
    }

    fn add(&self, py: Python, stream: Stream, geometry: Geometry, values: Array) -> Result<()> {
        self.change(py, stream, geometry.arrays().chain([values]), |operator| operator.add(&geometry, values))
    }

    fn evaluate(&self, py: Python, geometry: Geometry, stream: Stream, mut values: Output) -> Result<()> {
        values.ensure_apart_from(geometry.arrays())?;
        self.run(py, stream, geometry.arrays(), |operator| operator.evaluate(&geometry, &mut values))
    }

    fn write_modes(&self, py: Python, stream: Stream, mut modes: Output) -> Result<()> {
        self.change(py, stream, [*modes.array()], |operator| operator.write_modes(&mut modes))
    }

    fn point_gradient(
        &self,
        py: Python,
        modes: Array,
        values: Array,
        stream: Stream,
        mut gradient: Output,
    ) -> Result<()> {
        self.run(py, stream, [modes, values], |operator| {
            operator.point_gradient(modes, values, &mut gradient)
        })
    }

    fn norm(&self, py: Python) -> Result<f64> {
        let mut norm = 0.0;
        self.run(py, Stream::default(), [], |operator| operator.norm().map(|found| norm = found))?;
        Ok(norm)
    }

    /// The order of the points, as the bytes of native `intp`s.
    fn point_order<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        let order = detach(py, || self.lock()?.operator.point_order())?;
        PyByteArray::new_with(py, size_of_val(&*order), |bytes| {
            bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(&order)
                .for_each(|(bytes, index)| *bytes = index.to_ne_bytes());
            Ok(())
        })
    }

    /// A spreader's width, and its kernel or that kernel's Fourier transform at each argument.
    fn kernel(&self, py: Python, transformed: bool, arguments: Vec<f64>) -> Result<(usize, Vec<f64>)> {
        let kernel = py.detach(|| self.lock()?.operator.kernel())?;
        let at = |argument| if transformed { kernel.transform(argument) } else { kernel.value(argument) };
        Ok((kernel.width(), arguments.into_iter().map(at).collect()))
    }

    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let info = py.detach(|| self.lock()?.operator.info())?;
        let fields = PyDict::new(py);
        fields.set_item("summary", info.to_string())?;
        fields.set_item("modes", PyTuple::new(py, &info.modes)?)?;
        fields.set_item("grid", PyTuple::new(py, &info.grid)?)?;
        macro_rules! copy {
            ($($field:ident),*) => { $(fields.set_item(stringify!($field), info.$field)?;)* };
        }
        copy!(
            device,
            points,
            targets,
            sets,
            upsampling,
            width,
            method,
            expected_error,
            vectors_in_flight,
            bytes
        );
        Ok(fields)
    }
}
