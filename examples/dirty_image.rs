//! A radio interferometer's dirty image, with and without the w-term, and its beam, checked against the direct sum.
//!
//! `cargo run --release --example dirty_image [FILE.csv]`. With no file, a low-frequency array observes a lattice of
//! sources over half a radian. Without the w-term, all but the central ones smear.
//!
//! The file is in the Event Horizon Telescope's format, whose header names `time(UTC)`, `U(lambda)`, `V(lambda)`,
//! `Iamp(Jy)` and `Iphase(d)`. Its field is too narrow to have a w-term. Its phases still carry each station's own
//! error, so its dirty image shows fringes; the well-known ring takes self-calibration.

mod support;

use std::f64::consts::TAU;

use rustnufft::{Complex64, DensityCompensation, Plan, Weights, WideField};
use rustnufft_oracle::{relative_error, sample_indices};
use support::Result;

const SIDE: usize = 384;
const TOLERANCE: f64 = 1e-9;
/// A row with no time, such as one of totals, is no observation.
const COLUMNS: [&[&str]; 5] = [&["time(utc)"], &["u(lambda)"], &["v(lambda)"], &["iamp(jy)"], &["iphase(d)"]];

struct Observation {
    /// In wavelengths, with north first, so that the image's rows run along it.
    uvw: Vec<[f64; 3]>,
    visibilities: Vec<Complex64>,
    pixel: f64,
}

fn main() -> Result<()> {
    let Observation { uvw, visibilities, pixel } = match support::data_path("m87") {
        Some(path) => narrow_field(&support::read_csv(&path, COLUMNS)?)?,
        None => wide_field(),
    };
    println!("{} visibilities, a field of {:.2e} radians", uvw.len(), SIDE as f64 * pixel);

    // The sky is real, so each visibility also fills the place opposite its own.
    let both = |axis: usize| {
        Vec::from_iter([TAU, -TAU].iter().flat_map(|turn| uvw.iter().map(move |b| turn * pixel * b[axis])))
    };
    let mut weights = vec![0.0; 2 * uvw.len()];
    DensityCompensation::new(&[SIDE, SIDE]).compute(&[&both(0), &both(1)], &mut weights)?;
    let weights = &weights[..uvw.len()];

    // Rows run south and columns west, as on a chart of the sky.
    let builder = WideField::<f64>::builder([SIDE, SIDE], [-pixel; 2]).tolerance(TOLERANCE).weights(weights);
    let mut field = builder.build(uvw.as_flattened())?;
    println!("{}", field.info());

    // One batch: the visibilities give the image, and ones give the beam.
    let mut images = vec![0.0; 3 * SIDE * SIDE];
    let (flat, corrected) = images.split_at_mut(SIDE * SIDE);
    field.type1(&[visibilities.clone(), vec![Complex64::ONE; uvw.len()]].concat(), &mut *corrected)?;

    // Without the w-term it is a plain type 1, of which only the real part is wanted.
    let [north, east] = [0, 1].map(|axis| both(axis).split_off(uvw.len()));
    let mut plan =
        Plan::<f64>::builder(&[SIDE, SIDE]).real_modes().tolerance(TOLERANCE).build(&[&north, &east])?;
    plan.set_point_weights(Weights::real(weights))?;
    plan.type1(&visibilities, flat)?;

    let direct = |index: usize| {
        let direction = [index / SIDE, index % SIDE].map(|at| ((SIDE / 2) as f64 - at as f64) * pixel);
        let terms = uvw.iter().zip(&visibilities).zip(weights);
        terms
            .map(|((&baseline, value), weight)| weight * (value * fringe(baseline, direction)).re)
            .sum::<f64>()
    };
    let compared = |index: usize| (Complex64::from(corrected[index]), Complex64::from(direct(index)));
    let (found, exact): (Vec<_>, Vec<_>) = sample_indices(SIDE * SIDE, 500).into_iter().map(compared).unzip();
    let error = relative_error(&found, &exact);
    println!("error {error:.1e} against the direct sum, at a tolerance of {TOLERANCE:e}");

    let panels: Vec<Vec<f32>> =
        images.chunks(SIDE * SIDE).map(|image| image.iter().map(|&pixel| pixel as f32).collect()).collect();
    support::draw("dirty_image.png", SIDE, &panels)?;
    if error <= TOLERANCE { Ok(()) } else { Err("the error is over the tolerance".into()) }
}

fn fringe([u, v, w]: [f64; 3], [l, m]: [f64; 2]) -> Complex64 {
    Complex64::cis(TAU * (u * l + v * m + w * ((1.0 - l * l - m * m).sqrt() - 1.0)))
}

fn narrow_field(rows: &[[f64; 5]]) -> Result<Observation> {
    let longest = rows.iter().map(|[_, u, v, ..]| u.hypot(*v)).fold(0.0, f64::max);
    if longest == 0.0 {
        return Err("every baseline is zero".into());
    }
    // The file's phases have the other sign.
    let visibility =
        |&[.., amplitude, phase]: &[f64; 5]| Complex64::from_polar(amplitude, -phase.to_radians());
    Ok(Observation {
        uvw: rows.iter().map(|&[_, u, v, ..]| [v, u, 0.0]).collect(),
        visibilities: rows.iter().map(visibility).collect(),
        pixel: 1.0 / (24.0 * longest),
    })
}

/// Forty antennas in a spiral on level ground, which the Earth's turning tilts against the sky.
fn wide_field() -> Observation {
    let antenna = |index: usize| Complex64::from_polar(2.0 * index as f64 + 4.0, 2.4 * index as f64);
    let baselines = (0..40).flat_map(|first| (0..first).map(move |second| antenna(first) - antenna(second)));
    let (latitude, declination) = (0.9f64, 0.3f64);
    let track = |ground: Complex64| {
        (-20..=20).map(move |step| {
            let turned = Complex64::new(-latitude.sin() * ground.im, ground.re)
                * Complex64::cis(0.05 * f64::from(step));
            let tilted = Complex64::new(turned.re, latitude.cos() * ground.im) * Complex64::cis(-declination);
            [tilted.im, turned.im, tilted.re]
        })
    };
    let uvw: Vec<_> = baselines.flat_map(track).collect();
    let sources = || (0..25).map(|index| [index / 5, index % 5].map(|step| 0.1 * f64::from(step - 2)));
    let observe = |&baseline: &[f64; 3]| sources().map(|source| fringe(baseline, source).conj()).sum();
    Observation { visibilities: uvw.iter().map(observe).collect(), uvw, pixel: 0.5 / SIDE as f64 }
}
