//! The error model: aliasing from the kernel, and rounding amplified by the correction.
//!
//! Aliasing multiplies each entry of a transform's matrix by `1 + error`, where the error is a sum over the axes.
//! The kernels' largest errors therefore bound it for any data. Rounding is modelled as noise, with a margin.

use std::array::from_fn;
use std::f64::consts::PI;

use super::Precision;
use super::catalog::Design;

/// The tolerance is at least this many times the expected error.
const MARGIN: f64 = 1.5;
/// The margin for points that all share the worst offset, as the nodes of a regular grid may.
const WORST_OFFSET_MARGIN: f64 = 1.2;
/// The margin on a kernel's largest error, since the catalogue found that error on a finite grid of samples.
const WORST_ENTRY_MARGIN: f64 = 1.01;
/// A plan that can serve only random data still keeps each single mode within this many tolerances.
const WORST_MODE_FACTOR: f64 = 20.0;
/// Rounding error in unit roundoffs: first the part that the deconvolution leaves alone, and then the part that it
/// amplifies.
const PLAIN_ROUNDING: f64 = 3.0;
const AMPLIFIED_ROUNDING: f64 = 3.5;
/// The amplified rounding of a single corner mode, in unit roundoffs. It is less than that of random data, since the
/// FFT adds only zeros to the mode. Both devices give 0.6 to 1.5 in 2D and 3D.
const SINGLE_MODE_ROUNDING: f64 = 1.15;
/// In `f64` the plain rounding is larger, since the kernel's polynomials and the folded offsets have no spare digits
/// either.
const PLAIN_DOUBLE_ROUNDING: f64 = 8.0;
/// The error of adding `n` random terms one by one is this many unit roundoffs, times `√n`.
const SUMMATION_ROUNDING: f64 = 0.3;
/// Equal terms all round the same way, so their error is up to this many unit roundoffs, times `n`.
const EQUAL_TERMS_ROUNDING: f64 = 0.2;
/// The share of the tolerance that each of two nested sums of equal terms may take.
const EQUAL_TERMS_SHARE: f64 = 0.4;
/// No device splits a sum into pieces of fewer terms than this.
const SHORTEST_SUM: f64 = 32.0;
/// The FFT's rounding of a pure tone may all land in one mode, at the edge of one axis. Before that mode's
/// amplification, it is up to this many unit roundoffs.
const TONE_ROUNDING: f64 = 3.8;
/// An axis with fewer modes than this has too few to average over the ripples of the error.
const FEWEST_TO_AVERAGE: usize = 32;

/// What one axis contributes to a transform's relative error.
#[derive(Clone, Copy, Debug, Default)]
pub struct AxisError {
    /// The largest error over modes and offsets. It adds up linearly across axes.
    pub worst: f64,
    /// The error's root mean square over modes and offsets.
    pub typical: f64,
    /// The error's root mean square over modes, at the worst offset.
    pub worst_offset: f64,
    /// The largest mean over modes at one offset. It too adds up linearly across axes.
    pub bias: f64,
    /// The factor by which white noise on the grid grows, relative to the signal, as a root mean square over modes.
    pub amplification: f64,
    /// The factor by which white noise grows relative to the highest mode.
    pub edge_amplification: f64,
}

impl AxisError {
    /// The error over the actual modes of an axis, which may leave some of the kernel's band unused.
    pub fn of_modes(design: Design, modes: usize, grid: usize) -> Self {
        const SAMPLES: usize = 16;
        let top = 2.0 * PI * (modes / 2) as f64 / grid as f64;
        let frequencies =
            from_fn(|step| top * (step as f64 + 0.5).min((SAMPLES - 1) as f64) / (SAMPLES - 1) as f64);
        let gains: [f64; SAMPLES] = design.kernel().amplifications(frequencies);
        let edge_amplification = gains[SAMPLES - 1];
        let inner = &gains[..SAMPLES - 1];
        // The midpoint rule gives too little weight to a short axis's highest mode, so that mode is counted in on its
        // own.
        let square = inner.iter().map(|gain| gain * gain).sum::<f64>() / inner.len() as f64;
        let square = square + (edge_amplification.powi(2) - square) / modes as f64;
        let error = Self { amplification: square.sqrt(), edge_amplification, ..design.tabulated_error() };
        if modes < FEWEST_TO_AVERAGE { error.unaveraged() } else { error }
    }

