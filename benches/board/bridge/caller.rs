//! A job's transforms as a Rust program makes them: from slices on the host to a new `Vec`.

use std::any::Any;

use rustnufft::{Complex, Coordinate, Device, Number, Plan, Points, Real, Result, Type3Plan};

use crate::job::{Array, Settings, Sides, with_sides};

/// What a transform does about its points.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
#[allow(dead_code, reason = "Python chooses the step")]
pub enum Step {
    SamePoints,
    NewPoints,
    OneCall,
}

/// A result, whose address Python reads from the first field.
#[repr(C)]
pub struct Output {
    address: usize,
    owner: Box<dyn Any>,
}

pub trait Caller {
    unsafe fn call(&mut self, step: Step, settings: &Settings, arrays: &[Array; 3]) -> Result<Output>;
}

impl<E: 'static> From<Vec<E>> for Output {
    fn from(output: Vec<E>) -> Self {
        Self { address: output.as_ptr() as usize, owner: Box::new(output) }
    }
}

pub fn new(device: &Device, settings: &Settings) -> Box<dyn Caller> {
    with_sides!(settings, Program::boxed(device))
}

struct Program<T, V, M> {
    sides: Sides<T, V, M>,
    device: Device,
    /// The one-call functions take only complex data, on the best device. Otherwise a call makes the plan that they would.
    is_on_best_device: bool,
    plan: Option<Plan<T, V, M>>,
    type3_plan: Option<Type3Plan<T>>,
}

struct Transform<'a, T> {
    settings: &'a Settings,
    shape: &'a [usize],
    points: Points<'a>,
    targets: Points<'a>,
    input: &'a [T],
}

impl<T: Real> Transform<'_, T> {
    fn input<E: Number<T>>(&self) -> &[E] {
        // SAFETY: `E` is `T` or a pair of them, with the same alignment.
        unsafe { self.input.align_to().1 }
    }

    fn in_one_call(&self) -> Result<Vec<Complex<T>>> {
        let tolerance = self.settings.tolerance;
        match self.settings.kind {
            1 => rustnufft::type1(&self.points, self.input(), self.shape, tolerance),
            2 => rustnufft::type2(&self.points, self.input(), self.shape, tolerance),
            _ => rustnufft::type3(&self.points, self.input(), &self.targets, tolerance),
        }
    }
}

impl<T: Real + Coordinate, V: Number<T>, M: Number<T>> Program<T, V, M> {
    fn boxed(sides: Sides<T, V, M>, device: &Device) -> Box<dyn Caller> {
        let is_on_best_device = device.description() == Device::best().description();
        Box::new(Self { sides, device: device.clone(), is_on_best_device, plan: None, type3_plan: None })
    }

    fn on_plan(&mut self, step: Step, transform: &Transform<T>) -> Result<Output> {
        let Settings { kind, tolerance, batch, .. } = *transform.settings;
        let mut plan = match self.plan.take() {
            Some(mut plan) if step == Step::NewPoints => plan.set_points(&transform.points).map(|()| plan)?,
            Some(plan) => plan,
            None => {
                let builder = Plan::builder(transform.shape).tolerance(tolerance).device(&self.device);
                let builder = if step == Step::OneCall { builder.max_batch(batch) } else { builder };
                (self.sides)(builder).build(&transform.points)?
            }
        };
        let output = if kind == 1 {
            plan.type1_vec(transform.input())?.into()
        } else {
            plan.type2_vec(transform.input())?.into()
        };
        self.plan = (step != Step::OneCall).then_some(plan);
        Ok(output)
    }

    fn on_type3_plan(&mut self, step: Step, transform: &Transform<T>) -> Result<Vec<Complex<T>>> {
        let Settings { dimensions, tolerance, batch, .. } = *transform.settings;
        let (sources, targets) = (&transform.points, &transform.targets);
        let mut plan = match self.type3_plan.take() {
            Some(mut plan) if step == Step::NewPoints => plan.set_points(sources, targets).map(|()| plan)?,
            Some(plan) => plan,
            None => {
                let builder = Type3Plan::builder(dimensions).tolerance(tolerance).device(&self.device);
                let builder = if step == Step::OneCall { builder.max_batch(batch) } else { builder };
                builder.build(sources, targets)?
            }
        };
        let output = plan.forward_vec(transform.input())?;
        self.type3_plan = (step != Step::OneCall).then_some(plan);
        Ok(output)
    }
}

impl<T: Real + Coordinate, V: Number<T>, M: Number<T>> Caller for Program<T, V, M> {
    unsafe fn call(&mut self, step: Step, settings: &Settings, arrays: &[Array; 3]) -> Result<Output> {
        // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
        let (points, targets, input) =
            unsafe { (arrays[0].host_slice::<T>(), arrays[1].host_slice::<T>(), arrays[2].host_slice()) };
        let transform = Transform {
            settings,
            shape: &settings.modes[..settings.dimensions],
            points: Points::interleaved(points, settings.dimensions),
            targets: Points::interleaved(targets, settings.dimensions),
            input,
        };
        let is_complex = !(settings.real_values || settings.real_modes);
        match step {
            Step::OneCall if self.is_on_best_device && is_complex => {
                transform.in_one_call().map(Output::from)
            }
            _ if settings.kind == 3 => self.on_type3_plan(step, &transform).map(Output::from),
            _ => self.on_plan(step, &transform),
        }
    }
}
