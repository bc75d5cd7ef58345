//! Whole transforms through each path of the FFT, with batches and maps, against direct sums.

use num_complex::Complex64;
use rustnufft_oracle::{DirectSum, relative_error};

use crate::{Device, ModeOrder, Plan, Sign, Weights};

fn complex_noise(random: &mut fastrand::Rng, len: usize) -> Vec<Complex64> {
    (0..len).map(|_| Complex64::new(random.f64() - 0.5, random.f64() - 0.5)).collect()
}

#[test]
fn every_path_of_the_fft_with_maps() {
    const POINTS: usize = 40;
    const MAPS: usize = 3;
    let shapes: [&[usize]; 8] =
        [&[1], &[101], &[40_001], &[1, 70], &[45, 1], &[130, 75], &[3, 1, 2], &[21, 10, 37]];
    let random = &mut fastrand::Rng::with_seed(1);
    for (shape, flipped) in shapes.into_iter().flat_map(|shape| [(shape, false), (shape, true)]) {
        let len = shape.iter().product();
        let axes: Vec<Vec<f64>> =
            shape.iter().map(|_| (0..POINTS).map(|_| 7.0 * random.f64()).collect()).collect();
        let values = complex_noise(random, MAPS * POINTS);
        let modes = complex_noise(random, len);
        let maps = complex_noise(random, MAPS * len);

        let direct = DirectSum::new(&axes, shape, if flipped { -1 } else { 1 }).fft_order(flipped);
        let mut right_modes = vec![Complex64::ZERO; len];
        let mut right_values = Vec::new();
        for (values, map) in values.chunks(POINTS).zip(maps.chunks(len)) {
            for ((sum, mode), weight) in right_modes.iter_mut().zip(direct.type1(values)).zip(map) {
                *sum += mode * weight.conj();
            }
            right_values.extend(direct.type2(&modes.iter().zip(map).map(|(a, b)| a * b).collect::<Vec<_>>()));
        }

        let results = [(1, 1), (3, 2)].map(|(threads, batch)| {
            let builder = Plan::<f64>::builder(shape).tolerance(1e-12).max_batch(batch);
            let builder = if flipped { builder.sign(Sign::Negative).order(ModeOrder::Fft) } else { builder };
            let axes: Vec<&[f64]> = axes.iter().map(Vec::as_slice).collect();
            let mut plan =
                builder.device(&Device::cpu_with_threads(threads).unwrap()).build(&axes[..]).unwrap();
            plan.set_mode_weights(Weights::Complex((&maps).into())).unwrap();
            let mut found_modes = modes.clone();
            let mut found_values = values.clone();
            plan.type1(&values, &mut found_modes).unwrap();
            plan.type2(&modes, &mut found_values).unwrap();
            (found_modes, found_values)
        });
        assert!(relative_error(&results[0].0, &right_modes) < 2e-12, "type 1 on {shape:?}");
        assert!(relative_error(&results[0].1, &right_values) < 2e-12, "type 2 on {shape:?}");
        assert!(results[0] == results[1], "the bits on {shape:?} depend on the threads or the batch");
    }
}
