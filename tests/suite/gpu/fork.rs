//! A forked child may drop GPU objects and use the CPU, and is told why it cannot use the GPU.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::*;

#[track_caller]
fn assert_forked<T: Debug>(outcome: rustnufft::Result<T>) {
    assert_refused(outcome, "Forked", &["fork", "spawn"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_child_drops_uses_and_makes_plans_and_the_parent_goes_on() {
    alone(|| {
        let problem = problem();
        let device = gpu();
        let mut plan = plan_on(&device, &problem);
        let mut buffers = Buffers::new(&device, &problem);
        problem.check_plan(&mut plan, TOLERANCE);
        buffers.queue(&mut plan);
        let mut inherited = Some((device, plan, buffers));
        in_a_fork(|| inherited = None);
        in_a_fork(|| {
            let (device, mut plan, mut buffers) = inherited.take().unwrap();
            assert_forked(plan.type1(&problem.values, &mut problem.modes.clone()));
            assert_forked(plan.type2(&buffers.modes, &mut buffers.values));
            assert_forked(problem.case.with_points(|points| plan.set_points(points)));
            assert_forked(buffers.modes.to_vec());
            assert_forked(device.zeros::<f32>(1));
            assert_forked(device.synchronize());
            assert_forked(Plan::<f32>::builder(&[8]).device(&device).build(&[&[0.0]]));
            assert_forked(Device::cuda(0));
            assert_eq!(Device::best().cuda_ordinal(), None);
            check_on(&Device::best(), &problem);
        });
        let (device, plan, buffers) = inherited.unwrap();
        problem.judge(&buffers.download(), TOLERANCE, &plan);
        check_on(&device, &problem);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_child_is_refused_when_another_library_started_the_driver() {
    alone(|| {
        driver::use_primary_context(0);
        in_a_fork(|| assert_forked(Device::cuda(0)));
        check_on(&gpu(), &problem());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_child_does_not_hang_on_what_another_thread_was_doing() {
    alone(|| {
        let problem = problem();
        let device = gpu();
        let stop = AtomicBool::new(false);
        let mut plan = Some(plan_on(&device, &problem));
        let mut child = || {
            assert_forked(plan.take().unwrap().type2(&problem.modes, &mut problem.values.clone()));
            assert_forked(
                problem
                    .case
                    .with_points(|points| Plan::<f32>::builder(&[9, 9]).device(&device).build(points)),
            );
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                (0..).take_while(|_| !stop.load(Relaxed)).for_each(|_| check_on(&device, &problem))
            });
            let forks = catch_unwind(AssertUnwindSafe(|| (0..30).for_each(|_| in_a_fork(&mut child))));
            stop.store(true, Relaxed);
            forks.unwrap();
        });
    });
}
