//! Multipliers on the points and on the modes.

use rustnufft::{Error, ModeOrder, Sign, Weights};

use crate::support::*;

in_both_precisions!(
    weights_of_every_kind,
    maps_with_any_chunking,
    weights_from_buffers,
    bad_weights_change_nothing
);

fn weighted(shape: &[usize], on_points: Option<bool>, on_modes: Option<bool>, maps: usize) -> Case {
    let case = Case::new(shape, scaled(900, 200), Layout::Uniform);
    let random = |len, kind: Option<bool>| {
        kind.map(|is_complex| Multipliers::random(len, is_complex, len as u64)).unwrap_or_default()
    };
    Case {
        point_weights: random(case.points(), on_points),
        mode_weights: random(maps * case.modes(), on_modes),
        ..case
    }
}

fn weights_of_every_kind<T: Float>() {
    const KINDS: [Option<bool>; 3] = [None, Some(false), Some(true)];
    for shape in [&[501][..], &[25, 22], &[9, 8, 7]] {
        for (index, on_points) in KINDS.into_iter().enumerate() {
            for on_modes in KINDS.into_iter().cycle().skip(index + shape.len()).take(scaled(3, 1)) {
                let case = weighted(shape, on_points, on_modes, 1);
                Problem::<T>::with_batch(case.clone(), 2).check(T::TIGHTEST);
                Problem::<T>::new(Case { sign: Sign::Negative, order: ModeOrder::Fft, ..case }).check(1e-4);
            }
        }
    }
}

/// A chunk may end in the middle of one vector's maps, whose type 1 sum must then carry over.
fn maps_with_any_chunking<T: Float>() {
    for shape in [&[501][..], &[25, 22], &[9, 8, 7]] {
        for (is_complex, is_stacked) in [(true, false), (false, true)] {
            let mut case = weighted(shape, Some(!is_complex), Some(is_complex), 3);
            if is_stacked {
                case.sets = vec![70, 0, case.points() - 70];
            }
            let problem = Problem::<T>::with_batch(case, 2);
            for &max_batch in scaled(&[1, 2, 3, 4, 6, 7][..], &[2, 6]) {
                problem.check_with(1e-4, |builder| builder.max_batch(max_batch));
            }
        }
    }
}

fn weights_from_buffers<T: Float>() {
    let problem = Problem::<T>::new(weighted(&[25, 22], Some(false), Some(true), 2));
    let case = &problem.case;
    let device = device();
    let mut plan = case.with_points(|points| case.builder::<T>(1e-5).device(&device).build(points)).unwrap();
    // The buffers are gone before the transform: the plan keeps copies.
    case.point_weights.hand_over(|weights| {
        let Weights::Real(view) = weights else { unreachable!() };
        let mut buffer = device.zeros::<T>(view.len())?;
        buffer.copy_from(view)?;
        plan.set_point_weights(Weights::real(&buffer))
    });
    case.mode_weights.hand_over(|weights: Weights<T>| {
        let Weights::Complex(view) = weights else { unreachable!() };
        let mut buffer = device.zeros(view.len())?;
        buffer.copy_from(view)?;
        plan.set_mode_weights(Weights::complex(&buffer))
    });
    problem.check_plan(&mut plan, 1e-5);
}

fn bad_weights_change_nothing<T: Float>() {
    let problem = Problem::<T>::new(weighted(&[25, 22], Some(true), Some(false), 2));
    let case = &problem.case;
    let mut plan = problem.case.plan(problem.case.builder(1e-5));
    let flawed = |len: usize| {
        let mut real = vec![T::narrow(1.0); len];
        let mut complex = noise::<T>(len, 1);
        (real[17], real[len - 1], complex[17].im) =
            (T::narrow(f64::NAN), T::narrow(f64::NAN), T::narrow(f64::INFINITY));
        (real, complex)
    };
    let on_points = flawed(case.points());
    let on_modes = flawed(3 * case.modes());
    for refusal in [
        plan.set_point_weights(Weights::real(&on_points.0)),
        plan.set_point_weights(Weights::complex(&on_points.1)),
        plan.set_mode_weights(Weights::real(&on_modes.0)),
        plan.set_mode_weights(Weights::complex(&on_modes.1)),
    ] {
        assert!(matches!(refusal, Err(Error::InvalidWeight { index: 17, .. })), "{refusal:?}");
    }
    for refusal in [
        plan.set_point_weights(Weights::real(&on_points.0[1..])),
        plan.set_mode_weights(Weights::complex(&on_modes.1[1..])),
        plan.set_mode_weights(Weights::real(&on_modes.0[..0])),
    ] {
        assert!(matches!(refusal, Err(Error::LengthMismatch { .. })), "{refusal:?}");
    }
    problem.check_plan(&mut plan, 1e-5);
}
