//! How much more the inner kernel errs on spread sources than it would on modes at their places.
//!
//! Its error ripples across its band like a Legendre polynomial: at a share `ρ` of the band, faster
//! than in the middle by `1 / √(1 - ρ²)`, and higher by the square root of that.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::spec::Kernel;

/// The ripples stop quickening within the last one.
const NEAREST_TO_EDGE: f64 = 0.9995;

pub struct Coupling {
    /// The ripples' height at the sources, over their mean height, and at least one. A source fills
    /// many cells, so it gains nothing from lying where the error passes through zero.
    pub ripple: f64,
    /// A ripple across a source's cells shifts the frequency at which the outer kernel is read, to
    /// where its transform is larger than the correction expects. This is the resulting gain.
    pub leak: f64,
}

impl Coupling {
    /// The sources are frequencies of the inner kernel and the targets of the outer, each with its share.
    pub fn new(
        outer: &Kernel,
        inner: &Kernel,
        inner_cells: usize,
        [sources, targets]: &[Vec<(f64, f64)>; 2],
    ) -> Self {
        let half_width = |kernel: &Kernel| PI * kernel.width as f64 / inner_cells as f64;
        let (mut mean_quickening, mut square_leak) = (0.0, 0.0);
        let own = outer.all_corrections(targets.iter().map(|&(frequency, _)| frequency));
        for &(place, share) in sources {
            // The cells on a source's outer side count most.
            let edgeward = ((place + 0.5 * half_width(outer)) / inner.spectrum().0).min(NEAREST_TO_EDGE);
            let quickening = (1.0 - edgeward * edgeward).sqrt().recip();
            let shifted =
                |&(frequency, _): &(f64, f64)| (frequency - quickening * half_width(inner)).max(0.0);
            let leaked = outer.all_corrections(targets.iter().map(shifted));
            let gains = (0..targets.len()).map(|bin| targets[bin].1 * (own[bin] / leaked[bin]).powi(2));
            mean_quickening += share * quickening;
            square_leak += share * gains.sum::<f64>();
        }
        Self { ripple: (mean_quickening / FRAC_PI_2).sqrt().max(1.0), leak: square_leak.sqrt() }
    }
}
