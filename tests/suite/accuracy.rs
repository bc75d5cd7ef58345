//! The tolerance asked for is the error you get. Run with `--nocapture` for the measured figures.

use std::collections::BTreeMap;

use rustnufft::{Complex64, Error};

use crate::support::*;

in_both_precisions!(
    sweep,
    every_width,
    every_upsampling,
    error_does_not_grow_with_the_modes,
    long_sums_into_few_cells,
    the_best_tolerance_that_an_error_names_is_met,
);

fn shapes() -> [&'static [usize]; 3] {
    scaled([&[1201], &[48, 61], &[20, 17, 24]], [&[601], &[15, 18], &[7, 6, 8]])
}

fn sweep<T: Float>() {
    let tolerances = T::tolerances();
    for shape in shapes() {
        let mut ratios = Vec::new();
        for (index, layout) in Layout::ALL.into_iter().enumerate() {
            let problem = Problem::<T>::new(Case::new(shape, scaled(2500, 200), layout).rounded::<T>());
            // At the small scale the layouts share out the tolerances.
            let own = tolerances.iter().skip(scaled(0, index)).step_by(scaled(1, Layout::ALL.len()));
            ratios.extend(own.map(|&tolerance| problem.check(tolerance)));
        }
        ratios.sort_by(f64::total_cmp);
        let median = ratios[ratios.len() / 2];
        let worst = ratios[ratios.len() - 1];
        println!("{}D {}: error over tolerance: median {median:.2}, worst {worst:.2}", shape.len(), T::NAME);
    }
}

/// For each width that the planner ever picks here, a tolerance and an upsampling that lead to it.
fn settings_by_width<T: Float>(case: &Case) -> BTreeMap<usize, (f64, f64)> {
    let mut settings = BTreeMap::new();
    let builder = case.builder::<T>(0.5);
    for upsampling in [2.0, 1.5, 1.25] {
        for tolerance in (2..=56).map(|step| 10f64.powf(-0.25 * f64::from(step))) {
            let Ok(info) =
                builder.clone().tolerance(tolerance).upsampling(upsampling).estimate(case.points())
            else {
                break;
            };
            settings.entry(info.width).or_insert((tolerance, upsampling));
        }
    }
    settings
}

/// Each width has code of its own, and the density and the batch choose between methods.
fn every_width<T: Float>() {
    let dense: [&[usize]; 3] = scaled([&[300], &[24, 20], &[9, 10, 8]], [&[210], &[15, 14], &[8, 8, 8]]);
    let sparse: [&[usize]; 3] =
        scaled([&[9000], &[150, 128], &[30, 36, 32]], [&[3000], &[60, 48], &[12, 14, 16]]);
    let cases =
        dense.map(|shape| (shape, scaled(12_000, 2000))).into_iter().chain(sparse.map(|shape| (shape, 200)));
    for (shape, points) in cases {
        let problem = Problem::<T>::with_batch(Case::new(shape, points, Layout::Uniform), 3);
        let single = Problem::<T>::with_batch(problem.case.clone(), 1);
        let settings = settings_by_width::<T>(&problem.case);
        let widest = if T::NAME == "f32" { 8 } else { 16 };
        // On a GPU a wider kernel can be the cheaper one.
        assert!(
            on_gpu() || (2..=widest).all(|width| settings.contains_key(&width)),
            "{shape:?} has only {settings:?}"
        );
        for (tolerance, upsampling) in settings.into_values() {
            for problem in [&single, &problem] {
                problem.check_with(tolerance, |builder| builder.upsampling(upsampling));
            }
        }
    }
}

