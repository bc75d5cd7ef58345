//! Multi-coil MRI from few radial spokes: plain gridding, and least squares with coil maps (CG-SENSE).
//! Then a spiral scan in an uneven field, with and without correction.
//!
//! `cargo run --release --example mri [FOLDER]`. The folder holds `points.npy`, (M, 2) `float32` in
//! radians, and `values.npy`, (coils, M) `complex64`. With no folder, a phantom is scanned.

mod support;

use std::f32::consts::{PI, TAU};

use rustnufft::{
    Complex32, DensityCompensation, LeastSquares, OffResonance, Plan, PlanBuilder, Points, Weights,
};
use support::Result;

const SIDE: usize = 256;
const PIXELS: usize = SIDE * SIDE;

fn main() -> Result<()> {
    let settings = Plan::<f32>::builder(&[SIDE, SIDE]).tolerance(1e-4).max_batch(16);
    let (k_space, samples) = match support::data_path("cardiac") {
        Some(folder) => {
            let k_space = support::read_npy(&folder.join("points.npy"), 2)?;
            let samples = support::read_npy(&folder.join("values.npy"), k_space.len() / 2)?;
            (k_space, samples)
        }
        None => scan_a_phantom(&settings)?,
    };
    let points = Points::interleaved(&k_space, 2);
    let count = k_space.len() / 2;
    let mut plan = settings.build(&points)?;
    let mut coil_images = |weights: &[f32]| -> Result<Vec<Complex32>> {
        let mut images = vec![Complex32::ZERO; samples.len() / count.max(1) * PIXELS];
        plan.set_point_weights(Weights::real(weights))?;
        plan.type1(&samples, &mut images)?;
        Ok(images)
    };

    // Plain gridding: each sample counts for the area that it stands for, which grows with its radius.
    let radii: Vec<f32> = k_space.chunks(2).map(|k| k[0].hypot(k[1])).collect();
    let gridded = root_sum_of_squares(&coil_images(&radii)?);

    // The spokes overlap near the centre, so that part alone gives blurred images with no streaks.
    // Each coil's share of them is its map.
    let mut density = vec![0.0; count];
    DensityCompensation::new(&[SIDE, SIDE]).compute(&points, &mut density)?;
    let centre: Vec<f32> = density.iter().zip(&radii).map(|(w, r)| w * (-(r / 0.3).powi(2)).exp()).collect();
    let blurred = coil_images(&centre)?;
    let total = root_sum_of_squares(&blurred);
    let maps: Vec<_> = blurred.iter().zip(total.iter().cycle()).map(|(coil, total)| coil / total).collect();

    let solver =
        LeastSquares::builder(&settings).weights(&density).maps(Weights::complex(&maps)).damping(0.01);
    let mut image = vec![Complex32::ZERO; PIXELS];
    let report = solver.build(&points)?.solve(&samples, &mut image)?;
    println!("{} coils on {}: {report:?}", maps.len() / PIXELS, plan.device());
    support::draw("mri.png", SIDE, &[gridded, root_sum_of_squares(&image)])?;
    correct_a_field_map(&settings)
}

