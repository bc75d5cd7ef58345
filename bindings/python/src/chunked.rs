//! Points in chunks: the accumulator, the evaluator, and the one-call functions' way out of a lack of memory.

use pyo3::prelude::*;
use rustnufft::{Accumulator, Complex, Device, Evaluator, Number, PlanInfo};

use crate::array::{Array, Output, Precision, Typed};
use crate::cache::{Call, with_room};
use crate::error::Result;
use crate::handle::Handle;
use crate::operator::{Geometry, Operator, RealSides};
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::detach;

impl<T: Precision, V: Number<T> + Typed, M: Number<T> + Typed> Operator for Accumulator<T, V, M> {
    fn add(&mut self, points: Array, values: Array) -> Result<()> {
        if values.dtype == T::DTYPE {
            return Ok(self.add_mixed(points.points()?, values.view::<T>()?)?);
        }
        Ok(Accumulator::add(self, points.points()?, values.view()?)?)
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

/// Its input is the points.
impl<T: Precision, V: Number<T> + Typed, M: Number<T> + Typed> Operator for Evaluator<T, V, M> {
    fn apply(&mut self, _adjoint: bool, points: Array, values: &mut Output) -> Result<()> {
        Ok(self.evaluate(points.points()?, values.view_mut()?)?)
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

/// Type 1 or 2 in chunks, for a call whose plan did not fit.
#[pyfunction]
pub fn in_chunks(
    py: Python,
    settings: Settings,
    stream: Stream,
    geometry: Geometry,
    adjoint: bool,
    input: Array,
    output: Output,
) -> Result<()> {
    fn run<T: Precision>(call: &mut Call, device: &Device) -> Result<()> {
        let (settings, points) = (call.settings.plan::<T>(device), call.geometry.points()?);
        let (input, output, adjoint) = (call.input, &mut call.output, call.adjoint);
        macro_rules! between {
            ($from:ty, $to:ty) => {
                match adjoint {
                    true => settings.type2(&points, input.view::<$from>()?, output.view_mut::<$to>()?),
                    false => settings.type1(&points, input.view::<$from>()?, output.view_mut::<$to>()?),
                }
            };
        }
        Ok(match (input.dtype.is_real(), output.array().dtype.is_real()) {
            (false, false) => between!(Complex<T>, Complex<T>),
            (false, true) => between!(Complex<T>, T),
            (true, false) => between!(T, Complex<T>),
            (true, true) => between!(T, T),
        }?)
    }
    detach(py, || {
        let queue = Queue::new(&settings, stream, [geometry.points, input])?;
        let run = if settings.double { run::<f64> } else { run::<f32> };
        let mut call = Call { settings, adjoint, geometry: geometry.flattened(), input, output };
        with_room(|| run(&mut call, &queue.device)).and(queue.finish())
    })
}
