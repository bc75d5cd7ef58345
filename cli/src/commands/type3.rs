//! `nufft type3`.

use std::path::PathBuf;
use std::time::Instant;

use anstream::eprintln;
use anyhow::{Context, Result, ensure};
use clap::Args;
use rustnufft::{Complex, Error, Sign, Type3Plan};
use rustnufft_oracle::{relative_error, sample_indices, type3_at};

use crate::delivery::Delivery;
use crate::draw;
use crate::files::{Array, Cloud};
use crate::options::{self, Accuracy, Hardware};
use crate::precision::{Float, in_precision, widen, widen_all, zeros};
use crate::problem::{VECTORS_AT_ONCE, samples_to_check};
use crate::text::error_against;

#[derive(Args)]
pub struct Arguments {
    /// The sources' coordinates, of any size: (M, d), (d, M), or (M,) in 1D
    #[arg(long, value_name = "X.npy")]
    points: PathBuf,

    /// One value for each source. Leading axes are the batch, and its type sets the precision
    #[arg(long, value_name = "C.npy")]
    values: PathBuf,

    /// The targets' frequencies, in radians per unit of the sources: (K, d), (d, K), or (K,) in 1D
    #[arg(long, value_name = "S.npy")]
    targets: PathBuf,

    #[command(flatten)]
    accuracy: Accuracy,

    /// The sign of the exponent
    #[arg(long, value_name = "+1|-1", default_value = "+1", allow_hyphen_values = true, value_parser = options::sign)]
    sign: Sign,

    #[command(flatten)]
    hardware: Hardware,

    #[command(flatten)]
    delivery: Delivery,

    /// Measure the error against a direct sum of sampled outputs
    #[arg(long, conflicts_with = "quiet")]
    check: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let values = Array::read(&arguments.values)?;
    in_precision!(values.precision(), transform(arguments, &values))
}

fn transform<T: Float>(arguments: &Arguments, values: &Array) -> Result<()> {
    let destination = arguments.delivery.check()?;
    let (&count, batch) =
        values.shape.split_last().with_context(|| format!("{values} needs an axis of points"))?;
    let needed = format!("{values} needs points of shape ({count}, d), with d from 1 to 3");
    let sources = Cloud::read(&Array::read(&arguments.points)?, |m, _| m == count, &needed)?;
    let dimensions = sources.axes.len();
    let needed = format!("the points are in {dimensions}D, so the targets need the shape (K, {dimensions})");
    let targets = Cloud::read(&Array::read(&arguments.targets)?, |_, d| d == dimensions, &needed)?;
    let (input, shape) = (values.complex::<T>()?, [batch, &[targets.count()]].concat());
    let (mut result, device) = (zeros(&shape)?, arguments.hardware.open()?);

    let start = Instant::now();
    let at_once = (input.len() / count.max(1)).clamp(1, VECTORS_AT_ONCE);
    let builder =
        Type3Plan::builder(dimensions).tolerance(arguments.accuracy.tol).sign(arguments.sign).device(&device);
    let mut plan =
        builder.max_batch(at_once).build(sources.points(), targets.points()).map_err(
            |error| match error {
                Error::NonFiniteTarget { .. } => {
                    anyhow::Error::new(error).context(arguments.targets.display().to_string())
                }
                error => sources.blame(error),
            },
        )?;
    plan.forward(&input, &mut result)?;

    let picture = || draw::points(&result, &targets.axes);
    destination.deliver((&shape, &result), picture, (&plan.info(), start.elapsed()), &arguments.values)?;
    if arguments.check {
        ensure!(!result.is_empty(), "there is no output to check");
        check(arguments, [&sources, &targets], &input[..count], &result);
    }
    Ok(())
}

/// Of the first vector.
fn check<T: Float>(
    arguments: &Arguments,
    [sources, targets]: [&Cloud; 2],
    input: &[Complex<T>],
    result: &[Complex<T>],
) {
    let (input, sign) = (widen_all(input), if arguments.sign == Sign::Positive { 1 } else { -1 });
    let pair = |k: usize| {
        let target: Vec<_> = targets.axes.iter().map(|axis| axis[k]).collect();
        (widen(&result[k]), type3_at(&sources.axes, &input, &target, sign))
    };
    let indices = sample_indices(targets.count(), samples_to_check(input.len()));
    let (found, exact): (Vec<_>, Vec<_>) = indices.into_iter().map(pair).unzip();
    let error = error_against(relative_error(&found, &exact), arguments.accuracy.tol);
    eprintln!("error against a direct sum of {} outputs: {error}", found.len());
}
