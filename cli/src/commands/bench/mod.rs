//! `nufft bench`.

mod baseline;
mod case;
mod floor;
mod row;
mod show;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use self::baseline::Baseline;
use self::case::{Sweep, Target};
use self::row::Row;
use crate::draw::Format;
use crate::files::{self, Output};
use crate::options;
use crate::report::JsonOption;

#[derive(Args)]
pub struct Arguments {
    /// Timed runs of each row, whose median is shown
    #[arg(long, value_name = "N", default_value = "5", value_parser = options::count)]
    repeats: usize,

    #[command(flatten)]
    json: JsonOption,

    /// The JSON of an earlier run, to show each row's speed-up since, and whether it is within the spread of the repeats
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Draw speed against tolerance, as PNG or SVG
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "nufft-bench.png")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    sweep: Sweep,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { repeats, sweep, .. } = arguments;
    let report = arguments.json.check("bench")?;
    let format = arguments.plot.as_deref().map_or(Format::Png, Format::of);
    let plot = Output::check_optional(arguments.plot.as_ref(), format.ending())?;
    let baseline = arguments.baseline.as_deref().map(Baseline::read).transpose()?;
    let targets = sweep.targets()?;
    let sources = sweep.sources(&targets)?;
    files::review(&[report.file.as_ref(), plot.as_ref()])?;

    let workloads = sweep.workloads(&sources)?;
    let variants = sweep.variants(&targets);
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let progress = ProgressBar::new((workloads.len() * variants.len()) as u64).with_style(style);
    let progress = progress.with_finish(ProgressFinish::AndClear);
    let mut rows = Vec::new();
    for &workload in &workloads {
        progress.set_message(format!("{}, type {}", workload.modes, workload.kind as u8));
        rows.extend(row::measure(workload, &variants, *repeats).inspect(|_| progress.inc(1)));
    }
    progress.finish_and_clear();
    baseline.iter().for_each(|baseline| baseline.fill_in(&mut rows));

    let findings = json!({
        "device": targets[0].device.to_string(),
        "hardware": targets[0].device.description(),
        "layout": sources[0].name(),
        "devices": targets.iter().map(Target::json).collect::<Vec<_>>(),
        "repeats": repeats,
        "rows": rows.iter().map(Row::json).collect::<Vec<_>>(),
    });
    let picture = plot.as_ref().map(|plot| anyhow::Ok((plot, show::chart(&targets, &rows).render(format)?)));
    let text = show::text(&targets, &rows, baseline.is_some());
    report.deliver(&text, findings, Vec::from_iter(picture.transpose()?))?;

    let failures = show::failures(&rows);
    ensure!(failures.is_empty(), "{} of {} rows failed\n{}", failures.len(), rows.len(), failures.join("\n"));
    Ok(())
}
