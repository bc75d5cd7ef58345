//! A transform of any type, from its files to its result.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;

use crate::arithmetic::Arithmetic;
use crate::console::remark;
use crate::delivery::{Delivery, Destination};
use crate::geometry::Transform;
use crate::held::RealSides;
use crate::inputs::Inputs;
use crate::memory::append;
use crate::options::{Accuracy, Hardware, Kind};
use crate::outline::Outline;
use crate::precision::{Float, in_precision};
use crate::problem::{Problem, Request};
use crate::reference::Reference;
use crate::text::error_against;
use crate::weighing::Weighing;
use crate::{draw, reference};

#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    pub accuracy: Accuracy,

    #[command(flatten)]
    pub hardware: Hardware,

    #[command(flatten)]
    pub delivery: Delivery,

    /// Measure the error against a direct sum of sampled outputs
    #[arg(long, conflicts_with = "quiet")]
    pub check: bool,
}

impl Settings {
    pub fn report_error(&self, error: f64, outputs: usize) {
        remark!(
            "error against a direct sum of {outputs} outputs: {}",
            error_against(error, self.accuracy.tol)
        );
    }
}

pub struct Job {
    pub outline: Outline,
    pub inputs: Inputs,
    pub has_density: bool,
    pub destination: Destination,
}

impl Job {
    pub fn new(outline: Outline, inputs: Inputs, settings: &Settings) -> Result<Self> {
        let destination = settings.delivery.check(&inputs.values, outline.form())?;
        Ok(Self { outline, inputs, has_density: false, destination })
    }

    pub fn arithmetic(&self, tolerance: f64) -> Result<Arithmetic> {
        let Inputs { values, weights, maps, .. } = &self.inputs;
        let factors: Vec<_> =
            weights.iter().chain(maps).map(Some).chain(self.has_density.then_some(None)).collect();
        let drift = self.outline.drift(&self.inputs, tolerance)?;
        Arithmetic::for_files(self.destination.stored.precision, (values, &factors), 0.0, tolerance, drift)
    }

    pub fn real_sides(&self) -> RealSides {
        RealSides { input: self.inputs.values.is_real(), output: self.destination.stored.is_real }
    }

    pub fn run(self, settings: &Settings) -> Result<()> {
        let arithmetic = self.arithmetic(settings.accuracy.tol)?;
        in_precision!(arithmetic.working, compute(self, settings, arithmetic))
    }
}

fn compute<T: Float>(job: Job, settings: &Settings, arithmetic: Arithmetic) -> Result<()> {
    let real = job.real_sides();
    let device = settings.hardware.open()?;
    let Job { outline, inputs, has_density, destination } = job;
    let modes = outline.modes.transformed();
    let frames = outline.batch.frame_count();
    let mut weighing = Weighing::new(has_density.then(|| modes.clone()));
    let mut result = Vec::new();
    let mut places = Vec::new();
    let mut info = None;
    let mut elapsed = Duration::ZERO;
    let mut found = Vec::new();
    let mut exact = Vec::new();
    for (index, frame) in outline.batch.frames(inputs).enumerate() {
        let geometry = outline.read(&frame)?;
        let input = frame.values.complex()?;
        let maps = frame.all_maps()?;

        let start = Instant::now();
        let weights = weighing.of::<T>(&frame, &geometry.cloud, &device)?;
        drop(frame);
        let problem = Problem::<T> { geometry: &geometry, input, real, weights, maps };
        let mut operator = problem.plan(Request::new(&device, arithmetic.tolerance))?;
        let mut output = problem.solve(&mut operator)?;
        arithmetic.round(&mut output)?;
        elapsed += start.elapsed();
        info = Some(operator.info());
        drop(operator);

        if settings.check && (index == 0 || index + 1 == frames) {
            let reference = Reference::of(&problem)?;
            found.extend(reference.found(&output));
            exact.extend(reference.exact);
        }
        append(&mut result, output, frames)?;
        if destination.has_picture() && outline.kind != Kind::Type1 {
            let cloud =
                if let Transform::Type3(targets) = geometry.transform { targets } else { geometry.cloud };
            places.resize(cloud.axes.len(), Vec::new());
            places.iter_mut().zip(cloud.axes).try_for_each(|(whole, axis)| append(whole, axis, frames))?;
        }
    }
    let picture = || match outline.kind {
        Kind::Type1 => draw::modes(&result, &modes.0, outline.conventions.mode_order()),
        Kind::Type2 | Kind::Type3 => draw::points(&result, &places, frames),
    };
    destination.deliver(&result, arithmetic, picture, (info.context("there are no frames")?, elapsed))?;
    if settings.check {
        settings.report_error(reference::error(found.into_iter(), &exact), exact.len());
    }
    Ok(())
}
