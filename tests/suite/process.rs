//! Forks, leaks, threads and silence. Each test runs alone, in a new process of this program.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "counting allocations")]

use std::alloc::{GlobalAlloc, Layout as Block, System};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{fs, thread};

use rayon::prelude::*;
use rustnufft::{Device, Plan};

use crate::support::*;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static LARGEST_GRANT: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counted(pointer: *mut u8, block: Block) -> *mut u8 {
    let granted = if pointer.is_null() { 0 } else { block.size() };
    LIVE_BYTES.fetch_add(granted, Relaxed);
    LARGEST_GRANT.fetch_max(granted, Relaxed);
    pointer
}

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, block: Block) -> *mut u8 {
        counted(unsafe { System.alloc(block) }, block)
    }

    unsafe fn alloc_zeroed(&self, block: Block) -> *mut u8 {
        counted(unsafe { System.alloc_zeroed(block) }, block)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, block: Block) {
        LIVE_BYTES.fetch_sub(block.size(), Relaxed);
        unsafe { System.dealloc(pointer, block) }
    }
}

/// Large enough to use every thread.
fn problem() -> Problem<f32> {
    Problem::new(Case::new(&[scaled(200, 20); 2], scaled(30_000, 300), Layout::Uniform))
}

/// Does not ask for the suite's device, which may be a GPU.
fn plan_on(device: &Device, problem: &Problem<f32>, tolerance: f64) -> Plan<f32> {
    problem.case.plan(Plan::builder(&problem.case.shape).tolerance(tolerance).device(device))
}

fn cpus() -> [Device; 2] {
    [Device::cpu(), Device::cpu_with_threads(3).unwrap()]
}

#[test]
fn a_fork_before_any_use_can_use_the_device() {
    alone(|| {
        let problem = problem();
        in_a_fork(|| _ = problem.check(1e-4));
        problem.check(1e-4);
    });
}

#[test]
fn a_fork_can_use_drop_and_make_cpu_plans() {
    alone(|| {
        let problem = problem();
        let check = |plan: &mut Plan<f32>| _ = problem.check_plan(plan, 1e-4);
        let mut plans = Vec::from(cpus().map(|device| plan_on(&device, &problem, 1e-4)));
        plans.iter_mut().for_each(check);
        in_a_fork(|| plans.clear());
        in_a_fork(|| {
            plans.extend(cpus().map(|device| plan_on(&device, &problem, 1e-4)));
            plans.iter_mut().for_each(check);
            in_a_fork(|| plans.iter_mut().for_each(check));
            plans.clear();
        });
        plans.iter_mut().for_each(check);
    });
}

#[test]
fn a_fork_works_while_another_thread_plans_and_executes() {
    alone(|| {
        let problem = problem();
        let devices = cpus();
        let stop = AtomicBool::new(false);
        let work = |round: i32| {
            for device in &devices {
                // New tolerances keep whatever the planner caches in use.
                let tolerance = 0.5f64.powi(8 + round % 11);
                problem.check_plan(&mut plan_on(device, &problem, tolerance), tolerance);
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| (0..).take_while(|_| !stop.load(Relaxed)).for_each(work));
            let forks =
                catch_unwind(AssertUnwindSafe(|| (0..30).for_each(|round| in_a_fork(|| work(round)))));
            stop.store(true, Relaxed);
            forks.unwrap();
        });
    });
}

