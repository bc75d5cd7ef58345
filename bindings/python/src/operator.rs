//! Each of the library's plans, in either precision, behind one trait.

use pyo3::prelude::*;
use rustnufft::{
    Complex, Device, LowRankPlan, NormalOperator, Number, Plan, PlanInfo, Points, SolveReport, Spreader,
    SpreadingKernel, Type3Plan,
};

use crate::array::{Array, Output, Precision, Typed};
use crate::error::{Error, Result};
use crate::inverse::Job;
use crate::settings::Settings;

/// Where a transform's samples lie.
#[derive(Clone, Debug)]
pub struct Geometry<'a> {
    pub points: Array<'a>,
    /// Only for type 3.
    pub targets: Option<Array<'a>>,
    /// Only for stacked sets.
    pub lengths: Option<Vec<usize>>,
    pub target_lengths: Option<Vec<usize>>,
}

/// From a tuple of the fields.
impl<'a, 'py> FromPyObject<'a, 'py> for Geometry<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let (points, targets, lengths, target_lengths) = object.extract()?;
        Ok(Self { points, targets, lengths, target_lengths })
    }
}

impl<'a> Geometry<'a> {
    pub fn arrays(&self) -> impl Iterator<Item = Array<'a>> + use<'a> {
        [self.points].into_iter().chain(self.targets)
    }

    /// With any leading axes of the points as sets, each of which the lengths split further.
    pub fn flattened(mut self) -> Self {
        if let [sets @ .., len, _] = self.points.shape
            && !sets.is_empty()
        {
            let each = self.lengths.take().unwrap_or(vec![*len as usize]);
            self.lengths = Some(each.repeat(sets.iter().product::<i64>() as usize));
        }
        self
    }

    pub fn points(&self) -> Result<Points<'_>> {
        stacked(self.points, &self.lengths)
    }

    fn targets(&self) -> Result<Points<'_>> {
        stacked(self.targets.ok_or_else(|| Error::invalid("type 3 needs targets"))?, &self.target_lengths)
    }
}

fn stacked<'a>(coordinates: Array<'a>, lengths: &'a Option<Vec<usize>>) -> Result<Points<'a>> {
    let points = coordinates.points()?;
    Ok(match lengths {
        Some(lengths) => points.stacked(lengths),
        None => points,
    })
}

/// The Python half offers each class only the methods that it implements.
pub trait Operator: Send {
    /// Forward is from the points. Either array of types 1 and 2 may be real, type 3's input, or both of a spreader's.
    fn apply(&mut self, _adjoint: bool, _input: Array, _output: &mut Output) -> Result<()> {
        unsupported()
    }

    fn set_stream(&mut self, device: &Device) -> Result<()>;

    fn share(&self) -> Result<Box<dyn Operator>> {
        unsupported()
    }

    fn add(&mut self, _points: Array, _values: Array) -> Result<()> {
        unsupported()
    }

    fn write_modes(&mut self, _modes: &mut Output) -> Result<()> {
        unsupported()
    }

    fn set_points(&mut self, _geometry: &Geometry) -> Result<()> {
        unsupported()
    }

    fn set_weights(&mut self, _of_modes: bool, _weights: Option<Array>) -> Result<()> {
        unsupported()
    }

    fn point_gradient(&mut self, _modes: Array, _values: Array, _gradient: &mut Output) -> Result<()> {
        unsupported()
    }

    fn norm(&mut self) -> Result<f64> {
        unsupported()
    }

    fn solve(&mut self, _job: &mut Job) -> Result<SolveReport> {
        unsupported()
    }

    fn info(&self) -> Result<PlanInfo> {
        unsupported()
    }

    fn point_order(&self) -> Result<Vec<usize>> {
        unsupported()
    }

    fn kernel(&self) -> Result<SpreadingKernel> {
        unsupported()
    }
}

fn unsupported<T>() -> Result<T> {
    Err(Error::invalid("this kind of operator has no such method"))
}

/// Whether the values are real in every call, and whether the modes are.
pub type RealSides = [bool; 2];

/// Types 1 and 2, or type 3.
pub fn transform(
    settings: (&Settings, RealSides),
    device: &Device,
    geometry: &Geometry,
) -> Result<Box<dyn Operator>> {
    fn build<T: Precision>(
        (settings, real): (&Settings, RealSides),
        device: &Device,
        geometry: &Geometry,
    ) -> Result<Box<dyn Operator>> {
        if settings.shape.is_some() {
            return Ok(Box::new(
                settings.plan::<T>(device).only_real(real[0], real[1]).build(geometry.points()?)?,
            ));
        }
        let builder = settings.type3::<T>(geometry.points.dimensions(), device);
        Ok(Box::new(builder.build(geometry.points()?, geometry.targets()?)?))
    }
    (if settings.0.double { build::<f64> } else { build::<f32> })(settings, device, geometry)
}

pub fn spreader(settings: &Settings, device: &Device, geometry: &Geometry) -> Result<Box<dyn Operator>> {
    Ok(match settings.double {
        true => Box::new(settings.spreader::<f64>(device).build(geometry.points()?)?),
        false => Box::new(settings.spreader::<f32>(device).build(geometry.points()?)?),
    })
}

