//! Lomb–Scargle periodograms.

use std::sync::Mutex;

use rustnufft_shared::formula::periodogram::is_peak;

use super::runner::Runner;
use super::{Device, PlanBuilder, forward_settings};
use crate::backend::cpu::Threads;
use crate::error::{Error, Result};
use crate::fork_safe::lock;
use crate::ops::periodogram::{
    Curve, Deliver, Frequencies, Normalization, Stretch, Survey, in_parallel, scale,
};
use crate::{host_memory, limits};

/// A mean and a sinusoid fit any three.
const FEWEST_OBSERVATIONS: usize = 4;
const TIGHTEST_TOLERANCE: f64 = 1e-12;
/// Past so many cycles over the span, a double no longer tells one peak from the next.
const MOST_CYCLES: f64 = 1e14;
const SECONDS_PER_OBSERVATION: f64 = 2e-8;

/// Observations at uneven times, and the frequencies to try on them. They are checked when they are used.
///
/// By default the frequencies are astropy's: five to a peak's width, from half a step up to five times the
/// average Nyquist frequency.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct LightCurve<'a> {
    times: &'a [f64],
    values: &'a [f64],
    errors: Option<&'a [f64]>,
    frequencies: Option<Frequencies>,
    samples_per_peak: f64,
    nyquist_factor: f64,
    range: [Option<f64>; 2],
}

impl<'a> LightCurve<'a> {
    /// At least four values, at times in any order and from any epoch, such as Julian dates.
    pub fn new(times: &'a [f64], values: &'a [f64]) -> Self {
        Self {
            times,
            values,
            errors: None,
            frequencies: None,
            samples_per_peak: 5.0,
            nyquist_factor: 5.0,
            range: [None; 2],
        }
    }

    /// One standard deviation for each value. The default is 1.
    pub fn errors(self, errors: &'a [f64]) -> Self {
        Self { errors: Some(errors), ..self }
    }

    /// Exactly these frequencies, whatever the settings below say.
    pub fn frequencies(self, frequencies: Frequencies) -> Self {
        Self { frequencies: Some(frequencies), ..self }
    }

    /// The step is one over this times the span of the times.
    pub fn samples_per_peak(self, samples_per_peak: f64) -> Self {
        Self { samples_per_peak, ..self }
    }

    /// Without a maximum, the frequencies end at this times the number of observations over twice their span.
    pub fn nyquist_factor(self, nyquist_factor: f64) -> Self {
        Self { nyquist_factor, ..self }
    }

    /// The first frequency.
    pub fn minimum_frequency(self, frequency: f64) -> Self {
        Self { range: [Some(frequency), self.range[1]], ..self }
    }

    /// The last frequency is the one nearest to this.
    pub fn maximum_frequency(self, frequency: f64) -> Self {
        Self { range: [self.range[0], Some(frequency)], ..self }
    }

    /// Checks the observations, and writes them scaled. The error is a reason.
    fn prepare(
        &self,
        source: usize,
        [times, weights, values]: &mut [&mut [f64]; 3],
    ) -> Result<Curve, String> {
        let len = self.times.len();
        for (name, array) in
            [("time", Some(self.times)), ("value", Some(self.values)), ("error", self.errors)]
        {
            let Some(array) = array else { continue };
            if array.len() != len {
                return Err(format!("it has {len} times, but {} {name}s", array.len()));
            }
            let (floor, rule) =
                if name == "error" { (0.0, "finite and above zero") } else { (f64::NEG_INFINITY, "finite") };
            if let Some(at) = array.iter().position(|&number| !(number > floor && number.is_finite())) {
                return Err(format!(
                    "{name} {at} is {}, but must be {rule}; leave that observation out",
                    array[at]
                ));
            }
        }
        if len < FEWEST_OBSERVATIONS {
            return Err(format!("it has {len} observations, but needs at least {FEWEST_OBSERVATIONS}"));
        }
        let [epoch, last] =
            [f64::min, f64::max].map(|pick| self.times.iter().copied().fold(self.times[0], pick));
        let span = last - epoch;
        if !span.is_normal() {
            return Err(format!(
                "its times run from {epoch} to {last}, but need a span above zero and finite"
            ));
        }
        times.iter_mut().zip(self.times).for_each(|(own, time)| *own = time - epoch);
        values.copy_from_slice(self.values);
        match self.errors {
            Some(errors) => weights.copy_from_slice(errors),
            None => weights.fill(1.0),
        }
        let [chi_squared, evenness] =
            scale(values, weights).ok_or("its values must vary, by a finite amount")?;
        Ok(Curve { source, len, span, frequencies: self.grid(span)?, chi_squared, evenness })
    }

