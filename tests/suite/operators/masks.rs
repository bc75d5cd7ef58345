//! A mask gives what the kept points alone give. `combinations` has it with a model's other features.

use rustnufft::{Accumulator, DensityCompensation, Error, Model, Points, Spreader, Stop, Type3Plan, Weights};

use super::*;

in_both_precisions!(
    every_operator_sees_only_the_kept_points,
    errors_name_the_callers_point,
    a_mask_obeys_the_memory_limit
);

/// Coordinates with NaN where the mask is false, the mask, and the kept ones. Runs of each kind cross many words.
fn masked(count: usize) -> (Vec<f64>, Vec<bool>, Vec<f64>) {
    let mut random = random_stream(4);
    let mask: Vec<_> = (0..count).map(|point| random.u8(..8) < [8, 0, 0, 1, 5][point / 100 % 5]).collect();
    let all: Vec<_> =
        mask.iter().map(|&is_kept| if is_kept { 6.0 * random.f64() } else { f64::NAN }).collect();
    let kept = kept_of(&all, &mask);
    (all, mask, kept)
}

fn kept_of<E: Copy>(all: &[E], mask: &[bool]) -> Vec<E> {
    all.iter().zip(mask.iter().cycle()).filter(|pair| *pair.1).map(|pair| *pair.0).collect()
}

fn among_zeros<T: Float>(kept: &[Complex<T>], mask: &[bool]) -> Vec<Complex64> {
    let mut kept = widen(kept).into_iter();
    mask.iter().map(|&is_kept| if is_kept { kept.next().unwrap() } else { Complex64::ZERO }).collect()
}

fn every_operator_sees_only_the_kept_points<T: Float>() {
    let (all, mask, kept) = masked(1013);
    let device = device();
    let bytes =
        device.upload(&mask.iter().map(|&is_kept| 7 * u8::from(is_kept)).collect::<Vec<_>>()).unwrap();
    let points = Points::from(&all).mask_bytes(&bytes);
    let values = noise::<T>(1013, 1);
    let grid = noise::<T>(64, 2);

    let builder = Type3Plan::<T>::builder(1).tolerance(1e-5).device(&device);
    let targets: Vec<_> = (0..64).map(f64::from).collect();
    let mut with = builder.build(&points, &targets).unwrap();
    let mut without = builder.build(&kept, &targets).unwrap();
    let expected = widen(&without.forward_vec(&kept_of(&values, &mask)).unwrap());
    assert_close(&with.forward_vec(&values).unwrap(), &expected, 1e-5, "type 3");
    assert_close(
        &with.adjoint_vec(&grid).unwrap(),
        &among_zeros(&without.adjoint_vec(&grid).unwrap(), &mask),
        1e-5,
        "its adjoint",
    );
    assert_refused!(builder.build(&targets, &points), Error::InvalidArgument { name: "mask", .. });

    let builder = Spreader::<T>::builder(&[64]).device(&device);
    let mut found = poison(1013);
    let mut expected = poison(kept.len());
    builder.build(&points).unwrap().interpolate(&grid, &mut found).unwrap();
    builder.build(&kept).unwrap().interpolate(&grid, &mut expected).unwrap();
    assert_close(&found, &among_zeros(&expected, &mask), 1e-6, "interpolation");

    let density = DensityCompensation::<T>::new(&[64]).device(&device).iterations(2);
    let (mut found, mut expected) = (real_parts(&found), real_parts(&expected));
    density.compute(&points, &mut found).and_then(|()| density.compute(&kept, &mut expected)).unwrap();
    assert_close(&promoted(&found), &among_zeros(&promoted(&expected), &mask), 1e-5, "density weights");

    let mut plan = rustnufft::Plan::<T>::builder(&[64]).device(&device).build(&points).unwrap();
    let mut order = plan.point_order().unwrap();
    order.sort();
    assert_eq!(order, kept_of(&Vec::from_iter(0..1013), &mask));
    plan.set_points(Points::from(&all).mask(&[false; 1013])).unwrap();
    assert!(widen(&plan.type2_vec(&grid).unwrap()) == [Complex64::ZERO; 1013]);
    assert!(widen(&plan.type1_vec(&values).unwrap()) == [Complex64::ZERO; 64]);
    plan.set_points(&kept).unwrap();
    assert_eq!(plan.info().points, kept.len());
}

fn errors_name_the_callers_point<T: Float>() {
    let (mut all, mask, _) = masked(520);
    let settings = rustnufft::Plan::<T>::builder(&[16]).device(&device());
    let mut values = noise::<T>(520, 1);
    values[510] = poison(1)[0];
    let model = Model::new(&settings, Points::from(&all).mask(&mask));
    assert_refused!(
        model.clone().point_weights(Weights::complex(&values)).plan(),
        Error::InvalidWeight { index: 510, .. }
    );
    let refusal = model.solver(Stop::default()).unwrap().solve(&values, &mut poison(16)).unwrap_err();
    assert!(refusal.to_string().contains("510"), "{refusal}");
    assert_refused!(
        settings.build(Points::from(&all).mask(&mask[1..])),
        Error::LengthMismatch { name: "the mask", .. }
    );
    all[507] = f64::INFINITY;
    assert_refused!(settings.build(Points::from(&all).mask(&mask)), Error::NonFinitePoint { index: 507, .. });
}

fn a_mask_obeys_the_memory_limit<T: Float>() {
    let count = scaled(40_000, 9_000);
    let (all, mask, kept) = masked(count);
    let settings = rustnufft::Plan::<T>::builder(&[40]).tolerance(1e-5).device(&device());
    let points = Points::from(&all).mask(&mask);
    let values = noise::<T>(count, 1);
    let modes = noise::<T>(40, 2);
    let Err(Error::MemoryLimit { needed, .. }) = Accumulator::new(&settings.clone().memory_limit(0), 1)
    else {
        panic!()
    };
    let limited = settings.clone().memory_limit(needed);
    let mut plain = settings.build(&kept).unwrap();
    assert_refused!(limited.build(&points), Error::MemoryLimit { .. });
    let (mut spectrum, mut samples) = (poison::<T>(40), poison::<T>(count));
    limited.type1(&points, (&values).into(), (&mut spectrum).into()).unwrap();
    limited.type2(&points, (&modes).into(), (&mut samples).into()).unwrap();
    assert_close(&spectrum, &widen(&plain.type1_vec(&kept_of(&values, &mask)).unwrap()), 2e-5, "type 1");
    assert_close(&samples, &among_zeros(&plain.type2_vec(&modes).unwrap(), &mask), 2e-5, "type 2");
}
