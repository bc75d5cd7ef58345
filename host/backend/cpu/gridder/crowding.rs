//! Decides whether a tile's points may be summed one by one, or are so crowded that they must be summed in pieces to
//! keep the tolerance.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Tiles;
use super::sort::REFLECTED;
use crate::backend::cpu::simd::Scalar;

/// Ranges of up to twice this many points are never split. So the middles of those that need a verdict lie at least
/// this far apart, and each has a place of its own in a table.
pub const POINTS_PER_VERDICT: usize = 16;

impl<T: Scalar> Tiles<T> {
    /// Whether the cells under these points get few enough terms. They are a tile's, or come from halving those. The
    /// cheapest tests come first, and the verdict is kept for the next vector.
    pub(super) fn has_short_sums(&self, points: Range<usize>) -> bool {
        const UNKNOWN: u8 = 0;
        const SHORT: u8 = 1;
        const LONG: u8 = 2;
        let longest = self.longest_sums;
        if points.len() <= longest.of_equal_terms.max(2 * POINTS_PER_VERDICT) {
            return true;
        }
        let verdict = &self.verdicts[(points.start + points.len() / 2) / POINTS_PER_VERDICT];
        if verdict.load(Relaxed) == UNKNOWN {
            let most = if self.has_repeats(points.clone()) {
                longest.of_equal_terms
            } else {
                longest.of_random_terms
            };
            let is_short = points.len() <= most || self.terms_per_cell(points) <= most as f64;
            verdict.store(if is_short { SHORT } else { LONG }, Relaxed);
        }
        verdict.load(Relaxed) == SHORT
    }

    /// The terms that a typical cell gets, estimated from the pairs of points that share a bin of half a kernel's width
    /// on each axis.
    fn terms_per_cell(&self, points: Range<usize>) -> f64 {
        const BIN: usize = 4;
        const BINS: usize = 2048;
        let layout = &self.whole.tiling.layout;
        let len = points.len();
        let mut counts = [0u16; BINS];
        let mut pairs = 0;
        let rows = layout.plane_stride as u16;
        let cells = layout.columns * layout.cells_per_vector;
        for place in &self.sorted.places[points] {
            let row = place.row & !REFLECTED;
            let [plane, row, cell] = [row / rows, row % rows, place.cell].map(|at| usize::from(at) / BIN);
            let count = &mut counts
                [((plane * usize::from(rows).div_ceil(BIN) + row) * cells.div_ceil(BIN) + cell) % BINS];
            pairs += usize::from(*count);
            *count += 1;
        }
        let bins_under_kernel = (layout.width as f64 / BIN as f64).max(2.0).powi(layout.dimensions as i32);
        bins_under_kernel * (2 * pairs) as f64 / len as f64
    }

    /// Whether points coincide so often that equal values there would round with too much bias.
    ///
    /// The biases of places with `r` points each add up like that of `√Σr²` equal terms, and `Σr²` is twice the
    /// number of coinciding pairs. Those are counted in a sample.
    fn has_repeats(&self, points: Range<usize>) -> bool {
        /// The sample is large enough to hold this many points of a place that has just too many.
        const HITS: usize = 12;
        const SLOTS: usize = 512;
        const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
        // Offsets that differ by less than this give terms that round alike.
        let resolution = if T::IS_DOUBLE { 1e9 } else { 4e3 };
        let axes = self.whole.tiling.layout.dimensions;
        let step = self.longest_sums.of_equal_terms / HITS;
        let mut slots = [(0u16, 0u16); SLOTS];
        let mut pairs = 0;
        let mut rank = points.start;
        while rank < points.end {
            let place = self.sorted.places[rank];
            let offsets = &self.sorted.offsets[rank * axes..][..axes];
            let key =
                offsets.iter().fold(u64::from(place.row) << 16 | u64::from(place.cell), |key, offset| {
                    (key << 32 ^ key >> 32 ^ (offset.widen() * resolution) as i32 as u64).wrapping_mul(MIXER)
                });
            let slot = &mut slots[(key >> 48) as usize % SLOTS];
            let tag = (key >> 32) as u16;
            if slot.0 == tag {
                pairs += usize::from(slot.1);
                slot.1 += 1;
            } else if slot.1 <= 1 {
                *slot = (tag, 1);
            }
            if 2 * pairs > HITS * HITS {
                return true;
            }
            // The sample takes uneven steps, which cannot fall in with a period of the points.
            rank += 1 + ((((rank as u64).wrapping_mul(MIXER) >> 32) * (2 * step as u64 - 1)) >> 32) as usize;
        }
        false
    }
}