fn run<T: Precision, I: Number<T> + Typed, O: Number<T> + Typed>(
    plan: &mut Plan<T>,
    adjoint: bool,
    input: Array,
    output: &mut Output,
) -> Result<()> {
    Ok((if adjoint { Plan::type2_mixed } else { Plan::type1_mixed })(
        plan,
        input.view::<I>()?,
        output.view_mut::<O>()?,
    )?)
}

impl<T: Precision> Operator for Plan<T> {
    fn norm(&mut self) -> Result<f64> {
        Ok(rustnufft::LinearOperator::norm(self)?)
    }

    fn apply(&mut self, adjoint: bool, input: Array, output: &mut Output) -> Result<()> {
        let run = match (input.dtype.is_real(), output.array().dtype.is_real()) {
            (false, false) => run::<T, Complex<T>, Complex<T>>,
            (false, true) => run::<T, Complex<T>, T>,
            (true, false) => run::<T, T, Complex<T>>,
            (true, true) => run::<T, T, T>,
        };
        run(self, adjoint, input, output)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(Plan::set_stream(self, device)?)
    }

    fn share(&self) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Plan::share(self)?))
    }

    fn set_points(&mut self, geometry: &Geometry) -> Result<()> {
        Ok(Plan::set_points(self, geometry.points()?)?)
    }

    fn set_weights(&mut self, of_modes: bool, weights: Option<Array>) -> Result<()> {
        let (items, weights) =
            (Array::items(weights, Plan::info(self).modes.len()), Array::weights(weights)?);
        Ok(if of_modes {
            self.set_mode_weights_of_items(weights, items)
        } else {
            self.set_point_weights(weights)
        }?)
    }

    fn point_gradient(&mut self, modes: Array, values: Array, gradient: &mut Output) -> Result<()> {
        Ok(Plan::point_gradient(self, modes.view()?, values.view()?, gradient.view_mut()?)?)
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(Plan::info(self))
    }

    fn point_order(&self) -> Result<Vec<usize>> {
        Ok(Plan::point_order(self)?)
    }
}

impl<T: Precision> Operator for Type3Plan<T> {
    fn norm(&mut self) -> Result<f64> {
        Ok(rustnufft::LinearOperator::norm(self)?)
    }

    fn apply(&mut self, adjoint: bool, input: Array, output: &mut Output) -> Result<()> {
        if input.dtype == T::DTYPE {
            return Ok((if adjoint { Self::adjoint_mixed } else { Self::forward_mixed })(
                self,
                input.view::<T>()?,
                output.view_mut()?,
            )?);
        }
        let (input, output) = (input.view()?, output.view_mut()?);
        Ok(if adjoint { self.adjoint(input, output) } else { self.forward(input, output) }?)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(Type3Plan::set_stream(self, device)?)
    }

    fn share(&self) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Type3Plan::share(self)?))
    }

    fn set_points(&mut self, geometry: &Geometry) -> Result<()> {
        Ok(Type3Plan::set_points(self, geometry.points()?, geometry.targets()?)?)
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(Type3Plan::info(self))
    }
}

impl<T: Precision> Operator for NormalOperator<T> {
    fn norm(&mut self) -> Result<f64> {
        Ok(rustnufft::LinearOperator::norm(self)?)
    }

    fn apply(&mut self, _adjoint: bool, input: Array, output: &mut Output) -> Result<()> {
        Ok(NormalOperator::apply(self, input.view()?, output.view_mut()?)?)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(NormalOperator::set_stream(self, device)?)
    }

    fn share(&self) -> Result<Box<dyn Operator>> {
        Ok(Box::new(NormalOperator::share(self)?))
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(NormalOperator::info(self))
    }
}

impl<T: Precision> Operator for LowRankPlan<T> {
    fn norm(&mut self) -> Result<f64> {
        Ok(rustnufft::LinearOperator::norm(self)?)
    }

    fn apply(&mut self, adjoint: bool, input: Array, output: &mut Output) -> Result<()> {
        Ok((if adjoint { Self::type2 } else { Self::type1 })(self, input.view()?, output.view_mut()?)?)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(LowRankPlan::set_stream(self, device)?)
    }

    fn share(&self) -> Result<Box<dyn Operator>> {
        Ok(Box::new(LowRankPlan::share(self)?))
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(LowRankPlan::info(self))
    }
}

impl<T: Precision> Operator for Spreader<T> {
    fn norm(&mut self) -> Result<f64> {
        Ok(rustnufft::LinearOperator::norm(self)?)
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(Spreader::info(self))
    }

    fn apply(&mut self, adjoint: bool, input: Array, output: &mut Output) -> Result<()> {
        if input.dtype == T::DTYPE {
            return Ok((if adjoint { Self::interpolate_mixed } else { Self::spread_mixed })(
                self,
                input.view::<T>()?,
                output.view_mut()?,
            )?);
        }
        let (input, output) = (input.view()?, output.view_mut()?);
        Ok(if adjoint { self.interpolate(input, output) } else { self.spread(input, output) }?)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(Spreader::set_stream(self, device)?)
    }

    fn share(&self) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Spreader::share(self)?))
    }

    fn set_points(&mut self, geometry: &Geometry) -> Result<()> {
        Ok(Spreader::set_points(self, geometry.points()?)?)
    }

    fn set_weights(&mut self, _of_modes: bool, weights: Option<Array>) -> Result<()> {
        Ok(self.set_point_weights(Array::weights(weights)?)?)
    }

    fn kernel(&self) -> Result<SpreadingKernel> {
        Ok(Spreader::kernel(self))
    }
}
