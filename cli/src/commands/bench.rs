//! `nufft bench`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anstream::{eprintln, println};
use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rustnufft::{Device, PlanInfo, StageTimes};
use serde_json::{Value, json};

use crate::draw::{Chart, Format, Series};
use crate::files::{self, Output};
use crate::options::{self, Hardware, Kind, Shape};
use crate::precision::{Float, Precision, in_precision};
use crate::problem::Timing;
use crate::synthetic::Recipe;
use crate::text::{error_against, milliseconds, significant, table, width};

#[derive(Args)]
pub struct Arguments {
    /// Shapes of modes, separated by commas
    #[arg(long, value_name = "N1xN2", value_delimiter = ',', default_value = "65536,256x256,48x48x48")]
    modes: Vec<Shape>,

    /// Numbers of points, separated by commas [default: 2e5 on a CPU, 2e6 on a GPU]
    #[arg(long, value_name = "M", value_delimiter = ',', value_parser = options::count)]
    points: Vec<usize>,

    /// Tolerances, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "1e-2,1e-4,1e-6", value_parser = options::tolerance)]
    tol: Vec<f64>,

    /// Which transforms
    #[arg(long = "type", value_name = "TYPE", value_enum, value_delimiter = ',', default_value = "1,2")]
    kinds: Vec<Kind>,

    /// Timed runs of each row, whose median is shown
    #[arg(long, value_name = "N", default_value = "5", value_parser = options::count)]
    repeats: usize,

    #[command(flatten)]
    hardware: Hardware,

    /// Write JSON to this file, or with no file, print it in place of the table
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,

    /// Draw speed against tolerance, as PNG or SVG
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "nufft-bench.png")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    recipe: Recipe,
}

/// The data that some rows share.
#[derive(Clone, Copy, PartialEq)]
struct Case<'a> {
    modes: &'a Shape,
    points: usize,
    kind: Kind,
}

struct Row<'a> {
    case: Case<'a>,
    tolerance: f64,
    precision: Precision,
    vectors: usize,
    info: PlanInfo,
    set_points: Duration,
    execute: Duration,
    stages: StageTimes,
    error: f64,
}

struct Bench<'a> {
    arguments: &'a Arguments,
    device: Device,
    progress: ProgressBar,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let json_file = arguments.json.as_ref().filter(|path| *path != Path::new("-"));
    let (json_file, plot) =
        (Output::check_optional(json_file)?, Output::check_optional(arguments.plot.as_ref())?);
    let device = arguments.hardware.open()?;
    let default_points = [if device.cuda_ordinal().is_some() { 2_000_000 } else { 200_000 }];
    let counts = if arguments.points.is_empty() { &default_points[..] } else { &arguments.points };
    let sizes = arguments.modes.iter().flat_map(|modes| counts.iter().map(move |&points| (modes, points)));
    let cases: Vec<_> = sizes
        .flat_map(|(modes, points)| arguments.kinds.iter().map(move |&kind| Case { modes, points, kind }))
        .collect();

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let progress = ProgressBar::new((cases.len() * arguments.tol.len()) as u64).with_style(style);
    let bench = Bench { arguments, device, progress: progress.with_finish(ProgressFinish::AndClear) };
    let mut rows = Vec::new();
    for &case in &cases {
        let precision = |tolerance: &f64| arguments.recipe.precision(*tolerance);
        for tolerances in arguments.tol.chunk_by(|a, b| precision(a) == precision(b)) {
            rows.extend(in_precision!(precision(&tolerances[0]), measure(&bench, case, tolerances))?);
        }
    }
    bench.progress.finish_and_clear();

    let (device, layout) = (&bench.device, arguments.recipe.layout_name());
    let title = format!("{device}: {}, {layout} points", device.description());
    let rows_json: Vec<_> = rows.iter().map(Row::json).collect();
    let json = json!({"device": device.to_string(), "hardware": device.description(), "layout": layout, "rows": rows_json});
    if arguments.json.is_some() && json_file.is_none() {
        println!("{json:#}");
    } else {
        println!("{title}, batch {}. Times are in ms, with the data on the device.\n", rows[0].vectors);
        println!("{}", table(HEADER, rows.iter().map(Row::cells)));
    }
    let mut written =
        Vec::from_iter(json_file.as_ref().map(|file| (file, format!("{json:#}\n").into_bytes())));
    if let Some(plot) = &plot {
        written.push((
            plot,
            chart(title, &cases, &rows, arguments.kinds.len()).render(Format::of(plot.path()))?,
        ));
    }
    files::write_all(&written)?;
    written.iter().for_each(|(output, _)| eprintln!("wrote {}", output.path().display()));
    Ok(())
}

