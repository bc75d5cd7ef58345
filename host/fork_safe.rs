//! Process-wide state that a forked child starts afresh.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A mutex for a static. After a fork the thread that holds it may not exist, so a child gets a new one
/// and never touches its parent's.
pub struct PerProcess<T>(AtomicPtr<(u32, Mutex<T>)>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }
}

impl<T: Default + Send> PerProcess<T> {
    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        let process = std::process::id();
        loop {
            let seen = self.0.load(Ordering::Acquire);
            // SAFETY: a published pointer comes from a box that is never freed.
            if let Some((_, mutex)) = unsafe { seen.as_ref() }.filter(|(owner, _)| *owner == process) {
                return lock(mutex);
            }
            let fresh = Box::into_raw(Box::new((process, Mutex::default())));
            if self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: another thread won, so this box was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

/// Locks a mutex even if it is poisoned, since no panic can leave the data behind our locks half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
