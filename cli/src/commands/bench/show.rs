//! The rows as a table and as a chart.

use itertools::Itertools;

use super::case::Target;
use super::row::{Measurement, Row};
use crate::draw::{Chart, Mark, Series};
use crate::options::Kind;
use crate::text::{error_against, milliseconds, significant, table, width};

type Setting = (&'static str, fn(&Row) -> String);

/// Each of these settings has a column if it differs between rows, and otherwise is stated once.
const SETTINGS: [Setting; 7] = [
    ("layout", |row| row.workload.source.name()),
    ("batch", |row| row.workload.batch.to_string()),
    ("real", |row| row.workload.real.name()),
    ("upsampling", |row| row.variant.upsampling.map_or("auto".into(), |factor| factor.to_string())),
    ("deterministic", |row| if row.variant.deterministic { "on" } else { "off" }.into()),
    ("device", |row| row.variant.target.device.to_string()),
    ("threads", |row| row.variant.target.threads.map_or("all".into(), |count| count.to_string())),
];
const FIGURES: [&str; 8] =
    ["width", "set points", "spread/interp", "FFT", "execute", "floor", "Mpoints/s", "error"];
const NONE: &str = "-";

pub fn text(targets: &[Target], rows: &[Row], has_baseline: bool) -> String {
    let (varying, constant) = split_settings(rows);
    let mut header = vec!["modes", "points", "type", "tol", "in"];
    header.extend(
        varying.iter().map(|(name, _)| name).chain(&FIGURES).chain(has_baseline.then_some(&"speed-up")),
    );
    let cells = |row: &Row| {
        let Row { workload, variant, outcome, .. } = row;
        let mut cells = vec![
            workload.modes.to_string(),
            workload.points.to_string(),
            (workload.kind as u8).to_string(),
            format!("{:e}", variant.tolerance),
            precision(row),
        ];
        cells.extend(varying.iter().map(|(_, value)| value(row)));
        match outcome {
            Ok(measured) => cells.extend(figures(measured, variant.tolerance)),
            Err(_) => cells.extend(FIGURES.map(|name| if name == "error" { "failed" } else { NONE }.into())),
        }
        cells.extend(has_baseline.then(|| speed_up(row)));
        cells
    };
    let devices = targets.iter().map(|target| format!("{}; peaks {}", describe(target), target.peaks.text()));
    format!(
        "{}\nTimes are in ms, with the data on the device{}.\n\n{}",
        devices.format("\n"),
        listed(&constant, &rows[0]),
        table(&header, rows.iter().map(cells))
    )
}

fn speed_up(row: &Row) -> String {
    let verdict = if row.is_within_spread() == Some(true) { " (within the spread)" } else { "" };
    row.speed_up().map_or(NONE.into(), significant) + verdict
}

fn figures(measured: &Measurement, tolerance: f64) -> [String; FIGURES.len()] {
    let timing = &measured.timing;
    [
        width(&timing.info),
        milliseconds(timing.set_points.median),
        milliseconds(timing.stages.gridding),
        milliseconds(timing.stages.fourier),
        milliseconds(timing.execute.median),
        measured.floor.map_or(NONE.into(), |floor| significant(1e3 * floor.seconds)),
        significant(1e-6 * measured.points_per_second),
        error_against(measured.error, tolerance),
    ]
}

pub fn failures(rows: &[Row]) -> Vec<String> {
    let (varying, _) = split_settings(rows);
    let line = |row: &Row| {
        let failure = row.outcome.as_ref().err()?;
        let kind = row.workload.kind as u8;
        Some(format!("  {}, type {kind}, tol {:e}: {failure}", name(row, &varying), row.variant.tolerance))
    };
    rows.iter().filter_map(line).collect()
}

/// A line joins the rows that differ only in their tolerance. The types of one problem share a colour.
pub fn chart(targets: &[Target], rows: &[Row]) -> Chart {
    let (varying, _) = split_settings(rows);
    let measured: Vec<_> =
        rows.iter().filter_map(|row| Some((name(row, &varying), row, row.outcome.as_ref().ok()?))).collect();
    let mut series = Vec::new();
    for (group, problem) in measured.iter().map(|(name, ..)| name).unique().enumerate() {
        for (kind, mark) in [(Kind::Type1, Mark::Dot), (Kind::Type2, Mark::Ring), (Kind::Type3, Mark::Cross)]
        {
            let own = measured.iter().filter(|(name, row, _)| name == problem && row.workload.kind == kind);
            let points =
                own.map(|(_, row, figures)| (row.variant.tolerance, 1e-6 * figures.points_per_second));
            let points = points.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect();
            series.push(Series { name: format!("{problem}, type {}", kind as u8), group, mark, points });
        }
    }
    series.retain(|series| !series.points.is_empty());
    let layout = rows.iter().map(|row| row.workload.source.name()).all_equal_value();
    let layout = layout.map(|layout| format!(", {layout} points")).unwrap_or_default();
    let devices = targets.iter().unique_by(|target| target.device.to_string()).map(describe).join("; ");
    Chart { title: devices + &layout, x_label: "tolerance", y_label: "million points per second", series }
}

/// The settings that differ between rows, and those that do not.
fn split_settings(rows: &[Row]) -> (Vec<Setting>, Vec<Setting>) {
    SETTINGS.into_iter().partition(|(_, value)| !rows.iter().map(value).all_equal())
}

fn listed(settings: &[Setting], row: &Row) -> String {
    settings.iter().map(|(name, value)| format!(", {name} {}", value(row))).collect()
}

/// A row's name, without its type and tolerance.
fn name(row: &Row, varying: &[Setting]) -> String {
    format!(
        "{}, {:e} points, {}{}",
        row.workload.modes,
        row.workload.points,
        precision(row),
        listed(varying, row)
    )
}

fn precision(row: &Row) -> String {
    row.outcome.as_ref().map_or(row.variant.precision.name().into(), |measured| measured.arithmetic.name())
}

fn describe(target: &Target) -> String {
    format!("{}: {}", target.device, target.device.description())
}