    /// This error, for data that may all lie at the worst frequency, so that nothing averages out.
    pub fn unaveraged(self) -> Self {
        Self { typical: self.worst, worst_offset: self.worst, bias: self.worst, ..self }
    }
}

/// The data for which a plan must meet its tolerance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contract {
    /// Whether the tolerance holds for each single mode, tone or target, or only for random data.
    pub any_mode: bool,
    /// How many random terms the error averages over. With few of them it scatters, and the margin grows.
    pub independent_errors: f64,
}

impl Contract {
    pub const ANY_MODE: Self = Self { any_mode: true, independent_errors: f64::INFINITY };
    pub const RANDOM_DATA: Self = Self { any_mode: false, ..Self::ANY_MODE };

    /// The contracts that a planner tries in turn. The margin for few outputs gives way to reach a tolerance. Single
    /// modes give way only to a forced upsampling, a memory limit, or a tolerance below the promised range.
    pub fn strongest_first(independent_errors: f64) -> [Self; 4] {
        let with_margin = |contract| Self { independent_errors, ..contract };
        [with_margin(Self::ANY_MODE), Self::ANY_MODE, with_margin(Self::RANDOM_DATA), Self::RANDOM_DATA]
    }
}

/// The most terms that may be added into one cell one by one in the working precision, at each of two levels: within
/// a tile, and then across tiles. Longer sums need `f64` or a deeper tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LongestSums {
    pub of_random_terms: usize,
    /// The limit for equal terms, which equal values at a repeated point give.
    pub of_equal_terms: usize,
}

/// The predicted relative l2 error of a whole transform.
#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    aliasing: f64,
    worst_offset_aliasing: f64,
    worst_entry_aliasing: f64,
    plain_rounding: f64,
    amplified_rounding: f64,
    /// The rounding that the deconvolution amplifies, for the worst single mode or tone.
    edge_rounding: f64,
    unit_roundoff: f64,
    /// See [`AxisError::amplification`].
    pub amplification: f64,
}

impl Prediction {
    pub fn new(axes: impl Iterator<Item = AxisError>, precision: Precision) -> Self {
        let (mut square, mut worst_square, mut bias, mut worst) = (0.0, 0.0, 0.0, 0.0);
        let mut amplification = 1.0;
        let mut at_corner = 1.0;
        let mut at_edge = 0f64;
        for axis in axes {
            square += axis.typical.powi(2);
            worst_square += axis.worst_offset.powi(2) + 2.0 * bias * axis.bias;
            bias += axis.bias;
            worst += axis.worst * (1.0 + worst);
            amplification *= axis.amplification;
            at_corner *= axis.edge_amplification;
            at_edge = at_edge.max(axis.edge_amplification);
        }
        let unit = precision.unit_roundoff();
        let plain = if precision == Precision::Double { PLAIN_DOUBLE_ROUNDING } else { PLAIN_ROUNDING };
        Self {
            aliasing: square.sqrt(),
            worst_offset_aliasing: worst_square.sqrt(),
            worst_entry_aliasing: worst,
            plain_rounding: unit * plain,
            amplified_rounding: unit * AMPLIFIED_ROUNDING * amplification,
            edge_rounding: unit * (SINGLE_MODE_ROUNDING * at_corner).max(TONE_ROUNDING / MARGIN * at_edge),
            unit_roundoff: unit,
            amplification: amplification.max(1.0),
        }
    }

