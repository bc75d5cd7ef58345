//! Starts the driver, and tells a forked child from the process that started it.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::driver::{self, output, status};
use super::loader::DRIVER;
use crate::error::{Error, Result};

/// The first release of the driver that runs CUDA 12.
pub const OLDEST_DRIVER: u32 = if cfg!(windows) { 528 } else { 525 };

/// The process that started the driver, or 0.
static STARTED_BY: AtomicU32 = AtomicU32::new(0);
/// Set in the child by a fork handler, which spares every launch a system call.
static FORKED: AtomicBool = AtomicBool::new(false);

pub fn refuse_if_forked() -> Result<()> {
    if FORKED.load(Ordering::Relaxed) { Err(Error::Forked) } else { Ok(()) }
}

/// Must succeed before any lock of this module is taken.
pub fn start() -> Result<()> {
    #[cfg(unix)]
    watch_for_forks();
    refuse_if_forked()?;
    let process = std::process::id();
    let earlier = STARTED_BY.compare_exchange(0, process, Ordering::SeqCst, Ordering::SeqCst);
    if earlier.is_err_and(|starter| starter != process) {
        return Err(Error::Forked);
    }
    // SAFETY: has no precondition.
    unsafe { driver::cuInit(0) }.map_err(|error| {
        STARTED_BY.store(0, Ordering::SeqCst);
        explain(error)
    })
}

#[cfg(unix)]
fn watch_for_forks() {
    static WATCHING: AtomicBool = AtomicBool::new(false);

    extern "C" fn in_child() {
        FORKED.store(STARTED_BY.load(Ordering::SeqCst) != 0, Ordering::SeqCst);
    }

    if !WATCHING.load(Ordering::SeqCst) {
        // SAFETY: the handler touches only atomics, and may run twice if two threads get here.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        WATCHING.store(true, Ordering::SeqCst);
    }
}

fn explain(failed_start: Error) -> Error {
    let reason = match failed_start {
        // Another library started the driver before the fork.
        Error::Gpu { code: status::NOT_INITIALIZED, .. } => return Error::Forked,
        Error::Gpu { code: status::STUB_LIBRARY, .. } => {
            format!(
                "no NVIDIA driver was found ({DRIVER} is missing, or is a stub); install version {OLDEST_DRIVER} or newer"
            )
        }
        Error::Gpu { code: status::NO_DEVICE, .. } => {
            "the driver found no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES".into()
        }
        other => format!("{other}; check that `nvidia-smi` works"),
    };
    Error::GpuUnavailable { reason }
}

/// The newest CUDA that the driver supports: 1000 × major + 10 × minor.
pub fn driver_version() -> Result<u32> {
    // SAFETY: writes one integer, and needs no `cuInit`.
    output(|version| unsafe { driver::cuDriverGetVersion(version) }).map(i32::unsigned_abs).map_err(explain)
}

pub fn gpu_count() -> Result<usize> {
    start()?;
    // SAFETY: writes one integer.
    Ok(output(|count| unsafe { driver::cuDeviceGetCount(count) })? as usize)
}
