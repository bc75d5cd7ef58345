//! `nufft compare`.

use std::path::{Path, PathBuf};

use anstream::println;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use rustnufft::Device;
use rustnufft_oracle::relative_error;

use crate::files::Array;
use crate::options::{self, Accuracy, Conventions, DeviceName, Hardware, Kind, Shape};
use crate::precision::{Float, in_precision, widen_all};
use crate::problem::{Problem, Timing};
use crate::synthetic::Recipe;
use crate::text::{error_against, milliseconds, significant, table, width};

const REPEATS: usize = 5;

#[derive(Args)]
pub struct Arguments {
    /// Which transform
    #[arg(long = "type", value_enum, default_value_t = Kind::Type1)]
    kind: Kind,

    /// A file of coordinates, or a number of random points
    #[arg(long, value_name = "P.npy|M", default_value = "1e6")]
    points: PathBuf,

    /// The file to transform, with a file of points
    #[arg(long, value_name = "V.npy")]
    values: Option<PathBuf>,

    /// Modes along each axis [default for random data: 512x512]
    #[arg(long, value_name = "N1xN2")]
    modes: Option<Shape>,

    #[command(flatten)]
    accuracy: Accuracy,

    #[command(flatten)]
    conventions: Conventions,

    #[command(flatten)]
    hardware: Hardware,

    #[command(flatten)]
    recipe: Recipe,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    match (options::count(&arguments.points.to_string_lossy()), &arguments.values) {
        (Ok(count), None) => {
            in_precision!(
                arguments.recipe.precision(arguments.accuracy.tol),
                of_random_data(arguments, count)
            )
        }
        (Ok(_), Some(_)) => bail!("--values needs a file of points: add --points P.npy"),
        (Err(_), values) => {
            let values = values
                .as_deref()
                .context("--points is no positive number, so it is a file, which needs --values")?;
            ensure!(
                !arguments.recipe.is_given(),
                "--layout, --precision and --batch are for random data, not files"
            );
            let values = Array::read(values)?;
            in_precision!(values.precision(), of_files(arguments, &arguments.points, &values))
        }
    }
}

fn of_random_data<T: Float>(arguments: &Arguments, count: usize) -> Result<()> {
    let modes = arguments.modes.clone().unwrap_or(Shape(vec![512, 512]));
    let problem = arguments.recipe.problem::<T>(arguments.kind, &modes, count)?;
    compare(arguments, &Problem { conventions: arguments.conventions, ..problem })
}

fn of_files<T: Float>(arguments: &Arguments, points: &Path, values: &Array) -> Result<()> {
    let arrays = (&Array::read(points)?, values);
    compare(
        arguments,
        &Problem::<T>::from_files(arguments.kind, arrays, arguments.modes.as_ref(), arguments.conventions)?,
    )
}

fn compare<T: Float>(arguments: &Arguments, problem: &Problem<T>) -> Result<()> {
    let gpu = match arguments.hardware.device {
        DeviceName::Cuda(ordinal) => Ok(Device::cuda(ordinal)?),
        DeviceName::Auto => Some(Device::best())
            .filter(|best| best.cuda_ordinal().is_some())
            .map_or_else(|| Device::cuda(0).map_err(|error| error.to_string()), Ok),
        DeviceName::Cpu => Err("--device is cpu".into()),
    };
    let devices: Vec<_> = [arguments.hardware.cpu()?].into_iter().chain(gpu.clone()).collect();
    let time = |device| problem.time(device, arguments.accuracy.tol, REPEATS);
    let timings = devices.iter().map(time).collect::<Result<Vec<_>>>()?;
    let reference = problem.reference();

    let (kind, points, vectors) = (problem.kind as u8, problem.cloud.count(), problem.vectors());
    let (modes, precision, tolerance) = (&problem.modes, T::KIND.name(), arguments.accuracy.tol);
    println!(
        "type {kind}, {modes} modes, {points} points, batch {vectors}, {precision}, tolerance {tolerance:e}"
    );
    devices.iter().for_each(|device| println!("{device}: {}", device.description()));
    let row = |timing: &Timing<T>| {
        [
            timing.info.device.clone(),
            width(&timing.info),
            Shape(timing.info.grid.clone()).to_string(),
            milliseconds(timing.set_points),
            milliseconds(timing.execute),
            error_against(reference.error(&timing.output), tolerance),
        ]
    };
    println!(
        "\n{}\n",
        table(["device", "width", "grid", "points ms", "execute ms", "error"], timings.iter().map(row))
    );
    println!(
        "Times have the data on the device. Errors are against a direct sum of {} outputs.",
        reference.outputs()
    );
    if let [cpu, gpu] = &timings[..] {
        let difference = relative_error(&widen_all(&gpu.output), &widen_all(&cpu.output));
        println!("Relative difference between the devices, over the whole output: {difference:.1e}");
        println!(
            "The GPU runs at {}x the CPU's speed.",
            significant(cpu.execute.div_duration_f64(gpu.execute))
        );
    }
    if let Err(reason) = gpu {
        println!("Only the CPU ran, because {reason}.");
    }
    Ok(())
}
