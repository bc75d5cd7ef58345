//! The error model: aliasing from the kernel, and rounding amplified by the correction.

use std::f64::consts::PI;

use num_complex::Complex64;

use super::Precision;
use super::kernel::{Kernel, distance};
use super::numerics::gauss_legendre;

/// The tolerance is at least this many times the expected error.
const MARGIN: f64 = 1.5;
/// The same for points that all share the worst offset, as the nodes of a regular grid may.
const WORST_OFFSET_MARGIN: f64 = 1.2;
/// Rounding error in units of the unit roundoff: what the correction leaves alone, and what it amplifies.
const PLAIN_ROUNDING: f64 = 3.0;
const AMPLIFIED_ROUNDING: f64 = 3.5;
/// In `f64` the kernel's polynomials and the folded offsets have no spare digits either.
const PLAIN_DOUBLE_ROUNDING: f64 = 8.0;
/// The error of adding `n` random terms one by one is this many unit roundoffs, times `√n`.
const SUMMATION_ROUNDING: f64 = 0.3;
/// The FFT rounds a pure tone by up to this many unit roundoffs, which may all land in one mode.
const TONE_ROUNDING: f64 = 2.0;
/// The error changes fastest at the band's edge, so this many modes there are taken one by one.
const EDGE_MODES: usize = 12;

/// What one axis contributes.
#[derive(Clone, Copy, Debug, Default)]
pub struct AxisError {
    /// Root mean square over modes and offsets.
    pub typical: f64,
    /// Root mean square over modes, at the worst offset.
    pub worst_offset: f64,
    /// The largest mean over modes at one offset. Such errors add up linearly across axes.
    pub bias: f64,
    /// The factor by which white noise on the grid grows, relative to the signal.
    pub amplification: f64,
}

impl AxisError {
    /// The error over the actual modes of an axis.
    pub fn of_modes(kernel: &Kernel, modes: usize, grid: usize) -> Self {
        Self::of_band(kernel, &Self::band(kernel, modes, grid))
    }

    /// That of the derivative, from the differences of this kernel, and its square at each of some offsets. Each mode
    /// counts by its own derivative.
    pub fn of_slopes(kernel: &Kernel, modes: usize, grid: usize, offsets: &[f64]) -> (Self, Vec<f64>) {
        let mut band = Self::band(kernel, modes, grid);
        let mean_square: f64 = band.iter().map(|(frequency, share)| share * frequency * frequency).sum();
        // A difference at most doubles noise, of which the lowest frequencies have their full share.
        let amplification = 2.0 * Self::of_band(kernel, &band).amplification / mean_square.sqrt();
        band.iter_mut().for_each(|(frequency, share)| *share *= frequency.powi(2) / mean_square);
        let squares = moments(kernel, &band, offsets.iter().copied()).iter().map(|moment| moment.0).collect();
        (Self { amplification, ..Self::of_band(kernel, &band) }, squares)
    }

    fn band(kernel: &Kernel, modes: usize, grid: usize) -> Vec<(f64, f64)> {
        let step = 2.0 * PI / grid as f64;
        let share = |k: usize| if k == 0 || 2 * k == modes { 1.0 } else { 2.0 } / modes as f64;
        let top = modes / 2;
        let first_exact = if top <= 2 * EDGE_MODES + kernel.width { 0 } else { top + 1 - EDGE_MODES };
        let mut band: Vec<_> = (first_exact..=top).map(|k| (k as f64 * step, share(k))).collect();
        if first_exact > 0 {
            let inner = (2 * first_exact - 1) as f64;
            band.extend(
                continuous_band(kernel.width, 0.5 * inner * step)
                    .map(|(at, weight)| (at, weight * inner / modes as f64)),
            );
        }
        band
    }

    /// The error over frequencies in radians per cell, whose weights sum to one.
    pub fn of_band(kernel: &Kernel, band: &[(f64, f64)]) -> Self {
        let rule = gauss_legendre(2 * (kernel.width / 2) + 6);
        let offsets = [&rule[rule.len() / 2..], &[(0.0, 0.0), (1.0, 0.0)]].concat();
        let moments = moments(kernel, band, offsets.iter().map(|&(t, _)| t));
        let noise_gain: f64 =
            band.iter().map(|&(frequency, share)| share * kernel.correction(frequency).powi(2)).sum();
        let over_offsets = |value: &dyn Fn(usize) -> f64| {
            offsets.iter().enumerate().map(|(i, (_, weight))| weight * value(i)).sum::<f64>()
        };
        let energy =
            over_offsets(&|i| kernel.weights(offsets[i].0).iter().map(|weight| weight * weight).sum());
        Self {
            typical: over_offsets(&|i| moments[i].0).sqrt(),
            worst_offset: moments.iter().fold(0.0, |worst, moment| moment.0.sqrt().max(worst)),
            bias: moments.iter().fold(0.0, |worst, moment| moment.1.abs().max(worst)),
            amplification: (energy * noise_gain).sqrt(),
        }
    }
}

