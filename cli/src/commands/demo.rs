//! `nufft demo`.

use std::f64::consts::{PI, TAU};
use std::path::PathBuf;
use std::time::Instant;

use anstream::println;
use anyhow::Result;
use clap::Args;
use rustnufft::{Complex32, Plan, Weights};
use rustnufft_oracle::relative_error;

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

    let mut plan = scan.plan(&device, TOLERANCE)?;
    let start = Instant::now();
    let image = reconstruct(&mut plan, &scan.cloud, &timing.output)?;
    let time = milliseconds(start.elapsed());
    let mismatch = 100.0 * relative_error(&widen_all(&image), &widen_all(&scan.input));
    println!(
        "reconstruction  {time} ms, {mismatch:.1}% from the phantom, whose finest detail the spokes do not reach"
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

/// Type 1, with each sample weighted by the share of the period that it stands for.
fn reconstruct(plan: &mut Plan<f32>, cloud: &Cloud, samples: &[Complex32]) -> Result<Vec<Complex32>> {
    let area = |(x, y): (&f64, &f64)| x.hypot(*y) * (TAU / SAMPLES as f64) * (PI / SPOKES as f64);
    let weights: Vec<_> =
        cloud.axes[0].iter().zip(&cloud.axes[1]).map(|point| (area(point) / (TAU * TAU)) as f32).collect();
    plan.set_point_weights(Weights::real(&weights))?;
    let mut image = vec![Complex32::ZERO; SIDE * SIDE];
    plan.type1(samples, &mut image)?;
    Ok(image)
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
