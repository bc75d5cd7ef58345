//! Plots with axes.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::image::encode_png;
use crate::memory::check_room;

const SIZE: (u32, u32) = (1000, 600);
const LEGEND_STEP: u32 = 24;
const FONT: &str = "sans-serif";
const COLOURS: [RGBColor; 6] = [
    RGBColor(31, 111, 178),
    RGBColor(224, 138, 30),
    RGBColor(63, 155, 87),
    RGBColor(196, 62, 62),
    RGBColor(131, 92, 178),
    RGBColor(90, 90, 90),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Png,
    Svg,
}

impl Format {
    pub fn ending(self) -> &'static str {
        if self == Self::Svg { "svg" } else { "png" }
    }

    pub fn of(path: &Path) -> Self {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            Self::Svg
        } else {
            Self::Png
        }
    }
}

/// Lines on logarithmic axes.
pub struct Chart {
    pub title: String,
    pub x_label: &'static str,
    pub y_label: &'static str,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    /// Series of one group share a colour.
    pub group: usize,
    pub mark: Mark,
    pub points: Vec<(f64, f64)>,
}

#[derive(Clone, Copy)]
pub enum Mark {
    Dot,
    Ring,
    Cross,
}

impl Mark {
    fn draw<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, Shift>,
        place: (i32, i32),
        colour: RGBColor,
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        match self {
            Self::Dot => area.draw(&Circle::new(place, 5, colour.filled())),
            Self::Ring => area.draw(&Circle::new(place, 5, colour)),
            Self::Cross => area.draw(&Cross::new(place, 5, colour)),
        }
    }
}

impl Chart {
    pub fn render(&self, format: Format) -> Result<Vec<u8>> {
        let size = (SIZE.0, SIZE.1.max(80 + LEGEND_STEP * self.series.len() as u32));
        if format == Format::Png {
            return bitmap(size, |area| self.draw(area));
        }
        load_font()?;
        let mut text = String::new();
        self.draw(&SVGBackend::with_string(&mut text, size).into_drawing_area())?;
        Ok(text.into_bytes())
    }

    fn draw<B: DrawingBackend>(&self, area: &DrawingArea<B, Shift>) -> Result<()> {
        self.try_draw(area).map_err(|error| anyhow!("cannot draw the chart: {error}"))
    }

    fn try_draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        let longest = self.series.iter().map(|series| series.name.chars().count()).max().unwrap_or(0);
        let legend_width = (40 + 7 * longest as u32).min(SIZE.0 / 2);
        area.fill(&WHITE)?;
        let (plot, legend) = area
            .margin(12, 0, 0, 0)
            .titled(&self.title, (FONT, 22))?
            .split_horizontally(SIZE.0 - legend_width);
        let decades = |value: fn(&(f64, f64)) -> f64| {
            let powers = span(
                self.series.iter().flat_map(|series| &series.points).map(|point| value(point).log10()),
                0.2,
            );
            (10f64.powf(powers.start)..10f64.powf(powers.end)).log_scale()
        };
        let mut chart =
            frame(&plot).build_cartesian_2d(decades(|point| point.0), decades(|point| point.1))?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(self.x_label)
            .y_desc(self.y_label)
            .label_style((FONT, 17))
            .light_line_style(BLACK.mix(0.04));
        mesh.x_label_formatter(&|x| format!("{x:.0e}")).y_label_formatter(&label).draw()?;
        for (index, series) in self.series.iter().enumerate() {
            let colour = COLOURS[series.group % COLOURS.len()];
            chart.draw_series(LineSeries::new(series.points.iter().copied(), colour.stroke_width(2)))?;
            for point in &series.points {
                series.mark.draw(area, chart.backend_coord(point), colour)?;
            }
            let y = 30 + LEGEND_STEP as i32 * index as i32;
            series.mark.draw(&legend, (8, y), colour)?;
            legend.draw(&Text::new(series.name.as_str(), (22, y - 6), (FONT, 17)))?;
        }
        area.present()
    }
}

/// A PNG of magnitudes over one variable.
pub fn curve(x_label: &str, points: impl Iterator<Item = (f64, f64)> + Clone) -> Result<Vec<u8>> {
    let points = outline(points.filter(|point| point.1.is_finite()));
    bitmap(SIZE, |area| {
        let (across, up) = (span(points.iter().map(|p| p.0), 0.0), span(points.iter().map(|p| p.1), 0.0));
        let mut chart = frame(area).build_cartesian_2d(across, 0.0..up.end)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(x_label).y_desc("magnitude").label_style((FONT, 17)).max_light_lines(0);
        mesh.x_label_formatter(&label).y_label_formatter(&label).draw()?;
        chart.draw_series(LineSeries::new(points.iter().copied(), COLOURS[0]))?;
        Ok(())
    })
}