    fn grid(&self, span: f64) -> Result<Frequencies, String> {
        let grid = self.frequencies.map_or_else(|| self.automatic_grid(span), Ok)?;
        if !(grid.first >= 0.0 && grid.step > 0.0 && (1..=limits::MAX_FREQUENCIES).contains(&grid.count)) {
            let most = limits::MAX_FREQUENCIES;
            return Err(format!(
                "it has {grid:?}, but needs a first from 0 up, a step above 0, and a count from 1 to {most}"
            ));
        }
        match grid.at(grid.count) * span {
            ..=MOST_CYCLES => Ok(grid),
            cycles => {
                Err(format!("its frequencies reach {cycles:.1e} cycles over its span; check their unit"))
            }
        }
    }

    fn automatic_grid(&self, span: f64) -> Result<Frequencies, String> {
        let step = 1.0 / span / self.samples_per_peak;
        let first = self.range[0].unwrap_or(0.5 * step);
        let last = self.range[1].unwrap_or(self.nyquist_factor * (0.5 * self.times.len() as f64 / span));
        match ((last - first) / step).round_ties_even() {
            steps @ 0.0.. => Ok(Frequencies { first, step, count: (steps as usize).saturating_add(1) }),
            _ => Err(format!("no frequency lies from {first} up to {last} in steps of {step}")),
        }
    }
}

/// One curve's power at each of its frequencies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Periodogram {
    /// Those that the curve asked for.
    pub frequencies: Frequencies,
    /// One for each of them.
    pub power: Vec<f64>,
}

/// A frequency with more power than the one before it, and no less than the next. The ends of a grid count too.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Peak {
    /// It is one of the grid's.
    pub frequency: f64,
    /// In the chosen [`Normalization`].
    pub power: f64,
}

/// The Lomb–Scargle periodogram with a floating mean and errors as weights, as astropy defines it.
///
/// Give it all the curves at once: they may differ in every way, and it takes little memory beyond its result.
///
/// ```
/// use rustnufft::{LightCurve, LombScargle};
///
/// let days: Vec<f64> = (0..200).map(|night| 2_460_000.0 + f64::from(night).powf(1.2)).collect();
/// let flux: Vec<f64> = days.iter().map(|day| (std::f64::consts::TAU * day / 3.7).sin()).collect();
/// let peaks = LombScargle::new().peaks(&[LightCurve::new(&days, &flux)], 5)?;
/// assert!((1.0 / peaks[0][0].frequency - 3.7).abs() < 0.005);
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LombScargle {
    settings: PlanBuilder<f64>,
    normalization: Normalization,
}

impl Default for LombScargle {
    fn default() -> Self {
        Self::new()
    }
}

impl LombScargle {
    /// With the default settings.
    pub fn new() -> Self {
        Self { settings: PlanBuilder::new(&[1]), normalization: Normalization::default() }
    }

    /// The default is [`Normalization::Standard`].
    pub fn normalization(self, normalization: Normalization) -> Self {
        Self { normalization, ..self }
    }

    forward_settings! {
        /// The bound on the relative l2 error of each curve's power, from 1e-12 to below 1. The default is 1e-6.
        tolerance(tolerance: f64);
        /// Where to run. The default is [`Device::best`].
        device(device: &Device);
        /// See [`PlanBuilder::deterministic`].
        deterministic(deterministic: bool);
    }

