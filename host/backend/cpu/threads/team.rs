//! Parallel loops that never run anyone else's work.
//!
//! A thread that waits inside rayon runs other jobs of its pool meanwhile. If one of those wants the lock
//! or the `RefCell` that the caller holds round its plan, the program hangs or panics. So the caller works
//! through its own loops, and the pool only lends it helpers. It never waits for one to start.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::StandardFloats;
use super::pools::{Lease, Pool};
use crate::error::{Error, Result};
use crate::fork_safe::lock;
use crate::interrupt;

/// A loop is claimed in about this many pieces per thread, so that uneven ones even out.
const PIECES_PER_THREAD: usize = 32;
/// A helper that finds no work for this long goes back to its pool.
const PATIENCE: Duration = Duration::from_micros(300);
/// A pool that is too busy to start this many helpers is asked for no more.
const MOST_UNSTARTED: usize = 256;
/// How many times a thread looks for work before it yields its core.
const SPINS: usize = 200;

type Task<'a> = dyn Fn(usize) + Sync + 'a;

thread_local! {
    static UNSTARTED: Arc<AtomicUsize> = Arc::default();
    /// This thread's last team, while some of its helpers linger. Waking them afresh would take longer than many stages
    /// do.
    static LAST: Cell<Weak<Team>> = const { Cell::new(Weak::new()) };
}

struct Team {
    pool: Pool,
    /// How many threads the present work can use.
    threads: AtomicUsize,
    /// The loops that have pieces left to claim, outermost first, and their number.
    open: Mutex<Vec<Arc<Loop>>>,
    open_count: AtomicUsize,
    /// The helpers that the team has asked for, and that have not left.
    helpers: AtomicUsize,
    unstarted: Arc<AtomicUsize>,
    disbanded: AtomicBool,
}

struct Loop {
    /// The loop's body. The pointer is valid until `unfinished` is zero.
    task: *const Task<'static>,
    next: AtomicUsize,
    end: usize,
    piece: usize,
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: only the pointer to the task is not `Send`. The task is `Sync`, and is called only while its owner waits for
// it.
unsafe impl Send for Loop {}
// SAFETY: the task is `Sync`, and the other fields are atomic, locked or never changed.
unsafe impl Sync for Loop {}

/// Runs `work` on this thread, with up to `threads - 1` helpers for its loops.
pub fn gather<R>(lease: &Lease, threads: usize, work: impl FnOnce(Workers) -> R) -> R {
    let Some(unstarted) = UNSTARTED.try_with(Arc::clone).ok().filter(|_| threads > 1) else {
        return work(Workers::ALONE);
    };
    // Inside a pool, a helper that lingered would hold up the caller's other jobs.
    let may_linger = rayon::current_thread_index().is_none();
    let last = LAST.try_with(|last| last.take().upgrade()).ok().flatten();
    let team = last.filter(|team| team.pool == lease.pool).unwrap_or_else(|| {
        let (threads, open, open_count, helpers, disbanded) = Default::default();
        Arc::new(Team { pool: lease.pool.clone(), threads, open, open_count, helpers, unstarted, disbanded })
    });
    team.threads.store(threads, Relaxed);
    let outcome = work(Workers(Some(&team)));
    if !may_linger || LAST.try_with(|last| last.set(Arc::downgrade(&team))).is_err() {
        team.disbanded.store(true, Relaxed);
    }
    outcome
}

/// The threads at hand inside [`Threads::run`](super::Threads::run). Loops may nest.
#[derive(Clone, Copy)]
pub struct Workers<'a>(Option<&'a Arc<Team>>);

