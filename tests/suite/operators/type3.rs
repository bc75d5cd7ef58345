//! Type 3 and its adjoint.

use rustnufft::{Device, Error, Points, Type3Plan, Type3PlanBuilder};
use rustnufft_oracle::{distance, norm, sample_indices, type3_at};

use super::*;

in_both_precisions!(
    meets_the_tolerance_wherever_the_points_lie,
    grids_far_from_the_origin,
    single_precision_sources_near_a_million,
    sparse_points_on_large_grids,
    long_phases,
    few_distant_points_are_summed_directly,
    coincident_points,
    batches_buffers_and_streams,
    nothing_to_do,
    real_values,
);

pub type Axes = Vec<Vec<f64>>;

#[derive(Clone, Copy, Debug)]
pub enum Spread {
    Uniform,
    /// Where each kernel is at its worst.
    Corners,
    /// In the middle, but for one point.
    Outlier,
}

pub fn cloud(dimensions: usize, count: usize, centre: f64, reach: f64, spread: Spread, seed: u64) -> Axes {
    let mut random = random_stream(seed);
    let mut draw = |point: usize| match (spread, 2.0 * random.f64() - 1.0) {
        (Spread::Uniform, unit) => unit,
        (Spread::Corners, unit) => unit.signum() * (1.0 - 1e-3 * unit.abs()),
        (Spread::Outlier, unit) => [1.0, -1.0].get(point).copied().unwrap_or(0.05 * unit),
    };
    (0..dimensions).map(|_| (0..count).map(|point| centre + reach * draw(point)).collect()).collect()
}

pub fn builder<T: Float>(dimensions: usize, tolerance: f64) -> Type3PlanBuilder<T> {
    Type3Plan::builder(dimensions).device(&device()).tolerance(tolerance)
}

pub fn build<T: Float>(builder: &Type3PlanBuilder<T>, [sources, targets]: &[Axes; 2]) -> Type3Plan<T> {
    builder.build(Points::from_axes(sources), Points::from_axes(targets)).unwrap()
}

/// Asserts the contract both ways, on the root mean square over a few vectors.
#[track_caller]
pub fn check<T: Float>(plan: &mut Type3Plan<T>, ends: &[Axes; 2], sign: i64, tolerance: f64, what: &str) {
    check_over(3, plan, ends, sign, tolerance, what);
}

#[track_caller]
fn check_over<T: Float>(
    draws: usize,
    plan: &mut Type3Plan<T>,
    ends: &[Axes; 2],
    sign: i64,
    tolerance: f64,
    what: &str,
) {
    for (from, to, is_forward) in [(&ends[0], &ends[1], true), (&ends[1], &ends[0], false)] {
        let (inputs, outputs) = (from[0].len(), to[0].len());
        let input = noise::<T>(draws * inputs, 3);
        let mut output = poison(draws * outputs);
        if is_forward { plan.forward(&input, &mut output) } else { plan.adjoint(&input, &mut output) }
            .unwrap();
        let mut square = 0.0;
        for (input, output) in widen(&input).chunks(inputs).zip(widen(&output).chunks(outputs)) {
            let indices = sample_indices(outputs, 30);
            let exact_at = |&k: &usize| {
                let target: Vec<_> = to.iter().map(|axis| axis[k]).collect();
                type3_at(from, input, &target, if is_forward { sign } else { -sign })
            };
            let exact: Vec<_> = indices.iter().map(exact_at).collect();
            let found: Vec<_> = indices.iter().map(|&k| output[k]).collect();
            square += (distance(&found, &exact)
                / norm(&exact).max((exact.len() as f64).sqrt() * norm(input)))
            .powi(2);
        }
        let error = (square / draws as f64).sqrt();
        assert!(
            error <= tolerance,
            "{what}, forward {is_forward}: {error:.2e} at {tolerance:.0e}\n{}",
            plan.info()
        );
    }
}

