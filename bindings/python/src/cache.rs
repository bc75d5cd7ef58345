//! The plans behind the one-call functions.
//!
//! A plan is found by its settings, and serves only if its copy of the points has the same bits as
//! those of the call. It leaves the cache while in use, so the lock is never held for long.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use rustnufft::__bindings::Snapshot;
use rustnufft::Device;

use crate::array::{Array, Dtype, Output};
use crate::error::{Error, Result};
use crate::handle::Placed;
use crate::operator::{self, Geometry};
use crate::queue::{Queue, Stream};
use crate::settings::Settings;

/// Points that change at every step must not fill the cache with plans that never serve again.
const PLANS_PER_KEY: usize = 4;
/// Small plans hold threads and handles that their bytes do not count.
const MOST_PLANS: usize = 64;

static LIMIT: AtomicUsize = AtomicUsize::new(4usize.saturating_mul(1 << 30));
static FIRST: Mutex<Cache> = Mutex::new(Cache::EMPTY);
static CURRENT: AtomicPtr<Mutex<Cache>> = AtomicPtr::new((&raw const FIRST).cast_mut());

struct Cache {
    /// The least recently used comes first.
    idle: Vec<Entry>,
    hits: u64,
    misses: u64,
}

#[derive(Clone, PartialEq)]
struct Key {
    settings: Settings,
    arrays: Vec<(Dtype, Vec<i64>)>,
}

struct Entry {
    key: Key,
    placed: Placed,
    snapshots: [Snapshot; 2],
    bytes: usize,
}

impl Cache {
    const EMPTY: Self = Self { idle: Vec::new(), hits: 0, misses: 0 };

    fn lock() -> MutexGuard<'static, Self> {
        // SAFETY: the pointer is to a static or to a leaked box.
        unsafe { &*CURRENT.load(Ordering::Acquire) }.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn bytes(&self) -> usize {
        self.idle.iter().map(|entry| entry.bytes).sum()
    }

    fn take(&mut self, key: &Key) -> Vec<Entry> {
        self.idle.extract_if(.., |entry| entry.key == *key).collect()
    }

    /// Adds `entries` as the most recent, and drops what does not fit once the lock is released.
    fn store(entries: impl IntoIterator<Item = Entry>) {
        let limit = LIMIT.load(Ordering::Relaxed);
        let mut cache = Self::lock();
        cache.idle.extend(entries);
        let mut evicted: Vec<_> = cache.idle.extract_if(.., |entry| entry.bytes > limit).collect();
        while cache.bytes() > limit || cache.idle.len() > MOST_PLANS {
            evicted.push(cache.idle.remove(0));
        }
        drop(cache);
    }
}

