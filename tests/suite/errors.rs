//! Bad input gets a typed error whose message names the offending value, and changes nothing.

use std::fmt::Debug;

use rustnufft::{Complex32, Device, Error, Plan, PlanBuilder, Points, Result, limits};

use crate::support::*;

/// Asserts the variant, and that the message has these words.
macro_rules! assert_refused {
    ($result:expr, $($variant:ident)|+, $words:expr) => {{
        let error = refusal($result);
        assert!(matches!(error, $(Error::$variant { .. })|+), "{error:?}");
        assert!(error.to_string().contains($words), "{:?} is not in: {error}", $words);
    }};
}

#[track_caller]
fn refusal<T: Debug>(result: Result<T>) -> Error {
    result.unwrap_err()
}

fn builder(shape: &[usize]) -> PlanBuilder<f32> {
    Plan::builder(shape).device(&device())
}

const X: [f64; 3] = [0.1, 0.2, 0.3];

#[test]
fn settings_that_make_no_sense() {
    let mut bad = vec![
        (builder(&[]), "dimensions 0".to_string()),
        (builder(&[2; 4]), "dimensions 4".into()),
        (builder(&[0]), "modes [0]".into()),
        (builder(&[8]).max_batch(0), "max_batch 0".into()),
    ];
    for value in [0.0, -1e-6, 1.0, f64::NAN, f64::INFINITY] {
        bad.push((builder(&[8]).tolerance(value), format!("tolerance {value:?}")));
        bad.push((builder(&[8]).upsampling(value), format!("upsampling {value:?}")));
    }
    for (builder, words) in bad {
        assert_refused!(builder.estimate(3), InvalidArgument, &words);
        assert_refused!(builder.build(&[&X]), InvalidArgument, &words);
    }
    assert_refused!(Device::cpu_with_threads(0), InvalidArgument, "thread count 0");
    assert_refused!(rustnufft::type1(&[&X], &[Complex32::ONE; 3], &[0], 1e-3), InvalidArgument, "modes");
    assert_refused!(rustnufft::type2(&[&X], &[Complex32::ONE; 3], &[], 1e-3), InvalidArgument, "dimensions");
}

#[test]
fn tolerances_out_of_reach() {
    assert_refused!(builder(&[64]).tolerance(1e-9).build(&[&X]), UnreachableTolerance, "1e-9");
    assert_refused!(builder(&[64]).tolerance(5e-324).build(&[&X]), UnreachableTolerance, "5e-324");
    assert_refused!(builder(&[32; 3]).upsampling(1.25).build(&[&X, &X, &X]), UnreachableTolerance, "1e-6");
}

#[test]
fn points_that_do_not_fit() {
    let builder = builder(&[8, 8]);
    assert_refused!(builder.build(&[&X]), InvalidArgument, "per point 1");
    assert_refused!(builder.build(&[&X, &X, &X]), InvalidArgument, "per point 3");
    assert_refused!(
        builder.build(Points::from_axes(&Vec::<Vec<f32>>::new())),
        InvalidArgument,
        "per point 0"
    );
    assert_refused!(builder.build(Points::interleaved(&X, 0)), InvalidArgument, "per point 0");
    assert_refused!(builder.build(Points::interleaved(&X, 2)), LengthMismatch, "3 elements");
    assert_refused!(builder.build(&[&X[..], &X[1..]]), LengthMismatch, "2 elements");
    let stacked = |lengths| builder.build(Points::from(&[&X, &X]).stacked(lengths));
    assert_refused!(stacked(&[]), InvalidArgument, "set lengths");
    assert_refused!(stacked(&[1, 1]), LengthMismatch, "needs 2");
    assert_refused!(stacked(&[usize::MAX, 4]), LengthMismatch, "3 elements");
}

