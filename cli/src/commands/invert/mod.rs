//! `nufft invert`.

mod advice;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rustnufft::{Complex, Error, LeastSquares, Plan, SolveReport, Weights};

use crate::arithmetic::Arithmetic;
use crate::console::remark;
use crate::delivery::{Delivery, Destination};
use crate::draw;
use crate::files::cfl::MAP_SETS;
use crate::inputs::{Inputs, Others};
use crate::memory::zeros;
use crate::options::{self, Accuracy, Conventions, Hardware, Kind, Shape};
use crate::outline::Outline;
use crate::precision::{Float, in_precision, narrow_all, widen};
use crate::problem::VECTORS_AT_ONCE;
use crate::weighing::Weighing;

/// The length of the progress bar, where the library's default bounds the iterations.
const USUAL_ITERATIONS: usize = 100;

#[derive(Args)]
#[command(mut_arg("sign", |sign| sign.help("The sign of the exponent of the type 2 to invert [default: -1]")))]
pub struct Arguments {
    /// Coordinates in radians, of period 2π: (M, d), (spokes, readout, d), (d, M), or (M,) in 1D
    #[arg(long, value_name = "P.npy")]
    points: PathBuf,

    /// One value for each point. Leading axes are the batch, and its type sets the precision
    #[arg(long, value_name = "C.npy")]
    values: PathBuf,

    /// Modes along each axis, slowest first, such as 256x200
    #[arg(long, value_name = "N1xN2")]
    modes: Shape,

    /// One weight for each point, zero or more, such as one over its variance: (M,)
    #[arg(long, value_name = "W.npy")]
    weights: Option<PathBuf>,

    /// Weigh each point by the share of the period that it stands for, which speeds up uneven sampling
    #[arg(long, conflicts_with = "weights")]
    density: bool,

    /// Coil maps, (coils, N1, N2). The values are then (..., coils, M), and give one image for all coils
    #[arg(long, value_name = "Q.npy")]
    maps: Option<PathBuf>,

    /// The factor of the Tikhonov term. With --density it is relative to an operator near one
    #[arg(long, value_name = "LAMBDA", default_value_t = 0.0, allow_negative_numbers = true)]
    damping: f64,

    /// The most iterations [default: 100]
    #[arg(long, value_name = "N", value_parser = options::count)]
    max_iterations: Option<usize>,

    /// The relative residual at which to stop [default: ten times --tol, and with --max-iterations at most 1e-5]
    #[arg(long, allow_negative_numbers = true)]
    residual: Option<f64>,

    #[command(flatten)]
    accuracy: Accuracy,

    #[command(flatten)]
    conventions: Conventions,

    #[command(flatten)]
    hardware: Hardware,

    #[command(flatten)]
    delivery: Delivery,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let others = Others { targets: None, weights: arguments.weights.as_ref(), maps: arguments.maps.as_ref() };
    let mut inputs = Inputs::read(Kind::Type1, &arguments.points, &arguments.values, others)?;
    let outline = Outline::fit(Kind::Type1, &mut inputs, Some(&arguments.modes), arguments.conventions)?;
    let Inputs { values, weights, maps, .. } = &inputs;
    if let Some(maps) = maps {
        // Solving for each set alone would give each the whole signal.
        let remedy = "keep one, with `bart ecalib -m1` or `bart slice 4 0`";
        ensure!(
            maps.len_along(MAP_SETS) == 1,
            "{maps} has several sets of maps, but invert finds one image: {remedy}"
        );
    }
    let destination = arguments.delivery.check(values, outline.form())?;

    let tolerance = arguments.accuracy.tol;
    // The normal operator has the maps twice.
    let factors: Vec<_> = weights.iter().chain(maps).chain(maps).map(Some).collect();
    let stored = destination.stored.precision;
    let drift = outline.drift(&inputs, tolerance)?;
    let arithmetic = Arithmetic::for_files(stored, (values, &factors), arguments.damping, tolerance, drift)?;
    in_precision!(arithmetic.working, invert(arguments, (&outline, inputs), arithmetic, &destination))
}