/// Over a long readout, a pixel whose field is off falls out of phase, and blurs.
fn correct_a_field_map(settings: &PlanBuilder<f32>) -> Result<()> {
    const SHOTS: usize = 16;
    const SAMPLES: usize = 8192;
    const READOUT_SECONDS: f64 = 0.02;
    let progress = |j: usize| (j % SAMPLES) as f32 / SAMPLES as f32;
    let sample = |j: usize| {
        let radius = progress(j).sqrt();
        Complex32::from_polar(PI * radius, TAU * (10.0 * radius + (j / SAMPLES) as f32 / SHOTS as f32))
    };
    let k_space: Vec<f32> = (0..SHOTS * SAMPLES).map(sample).flat_map(|k| [k.re, k.im]).collect();
    let times: Vec<f64> = (0..SHOTS * SAMPLES).map(|j| READOUT_SECONDS * f64::from(progress(j))).collect();
    let bump =
        |at: Complex32| 120.0 * (-(at - Complex32::new(0.3, 0.2)).norm_sqr() / 0.2).exp() - 40.0 * at.im;
    let hertz: Vec<f64> = (0..PIXELS).map(|pixel| bump(place(pixel)).into()).collect();

    // Type 3 simulates the scan exactly, with the field and the time as a third axis.
    let pixel = |n: usize| [(n / SIDE) as f64 - 128.0, (n % SIDE) as f64 - 128.0, hertz[n]];
    let when =
        |j: usize| [k_space[2 * j].into(), k_space[2 * j + 1].into(), f64::from(TAU) * times[j]].map(|s| -s);
    let (pixels, targets): (Vec<_>, Vec<_>) =
        ((0..PIXELS).flat_map(pixel).collect(), (0..times.len()).flat_map(when).collect());
    let phantom = phantom();
    let samples =
        rustnufft::type3(Points::interleaved(&pixels, 3), &phantom, Points::interleaved(&targets, 3), 1e-5)?;

    let points = Points::interleaved(&k_space, 2);
    let correction = OffResonance::new(&hertz, &times, 1e-4)?;
    let plain = LeastSquares::builder(settings).max_iterations(15);
    let mut panels = Vec::new();
    for (terms, solver) in [(0, plain.clone()), (correction.count(), plain.terms(correction.terms()))] {
        let mut image = vec![Complex32::ZERO; PIXELS];
        solver.build(&points)?.solve(&samples, &mut image)?;
        let misfit: f32 = image.iter().zip(&phantom).map(|(found, truth)| (found - truth).norm_sqr()).sum();
        let error = (misfit / phantom.iter().map(Complex32::norm_sqr).sum::<f32>()).sqrt();
        println!("{terms} terms of field correction: error {error:.3}");
        panels.push(root_sum_of_squares(&image));
    }
    support::draw("field_map.png", SIDE, &panels)
}

fn root_sum_of_squares(images: &[Complex32]) -> Vec<f32> {
    let squares = |pixel: usize| images[pixel..].iter().step_by(PIXELS).map(Complex32::norm_sqr).sum::<f32>();
    (0..PIXELS).map(|pixel| squares(pixel).sqrt()).collect()
}

/// From -1 to 1 along each axis.
fn place(pixel: usize) -> Complex32 {
    Complex32::new((pixel / SIDE) as f32, (pixel % SIDE) as f32) / 128.0 - Complex32::new(1.0, 1.0)
}

/// Three discs.
fn phantom() -> Vec<Complex32> {
    let discs = [(Complex32::ZERO, 0.6), (Complex32::new(0.2, 0.2), 0.2), (Complex32::new(-0.3, -0.1), 0.08)];
    let brightness =
        |pixel| discs.iter().filter(|(centre, radius)| (place(pixel) - centre).norm() < *radius).count();
    (0..PIXELS).map(|pixel| (brightness(pixel) as f32).into()).collect()
}

/// By eight coils, along 40 spokes.
fn scan_a_phantom(settings: &PlanBuilder<f32>) -> Result<(Vec<f32>, Vec<Complex32>)> {
    let coil = |index: usize| {
        (place(index % PIXELS) - Complex32::cis(TAU * (index / PIXELS) as f32 / 8.0) * 1.5).inv().powi(2)
    };
    let sample = |j: usize| {
        Complex32::from_polar(TAU * (j % SIDE) as f32 / SIDE as f32 - PI, PI * (j / SIDE) as f32 / 40.0)
    };
    let k_space: Vec<f32> = (0..40 * SIDE).map(sample).flat_map(|k| [k.re, k.im]).collect();

    let mut plan = settings.build(Points::interleaved(&k_space, 2))?;
    plan.set_mode_weights(Weights::complex(&(0..8 * PIXELS).map(coil).collect::<Vec<_>>()))?;
    let mut samples = vec![Complex32::ZERO; 8 * 40 * SIDE];
    plan.type2(&phantom(), &mut samples)?;
    Ok((k_space, samples))
}
