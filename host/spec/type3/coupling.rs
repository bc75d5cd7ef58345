//! In type 3, how much more the inner type 2's kernel errs on a spread source than it would on a single mode at that
//! source's place.
//!
//! The inner kernel's error ripples across its band like a Chebyshev polynomial: at a share `ρ` of the band, faster
//! than in the middle by `1 / √(1 - ρ²)`. A ripple across a source's cells shifts the frequency at which the outer
//! kernel is read, to where its transform is larger than the correction expects.

use std::f64::consts::PI;

use crate::spec::Kernel;

/// The share of the band at which the last ripple starts. The ripples quicken no further within it.
const NEAREST_TO_EDGE: f64 = 0.9995;

/// The gain in the inner kernel's error, for the farthest source and the farthest target. These are given as
/// frequencies of the inner kernel and of the outer one, in radians per cell.
pub fn leak([outer, inner]: [&Kernel; 2], inner_cells: usize, [source, target]: [f64; 2]) -> f64 {
    let per_outer_cell = 2.0 * PI / inner_cells as f64;
    let band = inner.spectrum().0;
    // The cells on a source's outer side count most.
    let edgeward = ((source + 0.25 * outer.width as f64 * per_outer_cell) / band).min(NEAREST_TO_EDGE);
    let shift = inner.width as f64 / band * per_outer_cell / (1.0 - edgeward * edgeward).sqrt();
    let [own, shifted] = outer.corrections([target, (target - shift).max(0.0)]);
    // The ripple is a cosine, whose other half shifts outward and loses what this half gains.
    0.5 * (own / shifted + shifted / own)
}
