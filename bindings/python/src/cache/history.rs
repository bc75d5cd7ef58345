//! Which points the recent calls have had, whether or not their plans were kept.

use super::MOST_PLANS;
use super::identity::Key;

const MOST_KEYS: usize = 64;

/// The least recently used key comes first.
pub struct History(Vec<Record>);

struct Record {
    key: Key,
    /// The latest comes last.
    glances: Vec<u128>,
    /// Whether the latest had been seen before.
    was_repeated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    /// New points, after others that served only once.
    Passing,
    /// Any other new points, or those of the last call.
    Promising,
    /// Earlier points, with others in between.
    Returned,
}

impl History {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn note(&mut self, key: &Key, glance: u128) -> Sighting {
        let mut record = match self.0.iter().rposition(|record| record.key == *key) {
            Some(index) => self.0.remove(index),
            None => Record { key: key.clone(), glances: Vec::new(), was_repeated: true },
        };
        let earlier = record.glances.iter().rposition(|&seen| seen == glance);
        let sighting = match earlier {
            Some(index) if index + 1 < record.glances.len() => Sighting::Returned,
            None if !record.was_repeated => Sighting::Passing,
            _ => Sighting::Promising,
        };
        if let Some(index) = earlier.or((record.glances.len() == MOST_PLANS).then_some(0)) {
            record.glances.remove(index);
        }
        record.glances.push(glance);
        record.was_repeated = earlier.is_some();
        if self.0.len() == MOST_KEYS {
            self.0.remove(0);
        }
        self.0.push(record);
        sighting
    }
}
