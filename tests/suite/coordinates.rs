//! Every finite coordinate is folded exactly, and every other is refused.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use rustnufft::{Complex64, Error, Points};

use crate::support::*;

in_both_precisions!(
    points_that_drift_out_of_the_period,
    huge_and_tiny_coordinates,
    the_floats_next_to_the_period_s_ends,
    nodes_and_half_nodes_of_the_fine_grid,
    non_finite_points_are_named_and_harm_nothing,
);

fn points_that_drift_out_of_the_period<T: Float>() {
    let mut case = Case::new(&[scaled(64, 16); 2], scaled(1000, 200), Layout::Uniform).rounded::<T>();
    let mut plan = case.plan(case.builder::<T>(1e-5).max_batch(2));
    for pass in 0..scaled(10, 3) {
        let problem = Problem::<T>::with_batch(case.clone(), 2);
        let outputs = problem.run(&mut plan);
        problem.judge(&outputs, 1e-5, &plan);
        let steps = outputs[1].iter().map(|z| z.re.into() * 10f64.powi(pass));
        case.axes.iter_mut().flatten().zip(steps).for_each(|(x, step)| *x = T::round_trip(*x + step));
        case.with_points(|points| plan.set_points(points)).unwrap();
    }
    assert!(case.axes[0].iter().any(|x| x.abs() > 1000.0));
}

/// Puts every value on every axis, beside different ones on the others.
fn mix(values: &[f64], dimensions: usize) -> Vec<Vec<f64>> {
    let shifted = |axis: usize| values.iter().cycle().skip(7 * axis).take(values.len()).copied().collect();
    (0..dimensions).map(shifted).collect()
}

fn huge_and_tiny_coordinates<T: Float>() {
    fn check<T: Float, C: Float>(shape: &[usize]) {
        let powers = (-1074..1023).step_by(scaled(7, 61)).chain(0..70);
        let special = [1e6, 1e30, C::MAX, 3.0 * PI, TAU, 0.0, f64::from(f32::from_bits(1))];
        let magnitudes = powers.map(|power| 1.618_033_988_749_895 * f64::from(power).exp2()).chain(special);
        let values: Vec<_> = magnitudes.filter(|&x| x <= C::MAX).flat_map(|x| [x, -x]).collect();
        let case = Case::at("wild", shape, mix(&values, shape.len())).rounded::<C>();
        Problem::<T>::with_batch(case, scaled(8, 2)).check(T::TIGHTEST);
    }
    // On a GPU, the longest is split into factors, whose rounding these crowded points show.
    for shape in [&[scaled(20_000, 500)][..], &[scaled(40_000, 300)], &[scaled(64, 16); 2], &[9, 8, 7]] {
        check::<T, f32>(shape);
        check::<T, f64>(shape);
    }
}

fn the_floats_next_to_the_period_s_ends<T: Float>() {
    let ends = [-PI, 0.0, PI, TAU, -TAU, 3.0 * PI].map(T::around);
    for modes in (1..=1000).step_by(scaled(1, 111)) {
        let case = Case::at("ends", &[modes], mix(ends.as_flattened(), 1));
        Problem::<T>::with_batch(case, 8).check(if modes % 2 == 0 { T::TIGHTEST } else { 1e-3 });
    }
    for shape in [&[16, 9][..], &[4, 7, 10]] {
        Problem::<T>::new(Case::at("ends", shape, mix(ends.as_flattened(), shape.len()))).check(T::TIGHTEST);
    }
}

/// There the kernel's edge falls exactly on a cell.
fn nodes_and_half_nodes_of_the_fine_grid<T: Float>() {
    for shape in scaled(&[&[100][..], &[16, 20], &[8, 9, 10]][..], &[&[30]]) {
        let any = Case::new(shape, 300, Layout::Uniform);
        for tolerance in T::tolerances().into_iter().flat_map(|tolerance| [3.0 * tolerance, tolerance]) {
            // Forced, since a GPU would sum so small a problem directly and have no grid.
            let grid = any.builder::<T>(tolerance).upsampling(2.0).estimate(any.points()).unwrap().grid;
            for offset in [0.0, 0.5] {
                let snap = |(axis, &cells): (&Vec<f64>, &usize)| {
                    let cell = TAU / cells as f64;
                    axis.iter().map(|x| ((x / cell).floor() + offset) * cell).collect()
                };
                let case = Case::at(
                    &format!("offset {offset}"),
                    shape,
                    any.axes.iter().zip(&grid).map(snap).collect(),
                );
                Problem::<T>::with_batch(case, scaled(8, 2))
                    .check_with(tolerance, |builder| builder.upsampling(2.0));
            }
        }
    }
}

#[test]
fn quarter_turns_give_the_dft() {
    let turn = |j: i32| f64::from(j) * FRAC_PI_2;
    let axes = vec![(0..16).map(|j| turn(j / 4)).collect(), (0..16).map(|j| turn(j % 4)).collect()];
    let (case, modes) = (Case::at("quarter turns", &[4, 4], axes), noise::<f64>(16, 1));
    let term =
        |j: i32, k: i32| modes[k as usize] * Complex64::I.powi(-(j / 4 * (k / 4 - 2) + j % 4 * (k % 4 - 2)));
    let dft: Vec<Complex64> = (0..16).map(|j| (0..16).map(|k| term(j, k)).sum()).collect();
    assert_close(&type2(&mut case.plan(case.builder(1e-12)), &modes, 16), &dft, 1e-12, "4x4");
}

fn non_finite_points_are_named_and_harm_nothing<T: Float>() {
    let count = scaled(100_000, 700);
    let problem = Problem::<T>::new(Case::new(&[7, 6, 8], 300, Layout::Uniform));
    let device = device();
    let builder = problem.case.builder::<T>(1e-4).device(&device);
    let mut plan = problem.case.plan(builder.clone());
    let flaws =
        [(f64::NAN, 300, 0, 0), (f64::INFINITY, 300, 299, 1), (f64::NEG_INFINITY, count, count / 2, 2)];
    for (flaw, count, index, axis) in flaws {
        let mut axes = Case::new(&[7, 6, 8], count, Layout::Uniform).axes_as::<T>();
        axes[axis][index] = T::narrow(flaw);
        // A later flaw must not take the first one's place in the message.
        axes[2][count - 1] = T::narrow(flaw);
        let buffers: Vec<_> = axes.iter().map(|axis| device.upload(axis).unwrap()).collect();
        for points in [Points::from_axes(&axes), Points::from_axes(&buffers)] {
            for error in [builder.build(&points).unwrap_err(), plan.set_points(&points).unwrap_err()] {
                let Error::NonFinitePoint { index: i, axis: a, .. } = error else { panic!("{error}") };
                assert_eq!((i, a), (index, axis));
            }
            problem.check_plan(&mut plan, 1e-4);
        }
    }
}
