//! The least-squares inverse.

use std::ops::ControlFlow;

use rustnufft::{Advice, Error, LeastSquares, LeastSquaresBuilder, NormalOperator, Problem, Weights};

use super::*;

in_both_precisions!(
    solves_the_dense_normal_equations,
    finds_the_best_real_image,
    takes_a_prior_a_right_side_and_damping_for_each_mode,
    each_item_has_maps_of_its_own,
    recovers_modes_of_any_size,
    the_weights_may_be_of_any_size,
    the_maps_may_be_of_any_size,
    an_unreachable_residual_is_reported,
    a_singular_problem_is_not_driven_into_the_noise,
);

fn build<T: Float>(case: &Case, builder: LeastSquaresBuilder<T>) -> LeastSquares<T> {
    case.with_points(|points| builder.build(points)).unwrap()
}

fn solves_the_dense_normal_equations<T: Float>() {
    const DAMPING: f64 = 30.0;
    let residual = 100.0 * T::TIGHTEST.max(scaled(0.0, 1e-5));
    let mut kinds = Vec::new();
    // Few points are gridded in each iteration, and many are folded into a Toeplitz operator.
    for (shape, points) in SHAPES.into_iter().zip([scaled(3000, 300), 15, 200]) {
        let case = with_everything(Case::new(shape, points, Layout::Radial), 2);
        let weights = positive_weights::<T>(points);
        let values = noise::<T>(2 * case.lengths().0, 1);
        for tolerance in [residual / 100.0, residual / 5.0].into_iter().take(scaled(2, 1)) {
            let mut modes = poison(2 * case.lengths().1);
            case.mode_weights.hand_over(|maps| {
                let builder = LeastSquares::builder(&case.builder(tolerance).max_batch(3)).residual(residual);
                let mut solver =
                    build(&case, builder.weights(&weights).maps(maps).damping(DAMPING).max_iterations(500));
                kinds.push(solver.is_toeplitz());
                let report = solver.solve(&values, &mut modes)?;
                assert!(
                    report.converged && report.residual <= residual && report.iterations > 1,
                    "{case}: {report:?}"
                );
                Ok(())
            });
            let modes = widen(&modes);
            let mut left = dense_weighted_type1(&case, &weights, &dense_type2(&case, &modes));
            left.iter_mut().zip(&modes).for_each(|(left, mode)| *left += DAMPING * mode);
            let right = dense_weighted_type1(&case, &weights, &widen(&values));
            assert_close(&left, &right, residual + 5.0 * tolerance, &case.to_string());
        }
    }
    assert!(on_gpu() || kinds.contains(&true) && kinds.contains(&false), "{kinds:?}");
}

fn takes_a_prior_a_right_side_and_damping_for_each_mode<T: Float>() {
    let residual = 100.0 * T::TIGHTEST;
    let case = with_everything(Case::new(&[5, 4], 60, Layout::Uniform), 2);
    let (values, len) = case.lengths();
    let weights = positive_weights::<T>(60);
    let (values, prior, start) = (noise::<T>(2 * values, 1), noise::<T>(2 * len, 2), noise::<T>(2 * len, 3));
    let damping: Vec<_> = (0..20).map(|mode| T::narrow(f64::from(10 + mode))).collect();
    let projected = dense_weighted_type1(&case, &weights, &widen(&values));
    let right_side = narrow::<T>(&projected);
    case.mode_weights.hand_over(|maps| {
        let builder = LeastSquares::builder(&case.builder(T::TIGHTEST)).residual(residual).damping(1e9);
        let mut solver = build(&case, builder.weights(&weights).maps(maps).max_iterations(500));
        for (problem, factor) in [
            (Problem::values(&values).start(&start), 1.0),
            (Problem::right_side(&right_side).damping(3.0), 3.0),
        ] {
            let mut modes = poison(2 * len);
            let report = solver.solve_problem(problem.prior(&prior).mode_damping(&damping), &mut modes)?;
            assert!(report.converged && report.problems.len() == 2 * 3, "{report:?}");
            let modes = widen(&modes);
            let mut left = dense_weighted_type1(&case, &weights, &dense_type2(&case, &modes));
            for (index, (left, prior)) in left.iter_mut().zip(widen(&prior)).enumerate() {
                *left += factor * damping[index % 20].into() * (modes[index] - prior);
            }
            assert_close(&left, &projected, 20.0 * residual, "with a prior");
        }
        let mut refusal = |problem| solver.solve_problem(problem, &mut poison(2 * len));
        assert_refused!(refusal(Problem::values(&values).prior(&prior[1..])), Error::LengthMismatch { .. });
        assert_refused!(
            refusal(Problem::values(&values).mode_damping(&damping[1..])),
            Error::LengthMismatch { .. }
        );
        assert_refused!(refusal(Problem::values(&values).damping(-1.0)), Error::InvalidArgument { .. });
        Ok(())
    });
}

