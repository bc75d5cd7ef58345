//! The plans and the solvers behind the one-call functions.
//!
//! A plan is found by its settings, and serves only if the digest of its arrays is that of the call's.
//! It leaves the cache while in use, so the lock is never held for long.
#![allow(unsafe_code)]

mod call;
mod history;
mod identity;

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

pub use self::call::{Call, point_gradient, transform, with_solver};
use self::history::{History, Sighting};
use self::identity::{Contents, Glance, Key};
use crate::array::Array;
use crate::error::{Error, Result};
use crate::handle::Placed;
use crate::queue::Queue;
use crate::signals;

/// Points that change at every step must not fill the cache with plans that never serve again. So until
/// its points come back, a plan is on trial: there are at most so many of those for each key.
const PLANS_ON_TRIAL: usize = 4;
/// Several of them take at most this.
const BYTES_ON_TRIAL: usize = 32 << 20;
const UNREPEATED_BYTES: usize = 8 << 20;
/// Small plans hold handles that their bytes do not count.
const MOST_PLANS: usize = 256;

static LIMIT: AtomicUsize = AtomicUsize::new(4usize.saturating_mul(1 << 30));
static FIRST: Mutex<Cache> = Mutex::new(Cache::EMPTY);
static CURRENT: AtomicPtr<Mutex<Cache>> = AtomicPtr::new((&raw const FIRST).cast_mut());

struct Cache {
    /// The least recently used comes first.
    idle: Vec<Entry>,
    history: History,
    hits: u64,
    misses: u64,
}

struct Entry {
    key: Key,
    /// Without one, only its memory and its tables can serve again.
    digest: Option<u128>,
    /// The best of its points'.
    sighting: Sighting,
    placed: Placed,
    bytes: usize,
}

impl Cache {
    const EMPTY: Self = Self { idle: Vec::new(), history: History::EMPTY, hits: 0, misses: 0 };

    fn lock() -> MutexGuard<'static, Self> {
        // SAFETY: the pointer is to a static or to a leaked box.
        unsafe { &*CURRENT.load(Ordering::Acquire) }.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn bytes(&self) -> usize {
        self.idle.iter().map(|entry| entry.bytes).sum()
    }

    fn take(&mut self, is_wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        self.idle.iter().position(is_wanted).map(|index| self.idle.remove(index))
    }

    /// The plan that new points should take the place of, if any.
    fn take_spent(&mut self, key: &Key) -> Option<Entry> {
        let on_trial = |entry: &Entry| entry.key == *key && entry.sighting < Sighting::Returned;
        let sizes: Vec<_> =
            self.idle.iter().filter(|entry| on_trial(entry)).map(|entry| entry.bytes).collect();
        let one_more = sizes.last()?;
        let is_full = sizes.len() >= PLANS_ON_TRIAL
            || sizes.iter().sum::<usize>() + one_more > BYTES_ON_TRIAL
            || self.bytes() + one_more > LIMIT.load(Ordering::Relaxed);
        self.take(|entry| on_trial(entry) && entry.digest.is_none())
            .or_else(|| self.take(|entry| is_full && on_trial(entry)))
    }

    /// The plans whose points were seen only once, beyond a few small ones. A new plan is faster in their memory.
    fn take_unrepeated(&mut self) -> Vec<Entry> {
        let is_unrepeated = |entry: &Entry| entry.sighting < Sighting::Repeated;
        let mut bytes: usize =
            self.idle.iter().filter(|entry| is_unrepeated(entry)).map(|entry| entry.bytes).sum();
        let is_surplus = |entry: &mut Entry| {
            let is_surplus = is_unrepeated(entry) && (bytes > UNREPEATED_BYTES || entry.digest.is_none());
            bytes -= if is_surplus { entry.bytes } else { 0 };
            is_surplus
        };
        self.idle.extract_if(.., is_surplus).collect()
    }

    /// Adds a plan as the most recent, and drops what does not fit once the lock is released.
    fn store(entry: Option<Entry>) {
        let limit = LIMIT.load(Ordering::Relaxed);
        let mut cache = Self::lock();
        cache.idle.extend(entry);
        let mut evicted: Vec<_> = cache.idle.extract_if(.., |entry| entry.bytes > limit).collect();
        while cache.bytes() > limit || cache.idle.len() > MOST_PLANS {
            evicted.push(cache.idle.remove(0));
        }
        drop(cache);
    }
}

