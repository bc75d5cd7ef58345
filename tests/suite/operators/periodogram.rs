//! Periodograms against the textbook's direct sum, which shifts the times to make the sine and cosine orthogonal.

use std::f64::consts::TAU;

use rustnufft::{Device, Error, Frequencies, LightCurve, LombScargle, Normalization};

use crate::support::*;

const EPOCH: f64 = 2_460_000.5;

#[derive(Clone)]
struct Star {
    times: Vec<f64>,
    values: Vec<f64>,
    errors: Vec<f64>,
    grid: Frequencies,
}

impl Star {
    /// Seen for `hours` of each night.
    fn new(len: usize, count: usize, hours: f64, noise: f64) -> Self {
        let mut random = random_stream(len as u64);
        let times = Vec::from_iter(
            (0..len).map(|_| EPOCH + f64::from(random.u32(..40)) + hours / 24.0 * random.f64()),
        );
        let values =
            times.iter().map(|t| 15.0 + (TAU * 0.7025 * (t - EPOCH)).sin() + noise * random.f64()).collect();
        let errors = (0..len).map(|_| 0.1 + 0.2 * random.f64()).collect();
        Self { times, values, errors, grid: Frequencies { first: 0.0025, step: 0.005, count } }
    }

    fn curve(&self) -> LightCurve<'_> {
        LightCurve::new(&self.times, &self.values).errors(&self.errors).frequencies(self.grid)
    }

    /// χ² about the mean, and about the best sinusoid.
    fn misfits(&self, frequency: f64) -> [f64; 2] {
        let dot =
            |a: &[f64], b: &[f64]| (0..a.len()).map(|j| a[j] * b[j] / self.errors[j].powi(2)).sum::<f64>();
        let centred = |column: Vec<f64>| {
            let ones = vec![1.0; column.len()];
            let mean = dot(&column, &ones) / dot(&ones, &ones);
            Vec::from_iter(column.iter().map(|number| number - mean))
        };
        let columns = |shift: f64| {
            let phases = self.times.iter().map(|t| TAU * frequency * (t - EPOCH) - shift);
            [f64::cos, f64::sin].map(|wave| centred(phases.clone().map(wave).collect()))
        };
        let [cos, sin] = columns(0.0);
        let values = centred(self.values.clone());
        let [cos, sin] = columns(0.5 * (2.0 * dot(&cos, &sin)).atan2(dot(&cos, &cos) - dot(&sin, &sin)));
        let [a, b] = [&cos, &sin].map(|wave| dot(wave, &values) / dot(wave, wave));
        let left = Vec::from_iter((0..values.len()).map(|j| values[j] - a * cos[j] - b * sin[j]));
        [dot(&values, &values), dot(&left, &left)]
    }
}

/// Short and long, with a daily alias that is nearly perfect, with no noise, and with one overwhelming weight.
fn stars() -> Vec<Star> {
    let mut lopsided = Star::new(30, 300, 24.0, 1.0);
    lopsided.errors[7] = 1e-3;
    let mut high = Star::new(21, 63, 24.0, 1.0);
    high.grid.first = 9.0;
    vec![
        Star::new(4, 700, 24.0, 1.0),
        Star::new(20, scaled(9000, 2100), 6.0, 3.0),
        Star::new(scaled(700, 70), 1500, 0.1, 1.0),
        Star::new(50, 500, 8.0, 1e-3),
        Star::new(23, 1, 24.0, 1.0),
        lopsided,
        high,
    ]
}

fn settings(tolerance: f64) -> LombScargle {
    LombScargle::new().tolerance(tolerance).device(&device())
}

#[test]
fn power_meets_the_tolerance() {
    let stars = stars();
    let curves: Vec<_> = stars.iter().map(Star::curve).collect();
    let misfits = |star: &Star| Vec::from_iter((0..star.grid.count).map(|at| star.misfits(star.grid.at(at))));
    let misfits: Vec<_> = stars.iter().map(misfits).collect();
    type Exact = fn(f64, f64) -> f64;
    let kinds: [(_, f64, Exact); 5] = [
        (Normalization::Standard, 1e-10, |mean, fit| 1.0 - fit / mean),
        (Normalization::Model, 1e-6, |mean, fit| mean / fit - 1.0),
        (Normalization::Log, 1e-8, |mean, fit| (mean / fit).ln()),
        (Normalization::Psd, 1e-4, |mean, fit| 0.5 * (mean - fit)),
        (Normalization::Standard, 1e-2, |mean, fit| 1.0 - fit / mean),
    ];
    for (normalization, tolerance, exact) in kinds.into_iter().take(scaled(5, 2)) {
        let found = settings(tolerance).normalization(normalization).power(&curves).unwrap();
        for (index, (found, misfits)) in found.iter().zip(&misfits).enumerate() {
            assert_eq!((found.frequencies, found.power.len()), (stars[index].grid, misfits.len()));
            let exact: Vec<_> = misfits.iter().map(|&[mean, fit]| exact(mean, fit).into()).collect();
            let found: Vec<_> = found.power.iter().map(|&power| power.into()).collect();
            assert_close::<f64>(&found, &exact, tolerance, &format!("{normalization:?}, curve {index}"));
        }
    }
}