    /// Each curve's periodogram.
    pub fn power(&self, curves: &[LightCurve]) -> Result<Vec<Periodogram>> {
        let (curves, observations) = self.prepare(curves)?;
        let bytes = |curve: &Curve| curve.frequencies.count.saturating_mul(size_of::<f64>());
        host_memory::ensure_available(curves.iter().map(bytes).fold(0, usize::saturating_add))?;
        let room = |curve: &Curve| host_memory::zeroed::<f64>(curve.frequencies.count).map(Mutex::new);
        let powers = curves.iter().map(room).collect::<Result<Vec<_>>>()?;
        self.survey((&curves, &observations), None, &|Stretch { curve, first }, found| {
            let len = (found.len() - 2).min(curves[curve].frequencies.count - first);
            lock(&powers[curve])[first..][..len].copy_from_slice(&found[1..=len]);
        })?;
        let periodogram =
            |(curve, power): (&Curve, _)| Periodogram { frequencies: curve.frequencies, power: take(power) };
        Ok(curves.iter().zip(&powers).map(periodogram).collect())
    }

    /// Each curve's `count` highest peaks, or as many as it has, from the highest down. The device finds them, and
    /// no periodogram is ever held whole.
    pub fn peaks(&self, curves: &[LightCurve], count: usize) -> Result<Vec<Vec<Peak>>> {
        let (curves, observations) = self.prepare(curves)?;
        let peaks: Vec<Mutex<Vec<Peak>>> = curves.iter().map(|_| Mutex::default()).collect();
        let keep_highest = |peaks: &mut Vec<Peak>| {
            peaks.sort_by(|a, b| b.power.total_cmp(&a.power).then(a.frequency.total_cmp(&b.frequency)));
            peaks.truncate(count);
        };
        self.survey((&curves, &observations), Some(count), &|Stretch { curve, first }, found| {
            let grid = curves[curve].frequencies;
            let mut own = lock(&peaks[curve]);
            let tops =
                found.windows(3).zip(first..).filter(|(three, _)| is_peak(three[0], three[1], three[2]));
            own.extend(tops.map(|(three, index)| Peak { frequency: grid.at(index), power: three[1] }));
            if own.len() / 4 > count {
                keep_highest(&mut own);
            }
        })?;
        let mut peaks: Vec<_> = peaks.iter().map(take).collect();
        peaks.iter_mut().for_each(keep_highest);
        Ok(peaks)
    }

    /// The curves, and their observations as a [`Survey`] takes them.
    fn prepare(&self, given: &[LightCurve]) -> Result<(Vec<Curve>, Vec<f64>)> {
        self.settings.check()?;
        if let requested @ ..TIGHTEST_TOLERANCE = self.settings.request.tolerance {
            return Err(Error::UnreachableTolerance { requested, best: TIGHTEST_TOLERANCE });
        }
        let lengths = given.iter().map(|curve| curve.times.len());
        limits::check(
            "the number of observations of a curve",
            lengths.clone().max().unwrap_or(0),
            limits::MAX_POINTS / 4,
        )?;
        let total = lengths.clone().fold(0, usize::saturating_add);
        let mut observations = host_memory::zeroed(total.saturating_mul(3))?;
        let (times, rest) = observations.split_at_mut(total);
        let (weights, values) = rest.split_at_mut(total);
        let mut rest = [times, weights, values];
        let slot = |len: usize| {
            let source = total - rest[0].len();
            Mutex::new((
                source,
                rest.each_mut().map(|rest| rest.split_off_mut(..len).unwrap_or_default()),
                None,
            ))
        };
        let slots: Vec<_> = lengths.map(slot).collect();
        let threads = self.settings.chosen_device().queue.threads().cloned().unwrap_or_else(Threads::all);
        in_parallel(&threads, (given.len(), SECONDS_PER_OBSERVATION * total as f64), &|index| {
            let (source, parts, curve) = &mut *lock(&slots[index]);
            let prepared = given[index].prepare(*source, parts);
            prepared
                .map(|prepared| *curve = Some(prepared))
                .map_err(|reason| Error::InvalidCurve { index, reason })
        })?;
        Ok((slots.into_iter().filter_map(|slot| lock(&slot).2).collect(), observations))
    }

    fn survey(
        &self,
        (curves, observations): (&[Curve], &[f64]),
        peaks: Option<usize>,
        deliver: Deliver,
    ) -> Result<()> {
        let request = &self.settings.request;
        let normalization = self.normalization;
        let survey = Survey { curves, observations, request, normalization, peaks, deliver };
        Runner::<f64>::new(self.settings.chosen_device())?.call(|_, exec| survey.run(exec))
    }
}

fn take<E>(list: &Mutex<Vec<E>>) -> Vec<E> {
    std::mem::take(&mut lock(list))
}