fn each_item_has_maps_of_its_own<T: Float>() {
    let case = Case::new(&[5, 4], 200, Layout::Uniform);
    let tolerance = T::TIGHTEST;
    let maps = noise::<T>(2 * 3 * 20, 1);
    let truth = real_parts(&noise::<T>(4 * 20, 2));
    let (mut values, mut image) = (Vec::new(), Vec::new());
    for (vector, modes) in widen(&promoted(&truth)).chunks(20).enumerate() {
        let own = widen(&maps[vector % 2 * 60..][..60]);
        let coils: Vec<_> = own.iter().zip(modes.iter().cycle()).map(|(map, mode)| map * mode).collect();
        let seen = dense_type2(&case, &coils);
        let back = dense_weighted_type1(&case, &[1.0; 200], &seen);
        image.extend(
            (0..20).map(|mode| (mode..60).step_by(20).map(|at| own[at].conj() * back[at]).sum::<Complex64>()),
        );
        values.extend(seen);
    }
    let settings = case.builder::<T>(tolerance).real_modes();
    let maps = Weights::complex(&maps);
    let builder = LeastSquares::builder(&settings).maps(maps).items(2);
    let mut solver = case.with_points(|points| builder.build(points)).unwrap();
    let mut found = truth.clone();
    assert!(solver.solve(&narrow::<T>(&values), &mut found).unwrap().converged);
    assert_close(&promoted(&found), &widen(&promoted(&truth)), 100.0 * tolerance, "two minibatches");
    assert_refused!(
        solver.solve(&narrow::<T>(&values[..600]), &mut found[..20]),
        Error::LengthMismatch { .. }
    );
    assert_refused!(case.with_points(|points| builder.items(4).build(points)), Error::InvalidArgument { .. });

    let mut plan = case.plan(case.builder::<T>(tolerance));
    plan.set_mode_weights_of_items(maps, 2).unwrap();
    assert_close(&plan.type2_vec(&promoted(&truth)).unwrap(), &values, tolerance, "their type 2");
    assert_close(&plan.type1_vec(&narrow::<T>(&values)).unwrap(), &image, tolerance, "their type 1");

    let builder = NormalOperator::builder(&settings).maps(maps).items(2);
    case.with_points(|points| builder.build(points)).unwrap().apply(&truth, &mut found).unwrap();
    assert_close(&promoted(&found), &held(true, &image), tolerance, "their normal operator");
}

/// In `f32`, rounding alone moves the twelfth iterate of this problem by up to a tenth, at any tolerance.
#[test]
fn counted_iterations_run_however_loose_the_tolerance_is() {
    let case = Case::new(&[16, 16], scaled(3000, 600), Layout::Radial);
    let values = noise::<f64>(scaled(3000, 600), 1);
    let [(loose, report), (tight, _)] = [1e-2, 1e-6].map(|tolerance| {
        let builder = LeastSquares::builder(&case.builder(tolerance));
        let mut modes = poison(256);
        let report = build(&case, builder.max_iterations(12)).solve(&values, &mut modes).unwrap();
        (modes, report)
    });
    assert!(report.iterations == 12 && report.problems[0].is_truncated, "{report:?}");
    assert_close(&loose, &tight, 0.05, "at two tolerances");
}

#[test]
fn the_report_advises_what_helps() {
    let advice = |case: &Case, builder: LeastSquaresBuilder<f64>| {
        let values = noise(case.points(), 1);
        let mut modes = poison(case.modes());
        build(case, builder).solve(&values, &mut modes).unwrap().advice
    };
    let case = Case::new(&[20], 80, Layout::Uniform);
    let builder = LeastSquares::builder(&case.builder(1e-9));
    let Some(Advice::IterateMore { max_iterations, .. }) = advice(&case, builder.clone().max_iterations(6))
    else {
        panic!("six iterations are too few")
    };
    assert_eq!(advice(&case, builder.clone().max_iterations(max_iterations)), None);
    let Some(Advice::AskForLess { residual, .. }) = advice(&case, builder.clone().residual(0.0)) else {
        panic!("rounding leaves a residual")
    };
    assert_eq!(advice(&case, builder.residual(residual)), None);
}

