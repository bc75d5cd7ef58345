//! What tests can learn of the calls that were made.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::settings::SETTINGS;
use crate::{handles, memory};

#[derive(Clone, Copy)]
pub enum Counter {
    Inits,
    /// Calls that allocate or free memory, or load a module.
    Allocations,
    /// Calls that make the host wait for the GPU.
    Waits,
    Launches,
}

thread_local! {
    static COUNTS: [Cell<u64>; 4] = const { [const { Cell::new(0) }; 4] };
}

static PROBLEMS: AtomicU64 = AtomicU64::new(0);
static TOUCHED_DEVICES: AtomicU64 = AtomicU64::new(0);

pub fn count(counter: Counter) {
    COUNTS.with(|counts| counts[counter as usize].update(|count| count + 1));
}

pub fn touch(device: i32) {
    TOUCHED_DEVICES.fetch_or(1 << device, Relaxed);
}

pub fn problem(message: &str) {
    PROBLEMS.fetch_add(1, Relaxed);
    eprintln!("fake CUDA driver: {message}");
    log(&format!("problem {message}"));
}

/// Logs each form of each kernel the first time that it is launched.
pub fn launch(kernel: &'static str, target: u64) {
    static SEEN: Mutex<BTreeSet<(&str, u64)>> = Mutex::new(BTreeSet::new());
    count(Counter::Launches);
    if SEEN.lock().unwrap().insert((kernel, target)) {
        log(&format!("launch sm_{target} {kernel}"));
    }
}

fn log(line: &str) {
    if let Some(path) = &SETTINGS.log {
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())).expect("a writable log");
    }
}

/// The first four are counts for the calling thread; the others are for the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn fake_cuda_figure(name: *const c_char) -> u64 {
    let counted = |counter: Counter| COUNTS.with(|counts| counts[counter as usize].get());
    // SAFETY: the caller passes a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"inits" => counted(Counter::Inits),
        b"allocations" => counted(Counter::Allocations),
        b"waits" => counted(Counter::Waits),
        b"launches" => counted(Counter::Launches),
        b"problems" => PROBLEMS.load(Relaxed),
        b"touched devices" => TOUCHED_DEVICES.load(Relaxed),
        b"live handles" => handles::live(),
        b"live bytes" => memory::bytes_held(|_| true),
        other => panic!("no figure is named {}", other.escape_ascii()),
    }
}