/// A forced upsampling either meets the tolerance or is refused, and is never quietly changed.
fn every_upsampling<T: Float>() {
    for shape in scaled(&[&[2000][..], &[100, 64], &[32, 32, 32], &[10, 10, 10]][..], &[&[10, 10, 10]]) {
        let problem = Problem::<T>::new(Case::new(shape, scaled(600, 200), Layout::Uniform));
        for tolerance in [1e-3, 1e-6, T::TIGHTEST] {
            problem.check(tolerance);
            for &upsampling in scaled(&[1.25, 1.37, 1.5, 2.0, 2.6, 3.0][..], &[1.25, 3.0]) {
                match problem
                    .case
                    .builder::<T>(tolerance)
                    .upsampling(upsampling)
                    .estimate(problem.case.points())
                {
                    Ok(info) => {
                        let most = (1.25 * upsampling).max(16.0 / shape[0] as f64);
                        assert!((upsampling..=most).contains(&info.upsampling), "{upsampling}: {info}");
                        problem.check_with(tolerance, |builder| builder.upsampling(upsampling));
                    }
                    Err(Error::UnreachableTolerance { best, .. }) => {
                        assert!(upsampling < 2.0 && best > tolerance)
                    }
                    Err(other) => panic!("{other}"),
                }
            }
        }
    }
}

fn the_best_tolerance_that_an_error_names_is_met<T: Float>() {
    // In f64 the best tolerance is no larger than the direct sum's own error.
    const DIRECT_SUM_ROUNDING: f64 = 1e-15;
    for shape in scaled([&[2000][..], &[64, 64], &[32, 32, 32]], shapes()) {
        let problem = Problem::<T>::new(Case::new(shape, scaled(600, 200), Layout::Uniform));
        for upsampling in [None, Some(1.25)] {
            let force = |builder: rustnufft::PlanBuilder<T>| {
                upsampling.into_iter().fold(builder, |b, f| b.upsampling(f))
            };
            let refusal = force(problem.case.builder(1e-18)).estimate(problem.case.points());
            let Err(Error::UnreachableTolerance { best, .. }) = refusal else { panic!("{refusal:?}") };
            assert!(upsampling.is_some() || best <= T::TIGHTEST);
            let mut plan = problem.case.plan(force(problem.case.builder(best)));
            problem.check_plan(&mut plan, best.hypot(DIRECT_SUM_ROUNDING));
        }
    }
}

#[test]
fn the_noise_of_these_tests_holds_no_tone() {
    let case = Case::new(&[200], 2200, Layout::Uniform);
    let every_mode: Vec<_> = (0..case.modes()).collect();
    for seed in 1..=4 {
        let modes = case.exact_type1(&noise::<f64>(case.points(), seed), &every_mode);
        // A mode of noise has a chance of e⁻¹⁵ to reach 15 times the mean power.
        assert!(modes.iter().all(|mode| mode.norm_sqr() < 15.0 * case.points() as f64), "seed {seed}");
    }
}

fn error_does_not_grow_with_the_modes<T: Float>() {
    for &modes in scaled(&[1000, 10_000, 100_000, 1_000_000][..], &[1000, 30_000]) {
        let problem = Problem::<T>::new(Case::new(&[modes], 250, Layout::Uniform).rounded::<T>());
        for tolerance in [10.0 * T::TIGHTEST, T::TIGHTEST] {
            problem.check(tolerance);
        }
    }
}

/// Added one by one in the working precision, these terms would miss the tolerance several times over.
fn long_sums_into_few_cells<T: Float>() {
    // A few hundred places, each taken by thousands of points, keep the direct sum short.
    const PLACES: usize = 500;
    let copies = scaled(if on_gpu() { 20_000 } else { 3000 }, 8);
    for shape in [&[64][..], &[64, 64], &[32, 32, 32]] {
        let few = Case::new(shape, PLACES, Layout::Clump).rounded::<T>();
        let many =
            Case::at("repeated clump", shape, few.axes.iter().map(|axis| axis.repeat(copies)).collect());
        let mut plan = many.plan(many.builder::<T>(T::TIGHTEST));
        let random = noise::<T>(many.points(), 3);
        // Terms of one sign grow the sums fastest.
        let positive = narrow(&widen(&random).iter().map(|z| z.norm().into()).collect::<Vec<_>>());
        for (values, kind) in [(random, "random"), (positive, "positive")] {
            let wide = widen(&values);
            let merged: Vec<Complex64> =
                (0..PLACES).map(|j| wide[j..].iter().step_by(PLACES).sum()).collect();
            let exact = few.exact_type1(&merged, &(0..few.modes()).collect::<Vec<_>>());
            let found = type1(&mut plan, &values, few.modes());
            assert_close(&found, &exact, T::TIGHTEST, &format!("{kind} values, {}", plan.info()));
        }
    }
}
