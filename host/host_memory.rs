//! Host allocations that fail with an error, instead of aborting or waking the kernel's killer.

use bytemuck::Zeroable;

use crate::error::{Error, Result};

/// Smaller requests are not worth reading the system's counters for.
const CHECKED_FROM: usize = 256 << 20;

pub fn zeroed<E: Zeroable>(len: usize) -> Result<Vec<E>> {
    let needed = len.saturating_mul(size_of::<E>());
    ensure_available(needed)?;
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| out_of_memory(needed, available().unwrap_or(0)))
}

/// Linux grants any allocation and kills the process when it is touched, so ask first.
pub fn ensure_available(needed: usize) -> Result<()> {
    match (needed >= CHECKED_FROM).then(available).flatten() {
        Some(available) if available < needed => Err(out_of_memory(needed, available)),
        _ => Ok(()),
    }
}

fn out_of_memory(needed: usize, available: usize) -> Error {
    Error::OutOfMemory { place: "host", needed, available }
}

fn available() -> Option<usize> {
    let system = (field("/proc/meminfo", "MemAvailable:")? + field("/proc/meminfo", "SwapFree:")?)
        .saturating_mul(1024);
    let container = || {
        Some(
            field("/sys/fs/cgroup/memory.max", "")?
                .saturating_sub(field("/sys/fs/cgroup/memory.stat", "anon ")?),
        )
    };
    Some(container().map_or(system, |container| container.min(system)))
}

fn field(path: &str, label: &str) -> Option<usize> {
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
