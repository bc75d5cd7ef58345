//! Each of the library's plans, in either precision, behind one trait.

use pyo3::prelude::*;
use rustnufft::{
    Complex, Device, NormalOperator, Number, Plan, PlanInfo, Points, SolveReport, Spreader, SpreadingKernel,
    Type3Plan,
};

use crate::array::{Array, Output, Precision, Typed};
use crate::error::{Error, Result};
use crate::inverse::Job;

/// Where a transform's samples lie.
#[derive(Clone, Debug)]
pub struct Geometry<'a> {
    pub points: Array<'a>,
    /// Only for type 3.
    pub targets: Option<Array<'a>>,
    pub mask: Option<Array<'a>>,
    /// Only for stacked sets.
    pub lengths: Option<Vec<usize>>,
    pub target_lengths: Option<Vec<usize>>,
}

/// Python gives a geometry as a tuple of its fields.
impl<'a, 'py> FromPyObject<'a, 'py> for Geometry<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let (points, targets, mask, lengths, target_lengths) = object.extract()?;
        Ok(Self { points, targets, mask, lengths, target_lengths })
    }
}

impl<'a> Geometry<'a> {
    pub fn arrays(&self) -> impl Iterator<Item = Array<'a>> + use<'a> {
        [self.points].into_iter().chain(self.targets).chain(self.mask)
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
        let points = stacked(self.points, &self.lengths)?;
        Ok(match self.mask {
            Some(mask) => points.mask_bytes(mask.view()?),
            None => points,
        })
    }

    pub fn targets(&self) -> Result<Points<'_>> {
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
    /// Either array of types 1 and 2 may be real, type 3's input, or both of a spreader's.
    fn apply(&mut self, _to_points: bool, _input: Array, _output: &mut Output) -> Result<()> {
        unsupported()
    }

    fn set_stream(&mut self, device: &Device) -> Result<()>;

    fn share(&self) -> Result<Box<dyn Operator>> {
        unsupported()
    }

    fn add(&mut self, _geometry: &Geometry, _values: Array) -> Result<()> {
        unsupported()
    }

    fn evaluate(&mut self, _geometry: &Geometry, _values: &mut Output) -> Result<()> {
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

/// The methods that every linear operator has alike.
macro_rules! common_methods {
    () => {
        fn norm(&mut self) -> Result<f64> {
            Ok(rustnufft::LinearOperator::norm(self)?)
        }

        fn set_stream(&mut self, device: &Device) -> Result<()> {
            Ok(Self::set_stream(self, device)?)
        }

        fn share(&self) -> Result<Box<dyn Operator>> {
            Ok(Box::new(Self::share(self)?))
        }

        fn info(&self) -> Result<PlanInfo> {
            Ok(Self::info(self))
        }
    };
}

/// The instance of a function, generic over `T` and two types of number, for the types of these two arrays.
macro_rules! for_types {
    ($function:ident, $first:expr, $second:expr) => {
        match ($first.dtype.is_real(), $second.dtype.is_real()) {
            (false, false) => $function::<T, Complex<T>, Complex<T>>,
            (false, true) => $function::<T, Complex<T>, T>,
            (true, false) => $function::<T, T, Complex<T>>,
            (true, true) => $function::<T, T, T>,
        }
    };
}
pub(crate) use for_types;

impl<T: Precision> Operator for Plan<T> {
    common_methods!();

    fn apply(&mut self, to_points: bool, input: Array, output: &mut Output) -> Result<()> {
        fn run<T: Precision, I: Number<T> + Typed, O: Number<T> + Typed>(
            plan: &mut Plan<T>,
            to_points: bool,
            input: Array,
            output: &mut Output,
        ) -> Result<()> {
            let transform = if to_points { Plan::type2_mixed } else { Plan::type1_mixed };
            Ok(transform(plan, input.view::<I>()?, output.view_mut::<O>()?)?)
        }
        for_types!(run, input, output.array())(self, to_points, input, output)
    }

    fn set_points(&mut self, geometry: &Geometry) -> Result<()> {
        Ok(Plan::set_points(self, geometry.points()?)?)
    }

    fn set_weights(&mut self, of_modes: bool, weights: Option<Array>) -> Result<()> {
        let items = Array::items(weights, Plan::info(self).modes.len());
        let weights = Array::weights(weights)?;
        Ok(if of_modes {
            self.set_mode_weights_of_items(weights, items)
        } else {
            self.set_point_weights(weights)
        }?)
    }

    fn point_gradient(&mut self, modes: Array, values: Array, gradient: &mut Output) -> Result<()> {
        fn run<T: Precision, M: Number<T> + Typed, V: Number<T> + Typed>(
            plan: &mut Plan<T>,
            [modes, values]: [Array; 2],
            gradient: &mut Output,
        ) -> Result<()> {
            Ok(plan.point_gradient_mixed(modes.view::<M>()?, values.view::<V>()?, gradient.view_mut()?)?)
        }
        for_types!(run, modes, values)(self, [modes, values], gradient)
    }

    fn point_order(&self) -> Result<Vec<usize>> {
        Ok(Plan::point_order(self)?)
    }
}

impl<T: Precision> Operator for Type3Plan<T> {
    common_methods!();

    fn apply(&mut self, to_points: bool, input: Array, output: &mut Output) -> Result<()> {
        let output = output.view_mut()?;
        Ok(match (to_points, input.dtype.is_real()) {
            (false, true) => self.forward_mixed(input.view::<T>()?, output),
            (true, true) => self.adjoint_mixed(input.view::<T>()?, output),
            (false, false) => self.forward(input.view()?, output),
            (true, false) => self.adjoint(input.view()?, output),
        }?)
    }

    fn set_points(&mut self, geometry: &Geometry) -> Result<()> {
        Ok(Type3Plan::set_points(self, geometry.points()?, geometry.targets()?)?)
    }
}

impl<T: Precision> Operator for NormalOperator<T> {
    common_methods!();

    fn apply(&mut self, _to_points: bool, input: Array, output: &mut Output) -> Result<()> {
        Ok(NormalOperator::apply(self, input.view()?, output.view_mut()?)?)
    }
}

impl<T: Precision> Operator for Spreader<T> {
    common_methods!();

    fn apply(&mut self, to_points: bool, input: Array, output: &mut Output) -> Result<()> {
        Ok(match (to_points, input.dtype.is_real()) {
            (false, true) => self.spread_mixed(input.view::<T>()?, output.view_mut()?),
            (true, true) => self.interpolate_mixed(input.view::<T>()?, output.view_mut()?),
            (false, false) => self.spread(input.view()?, output.view_mut()?),
            (true, false) => self.interpolate(input.view()?, output.view_mut()?),
        }?)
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
