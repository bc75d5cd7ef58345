//! Each operator meets its tolerance for one mode, source, target or pixel at the edge of its band.

use rustnufft::{Accumulator, Evaluator, NormalOperator, Points, Type3Plan};
use rustnufft_oracle::type3_at;

use super::type3::{Axes, Spread, build, builder, cloud};
use super::*;

in_both_precisions!(one_source_or_target, a_repeated_source, a_column_of_the_normal_operator, in_chunks);

/// The errors both ways, when only the first point of the input has a value.
#[track_caller]
fn check_first_points<T: Float>(plan: &mut Type3Plan<T>, ends: &[Axes; 2], tolerance: f64) {
    for (from, to, sign) in [(&ends[0], &ends[1], 1), (&ends[1], &ends[0], -1)] {
        let input = narrow::<T>(&unit(from[0].len(), 0));
        let mut output = poison(to[0].len());
        if sign == 1 { plan.forward(&input, &mut output) } else { plan.adjoint(&input, &mut output) }
            .unwrap();
        let first: Vec<_> = from.iter().map(|axis| [axis[0]]).collect();
        let exact_at = |k: usize| {
            type3_at(&first, &[Complex64::ONE], &to.iter().map(|axis| axis[k]).collect::<Vec<_>>(), sign)
        };
        let exact: Vec<_> = (0..output.len()).map(exact_at).collect();
        assert_close(&output, &exact, tolerance, &format!("sign {sign}, {}", plan.info()));
    }
}

fn one_source_or_target<T: Float>() {
    // So many that even a GPU would rather grid them than sum them.
    let count = scaled(if on_gpu() { 40_000 } else { 4000 }, 300);
    for &(dimensions, reach) in
        scaled(&[(1, 200.0), (1, 3.0), (2, 12.0), (2, 2.0), (3, 4.0)][..], &[(2, 2.0)])
    {
        for spread in [Spread::Uniform, Spread::Corners, Spread::Outlier] {
            let mut ends = [1, 2].map(|seed| cloud(dimensions, count, 0.0, reach, spread, seed));
            ends.iter_mut().flatten().for_each(|axis| axis[0] = reach);
            for tolerance in T::tolerances().into_iter().rev().step_by(scaled(2, 13)) {
                let settings = builder::<T>(dimensions, tolerance);
                let mut plan = build(&if is_small() { settings.upsampling(2.5) } else { settings }, &ends);
                check_first_points(&mut plan, &ends, tolerance);
            }
        }
    }
}

fn a_repeated_source<T: Float>() {
    let (copies, targets) = (scaled(50_000, 1000), scaled(4000, 100));
    for dimensions in 1..=scaled(3, 1) {
        let mut ends = [(copies + 2, 1), (targets, 2)]
            .map(|(count, seed)| cloud(dimensions, count, 0.0, 3.0, Spread::Outlier, seed));
        ends[0].iter_mut().for_each(|axis| axis[2..].fill(2.9));
        let mut values = narrow::<T>(&vec![Complex64::ONE; copies + 2]);
        values[..2].fill(Complex::default());
        let exact_at = |k: usize| {
            let target: Vec<_> = ends[1].iter().map(|axis| axis[k]).collect();
            type3_at(&vec![[2.9]; dimensions], &[Complex64::from(copies as f64)], &target, 1)
        };
        let (exact, mut found): (Vec<_>, _) = ((0..targets).map(exact_at).collect(), poison(targets));
        for tolerance in [T::TIGHTEST, 10.0 * T::TIGHTEST] {
            let mut plan = build(&builder::<T>(dimensions, tolerance), &ends);
            plan.forward(&values, &mut found).unwrap();
            assert_close(&found, &exact, tolerance, &plan.info().to_string());
        }
    }
}

fn a_column_of_the_normal_operator<T: Float>() {
    for shape in scaled(&[&[300][..], &[24, 20], &[10, 8, 12]][..], &[&[8, 9]]) {
        for layout in [Layout::Uniform, Layout::Lattice, Layout::Diagonal] {
            let case = Case::new(shape, 150, layout);
            let exact = dense_weighted_type1(&case, &[1.0], &case.column(0));
            for tolerance in T::tolerances().into_iter().rev().step_by(scaled(2, 13)) {
                let builder = NormalOperator::builder(&case.builder::<T>(tolerance));
                let mut found = poison(exact.len());
                let mut normal = case.with_points(|points| builder.build(points)).unwrap();
                normal.apply(&narrow(&unit(case.modes(), 0)), &mut found).unwrap();
                assert_close(&found, &exact, tolerance, &case.to_string());
            }
        }
    }
}

fn in_chunks<T: Float>() {
    let case = Case::new(scaled(&[30, 24, 20][..], &[8, 9]), 200, Layout::Uniform);
    let tolerance = T::TIGHTEST;
    let settings = case.builder::<T>(tolerance);
    let mut evaluator = Evaluator::new(&settings, &narrow(&unit(case.modes(), 0))).unwrap();
    let mut found = poison(case.points());
    case.with_points(|points| evaluator.evaluate(points, &mut found)).unwrap();
    assert_close(&found, &case.column(0), tolerance, "a corner mode");

    // Equal chunks are equal terms too.
    let chunks = scaled(1000, 40);
    let point = case.axes.iter().map(|axis| [axis[0]]).collect::<Vec<_>>();
    let mut sum = Accumulator::new(&settings, 1).unwrap();
    for _ in 0..chunks {
        sum.add(Points::from_axes(&point), &narrow::<T>(&[Complex64::ONE])).unwrap();
    }
    let values: Vec<_> = unit(case.points(), 0).iter().map(|one| one * chunks as f64).collect();
    let mut found = poison(case.modes());
    sum.modes(&mut found).unwrap();
    assert_close(&found, &dense_weighted_type1(&case, &[1.0], &values), tolerance, "a repeated chunk");
}