impl Entry {
    fn matches(&mut self, device: &Device, geometry: &Geometry) -> Result<bool> {
        for (snapshot, array) in self.snapshots.iter_mut().zip(geometry.arrays()) {
            let same = match array.dtype {
                Dtype::Float32 => snapshot.matches(device, array.view::<f32>()?),
                _ => snapshot.matches(device, array.view::<f64>()?),
            };
            if !same? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A plan for new points, in the memory of `old` if there is one.
    fn new(key: &Key, queue: &Queue, geometry: &Geometry, old: Option<Self>) -> Result<Self> {
        let (placed, mut snapshots) = match old {
            Some(mut old) => {
                old.placed.move_to(queue)?;
                old.placed.operator.set_points(geometry)?;
                (old.placed, old.snapshots)
            }
            None => {
                let operator = operator::transform(&key.settings, &queue.device, geometry)?;
                (Placed { operator, queue: queue.clone() }, Default::default())
            }
        };
        let mut bytes = placed.operator.info()?.bytes;
        for (snapshot, array) in snapshots.iter_mut().zip(geometry.arrays()) {
            bytes += array.bytes();
            match array.dtype {
                Dtype::Float32 => snapshot.take(&queue.device, array.view::<f32>()?),
                _ => snapshot.take(&queue.device, array.view::<f64>()?),
            }?;
        }
        Ok(Self { key: key.clone(), placed, snapshots, bytes })
    }
}

fn check_out(key: &Key, queue: &Queue, geometry: &Geometry) -> Result<Entry> {
    let mut alike = Cache::lock().take(key);
    for index in (0..alike.len()).rev() {
        if alike[index].matches(&queue.device, geometry)? {
            let entry = alike.remove(index);
            Cache::store(alike);
            Cache::lock().hits += 1;
            return Ok(entry);
        }
    }
    let with_one_more = alike.iter().chain(alike.first()).map(|entry| entry.bytes).sum::<usize>();
    let full = with_one_more + Cache::lock().bytes() > LIMIT.load(Ordering::Relaxed);
    let mut old = (alike.len() >= PLANS_PER_KEY || full && !alike.is_empty()).then(|| alike.remove(0));
    Cache::store(alike);
    Cache::lock().misses += 1;
    with_room(|| Entry::new(key, queue, geometry, old.take()))
}

/// Runs `allocate`, and once more with the cache emptied if memory ran out.
pub fn with_room<T>(mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
    match allocate() {
        Err(Error::Library(rustnufft::Error::OutOfMemory { .. })) if drop_idle_plans() > 0 => allocate(),
        outcome => outcome,
    }
}

fn drop_idle_plans() -> usize {
    let idle = std::mem::take(&mut Cache::lock().idle);
    idle.len()
}

/// One transform. Leading axes of the points are stacked sets.
pub struct Call<'a> {
    pub settings: Settings,
    pub adjoint: bool,
    pub points: Array<'a>,
    pub targets: Option<Array<'a>>,
    pub input: Array<'a>,
    pub output: Output<'a>,
}

impl Call<'_> {
    pub fn run(mut self, queue: &Queue) -> Result<()> {
        let lengths = match self.points.shape {
            [sets @ .., len, _] if !sets.is_empty() => {
                Some(vec![*len as usize; sets.iter().product::<i64>() as usize])
            }
            _ => None,
        };
        if lengths.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let geometry = Geometry { points: self.points, targets: self.targets, lengths };
        let values = if self.adjoint { self.output.array() } else { &self.input }.len();
        let batch = (values * self.points.dimensions()).checked_div(self.points.len()).unwrap_or(0);
        let key = Key {
            settings: Settings { max_batch: batch.max(1), ..self.settings },
            arrays: geometry.arrays().map(|array| (array.dtype, array.shape.to_vec())).collect(),
        };
        let mut entry = check_out(&key, queue, &geometry)?;
        entry.placed.move_to(queue)?;
        entry.placed.operator.apply(self.adjoint, self.input, &mut self.output).and(queue.finish())?;
        Cache::store([entry]);
        Ok(())
    }
}

#[pyfunction]
pub fn transform(
    py: Python,
    settings: Settings,
    stream: Stream,
    geometry: Geometry,
    adjoint: bool,
    input: Array,
    output: Output,
) -> Result<()> {
    py.detach(|| {
        let queue = Queue::new(&settings, stream, geometry.arrays().chain([input]))?;
        Call { settings, adjoint, points: geometry.points, targets: geometry.targets, input, output }
            .run(&queue)
    })
}

#[pyfunction]
pub fn cache_info() -> (usize, usize, usize, u64, u64) {
    let cache = Cache::lock();
    (cache.idle.len(), cache.bytes(), LIMIT.load(Ordering::Relaxed), cache.hits, cache.misses)
}

/// Drops the cached plans, and frees their memory.
#[pyfunction]
pub fn clear_cache(py: Python) {
    py.detach(drop_idle_plans);
}

/// Bounds the bytes of the cached plans, over all devices. With 0, every call plans afresh.
#[pyfunction]
pub fn set_cache_limit(py: Python, limit: usize) {
    LIMIT.store(limit, Ordering::Relaxed);
    py.detach(|| Cache::store([]));
}

/// Starts a new cache in a forked child, where the old one may be locked for good.
#[pyfunction]
pub fn forget_cache() {
    CURRENT.store(Box::into_raw(Box::new(Mutex::new(Cache::EMPTY))), Ordering::Release);
}