    /// The error of this stage and then `other`. If they are `in_phase`, their largest errors may meet.
    pub fn followed_by(self, other: Self, in_phase: bool) -> Self {
        let (first, second) = (self.worst_entry_aliasing, other.worst_entry_aliasing);
        Self {
            aliasing: length(self.aliasing, other.aliasing),
            worst_offset_aliasing: length(self.worst_offset_aliasing, other.worst_offset_aliasing),
            worst_entry_aliasing: if in_phase { first + second } else { length(first, second) },
            plain_rounding: length(self.plain_rounding, other.plain_rounding),
            amplified_rounding: length(self.amplified_rounding, other.amplified_rounding),
            edge_rounding: length(self.edge_rounding, other.edge_rounding),
            ..other
        }
    }

    /// This prediction, if the stage's rounding is also amplified by the deconvolution of an `outer` stage.
    ///
    /// The input may sit at the edge of either stage's band, and the output then spreads over the other's.
    pub fn inside(self, outer: &[AxisError]) -> Self {
        let [typical, at_corner] = outer.iter().fold([1.0; 2], |[typical, at_corner], axis| {
            [typical * axis.amplification, at_corner * axis.edge_amplification]
        });
        let typical = typical.max(1.0);
        let one_mode = self.amplified_rounding * SINGLE_MODE_ROUNDING / AMPLIFIED_ROUNDING;
        Self {
            amplified_rounding: typical * self.amplified_rounding,
            edge_rounding: (typical * self.edge_rounding).max(at_corner * one_mode),
            amplification: typical * self.amplification,
            ..self
        }
    }

    /// This prediction with no amplified rounding: a lower bound that holds before the modes or points are known.
    pub fn aliasing_alone(self) -> Self {
        self.with_fft_rounding(0.0)
    }

    /// This prediction, for an FFT that rounds `factor` times as much.
    pub fn with_fft_rounding(self, factor: f64) -> Self {
        let amplified_rounding = factor * self.amplified_rounding;
        let edge_rounding = factor * self.edge_rounding;
        Self { amplified_rounding, edge_rounding, ..self }
    }

    /// This prediction, if the rounding of a cell's sum is amplified by at least `factor`.
    pub fn with_sums_amplified(self, factor: f64) -> Self {
        Self { amplification: self.amplification.max(factor), ..self }
    }

    pub fn rounding(&self) -> f64 {
        length(self.plain_rounding, self.amplified_rounding)
    }

    pub fn expected(&self) -> f64 {
        length(self.aliasing, self.rounding())
    }

    /// The smallest tolerance that this prediction honours.
    pub fn tolerance(&self, contract: Contract) -> f64 {
        let scatter = MARGIN.max(1.0 + 4.0 / contract.independent_errors.max(1.0).sqrt());
        let worst_entry = WORST_ENTRY_MARGIN * self.worst_entry_aliasing;
        let on_a_lattice = (WORST_OFFSET_MARGIN * self.worst_offset_aliasing).min(worst_entry);
        let aliasing = (scatter * self.aliasing).max(on_a_lattice);
        let for_random_data = length(aliasing, MARGIN * self.rounding());
        let rounding = length(self.plain_rounding, self.edge_rounding);
        let for_any_mode = length(worst_entry, MARGIN * rounding);
        for_random_data.max(for_any_mode / if contract.any_mode { 1.0 } else { WORST_MODE_FACTOR })
    }

    /// How many terms each of two nested sums into one cell may have within `tolerance`.
    pub fn longest_sums(&self, tolerance: f64) -> LongestSums {
        let terms = |terms: f64| terms.clamp(SHORTEST_SUM, f64::from(u32::MAX)) as usize;
        let spare = (tolerance / MARGIN).powi(2) - self.expected().powi(2);
        let per_level = (0.5 * spare).max((0.2 * tolerance).powi(2));
        let unit = self.amplification * self.unit_roundoff;
        let of_random_terms = terms(per_level / (SUMMATION_ROUNDING * unit).powi(2));
        let of_equal_terms = terms(EQUAL_TERMS_SHARE * tolerance / (EQUAL_TERMS_ROUNDING * unit));
        LongestSums { of_random_terms, of_equal_terms: of_equal_terms.min(of_random_terms) }
    }
}

/// As `hypot`, which takes several times as long to guard against overflows that errors cannot reach.
fn length(x: f64, y: f64) -> f64 {
    (x * x + y * y).sqrt()
}
