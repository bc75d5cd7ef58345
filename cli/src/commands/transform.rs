//! `nufft type1` and `nufft type2`.

use std::path::PathBuf;
use std::time::Instant;

use anstream::eprintln;
use anyhow::{Context, Result};
use clap::Args;
use rustnufft::{Complex, Plan, Weights};

use crate::delivery::Delivery;
use crate::draw;
use crate::files::{Array, Cloud};
use crate::options::{Accuracy, Conventions, Hardware, Kind, Shape};
use crate::precision::{Float, in_precision, narrow, widen};
use crate::problem::Problem;
use crate::text::error_against;

#[derive(Args)]
pub struct Type1 {
    #[command(flatten)]
    inputs: Inputs,

    /// Modes along each axis, slowest first, such as 256x200
    #[arg(long, value_name = "N1xN2")]
    modes: Shape,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
pub struct Type2 {
    #[command(flatten)]
    inputs: Inputs,

    /// Modes along each axis [default: the last axes of the values, one for each coordinate]
    #[arg(long, value_name = "N1xN2")]
    modes: Option<Shape>,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
struct Inputs {
    /// Coordinates in radians, of period 2π: (M, d), (d, M), or (M,) in 1D
    #[arg(long, value_name = "P.npy")]
    points: PathBuf,

    /// What to transform. Leading axes are the batch, and its type sets the precision
    #[arg(long, value_name = "V.npy")]
    values: PathBuf,

    /// One real multiplier for each point, such as a density weight: (M,)
    #[arg(long, value_name = "W.npy")]
    weights: Option<PathBuf>,
}

#[derive(Args)]
struct Settings {
    #[command(flatten)]
    accuracy: Accuracy,

    #[command(flatten)]
    conventions: Conventions,

    #[command(flatten)]
    hardware: Hardware,

    #[command(flatten)]
    delivery: Delivery,

    /// Measure the error against a direct sum of sampled outputs
    #[arg(long, conflicts_with = "quiet")]
    check: bool,
}

pub fn type1(arguments: &Type1) -> Result<()> {
    run(Kind::Type1, &arguments.inputs, Some(&arguments.modes), &arguments.settings)
}

pub fn type2(arguments: &Type2) -> Result<()> {
    run(Kind::Type2, &arguments.inputs, arguments.modes.as_ref(), &arguments.settings)
}

fn run(kind: Kind, inputs: &Inputs, modes: Option<&Shape>, settings: &Settings) -> Result<()> {
    let values = Array::read(&inputs.values)?;
    in_precision!(values.precision(), transform(kind, inputs, values, modes, settings))
}

fn transform<T: Float>(
    kind: Kind,
    inputs: &Inputs,
    values: Array,
    modes: Option<&Shape>,
    settings: &Settings,
) -> Result<()> {
    let destination = settings.delivery.check()?;
    let mut problem = Problem::<T>::from_files(
        kind,
        (&Array::read(&inputs.points)?, &values),
        modes,
        settings.conventions,
    )?;
    drop(values);
    let device = settings.hardware.open()?;

    let start = Instant::now();
    let mut plan = problem.plan(&device, settings.accuracy.tol)?;
    let weights = inputs
        .weights
        .as_deref()
        .map(|path| set_weights(&mut plan, &problem.cloud, &Array::read(path)?))
        .transpose()?;
    let result = problem.solve(&mut plan)?;
    let elapsed = start.elapsed();

    let picture = || match kind {
        Kind::Type1 => draw::modes(&result, &problem.modes.0, settings.conventions.mode_order()),
        Kind::Type2 => draw::points(&result, &problem.cloud.axes),
    };
    destination.deliver(
        (&problem.output_shape(), &result),
        picture,
        (&plan.info(), elapsed),
        &inputs.values,
    )?;
    if settings.check {
        let weights = weights.unwrap_or_default();
        if kind == Kind::Type1 {
            let weigh = |(z, &weight): (&mut Complex<T>, &f64)| *z = narrow(widen(z) * weight);
            problem.input.iter_mut().zip(weights.iter().cycle()).for_each(weigh);
        }
        let reference = problem.reference().weighted(if kind == Kind::Type2 { &weights } else { &[] });
        let error = error_against(reference.error(&result), settings.accuracy.tol);
        eprintln!("error against a direct sum of {} outputs: {error}", reference.outputs());
    }
    Ok(())
}

fn set_weights<T: Float>(plan: &mut Plan<T>, cloud: &Cloud, array: &Array) -> Result<Vec<f64>> {
    let weights = cloud.weights::<T>(array)?;
    plan.set_point_weights(Weights::real(&weights)).with_context(|| array.path.display().to_string())?;
    Ok(weights.into_iter().map(Into::into).collect())
}