fn meets_the_tolerance_wherever_the_points_lie<T: Float>() {
    use Spread::*;
    let layouts =
        [[Uniform, Uniform], [Corners, Corners], [Outlier, Corners], [Corners, Outlier], [Outlier, Outlier]];
    let tolerances = T::tolerances();
    for (dimensions, phases) in [(1, [0.5, 300.0]), (2, [2.0, 40.0]), (3, [1.0, 8.0])] {
        let cases = layouts.iter().flat_map(|layout| phases.map(|phase| (layout, phase)));
        for (index, ([sources, targets], phase)) in cases.enumerate().step_by(scaled(1, 5)) {
            let count = scaled(800, 150);
            let ends = [
                cloud(dimensions, count, 1.0, 3.0, *sources, 1),
                cloud(dimensions, count + 9, -0.3 * phase, phase / 3.0, *targets, 2),
            ];
            let (sign, exponent) = if index % 2 == 0 { (Sign::Positive, 1) } else { (Sign::Negative, -1) };
            let tightest = (T::TIGHTEST, 2.5);
            let some = |step: usize, factor| (tolerances[(index + step) % 5], factor);
            for (tolerance, factor) in
                [some(0, 2.0), some(2, 1.5), (1e-2, 1.25), tightest].into_iter().step_by(scaled(1, 2))
            {
                let what = format!("{dimensions}D, {sources:?} to {targets:?}, phases of {phase}");
                let builder = builder::<T>(dimensions, tolerance).sign(sign).upsampling(factor);
                let mut plan = match builder.build(Points::from_axes(&ends[0]), Points::from_axes(&ends[1])) {
                    Err(Error::UnreachableTolerance { best, .. }) if factor < 2.0 => {
                        check(&mut build(&builder.tolerance(best), &ends), &ends, exponent, best, &what);
                        continue;
                    }
                    plan => plan.unwrap(),
                };
                assert!(plan.info().width > 0, "a forced upsampling was ignored");
                check(&mut plan, &ends, exponent, tolerance, &what);
            }
        }
    }
}

/// Wide kernels with little upsampling magnify what the inner one does at the edge of its band.
#[test]
fn clusters_at_the_ends_of_a_tight_grid() {
    for phase in (60..400).step_by(scaled(7, 70)) {
        let ends = [(1.0, 1), (f64::from(phase), 2)]
            .map(|(reach, seed)| cloud(1, 40, 0.0, reach, Spread::Corners, seed));
        for tolerance in [3e-7, 2e-8, 4e-9] {
            let builder = builder::<f64>(1, tolerance).upsampling(1.25);
            let tolerance = match builder.build(Points::from_axes(&ends[0]), Points::from_axes(&ends[1])) {
                Err(Error::UnreachableTolerance { best, .. }) => best,
                _ => tolerance,
            };
            check(
                &mut build(&builder.tolerance(tolerance), &ends),
                &ends,
                1,
                tolerance,
                &format!("phases of {phase}"),
            );
        }
    }
}

/// Their sums are long, and both stages' corrections amplify the rounding by the most that they can.
#[test]
fn clumps_in_the_corners_keep_the_planner_s_margin() {
    const MARGIN: f64 = 1.5;
    for &(dimensions, reach) in scaled(&[(1, 211.0), (2, 13.3)][..], &[(1, 20.0)]) {
        let ends = [1, 2].map(|seed| cloud(dimensions, scaled(2500, 400), 0.5, reach, Spread::Corners, seed));
        let mut plan = build(&builder::<f32>(dimensions, 1e-6), &ends);
        check_over(scaled(32, 8), &mut plan, &ends, 1, 1e-6 / MARGIN, &format!("{dimensions}D"));
    }
}

fn grids_far_from_the_origin<T: Float>() {
    let count = scaled(4000, 400);
    for (dimensions, centres) in [(1, [1e6, -3e4]), (2, [-1e12, 1e9]), (3, [1e6, 0.0]), (2, [0.0, 0.0])] {
        let ends = [(centres[0], 1), (centres[1], 2)]
            .map(|(centre, seed)| cloud(dimensions, count, centre, 2.0, Spread::Uniform, seed));
        for tolerance in T::tolerances().into_iter().rev().step_by(scaled(2, 13)) {
            let builder = builder::<T>(dimensions, tolerance);
            // A GPU sums this few points faster than it grids them.
            let mut plan = build(&if on_gpu() { builder.upsampling(2.5) } else { builder }, &ends);
            assert!(plan.info().width > 0, "{}", plan.info());
            check(&mut plan, &ends, 1, tolerance, &format!("centres {centres:?}"));
        }
    }
}

fn single_precision_sources_near_a_million<T: Float>() {
    let narrowed = |axes: Axes| axes.iter().map(|axis| axis.iter().map(|&x| x as f32).collect()).collect();
    let given: [Vec<Vec<f32>>; 2] = [(1e6, 1), (3.0, 2)]
        .map(|(centre, seed)| narrowed(cloud(2, 200, centre, 4.0, Spread::Uniform, seed)));
    let ends = given
        .each_ref()
        .map(|axes| axes.iter().map(|axis| axis.iter().map(|&x| x.into()).collect()).collect());
    for builder in [builder::<T>(2, 1e-6), builder(2, 1e-6).upsampling(2.5)] {
        let mut plan = builder.build(Points::from_axes(&given[0]), Points::from_axes(&given[1])).unwrap();
        check(&mut plan, &ends, 1, 1e-6, "f32 coordinates");
    }
}

