//! A transform or a solve in one call.

use pyo3::prelude::*;
use rustnufft::{Complex, Device, Number};

use super::identity::{Contents, Key};
use super::{Cache, check_out, with_room};
use crate::array::{Array, Output, Precision, Typed};
use crate::error::{Cause, Result};
use crate::handle::Placed;
use crate::model::{self, Limits, Model};
use crate::operator::{Geometry, Operator, for_types};
use crate::queue::{Queue, Stream};
use crate::settings::Settings;
use crate::signals::detach;

/// One transform. Leading axes of the points are stacked sets.
pub struct Call<'a> {
    pub settings: Settings,
    pub to_points: bool,
    pub geometry: Geometry<'a>,
    pub input: Array<'a>,
    pub output: Output<'a>,
}

impl Call<'_> {
    /// On a cached plan or, if that cannot be had, as the library takes a transform that may be too large.
    pub fn run(mut self, queue: &Queue) -> Result<()> {
        self.geometry = self.geometry.flattened();
        let Self { settings, geometry, input, .. } = &self;
        let is_type3 = self.geometry.targets.is_some();
        let count = geometry.points.len() / geometry.points.dimensions().max(1);
        let may_fit = is_type3
            || settings.memory_limit.is_none()
            || !settings.plan::<f32>(&queue.device).needs_chunks(count, 0);
        let sides =
            if self.to_points { [*self.output.array(), *input] } else { [*input, *self.output.array()] };
        if may_fit && count <= rustnufft::limits::MAX_POINTS || is_type3 {
            let outcome = with_plan(self.settings.clone(), queue, (&self.geometry, sides), |plan| {
                plan.apply(self.to_points, self.input, &mut self.output)
            });
            if is_type3 || !matches!(&outcome, Err(error) if matches!(error.cause(), Cause::Memory)) {
                return outcome;
            }
        }
        let whole = if self.settings.double { Self::whole::<f64> } else { Self::whole::<f32> };
        with_room(|| whole(&mut self, &queue.device)).and(queue.finish())
    }

    fn whole<T: Precision>(&mut self, device: &Device) -> Result<()> {
        fn run<T: Precision, I: Number<T> + Typed, O: Number<T> + Typed>(
            call: &mut Call,
            device: &Device,
        ) -> Result<()> {
            let settings = call.settings.plan::<T>(device);
            let points = call.geometry.points()?;
            let input = call.input.view::<I>()?;
            let output = call.output.view_mut::<O>()?;
            Ok(if call.to_points {
                settings.type2(points, input, output)
            } else {
                settings.type1(points, input, output)
            }?)
        }
        for_types!(run, self.input, self.output.array())(self, device)
    }
}

/// Calls `work` on the plan for these flat points, and for these arrays of values and of modes.
fn with_plan(
    mut settings: Settings,
    queue: &Queue,
    (geometry, sides): (&Geometry, [Array; 2]),
    mut work: impl FnMut(&mut dyn Operator) -> Result<()>,
) -> Result<()> {
    if geometry.lengths.as_ref().is_some_and(Vec::is_empty) {
        return Ok(());
    }
    let batch =
        (sides[0].len() * geometry.points.dimensions()).checked_div(geometry.points.len()).unwrap_or(0);
    settings.given.max_batch = Some(batch.max(1));
    let key = Key::new(settings, sides.map(|side| side.dtype.is_real()), geometry, None);
    // Type 3 makes new grids for new points. On the host a spent plan goes first, so that they take over its pages.
    let keeps_spent = geometry.targets.is_none() || key.settings.gpu.is_some();
    let contents = Contents { geometry, multipliers: &[] };
    let mut entry = check_out(key, queue, &contents, |key, spent| match spent.filter(|_| keeps_spent) {
        Some(mut placed) => {
            placed.move_to(queue).and_then(|()| placed.operator.set_points(geometry)).map(|()| placed)
        }
        None => Ok(Placed {
            operator: model::transform((&key.settings, key.real), &queue.device, geometry)?,
            queue: queue.clone(),
        }),
    })?;
    entry.placed.move_to(queue)?;
    with_room(|| work(&mut *entry.placed.operator)).and(queue.finish())?;
    Cache::store(Some(entry));
    Ok(())
}

/// Calls `work` on the model's solver, which is kept for the next solve and for the backward pass.
pub fn with_solver<R>(
    settings: Settings,
    queue: &Queue,
    model: &Model,
    (stop, is_real): (Limits, bool),
    work: impl FnOnce(&mut dyn Operator) -> Result<R>,
) -> Result<R> {
    let key = Key::new(settings, [false, is_real], &model.geometry, Some(stop));
    let contents = Contents { geometry: &model.geometry, multipliers: &model.multipliers };
    let mut entry = check_out(key, queue, &contents, |key, spent| {
        drop(spent);
        let operator = model.solver(&key.settings, &queue.device, (stop, is_real))?;
        Ok(Placed { operator, queue: queue.clone() })
    })?;
    entry.placed.move_to(queue)?;
    let result = work(&mut *entry.placed.operator)?;
    queue.finish()?;
    Cache::store(Some(entry));
    Ok(result)
}

#[pyfunction]
pub fn transform(
    py: Python,
    settings: Settings,
    geometry: Geometry,
    to_points: bool,
    input: Array,
    stream: Stream,
    output: Output,
) -> Result<()> {
    output.ensure_apart_from(geometry.arrays().chain([input]))?;
    detach(py, || {
        let queue = Queue::new(&settings, stream, geometry.arrays().chain([input]))?;
        Call { settings, to_points, geometry, input, output }.run(&queue)
    })
}

/// The loosest tolerances, in `f32` and in `f64`, below which rounding spoils a one-pass gradient of the lowest modes.
const LEAST_FOR_ONE_PASS: [f64; 2] = [1e-4, 1e-11];

impl Call<'_> {
    /// Writes the gradient of the points, within the tolerance. The input is the modes.
    pub fn differentiate(self, queue: &Queue, values: Array) -> Result<()> {
        let Self { mut settings, geometry, input: modes, output: mut gradient, .. } = self;
        let geometry = geometry.flattened();
        // One pass on a plan of a tenth of the tolerance costs less than three transforms on the transform's own.
        let is_complex = !(modes.dtype.is_real() || values.dtype.is_real());
        if geometry.points.dimensions() == 3
            && is_complex
            && settings.tol >= LEAST_FOR_ONE_PASS[usize::from(settings.double)]
        {
            settings.given.tol /= 10.0;
        }
        with_plan(settings, queue, (&geometry, [values, modes]), |plan| {
            plan.point_gradient(modes, values, &mut gradient)
        })
    }
}

/// The gradient of a transform's points, from the modes and the values that are `given`.
#[pyfunction]
pub fn point_gradient(
    py: Python,
    settings: Settings,
    geometry: Geometry,
    given: (Array, Array),
    stream: Stream,
    output: Output,
) -> Result<()> {
    let (input, values) = given;
    detach(py, || {
        let queue = Queue::new(&settings, stream, geometry.arrays().chain([input, values]))?;
        Call { settings, to_points: true, geometry, input, output }.differentiate(&queue, values)
    })
}
