//! Too little memory, global or shared, and leaks. These watch the whole GPU, so nothing else may use it.

use rustnufft::Error;

use super::driver::{self, free_bytes};
use super::*;

#[test]
#[ignore = "needs a GPU"]
fn a_nearly_full_gpu_refuses_a_plan_and_goes_on() {
    alone_with_each(&[[("FAKE_CUDA_MEMORY_BYTES", "100000000")]], || {
        driver::use_primary_context(0);
        let problem = problem();
        let device = gpu();
        let mut plan = plan_on(&device, &problem);
        problem.check_plan(&mut plan, TOLERANCE);
        rustnufft::release_memory().unwrap();
        let left = scaled(256 << 20, 1 << 20);
        let _hog = device.zeros::<f32>((free_bytes() - left) / 4).unwrap();
        let free = free_bytes();
        let many = vec![0.5f32; left / 4];
        let mut free_after_refusals = || {
            for outcome in [
                Plan::<f32>::builder(&[scaled(400, 64); 3])
                    .device(&device)
                    .build(&[&many[..9000]; 3])
                    .map(drop),
                device.zeros::<f64>(left).map(drop),
                plan.set_points(&[&many, &many]),
            ] {
                let Err(Error::OutOfMemory { place: "GPU", needed, available, .. }) = outcome else {
                    panic!("{outcome:?}")
                };
                assert!(
                    needed > available && available <= free,
                    "{needed} needed, {available} available of {free}"
                );
            }
            rustnufft::release_memory().unwrap();
            free_bytes()
        };
        // The kernels that the first refusals load stay.
        let first = free_after_refusals();
        (0..3).for_each(|_| assert_eq!(free_after_refusals(), first));
        problem.check_plan(&mut plan, TOLERANCE);
        check_on(&device, &problem);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn little_shared_memory_is_enough_for_the_widest_kernels() {
    alone_with_each(&["49152", "65536"].map(|bytes| [("RUSTNUFFT_SHARED_BYTES", bytes)]), || {
        let problem = Problem::<f64>::new(Case::new(&[16; 3], 256, Layout::Uniform));
        for tolerance in f64::tolerances().into_iter().rev().step_by(scaled(1, 6)) {
            problem.check_with(tolerance, |builder| builder.device(&gpu()));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn new_points_and_new_plans_leave_the_free_memory_as_it_was() {
    alone(|| {
        driver::use_primary_context(0);
        let cases = [2000, 30, 0, 4500, 200]
            .map(|points| Case::new(&[40, 30], scaled(points, points / 10), Layout::Uniform));
        let builder = Plan::<f32>::builder(&[40, 30]).tolerance(TOLERANCE);
        let modes = noise(1200, 1);
        let mut plan = cases[0].plan(builder.clone().device(&gpu()));
        let mut free_after = |changes: usize| {
            for (index, case) in cases.iter().cycle().take(changes).enumerate() {
                case.with_points(|points| plan.set_points(points)).unwrap();
                type2(&mut plan, &modes, case.points());
                if (index / cases.len()).is_multiple_of(10) {
                    type2(&mut case.plan(builder.clone().device(&gpu())), &modes, case.points());
                }
            }
            free_bytes()
        };
        assert_eq!(free_after(2 * cases.len()), free_after(scaled(10_000, 20)));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn idle_memory_is_bounded_and_never_in_the_way() {
    alone_with_each(&[[("FAKE_CUDA_MEMORY_BYTES", "100000000")]], || {
        driver::use_primary_context(0);
        let device = gpu();
        let slack = scaled(128 << 20, 0);
        check_on(&device, &problem());
        rustnufft::release_memory().unwrap();
        let free = free_bytes();
        drop(device.zeros::<f32>(free / 16).unwrap());
        device.synchronize().unwrap();
        assert!(free - free_bytes() <= free / 14, "{} of {free} are free", free_bytes());
        drop(device.zeros::<f32>((free - slack) / 4).unwrap());
        rustnufft::release_memory().unwrap();
        assert_eq!(free_bytes(), free);
    });
}