/// Here the planner wants the least upsampling, whose corrections amplify rounding the most.
fn sparse_points_on_large_grids<T: Float>() {
    for (dimensions, reach) in
        [(1, 300.0), (2, 16.0), (3, 5.0), (1, 211.0), (2, 13.3), (2, 19.1)].into_iter().take(scaled(6, 1))
    {
        for spread in [Spread::Uniform, Spread::Corners] {
            let ends = [1, 2].map(|seed| cloud(dimensions, scaled(2500, 60), 0.5, reach, spread, seed));
            for tolerance in T::tolerances().into_iter().rev().step_by(scaled(2, 13)) {
                check(
                    &mut build(&builder::<T>(dimensions, tolerance), &ends),
                    &ends,
                    1,
                    tolerance,
                    &format!("{spread:?}"),
                );
            }
        }
    }
}

/// Rescaled coordinates of one double would be wrong by the largest phase times 1e-16.
fn long_phases<T: Float>() {
    let reach = scaled(300.0, 70.0);
    let ends =
        [(100.0, 1), (-9.0, 2)].map(|(centre, seed)| cloud(1, 300, centre, reach, Spread::Uniform, seed));
    check(
        &mut build(&builder::<T>(1, T::TIGHTEST).upsampling(2.25), &ends),
        &ends,
        1,
        T::TIGHTEST,
        "long phases",
    );
}

fn few_distant_points_are_summed_directly<T: Float>() {
    let three = |reach: f64| vec![vec![0.0, reach, -reach]; 3];
    let many = |count, seed| cloud(2, count, 0.0, 1e5, Spread::Uniform, seed);
    for ends in [[three(1000.0), three(1000.0)], [three(1e30), three(7e99)], [many(700, 1), many(40, 2)]] {
        let mut plan =
            build(&builder::<T>(ends[0].len(), T::TIGHTEST).sign(Sign::Negative).max_batch(2), &ends);
        assert_eq!(plan.info().method, "direct sum");
        check(&mut plan, &ends, -1, T::TIGHTEST, "a direct sum");
    }
}

fn coincident_points<T: Float>() {
    for reaches in [[0.0, 5.0], [5.0, 0.0], [0.0, 0.0], [1e-200, 1e200], [1e-310, 3.0]] {
        let centre = |reach: f64| if reach == 0.0 { 2.5 } else { 0.0 };
        let ends =
            [0, 1].map(|end| cloud(2, 100, centre(reaches[end]), reaches[end], Spread::Uniform, end as u64));
        for builder in [builder::<T>(2, 1e-5), builder(2, 1e-5).upsampling(2.0)] {
            check(&mut build(&builder, &ends), &ends, 1, 1e-5, &format!("reaches {reaches:?}"));
        }
    }
}

fn batches_buffers_and_streams<T: Float>() {
    let ends = [(200, 1), (150, 2)].map(|(count, seed)| cloud(2, count, 2.0, 3.0, Spread::Uniform, seed));
    let input = noise::<T>(5 * 200, 1);
    let plain = builder::<T>(2, 1e-5).deterministic(true);
    for builder in [plain.clone().upsampling(2.0), plain] {
        let mut first = poison(5 * 150);
        build(&builder, &ends).forward(&input, &mut first).unwrap();

        let builder = if on_gpu() { builder } else { builder.device(&Device::cpu_with_threads(3).unwrap()) };
        let mut plan = build(&builder.max_batch(2), &[ends[1].clone(), ends[0].clone()]);
        let interleaved: Vec<_> = (0..400).map(|index| ends[0][index % 2][index / 2]).collect();
        let targets: Vec<_> = ends[1].iter().map(|axis| device().upload(axis).unwrap()).collect();
        plan.set_points(Points::interleaved(&interleaved, 2), Points::from_axes(&targets)).unwrap();
        plan.set_stream(&if on_gpu() { device() } else { plan.device().clone() }).unwrap();
        let again = through_buffers(&input, 5 * 150, |input, output| plan.forward(input, output));
        assert_same_bits(&again, &first, "in chunks, from buffers");
    }
}

fn nothing_to_do<T: Float>() {
    let (none, some): ([f32; 0], _) = ([], [1.0, 2.0]);
    let mut plan = builder::<T>(1, 1e-5).upsampling(2.0).build(&[&none], &[&some]).unwrap();
    let mut output = poison::<T>(4);
    plan.forward(&poison(0), &mut output).unwrap();
    assert_eq!(widen(&output), [Complex64::ZERO; 4]);
    plan.adjoint(&output, &mut poison(0)).unwrap();
    plan.forward(&poison(0), &mut poison(0)).unwrap();
    assert_eq!(rustnufft::type3(&[&some], &noise::<T>(2, 1), &[&none], 1e-5), Ok(Vec::new()));
}

