//! Points in chunks: the accumulator and the evaluator.

use pyo3::prelude::*;
use rustnufft::{Accumulator, Complex, Device, Evaluator, Number, PlanInfo};

use crate::array::{Array, Output, Precision, Typed};
use crate::error::Result;
use crate::handle::Handle;
use crate::operator::{Geometry, Operator, RealSides};
use crate::queue::Stream;
use crate::settings::Settings;

impl<T: Precision, V: Number<T> + Typed, M: Number<T> + Typed> Operator for Accumulator<T, V, M> {
    fn add(&mut self, geometry: &Geometry, values: Array) -> Result<()> {
        Ok(match values.dtype.is_real() {
            true => self.add_mixed(geometry.points()?, values.view::<T>()?),
            false => self.add_mixed(geometry.points()?, values.view::<Complex<T>>()?),
        }?)
    }

    fn write_modes(&mut self, modes: &mut Output) -> Result<()> {
        Ok(self.modes(modes.view_mut()?)?)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(Accumulator::set_stream(self, device)?)
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(Accumulator::info(self))
    }
}

impl<T: Precision, V: Number<T> + Typed, M: Number<T> + Typed> Operator for Evaluator<T, V, M> {
    fn evaluate(&mut self, geometry: &Geometry, values: &mut Output) -> Result<()> {
        Ok(Evaluator::evaluate(self, geometry.points()?, values.view_mut()?)?)
    }

    fn set_stream(&mut self, device: &Device) -> Result<()> {
        Ok(Evaluator::set_stream(self, device)?)
    }

    fn info(&self) -> Result<PlanInfo> {
        Ok(Evaluator::info(self))
    }
}

/// Builds an operator from the plan's settings, in their precision and with the real sides in their type.
macro_rules! with_sides {
    ($settings:ident, $device:ident, $sides:expr, |$plan:ident| $build:expr) => {
        match $settings.double {
            true => with_sides!($settings.plan::<f64>($device), $sides, |$plan| $build),
            false => with_sides!($settings.plan::<f32>($device), $sides, |$plan| $build),
        }
    };
    ($complex:expr, $sides:expr, |$plan:ident| $build:expr) => {
        match $sides {
            [false, false] => with_sides!($complex, |$plan| $build),
            [true, false] => with_sides!($complex.real_values(), |$plan| $build),
            [false, true] => with_sides!($complex.real_modes(), |$plan| $build),
            [true, true] => with_sides!($complex.real_values().real_modes(), |$plan| $build),
        }
    };
    ($typed:expr, |$plan:ident| $build:expr) => {{
        let $plan = &$typed;
        Ok(Box::new($build?))
    }};
}

#[pyfunction]
pub fn accumulator(py: Python, settings: Settings, vectors: usize, sides: RealSides) -> Result<Handle> {
    Handle::build(py, settings, Stream::default(), [], |settings, device| {
        with_sides!(settings, device, sides, |plan| Accumulator::new(plan, vectors))
    })
}

#[pyfunction]
pub fn evaluator(py: Python, settings: Settings, stream: Stream, modes: Array, real: bool) -> Result<Handle> {
    Handle::build(py, settings, stream, [modes], |settings, device| {
        with_sides!(settings, device, [real, modes.dtype.is_real()], |plan| Evaluator::new(
            plan,
            modes.view()?
        ))
    })
}
