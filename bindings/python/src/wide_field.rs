//! Wide-field imaging.

use pyo3::prelude::*;
use rustnufft::{Device, LeastSquares, PlanInfo, SolveReport, WideField};

use crate::array::{Array, Output, Precision};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::inverse::Job;
use crate::operator::Operator;
use crate::queue::Stream;
use crate::settings::Settings;

/// The fields of the Python half's `_Sky`.
#[derive(FromPyObject)]
pub struct Sky {
    pixel_size: [f64; 2],
    center: [f64; 2],
    divide_by_n: bool,
    frequencies: Option<Vec<f64>>,
}

impl<T: Precision> Operator for WideField<T> {
    fn apply(&mut self, to_points: bool, input: Array, output: &mut Output) -> Result<()> {
        Ok(match to_points {
            true => self.type2(input.view()?, output.view_mut()?),
            false => self.type1(input.view()?, output.view_mut()?),
        }?)
    }

    fn solve(&mut self, job: &mut Job) -> Result<SolveReport> {
        let device = self.device().clone();
        let limits = job.limits;
        let mut solver = LeastSquares::over(self);
        solver = limits.max_iterations.into_iter().fold(solver, |solver, most| solver.max_iterations(most));
        solver = limits.residual.into_iter().fold(solver, |solver, residual| solver.residual(residual));
        job.pose(device, |problem, image| solver.solve_problem(problem, image))
    }

    fn norm(&mut self) -> Result<f64> {
        Ok(rustnufft::LinearOperator::norm(self)?)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(WideField::set_stream(self, device)?)
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(WideField::info(self))
    }
}

#[pyfunction]
pub fn wide_field(
    py: Python,
    settings: Settings,
    stream: Stream,
    sky: Sky,
    uvw: Array,
    weights: Option<Array>,
) -> Result<Handle> {
    fn build<T: Precision>(
        (settings, device): (&Settings, &Device),
        sky: &Sky,
        (uvw, weights): (Array, Option<Array>),
    ) -> Result<Box<dyn Operator>> {
        let shape = settings.modes().try_into().map_err(|_| Error::invalid("an image has two axes"))?;
        let mut builder = settings.wide_field::<T>(shape, sky.pixel_size, device);
        if let Some(hertz) = &sky.frequencies {
            builder = builder.frequencies(hertz);
        }
        if let Some(weights) = weights {
            builder = builder.weights(weights.view()?);
        }
        Ok(Box::new(builder.center(sky.center).divide_by_n(sky.divide_by_n).build(uvw.points()?)?))
    }
    Handle::build(py, settings, stream, [uvw].into_iter().chain(weights), |settings, device| {
        (if settings.double { build::<f64> } else { build::<f32> })((settings, device), &sky, (uvw, weights))
    })
}
