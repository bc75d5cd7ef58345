//! Density compensation.

use std::f64::consts::TAU;

use rustnufft::{DensityCompensation, Error, Points};

use super::*;

in_both_precisions!(a_regular_grid_gets_equal_shares, weighted_type_1_nearly_inverts_type_2);

fn weights<T: Float>(case: &Case) -> Vec<T> {
    let device = device();
    let mut weights = device.upload(&vec![T::narrow(f64::NAN); case.points()]).unwrap();
    let settings = DensityCompensation::new(&case.shape).device(&device).iterations(scaled(20, 6));
    case.with_points(|points| settings.compute(points, &mut weights)).unwrap();
    weights.to_vec().unwrap()
}

fn a_regular_grid_gets_equal_shares<T: Float>() {
    let usual = [&[24][..], &[8, 10], &[8, 8, 8], &[13, 17]];
    let short = [
        &[1][..],
        &[2],
        &[3],
        &[7],
        &[1, 1],
        &[5, 2],
        &[64, 1, 1],
        &[16, 16, 1],
        &[4, 1, 6],
        &[2, 9, 3],
        &[2, 2, 2],
    ];
    for shape in usual.into_iter().chain(short).chain([&[scaled(16, 5), scaled(16, 5), 4][..]]) {
        let nodes: usize = shape.iter().product();
        let coordinate = |axis: usize, node: usize| {
            TAU * (node / shape[axis + 1..].iter().product::<usize>() % shape[axis]) as f64
                / shape[axis] as f64
                + 0.1
        };
        // The first set has each node once, and the second has it twice.
        let axes = (0..shape.len())
            .map(|axis| (0..3 * nodes).map(|node| coordinate(axis, node)).collect())
            .collect();
        let case = Case { sets: vec![nodes, 2 * nodes], ..Case::at("nodes", shape, axes) };
        for (point, weight) in weights::<T>(&case).into_iter().enumerate() {
            let share = weight.into() * case.sets[usize::from(point >= nodes)] as f64;
            assert!((share - 1.0).abs() < 0.01, "{shape:?}: point {point} has {share} of its share");
        }
    }
}

/// A transform does not depend on an axis of one mode, nor on whole turns, so the weights must not either.
#[test]
fn short_axes_are_periodic_and_those_of_one_mode_are_ignored() {
    let case = Case::new(&[12, 2], 200, Layout::Uniform);
    let [x, y] = [0, 1].map(|axis| case.axes[axis].clone());
    let turned = y.iter().zip(0..).map(|(y, turns)| y + TAU * f64::from(turns)).collect();
    let other = Case::at("with a third axis", &[12, 1, 2], vec![x.clone(), x, turned]);
    for (weight, other) in weights::<f64>(&case).into_iter().zip(weights::<f64>(&other)) {
        assert!((weight / other - 1.0).abs() < 1e-9, "{weight} against {other}");
    }
    let settings = DensityCompensation::<f32>::new(&[1, 2]).device(&device());
    let mut weights = [7.0; 2];
    let good = [0.0; 2];
    let bad = [0.1, f64::NAN];
    assert_refused!(
        settings.compute(&[&bad, &good], &mut weights),
        Error::NonFinitePoint { index: 1, axis: 0, .. }
    );
    assert_refused!(
        settings.compute(&[&good, &bad], &mut weights),
        Error::NonFinitePoint { index: 1, axis: 1, .. }
    );
    settings.compute(&[&good[..0]; 2], &mut weights[..0]).unwrap();
    assert_eq!(weights, [7.0; 2]);
}

/// The weights that make the sum a quadrature rule are the warp's derivative.
#[test]
fn a_warped_grid_gets_its_jacobian() {
    let nodes = || (0..200).map(|node| TAU * f64::from(node) / 200.0);
    let case = Case::at("warped", &[40], vec![nodes().map(|t| t - 0.5 * t.sin()).collect()]);
    for (weight, t) in weights::<f64>(&case).into_iter().zip(nodes()) {
        let share = 200.0 * weight / (1.0 - 0.5 * t.cos());
        assert!((share - 1.0).abs() < 0.01, "the point from {t} has {share} of its share");
    }
}

fn weighted_type_1_nearly_inverts_type_2<T: Float>() {
    for shape in [&[40][..], &[12, 10], &[6, 6, 6]].into_iter().take(scaled(3, 2)) {
        let modes: usize = shape.iter().product();
        let mut case = Case::new(shape, 20 * modes, Layout::Uniform);
        // Three times as dense at the origin as at the period's ends, on each axis.
        case.axes.iter_mut().flatten().for_each(|x| *x -= 0.5 * x.sin());
        let image = noise::<f64>(modes, 1);
        let back = dense_weighted_type1(&case, &weights::<T>(&case), &dense_type2(&case, &image));
        let plain = dense_weighted_type1(&case, &[1.0 / case.points() as f64], &dense_type2(&case, &image));
        let [error, unweighted] = [back, plain].map(|back| rustnufft_oracle::relative_error(&back, &image));
        // Random points leave gaps that no smooth weights can fill.
        assert!(error < unweighted / 3.0, "{shape:?}: {error}, and {unweighted} with no weights");
    }
}

#[test]
fn bad_input_is_refused() {
    let settings = DensityCompensation::<f32>::new(&[8]).device(&device());
    let x = [0.1, f64::NAN];
    let mut weights = [7.0; 2];
    assert_refused!(settings.compute(&[&x], &mut weights), Error::NonFinitePoint { index: 1, .. });
    assert_refused!(settings.compute(&[&x[..1]], &mut weights), Error::LengthMismatch { found: 2, .. });
    assert_refused!(
        settings.compute(Points::interleaved(&x, 2), &mut weights[..1]),
        Error::InvalidArgument { .. }
    );
    assert_refused!(
        settings.clone().iterations(0).compute(&[&[0.0; 2]], &mut weights),
        Error::InvalidArgument { .. }
    );
    settings.compute(&[&x[..0]], &mut weights[..0]).unwrap();
    assert_eq!(weights, [7.0; 2]);
    settings.compute(&[&[0.0; 2]], &mut weights).unwrap();
    assert!(weights[0] > 0.0 && weights[0] < 0.5, "{weights:?}");
}