#[test]
fn host_memory_stays_flat() {
    fn growth(calls: usize, mut call: impl FnMut(usize)) -> usize {
        (0..calls / 10).for_each(&mut call);
        let before = LIVE_BYTES.load(Relaxed);
        (0..calls).for_each(call);
        LIVE_BYTES.load(Relaxed).saturating_sub(before)
    }
    alone(|| {
        let cases = [200, 200, 30, 0, 450].map(|points| Case::new(&[20, 15], points, Layout::Uniform));
        let builder = cases[0].builder::<f32>(1e-4);
        let modes = noise::<f32>(300, 1);
        let mut plan = cases[0].plan(builder.clone());
        let changes = growth(scaled(10_000, 50), |call| {
            cases[call % 5].with_points(|points| plan.set_points(points)).unwrap();
            type2(&mut plan, &modes, cases[call % 5].points());
        });
        let plans = growth(scaled(1000, 50), |call| {
            type2(&mut cases[call % 5].plan(builder.clone()), &modes, cases[call % 5].points());
        });
        assert!(changes < 8192 && plans < 8192, "{changes} bytes from new points, {plans} from new plans");
    });
}

#[test]
fn cpu_plans_in_a_rayon_loop_start_no_threads() {
    alone(|| {
        let problem = problem();
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        let before = threads();
        let after = |_| {
            let mut plan = plan_on(&Device::cpu(), &problem, 1e-4);
            problem.check_plan(&mut plan, 1e-4);
            threads()
        };
        assert_eq!(pool.install(|| (0..16).into_par_iter().map(after).max()), Some(before));
    });
}

fn with_spare_addresses<R>(bytes: libc::rlim_t, work: impl FnOnce() -> R) -> R {
    // SAFETY: `setrlimit` only reads the structure, which outlives the call.
    let limit = |rlim_cur| unsafe {
        libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur, rlim_max: libc::RLIM_INFINITY })
    };
    let pages: libc::rlim_t =
        fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse().unwrap();
    assert_eq!(limit(pages * 4096 + bytes), 0);
    let outcome = work();
    limit(libc::RLIM_INFINITY);
    outcome
}

#[test]
fn a_limit_on_addresses_gives_an_error_that_adds_up() {
    alone(|| {
        let x = [0.5f32; 10];
        let values = noise::<f32>(10, 1);
        let run = |modes: &mut [_]| {
            Plan::builder(&[2, 300_000]).device(&Device::cpu()).build(&[&x, &x])?.type1(&values, modes)
        };
        let mut modes = poison(600_000);
        let mut refusals = 0;
        problem().check_with(1e-4, |builder| builder.device(&Device::cpu()));
        for spare in (0..scaled(12, 3)).map(|step| (step * 16 + 8) << 20) {
            rustnufft::release_memory().unwrap();
            let outcome = with_spare_addresses(spare, || run(&mut modes));
            match outcome {
                Err(rustnufft::Error::OutOfMemory { needed, available, .. }) if available < needed => {
                    refusals += 1
                }
                outcome => outcome.unwrap(),
            }
        }
        assert!(refusals > 0);
    });
}

#[test]
fn a_refusal_finds_the_room_without_taking_it_from_other_threads() {
    alone(|| {
        const SPARE: usize = 100 << 20;
        let device = Device::cpu_with_threads(1).unwrap();
        LARGEST_GRANT.store(0, Relaxed);
        let outcome = with_spare_addresses(SPARE as _, || device.zeros::<u8>(2 * SPARE).map(drop));
        let Err(rustnufft::Error::OutOfMemory { available, .. }) = outcome else { panic!("{outcome:?}") };
        assert!(available.abs_diff(SPARE) < 2 << 20, "{available}");
        assert!(LARGEST_GRANT.load(Relaxed) < 1 << 20);
    });
}

#[test]
fn memory_that_is_kept_for_reuse_is_released() {
    alone(|| {
        let problem = problem();
        let device = Device::cpu_with_threads(1).unwrap();
        let use_plan = || drop(plan_on(&device, &problem, 1e-4));
        use_plan();
        rustnufft::release_memory().unwrap();
        let before = LIVE_BYTES.load(Relaxed);
        use_plan();
        drop(device.zeros::<f32>(1 << 20).unwrap());
        assert!(LIVE_BYTES.load(Relaxed) >= before + (4 << 20));
        rustnufft::release_memory().unwrap();
        assert!(LIVE_BYTES.load(Relaxed) < before + 8192);
    });
}
