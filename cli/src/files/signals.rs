//! Signals that end a run, which must leave no hidden file behind.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, ptr, thread};

use libc::{SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, exit};

use super::{input, staging};
use crate::console::remark;

/// Starts the thread that waits for the signals, unless it runs already.
pub fn watch() -> io::Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    // Rust's own handler of SIGBUS would be called first, and would let the second fault kill the process.
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(SIGBUS, libc::SIG_DFL) };
    let requests = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(requests.chain([SIGBUS, SIGXFSZ]))?;
    // A thread allocates as it starts, and would abort if the run's arrays took the last of the memory first.
    static STARTED: Barrier = Barrier::new(2);
    thread::Builder::new().spawn(move || {
        STARTED.wait();
        // Past the limit on a file's size, the write fails too, and is reported as any other failure.
        signals.forever().filter(|&signal| signal != SIGXFSZ).for_each(end_run);
    })?;
    STARTED.wait();
    Ok(())
}

/// `nohup` ignores hang-ups for its command, and a script ignores Ctrl-C for its background jobs.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the present one there.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn end_run(signal: c_int) {
    let _no_new_files = staging::remove_all();
    // A thread has read a page that a mapped input no longer has. It repeats that read until the process ends.
    if signal == SIGBUS {
        match input::check_unchanged() {
            Err(change) => remark!("error: {change}"),
            Ok(()) => remark!("error: an input can no longer be read: check its disk, and run again"),
        }
        exit(1);
    }
    // The process dies of the signal, so that a shell's loop stops too.
    let _ = emulate_default_handler(signal);
}
