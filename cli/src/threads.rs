//! Threads for the work that is not the library's.

use std::{env, thread};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustnufft::limits::MAX_THREADS;

use crate::memory::check_room;

/// The address space that a thread takes, for its stack and for a heap of its own in glibc.
const THREAD_BYTES: usize = 68 << 20;

/// The number of threads that the library takes by default.
pub fn usual_count() -> usize {
    // OpenMP's variable lists a count for each level of nesting.
    let asked = |name| env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&count| count > 0);
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    asked("RAYON_NUM_THREADS").or(asked("OMP_NUM_THREADS")).unwrap_or_else(cores).min(MAX_THREADS)
}

pub fn pool(count: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(count).build().context("cannot start threads")
}

/// Maps `task` over the indices, on as many threads as memory allows, since each task would abort without its `bytes`.
pub fn map<R: Send>(indices: &[usize], bytes: usize, task: &(dyn Fn(usize) -> R + Sync)) -> Result<Vec<R>> {
    let mut count = usual_count();
    while count > 1 && check_room(count.saturating_mul(THREAD_BYTES + bytes)).is_err() {
        count /= 2;
    }
    if count > 1 {
        return Ok(pool(count)?.install(|| indices.par_iter().map(|&index| task(index)).collect()));
    }
    check_room(bytes)?;
    Ok(indices.iter().map(|&index| task(index)).collect())
}
