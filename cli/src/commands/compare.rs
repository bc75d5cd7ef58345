//! `nufft compare`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use rustnufft::Device;
use rustnufft_oracle::relative_error;
use serde_json::json;

use crate::arithmetic::Arithmetic;
use crate::files::{self, Array};
use crate::geometry::{Geometry, Transform};
use crate::inputs::{Inputs, Others};
use crate::options::{self, Accuracy, Conventions, DeviceName, Hardware, Kind, Shape};
use crate::outline::Outline;
use crate::precision::{Float, Precision, in_precision, widen_all};
use crate::problem::{Problem, Request};
use crate::reference::Reference;
use crate::report::{JsonOption, Report, merged};
use crate::synthetic::{self, Layout};
use crate::text::{error_against, milliseconds, significant, table, width};
use crate::timing::Timing;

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

    /// Type 3's frequencies, with files of points and values
    #[arg(long, value_name = "S.npy", requires = "values")]
    targets: Option<PathBuf>,

    /// Modes along each axis, or the range of random targets [default for random data: 512x512]
    #[arg(long, value_name = "N1xN2", conflicts_with = "targets")]
    modes: Option<Shape>,

    #[command(flatten)]
    accuracy: Accuracy,

    #[command(flatten)]
    conventions: Conventions,

    #[command(flatten)]
    hardware: Hardware,

    #[command(flatten)]
    json: JsonOption,

    #[command(flatten)]
    recipe: Recipe,
}

#[derive(Args)]
#[command(next_help_heading = "Random data")]
struct Recipe {
    /// Where the points lie [default: uniform]
    #[arg(long, value_enum)]
    layout: Option<Layout>,

    /// [default: f32, or f64 for a tolerance below 1e-6]
    #[arg(long, value_enum)]
    precision: Option<Precision>,

    /// Vectors in each transform [default: 1]
    #[arg(long, value_name = "N", value_parser = options::count)]
    batch: Option<usize>,
}

struct Data {
    geometry: Geometry,
    arithmetic: Arithmetic,
    /// The values from a file, or `None` for random ones.
    values: Option<Array>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let report = arguments.json.check("compare")?;
    let data = match (options::count(&arguments.points.to_string_lossy()), &arguments.values) {
        (Ok(count), None) => random_data(arguments, count)?,
        (Ok(_), Some(_)) => bail!("--values needs a file of points: add --points P.npy"),
        (Err(_), _) => read_files(arguments)?,
    };
    files::review(&[report.file.as_ref()])?;
    in_precision!(data.arithmetic.working, compare(arguments, &data, &report))
}

fn random_data(arguments: &Arguments, count: usize) -> Result<Data> {
    let Recipe { layout, precision, batch } = &arguments.recipe;
    let tolerance = arguments.accuracy.tol;
    let arithmetic =
        Arithmetic::new(precision.unwrap_or(Arithmetic::usual_precision(tolerance)), tolerance, 0.0)?;
    let modes = arguments.modes.clone().unwrap_or(Shape(vec![512, 512]));
    let cloud = layout.unwrap_or_default().points(&modes, count)?;
    let geometry = synthetic::geometry(arguments.kind, &modes, cloud, batch.unwrap_or(1))?;
    let geometry = Geometry { conventions: arguments.conventions, ..geometry };
    Ok(Data { geometry, arithmetic, values: None })
}

fn read_files(arguments: &Arguments) -> Result<Data> {
    let &Arguments { kind, conventions, ref recipe, .. } = arguments;
    let values = arguments.values.as_deref();
    let values = values.context("--points is no positive number, so it is a file, which needs --values")?;
    ensure!(
        recipe.layout.is_none() && recipe.precision.is_none() && recipe.batch.is_none(),
        "--layout, --precision and --batch are for random data, not files"
    );
    let others = Others { targets: arguments.targets.as_ref(), ..Others::default() };
    let mut inputs = Inputs::read(kind, &arguments.points, values, others)?;
    inputs.settings().try_for_each(Array::check_single)?;
    let outline = Outline::fit(kind, &mut inputs, arguments.modes.as_ref(), conventions)?;
    let geometry = outline.read(&inputs)?;
    let values = inputs.values;
    let tolerance = arguments.accuracy.tol;
    let drift = geometry.drift(tolerance)?;
    let arithmetic = Arithmetic::for_files(values.precision(), (&values, &[]), 0.0, tolerance, drift)?;
    Ok(Data { geometry, arithmetic, values: Some(values) })
}

