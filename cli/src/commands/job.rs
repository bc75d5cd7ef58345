//! A transform of any type, from its files to its result.

use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use rustnufft::Weights;

use crate::arithmetic::Arithmetic;
use crate::console::remark;
use crate::delivery::{Delivery, Destination};
use crate::draw;
use crate::files::Array;
use crate::geometry::{Geometry, Transform};
use crate::held::RealSides;
use crate::options::{Accuracy, Hardware};
use crate::precision::{Float, in_precision, narrow_all};
use crate::problem::{Operator, Problem, Request};
use crate::reference::Reference;
use crate::text::error_against;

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
    pub geometry: Geometry,
    pub values: Array,
    /// Type 3 has none.
    pub weights: Option<Array>,
    pub destination: Destination,
}

impl Job {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let tolerance = settings.accuracy.tol;
        let drift = self.geometry.drift(tolerance)?;
        let arithmetic =
            Arithmetic::for_files(&self.values, &Vec::from_iter(&self.weights), tolerance, drift)?;
        in_precision!(arithmetic.working, compute(self, settings, arithmetic))
    }
}

fn compute<T: Float>(job: Job, settings: &Settings, arithmetic: Arithmetic) -> Result<()> {
    let Job { geometry, values, weights: weights_file, destination } = job;
    let real = RealSides { input: values.is_real(), output: destination.is_real };
    let problem = Problem::<T> { geometry: &geometry, input: values.complex()?, real };
    drop(values);
    let weights = weights_file.as_ref().map_or(Ok(Vec::new()), |file| geometry.cloud.weights(file))?;
    let device = settings.hardware.open()?;

    let start = Instant::now();
    let mut operator = problem.plan(Request::new(&device, arithmetic.tolerance))?;
    if let (Operator::Type1(plan) | Operator::Type2(plan), Some(file)) = (&mut operator, weights_file) {
        plan.set_point_weights(Weights::real(&narrow_all::<T>(&weights)?)).context(file.name)?;
    }
    let mut result = problem.solve(&mut operator)?;
    arithmetic.round(&mut result)?;
    let elapsed = start.elapsed();

    let picture = || match &geometry.transform {
        Transform::Type1(modes) => draw::modes(&result, &modes.0, geometry.conventions.mode_order()),
        Transform::Type2(_) => draw::points(&result, &geometry.cloud.axes),
        Transform::Type3(targets) => draw::points(&result, &targets.axes),
    };
    destination.deliver(
        (&geometry.output_shape(), &result),
        arithmetic,
        picture,
        (&operator.info(), elapsed),
    )?;
    if settings.check {
        let reference = Reference::of(&problem, &weights)?;
        settings.report_error(reference.error(&result), reference.outputs());
    }
    Ok(())
}