#[test]
fn peaks_are_the_highest_of_the_power_whatever_the_other_curves() {
    let stars = stars();
    let settings = settings(1e-6).deterministic(true);
    let curves: Vec<_> = stars.iter().map(Star::curve).collect();
    let alone = Vec::from_iter(curves.iter().map(|&curve| settings.power(&[curve]).unwrap().remove(0)));
    for count in [5, usize::MAX, 0].into_iter().take(scaled(3, 1)) {
        for (found, whole) in settings.peaks(&curves, count).unwrap().iter().zip(&alone) {
            let power = |at: usize| whole.power.get(at).copied().unwrap_or(-1.0);
            let is_peak = |&at: &usize| power(at) > power(at.wrapping_sub(1)) && power(at) >= power(at + 1);
            let mut expected = Vec::from_iter((0..whole.power.len()).filter(is_peak));
            expected.sort_by(|&a, &b| power(b).total_cmp(&power(a)));
            expected.truncate(count);
            assert_eq!(found.len(), expected.len());
            for (peak, at) in found.iter().zip(expected) {
                assert_eq!(peak.frequency, whole.frequencies.at(at));
                assert!((peak.power - power(at)).abs() < 1e-12);
            }
        }
    }
}

#[test]
fn threads_change_no_bit() {
    let stars = [stars(), vec![Star::new(25, scaled(200_000, 5000), 24.0, 1.0)]].concat();
    let curves: Vec<_> = stars.iter().map(Star::curve).collect();
    let on = |threads| {
        LombScargle::new().device(&Device::cpu_with_threads(threads).unwrap()).power(&curves).unwrap()
    };
    assert!(on(1) == on(3) && on(1) == on(40));
}

#[test]
fn even_samples_fit_only_what_they_can_tell() {
    let times = Vec::from_iter((0..40).map(|step| 0.1 * f64::from(step)));
    let values = Vec::from_iter((0..40).map(|step| [3.0, 1.0, 1.0, -1.0][step % 4] * 1e200));
    let grid = Frequencies { first: 0.0, step: 2.5, count: 5 };
    let found = settings(1e-9).power(&[LightCurve::new(&times, &values).frequencies(grid)]).unwrap();
    assert!(
        found[0]
            .power
            .iter()
            .zip([0.0, 0.5, 0.5, 0.5, 0.0])
            .all(|(power, exact)| (power - exact).abs() < 1e-9)
    );
}

#[test]
fn automatic_frequencies_are_astropys() {
    let curve = LightCurve::new(&[3.0, 1.0, 2.5, 11.0], &[1.0, 0.0, 2.0, 0.5]);
    let ranged = curve.samples_per_peak(2.0).minimum_frequency(1.0).maximum_frequency(2.01);
    let found = settings(1e-3).power(&[curve.nyquist_factor(5.1), ranged]).unwrap();
    assert_eq!(found[0].frequencies, Frequencies { first: 0.01, step: 0.02, count: 51 });
    assert_eq!(found[1].frequencies, Frequencies { first: 1.0, step: 0.05, count: 21 });
}

#[test]
fn a_bad_curve_is_named() {
    let times = [0.0, 1.0, 2.5, 4.0];
    let values = [1.0, 0.0, 2.0, 0.5];
    let good = LightCurve::new(&times, &values);
    let grid = Frequencies { first: 0.0, step: 1.0, count: 9 };
    let bad = [
        (LightCurve::new(&times[..3], &values[..3]), "3 observations"),
        (LightCurve::new(&times, &values[..3]), "3 values"),
        (LightCurve::new(&[2.0; 4], &values), "span"),
        (LightCurve::new(&[0.0, f64::NAN, 1.0, 2.0], &values), "time 1 is NaN"),
        (LightCurve::new(&times, &[0.0, 1.0, f64::INFINITY, 2.0]), "value 2 is inf"),
        (LightCurve::new(&times, &[0.1; 4]), "vary"),
        (good.errors(&[1.0, 1.0, 1.0, 0.0]), "error 3 is 0"),
        (good.minimum_frequency(9.0).maximum_frequency(1.0), "no frequency"),
        (good.samples_per_peak(f64::NAN), "no frequency"),
        (good.maximum_frequency(1e300), "count"),
        (good.frequencies(Frequencies { count: 0, ..grid }), "count"),
        (good.frequencies(Frequencies { step: f64::INFINITY, ..grid }), "cycles"),
    ];
    for (curve, words) in bad {
        let error = settings(1e-6).peaks(&[good, curve, curve], 1).unwrap_err();
        assert!(
            matches!(error, Error::InvalidCurve { index: 1, .. }) && error.to_string().contains(words),
            "{error}"
        );
    }
    assert_refused!(settings(1e-13).power(&[good]), Error::UnreachableTolerance { .. });
    assert_eq!(settings(1e-6).power(&[]).unwrap(), []);
}