fn compare<T: Float>(arguments: &Arguments, data: &Data, report: &Report) -> Result<()> {
    let Data { geometry, arithmetic, .. } = data;
    let tolerance = arguments.accuracy.tol;
    let problem = match &data.values {
        Some(values) => Problem::<T>::new(geometry, values.complex()?, Default::default()),
        None => synthetic::problem(geometry, Default::default())?,
    };
    let gpu = gpu(arguments.hardware.device)?;
    let devices: Vec<_> = [arguments.hardware.cpu()?].into_iter().chain(gpu.clone()).collect();
    let mut timings = Vec::new();
    let mut outputs = Vec::new();
    for device in &devices {
        let (timing, mut output) = Timing::of(&problem, Request::new(device, arithmetic.tolerance), REPEATS)?;
        arithmetic.round(&mut output)?;
        timings.push(timing);
        outputs.push(output);
    }
    let reference = Reference::of(&problem)?;
    let errors: Vec<_> = outputs.iter().map(|output| reference.error(output)).collect();
    let difference = match &outputs[..] {
        [cpu, gpu] => Some(relative_error(&widen_all(gpu)?, &widen_all(cpu)?)),
        _ => None,
    };
    let speed_up = timings.get(1).map(|gpu| timings[0].execute.median.div_duration_f64(gpu.execute.median));

    let kind = geometry.kind() as u8;
    let points = geometry.cloud.count();
    let vectors = geometry.vectors();
    let (frequencies, frequencies_json) = match &geometry.transform {
        Transform::Type1(modes) | Transform::Type2(modes) => {
            let modes = arguments.modes.as_ref().unwrap_or(modes);
            (format!("{modes} modes"), json!({"modes": modes.0}))
        }
        Transform::Type3(targets) => {
            (format!("{} targets", targets.count()), json!({"targets": targets.count()}))
        }
    };
    let precision = arithmetic.name();
    let mut lines = vec![format!(
        "type {kind}, {frequencies}, {points} points, batch {vectors}, {precision}, tolerance {tolerance:e}"
    )];
    lines.extend(devices.iter().map(|device| format!("{device}: {}", device.description())));
    let rows = timings.iter().zip(&errors).map(|(timing, &error)| cells(timing, error, tolerance));
    lines.push(format!("\n{}\n", table(&HEADER, rows)));
    let sampled = reference.outputs();
    lines.push(format!(
        "Times have the data on the device. Errors are against a direct sum of {sampled} outputs."
    ));
    lines.extend(
        difference
            .map(|x| format!("Relative difference between the devices, over the whole output: {x:.1e}")),
    );
    lines.extend(speed_up.map(|ratio| format!("The GPU runs at {}x the CPU's speed.", significant(ratio))));
    lines.extend(gpu.as_ref().err().map(|reason| format!("Only the CPU ran, because {reason}.")));

    let rows = devices.iter().zip(&timings).zip(errors).map(|((device, timing), error)| {
        merged(
            timing.json(),
            json!({"device": device.to_string(), "hardware": device.description(), "error": error}),
        )
    });
    let findings = json!({
        "type": kind,
        "points": points,
        "batch": vectors,
        "precision": arithmetic.stored.name(),
        "computed_in": arithmetic.working.name(),
        "tolerance": tolerance,
        "repeats": REPEATS,
        "rows": rows.collect::<Vec<_>>(),
        "difference": difference,
        "speed_up": speed_up,
        "no_gpu_because": gpu.err(),
    });
    report.deliver(&lines.join("\n"), merged(findings, frequencies_json), Vec::new())
}

/// The GPU, or the reason why there is none. A missing GPU is an error only if it was asked for by name.
fn gpu(name: DeviceName) -> Result<Result<Device, String>> {
    Ok(match name {
        DeviceName::Cuda(ordinal) => Ok(Device::cuda(ordinal)?),
        DeviceName::Auto => Some(Device::best())
            .filter(|best| best.cuda_ordinal().is_some())
            .map_or_else(|| Device::cuda(0).map_err(|error| error.to_string()), Ok),
        DeviceName::Cpu => Err("--device is cpu".into()),
    })
}

const HEADER: [&str; 6] = ["device", "width", "grid", "points ms", "execute ms", "error"];

fn cells(timing: &Timing, error: f64, tolerance: f64) -> Vec<String> {
    vec![
        timing.info.device.clone(),
        width(&timing.info),
        Shape(timing.info.grid.clone()).to_string(),
        milliseconds(timing.set_points.median),
        milliseconds(timing.execute.median),
        error_against(error, tolerance),
    ]
}
