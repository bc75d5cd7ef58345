//! Spreading and interpolation alone, and their kernel.

use std::f64::consts::{PI, TAU};

use rustnufft::{Error, Points, Spreader, SpreadingKernel, Weights};

use super::*;

in_both_precisions!(equals_the_matrix_of_its_kernel);

/// `[point][cell]`.
fn matrix(kernel: &SpreadingKernel, grid: &[usize], axes: &[Vec<f64>], origin: f64) -> Vec<Vec<f64>> {
    let row = |point: usize| {
        grid.iter().zip(axes).fold(vec![1.0], |row: Vec<f64>, (&len, axis)| {
            let wave = rustnufft_oracle::type3_at(&[[axis[point]]], &[Complex64::ONE], &[1.0], 1);
            let place = (wave.arg() - origin) / TAU * len as f64;
            let weight = |cell: usize| {
                (-2..=2)
                    .map(|wrap| kernel.value(cell as f64 + f64::from(wrap) * len as f64 - place))
                    .sum::<f64>()
            };
            row.iter().flat_map(|outer| (0..len).map(move |cell| outer * weight(cell))).collect()
        })
    };
    (0..axes[0].len()).map(row).collect()
}

fn equals_the_matrix_of_its_kernel<T: Float>() {
    const POINTS: usize = 70;
    for (grid, centered) in [(&[37][..], true), (&[6], false), (&[7, 20], false), (&[9, 6, 11], true)] {
        let mut axes = Layout::Uniform.axes(grid, POINTS, 1);
        (axes[0][0], axes[0][1]) = (1e30, -700.0);
        let builder =
            Spreader::<T>::builder(grid).device(&device()).tolerance(1e-4).centered(centered).max_batch(2);
        let mut spreader = builder.build(Points::interleaved(&[0.5; 6], grid.len())).unwrap();
        spreader.set_points(Points::from_axes(&axes).stacked(&[30, 40])).unwrap();
        let weights = noise::<T>(POINTS, 7);
        spreader.set_point_weights(Weights::complex(&weights)).unwrap();
        spreader.set_stream(&device()).unwrap();

        let matrix = matrix(&builder.kernel().unwrap(), grid, &axes, if centered { -PI } else { 0.0 });
        let cells = matrix[0].len();
        let values = noise::<T>(3 * POINTS, 1);
        let grids = noise::<T>(3 * 2 * cells, 2);
        let weights = widen(&weights);
        let mut spread = vec![Complex64::ZERO; grids.len()];
        let mut interpolated = vec![Complex64::ZERO; values.len()];
        let (wide_values, wide_grids) = (widen(&values), widen(&grids));
        for (index, value) in wide_values.iter().enumerate() {
            let vector = index / POINTS;
            let point = index % POINTS;
            let first = (2 * vector + usize::from(point >= 30)) * cells;
            for (cell, entry) in matrix[point].iter().enumerate() {
                spread[first + cell] += entry * value * weights[point].conj();
                interpolated[index] += entry * wide_grids[first + cell] * weights[point];
            }
        }
        let mut found = poison(grids.len());
        spreader.spread(&values, &mut found).unwrap();
        assert_close(&found, &spread, T::TIGHTEST, &format!("spreading on {grid:?}"));
        let found =
            through_buffers(&grids, values.len(), |grids, values| spreader.interpolate(grids, values));
        assert_close(&found, &interpolated, T::TIGHTEST, &format!("interpolating on {grid:?}"));
    }
}

#[test]
fn a_dft_over_the_kernels_transform_is_type_1() {
    for (tolerance, cells) in [(1e-3, 80), (1e-7, 101), (1e-12, 128)] {
        let case = Case::new(&[64], 300, Layout::Uniform);
        let values = noise::<f64>(300, 1);
        let builder = Spreader::builder(&[cells])
            .device(&device())
            .tolerance(tolerance)
            .upsampling(cells as f64 / 64.0);
        let mut spreader = builder.build(Points::from_axes(&case.axes)).unwrap();
        let mut grid = poison(cells);
        spreader.spread(&values, &mut grid).unwrap();
        let mode = |k: i32| {
            let wave =
                |cell: usize| Complex64::cis(TAU * f64::from(k * cell as i32 % cells as i32) / cells as f64);
            let sum: Complex64 = grid.iter().enumerate().map(|(cell, value)| value * wave(cell)).sum();
            sum / spreader.kernel().transform(TAU * f64::from(k) / cells as f64)
        };
        assert_close(
            &(-32..32).map(mode).collect::<Vec<_>>(),
            &dense_weighted_type1(&case, &[1.0], &values),
            tolerance,
            "by hand",
        );
    }
}

#[test]
fn the_transform_is_the_kernels_integral_at_any_frequency() {
    let kernel = Spreader::<f64>::builder(&[32]).tolerance(1e-8).kernel().unwrap();
    for frequency in [0.0, -1.0, 2.0, PI, 9.0, 1e9] {
        let term = |step: i32| {
            kernel.value(f64::from(step) / 997.0) * (frequency * f64::from(step) / 997.0).cos() / 997.0
        };
        let integral: f64 = if frequency > 1e3 { 0.0 } else { (-9000..=9000).map(term).sum() };
        assert!((kernel.transform(frequency) - integral).abs() < 1e-7, "at {frequency}");
    }
    assert!((kernel.value(0.0) - 1.0).abs() < 1e-3 && kernel.value(f64::INFINITY) == 0.0);
}

#[test]
fn bad_input_is_refused() {
    let builder = |grid: &[usize]| Spreader::<f32>::builder(grid).device(&device());
    assert_refused!(builder(&[64, 3]).kernel(), Error::InvalidArgument { name: "grid", .. });
    assert_refused!(builder(&[64]).tolerance(1e-9).kernel(), Error::UnreachableTolerance { .. });
    assert_refused!(builder(&[1 << 28; 3]).build(&[&[0.0], &[0.0], &[0.0]]), Error::TooLarge { .. });
    for centered in [false, true] {
        let mut spreader = builder(&[16]).centered(centered).build(&[&[0.0; 0]]).unwrap();
        assert_refused!(
            spreader.set_points(&[&[0.0, f64::INFINITY]]),
            Error::NonFinitePoint { index: 1, .. }
        );
        assert_refused!(spreader.set_point_weights(Weights::real(&[1.0])), Error::LengthMismatch { .. });
        assert_refused!(
            spreader.spread(&poison(0), &mut poison(17)),
            Error::LengthMismatch { found: 17, .. }
        );
        let mut grid = poison(32);
        spreader.spread(&poison(0), &mut grid).unwrap();
        assert_eq!(widen(&grid), [Complex64::ZERO; 32]);
    }
}
