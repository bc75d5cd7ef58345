//! `nufft demo`.

use std::f64::consts::{PI, TAU};
use std::path::PathBuf;
use std::time::Instant;

use anstream::println;
use anyhow::Result;
use clap::Args;
use rustnufft::{Complex32, Device, LeastSquares, Plan, SolveReport};
use rustnufft_oracle::relative_error;

use super::invert;
use crate::draw::{self, Image};
use crate::files::{self, Cloud, Output};
use crate::options::{Conventions, Hardware, Kind, Shape};
use crate::phantom;
use crate::precision::widen_all;
use crate::problem::Problem;
use crate::text::{error_against, milliseconds};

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
    let png = Output::check(&arguments.png)?;
    let device = arguments.hardware.open()?;
    println!("A {SIDE}x{SIDE} phantom, scanned along {SPOKES} spokes of {SAMPLES} samples");
    println!("device          {device}: {}", device.description());

    let truth = phantom::image(SIDE);
    let scan = Problem {
        kind: Kind::Type2,
        cloud: Cloud { axes: phantom::radial_points(SPOKES, SAMPLES), path: None },
        modes: Shape(vec![SIDE; 2]),
        batch: Vec::new(),
        input: truth.iter().map(|&x| Complex32::from(x as f32)).collect(),
        conventions: Conventions::DEFAULT,
    };
    let timing = scan.time(&device, TOLERANCE, 3)?;
    let error = error_against(scan.reference().error(&timing.output), TOLERANCE);
    println!("plan            {}", timing.info);
    println!(
        "scan (type 2)   {} ms, error {error} against the direct sum at a tolerance of {TOLERANCE:e}",
        milliseconds(timing.execute)
    );

    let start = Instant::now();
    let (image, report) = reconstruct(&scan, &timing.output, &device)?;
    let time = milliseconds(start.elapsed());
    let mismatch = 100.0 * relative_error(&widen_all(&image), &widen_all(&scan.input));
    println!(
        "reconstruction  {time} ms for density weights and {} iterations of least squares, {mismatch:.1}% from the phantom",
        report.iterations
    );

    let panels = [
        Image::with_white(SIDE, &truth, WHITE),
        k_space(&scan.cloud, &timing.output),
        Image::with_white(SIDE, &draw::magnitudes(&image, image.len()), WHITE),
    ];
    files::write_all(&[(&png, Image::side_by_side(&panels).png()?)])?;
    println!("wrote {}: the phantom, its samples, and the reconstruction", png.path().display());
    Ok(())
}

/// As `nufft invert --density` does.
fn reconstruct(
    scan: &Problem<f32>,
    samples: &[Complex32],
    device: &Device,
) -> Result<(Vec<Complex32>, SolveReport)> {
    let weights = invert::density(&scan.cloud, &scan.modes, device)?;
    let settings = Plan::builder(&scan.modes.0).tolerance(TOLERANCE).device(device);
    let builder = LeastSquares::builder(&settings).weights(&weights).max_iterations(ITERATIONS);
    let mut image = vec![Complex32::ZERO; SIDE * SIDE];
    let report =
        invert::solve(&mut builder.build(scan.cloud.points())?, samples, &mut image, Some(ITERATIONS))?;
    Ok((image, report))
}

/// The samples' magnitudes on a logarithmic scale, each in its nearest pixel.
fn k_space(cloud: &Cloud, samples: &[Complex32]) -> Image {
    let mut pixels = vec![0.0; SIDE * SIDE];
    let pixel = |x: f64| ((x + PI) / TAU * SIDE as f64) as usize;
    for ((&down, &across), sample) in cloud.axes[0].iter().zip(&cloud.axes[1]).zip(samples) {
        pixels[pixel(down) * SIDE + pixel(across)] = f64::from(sample.norm()).ln_1p();
    }
    Image::of_magnitudes(SIDE, &pixels)
}