fn recovers_modes_of_any_size<T: Float>() {
    let case = Case::new(&[7, 6], 400, Layout::Uniform);
    let sizes = [1.0, T::MAX.powf(0.8), T::MAX.powf(-0.8), 0.0];
    let truth = noise::<f64>(42, 1);
    let exact = dense_type2(&case, &truth);
    let values: Vec<_> = sizes.iter().flat_map(|size| exact.iter().map(move |value| value * size)).collect();
    let mut solver =
        build(&case, LeastSquares::builder(&case.builder::<T>(1e-6).max_batch(4).deterministic(true)));
    solver.set_stream(&device()).unwrap();
    let found = through_buffers(&narrow::<T>(&values), 4 * 42, |values, modes| {
        solver.solve(values, modes).map(|report| assert!(report.converged))
    });
    for (found, size) in widen(&found).chunks(42).zip(&sizes[..3]) {
        assert_close(
            &found.iter().map(|mode| mode / size).collect::<Vec<_>>(),
            &truth,
            1e-4,
            &format!("at {size:e}"),
        );
    }
    assert!(widen(&found[3 * 42..]).iter().all(|mode| mode.norm() == 0.0));
    let mut alone = poison(42);
    solver.solve(&narrow::<T>(&exact), &mut alone).unwrap();
    assert_same_bits(&alone, &found[..42], "alone and in a batch");
}

/// Their products with the values would vanish, or overflow.
fn the_weights_may_be_of_any_size<T: Float>() {
    let case = Case::new(&[7, 6], 400, Layout::Uniform);
    let truth = noise::<f64>(42, 1);
    for size in [T::MAX.powf(-0.8), T::MAX.powf(0.8)] {
        let values: Vec<_> = dense_type2(&case, &truth).iter().map(|value| value * size).collect();
        let weights = vec![T::narrow(size); 400];
        let mut modes = poison(42);
        let builder = LeastSquares::builder(&case.builder::<T>(1e-6)).weights(&weights).damping(1e-6 * size);
        assert!(build(&case, builder).solve(&narrow::<T>(&values), &mut modes).unwrap().converged);
        let unscaled: Vec<_> = widen(&modes).iter().map(|mode| mode / size).collect();
        assert_close(&unscaled, &truth, 1e-4, &format!("at {size:e}"));
    }
}

fn the_maps_may_be_of_any_size<T: Float>() {
    let case = Case::new(&[7, 6], 400, Layout::Uniform);
    let truth = noise::<f64>(42, 1);
    for size in [T::MAX.powf(-0.8), T::MAX.powf(0.8)] {
        let values: Vec<_> = dense_type2(&case, &truth).iter().map(|value| value * size).collect();
        let maps = narrow::<T>(&[size.into(); 42]);
        let mut modes = poison(42);
        let builder = LeastSquares::builder(&case.builder::<T>(1e-6)).maps(Weights::complex(&maps));
        assert!(build(&case, builder).solve(&narrow::<T>(&values), &mut modes).unwrap().converged);
        assert_close(&modes, &truth, 1e-4, &format!("at {size:e}"));
    }
}

/// Half of a regular grid's nodes, whose solution of least norm is type 1 over the number of modes.
fn a_singular_problem_is_not_driven_into_the_noise<T: Float>() {
    let case = Case::at(
        "half a grid",
        &[32],
        vec![(0..16).map(|j| f64::from(j) * std::f64::consts::TAU / 32.0).collect()],
    );
    let values: Vec<Complex64> = (0..16).map(|j| f64::from(j).into()).collect();
    let exact = dense_weighted_type1(&case, &[1.0 / 32.0; 16], &values);
    assert!((exact[16].re - 3.75).abs() < 1e-12);
    for (tolerance, residual) in
        [(1e-6, 0.0), (1e-6, 1e-7), (T::TIGHTEST, 0.0), (T::TIGHTEST, 0.1 * T::TIGHTEST)]
    {
        let builder = LeastSquares::builder(&case.builder::<T>(tolerance)).residual(residual);
        let mut modes = poison(32);
        build(&case, builder).solve(&narrow::<T>(&values), &mut modes).unwrap();
        assert_close(
            &modes,
            &exact,
            10.0 * tolerance,
            &format!("a residual of {residual:e} at {tolerance:e}"),
        );
    }
}

