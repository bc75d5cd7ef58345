//! One light curve on the host: its scaled observations, and the direct fit of a sinusoid to them.

use std::f64::consts::TAU;

use rustnufft_shared::phase::{cis, exact_product, fraction};

use crate::backend::cpu::memory::Array;
use crate::backend::cpu::simd::{Isa, vectorized};
use crate::error::Result;

/// Partial sums that run side by side.
const LANES: usize = 8;

/// Evenly spaced frequencies, in cycles for each unit of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frequencies {
    /// The lowest, from zero up.
    pub first: f64,
    /// Above zero.
    pub step: f64,
    /// The number of frequencies, at least one.
    pub count: usize,
}

impl Frequencies {
    /// `first + index · step`.
    pub fn at(&self, index: usize) -> f64 {
        self.first + index as f64 * self.step
    }
}

/// How a periodogram is scaled, given the χ² of the best sinusoid with a mean, and χ₀² of the mean alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Normalization {
    /// `1 - χ² / χ₀²`, from 0 to 1.
    #[default]
    Standard,
    /// `χ₀² / χ² - 1`.
    Model,
    /// `ln(χ₀² / χ²)`.
    Log,
    /// `(χ₀² - χ²) / 2`.
    Psd,
}

impl Normalization {
    /// From the shares of χ₀² that are explained and left.
    pub(super) fn apply(self, [explained, left]: [f64; 2], chi_squared: f64) -> f64 {
        match self {
            Self::Standard => explained,
            Self::Model => explained / left,
            Self::Log => (explained / left).ln_1p(),
            Self::Psd => 0.5 * explained * chi_squared,
        }
    }
}

/// What is known of a curve once its observations have been scaled.
#[derive(Clone, Copy)]
pub struct Curve {
    /// The index of the curve's first observation among those of all the curves.
    pub source: usize,
    pub len: usize,
    pub span: f64,
    pub frequencies: Frequencies,
    /// About the weighted mean.
    pub chi_squared: f64,
    /// One less the sum of the squared weights. It is small if one observation outweighs the others.
    pub evenness: f64,
}

/// The times from the first, weights that add up to one, and the weighted values, of mean zero and variance one.
pub type Scaled<'a> = [&'a [f64]; 3];

/// Turns copies of a curve's values and errors into those weighted values and weights. It returns χ₀² and the
/// evenness, unless the values have no variance that doubles can hold.
pub fn scale(values: &mut [f64], errors: &mut [f64]) -> Option<[f64; 2]> {
    let best = (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b]))?;
    let least_error = errors[best];
    let origin = values[best];
    let weights = errors;
    weights.iter_mut().for_each(|weight| *weight = (least_error / *weight).powi(2));
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);

    let reach = values.iter().fold(0.0, |reach: f64, value| reach.max((value - origin).abs()));
    values.iter_mut().for_each(|value| *value = (*value - origin) / reach);
    let mean: f64 = values.iter().zip(&*weights).map(|(value, weight)| weight * value).sum();
    let variance: f64 =
        values.iter().zip(&*weights).map(|(value, weight)| weight * (value - mean).powi(2)).sum();
    let deviation = variance.sqrt();
    values
        .iter_mut()
        .zip(&*weights)
        .for_each(|(value, weight)| *value = weight * (*value - mean) / deviation);
    let evenness = 1.0 - weights.iter().map(|weight| weight * weight).sum::<f64>();
    variance.is_normal().then(|| [total * (deviation * reach / least_error).powi(2), evenness])
}

/// The shares of the variance that the best sinusoid explains and leaves, by Gram–Schmidt, which unlike the
/// normal equations loses no digits as the sine and the cosine near each other or a constant.
pub fn fit([times, weights, weighted]: Scaled, frequency: f64, span: f64) -> Result<[f64; 2]> {
    let len = times.len();
    let mut columns = Array::<f64>::new(4 * len)?;
    let (roots, rest) = columns.split_at_mut(len);
    let (values, rest) = rest.split_at_mut(len);
    let (cosines, sines) = rest.split_at_mut(len);
    // A column below the rounding of its phases tells nothing, as at the Nyquist frequency of even samples.
    let noise = (4.0 * f64::EPSILON * TAU * frequency * span).powi(2);
    Ok(vectorized!(Isa::best(), _ => {
        for index in 0..len {
            let [high, low] = exact_product(frequency, times[index]);
            let [cos, sin] = cis::<f64>(0.5 * (fraction(high) + low));
            let root = weights[index].sqrt();
            // The cosine less one, and the sine, both halved.
            (roots[index], cosines[index], sines[index]) = (root, -root * sin * sin, root * sin * cos);
            values[index] = if root > 0.0 { weighted[index] / root } else { 0.0 };
        }
        project_out(roots, 1.0, cosines);
        project_out(roots, 1.0, sines);
        let (larger, smaller) =
            if dot(sines, sines) > dot(cosines, cosines) { (sines, cosines) } else { (cosines, sines) };
        let mut explained = 0.0;
        let size = dot(larger, larger);
        if size > noise {
            explained += project_out(larger, size, values);
            project_out(larger, size, smaller);
            let size = dot(smaller, smaller);
            if size > noise {
                explained += project_out(smaller, size, values);
            }
        }
        [explained.min(1.0), dot(values, values)]
    }))
}

/// Removes from `target` its part along a column whose squared norm is `size`, and returns that part's.
#[inline(always)]
fn project_out(column: &[f64], size: f64, target: &mut [f64]) -> f64 {
    let share = dot(column, target) / size;
    for (number, along) in target.iter_mut().zip(column) {
        *number -= share * along;
    }
    share * size * share
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; LANES];
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
