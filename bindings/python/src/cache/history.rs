//! Which points the recent calls have had, whether or not their plans were kept.

use super::MOST_PLANS;
use super::identity::Key;

const MOST_KEYS: usize = 64;
/// After so many calls in a row with new points, only [`GLANCES_PER_ROUND`] of each further round of as many need be
/// looked at. Those meet both a cycle of points that has been seen from its start, and points that come in pairs.
const CALLS_PER_ROUND: usize = 7;
const GLANCES_PER_ROUND: usize = 2;

/// The least recently used key comes first.
pub struct History(Vec<Record>);

struct Record {
    key: Key,
    /// The latest comes last.
    glances: Vec<u128>,
    /// Whether the latest had been seen before.
    was_repeated: bool,
    /// The calls since points were last seen again.
    fruitless_calls: usize,
}

/// From the least to the most reason to keep a plan.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sighting {
    /// New points, after others that served only once.
    Passing,
    /// Any other new points.
    Promising,
    /// The points of the last call with this key.
    Repeated,
    /// Earlier points, with others in between.
    Returned,
}

impl History {
    pub const EMPTY: Self = Self(Vec::new());

    /// Whether this call's points are so likely to be new that it goes without a glance. If so, it is counted.
    pub fn waives_glance(&mut self, key: &Key) -> bool {
        let Some(record) = self.0.iter_mut().rfind(|record| record.key == *key) else { return false };
        let calls = record.fruitless_calls;
        let is_waived = calls >= CALLS_PER_ROUND && calls % CALLS_PER_ROUND >= GLANCES_PER_ROUND;
        record.fruitless_calls += usize::from(is_waived);
        is_waived
    }

    pub fn note(&mut self, key: &Key, glance: u128) -> Sighting {
        let mut record = match self.0.iter().rposition(|record| record.key == *key) {
            Some(index) => self.0.remove(index),
            // A program whose last points served once is likely to go on like that with new settings.
            None => Record {
                key: key.clone(),
                glances: Vec::new(),
                was_repeated: self.0.last().is_none_or(|last| last.was_repeated),
                fruitless_calls: 0,
            },
        };
        let earlier = record.glances.iter().rposition(|&seen| seen == glance);
        let sighting = match earlier {
            Some(index) if index + 1 < record.glances.len() => Sighting::Returned,
            Some(_) => Sighting::Repeated,
            None if record.was_repeated => Sighting::Promising,
            None => Sighting::Passing,
        };
        if let Some(index) = earlier.or((record.glances.len() == MOST_PLANS).then_some(0)) {
            record.glances.remove(index);
        }
        record.glances.push(glance);
        record.was_repeated = earlier.is_some();
        record.fruitless_calls = if earlier.is_some() { 0 } else { record.fruitless_calls + 1 };
        if self.0.len() == MOST_KEYS {
            self.0.remove(0);
        }
        self.0.push(record);
        sighting
    }
}
