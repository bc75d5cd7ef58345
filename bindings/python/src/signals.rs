//! Lets Python's signal handlers run during a long call, so that Ctrl-C stops it.

use std::cell::Cell;

use pyo3::prelude::*;
use rustnufft::__bindings::interruptible;

thread_local! {
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
    static IS_DETACHED: Cell<bool> = const { Cell::new(false) };
    static IS_IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with the GIL released. If a handler raises, the library's calls in it end as interrupted.
pub fn detach<R: Send>(py: Python, work: impl FnOnce() -> R + Send) -> R {
    let was_detached = IS_DETACHED.replace(true);
    let result = py.detach(|| interruptible(run_handlers, work));
    IS_DETACHED.set(was_detached);
    result
}

/// Whether this thread is in `detach`, and so may take the GIL back.
pub fn is_detached() -> bool {
    IS_DETACHED.get()
}

fn run_handlers() -> bool {
    let was_in_handler = IS_IN_HANDLER.replace(true);
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    IS_IN_HANDLER.set(was_in_handler);
    raised.map(|error| RAISED.set(Some(error))).is_some()
}

/// Ends the library's call as a handler's exception does, for one that a callback raised.
pub fn raise(error: PyErr) -> rustnufft::Error {
    RAISED.set(Some(error));
    rustnufft::Error::Interrupted
}

/// What the handler that interrupted this thread's call raised.
pub fn take_raised() -> Option<PyErr> {
    RAISED.take()
}

/// Whether this thread is in a call that waits for it, and may hold a lock.
pub fn is_in_handler() -> bool {
    IS_IN_HANDLER.get()
}
