//! `nufft invert`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use anstream::eprintln;
use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rustnufft::{Complex, DensityCompensation, Device, Error, LeastSquares, Plan, SolveReport, Weights};

use crate::delivery::Delivery;
use crate::draw;
use crate::files::{Array, Cloud};
use crate::options::{self, Accuracy, Conventions, Hardware, Kind, Shape};
use crate::precision::{Float, in_precision, widen, zeros};
use crate::problem::{Problem, VECTORS_AT_ONCE};
use crate::text::tuple;

#[derive(Args)]
#[command(mut_arg("sign", |sign| sign.help("The sign of the exponent of the type 2 to invert [default: -1]")))]
pub struct Arguments {
    /// Coordinates in radians, of period 2π: (M, d), (d, M), or (M,) in 1D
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

    /// The most iterations
    #[arg(long, value_name = "N", default_value = "100", value_parser = options::count)]
    max_iterations: usize,

    /// The relative residual at which to stop [default: ten times --tol]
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
    let values = Array::read(&arguments.values)?;
    in_precision!(values.precision(), invert(arguments, &values))
}

fn invert<T: Float>(arguments: &Arguments, values: &Array) -> Result<()> {
    let Arguments { modes, conventions, .. } = arguments;
    let destination = arguments.delivery.check()?;
    let mut problem = Problem::<T>::from_files(
        Kind::Type1,
        (&Array::read(&arguments.points)?, values),
        Some(modes),
        *conventions,
    )?;
    let at_once = problem.vectors().clamp(1, VECTORS_AT_ONCE);
    let maps = arguments
        .maps
        .as_deref()
        .map(|path| read_maps(&Array::read(path)?, values, &mut problem))
        .transpose()?;
    let (cloud, shape, device) = (&problem.cloud, problem.output_shape(), arguments.hardware.open()?);

    let start = Instant::now();
    let settings =
        Plan::builder(&modes.0).tolerance(arguments.accuracy.tol).device(&device).max_batch(at_once);
    let settings = settings.sign(conventions.plan_sign(Kind::Type2)).order(conventions.mode_order());
    let info = settings.estimate(cloud.count())?;
    let weights = match &arguments.weights {
        Some(path) => Some(cloud.weights(&Array::read(path)?)?),
        None => arguments.density.then(|| density(cloud, modes, &device)).transpose()?,
    };
    let mut builder =
        LeastSquares::builder(&settings).damping(arguments.damping).max_iterations(arguments.max_iterations);
    builder = weights.iter().fold(builder, |builder, weights| builder.weights(weights));
    builder = maps.iter().fold(builder, |builder, maps| builder.maps(Weights::complex(maps)));
    builder = arguments.residual.into_iter().fold(builder, |builder, residual| builder.residual(residual));
    let mut solver = builder.build(cloud.points()).map_err(|error| match (&arguments.weights, &error) {
        (Some(path), Error::InvalidWeight { .. }) => {
            anyhow::Error::new(error).context(path.display().to_string())
        }
        _ => cloud.blame(error),
    })?;
    let mut result = zeros(&shape)?;
    let progress = (!arguments.delivery.quiet).then_some(arguments.max_iterations);
    let report = solve(&mut solver, &problem.input, &mut result, progress)
        .with_context(|| values.path.display().to_string())?;

    let picture = || draw::modes(&result, &modes.0, conventions.mode_order());
    destination.deliver((&shape, &result), picture, (&info, start.elapsed()), &arguments.values)?;
    let SolveReport { iterations, residual, converged, .. } = report;
    if !converged {
        eprintln!(
            "warning: not converged: the residual is {residual:.1e} after {iterations} iterations; \
             try --density, --damping or more --max-iterations"
        );
    } else if !arguments.delivery.quiet {
        eprintln!("converged: the residual is {residual:.1e} after {iterations} iterations");
    }
    Ok(())
}

/// Takes the coils' axis out of the problem's batch.
fn read_maps<T: Float>(maps: &Array, values: &Array, problem: &mut Problem<T>) -> Result<Vec<Complex<T>>> {
    let needed = [&Vec::from_iter(problem.batch.pop())[..], &problem.modes.0].concat();
    ensure!(
        maps.shape == needed,
        "{maps} does not fit: --modes {} and {values} need maps of shape {}",
        problem.modes,
        tuple(&needed)
    );
    let elements = maps.complex::<T>()?;
    ensure!(elements.iter().all(|z| widen(z).is_finite()), "{maps} holds NaN or infinity");
    Ok(elements)
}

pub fn density<T: Float>(cloud: &Cloud, modes: &Shape, device: &Device) -> Result<Vec<T>> {
    let mut weights = zeros(&[cloud.count()])?;
    let settings = DensityCompensation::new(&modes.0).device(device);
    settings.compute(cloud.points(), &mut weights).map_err(|error| cloud.blame(error))?;
    Ok(weights)
}

/// With a progress bar up to this many iterations, if that is given.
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
