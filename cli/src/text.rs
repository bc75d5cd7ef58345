//! Numbers and tables for people.

use std::time::Duration;

/// Three significant digits.
pub fn significant(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

pub fn milliseconds(time: Duration) -> String {
    significant(1e3 * time.as_secs_f64())
}

/// As NumPy prints a shape.
pub fn tuple(shape: &[usize]) -> String {
    let axes: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", axes.join(", "), if shape.len() == 1 { "," } else { "" })
}

pub fn error_against(error: f64, tolerance: f64) -> String {
    format!("{error:.1e}{}", if error <= tolerance { "" } else { " (over)" })
}

/// The first column is aligned left, and the others right.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header = header.iter().map(|&name| name.into()).collect();
    let rows: Vec<_> = std::iter::once(header).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let rest = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}"));
        format!("{:<1$}{2}", row[0], widths[0], rest.collect::<String>())
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The kernel's width, which a direct sum lacks.
pub fn width(info: &rustnufft::PlanInfo) -> String {
    if info.width == 0 { "direct".into() } else { info.width.to_string() }
}