fn measure<'a, T: Float>(bench: &Bench, case: Case<'a>, tolerances: &[f64]) -> Result<Vec<Row<'a>>> {
    bench.progress.set_message(case.name());
    let problem = bench.arguments.recipe.problem::<T>(case.kind, case.modes, case.points)?;
    // Made after the first plan, which refuses a size that is out of reach far sooner.
    let mut reference = None;
    let row = |&tolerance: &f64| {
        let Timing { info, set_points, execute, stages, output } =
            problem.time(&bench.device, tolerance, bench.arguments.repeats)?;
        let error = reference.get_or_insert_with(|| problem.reference()).error(&output);
        bench.progress.inc(1);
        Ok(Row {
            case,
            tolerance,
            precision: T::KIND,
            vectors: problem.vectors(),
            info,
            set_points,
            execute,
            stages,
            error,
        })
    };
    tolerances.iter().map(row).collect()
}

fn chart(title: String, cases: &[Case], rows: &[Row], kinds: usize) -> Chart {
    let series = |(index, case): (usize, &Case)| {
        let own = rows.iter().filter(|row| row.case == *case);
        let mut points: Vec<_> = own.map(|row| (row.tolerance, 1e-6 * row.points_per_second())).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Series { name: case.name(), group: index / kinds, points }
    };
    let series = cases.iter().enumerate().map(series).collect();
    Chart { title, x_label: "tolerance", y_label: "million points per second", series }
}

impl Case<'_> {
    fn name(&self) -> String {
        format!("{}, {:e} points, type {}", self.modes, self.points, self.kind as u8)
    }
}

const HEADER: [&str; 12] = [
    "modes",
    "points",
    "type",
    "tol",
    "in",
    "width",
    "set points",
    "spread/interp",
    "FFT",
    "execute",
    "Mpoints/s",
    "error",
];

impl Row<'_> {
    fn points_per_second(&self) -> f64 {
        self.case.points as f64 * self.vectors as f64 / self.execute.as_secs_f64()
    }

    fn cells(&self) -> [String; HEADER.len()] {
        [
            self.case.modes.to_string(),
            self.case.points.to_string(),
            (self.case.kind as u8).to_string(),
            format!("{:e}", self.tolerance),
            self.precision.name().into(),
            width(&self.info),
            milliseconds(self.set_points),
            milliseconds(self.stages.gridding),
            milliseconds(self.stages.fourier),
            milliseconds(self.execute),
            significant(1e-6 * self.points_per_second()),
            error_against(self.error, self.tolerance),
        ]
    }

    fn json(&self) -> Value {
        json!({
            "type": self.case.kind as u8,
            "modes": self.case.modes.0,
            "points": self.case.points,
            "batch": self.vectors,
            "precision": self.precision.name(),
            "tolerance": self.tolerance,
            "width": self.info.width,
            "grid": self.info.grid,
            "method": self.info.method,
            "bytes": self.info.bytes,
            "seconds": {
                "set_points": self.set_points.as_secs_f64(),
                "gridding": self.stages.gridding.as_secs_f64(),
                "fourier": self.stages.fourier.as_secs_f64(),
                "execute": self.execute.as_secs_f64(),
            },
            "points_per_second": self.points_per_second(),
            "error": self.error,
        })
    }
}
