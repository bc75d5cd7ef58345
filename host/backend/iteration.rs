//! The arrays of a pass of conjugate gradients.

use rustnufft_shared::formula::reduce::Pieces;
use rustnufft_shared::iteration::{Stage, StoredRow};

use super::{Sink, Source};

/// A vector to update, and the other one that it takes in.
pub type Update<'a, T> = (Sink<'a, [T; 2]>, Source<'a, [T; 2]>);

pub struct PassArrays<'a, T> {
    pub pieces: Pieces,
    pub first: Update<'a, T>,
    /// The pass's second update. [`Stage::Measure`] has none.
    pub second: Option<Update<'a, T>>,
    /// Each row's scalars from the pass before, and room for this pass's.
    pub rows: (Source<'a, StoredRow>, Sink<'a, StoredRow>),
    /// The partial sums from the pass before, and room for this pass's: `[row][piece]`.
    pub sums: (Source<'a, f64>, Sink<'a, f64>),
}

impl<T> PassArrays<'_, T> {
    /// Neither device checks an index, so the arrays are measured before a pass runs.
    pub fn assert_suit(&self, stage: Stage) {
        let rows = self.rows.0.len();
        let pieces = self.pieces;
        assert!(self.second.is_some() || stage == Stage::Measure);
        for (target, other) in self.second.iter().chain([&self.first]) {
            assert!([target.len(), other.len()] == [rows * pieces.terms(); 2]);
        }
        assert!(
            self.rows.1.len() == rows && [self.sums.0.len(), self.sums.1.len()] == [rows * pieces.count(); 2]
        );
    }
}
