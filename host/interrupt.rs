//! Lets a binding stop a long call, as Ctrl-C does in Python.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// The least time between two checks, since each may wait for an interpreter's lock.
const PATIENCE: Duration = Duration::from_millis(100);

type Check = fn() -> bool;

thread_local! {
    static WATCH: Cell<Option<(Check, Instant)>> = const { Cell::new(None) };
}

/// Runs `work`. The transforms that it makes on this thread ask `is_interrupted` now and then, and if so
/// end with [`Error::Interrupted`] and an unfinished output.
pub fn interruptible<R>(is_interrupted: Check, work: impl FnOnce() -> R) -> R {
    let outer = WATCH.replace(Some((is_interrupted, Instant::now())));
    let outcome = work();
    WATCH.set(outer);
    outcome
}

pub fn check() -> Result<()> {
    match WATCH.get() {
        Some((is_interrupted, asked)) if asked.elapsed() >= PATIENCE => {
            let answer = is_interrupted();
            WATCH.set(Some((is_interrupted, Instant::now())));
            if answer { Err(Error::Interrupted) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}
