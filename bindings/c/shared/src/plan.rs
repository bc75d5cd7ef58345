//! A plan as C sees it: made first, given its points later, and lenient about the tolerance.

use std::io::{self, Write};
use std::mem;

use rustnufft::{Complex, Points, limits};

use crate::arrays::Array;
use crate::leniency::leniently;
use crate::settings::{Operation, Precision, Settings};
use crate::status::{Code, Outcome};
use crate::transform::Transform;

/// `count` points, with one array for each of the plan's axes, fastest first.
#[derive(Clone, Copy)]
pub struct RawPoints<'a, T> {
    pub count: i64,
    pub axes: &'a [*const T],
}

impl<T> RawPoints<'_, T> {
    pub const NONE: Self = Self { count: 0, axes: &[] };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Adjoint,
}

pub struct Plan<T> {
    settings: Settings,
    ready: Option<Ready<T>>,
}

struct Ready<T> {
    transform: Transform<T>,
    points: usize,
    /// The length of one vector of `f`.
    modes_or_targets: usize,
    /// False if these points needed a looser tolerance, which the next ones must not inherit.
    is_reusable: bool,
}

impl<T: Precision> Plan<T> {
    pub fn new(mut settings: Settings) -> Outcome<(Self, Code)> {
        let code = if settings.is_routine::<T>() {
            Code::Success
        } else {
            leniently::<T, _>(&mut settings, Transform::<T>::check)?.1
        };
        Ok((Self { settings, ready: None }, code))
    }

    pub unsafe fn set_points(&mut self, points: RawPoints<T>, targets: RawPoints<T>) -> Outcome<Code> {
        // A failure leaves no points: a caller who ignores it would pass arrays sized for the new ones.
        let previous = self.ready.take();
        let is_type3 = self.settings.operation == Operation::Type3;
        let targets = if is_type3 { targets } else { RawPoints::NONE };
        // SAFETY: the C header requires `count` coordinates on each of the plan's axes.
        let ((count, points), (target_count, targets)) =
            unsafe { (self.view(points, ["x", "y", "z"])?, self.view(targets, ["s", "t", "u"])?) };

        let mut previous = previous.filter(|ready| ready.is_reusable).map(|ready| ready.transform);
        let tolerance = self.settings.tolerance;
        let outcome = leniently::<T, _>(&mut self.settings, |settings| match previous.take() {
            Some(mut transform) => transform.set_points(&points, &targets).map(|()| transform),
            None => Transform::new(settings, &points, &targets),
        });
        let is_reusable = mem::replace(&mut self.settings.tolerance, tolerance) == tolerance;
        let (transform, code) = outcome?;
        if self.settings.print_plan {
            let _ = writeln!(io::stdout(), "rustnufft: {}", transform.describe());
        }
        let modes_or_targets = if is_type3 { target_count } else { self.settings.modes.iter().product() };
        self.ready = Some(Ready { transform, points: count, modes_or_targets, is_reusable });
        Ok(code)
    }

    pub unsafe fn execute(
        &mut self,
        direction: Direction,
        c: *mut Complex<T>,
        f: *mut Complex<T>,
    ) -> Outcome<()> {
        let Some(Ready { transform, points, modes_or_targets, .. }) = &mut self.ready else {
            return Err(
                Code::InvalidPlan.because("the plan has no points: call setpts, and check its status")
            );
        };
        let Settings { batch, device, is_type2, modes, .. } = &self.settings;
        let c = Array::new("c", c, &[*batch, *points], device)?;
        let f = Array::new("f", f, &[*batch, *modes_or_targets], device)?;
        let reads_points = *is_type2 == (direction == Direction::Adjoint);
        let (input, output) = if reads_points { (c, f) } else { (f, c) };
        if output.is_empty() {
            return Ok(());
        }
        // SAFETY: the C header requires `c` and `f` to hold the batch's values and modes, which are the lengths used
        // here.
        unsafe {
            if modes.contains(&0) {
                output.fill_with_zeros();
                return Ok(());
            }
            let copy = input.copy_if_overlapping(output)?;
            let input = copy.as_ref().map_or_else(|| input.view(), Into::into);
            let apply = if reads_points { Transform::read_points } else { Transform::write_points };
            Ok(apply(transform, input, output.view_mut())?)
        }
    }

    unsafe fn view<'a>(&self, points: RawPoints<T>, names: [&str; 3]) -> Outcome<(usize, Points<'a>)> {
        let Some(count) = usize::try_from(points.count).ok().filter(|&count| count <= limits::MAX_POINTS)
        else {
            let message =
                format!("invalid length {} of {}: use 0 to {}", points.count, names[0], limits::MAX_POINTS);
            return Err(Code::InvalidPointCount.because(message));
        };
        let axes = points.axes.iter().zip(names).take(self.settings.dimensions).rev().map(|(&axis, name)| {
            // SAFETY: the C header requires each axis to hold `count` coordinates, which stay alive for the call.
            Array::new(name, axis, &[count], &self.settings.device).map(|array| unsafe { array.view() })
        });
        Ok((count, Points::from_axes(axes.collect::<Outcome<Vec<_>>>()?)))
    }
}
