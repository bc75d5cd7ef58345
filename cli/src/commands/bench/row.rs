//! One row: its settings, and what was measured or why nothing could be.

use anyhow::Result;
use serde_json::{Value, json};

use super::baseline::Earlier;
use super::case::{Variant, Workload};
use super::floor::Floor;
use crate::arithmetic::Arithmetic;
use crate::geometry::Geometry;
use crate::held::RealSides;
use crate::precision::{Float, in_precision};
use crate::problem::Request;
use crate::reference::Reference;
use crate::report::merged;
use crate::synthetic;
use crate::timing::{Times, Timing};

pub struct Row<'a> {
    pub workload: Workload<'a>,
    pub variant: Variant<'a>,
    pub outcome: Result<Measurement, String>,
    pub baseline: Option<Earlier>,
}

pub struct Measurement {
    pub arithmetic: Arithmetic,
    pub timing: Timing,
    pub floor: Option<Floor>,
    pub points_per_second: f64,
    pub error: f64,
}

/// A row for each variant, measured as it is asked for.
pub fn measure<'a>(
    workload: Workload<'a>,
    variants: &[Variant<'a>],
    repeats: usize,
) -> impl Iterator<Item = Row<'a>> {
    let explain = |error: anyhow::Error| format!("{error:#}");
    let geometry = workload.geometry().map_err(explain);
    // The direct sum is made after the first plan, which refuses a size that is out of reach far sooner.
    let mut reference = None;
    variants.iter().map(move |&variant| {
        let attempt = |geometry: &Geometry| {
            let drift = geometry.drift(variant.tolerance)?;
            let arithmetic = Arithmetic::new(variant.precision, variant.tolerance, drift)?;
            in_precision!(
                arithmetic.working,
                time((geometry, workload.real_sides()), variant, arithmetic, repeats, &mut reference)
            )
        };
        let outcome =
            geometry.as_ref().map_err(String::clone).map(attempt).and_then(|timed| timed.map_err(explain));
        Row { workload, variant, outcome, baseline: None }
    })
}

fn time<T: Float>(
    (geometry, real): (&Geometry, RealSides),
    Variant { upsampling, deterministic, target, .. }: Variant,
    arithmetic: Arithmetic,
    repeats: usize,
    reference: &mut Option<Reference>,
) -> Result<Measurement> {
    let problem = synthetic::problem::<T>(geometry, real)?;
    let request =
        Request { device: &target.device, tolerance: arithmetic.tolerance, upsampling, deterministic };
    let (timing, mut output) = Timing::of(&problem, request, repeats)?;
    arithmetic.round(&mut output)?;
    let reference = match reference {
        Some(made) => made,
        None => reference.insert(Reference::of(&problem)?),
    };
    let points = geometry.cloud.count() as f64 * geometry.vectors() as f64;
    Ok(Measurement {
        arithmetic,
        floor: target.peaks.floor(&problem, &timing.info),
        points_per_second: points / timing.execute.median.as_secs_f64(),
        error: reference.error(&output),
        timing,
    })
}

impl Row<'_> {
    /// All that makes this row the same as one of another run.
    pub fn settings(&self) -> Value {
        let Self { workload, variant, .. } = self;
        json!({
            "type": workload.kind as u8,
            "modes": workload.modes.0,
            "points": workload.points,
            "layout": workload.source.name(),
            "batch": workload.batch,
            "real": workload.real.name(),
            "precision": variant.precision.name(),
            "tolerance": variant.tolerance,
            "upsampling": variant.upsampling,
            "deterministic": variant.deterministic,
            "device": variant.target.device.to_string(),
            "threads": variant.target.threads,
        })
    }

    pub fn speed_up(&self) -> Option<f64> {
        Some(self.baseline?.median / self.outcome.as_ref().ok()?.timing.execute.median.as_secs_f64())
    }

    /// Whether the times of this run and of the earlier one overlap, so that the speed-up may be noise.
    /// `None` if either run lacks a spread, as one of a single repeat does.
    pub fn is_within_spread(&self) -> Option<bool> {
        let Times { least, most, .. } = self.outcome.as_ref().ok()?.timing.execute;
        let [least, most] = [least, most].map(|time| time.as_secs_f64());
        let [earlier_least, earlier_most] = self.baseline?.spread?;
        (least < most && earlier_least < earlier_most)
            .then_some(least <= earlier_most && earlier_least <= most)
    }

    pub fn json(&self) -> Value {
        let findings = match &self.outcome {
            Ok(Measurement { arithmetic, timing, floor, points_per_second, error }) => {
                let figures = json!({
                    "computed_in": arithmetic.working.name(),
                    "floor": floor.map(|floor| json!({"seconds": floor.seconds, "bound": floor.bound})),
                    "points_per_second": points_per_second,
                    "error": error,
                    "speed_up": self.speed_up(),
                    "within_spread": self.is_within_spread(),
                });
                merged(timing.json(), figures)
            }
            Err(failure) => json!({"failure": failure}),
        };
        merged(self.settings(), findings)
    }
}
