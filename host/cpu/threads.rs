//! Thread pools that survive a fork, and the two ways to hand work to them.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::simd::Isa;
use crate::error::Result;
use crate::limits::MAX_THREADS;

/// Work shorter than this, in seconds, is done before sleeping threads would have woken up.
const WORTH_SHARING: f64 = 2e-4;
/// A loop is cut into about this many tasks per thread, so that uneven ones even out.
const TASKS_PER_THREAD: usize = 32;

/// The pool of every device that uses all the cores.
static ALL_CORES: LazyPool = LazyPool::new();

/// The threads of a CPU device. None starts before there is work for it.
#[derive(Clone, Debug)]
pub struct Threads(Choice);

#[derive(Clone, Debug)]
enum Choice {
    All,
    Exactly(usize, Arc<LazyPool>),
}

impl Threads {
    /// The caller's rayon pool when there is one, and otherwise all the cores.
    pub fn all() -> Self {
        Self(Choice::All)
    }

    pub fn exactly(threads: usize) -> Result<Self> {
        Ok(Self(Choice::Exactly(threads, Arc::new(LazyPool::new()))))
    }

    pub fn fixed_count(&self) -> Option<usize> {
        match self.0 {
            Choice::All => None,
            Choice::Exactly(threads, _) => Some(threads),
        }
    }

    pub fn count(&self) -> usize {
        match self.0 {
            Choice::All if rayon::current_thread_index().is_some() => rayon::current_num_threads(),
            Choice::All => cores(),
            Choice::Exactly(threads, _) => threads,
        }
    }

    pub fn description(&self) -> String {
        let count = self.count();
        format!("{}, {count} thread{}", Isa::best().name(), if count == 1 { "" } else { "s" })
    }

    /// Runs `work`, which would take one thread about `seconds`. Calls may nest.
    pub fn run<R: Send>(&self, seconds: f64, work: impl FnOnce(Workers) -> R + Send) -> R {
        let count = if seconds < WORTH_SHARING { 1 } else { self.count() };
        let pool = match &self.0 {
            _ if count == 1 => None,
            Choice::All if rayon::current_thread_index().is_some() => return work(Workers { count }),
            Choice::Exactly(_, own) if count != cores() => own.get(count),
            _ => ALL_CORES.get(count),
        };
        let Some(pool) = pool else { return work(Workers::ALONE) };
        let (mut work, mut result) = (Some(work), None);
        install(pool, &mut || result = work.take().map(|work| work(Workers { count })));
        result.expect("the pool runs its job once")
    }
}

/// Not generic, so that rayon's machinery is compiled once.
fn install(pool: &ThreadPool, work: &mut (dyn FnMut() + Send)) {
    pool.install(work);
}

/// The threads at hand inside [`Threads::run`].
#[derive(Clone, Copy, Debug)]
pub struct Workers {
    count: usize,
}

impl Workers {
    pub const ALONE: Self = Self { count: 1 };

    pub fn count(self) -> usize {
        self.count
    }

    /// Calls `task` with each index below `tasks`, in any order.
    pub fn for_each(self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let grain = if self.count == 1 { tasks } else { tasks.div_ceil(self.count * TASKS_PER_THREAD) };
        self.divide(0..tasks, grain, task);
    }

    pub fn join(self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        if self.count == 1 {
            first();
            second();
        } else {
            rayon::join(first, second);
        }
    }

    fn divide(self, indices: Range<usize>, grain: usize, task: &(dyn Fn(usize) + Sync)) {
        if indices.len() <= grain {
            return indices.for_each(task);
        }
        let [low, high] = halves(indices);
        self.join(&mut || self.divide(low.clone(), grain, task), &mut || {
            self.divide(high.clone(), grain, task)
        });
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

fn cores() -> usize {
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Ordering::Relaxed) == 0 {
        let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        let found = || std::thread::available_parallelism().map_or(1, usize::from);
        CORES.store(asked.filter(|&n| n > 0).unwrap_or_else(found).min(MAX_THREADS), Ordering::Relaxed);
    }
    CORES.load(Ordering::Relaxed)
}

/// A pool that starts on first use, and again in each forked child. It takes no lock, because after
/// a fork the thread that holds one may not exist.
#[derive(Debug)]
struct LazyPool(AtomicPtr<Started>);

struct Started {
    process: u32,
    pool: ThreadPool,
}

impl LazyPool {
    const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// `None` if the system refuses the threads, and the caller must work alone.
    fn get(&self, threads: usize) -> Option<&ThreadPool> {
        let process = std::process::id();
        loop {
            let seen = self.0.load(Ordering::Acquire);
            // SAFETY: a published pointer comes from a box that only `drop` frees.
            if let Some(started) = unsafe { seen.as_ref() }.filter(|started| started.process == process) {
                return Some(&started.pool);
            }
            let builder = ThreadPoolBuilder::new().num_threads(threads);
            let pool = builder.thread_name(|index| format!("rustnufft-{index}")).build().ok()?;
            let fresh = Box::into_raw(Box::new(Started { process, pool }));
            // A parent's pool is leaked: dropping it would signal threads that are not here.
            if self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: another thread won, so this box was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl Drop for LazyPool {
    fn drop(&mut self) {
        let started = *self.0.get_mut();
        // SAFETY: the pointer is null or comes from a box, and `&mut self` shows that nothing borrows it.
        unsafe {
            if started.as_ref().is_some_and(|started| started.process == std::process::id()) {
                drop(Box::from_raw(started));
            }
        }
    }
}
