//! Direct sums of sampled outputs, from the numbers exactly as they were given.

use anyhow::Result;
use rustnufft::{Complex, Complex64, ModeOrder, Sign};
use rustnufft_oracle::{DirectSum, relative_error, sample_indices, type3_at};

use crate::files::Cloud;
use crate::geometry::{Geometry, Transform};
use crate::memory::check_room;
use crate::precision::{Float, widen, widen_all};
use crate::problem::Problem;
use crate::threads;

/// A direct sum of more terms is sampled, though at no fewer than `FEWEST_SAMPLES` outputs.
const DIRECT_TERMS: usize = 10_000_000;
const FEWEST_SAMPLES: usize = 64;
/// More samples add nothing to the estimate of the error.
const MOST_SAMPLES: usize = 10_000;
/// The memory for each of the oracle's angles and waves. An array that doubles as it grows holds up to three times its
/// length.
const ORACLE_BYTES: usize = 3 * size_of::<Complex64>();

/// Exact outputs of the first and the last vector, and where they lie.
#[derive(Default)]
pub struct Reference {
    indices: Vec<usize>,
    pub exact: Vec<Complex64>,
}

impl Reference {
    pub fn of<T: Float>(problem: &Problem<T>) -> Result<Self> {
        let geometry = problem.geometry;
        let mut reference = Self::default();
        let Some(last) = geometry.vectors().checked_sub(1) else { return Ok(reference) };
        let inputs = problem.input.len() / (last + 1);
        let outputs: usize = geometry.output_shape()[geometry.batch.len()..].iter().product();
        let coils = (problem.maps.len() / outputs.max(1)).max(1);
        let samples = samples(inputs, outputs);
        let len = inputs / coils;
        for vector in (0..=last).step_by(last.max(1)) {
            let mut exact = vec![Complex64::ZERO; samples.len()];
            for coil in 0..coils {
                let input = widen_all(&problem.input[vector * inputs + coil * len..][..len])?;
                let terms = sums(geometry, input, problem.weights, &samples)?;
                add_terms(&mut exact, terms, &samples, &problem.maps[coil * outputs..]);
            }
            reference.indices.extend(samples.iter().map(|index| vector * outputs + index));
            reference.exact.extend(exact);
        }
        problem.real.trim(&mut reference.exact);
        Ok(reference)
    }

    pub fn outputs(&self) -> usize {
        self.indices.len()
    }

    /// The relative l2 error.
    pub fn error<T: Float>(&self, output: &[Complex<T>]) -> f64 {
        error(self.found(output), &self.exact)
    }

    /// The entries of an output at the places of the exact ones.
    pub fn found<T: Float>(&self, output: &[Complex<T>]) -> impl Iterator<Item = Complex64> {
        self.indices.iter().map(|&index| widen(&output[index]))
    }
}

/// Adds the terms of these outputs to their sums, each times the conjugate of the map, unless that is empty.
pub fn add_terms<T: Float>(
    sums: &mut [Complex64],
    terms: Vec<Complex64>,
    outputs: &[usize],
    map: &[Complex<T>],
) {
    for ((sum, term), &output) in sums.iter_mut().zip(terms).zip(outputs) {
        *sum += map.get(output).map_or(term, |factor| term * widen(factor).conj());
    }
}

/// The outputs of one vector that are worth summing directly.
pub fn samples(inputs: usize, outputs: usize) -> Vec<usize> {
    sample_indices(outputs, (DIRECT_TERMS / inputs.max(1)).clamp(FEWEST_SAMPLES, MOST_SAMPLES))
}

/// The relative l2 error.
pub fn error(found: impl Iterator<Item = Complex64>, exact: &[Complex64]) -> f64 {
    // The numbers are scaled by their peak, since their squares could otherwise vanish or overflow.
    let peak = exact.iter().map(Complex64::l1_norm).fold(f64::MIN_POSITIVE, f64::max);
    let found: Vec<_> = found.map(|z| z / peak).collect();
    relative_error(&found, &exact.iter().map(|z| z / peak).collect::<Vec<_>>())
}

/// The direct sums of these outputs of one vector.
pub fn sums(
    geometry: &Geometry,
    mut input: Vec<Complex64>,
    weights: &[f64],
    outputs: &[usize],
) -> Result<Vec<Complex64>> {
    let Geometry { transform, cloud, conventions, .. } = geometry;
    let sign = if conventions.plan_sign(geometry.kind()) == Sign::Positive { 1 } else { -1 };
    let direct = |modes: &[usize]| {
        check_room(ORACLE_BYTES * cloud.count() * modes.len())?;
        let is_fft_order = conventions.mode_order() == ModeOrder::Fft;
        anyhow::Ok(DirectSum::new(&cloud.axes, modes, sign).fft_order(is_fft_order))
    };
    match transform {
        Transform::Type1(modes) => {
            input.iter_mut().zip(weights).for_each(|(z, weight)| *z *= weight);
            let sum = direct(&modes.0)?;
            threads::map(outputs, 0, &|mode| sum.type1_at(&input, mode))
        }
        Transform::Type2(modes) => {
            let sum = direct(&modes.0)?;
            let last = modes.0[modes.0.len() - 1];
            let waves = ORACLE_BYTES * (last + input.len() / last);
            threads::map(outputs, waves, &|point| {
                sum.type2_at(&input, point) * weights.get(point).unwrap_or(&1.0)
            })
        }
        Transform::Type3(targets) => {
            let (sources, targets) = phase_terms(cloud, targets);
            threads::map(outputs, 0, &|index| {
                type3_at(&sources, &input, &targets.iter().map(|axis| axis[index]).collect::<Vec<_>>(), sign)
            })
        }
    }
}

/// Pairs of axes whose products add up to the phases. The remainders of rounding count as further axes.
fn phase_terms<'a>(sources: &'a Cloud, targets: &'a Cloud) -> (Vec<&'a Vec<f64>>, Vec<&'a Vec<f64>>) {
    let parts = |cloud: &'a Cloud| [&cloud.axes, &cloud.remainders];
    parts(sources)
        .into_iter()
        .flat_map(|x| parts(targets).into_iter().flat_map(move |s| x.iter().zip(s)))
        .unzip()
}
