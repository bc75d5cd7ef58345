//! The threads of a CPU device.

mod cores;
mod float_mode;
mod pools;
mod team;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::ThreadPool;

pub use self::float_mode::StandardFloats;
use self::pools::{Lease, Pool};
pub use self::team::Workers;
use super::simd::Isa;
use crate::error::{Error, Result};

/// Work shorter than this, in seconds, is done before sleeping threads would have woken up.
const WORTH_SHARING: f64 = 1e-4;
/// A thread is worth waking for this many seconds of work.
const SECONDS_PER_THREAD: f64 = 3e-5;

/// The threads that a CPU device computes on. No thread starts before there is work for it.
#[derive(Clone, Debug)]
pub struct Threads(Choice);

#[derive(Clone, Debug)]
enum Choice {
    Rayon,
    /// A number of threads. The flag says whether some caller is using its helper threads now.
    Exactly(usize, Arc<AtomicBool>),
    InPool(Arc<AssertUnwindSafe<Arc<ThreadPool>>>),
}

impl Threads {
    /// The rayon pool that the caller is in, or else the global one.
    pub fn all() -> Self {
        Self(Choice::Rayon)
    }

    pub fn exactly(threads: usize) -> Self {
        Self(Choice::Exactly(threads, Arc::default()))
    }

    pub fn in_pool(pool: Arc<ThreadPool>) -> Self {
        Self(Choice::InPool(Arc::new(AssertUnwindSafe(pool))))
    }

    /// Threads for copying: as many as the process has cores, up to `most`, whatever limit it sets for arithmetic.
    #[cfg(gpu)]
    pub fn for_copies(most: usize) -> Self {
        Self::exactly(cores::available().min(most))
    }

    /// The number of threads. Asking starts none, so until rayon's global pool has been used, its size is a guess.
    pub fn count(&self) -> usize {
        match &self.0 {
            Choice::Rayon if rayon::current_thread_index().is_some() => rayon::current_num_threads(),
            Choice::Rayon => pools::global_count_so_far(),
            Choice::Exactly(threads, _) => *threads,
            Choice::InPool(pool) => pool.current_num_threads(),
        }
    }

    pub fn description(&self) -> String {
        if matches!(self.0, Choice::Rayon) {
            Pool::ambient();
        }
        let count = self.count();
        format!("{}, {count} thread{}", Isa::best().name(), if count == 1 { "" } else { "s" })
    }

    /// Runs `work`, which would take one thread about `seconds`, on this thread with the help of others. It fails with
    /// `OutOfMemory` if a [`Scratch`](super::memory::Scratch) could not be allocated.
    pub fn run<R>(&self, seconds: f64, work: impl FnOnce(Workers) -> Result<R>) -> Result<R> {
        let _floats = StandardFloats::enter();
        let lease = if seconds < WORTH_SHARING { Lease::ALONE } else { self.lease() };
        let count = lease.threads.min((seconds / SECONDS_PER_THREAD) as usize);
        match catch_unwind(AssertUnwindSafe(|| team::gather(&lease, count, work))) {
            Ok(outcome) => outcome,
            Err(panic) => Err(*panic.downcast::<Error>().unwrap_or_else(|panic| resume_unwind(panic))),
        }
    }

    fn lease(&self) -> Lease {
        match &self.0 {
            Choice::Rayon => Pool::ambient(),
            Choice::InPool(pool) => Lease::of(Pool::Given(pool.0.clone()), pool.current_num_threads()),
            Choice::Exactly(_, busy) if busy.swap(true, Ordering::Acquire) => Lease::ALONE,
            Choice::Exactly(threads, busy) => Pool::own(*threads).holding(busy.clone()),
        }
    }
}

impl PartialEq for Threads {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Choice::Rayon, Choice::Rayon) => true,
            (Choice::Exactly(own, _), Choice::Exactly(other, _)) => own == other,
            (Choice::InPool(own), Choice::InPool(other)) => Arc::ptr_eq(&own.0, &other.0),
            _ => false,
        }
    }
}

pub fn halves(range: Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start + range.len() / 2;
    [range.start..middle, middle..range.end]
}

/// Chunk `index` of `len` items in chunks of `size`.
pub fn chunk(index: usize, size: usize, len: usize) -> Range<usize> {
    len.min(index * size)..len.min((index + 1) * size)
}
