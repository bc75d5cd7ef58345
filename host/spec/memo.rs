//! Remembers results that planning needs again and again.

use std::sync::Mutex;

/// A small cache, with its oldest entry first. It never waits for its lock: after a fork, the thread that holds the
/// lock may not exist.
///
/// By default it has room for more entries than the catalogue has kernels.
pub struct Memo<K, V, const MOST_ENTRIES: usize = 256>(Mutex<Vec<(K, V)>>);

impl<K: PartialEq, V: Clone, const MOST_ENTRIES: usize> Memo<K, V, MOST_ENTRIES> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let Ok(mut entries) = self.0.try_lock() else { return compute() };
        if let Some((_, value)) = entries.iter().rfind(|(known, _)| *known == key) {
            return value.clone();
        }
        if entries.len() == MOST_ENTRIES {
            entries.remove(0);
        }
        let value = compute();
        entries.push((key, value.clone()));
        value
    }
}
