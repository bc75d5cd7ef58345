//! A radio interferometer's dirty image and dirty beam, checked against the direct sum.
//!
//! `cargo run --release --example dirty_image [FILE.csv]`. The file is in the Event Horizon Telescope's
//! format, whose header names `time(UTC)`, `U(lambda)`, `V(lambda)`, `Iamp(Jy)` and `Iphase(d)`. With no
//! file, a double source is observed. That telescope's phases still carry each station's own error, so its
//! dirty image shows fringes; the well-known ring takes self-calibration.

mod support;

use std::f64::consts::{PI, TAU};

use rustnufft::{Complex64, DensityCompensation, Plan, Weights};
use rustnufft_oracle::{DirectSum, relative_error, sample_indices};
use support::Result;

const SIDE: usize = 256;
const TOLERANCE: f64 = 1e-9;
const MICROARCSECOND: f64 = PI / 180.0 / 3.6e9;
/// A row with no time, such as one of totals, is no observation.
const COLUMNS: [&[&str]; 5] = [&["time(utc)"], &["u(lambda)"], &["v(lambda)"], &["iamp(jy)"], &["iphase(d)"]];

fn main() -> Result<()> {
    let rows = match support::data_path("m87") {
        Some(path) => support::read_csv(&path, COLUMNS)?.into_iter().map(|[_, rest @ ..]| rest).collect(),
        None => double_source(),
    };
    // The sky is real, so each visibility also gives the conjugate one at (-u, -v).
    let both = || {
        rows.iter()
            .flat_map(|&[u, v, amplitude, phase]| [1.0, -1.0].map(|s| [s * u, s * v, amplitude, s * phase]))
    };
    let longest = both().map(|[u, v, ..]| u.hypot(v)).fold(0.0, f64::max);
    if longest == 0.0 {
        return Err("every baseline is zero".into());
    }
    let pixel = 1.0 / (16.0 * longest);
    println!(
        "{} visibilities, longest baseline {longest:.2e} wavelengths, pixels of {:.2} µas",
        rows.len(),
        pixel / MICROARCSECOND
    );

    // Rows run south and columns west, as on a chart of the sky.
    let (down, across): (Vec<f64>, Vec<f64>) =
        both().map(|[u, v, ..]| (TAU * pixel * v, TAU * pixel * u)).unzip();
    let mut weights = vec![0.0; down.len()];
    DensityCompensation::new(&[SIDE, SIDE]).compute(&[&down, &across], &mut weights)?;
    let mut plan = Plan::<f64>::builder(&[SIDE, SIDE]).tolerance(TOLERANCE).build(&[&down, &across])?;
    plan.set_point_weights(Weights::real(&weights))?;

    // One batch: the visibilities give the image, and ones give the beam.
    let visibilities =
        both().map(|[.., amplitude, phase]| Complex64::from_polar(amplitude, phase.to_radians()));
    let values: Vec<_> = visibilities.chain(both().map(|_| Complex64::ONE)).collect();
    let mut images = vec![Complex64::ZERO; 2 * SIDE * SIDE];
    plan.type1(&values, &mut images)?;

    let weighted: Vec<_> = values.iter().zip(&weights).map(|(value, weight)| value * weight).collect();
    let (sum, pixels) =
        (DirectSum::new(&[&down, &across], &[SIDE, SIDE], 1), sample_indices(SIDE * SIDE, 500));
    let (found, exact): (Vec<_>, Vec<_>) =
        pixels.iter().map(|&k| (images[k], sum.type1_at(&weighted, k))).unzip();
    let error = relative_error(&found, &exact);
    println!(
        "on {}: error {error:.1e} against the direct sum, at a tolerance of {TOLERANCE:e}",
        plan.device()
    );

    let panels: Vec<Vec<f32>> =
        images.chunks(SIDE * SIDE).map(|image| image.iter().map(|z| z.re as f32).collect()).collect();
    support::draw("dirty_image.png", SIDE, &panels)?;
    if error <= TOLERANCE { Ok(()) } else { Err("the error is over the tolerance".into()) }
}

/// Twelve baselines, each carried along an arc by the Earth's turning.
fn double_source() -> Vec<[f64; 4]> {
    let observe = |index: usize| {
        let (baseline, hour) = ((index / 200) as f64, (index % 200) as f64 / 100.0);
        let uv = Complex64::from_polar(7e8 * (baseline + 1.0), 2.4 * baseline + hour);
        let visibility = 1.0 + 0.6 * Complex64::cis(TAU * MICROARCSECOND * (60.0 * uv.re + 35.0 * uv.im));
        [uv.re, uv.im, visibility.norm(), visibility.arg().to_degrees()]
    };
    (0..12 * 200).map(observe).collect()
}
