//! `nufft demo`.

use std::f64::consts::{PI, TAU};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Args;
use rustnufft::{Complex32, Device, LeastSquares, Plan, SolveReport};
use rustnufft_oracle::relative_error;

use super::invert;
use crate::console::say;
use crate::draw::{self, Image};
use crate::files::{self, Cloud, Output};
use crate::geometry::{Geometry, Transform};
use crate::options::{Conventions, Hardware, Shape};
use crate::phantom;
use crate::precision::widen_all;
use crate::problem::{Problem, Request};
use crate::reference::Reference;
use crate::text::{error_against, milliseconds};
use crate::timing::Timing;
use crate::weighing::density;

const SIDE: usize = 384;
const SPOKES: usize = 600;
const SAMPLES: usize = 2 * SIDE;
const ITERATIONS: usize = 50;
const TOLERANCE: f64 = 1e-5;
/// The phantom's skull is brighter than this, and all that it holds is darker.
const WHITE: f64 = 0.6;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    hardware: Hardware,

    /// Where to draw the phantom, its samples and the reconstruction
    #[arg(long, short = 'o', value_name = "OUT.png", default_value = "nufft-demo.png")]
    png: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let png = Output::check(&arguments.png, "png")?;
    files::review(&[Some(&png)])?;
    let device = arguments.hardware.open()?;
    say!("A {SIDE}x{SIDE} phantom, scanned along {SPOKES} spokes of {SAMPLES} samples")?;
    say!("device          {device}: {}", device.description())?;

    let truth = phantom::image(SIDE);
    let geometry = Geometry {
        transform: Transform::Type2(Shape(vec![SIDE; 2])),
        cloud: Cloud::new(phantom::radial_points(SPOKES, SAMPLES)),
        batch: Vec::new(),
        conventions: Conventions::DEFAULT,
    };
    let pixels = truth.iter().map(|&x| Complex32::from(x as f32)).collect();
    let scan = Problem::new(&geometry, pixels, Default::default());
    let (timing, samples) = Timing::of(&scan, Request::new(&device, TOLERANCE), 3)?;
    let error = error_against(Reference::of(&scan)?.error(&samples), TOLERANCE);
    say!("plan            {}", timing.info)?;
    say!(
        "scan (type 2)   {} ms, error {error} against the direct sum at a tolerance of {TOLERANCE:e}",
        milliseconds(timing.execute.median)
    )?;

    let start = Instant::now();
    let (image, report) = reconstruct(&geometry.cloud, &samples, &device)?;
    let time = milliseconds(start.elapsed());
    let mismatch = 100.0 * relative_error(&widen_all(&image)?, &widen_all(&scan.input)?);
    say!(
        "reconstruction  {time} ms for density weights and {} iterations of least squares, {mismatch:.1}% from the phantom",
        report.iterations
    )?;

    let panels = [
        Image::with_white(SIDE, &truth, WHITE),
        k_space(&geometry.cloud, &samples)?,
        Image::with_white(SIDE, &draw::magnitudes(&image, image.len())?, WHITE),
    ];
    files::write_all(vec![(&png, files::fill_with(Image::side_by_side(&panels).png()?))])?;
    say!("wrote {}: the phantom, its samples, and the reconstruction", png.path().display())
}

/// Reconstructs the image as `nufft invert --density` does.
fn reconstruct(
    cloud: &Cloud,
    samples: &[Complex32],
    device: &Device,
) -> Result<(Vec<Complex32>, SolveReport)> {
    let weights = density(cloud, &Shape(vec![SIDE; 2]), device)?;
    let settings = Plan::builder(&[SIDE; 2]).tolerance(TOLERANCE).device(device);
    let builder = LeastSquares::builder(&settings).weights(&weights).max_iterations(ITERATIONS);
    // Further iterations change nothing that the picture shows.
    let builder = builder.residual(10.0 * TOLERANCE);
    let mut image = vec![Complex32::ZERO; SIDE * SIDE];
    let report = invert::solve(&mut builder.build(cloud.points())?, samples, &mut image, Some(ITERATIONS))?;
    Ok((image, report))
}

/// The samples' magnitudes on a logarithmic scale, each in its nearest pixel.
fn k_space(cloud: &Cloud, samples: &[Complex32]) -> Result<Image> {
    let mut pixels = vec![0.0; SIDE * SIDE];
    let pixel = |x: f64| ((x + PI) / TAU * SIDE as f64) as usize;
    for ((&down, &across), sample) in cloud.axes[0].iter().zip(&cloud.axes[1]).zip(samples) {
        pixels[pixel(down) * SIDE + pixel(across)] = f64::from(sample.norm()).ln_1p();
    }
    Image::of_magnitudes(SIDE, &pixels)
}
