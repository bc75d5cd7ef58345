//! The normal operator.

use rustnufft::{Error, NormalOperator, Weights};

use super::*;

in_both_precisions!(equals_the_dense_product);

fn equals_the_dense_product<T: Float>() {
    for (index, shape) in SHAPES.into_iter().chain([&[1][..], &[1, 9, 2]]).enumerate() {
        let plain = Case::new(shape, 150, Layout::ALL[index]);
        for (case, tolerance, max_batch) in
            [(plain.clone(), T::TIGHTEST, 1), (with_everything(plain, 3), 1e-3, 2)]
        {
            let weights = positive_weights::<T>(case.points());
            let mut normal = None;
            case.mode_weights.hand_over(|maps| {
                let builder = NormalOperator::builder(&case.builder(tolerance).max_batch(max_batch));
                normal = Some(case.with_points(|points| builder.weights(&weights).maps(maps).build(points))?);
                Ok(())
            });
            let mut normal = normal.unwrap();
            let modes = noise::<T>(3 * case.lengths().1, 1);
            let exact = dense_weighted_type1(&case, &weights, &dense_type2(&case, &widen(&modes)));
            let mut found = poison(modes.len());
            normal.apply(&modes, &mut found).unwrap();
            assert_close(&found, &exact, tolerance, &case.to_string());
            normal.set_stream(&device()).unwrap();
            let found = through_buffers(&modes, modes.len(), |modes, output| normal.apply(modes, output));
            assert_close(&found, &exact, tolerance, "from buffers");
        }
    }
}

/// Such points share their offsets in the cells, so their errors add up.
#[test]
fn points_on_a_lattice_meet_every_tolerance() {
    for shape in [&[16][..], &[6, 8], &[1, 9, 2], &[4, 4, 4]] {
        let case = Case::new(shape, 100, Layout::Lattice);
        let modes = noise::<f64>(case.modes(), 1);
        let exact = dense_weighted_type1(&case, &[1.0], &dense_type2(&case, &modes));
        for tolerance in f64::tolerances().into_iter().step_by(scaled(1, 6)) {
            let builder = NormalOperator::builder(&case.builder(tolerance));
            let mut found = poison(modes.len());
            case.with_points(|points| builder.build(points)).unwrap().apply(&modes, &mut found).unwrap();
            assert_close(&found, &exact, tolerance, &case.to_string());
        }
    }
}

#[test]
fn weights_are_one_by_default_and_no_points_give_zeros() {
    let case = Case::new(&[40, 33], scaled(3000, 200), Layout::Radial);
    let builder = NormalOperator::builder(&case.builder::<f32>(1e-6));
    let modes = noise::<f32>(case.modes(), 1);
    let mut found = poison(modes.len());
    case.with_points(|points| builder.build(points)).unwrap().apply(&modes, &mut found).unwrap();
    assert_close(
        &found,
        &dense_weighted_type1(&case, &[1.0], &dense_type2(&case, &widen(&modes))),
        1e-6,
        "no weights",
    );
    builder.build(&[&[0.0; 0], &[0.0; 0]]).unwrap().apply(&modes, &mut found).unwrap();
    assert!(found.iter().all(|z| z.norm() == 0.0));
}

#[test]
fn bad_input_is_refused() {
    let settings = Case::new(&[8], 3, Layout::Uniform).builder::<f32>(1e-4);
    let x = [0.1, 0.2, 0.3];
    let builder = || NormalOperator::builder(&settings);
    for flaw in [-1e-30, f32::NAN, f32::INFINITY] {
        let weights = [1.0, flaw, -1.0];
        assert_refused!(
            NormalOperator::builder(&settings).weights(&weights).build(&[&x]),
            Error::InvalidWeight { index: 1, .. }
        );
    }
    assert_refused!(builder().weights(&[1.0; 2]).build(&[&x]), Error::LengthMismatch { found: 2, .. });
    assert_refused!(
        builder().maps(Weights::real(&[1.0; 12])).build(&[&x]),
        Error::LengthMismatch { found: 12, .. }
    );
    assert_refused!(
        builder().maps(Weights::real(&[f32::NAN; 8])).build(&[&x]),
        Error::InvalidWeight { index: 0, .. }
    );
    assert_refused!(builder().build(&[&[f64::NAN]]), Error::NonFinitePoint { .. });
    assert_refused!(
        NormalOperator::builder(&settings.clone().memory_limit(9)).build(&[&x]),
        Error::MemoryLimit { .. }
    );
    assert_refused!(
        builder().build(&[&x]).unwrap().apply(&noise(8, 1), &mut poison(16)),
        Error::LengthMismatch { .. }
    );
    let huge = rustnufft::Plan::<f32>::builder(&[100_000; 3]).device(&device());
    assert_refused!(NormalOperator::builder(&huge).build(&[&x, &x, &x]), Error::OutOfMemory { .. });
}
