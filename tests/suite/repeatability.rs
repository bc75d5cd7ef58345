//! The same bits on every run: always on the CPU, and with the deterministic option on a GPU.

use std::thread;

use rayon::prelude::*;
use rustnufft::{Complex, Device, Plan, PlanBuilder};

use crate::support::*;

in_both_precisions!(
    any_run_and_thread_count,
    a_batch_against_single_calls,
    maps_in_any_chunks,
    whatever_the_plan_did_before
);

fn builder<T: Float>(case: &Case) -> PlanBuilder<T> {
    case.builder(1e-5).deterministic(on_gpu())
}

fn cases() -> [Case; 4] {
    [
        Case::new(&[10, 10, 10], scaled(100_000, 700), Layout::Diagonal),
        Case::new(&[scaled(50_000, 500)], scaled(60_000, 700), Layout::Gaussian),
        Case::new(&[scaled(200, 20), scaled(150, 30)], scaled(40_000, 700), Layout::Radial),
        Case::new(&[scaled(40, 12); 3], scaled(3000, 100), Layout::Uniform),
    ]
}

fn inputs<T: Float>(case: &Case, batch: usize) -> [Vec<Complex<T>>; 2] {
    [noise(batch * case.points(), 1), noise(batch * case.modes(), 2)]
}

fn outputs<T: Float>(plan: &mut Plan<T>, [values, modes]: &[Vec<Complex<T>>; 2]) -> Vec<Complex<T>> {
    [type1(plan, values, modes.len()), type2(plan, modes, values.len())].concat()
}

fn any_run_and_thread_count<T: Float>() {
    for (index, case) in cases().into_iter().enumerate() {
        let inputs = inputs::<T>(&case, 1);
        let first = outputs(&mut case.plan(builder(&case)), &inputs);
        for run in 0..scaled(if index == 0 { 20 } else { 4 }, 1) {
            let threads = 1 + 3 * run % 8;
            let device = if on_gpu() { device() } else { Device::cpu_with_threads(threads).unwrap() };
            let mut plan = case.plan(builder(&case).device(&device));
            assert_same_bits(&outputs(&mut plan, &inputs), &first, &format!("{case}, run {run}"));
        }
    }
}

/// A GPU has other kernels for a batch, and for each width. Eleven vectors fill one walk and start another.
fn a_batch_against_single_calls<T: Float>() {
    let tiny = [&[40][..], &[12, 9]].map(|shape| Case::new(shape, 150, Layout::Radial));
    let tolerances = [1e-2, 1e-5, 1e-9, 1e-13].into_iter().filter(|&tolerance| tolerance >= T::TIGHTEST);
    let small = tolerances.flat_map(|tolerance| tiny.clone().map(|case| (case, tolerance, 11)));
    let large = cases().map(|case| (case, 1e-5, scaled(25, 3)));
    for (case, tolerance, batch) in small.chain(large) {
        let builder = builder(&case).tolerance(tolerance);
        let [values, modes] = inputs::<T>(&case, batch);
        let mut single = case.plan(builder.clone());
        let mut one_by_one = Vec::new();
        one_by_one
            .extend(values.chunks(case.points()).flat_map(|vector| type1(&mut single, vector, case.modes())));
        one_by_one
            .extend(modes.chunks(case.modes()).flat_map(|vector| type2(&mut single, vector, case.points())));
        let inputs = [values, modes];
        for max_batch in [2, batch] {
            let together = outputs(&mut case.plan(builder.clone().max_batch(max_batch)), &inputs);
            assert_same_bits(
                &together,
                &one_by_one,
                &format!("{case} at {tolerance}, chunks of {max_batch}"),
            );
        }
    }
}

/// The longest shape is too long for a GPU's pruned FFT.
fn maps_in_any_chunks<T: Float>() {
    const MAPS: usize = 3;
    for shape in [&[50][..], &[14, 9], &[5, 6, 4], &[30_000]] {
        let case = Case::new(shape, 200, Layout::Uniform);
        let mode_weights = Multipliers::random(MAPS * case.modes(), true, 1);
        let case = Case { sets: vec![70, 130], mode_weights, ..case };
        let values = noise::<T>(2 * MAPS * case.points(), 1);
        let sum = |builder: PlanBuilder<T>| type1(&mut case.plan(builder), &values, 4 * case.modes());
        let one_by_one = sum(builder(&case));
        assert_close(&one_by_one, &widen(&sum(case.builder(1e-5))), 2e-5, &format!("{case}"));
        for max_batch in scaled(&[2, 4, 6][..], &[4]) {
            let chunked = sum(builder(&case).max_batch(*max_batch));
            assert_same_bits(&chunked, &one_by_one, &format!("{case}, chunks of {max_batch}"));
        }
    }
}

fn whatever_the_plan_did_before<T: Float>() {
    for case in cases() {
        let own = inputs::<T>(&case, 1);
        let fresh = outputs(&mut case.plan(builder(&case)), &own);
        for points in [10, case.points()] {
            let before = Case::new(&case.shape, points, Layout::Clump);
            let mut plan = before.plan(builder(&before));
            outputs(&mut plan, &inputs::<T>(&before, 1));
            case.with_points(|points| plan.set_points(points)).unwrap();
            assert_same_bits(&outputs(&mut plan, &own), &fresh, &format!("{case}, after {points} points"));
        }
    }
}

#[test]
fn the_deterministic_option_keeps_the_contract() {
    for shape in [&[700][..], &[30, 25], &[9, 8, 7]] {
        for layout in [Layout::Uniform, Layout::Clump] {
            let case = Case::new(shape, scaled(5000, 300), layout);
            Problem::<f32>::new(case.clone()).check_with(1e-6, |builder| builder.deterministic(true));
            Problem::<f64>::new(case).check_with(1e-13, |builder| builder.deterministic(true));
        }
    }
}

#[test]
fn plans_work_inside_the_caller_s_rayon_loop() {
    let problem = Problem::<f32>::new(Case::new(&[scaled(100, 20); 2], scaled(20_000, 200), Layout::Uniform));
    let own_threads = if on_gpu() { device() } else { Device::cpu_with_threads(2).unwrap() };
    let in_a_loop = || {
        (0..scaled(16, 4)).into_par_iter().for_each(|_| {
            problem.check(1e-4);
            problem.check_with(1e-4, |builder| builder.device(&own_threads));
        });
    };
    in_a_loop();
    for threads in [1, 3] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(in_a_loop);
    }
}

#[test]
fn plans_move_between_threads_that_share_a_device() {
    let problem = Problem::<f64>::new(Case::new(&[20, 15], 300, Layout::Uniform));
    let device = device();
    let build = || problem.case.plan(problem.case.builder(1e-8).device(&device));
    thread::scope(|scope| {
        for mut plan in [(); 4].map(|()| scope.spawn(build).join().unwrap()) {
            let problem = &problem;
            scope.spawn(move || (0..scaled(20, 1)).for_each(|_| _ = problem.check_plan(&mut plan, 1e-8)));
        }
    });
}
