//! Points in chunks.

use rustnufft::{Accumulator, Error, Evaluator, Number, PlanBuilder, Points, View, ViewMut};

use super::*;

in_both_precisions!(
    chunks_meet_the_tolerance_and_are_adjoint,
    a_whole_transform_in_chunks_takes_stacked_sets_and_real_sides,
    many_chunks_do_not_add_up_rounding,
    a_refused_chunk_changes_nothing,
    a_refused_evaluation_writes_nothing,
    nothing_to_add,
);

/// With the least memory that `start` accepts, and so the shortest chunks.
fn tightest<T: Float, R: std::fmt::Debug>(
    settings: &PlanBuilder<T>,
    mut start: impl FnMut(&PlanBuilder<T>) -> rustnufft::Result<R>,
) -> (R, usize) {
    match start(&settings.clone().memory_limit(1)) {
        Err(Error::MemoryLimit { needed, .. }) => {
            (start(&settings.clone().memory_limit(needed)).unwrap(), needed)
        }
        other => panic!("{other:?}"),
    }
}

fn interleave(case: &Case) -> Vec<f64> {
    (0..case.points()).flat_map(|point| case.axes.iter().map(move |axis| axis[point])).collect()
}

fn chunks_meet_the_tolerance_and_are_adjoint<T: Float>() {
    let shapes: [&[usize]; 4] = [&[200], &[18, 15], &[6, 7, 8], &[14, 1, 17]];
    for (index, shape) in shapes.into_iter().enumerate() {
        let count = scaled(4500, 2200);
        let dimensions = shape.len();
        let mut case = Case::new(shape, count, Layout::Uniform);
        if index % 2 == 1 {
            (case.sign, case.order) = (Sign::Negative, ModeOrder::Fft);
        }
        let values = noise::<T>(2 * count, 1);
        let modes = noise::<T>(2 * case.modes(), 2);
        let exact_modes = dense_weighted_type1(&case, &[T::narrow(1.0)], &widen(&values));
        let exact_values = dense_type2(&case, &widen(&modes));
        let rows = interleave(&case);
        for tolerance in [T::TIGHTEST, 1e-3].into_iter().take(scaled(2, 1)) {
            let settings = case.builder::<T>(tolerance).deterministic(index == 1);
            let (mut sum, limit) = tightest(&settings, |settings| Accumulator::new(settings, 2));
            assert!(sum.info().bytes <= limit && sum.info().points < count - 300, "{}", sum.info());
            let part =
                |range: std::ops::Range<usize>| [&values[range.clone()], &values[count..][range]].concat();
            let first: Vec<_> = case.axes.iter().map(|axis| device().upload(&axis[..300]).unwrap()).collect();
            sum.add(Points::from_axes(&first), &device().upload(&part(0..300)).unwrap()).unwrap();
            let mut found = poison(modes.len());
            sum.modes(&mut found).unwrap();
            sum.add(Points::interleaved(&rows[300 * dimensions..], dimensions), &part(300..count)).unwrap();
            sum.modes(&mut found).unwrap();
            assert_close(&found, &exact_modes, tolerance, &format!("type 1, {case}"));

            let (mut series, limit) = tightest(&settings, |settings| Evaluator::new(settings, &modes));
            assert!(series.info().bytes <= limit && series.info().points < count);
            let mut evaluated = poison(values.len());
            series.evaluate(Points::from_axes(&case.axes), &mut evaluated).unwrap();
            assert_close(&evaluated, &exact_values, tolerance, &format!("type 2, {case}"));
            let buffered = through_buffers(&modes, values.len(), |modes, output| {
                Evaluator::new(&settings, modes)?.evaluate(Points::interleaved(&rows, dimensions), output)
            });
            assert_close(&buffered, &exact_values, tolerance, &format!("type 2 in buffers, {case}"));
            assert_adjoint([&modes, &evaluated], [&values, &found], tolerance);
        }
    }
}

fn a_whole_transform_in_chunks_takes_stacked_sets_and_real_sides<T: Float>() {
    let case =
        Case { sets: vec![1500, 0, 1100], ..Case::new(&[12, 15], 2600, Layout::Uniform) }.rounded::<f32>();
    let axes = case.axes_as::<f32>();
    let settings = case.builder::<T>(1e-5);
    let (values, modes) = case.lengths();
    let points = Points::from_axes(&axes).stacked(&case.sets);
    for (adjoint, from, to) in [(false, values, modes), (true, modes, values)] {
        let reals: Vec<T> = noise::<T>(2 * from, 1).iter().map(|z| z.re).collect();
        let input: Vec<_> = reals.iter().map(|&re| Complex::new(re, T::default())).collect();
        let exact = match adjoint {
            true => dense_type2(&case, &widen(&input)),
            false => dense_weighted_type1(&case, &[T::narrow(1.0)], &widen(&input)),
        };
        let [mut found, mut of_reals] = [poison(2 * to), poison(2 * to)];
        let mut parts = real_parts(&poison::<T>(2 * to));
        tightest(&settings, |settings| {
            transform_in_chunks(settings, &points, adjoint, (&input).into(), (&mut found).into())?;
            transform_in_chunks(settings, &points, adjoint, (&reals).into(), (&mut of_reals).into())?;
            transform_in_chunks(settings, &points, adjoint, (&input).into(), (&mut parts).into())
        });
        assert_close(&found, &exact, 1e-5, "stacked");
        assert_close(&of_reals, &exact, 1e-5, "stacked and real");
        assert_close(&promoted(&parts), &held(true, &exact), 1e-5, "stacked, to real parts");
    }
}

