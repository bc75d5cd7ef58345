//! The library's model from the Python half's arrays, the operators that come from it, and density weights.

use pyo3::prelude::*;
use rustnufft::{Complex, DensityCompensation, Device, Number, PlanBuilder, Stop, Terms};

use crate::array::{Array, Output, Precision, Typed};
use crate::cache::with_room;
use crate::error::Result;
use crate::handle::Handle;
use crate::operator::{Geometry, Operator, RealSides};
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::detach;

pub struct Model<'a> {
    pub geometry: Geometry<'a>,
    /// The point weights, the weights, the maps, the stacked maps, and the terms' maps on the points and on the modes.
    pub multipliers: [Option<Array<'a>>; 6],
}

/// From a tuple of the geometry and a tuple of the multipliers.
impl<'a, 'py> FromPyObject<'a, 'py> for Model<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let (geometry, multipliers): (_, (_, _, _, _, _, _)) = object.extract()?;
        Ok(Self { geometry, multipliers: multipliers.into() })
    }
}

/// When a solve ends, where the caller has said.
#[derive(Clone, Copy, PartialEq)]
pub struct Limits {
    pub max_iterations: Option<usize>,
    pub residual: Option<f64>,
}

impl<'a> Model<'a> {
    pub fn arrays(&self) -> impl Iterator<Item = Array<'a>> + use<'a> {
        self.geometry.arrays().chain(self.multipliers.into_iter().flatten())
    }

    fn with<T: Precision, M: Number<T>>(
        &self,
        settings: &PlanBuilder<T, Complex<T>, M>,
    ) -> Result<rustnufft::Model<'_, T, Complex<T>, M>> {
        let [point_weights, weights, maps, stacked_maps, point_maps, mode_maps] = self.multipliers;
        let mut model = rustnufft::Model::new(settings, self.geometry.points()?)
            .point_weights(Array::weights(point_weights)?);
        model = match stacked_maps {
            Some(_) => model.stacked_maps(Array::weights(stacked_maps)?),
            None => {
                model.maps(Array::weights(maps)?).items(Array::items(maps, self.geometry.points.dimensions()))
            }
        };
        if let Some(weights) = weights {
            model = model.weights(weights.view()?);
        }
        if let Some(&count) = point_maps.and_then(|maps| maps.shape.first()) {
            model = model.terms(
                Terms::new(count as usize, Array::weights(point_maps)?).mode_maps(Array::weights(mode_maps)?),
            );
        }
        Ok(model)
    }

    fn operator<T: Precision>(
        &self,
        settings: &Settings,
        device: &Device,
        form: &str,
    ) -> Result<Box<dyn Operator>> {
        Ok(match form {
            "spreader" => {
                let mut spreader = settings.spreader::<T>(device).build(self.geometry.points()?)?;
                spreader.set_point_weights(Array::weights(self.multipliers[0])?)?;
                Box::new(spreader)
            }
            "normal" => Box::new(self.with(&settings.plan::<T>(device))?.normal_operator()?),
            _ if settings.shape.is_none() => type3::<T>(settings, device, &self.geometry)?,
            // Only this way refuses a memory limit before it copies the points to a GPU.
            _ if self.multipliers.iter().all(Option::is_none) => {
                Box::new(settings.plan::<T>(device).build(self.geometry.points()?)?)
            }
            _ => Box::new(self.with(&settings.plan::<T>(device))?.plan()?),
        })
    }

    pub fn solver(
        &self,
        settings: &Settings,
        device: &Device,
        (limits, is_real): (Limits, bool),
    ) -> Result<Box<dyn Operator>> {
        fn build<T: Precision, M: Number<T> + Typed>(
            model: &Model,
            settings: PlanBuilder<T, Complex<T>, M>,
            stop: Stop,
        ) -> Result<Box<dyn Operator>> {
            Ok(Box::new(model.with(&settings)?.solver(stop)?))
        }
        // Arithmetic in double for a result in single has a tighter tolerance, from which the default must not follow.
        let usual = (settings.stated != settings.tol).then(|| Stop::usual_residual(settings.stated));
        let stop = limits.max_iterations.into_iter().fold(Stop::default(), Stop::max_iterations);
        let stop = limits.residual.or(usual).into_iter().fold(stop, Stop::residual);
        match (settings.double, is_real) {
            (true, true) => build(self, settings.plan::<f64>(device).real_modes(), stop),
            (true, false) => build(self, settings.plan::<f64>(device), stop),
            (false, true) => build(self, settings.plan::<f32>(device).real_modes(), stop),
            (false, false) => build(self, settings.plan::<f32>(device), stop),
        }
    }
}

fn type3<T: Precision>(
    settings: &Settings,
    device: &Device,
    geometry: &Geometry,
) -> Result<Box<dyn Operator>> {
    let builder = settings.type3::<T>(geometry.points.dimensions(), device);
    Ok(Box::new(builder.build(geometry.points()?, geometry.targets()?)?))
}

/// The plan behind a function of any type. Its gradients are as accurate as the caller's transforms.
pub fn transform(
    settings: (&Settings, RealSides),
    device: &Device,
    geometry: &Geometry,
) -> Result<Box<dyn Operator>> {
    fn build<T: Precision>(
        (settings, [values, modes]): (&Settings, RealSides),
        device: &Device,
        geometry: &Geometry,
    ) -> Result<Box<dyn Operator>> {
        if settings.shape.is_none() {
            return type3::<T>(settings, device, geometry);
        }
        let builder = settings.plan::<T>(device).only_real(values, modes).gradient_tolerance(settings.stated);
        Ok(Box::new(builder.build(geometry.points()?)?))
    }
    (if settings.0.double { build::<f64> } else { build::<f32> })(settings, device, geometry)
}

/// The model's "plan", "normal" operator or "spreader".
#[pyfunction]
pub fn operator(py: Python, settings: Settings, stream: Stream, form: &str, model: Model) -> Result<Handle> {
    Handle::build(py, settings, stream, model.arrays(), |settings, device| {
        (if settings.double { Model::operator::<f64> } else { Model::operator::<f32> })(
            &model, settings, device, form,
        )
    })
}

#[pyfunction]
pub fn density_weights(
    py: Python,
    settings: Settings,
    geometry: Geometry,
    iterations: usize,
    stream: Stream,
    mut weights: Output,
) -> Result<()> {
    detach(py, || {
        let queue = Queue::new(&settings, stream, geometry.arrays())?;
        macro_rules! compute {
            ($real:ty) => {
                DensityCompensation::<$real>::new(settings.modes())
                    .periods(settings.periods())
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
