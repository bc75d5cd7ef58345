//! The terms that correct MRI for an uneven field.

use std::f64::consts::TAU;
use std::fmt;

use num_complex::Complex;

use super::{Plan, Real, Terms, Weights};
use crate::error::{Error, Result};
use crate::host_memory;
use crate::ops::low_rank::off_resonance::{Variable, segments};
use crate::spec::Precision;

/// Each turn takes about one more term.
const MOST_TURNS: f64 = 256.0;
/// The largest exponent of a signal that grows. Noise in a fitted R₂* stays far below it.
const MOST_GROWTH: f64 = 8.0;

/// The few [`Terms`] that give type 2 the factor `exp(-2πi · field[k] · times[j])` between mode `k` and point `j`.
///
/// ```
/// use rustnufft::{Complex64, LowRankPlan, OffResonance, Plan};
///
/// let (hertz, seconds, x) = ([0.0, 80.0, -35.0, 10.0], [0.0, 0.004, 0.011], [0.0; 3]);
/// let correction = OffResonance::<f64>::new(&hertz, &seconds, 1e-6)?;
/// let mut plan = LowRankPlan::builder(&Plan::builder(&[4]), correction.terms()).build(&[&x])?;
/// let mut samples = [Complex64::ZERO; 3];
/// plan.type2(&[0.0, 1.0, 0.0, 0.0].map(Complex64::from), &mut samples)?;
/// assert!((samples[2] - Complex64::cis(-std::f64::consts::TAU * 80.0 * 0.011)).norm() < 1e-5);
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Clone)]
pub struct OffResonance<T> {
    count: usize,
    mode_maps: Vec<Complex<T>>,
    point_maps: Vec<Complex<T>>,
}

impl<T: Real> OffResonance<T> {
    /// Picks as many terms as the tolerance needs, given the `field` at each mode in hertz and the `times` of the
    /// points in seconds. A plan with these terms and the same tolerance meets it.
    ///
    /// The count follows from the field's range times the times', so zero the field where there is no signal.
    /// The tolerance may be down to 1e-6 in `f32` and 1e-12 in `f64`.
    pub fn new(field: &[f64], times: &[f64], tolerance: f64) -> Result<Self> {
        Self::decaying([field, &host_memory::zeroed(field.len())?], times, tolerance)
    }

    /// The same for a complex field, `hertz - i R₂* / 2π`, whose signal also decays as `exp(-R₂* · times[j])`.
    pub fn complex(field: &[Complex<f64>], times: &[f64], tolerance: f64) -> Result<Self> {
        let mut parts = host_memory::zeroed(2 * field.len())?;
        let (hertz, rates) = parts.split_at_mut(field.len());
        for (mode, field) in field.iter().enumerate() {
            (hertz[mode], rates[mode]) = (field.re, -TAU * field.im);
        }
        Self::decaying([hertz, rates], times, tolerance)
    }

    fn decaying([field, rates]: [&[f64]; 2], times: &[f64], tolerance: f64) -> Result<Self> {
        Plan::<T>::builder(&[1]).tolerance(tolerance).check()?;
        let best = if T::PRECISION == Precision::Single { 1e-6 } else { 1e-12 };
        if tolerance < best {
            return Err(Error::UnreachableTolerance { requested: tolerance, best });
        }
        for (name, values) in [("field map", field), ("field map", rates), ("times", times)] {
            if let Some(index) = values.iter().position(|value| !value.is_finite()) {
                return Err(Error::invalid(
                    name,
                    format_args!("at index {index}"),
                    "every number must be finite",
                ));
            }
        }
        let [field, rates, times] = [field, rates, times].map(Variable::new);
        let turns = 4.0 * ((field.reach + rates.reach / TAU) * times.reach);
        let largest = (field.centre.abs() + field.reach) * (times.centre.abs() + times.reach);
        if turns > MOST_TURNS || !largest.is_finite() {
            let remedy = format!(
                "their phases part by {turns:.1e} turns, and at most {MOST_TURNS} are allowed; give hertz and \
                 seconds, or use type 3"
            );
            let ranges = format_args!("with ranges of {:e} and {:e}", 2.0 * field.reach, 2.0 * times.reach);
            return Err(Error::invalid("field map and times", ranges, remedy));
        }
        let ends = |variable: &Variable| [variable.centre - variable.reach, variable.centre + variable.reach];
        let growth =
            ends(&rates).iter().flat_map(|rate| ends(&times).map(|time| -rate * time)).fold(0.0, f64::max);
        if growth > MOST_GROWTH {
            let remedy = "a signal decays if the imaginary part is negative: give hertz - i R2* / 2π";
            return Err(Error::invalid("field map", format_args!("that grows by exp({growth:.1})"), remedy));
        }
        let (count, [mode_maps, point_maps]) =
            segments([&field, &rates, &times], tolerance, T::nearest_to_double)?;
        Ok(Self { count, mode_maps, point_maps })
    }

    /// For a [`LowRankPlan`](crate::LowRankPlan), a normal operator or least squares.
    pub fn terms(&self) -> Terms<'_, T> {
        Terms::new(self.count, Weights::complex(&self.point_maps))
            .mode_maps(Weights::complex(&self.mode_maps))
    }

    /// How many terms there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// `[term][point]`.
    pub fn point_maps(&self) -> &[Complex<T>] {
        &self.point_maps
    }

    /// `[term][mode]`.
    pub fn mode_maps(&self) -> &[Complex<T>] {
        &self.mode_maps
    }
}

impl<T> fmt::Debug for OffResonance<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("OffResonance").field("count", &self.count).finish_non_exhaustive()
    }
}
