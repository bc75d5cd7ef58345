//! The low-rank plan, the normal operator, density weights and the inverse.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use rustnufft::{
    Complex, DensityCompensation, Device, LeastSquares, LowRankPlan, NormalOperator, Number, PlanBuilder,
    SolveReport, Terms,
};

use crate::array::{Array, Output, Precision, Typed};
use crate::cache::with_room;
use crate::error::{Error, Result};
use crate::operator::{Geometry, Operator};
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::detach;

/// How modes become weighted samples.
pub struct Model<'a> {
    geometry: Geometry<'a>,
    weights: Option<Array<'a>>,
    maps: Option<Array<'a>>,
    /// The first axis has the terms.
    point_maps: Option<Array<'a>>,
    mode_maps: Option<Array<'a>>,
}

/// From a tuple of the fields.
impl<'a, 'py> FromPyObject<'a, 'py> for Model<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        object.extract().map(|(geometry, weights, maps, point_maps, mode_maps)| Self {
            geometry,
            weights,
            maps,
            point_maps,
            mode_maps,
        })
    }
}

impl<'a> Model<'a> {
    pub fn arrays(&self) -> impl Iterator<Item = Array<'a>> + use<'a> {
        self.geometry
            .arrays()
            .chain([self.weights, self.maps, self.point_maps, self.mode_maps].into_iter().flatten())
    }

    fn terms<T: Precision>(&self) -> Result<Option<Terms<'a, T>>> {
        let Some(&count) = self.point_maps.and_then(|maps| maps.shape.first()) else { return Ok(None) };
        let terms = Terms::new(count as usize, Array::weights(self.point_maps)?);
        Ok(Some(terms.mode_maps(Array::weights(self.mode_maps)?)))
    }
}

/// The two builders have these methods alike, but share no trait.
macro_rules! build_with {
    ($builder:expr, $model:ident) => {{
        let builder = $builder.maps(Array::weights($model.maps)?);
        let builder = match $model.weights {
            Some(weights) => builder.weights(weights.view()?),
            None => builder,
        };
        let builder = match $model.terms()? {
            Some(terms) => builder.terms(terms),
            None => builder,
        };
        builder.build($model.geometry.points()?)?
    }};
}

pub fn normal(settings: &Settings, device: &Device, model: &Model) -> Result<Box<dyn Operator>> {
    Ok(match settings.double {
        true => Box::new(build_with!(NormalOperator::<f64>::builder(&settings.plan(device)), model)),
        false => Box::new(build_with!(NormalOperator::<f32>::builder(&settings.plan(device)), model)),
    })
}

pub fn low_rank(settings: &Settings, device: &Device, model: &Model) -> Result<Box<dyn Operator>> {
    fn build<T: Precision>(settings: &Settings, device: &Device, model: &Model) -> Result<Box<dyn Operator>> {
        let terms = model.terms()?.ok_or_else(|| Error::invalid("a low-rank plan needs point maps"))?;
        let builder = LowRankPlan::<T>::builder(&settings.plan(device), terms);
        Ok(Box::new(builder.maps(Array::weights(model.maps)?).build(model.geometry.points()?)?))
    }
    (if settings.double { build::<f64> } else { build::<f32> })(settings, device, model)
}

#[pyfunction]
pub fn density_weights(
    py: Python,
    settings: Settings,
    stream: Stream,
    geometry: Geometry,
    iterations: usize,
    mut weights: Output,
) -> Result<()> {
    detach(py, || {
        let queue = Queue::new(&settings, stream, geometry.arrays())?;
        macro_rules! compute {
            ($real:ty) => {
                DensityCompensation::<$real>::new(settings.modes())
                    .iterations(iterations)
                    .deterministic(settings.deterministic)
                    .device(&queue.device)
                    .compute(geometry.points()?, weights.view_mut()?)
            };
        }
        with_room(|| Ok(if settings.double { compute!(f64) } else { compute!(f32) }?))?;
        queue.finish()
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Iteration {
    damping: f64,
    max_iterations: usize,
    residual: Option<f64>,
    warm_start: bool,
    /// Takes a report's fields, and returns whether to stop.
    callback: Py<PyAny>,
}

type Report = (usize, f64, bool);

fn fields(report: &SolveReport) -> Report {
    (report.iterations, report.residual, report.converged)
}

impl Iteration {
    fn solve<T: Precision>(
        &self,
        settings: &Settings,
        device: &Device,
        model: &Model,
        values: Array,
        modes: Output,
    ) -> Result<PyResult<Report>> {
        match (settings.plan::<T>(device), modes.array().dtype.is_real()) {
            (plan, true) => self.solve_for(&plan.real_modes(), model, values, modes),
            (plan, false) => self.solve_for(&plan, model, values, modes),
        }
    }

    fn solve_for<T: Precision, M: Number<T> + Typed>(
        &self,
        plan: &PlanBuilder<T, Complex<T>, M>,
        model: &Model,
        values: Array,
        mut modes: Output,
    ) -> Result<PyResult<Report>> {
        let mut solver = with_room(|| {
            let builder = LeastSquares::builder(plan)
                .damping(self.damping)
                .max_iterations(self.max_iterations)
                .warm_start(self.warm_start);
            let builder = match self.residual {
                Some(residual) => builder.residual(residual),
                None => builder,
            };
            Ok(build_with!(builder, model))
        })?;
        let mut stop = Ok(false);
        let report = solver.solve_with(values.view()?, modes.view_mut()?, |report: &SolveReport| {
            // Running Python code also lets Ctrl-C through.
            stop = Python::attach(|py| self.callback.call1(py, fields(report))?.is_truthy(py));
            if matches!(stop, Ok(false)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(stop.map(|_| fields(&report)))
    }
}

#[pyfunction]
pub fn inverse(
    py: Python,
    settings: Settings,
    stream: Stream,
    model: Model,
    iteration: Iteration,
    values: Array,
    modes: Output,
) -> PyResult<Report> {
    detach(py, || {
        let queue = Queue::new(&settings, stream, model.arrays().chain([values]))?;
        let solve = if settings.double { Iteration::solve::<f64> } else { Iteration::solve::<f32> };
        let report = solve(&iteration, &settings, &queue.device, &model, values, modes)?;
        queue.finish()?;
        report
    })
}
