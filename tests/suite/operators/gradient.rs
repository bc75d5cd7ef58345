//! Gradients with respect to the points.

use rustnufft::{Error, Plan};

use super::*;

in_both_precisions!(
    equals_the_exact_derivative,
    is_within_its_bound_at_every_tolerance,
    a_single_mode_is_within_its_bound,
    nothing_to_differentiate
);

fn gradient<T: Float>(
    plan: &mut Plan<T>,
    case: &Case,
    modes: &[Complex<T>],
    values: &[Complex<T>],
) -> Vec<f64> {
    let mut gradient = vec![T::narrow(f64::NAN); case.points() * case.shape.len()];
    plan.point_gradient(modes, values, &mut gradient).unwrap();
    gradient.into_iter().map(Into::into).collect()
}

fn exact_gradient(case: &Case, modes: &[Complex64], values: &[Complex64]) -> Vec<f64> {
    let dimensions = case.shape.len();
    let mut gradient = vec![0.0; case.points() * dimensions];
    for (axis, &len) in case.shape.iter().enumerate() {
        let slope = |(index, mode): (usize, &Complex64)| {
            let place = index / case.shape[axis + 1..].iter().product::<usize>() % len;
            let centred = if case.order == ModeOrder::Fft { (place + len / 2) % len } else { place };
            let frequency = centred as f64 - (len / 2) as f64;
            mode * Complex64::I * if case.sign == Sign::Positive { -frequency } else { frequency }
        };
        let slopes = dense_type2(case, &modes.iter().enumerate().map(slope).collect::<Vec<_>>());
        for (index, (slope, value)) in slopes.iter().zip(values).enumerate() {
            gradient[index % case.points() * dimensions + axis] += (value.conj() * slope).re;
        }
    }
    gradient
}

fn assert_reals_close(found: &[f64], exact: &[f64], tolerance: f64, what: &str) {
    let complex = |reals: &[f64]| reals.iter().map(Complex64::from).collect::<Vec<_>>();
    assert_close(&complex(found), &complex(exact), tolerance, what);
}

fn equals_the_exact_derivative<T: Float>() {
    for shape in SHAPES.into_iter().chain([&[1, 12, 2][..]]) {
        let plain = Case::new(shape, 120, Layout::Uniform);
        let weighted =
            Case { point_weights: Multipliers::random(120, true, 4), ..with_everything(plain.clone(), 2) };
        for (case, tolerance, max_batch) in [(plain, T::TIGHTEST, 1), (weighted, 1e-3, 4)] {
            let (value_count, mode_count) = case.lengths();
            let (modes, values) = (noise::<T>(3 * mode_count, 1), noise::<T>(3 * value_count, 2));
            let mut plan = case.plan(case.builder(tolerance).max_batch(max_batch));
            let found = gradient(&mut plan, &case, &modes, &values);
            let exact = exact_gradient(&case, &widen(&modes), &widen(&values));
            assert_reals_close(&found, &exact, 10.0 * tolerance, &case.to_string());

            let device = device();
            let mut buffer = device.zeros::<T>(exact.len()).unwrap();
            plan.point_gradient(
                &device.upload(&modes).unwrap(),
                &device.upload(&values).unwrap(),
                &mut buffer,
            )
            .unwrap();
            let found: Vec<f64> = buffer.to_vec().unwrap().into_iter().map(Into::into).collect();
            assert_reals_close(&found, &exact, 10.0 * tolerance, "from buffers");
        }
    }
}

/// The highest mode has the most amplified error, and the lowest the smallest derivative.
fn a_single_mode_is_within_its_bound<T: Float>() {
    for shape in scaled(&[&[100][..], &[24, 20], &[8, 10, 8], &[4, 150], &[4, 1500]][..], &[&[8, 10]]) {
        let lowest = shape.iter().fold(0, |index, len| index * len + len / 2) + 1;
        for (layout, mode) in [(Layout::Uniform, 0), (Layout::Lattice, 0), (Layout::Uniform, lowest)] {
            let case = Case::new(shape, scaled(1500, 200), layout);
            let modes = unit(case.modes(), mode);
            let values = noise::<T>(case.points(), 2);
            let exact = exact_gradient(&case, &modes, &widen(&values));
            for tolerance in T::tolerances().into_iter().rev().step_by(scaled(1, 13)) {
                let found =
                    gradient(&mut case.plan(case.builder(tolerance)), &case, &narrow(&modes), &values);
                assert_reals_close(&found, &exact, 10.0 * tolerance, &case.to_string());
            }
        }
    }
}

