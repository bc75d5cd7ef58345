//! The bodies of the C functions.

use std::any::Any;
use std::ffi::c_int;
use std::ptr;
use std::sync::{Mutex, MutexGuard};

use rustnufft::Complex;

use crate::arrays::check_pointer;
use crate::plan::{Direction, Plan, RawPoints};
use crate::settings::{Options, Precision, Problem, Settings};
use crate::status::{Code, Outcome, guard};

/// What C holds a pointer to: a plan of either precision, behind a lock since threads may share it.
pub struct Handle(Box<dyn Any + Send + Sync>);

pub unsafe fn default_options<O: Options>(options: *mut O) {
    if !options.is_null() {
        // SAFETY: the pointer is not null, and the C header requires it to point to a writable options structure.
        unsafe { options.write_unaligned(O::default()) }
    }
}

pub unsafe fn make_plan<T: Precision, O: Options>(
    problem: Problem<T>,
    handle: *mut *mut Handle,
    options: *const O,
) -> c_int {
    // SAFETY: the C header requires `handle` to be writable, and the modes and the options to be readable or null.
    guard(|| unsafe {
        check_pointer("plan", handle)?;
        handle.write(ptr::null_mut());
        let (plan, code) = new_plan(&problem, options)?;
        handle.write(Box::into_raw(Box::new(Handle(Box::new(Mutex::new(plan))))));
        Ok(code)
    })
}

pub unsafe fn set_points<T: Precision>(
    handle: *mut Handle,
    points: RawPoints<T>,
    targets: RawPoints<T>,
) -> c_int {
    // SAFETY: the C header requires a live plan or null, and coordinate arrays of the given counts.
    guard(|| unsafe { lock(handle)?.set_points(points, targets) })
}

pub unsafe fn execute<T: Precision>(
    handle: *mut Handle,
    direction: Direction,
    c: *mut Complex<T>,
    f: *mut Complex<T>,
) -> c_int {
    // SAFETY: the C header requires a live plan or null, and arrays of the lengths that it was planned for.
    guard(|| unsafe { lock(handle)?.execute(direction, c, f) }.map(|()| Code::Success))
}

pub unsafe fn destroy<O: Options>(handle: *mut Handle) -> c_int {
    guard(|| {
        if handle.is_null() {
            return Ok(O::DESTROYED_NULL);
        }
        // SAFETY: a handle that is not null came from `Box::into_raw` in `make_plan`, and the C header allows it to be
        // destroyed only once.
        drop(unsafe { Box::from_raw(handle) });
        Ok(Code::Success)
    })
}

/// Plans, sets the points and executes. A warning on the way is the result.
pub unsafe fn transform_once<T: Precision, O: Options>(
    problem: Problem<T>,
    (points, c): (RawPoints<T>, *mut Complex<T>),
    (targets, f): (RawPoints<T>, *mut Complex<T>),
    options: *const O,
) -> c_int {
    // SAFETY: the C header requires every array to have the length that the counts and modes give it.
    guard(|| unsafe {
        let (mut plan, planned) = new_plan(&problem, options)?;
        let placed = plan.set_points(points, targets)?;
        plan.execute(Direction::Forward, c, f)?;
        Ok(if planned == Code::Success { placed } else { planned })
    })
}

unsafe fn new_plan<T: Precision, O: Options>(
    problem: &Problem<T>,
    options: *const O,
) -> Outcome<(Plan<T>, Code)> {
    // SAFETY: the C header requires options that are not null to be readable, and a mode count for each dimension.
    let settings = unsafe {
        let options = if options.is_null() { O::default() } else { options.read_unaligned() };
        Settings::new(problem, &options)?
    };
    Plan::new(settings)
}

unsafe fn lock<'a, T: Precision>(handle: *mut Handle) -> Outcome<MutexGuard<'a, Plan<T>>> {
    let invalid = |fault| Code::InvalidPlan.because(format_args!("the plan {fault}"));
    // SAFETY: the C header requires a handle to be null, or to come from `make_plan` and not yet be destroyed.
    let Handle(plan) = unsafe { handle.as_ref() }.ok_or_else(|| invalid("is null"))?;
    let plan: &Mutex<Plan<T>> = plan.downcast_ref().ok_or_else(|| invalid("is of the other precision"))?;
    plan.lock().map_err(|_| invalid("met an internal error earlier: destroy it"))
}

/// Exports the four functions of a plan's life in one precision, as `PREFIX_makeplan` and so on.
#[macro_export]
macro_rules! export_plan_functions {
    ($prefix:literal, $real:ty, $options:ty, target_count: $target_count:ty) => {
        const _: () = {
            use ::std::ffi::c_int;

            use ::rustnufft::Complex;
            use $crate::calls::{self, Handle};
            use $crate::{Direction, Problem, RawPoints};

            #[unsafe(export_name = concat!($prefix, "_makeplan"))]
            unsafe extern "C" fn make_plan(
                kind: c_int,
                dimensions: c_int,
                modes: *const i64,
                sign: c_int,
                batch: c_int,
                tolerance: $real,
                plan: *mut *mut Handle,
                options: *const $options,
            ) -> c_int {
                let problem = Problem { kind, dimensions, modes, sign, batch, tolerance };
                // SAFETY: the C caller's pointers are passed on unchanged, and the header asks of them what `make_plan`
                // does.
                unsafe { calls::make_plan(problem, plan, options) }
            }

            #[unsafe(export_name = concat!($prefix, "_setpts"))]
            unsafe extern "C" fn set_points(
                plan: *mut Handle,
                count: i64,
                x: *const $real,
                y: *const $real,
                z: *const $real,
                target_count: $target_count,
                s: *const $real,
                t: *const $real,
                u: *const $real,
            ) -> c_int {
                let points = RawPoints { count, axes: &[x, y, z] };
                let targets = RawPoints { count: target_count.into(), axes: &[s, t, u] };
                // SAFETY: the C caller's pointers are passed on unchanged, and the header asks of them what
                // `set_points` does.
                unsafe { calls::set_points(plan, points, targets) }
            }

            #[unsafe(export_name = concat!($prefix, "_execute"))]
            unsafe extern "C" fn execute(
                plan: *mut Handle,
                c: *mut Complex<$real>,
                f: *mut Complex<$real>,
            ) -> c_int {
                // SAFETY: the C caller's pointers are passed on unchanged, and the header asks of them what `execute`
                // does.
                unsafe { calls::execute(plan, Direction::Forward, c, f) }
            }

            #[unsafe(export_name = concat!($prefix, "_destroy"))]
            unsafe extern "C" fn destroy(plan: *mut Handle) -> c_int {
                // SAFETY: the C header requires the plan to be null or live, and never used again.
                unsafe { calls::destroy::<$options>(plan) }
            }
        };
    };
}
