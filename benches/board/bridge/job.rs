//! A plan of either precision, driven through raw arrays.

use std::slice;

use rustnufft::{
    Coordinate, Device, Element, Number, Plan, PlanBuilder, PlanInfo, Points, Real, Result, Type3Plan, View,
    ViewMut,
};

#[repr(C)]
pub struct Settings {
    pub kind: usize,
    pub dimensions: usize,
    pub modes: [usize; 3],
    pub batch: usize,
    pub tolerance: f64,
    /// Zero leaves it to the planner.
    pub upsampling: f64,
    pub double: bool,
    pub deterministic: bool,
    pub real_values: bool,
    pub real_modes: bool,
}

/// Calls `$make(sides, ..)`, where `sides` gives a builder in this precision the settings' types.
macro_rules! with_sides {
    ($settings:ident, $($make:ident)::+($($argument:expr),*)) => {
        match ($settings.double, $settings.real_values, $settings.real_modes) {
            (true, true, _) => $($make)::+(rustnufft::PlanBuilder::<f64>::real_values, $($argument),*),
            (true, false, true) => $($make)::+(rustnufft::PlanBuilder::<f64>::real_modes, $($argument),*),
            (true, false, false) => $($make)::+(|builder: rustnufft::PlanBuilder<f64>| builder, $($argument),*),
            (false, true, _) => $($make)::+(rustnufft::PlanBuilder::<f32>::real_values, $($argument),*),
            (false, false, true) => $($make)::+(rustnufft::PlanBuilder::<f32>::real_modes, $($argument),*),
            (false, false, false) => $($make)::+(|builder: rustnufft::PlanBuilder<f32>| builder, $($argument),*),
        }
    };
}
pub(crate) use with_sides;

pub type Sides<T, V, M> = fn(PlanBuilder<T>) -> PlanBuilder<T, V, M>;

#[repr(C)]
pub struct Array {
    address: usize,
    len: usize,
    on_gpu: bool,
}

impl Array {
    pub unsafe fn host_slice<E>(&self) -> &[E] {
        // SAFETY: the array is live, on the host, and holds `len` elements of `E`.
        unsafe { slice::from_raw_parts(self.address as *const E, self.len) }
    }

    unsafe fn view<E: Element>(&self) -> View<'_, E> {
        // SAFETY: the array is live and holds `len` elements of `E`.
        unsafe {
            if self.on_gpu {
                View::from_device_address(self.address as u64, self.len)
            } else {
                self.host_slice().into()
            }
        }
    }

    unsafe fn view_mut<E: Element>(&self) -> ViewMut<'_, E> {
        // SAFETY: as for `view`, and an output aliases nothing.
        unsafe {
            if self.on_gpu {
                ViewMut::from_device_address(self.address as u64, self.len)
            } else {
                slice::from_raw_parts_mut(self.address as *mut E, self.len).into()
            }
        }
    }
}

unsafe fn points<T: Coordinate>(axes: &[Array]) -> Points<'_> {
    // SAFETY: coordinates have the plan's precision.
    Points::from_axes(axes.iter().map(|axis| unsafe { axis.view::<T>() }))
}

/// One type of transform, planned.
pub trait Job {
    unsafe fn set_points(&mut self, axes: &[Array]) -> Result<()>;
    unsafe fn execute(&mut self, input: &Array, output: &Array, stages: Option<&mut [f64; 2]>) -> Result<()>;
    fn info(&self) -> PlanInfo;
}

pub unsafe fn plan(device: &Device, settings: &Settings, axes: &[Array]) -> Result<Box<dyn Job>> {
    // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
    unsafe {
        match (settings.kind, settings.double) {
            (3, true) => Type3::<f64>::boxed(device, settings, axes),
            (3, false) => Type3::<f32>::boxed(device, settings, axes),
            _ => with_sides!(settings, Uniform::boxed(device, settings, axes)),
        }
    }
}

macro_rules! configured {
    ($builder:expr, $device:ident, $settings:ident) => {{
        let Settings { tolerance, batch, deterministic, upsampling, .. } = *$settings;
        let builder =
            $builder.tolerance(tolerance).device($device).max_batch(batch).deterministic(deterministic);
        if upsampling == 0.0 { builder } else { builder.upsampling(upsampling) }
    }};
}

/// Type 1 or type 2.
struct Uniform<T, V, M> {
    plan: Plan<T, V, M>,
    is_type1: bool,
}

impl<T: Real + Coordinate, V: Number<T>, M: Number<T>> Uniform<T, V, M> {
    unsafe fn boxed(
        sides: Sides<T, V, M>,
        device: &Device,
        settings: &Settings,
        axes: &[Array],
    ) -> Result<Box<dyn Job>> {
        let builder =
            configured!(Plan::<T>::builder(&settings.modes[..settings.dimensions]), device, settings);
        // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
        let plan = sides(builder).build(unsafe { points::<T>(axes) })?;
        Ok(Box::new(Self { plan, is_type1: settings.kind == 1 }))
    }
}

impl<T: Real + Coordinate, V: Number<T>, M: Number<T>> Job for Uniform<T, V, M> {
    unsafe fn set_points(&mut self, axes: &[Array]) -> Result<()> {
        // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
        self.plan.set_points(unsafe { points::<T>(axes) })
    }

    unsafe fn execute(&mut self, input: &Array, output: &Array, stages: Option<&mut [f64; 2]>) -> Result<()> {
        let is_type1 = self.is_type1;
        // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
        let run = |plan: &mut Plan<T, V, M>| unsafe {
            if is_type1 {
                plan.type1(input.view(), output.view_mut())
            } else {
                plan.type2(input.view(), output.view_mut())
            }
        };
        let Some(stages) = stages else { return run(&mut self.plan) };
        let times = self.plan.time_stages(run)?;
        *stages = [times.gridding.as_secs_f64(), times.fourier.as_secs_f64()];
        Ok(())
    }

    fn info(&self) -> PlanInfo {
        self.plan.info()
    }
}

/// Its axes are the sources' and then the targets'.
struct Type3<T>(Type3Plan<T>);

impl<T: Real + Coordinate> Type3<T> {
    unsafe fn boxed(device: &Device, settings: &Settings, axes: &[Array]) -> Result<Box<dyn Job>> {
        let builder = configured!(Type3Plan::<T>::builder(settings.dimensions), device, settings);
        let (sources, targets) = axes.split_at(settings.dimensions);
        // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
        Ok(Box::new(Self(unsafe { builder.build(points::<T>(sources), points::<T>(targets)) }?)))
    }
}

impl<T: Real + Coordinate> Job for Type3<T> {
    unsafe fn set_points(&mut self, axes: &[Array]) -> Result<()> {
        let (sources, targets) = axes.split_at(axes.len() / 2);
        // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
        unsafe { self.0.set_points(points::<T>(sources), points::<T>(targets)) }
    }

    unsafe fn execute(&mut self, input: &Array, output: &Array, stages: Option<&mut [f64; 2]>) -> Result<()> {
        if let Some(stages) = stages {
            *stages = [f64::NAN; 2];
        }
        // SAFETY: the board passes only live arrays, of their stated lengths and of the plan's precision and device.
        unsafe { self.0.forward(input.view(), output.view_mut()) }
    }

    fn info(&self) -> PlanInfo {
        self.0.info()
    }
}