/// Equal terms are the worst case for a running sum.
fn many_chunks_do_not_add_up_rounding<T: Float>() {
    let case = Case::new(&[200], 200, Layout::Uniform);
    let chunks = scaled(1000, 20);
    let values = noise::<T>(200, 1);
    let mut found = poison(200);
    let mut sum = Accumulator::new(&case.builder::<T>(T::TIGHTEST), 1).unwrap();
    (0..chunks).for_each(|_| sum.add(Points::from_axes(&case.axes), &values).unwrap());
    sum.modes(&mut found).unwrap();
    let exact = dense_weighted_type1(&case, &[T::narrow(f64::from(chunks))], &widen(&values));
    assert_close(&found, &exact, T::TIGHTEST, "the same chunk again and again");
}

fn a_refused_chunk_changes_nothing<T: Float>() {
    let case = Case::new(&[10, 12], 2500, Layout::Uniform);
    let settings = case.builder::<T>(1e-4).deterministic(true);
    let values = noise::<T>(2500, 1);
    let good = Points::from_axes(&case.axes);
    let mut bad = case.axes.clone();
    bad[1][2400] = f64::NAN;
    let [mut before, mut after] = [poison(120), poison(120)];
    let mut sum = tightest(&settings, |settings| Accumulator::new(settings, 1)).0;
    for _ in 0..2 {
        sum.modes(&mut before).unwrap();
        assert_refused!(
            sum.add(Points::from_axes(&bad), &values),
            Error::NonFinitePoint { index: 2400, axis: 1, .. }
        );
        assert_refused!(sum.add(&good, &values[1..]), Error::LengthMismatch { found: 2499, .. });
        assert_refused!(sum.add(&[&bad[0]], &values), Error::InvalidArgument { .. });
        assert_refused!(sum.add(good.clone().stacked(&[1, 2499]), &values), Error::InvalidArgument { .. });
        assert_refused!(sum.modes(&mut poison(240)), Error::LengthMismatch { found: 240, .. });
        sum.modes(&mut after).unwrap();
        assert_same_bits(&after, &before, "after refusals");
        sum.add(&good, &values).unwrap();
    }
    assert_close(
        &after,
        &dense_weighted_type1(&case, &[T::narrow(1.0)], &widen(&values)),
        1e-4,
        "one good call",
    );

    assert_refused!(Evaluator::new(&settings, &values[..121]), Error::LengthMismatch { found: 121, .. });
    assert_refused!(Accumulator::new(&settings.clone().tolerance(0.0), 1), Error::InvalidArgument { .. });
    assert_refused!(Accumulator::new(&settings, usize::MAX), Error::OutOfMemory { .. });
    let mut series = tightest(&settings, |settings| Evaluator::new(settings, &after)).0;
    assert_refused!(series.evaluate(&good, &mut poison(5000)), Error::LengthMismatch { found: 5000, .. });
}

fn a_refused_evaluation_writes_nothing<T: Float>() {
    // The last point of one chunk and of several, on an axis that is gridded and on one that is dropped.
    for (count, axis, coordinate) in
        [(700, 2, f64::NAN), (2500, 1, f64::INFINITY), (70_000, 2, f64::NEG_INFINITY)]
    {
        let mut case = Case::new(&[10, 1, 12], count, Layout::Uniform);
        case.axes[axis][count - 1] = coordinate;
        let modes = noise::<T>(2 * case.modes(), 1);
        let old = noise::<T>(2 * count, 2);
        let (mut series, limit) =
            tightest(&case.builder::<T>(1e-4), |settings| Evaluator::new(settings, &modes));
        let rows = interleave(&case);
        let singles = case.axes_as::<f32>();
        let buffers: Vec<_> = singles.iter().map(|axis| device().upload(axis).unwrap()).collect();
        let mixed = [View::from(&singles[0]), View::from(&buffers[1]), View::from(&singles[2])];
        let forms = [
            Points::from_axes(&case.axes),
            Points::interleaved(&rows, 3),
            Points::from_axes(&buffers),
            Points::from_axes(mixed),
        ];
        for points in forms {
            let settings = case.builder::<T>(1e-4).memory_limit(limit);
            let mut output = old.clone();
            for outcome in [
                series.evaluate(&points, &mut output),
                transform_in_chunks(&settings, &points, true, (&modes).into(), (&mut output).into()),
            ] {
                let Err(Error::NonFinitePoint { index, axis: named, .. }) = outcome else {
                    panic!("{outcome:?}")
                };
                assert_eq!((index, named), (count - 1, axis));
            }
            assert_same_bits(&output, &old, "after refusals");
        }
    }
}

fn nothing_to_add<T: Float>() {
    let settings = rustnufft::Plan::<T>::builder(&[5]).device(&device());
    let none = [0.0; 0];
    let mut sum = Accumulator::new(&settings, 2).unwrap();
    let mut modes = poison::<T>(10);
    sum.add(&[&none], &poison(0)).unwrap();
    sum.modes(&mut modes).unwrap();
    assert_eq!(widen(&modes), [Complex64::ZERO; 10]);
    Evaluator::new(&settings, &modes).unwrap().evaluate(&[&none], &mut poison(0)).unwrap();
    Accumulator::new(&settings, 0).unwrap().add(&[&[1.0]], &poison(0)).unwrap();
}

/// The settings have a memory limit that no plan for all the points meets.
fn transform_in_chunks<T: Float, I: Number<T>, O: Number<T>>(
    settings: &PlanBuilder<T>,
    points: &Points,
    is_type2: bool,
    input: View<I>,
    output: ViewMut<O>,
) -> rustnufft::Result<()> {
    if is_type2 { settings.type2(points, input, output) } else { settings.type1(points, input, output) }
}