/// The lowest and the highest point in each strip, from left to right. A strip is narrower than a pixel.
fn outline(points: impl Iterator<Item = (f64, f64)> + Clone) -> Vec<(f64, f64)> {
    const STRIPS: usize = 4 * SIZE.0 as usize;
    let Range { start, end } = span(points.clone().map(|point| point.0), 0.0);
    let mut strips = vec![None; STRIPS];
    for point in points {
        let strip = ((point.0 - start) / (end - start) * STRIPS as f64) as usize;
        match strips[strip.min(STRIPS - 1)].get_or_insert([point; 2]) {
            [lowest, _] if point.1 < lowest.1 => *lowest = point,
            [_, highest] if point.1 > highest.1 => *highest = point,
            _ => {}
        }
    }
    strips.into_iter().flatten().flatten().sorted_by(|a, b| a.0.total_cmp(&b.0)).dedup().collect()
}

/// A PNG of points, coloured by the logarithm of their magnitudes over the top four decades.
pub fn scatter(last_axis: usize, across: &[f64], up: &[f64], magnitudes: &[f64]) -> Result<Vec<u8>> {
    const DECADES: f64 = 4.0;
    let top = magnitudes.iter().copied().filter(|x| x.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
    let bottom = magnitudes.iter().copied().fold(top, f64::min).max(top * 10f64.powf(-DECADES));
    let shade = |magnitude: f64| match (magnitude / bottom).ln() / (top / bottom).ln() {
        level if level > 0.0 => level.min(1.0),
        _ => 0.0,
    };
    let radius = (200.0 / (magnitudes.len() as f64).sqrt()).clamp(1.0, 5.0) as u32;
    bitmap((800, 800), |area| {
        let title = format!("magnitude on a log scale, from {bottom:.1e} (dark) to {top:.1e} (yellow)");
        let ranges = [across, up].map(|axis| span(axis.iter().copied(), 0.0));
        let mut chart = frame(area)
            .caption(title, (FONT, 20))
            .build_cartesian_2d(ranges[0].clone(), ranges[1].clone())?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(format!("axis {last_axis}"))
            .y_desc(format!("axis {}", last_axis - 1))
            .label_style((FONT, 17));
        mesh.disable_mesh().x_label_formatter(&label).y_label_formatter(&label).draw()?;
        let dot = |j: usize| {
            Circle::new((across[j], up[j]), radius, ViridisRGB::get_color(shade(magnitudes[j])).filled())
        };
        chart.draw_series((0..magnitudes.len()).map(dot))?;
        Ok(())
    })
}

fn bitmap(
    size: (u32, u32),
    draw: impl FnOnce(&DrawingArea<BitMapBackend, Shift>) -> Result<()>,
) -> Result<Vec<u8>> {
    load_font()?;
    let area = (size.0 * size.1) as usize;
    // The picture takes three bytes for each pixel, and drawing and encoding it take more.
    check_room(8 * area)?;
    let mut pixels = vec![u8::MAX; 3 * area];
    draw(&BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area())?;
    encode_png(size, png::ColorType::Rgb, &pixels)
}

fn load_font() -> Result<()> {
    plotters::style::register_font(FONT, FontStyle::Normal, epaint_default_fonts::UBUNTU_LIGHT)
        .map_err(|_| anyhow!("cannot load the built-in font"))
}

fn frame<'a, 'b, B: DrawingBackend>(area: &'a DrawingArea<B, Shift>) -> ChartBuilder<'a, 'b, B> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(20).x_label_area_size(50).y_label_area_size(75);
    builder
}

/// A range round the values that is finite and never empty.
fn span(values: impl Iterator<Item = f64>, least_margin: f64) -> Range<f64> {
    const LARGEST: f64 = 1e300;
    let (low, high) = values.fold((LARGEST, -LARGEST), |(low, high), x| (low.min(x), high.max(x)));
    let (low, high) = if low <= high { (low.max(-LARGEST), high.min(LARGEST)) } else { (0.0, 0.0) };
    let margin = (0.03 * (high - low)).max(1e-6 * high.abs()).max(least_margin);
    let margin = if margin > 1.0 / LARGEST { margin } else { 1.0 };
    low - margin..high + margin
}

fn label(value: &f64) -> String {
    match value.abs() {
        0.0 | 1e-3..1e6 => format!("{value:.6}").trim_end_matches('0').trim_end_matches('.').into(),
        _ => format!("{value:.1e}"),
    }
}
