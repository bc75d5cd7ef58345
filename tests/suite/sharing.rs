//! Second handles on one set of points.

use std::thread;

use rustnufft::{
    Complex, LeastSquares, LinearOperator, NormalOperator, Result, Spreader, Type3Plan, Weights,
};

use crate::support::*;

in_both_precisions!(handles_run_at_once, handles_run_in_turn, every_operator_is_shared);

const TOLERANCE: f64 = 1e-4;

fn weighted(shape: &[usize], seed: u64) -> Case {
    let case = Case::seeded(shape, scaled(5000, 300), Layout::Uniform, seed);
    let point_weights = Multipliers::random(case.points(), true, 1);
    let mode_weights = Multipliers::random(2 * case.modes(), true, 2);
    Case { point_weights, mode_weights, ..case }
}

fn handles_run_at_once<T: Float>() {
    handles_outlive_the_first::<T>(true);
}

fn handles_run_in_turn<T: Float>() {
    handles_outlive_the_first::<T>(false);
}

fn handles_outlive_the_first<T: Float>(at_once: bool) {
    for (shape, deterministic) in [(&[20, 15][..], false), (&[7, 6, 8], true), (&[9000], false)] {
        let problem = Problem::<T>::with_batch(weighted(shape, 1), 1);
        let first = problem.case.plan(problem.case.builder(TOLERANCE).deterministic(deterministic));
        let handles = [(); 3].map(|()| first.share().unwrap());
        assert!(handles.iter().all(|handle| handle.info() == first.info()));
        assert_eq!(handles[0].device() != first.device(), on_gpu());
        drop(first);
        thread::scope(|scope| {
            for mut handle in handles {
                let problem = &problem;
                let thread = scope.spawn(move || {
                    (0..scaled(10, 1)).for_each(|_| _ = problem.check_plan(&mut handle, TOLERANCE))
                });
                if !at_once {
                    thread.join().unwrap();
                }
            }
        });
    }
}

#[test]
fn changing_one_handle_leaves_the_other() {
    let old = Problem::<f32>::with_batch(weighted(&[20, 15], 1), 1);
    let new = Problem::<f32>::with_batch(Case::seeded(&[20, 15], old.case.points(), Layout::Uniform, 2), 1);
    for changed in 0..2 {
        let first = old.case.plan(old.case.builder(TOLERANCE));
        let mut handles = [first.share().unwrap(), first];
        new.case.with_points(|points| handles[changed].set_points(points)).unwrap();
        handles[changed].set_mode_weights(Weights::None).unwrap();
        new.check_plan(&mut handles[changed], TOLERANCE);
        old.check_plan(&mut handles[1 - changed], TOLERANCE);
    }
}

fn every_operator_is_shared<T: Float>() {
    fn compare<T: Float, A: LinearOperator<T>>(first: Result<A>, share: fn(&A) -> Result<A>) {
        let run = |mut operator: A| -> Vec<Complex<T>> {
            let [rows, columns] = operator.shape();
            let (mut between, mut back) = (poison(rows), poison(columns));
            operator.apply((&noise(columns, 1)).into(), (&mut between).into()).unwrap();
            operator.apply_adjoint((&between).into(), (&mut back).into()).unwrap();
            back
        };
        let first = first.unwrap();
        let second = share(&first).unwrap();
        let expected = run(first);
        assert_same_bits(&run(second), &expected, std::any::type_name::<A>());
    }
    let case = Case::new(&[20, 16], 300, Layout::Uniform);
    let settings = case.builder::<T>(TOLERANCE).deterministic(true);
    let type3 = Type3Plan::<T>::builder(2).device(&device()).tolerance(TOLERANCE).deterministic(true);
    let spreader = Spreader::<T>::builder(&case.shape).device(&device()).deterministic(true);
    case.with_points(|points| {
        compare(type3.build(&points, &points), Type3Plan::share);
        compare(type3.upsampling(2.0).build(&points, &points), Type3Plan::share);
        compare(spreader.tolerance(TOLERANCE).build(&points), Spreader::share);
        compare(NormalOperator::builder(&settings).build(&points), NormalOperator::share);
        let first = LeastSquares::builder(&settings).max_iterations(2).build(&points).unwrap();
        let [second, first] = [first.share().unwrap(), first].map(|mut solver| {
            let mut modes = poison(case.modes());
            solver.solve(&noise(300, 1), &mut modes).map(|_| modes).unwrap()
        });
        assert_same_bits(&second, &first, "least squares");
    });
}