#[test]
fn too_large_a_problem_is_refused_with_its_size() {
    let count = scaled(200_000, 50_000);
    let builder =
        |dimensions| scaled(builder::<f32>(dimensions, 1e-5), builder(dimensions, 1e-5).upsampling(2.0));
    let refusal = |dimensions, reach| {
        let points = cloud(dimensions, count, 0.0, reach, Spread::Uniform, 1);
        builder(dimensions).build(Points::from_axes(&points), Points::from_axes(&points))
    };
    assert!(
        matches!(refusal(3, 1000.0), Err(Error::OutOfMemory { needed, .. }) if needed >= saturated(1_000_000_000_000))
    );
    assert!(refusal(3, 1000.0).is_err_and(|error| error.to_string().contains("the sources' extent times")));
    let cells = saturated(5_000_000_000_000_000) as u128;
    assert!(matches!(refusal(1, 1e8), Err(Error::TooLarge { found, .. }) if found >= cells));
    assert_refused!(refusal(2, 1e100), Error::TooLarge { .. });
    assert_refused!(refusal(1, 1e200), Error::InvalidArgument { name: "phase", .. });
}

#[test]
fn a_memory_limit_is_kept() {
    let ends = [1, 2].map(|seed| cloud(2, 300, 0.0, 9.0, Spread::Uniform, seed));
    for builder in [builder::<f64>(2, 1e-6).upsampling(2.0).max_batch(8), builder(2, 1e-6).max_batch(8)] {
        let refusal =
            builder.clone().memory_limit(100).build(Points::from_axes(&ends[0]), Points::from_axes(&ends[1]));
        let Err(Error::MemoryLimit { needed, .. }) = refusal else { panic!("{refusal:?}") };
        let mut plan = build(&builder.memory_limit(needed), &ends);
        assert!(plan.info().bytes <= needed);
        check(&mut plan, &ends, 1, 1e-6, "at the limit");
    }
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let ends = [1, 2].map(|seed| cloud(2, 90, 0.0, 3.0, Spread::Uniform, seed));
    let mut plan = build(&builder::<f32>(2, 1e-4), &ends);
    let good = Points::from_axes(&ends[0]);
    let mut bad = ends[1].clone();
    (bad[1][70], bad[0][80]) = (f64::NAN, f64::INFINITY);
    assert_refused!(
        plan.set_points(Points::from_axes(&bad), &good),
        Error::NonFinitePoint { index: 70, axis: 1, .. }
    );
    assert_refused!(
        plan.set_points(&good, Points::from_axes(&bad)),
        Error::NonFiniteTarget { index: 70, axis: 1, .. }
    );
    assert_refused!(plan.set_points(&good, &[&bad[0]]), Error::InvalidArgument { .. });
    assert_refused!(plan.set_points(&good, good.clone().stacked(&[1, 89])), Error::InvalidArgument { .. });
    assert_refused!(plan.forward(&noise(91, 1), &mut poison(90)), Error::LengthMismatch { found: 91, .. });
    assert_refused!(plan.adjoint(&noise(180, 1), &mut poison(90)), Error::LengthMismatch { found: 90, .. });
    check(&mut plan, &ends, 1, 1e-4, "after refusals");

    for dimensions in [0, 4, usize::MAX] {
        assert_refused!(builder::<f32>(dimensions, 1e-4).check(), Error::InvalidArgument { .. });
    }
    assert_refused!(builder::<f32>(1, 1e-8).check(), Error::UnreachableTolerance { best: 1e-6, .. });
    let Err(Error::UnreachableTolerance { best, .. }) = builder::<f64>(3, 1e-16).check() else { panic!() };
    let ends = [1, 2].map(|seed| cloud(3, 100, 1.0, 2.0, Spread::Corners, seed));
    check(&mut build(&builder::<f64>(3, best).upsampling(2.5), &ends), &ends, 1, best, "the best tolerance");
}

/// Round centred targets they are spread as real numbers.
fn real_values<T: Float>() {
    for (dimensions, centre) in [(1, 0.0), (2, 0.0), (3, 0.0), (2, 30.0)] {
        let count = scaled(3000, 1500);
        let reach = [60.0, 8.0, 2.0][dimensions - 1];
        let ends = [(1.0, 3.0, 1), (centre, reach, 2)]
            .map(|(centre, reach, seed)| cloud(dimensions, count, centre, reach, Spread::Uniform, seed));
        let mut plan = build(&builder::<T>(dimensions, 1e-4).max_batch(2), &ends);
        let values = held(true, &noise::<T>(3 * count, 3));
        let mut found = poison(3 * count);
        let mut expected = poison(3 * count);
        plan.forward_mixed((&real_parts(&values)).into(), (&mut found).into()).unwrap();
        plan.forward(&values, &mut expected).unwrap();
        assert_close(&found, &widen(&expected), 100.0 * T::TIGHTEST, &plan.info().to_string());
    }
}