#[test]
fn arrays_that_do_not_fit_are_left_alone() {
    let mut plan = builder(&[8]).build(&[&X]).unwrap();
    for (values, modes, words) in
        [(3, 7, "7 elements"), (2, 8, "2 elements"), (3, 16, "needs 6"), (3, 0, "needs 0")]
    {
        let (mut values, mut modes) = (vec![Complex32::I; values], vec![Complex32::I; modes]);
        assert_refused!(plan.type1(&values, &mut modes), LengthMismatch, words);
        assert_refused!(plan.type2(&modes, &mut values), LengthMismatch, words);
        assert!(values.iter().chain(&modes).all(|&z| z == Complex32::I));
    }
    assert_refused!(rustnufft::type1(&[&X], &[Complex32::ONE; 4], &[8], 1e-3), LengthMismatch, "4 elements");
    assert_refused!(rustnufft::type2(&[&X], &[Complex32::ONE; 9], &[8], 1e-3), LengthMismatch, "9 elements");
    let mut buffer = device().upload(&X).unwrap();
    assert_refused!(buffer.copy_from(&X[1..]), LengthMismatch, "needs 2");
    assert_refused!(buffer.copy_to(&mut [0.0; 4]), LengthMismatch, "4 elements");
}

#[test]
fn sizes_past_the_limits() {
    let past = limits::MAX_MODES_PER_AXIS + 1;
    assert_refused!(builder(&[past]).build(&[&X]), TooLarge, &past.to_string());
    assert_refused!(builder(&[usize::MAX; 3]).estimate(3), TooLarge, "modes");
    assert_refused!(builder(&[8]).estimate(limits::MAX_POINTS + 1), TooLarge, "points");
    assert_refused!(Device::cpu_with_threads(usize::MAX), TooLarge, "threads");
    let sets = vec![0; limits::MAX_SETS + 1];
    assert_refused!(builder(&[8]).build(Points::from(&[&X[..0]]).stacked(&sets)), TooLarge, "sets");
}

#[test]
fn sizes_past_the_memory_leave_the_device_working() {
    let most = limits::MAX_MODES_PER_AXIS;
    for shape in
        [&[100_000; 3][..], &[most; 3], &[1 << 21, 1 << 21, 1 << 22], &[most, most], &[1, most, 1 << 16]]
    {
        let points = Points::from_axes(vec![&X; shape.len()]);
        for max_batch in [1, usize::MAX] {
            let builder = builder(shape).max_batch(max_batch);
            assert!(
                builder.estimate(3).map_or(true, |info| info.bytes > saturated(1 << 46).min(usize::MAX - 1)),
                "{shape:?}"
            );
            assert_refused!(builder.build(&points), OutOfMemory | TooLarge, "");
        }
        assert_refused!(
            rustnufft::type1(&points, &[Complex32::ONE; 3], shape, 1e-3),
            OutOfMemory | TooLarge,
            ""
        );
    }
    let error = refusal(builder(&[100_000; 3]).build(&[&X, &X, &X]));
    let Error::OutOfMemory { needed, available, .. } = error else { panic!("{error}") };
    assert!(needed >= saturated(8_000_000_000_000_000) && 0 < available && available < needed, "{error}");
    for len in [saturated(1 << 50), usize::MAX / 8 + 1, usize::MAX] {
        assert_refused!(device().zeros::<Complex32>(len), OutOfMemory, "bytes");
    }
    Problem::<f32>::new(Case::new(&[20, 15], 200, Layout::Uniform)).check(1e-4);
}

/// The batch limit is only an upper bound, so even the largest must give a plan or a typed refusal.
#[test]
fn an_unbounded_batch_limit() {
    let problem = Problem::<f32>::new(Case::new(&[20, 15], 200, Layout::Uniform));
    let builder = problem.case.builder(1e-4).max_batch(usize::MAX).memory_limit(50 << 20);
    problem.check_plan(&mut problem.case.plan(builder), 1e-4);
}

#[test]
fn other_threads_are_no_stream_to_move_to() {
    let threads = |count| Device::cpu_with_threads(count).unwrap();
    let mut plan = builder(&[8]).device(&threads(2)).build(&[&X]).unwrap();
    plan.set_stream(&threads(2)).unwrap();
    for other in [threads(1), Device::cpu()] {
        assert_refused!(plan.set_stream(&other), InvalidArgument, "thread count");
    }
}

#[test]
fn a_gpu_that_does_not_exist() {
    assert_refused!(Device::cuda(999), GpuUnavailable, "");
    assert_refused!(Device::cuda(usize::MAX), GpuUnavailable, "");
}