fn invert<T: Float>(
    arguments: &Arguments,
    (outline, inputs): (&Outline, Inputs),
    arithmetic: Arithmetic,
    destination: &Destination,
) -> Result<()> {
    let modes = outline.modes.transformed();
    let conventions = outline.conventions;
    let device = arguments.hardware.open()?;
    let in_frame = outline.vectors() / outline.batch.frame_count();
    let at_once = (in_frame * inputs.coils()).clamp(1, VECTORS_AT_ONCE);
    let settings = Plan::builder(&modes.0).tolerance(arithmetic.tolerance).device(&device).max_batch(at_once);
    let settings = settings.sign(conventions.plan_sign(Kind::Type2)).order(conventions.mode_order());
    let info = settings.estimate(outline.way.count())?;
    let mut weighing = Weighing::new(arguments.density.then(|| modes.clone()));
    let mut result = zeros(&[outline.vectors(), outline.modes.count()])?;
    let len = in_frame * outline.modes.count();
    let mut solves = Vec::new();
    let start = Instant::now();
    for (index, frame) in outline.batch.frames(inputs).enumerate() {
        let cloud = outline.read(&frame)?.cloud;
        let input = frame.values.complex()?;
        let maps = frame.all_maps::<T>()?;
        let weights = narrow_all::<T>(weighing.of::<T>(&frame, &cloud, &device)?)?;
        let weights = (!weights.is_empty()).then_some(&weights[..]);
        let maps = (!maps.is_empty()).then_some(&maps[..]);
        let values_name = frame.values.name.clone();
        let weights_name = frame.weights.as_ref().map(|file| file.name.clone());
        drop(frame);
        let mut builder = LeastSquares::builder(&settings).damping(arguments.damping);
        builder =
            arguments.max_iterations.into_iter().fold(builder, |builder, most| builder.max_iterations(most));
        builder =
            arguments.residual.into_iter().fold(builder, |builder, residual| builder.residual(residual));
        builder = weights.into_iter().fold(builder, |builder, weights| builder.weights(weights));
        builder = maps.into_iter().fold(builder, |builder, maps| builder.maps(Weights::complex(maps)));
        let mut solver = builder.build(cloud.points()).map_err(|error| match (weights_name, &error) {
            (Some(name), Error::InvalidWeight { .. }) => anyhow::Error::new(error).context(name),
            _ => error.into(),
        })?;
        let progress =
            (!arguments.delivery.quiet).then_some(arguments.max_iterations.unwrap_or(USUAL_ITERATIONS));
        let output = &mut result[index * len..][..len];
        let report = solve(&mut solver, &input, output, progress).context(values_name)?;
        arithmetic.round(output)?;
        solves.push((report, operator_size(arguments, weights, maps)));
    }

    let picture = || draw::modes(&result, &modes.0, conventions.mode_order());
    destination.deliver(&result, arithmetic, picture, (info, start.elapsed()))?;
    let worst = solves
        .into_iter()
        .max_by(|(a, ..), (b, ..)| b.converged.cmp(&a.converged).then(a.residual.total_cmp(&b.residual)));
    let (SolveReport { iterations, residual, converged, advice, .. }, operator_size) =
        worst.context("there are no frames")?;
    if !converged {
        let advice =
            advice.map(|advice| advice::in_options(advice, arguments, operator_size)).unwrap_or_default();
        remark!(
            "warning: not converged: the residual is {residual:.1e} after {iterations} iterations. {advice}"
        );
    } else if !arguments.delivery.quiet {
        remark!("converged: the residual is {residual:.1e} after {iterations} iterations");
    }
    Ok(())
}

/// The size of the undamped normal operator, with the user's weights or else with density weights.
fn operator_size<T: Float>(arguments: &Arguments, weights: Option<&[T]>, maps: Option<&[Complex<T>]>) -> f64 {
    let own_weights = weights.filter(|_| !arguments.density);
    let pixels = arguments.modes.0.iter().product::<usize>() as f64;
    own_weights.map_or(1.0, |weights| weights.iter().map(|&weight| weight.into()).sum())
        * maps.map_or(1.0, |maps| maps.iter().map(|z| widen(z).norm_sqr()).sum::<f64>() / pixels)
}

/// Solves, with a progress bar up to the given number of iterations if there is one.
pub fn solve<T: Float>(
    solver: &mut LeastSquares<T>,
    values: &[Complex<T>],
    modes: &mut [Complex<T>],
    iterations: Option<usize>,
) -> Result<SolveReport> {
    let bar = iterations.map_or_else(ProgressBar::hidden, |iterations| ProgressBar::new(iterations as u64));
    let bar = bar
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?)
        .with_finish(ProgressFinish::AndClear);
    Ok(solver.solve_with(values, modes, |report| {
        bar.set_message(format!("residual {:.1e}", report.residual));
        bar.set_position(report.iterations as u64);
        ControlFlow::Continue(())
    })?)
}