/// Failing a plan that serves, `make` gets one whose memory it may reuse.
fn check_out(
    key: Key,
    queue: &Queue,
    contents: &Contents,
    make: impl Fn(&Key, Option<Placed>) -> Result<Placed>,
) -> Result<Entry> {
    let is_waived =
        key.stop.is_none() && contents.are_quick_to_set() && Cache::lock().history.waives_glance(&key);
    let (digest, sighting) = if is_waived || LIMIT.load(Ordering::Relaxed) == 0 {
        (None, Sighting::Passing)
    } else {
        let glance = Glance::at(&queue.device, contents)?;
        let sighting = Cache::lock().history.note(&key, glance.bits);
        // Every step of training has new maps, which come back once in its backward pass. So solvers stay on trial.
        let sighting = if key.stop.is_some() { sighting.min(Sighting::Repeated) } else { sighting };
        // A digest of large host arrays costs a good part of a plan, which points that never come back would not repay.
        let is_wanted = glance.is_whole || sighting != Sighting::Passing;
        (is_wanted.then(|| glance.digest(&queue.device, contents)).transpose()?, sighting)
    };
    let mut cache = Cache::lock();
    if let Some(entry) = cache.take(|entry| digest.is_some() && entry.digest == digest && entry.key == key) {
        cache.hits += 1;
        return Ok(Entry { sighting: entry.sighting.max(sighting), ..entry });
    }
    cache.misses += 1;
    let mut spent = cache.take_spent(&key);
    let mut surplus = Vec::new();
    if spent.is_none() && sighting < Sighting::Repeated {
        surplus = cache.take_unrepeated();
        spent = surplus.iter().position(|entry| entry.key == key).map(|index| surplus.swap_remove(index));
    }
    drop((cache, surplus));
    let placed = with_room(|| make(&key, spent.take().map(|entry| entry.placed)))?;
    let bytes = placed.operator.info()?.bytes
        + contents.multipliers.iter().flatten().map(Array::bytes).sum::<usize>();
    Ok(Entry { key, digest, sighting, bytes, placed })
}

/// Runs `allocate`. While memory runs out, it runs it again with the cache emptied, and then the frameworks' pools.
pub fn with_room<T>(mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
    let mut outcome = allocate();
    for make_room in [drop_idle_plans, empty_pools] {
        if matches!(outcome, Err(Error::Library(rustnufft::Error::OutOfMemory { .. }))) && make_room() {
            outcome = allocate();
        }
    }
    outcome
}

fn drop_idle_plans() -> bool {
    let idle = std::mem::take(&mut Cache::lock().idle);
    !idle.is_empty()
}

/// It is locked only under the GIL, and never during a call of Python.
static POOLS: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());

/// `empty` gives back the GPU memory that a framework keeps idle.
#[pyfunction]
pub fn add_pool(empty: Py<PyAny>) {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner).push(empty);
}

/// XLA's handler skips this, since a thread that holds the GIL may be waiting for it.
fn empty_pools() -> bool {
    let empty = |py: Python| {
        let pools = Vec::from_iter(POOLS.lock().ok()?.iter().map(|pool| pool.clone_ref(py)));
        let emptied = pools.iter().filter(|empty| empty.call0(py).is_ok()).count();
        (emptied > 0).then_some(())
    };
    signals::is_detached() && Python::try_attach(empty).flatten().is_some()
}

#[pyfunction]
pub fn cache_info() -> (usize, usize, usize, u64, u64) {
    let cache = Cache::lock();
    (cache.idle.len(), cache.bytes(), LIMIT.load(Ordering::Relaxed), cache.hits, cache.misses)
}

/// Drops the cached plans, and gives back all the memory that is kept for reuse, on the host and on GPUs.
#[pyfunction]
pub fn clear_cache(py: Python) -> Result<()> {
    py.detach(|| {
        drop_idle_plans();
        Cache::lock().history = History::EMPTY;
        Ok(rustnufft::release_memory()?)
    })
}

/// Bounds the bytes of the cached plans, over all devices. With 0, every call plans afresh.
#[pyfunction]
pub fn set_cache_limit(py: Python, limit: usize) {
    LIMIT.store(limit, Ordering::Relaxed);
    py.detach(|| Cache::store(None));
}

/// Starts a new cache in a forked child, where the old one may be locked for good.
#[pyfunction]
pub fn forget_cache() {
    CURRENT.store(Box::into_raw(Box::new(Mutex::new(Cache::EMPTY))), Ordering::Release);
}
