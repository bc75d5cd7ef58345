//! The maps whose products add up to `exp(-2πi · field · time)`. They are made on the host.

use std::f64::consts::TAU;

use num_complex::{Complex, Complex64};
use rustnufft_shared::phase::exact_product;

use crate::backend::cpu::Threads;
use crate::error::Result;
use crate::host_memory;
use crate::ops::Precise;
use crate::spec::off_resonance::{Series, separate};

/// Of the tolerance, the most that any one factor errs. On average they err a few times less, which leaves
/// the tolerance to the transforms.
const LARGEST_ERROR: f64 = 0.5;
const ELEMENTS_PER_TASK: usize = 1 << 12;
const SECONDS_PER_COEFFICIENT: f64 = 3e-9;

/// Finite numbers, all within `reach` of `centre`.
pub struct Variable<'a> {
    pub values: &'a [f64],
    pub centre: f64,
    pub reach: f64,
}

impl<'a> Variable<'a> {
    pub fn new(values: &'a [f64]) -> Self {
        let extreme = |pick: fn(f64, f64) -> f64| 0.5 * values.iter().copied().reduce(pick).unwrap_or(0.0);
        let (least, greatest) = (extreme(f64::min), extreme(f64::max));
        Self { values, centre: least + greatest, reach: greatest - least }
    }

    /// Each series at each value, times `exp(-2πi · (value - origin) · slope)`: `[term][value]`.
    fn maps<T: Precise>(
        &self,
        series: &[&Series],
        [origin, slope]: [f64; 2],
        narrow: fn(f64) -> T,
    ) -> Result<Vec<Complex<T>>> {
        let mut maps = host_memory::zeroed(series.len().saturating_mul(self.values.len()))?;
        for (series, map) in series.iter().zip(maps.chunks_mut(self.values.len().max(1))) {
            let pieces = (ELEMENTS_PER_TASK, SECONDS_PER_COEFFICIENT * series.len() as f64);
            Threads::all().for_each_piece(map, pieces, &|first, piece| {
                for (element, value) in piece.iter_mut().zip(&self.values[first..]) {
                    let x = if self.reach > 0.0 {
                        ((value - self.centre) / self.reach).clamp(-1.0, 1.0)
                    } else {
                        0.0
                    };
                    let [turns, low] = exact_product(value - origin, slope);
                    let exact = series.at(x) * Complex64::cis(-TAU * (turns.fract() + low.fract()));
                    *element = Complex::new(narrow(exact.re), narrow(exact.im));
                }
            })?;
        }
        Ok(maps)
    }
}

/// The number of terms, their maps on the modes, and those on the points.
pub fn segments<T: Precise>(
    [field, times]: [&Variable; 2],
    tolerance: f64,
    narrow: fn(f64) -> T,
) -> Result<(usize, [Vec<Complex<T>>; 2])> {
    // f t = f t₀ + f₀ (t - t₀) + (f - f₀) (t - t₀), and only the last needs several terms.
    let terms = separate(TAU * (field.reach * times.reach), LARGEST_ERROR * tolerance);
    let [of_field, of_times] = [0, 1].map(|side| terms.iter().map(|term| &term[side]).collect::<Vec<_>>());
    let maps = [
        field.maps(&of_field, [0.0, times.centre], narrow)?,
        times.maps(&of_times, [times.centre, field.centre], narrow)?,
    ];
    Ok((terms.len(), maps))
}