#[test]
fn a_value_that_is_not_finite_is_named_unless_its_weight_is_zero() {
    let case = Case::new(&[8], 60, Layout::Uniform);
    let mut values = noise::<f64>(2 * 60, 1);
    let mut weights = [1.0; 60];
    let mut modes = [poison(16), poison(16)];
    weights[13] = 0.0;
    let builder = LeastSquares::builder(&case.builder(1e-9).deterministic(true));
    let mut solver = build(&case, builder.clone().weights(&weights));
    solver.solve(&values, &mut modes[0]).unwrap();
    values[73].im = f64::NAN;
    solver.solve(&values, &mut modes[1]).unwrap();
    assert_same_bits(&modes[1], &modes[0], "with a NaN of no weight");
    let refusal = build(&case, builder.clone()).solve(&values, &mut modes[1]).unwrap_err();
    assert!(refusal.to_string().contains("values at index 73"), "{refusal}");
    let refusal =
        case.with_points(|points| builder.maps(Weights::complex(&values[72..80])).build(points)).unwrap_err();
    assert!(refusal.to_string().contains("weight 1 of the array of maps"), "{refusal}");
}

fn an_unreachable_residual_is_reported<T: Float>() {
    let case = Case::new(&[30], 12, Layout::Lattice);
    let values = noise::<T>(12, 1);
    let builder =
        LeastSquares::builder(&case.builder::<T>(1e-4)).damping(0.5).residual(0.0).max_iterations(1000);
    let mut modes = poison(30);
    let report = build(&case, builder).solve(&values, &mut modes).unwrap();
    assert!(!report.converged && report.iterations < 200, "{report:?}");
    assert!(report.residual > 0.0 && report.residual < 10.0 * T::TIGHTEST, "{report:?}");
}

/// A callback has every iteration read, and otherwise a GPU runs on past the stop.
#[test]
fn a_solution_ignores_its_batch_and_how_soon_the_stop_is_seen() {
    const MODES: usize = 530;
    let case = Case::new(&[MODES], 300, Layout::Uniform);
    let builder = LeastSquares::builder(&case.builder::<f32>(1e-5).deterministic(true)).residual(1e-3);
    let mut solver = build(&case, builder);
    // The rows are conditioned differently, so they stop at different iterations.
    let damping: Vec<f32> = [3e2, 3e4, 3e3].iter().flat_map(|&damping| [damping; MODES]).collect();
    let values = noise::<f32>(3 * 300, 1);
    let problem = || Problem::values(&values).mode_damping(&damping);
    let mut modes = poison(3 * MODES);
    let mut watched = poison(3 * MODES);
    let mut calls = 0;
    let report = solver.solve_problem(problem(), &mut modes).unwrap();
    let mut count = |_: &_| {
        calls += 1;
        ControlFlow::Continue(())
    };
    assert_eq!(solver.solve_problem(problem().progress(&mut count), &mut watched).unwrap(), report);
    assert_same_bits(&watched, &modes, "with a callback");
    assert!(
        report.converged && calls == report.iterations && report.problems[1].iterations < calls,
        "{report:?}"
    );

    let mut alone = poison(MODES);
    let second = Problem::values(&values[300..600]).mode_damping(&damping[MODES..2 * MODES]);
    assert_eq!(solver.solve_problem(second, &mut alone).unwrap().problems, report.problems[1..2]);
    assert_same_bits(&alone, &modes[MODES..2 * MODES], "alone");
}

