//! The period of a variable star, by a Lomb–Scargle periodogram with weights and a floating mean.
//!
//! `cargo run --release --example periodogram [FILE.csv]`. Its header names the columns `t`, in days,
//! `mag` and `magerr`. With no file, a star with a period of 7 hours is made up.

mod support;

use std::f64::consts::TAU;

use rustnufft::{LightCurve, LombScargle};
use support::Result;

/// Cycles per day.
const HIGHEST_FREQUENCY: f64 = 24.0;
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
    let [times, magnitudes, errors] =
        [0, 1, 2].map(|column| Vec::from_iter(rows.iter().map(|row| row[column])));
    let star = [LightCurve::new(&times, &magnitudes).errors(&errors).maximum_frequency(HIGHEST_FREQUENCY)];

    for peak in &LombScargle::new().peaks(&star, 3)?[0] {
        println!(
            "period {:.3} hours, which explains {:.0}% of the variance",
            24.0 / peak.frequency,
            100.0 * peak.power
        );
    }
    println!("the picture has the power from 0 to 1, and a stripe for each cycle per day");
    support::draw_curve(
        "periodogram.png",
        &LombScargle::new().power(&star)?[0].power,
        HIGHEST_FREQUENCY as usize,
    )
}

fn made_up_star() -> Vec<[f64; 3]> {
    let mut random = fastrand::Rng::with_seed(1);
    let observe = |_| {
        let night = f64::from(random.u32(..1000)) + 0.3 * random.f64();
        [night, 15.0 + 0.2 * (TAU * night * 24.0 / 7.0).sin() + 0.3 * (random.f64() - 0.5), 0.09]
    };
    (0..200).map(observe).collect()
}