/// The mean square and the mean of the error over the band, at each offset.
fn moments(kernel: &Kernel, band: &[(f64, f64)], offsets: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
    let weights: Vec<_> = offsets.map(|t| (t, kernel.weights(t))).collect();
    let (mut moments, mut waves) = (vec![(0.0, 0.0); weights.len()], vec![Complex64::ZERO; kernel.width]);
    for &(frequency, share) in band {
        let correction = kernel.correction(frequency);
        for cell in 0..kernel.width.div_ceil(2) {
            waves[cell] = Complex64::cis(frequency * distance(kernel.width, cell, 0.0));
            waves[kernel.width - 1 - cell] = waves[cell].conj();
        }
        for ((t, weights), (square, mean)) in weights.iter().zip(&mut moments) {
            let sum: Complex64 = waves.iter().zip(weights).map(|(wave, weight)| wave * weight).sum();
            let error = sum * Complex64::cis(0.5 * frequency * t) * correction - 1.0;
            *square += share * error.norm_sqr();
            *mean += share * error.re;
        }
    }
    moments
}

/// The error of a pure tone's type 1, if its rounding lands at the edge of this axis.
pub fn tone_error(kernel: &Kernel, modes: usize, grid: usize, precision: Precision) -> f64 {
    let [centre, edge] = kernel.corrections([0.0, PI * modes as f64 / grid as f64]);
    TONE_ROUNDING * precision.unit_roundoff() * edge / centre
}

/// A quadrature rule for the mean over the frequencies from zero to `top`.
pub fn continuous_band(width: usize, top: f64) -> impl Iterator<Item = (f64, f64)> {
    gauss_legendre(2 * width + 8)
        .into_iter()
        .filter(|&(x, _)| x > 0.0)
        .map(move |(x, weight)| (x * top, weight))
}

/// The predicted relative l2 error of a whole transform.
#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    aliasing: f64,
    worst_aliasing: f64,
    plain_rounding: f64,
    amplified_rounding: f64,
    error_per_addition: f64,
    /// See [`AxisError::amplification`].
    pub amplification: f64,
}

impl Prediction {
    pub fn new(axes: impl Iterator<Item = AxisError>, precision: Precision) -> Self {
        let (mut square, mut worst_square, mut bias, mut amplification) = (0.0, 0.0, 0.0, 1.0);
        for axis in axes {
            square += axis.typical.powi(2);
            worst_square += axis.worst_offset.powi(2) + 2.0 * bias * axis.bias;
            bias += axis.bias;
            amplification *= axis.amplification;
        }
        let unit = precision.unit_roundoff();
        let plain = if precision == Precision::Double { PLAIN_DOUBLE_ROUNDING } else { PLAIN_ROUNDING };
        Self {
            aliasing: square.sqrt(),
            worst_aliasing: worst_square.sqrt(),
            plain_rounding: unit * plain,
            amplified_rounding: unit * AMPLIFIED_ROUNDING * amplification,
            error_per_addition: unit * SUMMATION_ROUNDING,
            amplification: amplification.max(1.0),
        }
    }

    /// The same for an FFT that rounds `factor` times as much.
    pub fn with_fft_rounding(self, factor: f64) -> Self {
        Self { amplified_rounding: factor * self.amplified_rounding, ..self }
    }

    /// The same if the rounding of a cell's sum is amplified by at least `factor`.
    pub fn with_sums_amplified(self, factor: f64) -> Self {
        Self { amplification: self.amplification.max(factor), ..self }
    }

    pub fn rounding(&self) -> f64 {
        self.plain_rounding.hypot(self.amplified_rounding)
    }

    pub fn expected(&self) -> f64 {
        self.aliasing.hypot(self.rounding())
    }

    /// The smallest tolerance that this prediction honours, when the error averages over
    /// `independent_errors` random terms: with few of them it scatters, and the margin grows.
    pub fn tolerance(&self, independent_errors: f64) -> f64 {
        let scatter = MARGIN.max(1.0 + 4.0 / independent_errors.max(1.0).sqrt());
        let typical = (scatter * self.aliasing).hypot(MARGIN * self.rounding());
        typical.max((WORST_OFFSET_MARGIN * self.worst_aliasing).hypot(MARGIN * self.rounding()))
    }

    /// How many terms each of two nested sums into one cell may have within `tolerance`.
    pub fn longest_sum(&self, tolerance: f64) -> usize {
        let spare = (tolerance / MARGIN).powi(2) - self.expected().powi(2);
        let per_level = (0.5 * spare).max((0.2 * tolerance).powi(2));
        (per_level / (self.amplification * self.error_per_addition).powi(2)).clamp(32.0, f64::from(u32::MAX))
            as usize
    }
}
