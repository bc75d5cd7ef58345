//! Data of any magnitude, and data that is not finite.

use rustnufft::{Complex, Complex64};

use crate::support::*;

in_both_precisions!(huge_and_tiny_data, zeros_give_zeros, a_nan_shows_and_stays_in_its_vector);

const SHAPES: [&[usize]; 3] = [&[300], &[20, 15], &[7, 6, 8]];

/// Each shape, without the deterministic option and with it.
fn either_way() -> impl Iterator<Item = (&'static [usize], bool)> {
    SHAPES.into_iter().flat_map(|shape| [(shape, false), (shape, true)])
}

fn times<T: Float>(array: &[Complex<T>], factor: f64) -> Vec<Complex<T>> {
    narrow(&widen(array).iter().map(|z| z * factor).collect::<Vec<_>>())
}

/// About 1e±30 in f32 and 1e±298 in f64. Powers of two scale the exact answers exactly.
fn huge_and_tiny_data<T: Float>() {
    let power = if T::NAME == "f32" { 100 } else { 990 };
    for shape in SHAPES {
        let problem = Problem::<T>::new(Case::new(shape, scaled(2000, 200), Layout::Uniform));
        for (tolerance, deterministic) in [(1e-3, false), (T::TIGHTEST, false), (T::TIGHTEST, true)] {
            let mut plan = problem.case.plan(problem.case.builder(tolerance).deterministic(deterministic));
            for factor in [2f64.powi(power), 2f64.powi(-power)] {
                let outputs = [
                    type1(&mut plan, &times(&problem.values, factor), problem.modes.len()),
                    type2(&mut plan, &times(&problem.modes, factor), problem.values.len()),
                ];
                problem.judge(&outputs.map(|output| times(&output, factor.recip())), tolerance, &plan);
            }
        }
    }
}

fn zeros_give_zeros<T: Float>() {
    for (shape, deterministic) in either_way() {
        let problem = Problem::<T>::new(Case::new(shape, 200, Layout::Uniform));
        let mut plan = problem.case.plan(problem.case.builder(1e-4).deterministic(deterministic));
        problem.check_plan(&mut plan, 1e-4);
        let modes = type1(&mut plan, &times(&problem.values, 0.0), problem.modes.len());
        let values = type2(&mut plan, &modes, problem.values.len());
        assert!(widen(&[modes, values].concat()).iter().all(|&z| z == Complex64::ZERO));
    }
}

fn a_nan_shows_and_stays_in_its_vector<T: Float>() {
    for (shape, deterministic) in either_way() {
        let problem = Problem::<T>::with_batch(Case::new(shape, 200, Layout::Uniform), 3);
        let mut plan =
            problem.case.plan(problem.case.builder(1e-4).max_batch(3).deterministic(deterministic));
        let clean = problem.run(&mut plan);
        for flaw in [f64::NAN, f64::INFINITY] {
            let [values, modes] = [&problem.values, &problem.modes].map(|input| {
                let mut flawed = input.clone();
                flawed[input.len() / 2].re = T::narrow(flaw);
                flawed
            });
            let outputs = [type1(&mut plan, &values, modes.len()), type2(&mut plan, &modes, values.len())];
            for (found, clean) in outputs.iter().zip(&clean) {
                let [found, clean] =
                    [found, clean].map(|batch| batch.chunks(batch.len() / 3).collect::<Vec<_>>());
                assert!(widen(found[1]).iter().all(|z| !z.is_finite()), "{shape:?}: {flaw} was lost");
                [0, 2]
                    .into_iter()
                    .for_each(|v| assert_close(found[v], &widen(clean[v]), 1e-4, "a neighbour"));
            }
            problem.check_plan(&mut plan, 1e-4);
        }
    }
}

/// Their products with the kernel's tails are subnormal.
#[test]
fn tiny_values_keep_their_digits() {
    for shape in [&[200][..], &[20, 15], &[7, 6, 8]] {
        let case = Case::new(shape, scaled(3000, 300), Layout::Uniform);
        let values: Vec<_> = noise::<f32>(case.points(), 1).iter().map(|value| value * 2e-35).collect();
        let found = type1(&mut case.plan(case.builder(1e-6).upsampling(2.0)), &values, case.modes());
        assert_close(
            &found,
            &case.exact_type1(&widen(&values), &Vec::from_iter(0..case.modes())),
            1e-6,
            &case.to_string(),
        );
    }
}