impl Workers<'_> {
    pub const ALONE: Self = Self(None);

    pub fn count(self) -> usize {
        self.0.map_or(1, |team| team.threads.load(Relaxed))
    }

    /// Calls `task` with each index below `tasks`, in any order.
    pub fn for_each(self, tasks: usize, task: &Task) {
        for index in 0..tasks {
            // While another loop has pieces left, no helper lacks work, so this loop is not shared.
            if let Some(team) = self.0.filter(|team| index + 1 < tasks && team.open_count.load(Relaxed) == 0)
            {
                return team.share(index..tasks, task);
            }
            task(index);
        }
    }

    /// [`for_each`](Self::for_each), which an [`interrupt`] ends early.
    pub fn for_each_until_interrupted(self, tasks: usize, task: &Task) -> Result<()> {
        let stopped = AtomicBool::new(false);
        self.for_each(tasks, &|index| match stopped.load(Relaxed) {
            true => {}
            false if interrupt::check().is_err() => stopped.store(true, Relaxed),
            false => task(index),
        });
        if stopped.into_inner() { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn join(self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        let halves: [Mutex<&mut (dyn FnMut() + Send)>; 2] = [Mutex::new(first), Mutex::new(second)];
        self.for_each(2, &|half| lock(&halves[half])());
    }
}

impl Team {
    fn share(self: &Arc<Self>, indices: Range<usize>, task: &Task) {
        let shared = Arc::new(Loop {
            // SAFETY: only the lifetime changes, and this function outlasts every call of the task.
            task: unsafe { std::mem::transmute::<*const Task<'_>, *const Task<'static>>(task) },
            next: indices.start.into(),
            end: indices.end,
            piece: indices.len().div_ceil(self.threads.load(Relaxed) * PIECES_PER_THREAD),
            unfinished: indices.len().into(),
            panic: Mutex::default(),
        });
        self.edit_open(|open| open.push(shared.clone()));
        self.work_on(&shared);
        while shared.unfinished.load(Acquire) > 0 {
            self.help_or_pause(|| shared.unfinished.load(Relaxed) == 0);
        }
        let panic = lock(&shared.panic).take();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    fn edit_open(&self, edit: impl FnOnce(&mut Vec<Arc<Loop>>)) {
        let mut open = lock(&self.open);
        edit(&mut open);
        self.open_count.store(open.len(), Relaxed);
    }

    /// Claims pieces until none is left.
    fn work_on(self: &Arc<Self>, shared: &Arc<Loop>) {
        // Each helper wakes two more, since waking a thread takes a system call.
        let mut recruits = 2;
        loop {
            let first = shared.next.fetch_add(shared.piece, Relaxed);
            let piece = first..shared.end.min(first + shared.piece);
            if piece.is_empty() {
                return;
            } else if piece.end == shared.end {
                self.edit_open(|open| open.retain(|other| !Arc::ptr_eq(other, shared)));
            } else {
                (0..std::mem::take(&mut recruits)).for_each(|_| self.recruit());
            }
            // SAFETY: this piece is unfinished, so the loop's owner is still waiting.
            let run = || piece.clone().for_each(unsafe { &*shared.task });
            if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
                lock(&shared.panic).get_or_insert(panic);
            }
            shared.unfinished.fetch_sub(piece.len(), Release);
        }
    }

    /// Helps with an open loop, and returns whether it found one. It keeps looking for a moment, unless `is_over`.
    fn help_or_pause(self: &Arc<Self>, is_over: impl Fn() -> bool) -> bool {
        for _ in 0..SPINS {
            if is_over() {
                return false;
            }
            let found =
                (self.open_count.load(Relaxed) > 0).then(|| self.open.try_lock().ok()?.first().cloned());
            if let Some(shared) = found.flatten() {
                self.work_on(&shared);
                return true;
            }
            std::hint::spin_loop();
        }
        std::thread::yield_now();
        false
    }

    fn recruit(self: &Arc<Self>) {
        let one_more = |helpers: usize| (helpers + 1 < self.threads.load(Relaxed)).then_some(helpers + 1);
        let has_vacancy = || self.helpers.fetch_update(AcqRel, Relaxed, one_more).is_ok();
        if self.unstarted.load(Relaxed) < MOST_UNSTARTED && has_vacancy() {
            self.unstarted.fetch_add(1, Relaxed);
            let team = self.clone();
            self.pool.spawn(move || team.serve());
        }
    }

    fn serve(self: Arc<Self>) {
        self.unstarted.fetch_sub(1, Relaxed);
        let _floats = StandardFloats::enter();
        let mut last_work = Instant::now();
        let is_over = || self.disbanded.load(Relaxed);
        while !is_over() && last_work.elapsed() < PATIENCE {
            if self.help_or_pause(is_over) {
                last_work = Instant::now();
            }
        }
        self.helpers.fetch_sub(1, AcqRel);
    }
}
