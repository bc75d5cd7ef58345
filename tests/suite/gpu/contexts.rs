//! The caller's context is left as it was, and memory or streams from elsewhere are refused.

use std::ptr::null_mut;
use std::thread;

use rustnufft::{Complex32, Sign, View, ViewMut};

use super::driver::{self, current_context, handle_from};
use super::*;

#[test]
#[ignore = "needs a GPU"]
fn a_large_batch_on_the_last_gpu_while_the_first_is_current() {
    let context = driver::use_primary_context(0);
    let device = Device::cuda(Device::cuda_count() - 1).unwrap();
    let case = Case::new(&[scaled(320, 20); 2], scaled(12_000, 200), Layout::Radial).rounded::<f32>();
    let case = Case { sign: Sign::Negative, is_rich: false, ..case };
    let problem = Problem::<f32>::with_batch(case, 15 * scaled(80, 1));
    let builder = Plan::builder(&problem.case.shape).device(&device).sign(Sign::Negative).max_batch(80);
    let mut plan = problem.case.plan(builder.tolerance(TOLERANCE));
    let mut buffers = Buffers::new(&device, &problem);
    buffers.queue(&mut plan);
    problem.judge(&buffers.download(), TOLERANCE, &plan);
    drop((plan, buffers, device));
    assert_eq!(current_context(), context);
}

/// Runs `step` on a new thread, with a context of the caller's own current or with none.
fn on_a_new_thread<R: Send>(has_context: bool, step: impl FnOnce() -> R + Send) -> R {
    let run = || {
        driver!(cuInit(0u32));
        let create = |context| driver!(cuCtxCreate_v2(context, 0u32, 0i32));
        let context = if has_context { handle_from(create) } else { null_mut() };
        let result = step();
        assert_eq!(current_context(), context);
        if has_context {
            driver!(cuCtxDestroy_v2(context));
        }
        result
    };
    thread::scope(|scope| scope.spawn(run).join().unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn a_plan_is_made_run_and_dropped_on_threads_with_other_contexts() {
    let problem = problem();
    for foreign in [false, true] {
        let (mut plan, mut buffers) = on_a_new_thread(foreign, || {
            let device = Device::cuda(Device::cuda_count() - 1).unwrap();
            (plan_on(&device, &problem), Buffers::new(&device, &problem))
        });
        on_a_new_thread(!foreign, || {
            problem.case.with_points(|points| plan.set_points(points)).unwrap();
            problem.check_plan(&mut plan, TOLERANCE);
            buffers.queue(&mut plan);
        });
        on_a_new_thread(foreign, || {
            problem.judge(&buffers.download(), TOLERANCE, &plan);
            drop((plan, buffers));
        });
    }
}

#[test]
#[ignore = "needs a GPU"]
fn memory_and_streams_of_another_context_are_refused() {
    let problem = problem();
    let mut plan = plan_on(&gpu(), &problem);
    on_a_new_thread(true, || {
        let len = problem.values.len();
        let stream = driver::non_blocking_stream();
        // SAFETY: both are alive.
        let (values, device) = unsafe {
            (View::from_device_address(driver::allocate(8 * len), len), Device::from_raw_stream(0, stream))
        };
        let words = ["other than the primary", "cuda:0"];
        assert_refused(plan.type1(values, &mut problem.modes.clone()), "WrongDevice", &words);
        assert_refused(device, "WrongDevice", &words);
    });
    problem.check_plan(&mut plan, TOLERANCE);
}

#[test]
#[ignore = "needs a GPU"]
fn bad_device_addresses_are_refused() {
    let problem = problem();
    let device = gpu();
    let mut plan = plan_on(&device, &problem);
    let buffers = Buffers::new(&device, &problem);
    let values = buffers.values.len();
    let modes = buffers.modes.len();
    let [input, output] =
        [&buffers.values, &buffers.outputs[0]].map(|buffer| buffer.device_address().unwrap());
    let spare = device.zeros::<Complex32>(values + 1).unwrap();
    let spare_address = spare.device_address().unwrap();
    let host = problem.values.as_ptr() as u64;
    for (input, output, variant, words) in [
        (host, output, "WrongDevice", &["values", "host", "cuda:0"][..]),
        (input, host, "WrongDevice", &["modes", "host", "cuda:0"]),
        (0, output, "WrongDevice", &["values", "cuda:0"]),
        (spare_address + 16, output, "InvalidArgument", &["run past its allocation"]),
        (spare_address + 4, output, "InvalidArgument", &["aligned"]),
        (input, input, "InvalidArgument", &["overlaps"]),
    ] {
        // SAFETY: each call is refused before it uses the memory.
        let views = unsafe {
            (View::from_device_address(input, values), ViewMut::from_device_address(output, modes))
        };
        assert_refused(plan.type1(views.0, views.1), variant, words);
    }
    // SAFETY: the call is refused before it uses the memory.
    let axis = unsafe { View::<f32>::from_device_address(host, 10) };
    assert_refused(
        plan.set_points(rustnufft::Points::interleaved(axis, 2)),
        "WrongDevice",
        &["host", "cuda:0"],
    );
    let on_cpu = plan_on(&Device::cpu(), &problem).type1(&buffers.values, &mut problem.modes.clone());
    assert_refused(on_cpu, "WrongDevice", &["cuda:0", "cpu"]);
    problem.check_plan(&mut plan, TOLERANCE);
}

#[test]
#[ignore = "needs a GPU"]
fn a_missing_gpu_is_named_with_the_number_that_there_are() {
    let count = Device::cuda_count();
    for ordinal in [count, 1 << 32, usize::MAX] {
        let words = [&*format!("cuda:{ordinal}"), &*format!("{count} GPU")];
        assert_refused(Device::cuda(ordinal), "GpuUnavailable", &words);
    }
    check_on(&gpu(), &problem());
}

#[test]
#[ignore = "needs a GPU"]
fn a_reset_ends_old_plans_and_buffers_and_allows_new_ones() {
    alone(|| {
        let long = Problem::with_batch(Case::new(&[20_000], 4000, Layout::Uniform), 1);
        let problems = [problem(), long];
        let mut free = Vec::new();
        // The context stays inactive after the reset, or the CUDA runtime starts it again.
        for is_restarted in [false, true, false] {
            let device = gpu();
            let mut plans = problems.each_ref().map(|problem| plan_on(&device, problem));
            problems
                .iter()
                .zip(&mut plans)
                .for_each(|(problem, plan)| _ = problem.check_plan(plan, TOLERANCE));
            let buffers = Buffers::new(&device, &problems[0]);
            let large = device.upload(&noise::<f32>(1 << 17, 1)).unwrap();
            let hog = device.zeros::<f32>(scaled(256 << 20, 1 << 20)).unwrap();
            driver::use_primary_context(0);
            free.push(driver::free_bytes());
            driver!(cuDevicePrimaryCtxReset_v2(0i32));
            if is_restarted {
                driver::use_primary_context(0);
            }
            let mut output = problems[0].modes.clone();
            for outcome in [
                plans[0].type1(&problems[0].values, &mut output),
                large.to_vec().map(drop),
                device.zeros::<f32>(1).map(drop),
                plan_on(&gpu(), &problems[0]).type1(&buffers.values, &mut output),
            ] {
                assert_refused(outcome, "GpuUnavailable", &["cuda:0", "reset"]);
            }
            drop((plans, buffers, large, hog, device));
            rustnufft::release_memory().unwrap();
        }
        // The memory of a pool outlives a reset, unless the library frees it.
        assert!(free[2] + scaled(256 << 20, 1 << 20) > free[0], "{free:?}");
    });
}
