//! The rayon pools that helper threads come from.

use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::cores;
use crate::fork_safe::PerProcess;
use crate::host_memory;

/// Idle pools beyond this number are shut down.
const MOST_SPARES: usize = 8;
/// The memory for a thread's stack and for what it allocates as it starts. A thread that gets only its stack aborts the
/// process.
const THREAD_BYTES: usize = 3 << 20;

/// Our own pools, between uses, so that a new device starts no threads. The oldest comes first.
static SPARES: PerProcess<Vec<Arc<ThreadPool>>> = PerProcess::new();
/// The process that first used rayon's global pool through us. Its threads exist in no other.
static GLOBAL_PROCESS: AtomicU32 = AtomicU32::new(0);
static GLOBAL_COUNT: OnceLock<usize> = OnceLock::new();

#[derive(Clone)]
pub enum Pool {
    /// The pool that the caller is in, or else the global one.
    Ambient,
    Given(Arc<ThreadPool>),
}

impl PartialEq for Pool {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Given(own), Self::Given(other)) => Arc::ptr_eq(own, other),
            _ => matches!((self, other), (Self::Ambient, Self::Ambient)),
        }
    }
}

/// A pool, borrowed for one piece of work.
pub struct Lease {
    pub pool: Pool,
    /// The number of threads, counting the caller's.
    pub threads: usize,
    is_own: bool,
    busy: Option<Arc<AtomicBool>>,
}

impl Pool {
    pub fn ambient() -> Lease {
        if rayon::current_thread_index().is_some() {
            return Lease::of(Self::Ambient, rayon::current_num_threads());
        }
        let process = std::process::id();
        match GLOBAL_PROCESS.compare_exchange(0, process, Ordering::SeqCst, Ordering::SeqCst) {
            Err(first) if first != process => Self::own(global_count_so_far()),
            _ => Lease::of(Self::Ambient, *GLOBAL_COUNT.get_or_init(start_global)),
        }
    }

    /// A pool of our own. If the system refuses its threads, the caller works alone.
    pub fn own(threads: usize) -> Lease {
        if threads <= 1 {
            return Lease::ALONE;
        }
        let mut spares = SPARES.lock();
        let found = spares.iter().rposition(|pool| pool.current_num_threads() == threads - 1);
        let spare = found.map(|index| spares.remove(index));
        drop(spares);
        let builder = ThreadPoolBuilder::new().num_threads(threads - 1);
        let start = || builder.thread_name(|index| format!("rustnufft-{index}")).build().ok().map(Arc::new);
        match spare.or_else(|| cores::on_all(start)) {
            Some(pool) => Lease { pool: Self::Given(pool), threads, is_own: true, busy: None },
            None => Lease::ALONE,
        }
    }

    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        match self {
            Self::Ambient => rayon::spawn(job),
            Self::Given(pool) => pool.spawn(job),
        }
    }
}

/// How many of the global pool's threads to use: all if the program built the pool itself, and otherwise our default.
fn start_global() -> usize {
    if host_memory::ensure_allocatable(THREAD_BYTES * cores::wanted()).is_err() {
        return 1;
    }
    match cores::on_all(|| ThreadPoolBuilder::new().build_global()) {
        Ok(()) => cores::wanted().min(rayon::current_num_threads()),
        // The system refused the threads.
        Err(error) if error.source().is_some() => 1,
        Err(_) => rayon::current_num_threads(),
    }
}

pub fn global_count_so_far() -> usize {
    GLOBAL_COUNT.get().copied().unwrap_or_else(cores::wanted)
}

impl Lease {
    pub const ALONE: Self = Self::of(Pool::Ambient, 1);

    pub const fn of(pool: Pool, threads: usize) -> Self {
        Self { pool, threads, is_own: false, busy: None }
    }

    /// Makes the lease clear the flag `busy` when it ends.
    pub fn holding(mut self, busy: Arc<AtomicBool>) -> Self {
        self.busy = Some(busy);
        self
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let (Pool::Given(pool), true) = (&self.pool, self.is_own) {
            let mut spares = SPARES.lock();
            spares.push(pool.clone());
            if spares.len() > MOST_SPARES {
                spares.remove(0);
            }
        }
        if let Some(busy) = &self.busy {
            busy.store(false, Ordering::Release);
        }
    }
}
