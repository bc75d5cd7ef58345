//! The largest sizes accepted. Past them the answer is [`Error::TooLarge`]. Later releases may raise them.

use crate::error::{Error, Result};

/// Modes along one axis.
pub const MAX_MODES_PER_AXIS: usize = 1 << 28;
/// Points in one plan, over all its sets.
pub const MAX_POINTS: usize = addressable(4_000_000_000);
/// Point sets stacked in one plan.
pub const MAX_SETS: usize = 1 << 24;
/// Cells in one vector of a [`Spreader`](crate::Spreader)'s grids.
pub const MAX_CELLS: usize = addressable(1 << 40);
/// Sources times targets that a type 3 sums directly, over all its blocks. The rest has to go on grids.
pub const MAX_DIRECT_TERMS: usize = addressable(20_000_000_000);
/// Blocks that a type 3 is split into, past one for each set.
pub const MAX_BLOCKS: usize = 1 << 14;
/// Terms of a low-rank operator.
pub const MAX_TERMS: usize = 1 << 16;
/// Planes along `w` in a [`WideField`](crate::WideField).
pub const MAX_PLANES: usize = 1 << 16;
/// Frequencies of one light curve's periodogram.
pub const MAX_FREQUENCIES: usize = addressable(1 << 36);
/// Threads of one CPU device.
pub const MAX_THREADS: usize = 4096;

/// The periods for which no step of the exact fold overflows or loses digits.
pub(crate) const PERIOD_RANGE: std::ops::RangeInclusive<f64> = 1e-100..=1e100;

/// On a 32-bit target no limit is past the length of a slice.
pub(crate) const fn addressable(limit: u64) -> usize {
    if limit < isize::MAX as u64 { limit as usize } else { isize::MAX as usize }
}

pub(crate) fn check(name: &'static str, found: usize, limit: usize) -> Result<()> {
    if found > limit {
        Err(Error::TooLarge { name, found: found as u128, limit: limit as u128 })
    } else {
        Ok(())
    }
}
