//! The tolerance holds for data that is as unlike noise as can be: one mode, one tone, or one repeated point.
//! Run with `--nocapture` for the measured figures.

use std::f64::consts::PI;

use rustnufft::{Complex, Complex64, Error};
use rustnufft_oracle::{relative_error, sample_indices};

use crate::support::*;

in_both_precisions!(
    a_single_mode,
    every_entry_of_the_matrix,
    a_pure_tone,
    equal_values_at_a_repeated_point,
    a_real_corner_mode,
    a_forced_grid_keeps_a_corner_mode_within_twenty_tolerances
);

#[track_caller]
fn judge(found: &[Complex64], exact: &[Complex64], tolerance: f64, what: impl FnOnce() -> String) -> f64 {
    let ratio = relative_error(found, exact) / tolerance;
    assert!(ratio <= 1.0, "{ratio:.2} times the tolerance of {tolerance:.1e}: {}", what());
    ratio
}

/// Few points make the planner choose a small grid, and many a narrow kernel.
fn a_single_mode<T: Float>() {
    let shapes: [&[usize]; 3] =
        scaled([&[2000], &[128, 120], &[32, 30, 36]], [&[601], &[34, 18], &[7, 6, 8]]);
    for shape in shapes {
        let mut worst = 0f64;
        let counts = scaled([400, 20_000], [100, 1500]).into_iter().cycle();
        for (layout, points) in
            Layout::ALL.into_iter().zip(counts).chain([(Layout::Uniform, 20_000)]).take(scaled(7, 2))
        {
            let case = Case::new(shape, points, layout);
            let places = [0, 1, 3, shape[0] / 2].map(|steps| diagonal_mode(shape, steps));
            let modes: Vec<_> = places.iter().flat_map(|&place| unit(case.modes(), place)).collect();
            let exact: Vec<_> = places.iter().map(|&place| case.column(place)).collect();
            for tolerance in T::tolerances().into_iter().rev().step_by(scaled(1, 4)) {
                let mut plan = case.plan(case.builder::<T>(tolerance));
                let found = widen(&type2(&mut plan, &narrow(&modes), places.len() * points));
                for (found, exact) in found.chunks(points).zip(&exact) {
                    worst = worst.max(judge(found, exact, tolerance, || format!("{case}\n{}", plan.info())));
                }
            }
        }
        println!("{}D {}: worst single mode over tolerance: {worst:.2}", shape.len(), T::NAME);
    }
}

/// On the diagonal, all axes err in step. Between the powers of ten, plans use up their margins.
fn every_entry_of_the_matrix<T: Float>() {
    for shape in [&[40][..], &[32, 32], &[16, 16, 16]].into_iter().take(scaled(3, 2)) {
        let case = Case::new(shape, scaled(600, 150), Layout::Diagonal);
        let places: Vec<_> =
            (0..=shape[0] / 2).step_by(scaled(1, 8)).map(|steps| diagonal_mode(shape, steps)).collect();
        let modes: Vec<_> = places.iter().flat_map(|&place| unit(case.modes(), place)).collect();
        let exact: Vec<_> = places.iter().flat_map(|&place| case.column(place)).collect();
        let tolerances = std::iter::successors(Some(0.1), |tolerance| Some(tolerance / scaled(1.7, 90.0)));
        for tolerance in tolerances.take_while(|&tolerance| tolerance > 100.0 * T::TIGHTEST) {
            let mut plan = case.plan(case.builder::<T>(tolerance));
            let found = widen(&type2(&mut plan, &narrow(&modes), exact.len()));
            // Rounding is noise, whose largest draw no norm bounds. In `f32` a small grid can make it the larger error.
            let entries = if T::NAME == "f64" { 1 } else { case.points() };
            for (found, exact) in found.chunks(entries).zip(exact.chunks(entries)) {
                judge(found, exact, tolerance, || plan.info().to_string());
            }
        }
    }
}