/// Dense points, so that a GPU takes its split walks. Smooth modes have a gradient that is small for their size.
fn is_within_its_bound_at_every_tolerance<T: Float>() {
    let dense = scaled(6000, 1500);
    for (shape, points, upsampling) in [
        (&[24, 19][..], 300, 1.25),
        (&[17, 30], 300, 2.0),
        (&[8, 9, 10], dense, 2.0),
        (&[13, 12, 14], 300, 1.5),
    ] {
        let case = Case::new(shape, points, Layout::Uniform);
        let white = noise::<T>(case.modes(), 1);
        let values = noise::<T>(points, 2);
        let mut smooth = vec![Complex::default(); case.modes()];
        let middle = shape.iter().fold(0, |index, len| index * len + len / 2);
        for index in [middle, middle + 1, middle - shape[shape.len() - 1]] {
            smooth[index] = white[index];
        }
        for modes in [white, smooth] {
            let exact = exact_gradient(&case, &widen(&modes), &widen(&values));
            for tolerance in T::tolerances().into_iter().skip(1).step_by(if is_small() && T::NAME == "f64" {
                3
            } else {
                1
            }) {
                let builder = case.builder::<T>(tolerance).upsampling(upsampling);
                if builder.estimate(points).is_ok() {
                    let found = gradient(&mut case.plan(builder), &case, &modes, &values);
                    assert_reals_close(&found, &exact, 10.0 * tolerance, &case.to_string());
                }
            }
        }
    }
}

/// The kernel's derivative is at its worst there, and must give way, also in a plan that has used it before.
#[test]
fn points_on_the_nodes_of_the_grid_or_midway_are_as_accurate() {
    let scattered = Case::new(&[24, 20], 400, Layout::Uniform);
    let modes = noise::<f64>(scattered.modes(), 1);
    let values = noise::<f64>(400, 2);
    for tolerance in (8..=20).map(|step| 10f64.powf(-0.25 * f64::from(step))) {
        let mut plan = scattered.plan(scattered.builder::<f64>(tolerance).upsampling(2.0));
        gradient(&mut plan, &scattered, &modes, &values);
        let mut case = scattered.clone();
        let info = plan.info();
        for (axis, &cells) in case.axes.iter_mut().zip(&info.grid) {
            let step = std::f64::consts::TAU / cells as f64;
            axis.iter_mut().for_each(|x| *x = ((*x / step).round() + info.width as f64 / 2.0) * step);
        }
        plan.set_points(&case.axes).unwrap();
        let exact = exact_gradient(&case, &modes, &values);
        assert_reals_close(
            &gradient(&mut plan, &case, &modes, &values),
            &exact,
            10.0 * tolerance,
            &info.to_string(),
        );
    }
}

/// The loss is `Σ |output|⁴ / 4`, whose cotangent is `|output|² output`.
#[test]
fn equals_finite_differences_of_a_real_loss() {
    const STEP: f64 = 1e-6;
    for (sign, kind) in [(Sign::Positive, 1), (Sign::Positive, 2), (Sign::Negative, 1), (Sign::Negative, 2)] {
        let case = Case { sign, order: ModeOrder::Fft, ..Case::new(&[8, 9], 12, Layout::Uniform) };
        let (modes, values) = (noise::<f64>(72, 1), noise::<f64>(12, 2));
        let output = |case: &Case| match kind {
            1 => dense_weighted_type1(case, &[1.0], &values),
            _ => dense_type2(case, &modes),
        };
        let loss_at = |index: usize, step: f64| {
            let mut moved = case.clone();
            moved.axes[index % 2][index / 2] += step;
            output(&moved).iter().map(|z| z.norm_sqr().powi(2) / 4.0).sum::<f64>()
        };
        let differences: Vec<_> =
            (0..24).map(|index| (loss_at(index, STEP) - loss_at(index, -STEP)) / (2.0 * STEP)).collect();
        let cotangent: Vec<_> = output(&case).iter().map(|z| z * z.norm_sqr()).collect();
        let (modes, values) = if kind == 1 { (&cotangent, &values) } else { (&modes, &cotangent) };
        let found = gradient(&mut case.plan(case.builder(1e-10)), &case, modes, values);
        assert_reals_close(&found, &differences, 1e-7, &format!("type {kind}, {sign:?}"));
    }
}

fn nothing_to_differentiate<T: Float>() {
    let case = Case::new(&[8, 9], 5, Layout::Uniform);
    let mut plan = case.plan(case.builder::<T>(1e-4));
    assert_eq!(gradient(&mut plan, &case, &[], &[]), [0.0; 10]);
    let (modes, values) = (noise::<T>(72, 1), noise::<T>(5, 2));
    assert_refused!(
        plan.point_gradient(&modes, &values, &mut [T::default(); 5]),
        Error::LengthMismatch { found: 5, .. }
    );
    assert_refused!(
        plan.point_gradient(&modes, &values[1..], &mut [T::default(); 10]),
        Error::LengthMismatch { found: 4, .. }
    );
    plan.set_points(&[&[0.0; 0], &[0.0; 0]]).unwrap();
    plan.point_gradient(&modes, &values[..0], &mut Vec::<T>::new()).unwrap();
}
