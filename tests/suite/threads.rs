//! The CPU among the caller's own threads. Each test runs alone, and one that hangs is ended by an alarm.
#![cfg(target_os = "linux")]

use std::cell::RefCell;
use std::fs;
use std::sync::{Arc, Mutex};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use rustnufft::{Device, Plan};

use crate::support::*;

const TOLERANCE: f64 = 1e-4;

fn problem() -> Problem<f32> {
    Problem::new(Case::new(&[128, 128], 20_000, Layout::Uniform))
}

fn plan_on(device: &Device, problem: &Problem<f32>) -> Plan<f32> {
    problem.case.plan(Plan::builder(&problem.case.shape).tolerance(TOLERANCE).device(device))
}

fn with_eight_threads(test: impl FnOnce(&Problem<f32>)) {
    alone_with_each(&[[("RAYON_NUM_THREADS", "8")]], || in_a_fork(|| test(&problem())));
}

fn count_threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn rayon_tasks_may_lock_one_plan() {
    with_eight_threads(|problem| {
        for device in [Device::cpu_with_threads(2).unwrap(), Device::cpu()] {
            let plan = Mutex::new(plan_on(&device, problem));
            (0..64)
                .into_par_iter()
                .for_each(|_| _ = problem.check_plan(&mut plan.lock().unwrap(), TOLERANCE));
        }
    });
}

#[test]
fn rayon_threads_may_each_lock_a_plan() {
    with_eight_threads(|problem| {
        let plans: Vec<_> = (0..8).map(|_| Mutex::new(plan_on(&Device::cpu(), problem))).collect();
        let own = || plans[rayon::current_thread_index().unwrap()].lock().unwrap();
        (0..64).into_par_iter().for_each(|_| _ = problem.check_plan(&mut own(), TOLERANCE));
    });
}

#[test]
fn rayon_threads_may_each_borrow_a_plan() {
    thread_local!(static PLAN: RefCell<Option<Plan<f32>>> = const { RefCell::new(None) });
    with_eight_threads(|problem| {
        let check = |plan: &mut Option<_>| {
            problem.check_plan(plan.get_or_insert_with(|| plan_on(&Device::cpu(), problem)), TOLERANCE)
        };
        (0..64).into_par_iter().for_each(|_| _ = PLAN.with_borrow_mut(check));
    });
}

#[test]
fn the_global_pool_is_the_one_that_the_program_built() {
    alone(|| {
        ThreadPoolBuilder::new().num_threads(3).build_global().unwrap();
        let problem = problem();
        let before = count_threads();
        problem.check_plan(&mut plan_on(&Device::cpu(), &problem), TOLERANCE);
        assert_eq!(count_threads(), before);
        assert!(Device::cpu().description().ends_with(" 3 threads"));
    });
}

#[test]
fn a_device_runs_in_the_pool_that_it_is_given() {
    alone(|| {
        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(5).build().unwrap());
        let problem = problem();
        let device = Device::cpu_in_pool(pool.clone());
        let before = count_threads();
        let mut plan = plan_on(&device, &problem);
        problem.check_plan(&mut plan, TOLERANCE);
        pool.install(|| problem.check_plan(&mut plan, TOLERANCE));
        assert_eq!(count_threads(), before);
        assert!(device.description().ends_with(" 5 threads") && device != Device::cpu());
    });
}

#[test]
fn openmp_s_count_holds_where_nothing_more_specific_is_set() {
    let environments = [
        [("OMP_NUM_THREADS", "1,4"), ("RAYON_NUM_THREADS", "")],
        [("OMP_NUM_THREADS", "7"), ("RAYON_NUM_THREADS", "1")],
    ];
    alone_with_each(&environments, || assert!(Device::cpu().description().ends_with(" 1 thread")));
}

/// As XLA's threads have it.
#[test]
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "setting the floating-point mode")]
fn results_do_not_depend_on_the_caller_s_floating_point_mode() {
    const FLUSHING: u32 = 0x1f80 | 0x8040;
    const STANDARD: u32 = 0x1f80;
    // SAFETY: nothing between the two changes computes in floating point but the library.
    let set_mode = |mode: u32| unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const mode) };
    alone(|| {
        let problem = problem();
        let values: Vec<_> = problem.values.iter().map(|value| value * 2e-35).collect();
        let builder = Plan::<f32>::builder(&[128, 128]).device(&Device::cpu());
        let mut modes = poison(128 * 128);
        set_mode(FLUSHING);
        let outcome = builder
            .build(rustnufft::Points::from_axes(&problem.case.axes))
            .and_then(|mut plan| plan.type1(&values, &mut modes));
        set_mode(STANDARD);
        outcome.unwrap();
        assert_same_bits(&modes, &type1(&mut problem.case.plan(builder), &values, 128 * 128), "flushing");
    });
}