fn a_real_corner_mode<T: Float>() {
    for shape in scaled(&[&[500][..], &[64, 60], &[24, 20, 22]][..], &[&[20, 18]]) {
        let case = Case::new(shape, scaled(2000, 150), Layout::Uniform);
        let modes: Vec<T> = unit(case.modes(), 0).iter().map(|mode| T::narrow(mode.re)).collect();
        for tolerance in T::tolerances().into_iter().rev().step_by(scaled(2, 13)) {
            let builder = case.builder::<T>(tolerance).real_modes();
            let mut plan = case.with_points(|points| builder.build(points)).unwrap();
            let found = widen(&plan.type2_vec(&modes).unwrap());
            judge(&found, &case.column(0), tolerance, || plan.info().to_string());
        }
    }
}

fn a_forced_grid_keeps_a_corner_mode_within_twenty_tolerances<T: Float>() {
    let case = Case::new(scaled(&[32, 32, 32], &[16, 16]), 200, Layout::Uniform);
    let builder = case.builder::<T>(1e-18).upsampling(1.25);
    let Err(Error::UnreachableTolerance { best, .. }) = builder.estimate(200) else {
        panic!("1e-18 was accepted")
    };
    let mut plan = case.plan(builder.tolerance(best));
    let found = widen(&type2(&mut plan, &narrow(&unit(case.modes(), 0)), 200));
    judge(&found, &case.column(0), 20.0 * best, || plan.info().to_string());
}

/// The FFT's rounding of a tone lands in a few modes, where noise would spread it over all.
fn a_pure_tone<T: Float>() {
    for shape in [&[100][..], &[200], &[270], &[16, 14], &[8, 10, 6]].into_iter().take(scaled(5, 4)) {
        let case = Case::new(shape, 2200, Layout::Uniform);
        let every_mode: Vec<_> = (0..case.modes()).collect();
        let mut plans = [1e-4, T::TIGHTEST].map(|tolerance| (tolerance, case.plan(case.builder(tolerance))));
        let inner = [1.0, -3.0, 2.4].map(|frequency| vec![frequency; shape.len()]);
        for frequencies in inner.into_iter().chain([shape.iter().map(|len| (len / 2) as f64).collect()]) {
            let phase =
                |point: usize| case.axes.iter().zip(&frequencies).map(|(x, k)| k * x[point]).sum::<f64>();
            let tone: Vec<_> = (0..case.points()).map(|point| Complex64::cis(phase(point))).collect();
            let values = narrow::<T>(&tone);
            let exact = case.exact_type1(&widen(&values), &every_mode);
            for (tolerance, plan) in &mut plans {
                let found = type1(plan, &values, case.modes());
                assert_close(&found, &exact, *tolerance, &format!("a tone at {frequencies:?}, {case}"));
            }
        }
    }
}

/// Equal terms all round the same way, so their error grows with their number, not with its root.
fn equal_values_at_a_repeated_point<T: Float>() {
    let most = if on_gpu() { 20_000_000 } else { 300_000 };
    for shape in [&[64][..], &[48, 40], &[20, 24, 16]] {
        let mut worst = 0f64;
        for (seed, &copies) in (1..).zip(scaled(&[100, 1000, 5000, 40_000, most / 10, most][..], &[1500])) {
            // The copies take turns with other points, whose values are zero.
            let few = Case::seeded(shape, 2, Layout::Uniform, seed);
            let period = 1 + seed as usize % 2;
            let axes = few.axes.iter().map(|axis| axis[..period].repeat(copies)).collect();
            let many = Case::at("a repeated point", shape, axes);
            let value = narrow::<T>(&[Complex64::from_polar(1.0, PI / 7.0 * (seed - 1) as f64)])[0];
            let values = [value, Complex::default()][..period].repeat(copies);
            let indices = &mut sample_indices(few.modes(), 400);
            indices.sort_unstable();
            let exact = few.exact_type1(&[widen(&[value])[0] * copies as f64, Complex64::ZERO], indices);
            for tolerance in [T::TIGHTEST, 10.0 * T::TIGHTEST, 1e-4].into_iter().take(scaled(3, 1)) {
                let mut plan = many.plan(many.builder::<T>(tolerance));
                let all = widen(&type1(&mut plan, &values, few.modes()));
                let found: Vec<_> = indices.iter().map(|&index| all[index]).collect();
                worst = worst.max(judge(&found, &exact, tolerance, || format!("{many}\n{}", plan.info())));
            }
        }
        println!("{}D {}: worst repeated point over tolerance: {worst:.2}", shape.len(), T::NAME);
    }
}
