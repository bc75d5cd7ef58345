//! Checks of whole large outputs, where a direct sum can only sample.

use rustnufft::{Complex, Complex64, Device};
use rustnufft_oracle::{distance, norm};

use crate::support::*;

in_both_precisions!(type1_is_the_adjoint_of_type2, whole_outputs_agree_with_a_finer_cpu_plan);

fn dot<T: Float>(a: &[Complex<T>], b: &[Complex<T>]) -> Complex64 {
    widen(a).iter().zip(widen(b)).map(|(a, b)| a.conj() * b).sum()
}

/// To rounding, not merely to the tolerance, which is what iterative solvers need.
fn type1_is_the_adjoint_of_type2<T: Float>() {
    for shape in scaled([&[5000][..], &[90, 75], &[20, 31, 18]], [&[300], &[20, 15], &[6, 7, 8]]) {
        for (layout, is_weighted) in [(Layout::Uniform, false), (Layout::Radial, true)] {
            let mut case = Case::new(shape, scaled(20_000, 300), layout);
            if is_weighted {
                case.sets = vec![100, case.points() - 100];
                case.point_weights = Multipliers::random(case.points(), true, 1);
                case.mode_weights = Multipliers::random(2 * case.modes(), true, 2);
            }
            let mut plan = case.plan(case.builder::<T>(1e-2).upsampling(2.0));
            let (values, modes) = (noise::<T>(case.lengths().0, 3), noise::<T>(case.lengths().1, 4));
            let forward = type2(&mut plan, &modes, values.len());
            let backward = type1(&mut plan, &values, modes.len());
            let gap = (dot(&values, &forward) - dot(&backward, &modes)).norm();
            // The size of either product for random data; against the norms' product any bound is too easy.
            let typical = norm(&widen(&forward));
            assert!(gap <= 3.0 * T::TIGHTEST * typical, "{case}: a gap of {:e}", gap / typical);
        }
    }
}

/// On a GPU, this is the GPU against the CPU. On the CPU, the two plans share no grid, width or tile.
fn whole_outputs_agree_with_a_finer_cpu_plan<T: Float>() {
    let (shapes, points): ([&[usize]; 3], _) = match (is_small(), on_gpu()) {
        (true, _) => ([&[5000], &[70, 90], &[18, 14, 20]], 1500),
        (false, false) => ([&[200_000], &[400, 333], &[50, 64, 45]], 100_000),
        (false, true) => ([&[1 << 20], &[1000, 777], &[100, 128, 90]], 2_000_000),
    };
    let tolerance = if T::NAME == "f32" { 1e-5 } else { 1e-10 };
    for shape in shapes {
        for &layout in scaled(&[Layout::Uniform, Layout::Radial][..], &[Layout::Radial]) {
            let case = Case::new(shape, points, layout);
            let mut plan = case.plan(case.builder::<T>(tolerance));
            let mut finer = case.plan(case.builder::<f64>(tolerance / 100.0).device(&Device::cpu()));
            let values = noise::<T>(points, 5);
            let modes = noise::<T>(case.modes(), 6);
            let pairs = [
                (type1(&mut plan, &values, modes.len()), type1(&mut finer, &widen(&values), modes.len())),
                (type2(&mut plan, &modes, points), type2(&mut finer, &widen(&modes), points)),
            ];
            for (found, reference) in pairs {
                assert_close(&found, &reference, tolerance, &format!("{case}, {}", plan.info()));
                // One wrong element in a million could hide in the norm.
                let typical = norm(&reference) / (reference.len() as f64).sqrt();
                let worst = widen(&found)
                    .iter()
                    .zip(&reference)
                    .map(|(&a, &b)| distance(&[a], &[b]))
                    .fold(0.0, f64::max);
                assert!(
                    worst <= 100.0 * tolerance * typical,
                    "{case}: one element is {:e} off",
                    worst / typical
                );
            }
        }
    }
}