#[test]
fn a_callback_stops_it_and_a_warm_start_goes_on() {
    let case = Case::new(&[20], 80, Layout::Uniform);
    let values = noise::<f64>(80, 1);
    let builder = LeastSquares::builder(&case.builder(1e-9));
    let mut modes = poison(20);
    let mut limited = poison(20);
    let mut seen = Vec::new();
    let stop_at_three = |report: &rustnufft::SolveReport| {
        seen.push(report.iterations);
        if report.iterations == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let stopped = build(&case, builder.clone()).solve_with(&values, &mut modes, stop_at_three).unwrap();
    assert_eq!((seen, stopped.iterations, stopped.converged), (vec![1, 2, 3], 3, false));
    let report = build(&case, builder.clone().max_iterations(3)).solve(&values, &mut limited).unwrap();
    assert_eq!((report.iterations, report.converged), (3, false));
    assert_close(&limited, &modes, 1e-12, "stopped by the limit");

    let mut warm = build(&case, builder.warm_start(true));
    assert!(warm.solve(&values, &mut modes).unwrap().converged);
    let again = warm.solve(&values, &mut modes).unwrap();
    assert_eq!((again.iterations, again.converged), (0, true));
    assert_refused!(
        warm.solve(&values, &mut poison(20)),
        Error::InvalidArgument { name: "starting guess", .. }
    );
}

#[test]
fn bad_input_is_refused() {
    let case = Case::new(&[8], 3, Layout::Uniform);
    let builder = || LeastSquares::builder(&case.builder::<f32>(1e-4));
    let invalid = [
        builder().damping(-1.0),
        builder().damping(f64::NAN),
        builder().residual(1.0),
        builder().max_iterations(0),
    ];
    for builder in invalid {
        assert_refused!(builder.build(&[&[0.0]]), Error::InvalidArgument { .. });
    }
    assert_refused!(builder().weights(&[-1.0]).build(&[&[0.0]]), Error::InvalidWeight { index: 0, .. });
    let mut solver = build(&case, builder());
    let mut modes = noise(8, 1);
    assert_refused!(solver.solve(&noise(4, 1), &mut modes), Error::LengthMismatch { found: 4, .. });
    assert_refused!(solver.solve(&poison(3), &mut modes), Error::InvalidArgument { name: "values", .. });
    assert_eq!(modes, noise(8, 1));
    assert!(solver.solve(&poison(0), &mut poison(0)).unwrap().converged);
    assert!(builder().build(&[&[0.0; 0]]).unwrap().solve(&poison(0), &mut modes).unwrap().converged);
    assert_eq!(widen(&modes), [Complex64::ZERO; 8]);
}

/// Real maps keep the image real up to the FFT, which then works on half the grid. Complex ones do not.
fn finds_the_best_real_image<T: Float>() {
    const DAMPING: f64 = 30.0;
    let residual = 100.0 * T::TIGHTEST.max(scaled(0.0, 1e-5));
    let mut kinds = Vec::new();
    for (shape, points) in SHAPES.into_iter().zip([scaled(3000, 300), 40, 200]).chain([(&[20, 6][..], 2000)])
    {
        for is_complex in [false, true] {
            let mut case = with_everything(Case::new(shape, points, Layout::Uniform), 2);
            case.mode_weights = Multipliers::random(2 * case.modes(), is_complex, 5);
            let weights = positive_weights::<T>(points);
            let values = noise::<T>(case.lengths().0, 1);
            // A residual so small and so near the tolerance rules out the Toeplitz form.
            let residual = if points == 40 { residual.min(8e-6) } else { residual };
            let tolerance = residual / if points == 40 { 8.0 } else { 20.0 };
            let mut image = real_parts(&noise::<T>(case.lengths().1, 2));
            case.mode_weights.hand_over(|maps| {
                let builder = LeastSquares::builder(&case.builder(tolerance).real_modes()).residual(residual);
                let builder = builder.weights(&weights).maps(maps).damping(DAMPING).max_iterations(500);
                let mut solver = case.with_points(|points| builder.warm_start(is_complex).build(points))?;
                kinds.push((is_complex, solver.is_toeplitz()));
                solver
                    .solve(&values, &mut image)
                    .map(|report| assert!(report.converged, "{case}: {report:?}"))
            });
            let modes = widen(&promoted(&image));
            let mut left = dense_weighted_type1(&case, &weights, &dense_type2(&case, &modes));
            left.iter_mut().zip(&modes).for_each(|(left, mode)| *left += DAMPING * mode);
            let right = dense_weighted_type1(&case, &weights, &widen(&values));
            assert_close(
                &held(true, &left),
                &held(true, &right),
                residual + 5.0 * tolerance,
                &case.to_string(),
            );
        }
    }
    assert!(on_gpu() || kinds.contains(&(false, true)) && kinds.contains(&(false, false)), "{kinds:?}");
}
