//! A period gives what radians give, however far the points lie. `combinations` has it with a model's other features.

use std::f64::consts::TAU;

use rustnufft::{DensityCompensation, Error, Evaluator, NormalOperator, Plan, Spreader};

use super::*;

#[test]
fn every_operator_takes_a_period() {
    let periods = [0.1, 86_400.0];
    let shape = [20, 2];
    let device = device();
    let mut random = random_stream(1);
    let far = |point: i32| {
        periods.map(|period| period * (random.f64() - 0.5) * 10f64.powi(point % 25 * (point % 7)))
    };
    let given: Vec<[f64; 2]> = (0..300).map(far).collect();
    let radians: Vec<[f64; 2]> =
        given.iter().map(|x| [0, 1].map(|axis| TAU * (x[axis] % periods[axis]) / periods[axis])).collect();
    let (values, modes) = (noise::<f64>(300, 1), noise::<f64>(40, 2));
    let plain = Plan::<f64>::builder(&shape).tolerance(1e-12).device(&device);
    let settings = plain.clone().periods(&periods);
    let mut expected = plain.build(&radians).unwrap();
    let spectrum = expected.type1_vec(&values).unwrap();
    let samples = expected.type2_vec(&modes).unwrap();
    assert_close(&settings.build(&given).unwrap().type1_vec(&values).unwrap(), &spectrum, 2e-12, "a plan");

    let mut found = poison(300);
    Evaluator::new(&settings, &modes).unwrap().evaluate(&given, &mut found).unwrap();
    assert_close(&found, &samples, 2e-12, "an evaluator");

    let builder = Spreader::<f64>::builder(&[20, 20]).centered(true).device(&device);
    let grid = noise::<f64>(400, 3);
    let mut expected = poison(300);
    builder.build(&radians).unwrap().interpolate(&grid, &mut expected).unwrap();
    builder.periods(&periods).build(&given).unwrap().interpolate(&grid, &mut found).unwrap();
    assert_close(&found, &expected, 1e-12, "a centred spreader");

    let density = DensityCompensation::new(&shape).iterations(2).device(&device);
    let [mut found, mut expected] = [[0.0; 300]; 2];
    density
        .compute(&radians, &mut expected)
        .and_then(|()| density.periods(&periods).compute(&given, &mut found))
        .unwrap();
    assert_close(&promoted::<f64>(&found), &promoted(&expected), 1e-9, "density weights");

    // The least memory puts the Toeplitz form in parts, which read the coordinates themselves.
    let wide = Plan::<f64>::builder(&[64, 64]).tolerance(1e-6).device(&device);
    let image = noise::<f64>(4096, 4);
    let mut expected = wide.build(&radians).unwrap();
    let whole = NormalOperator::builder(&wide.clone().max_batch(1)).build(&radians).unwrap().info().bytes;
    let limited = wide.periods(&periods).memory_limit(whole - 1);
    let mut parts = NormalOperator::builder(&limited).build(&given).unwrap();
    let mut found = poison(4096);
    assert!(parts.info().method.contains("parts"), "{}", parts.info());
    parts.apply(&image, &mut found).unwrap();
    let samples = expected.type2_vec(&image).unwrap();
    assert_close(&found, &expected.type1_vec(&samples).unwrap(), 3e-6, "the Toeplitz form in parts");
}

#[test]
fn bad_periods_are_refused() {
    for periods in [&[1.0][..], &[1.0, 0.0], &[-1.0, 1.0], &[f64::NAN, 1.0], &[1.0, f64::INFINITY]] {
        assert_refused!(
            Plan::<f32>::builder(&[4, 4]).periods(periods).estimate(1),
            Error::InvalidArgument { .. }
        );
    }
}
