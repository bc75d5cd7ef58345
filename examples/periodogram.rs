//! The period of a variable star, by a Lomb–Scargle periodogram with weights and a floating mean.
//!
//! `cargo run --release --example periodogram [FILE.csv]`. Its header names the columns `t`, in days,
//! `mag` and `magerr`. With no file, a star with a period of 7 hours is made up.

mod support;

use std::f64::consts::TAU;

use rustnufft::Plan;
use support::Result;

/// Cycles per day.
const HIGHEST_FREQUENCY: f64 = 24.0;
const FREQUENCIES_PER_PEAK: f64 = 5.0;
const COLUMNS: [&[&str]; 3] = [
    &["t", "time", "jd", "hjd", "bjd", "mjd"],
    &["mag", "magnitude", "flux", "y"],
    &["magerr", "mag_err", "flux_err", "err", "error", "dy"],
];

fn main() -> Result<()> {
    let rows = match support::data_path("lightcurve") {
        Some(path) => support::read_csv(&path, COLUMNS)?,
        None => made_up_star(),
    };
    let (first, last) = rows.iter().fold((f64::MAX, f64::MIN), |(a, b), [t, ..]| (a.min(*t), b.max(*t)));
    if let Some([t, _, error]) = rows.iter().find(|[.., error]| *error <= 0.0) {
        return Err(format!("the error at time {t} is {error}, but must be above zero").into());
    }
    // Three observations fit any period, and a million days are surely seconds or less.
    if rows.len() < 4 || !(0.1..1e6).contains(&(last - first)) {
        let found = format!("{} observations span {} days", rows.len(), last - first);
        return Err(format!("{found}, but 4 or more must span from 0.1 to a million").into());
    }
    let step = 1.0 / (FREQUENCIES_PER_PEAK * (last - first));
    let count = (HIGHEST_FREQUENCY / step) as usize;

    let total: f64 = rows.iter().map(|[.., error]| error.powi(-2)).sum();
    let weights: Vec<f64> = rows.iter().map(|[.., error]| error.powi(-2) / total).collect();
    let mean: f64 = rows.iter().zip(&weights).map(|([_, y, _], w)| w * y).sum();
    let signal: Vec<f64> = rows.iter().zip(&weights).map(|([_, y, _], w)| w * (y - mean)).collect();
    let variance: f64 = rows.iter().zip(&signal).map(|([_, y, _], wy)| wy * (y - mean)).sum();
    if rows.iter().all(|[_, y, _]| *y == rows[0][1]) {
        return Err("the magnitude never changes".into());
    }

    // Mode k is the frequency k · step. The fit needs the weights' sums at twice each frequency too.
    let angles: Vec<f64> = rows.iter().map(|[t, ..]| TAU * step * (t - first)).collect();
    let settings = Plan::<f64>::builder(&[4 * count]).real_values().half_spectrum();
    let mut plan = settings.tolerance(1e-9).build(&[&angles])?;
    let sums = plan.type1_vec(&[signal, weights].concat())?;
    let (signal, window) = sums.split_at(2 * count + 1);

    // The share of the variance that a sinusoid explains, from its 2×2 normal equations in complex form.
    let power = |k: usize| {
        let (spread, skew) = (1.0 - window[k].norm_sqr(), window[2 * k] - window[k].powi(2));
        let explained = spread * signal[k].norm_sqr() - (skew.conj() * signal[k].powi(2)).re;
        2.0 * explained / (spread.powi(2) - skew.norm_sqr()) / variance
    };
    let powers: Vec<f64> = (0..count).map(|k| if k == 0 { 0.0 } else { power(k) }).collect();
    let best = (0..count).max_by(|&a, &b| powers[a].total_cmp(&powers[b])).ok_or("no frequencies")?;
    println!("{} observations, {count} frequencies, on {}", rows.len(), plan.device());
    println!(
        "period {:.3} hours, which explains {:.0}% of the variance",
        24.0 / (best as f64 * step),
        100.0 * powers[best]
    );
    println!("the picture has the power from 0 to 1, and a stripe for each cycle per day");
    support::draw_curve("periodogram.png", &powers, HIGHEST_FREQUENCY as usize)
}

fn made_up_star() -> Vec<[f64; 3]> {
    let mut random = fastrand::Rng::with_seed(1);
    let observe = |_| {
        let night = f64::from(random.u32(..1000)) + 0.3 * random.f64();
        [night, 15.0 + 0.2 * (TAU * night * 24.0 / 7.0).sin() + 0.3 * (random.f64() - 0.5), 0.09]
    };
    (0..200).map(observe).collect()
}
