//! Signs, orders, axes, and the ways to hand arrays over.

use std::f64::consts::TAU;

use rustnufft::{Complex64, ModeOrder, Plan, Points, Sign};

use crate::support::*;

in_both_precisions!(signs_and_orders, every_form_of_coordinates, buffers, one_call_functions);

const SHAPES: [&[usize]; 3] = [&[255], &[14, 17], &[5, 8, 7]];

/// Spelled out, so that the library and the oracle cannot share a misreading.
#[test]
fn the_defaults_are_the_documented_ones() {
    let (x, y) = (0.3, -1.1);
    let mut plan = Plan::<f64>::builder(&[3, 4]).device(&device()).build(&[&[x], &[y]]).unwrap();
    let rows = [-1.0, 0.0, 1.0].map(|k| [-2.0, -1.0, 0.0, 1.0].map(|l| Complex64::cis(k * x + l * y)));
    assert_close(&type1(&mut plan, &[Complex64::ONE], 12), rows.as_flattened(), 1e-6, "type 1");
    assert_close(&type2(&mut plan, rows.as_flattened(), 1), &[12.0.into()], 1e-6, "type 2");
}

#[test]
fn twelve_ones_on_a_grid_give_twelve_and_zeros() {
    let x: Vec<_> = (0..12).map(|j| TAU * f64::from(j) / 12.0).collect();
    let case = Case { order: ModeOrder::Fft, ..Case::at("regular", &[12], vec![x]) };
    let mut exact = [Complex64::ZERO; 12];
    exact[0] = 12.0.into();
    assert_close(&type1(&mut case.plan(case.builder(1e-9)), &[Complex64::ONE; 12], 12), &exact, 1e-9, "ones");
}

fn signs_and_orders<T: Float>() {
    for shape in SHAPES.into_iter().chain([&[256][..], &[17, 14], &[8, 7, 6]]) {
        for sign in [Sign::Positive, Sign::Negative] {
            for order in [ModeOrder::Centered, ModeOrder::Fft] {
                Problem::<T>::new(Case { sign, order, ..Case::new(shape, 200, Layout::Uniform) }).check(1e-4);
            }
        }
    }
}

fn every_form_of_coordinates<T: Float>() {
    fn check<T: Float, C: Float>(shape: &[usize]) {
        let problem = Problem::<T>::new(Case::new(shape, 200, Layout::Uniform).rounded::<C>());
        let device = device();
        let axes = problem.case.axes_as::<C>();
        let interleaved: Vec<C> = (0..200).flat_map(|j| axes.iter().map(move |axis| axis[j])).collect();
        let axis_buffers: Vec<_> = axes.iter().map(|axis| device.upload(axis).unwrap()).collect();
        let one_buffer = device.upload(&interleaved).unwrap();
        let builder = problem.case.builder::<T>(T::TIGHTEST).device(&device);
        for points in [
            Points::from_axes(&axes),
            Points::from_axes(&axis_buffers),
            Points::interleaved(&interleaved, shape.len()),
            Points::interleaved(&one_buffer, shape.len()),
        ] {
            problem.check_plan(&mut builder.build(points).unwrap(), T::TIGHTEST);
        }
    }
    for shape in SHAPES {
        check::<T, f32>(shape);
        check::<T, f64>(shape);
    }
}

fn buffers<T: Float>() {
    let problem = Problem::<T>::with_batch(Case::new(&[14, 17], 300, Layout::Uniform), 3);
    let device = device();
    let lengths = [problem.modes.len(), problem.values.len()];
    let mut plan = problem.case.plan(problem.case.builder::<T>(1e-5).device(&device).max_batch(2));
    let (values, modes) = (device.upload(&problem.values).unwrap(), device.upload(&problem.modes).unwrap());
    let fresh = || lengths.map(|len| device.upload(&poison::<T>(len)).unwrap());

    let mut both_on_device = fresh();
    plan.type1(&values, &mut both_on_device[0]).unwrap();
    plan.type2(&modes, &mut both_on_device[1]).unwrap();
    problem.judge(&both_on_device.map(|buffer| buffer.to_vec().unwrap()), 1e-5, &plan);

    let mut from_host = fresh();
    plan.type1(&problem.values, &mut from_host[0]).unwrap();
    plan.type2(&problem.modes, &mut from_host[1]).unwrap();
    problem.judge(&from_host.map(|buffer| buffer.to_vec().unwrap()), 1e-5, &plan);

    let mut to_host = lengths.map(poison::<T>);
    plan.type1(&values, &mut to_host[0]).unwrap();
    plan.type2(&modes, &mut to_host[1]).unwrap();
    problem.judge(&to_host, 1e-5, &plan);

    assert_same_bits(&values.to_vec().unwrap(), &problem.values, "type 1's input");
    assert_same_bits(&modes.to_vec().unwrap(), &problem.modes, "type 2's input");
    assert_eq!(device.zeros::<T>(5).unwrap().to_vec().unwrap(), [T::default(); 5]);
}

fn one_call_functions<T: Float>() {
    for shape in SHAPES {
        let problem = Problem::<T>::with_batch(Case::new(shape, 200, Layout::Uniform), 2);
        let points = Points::from_axes(&problem.case.axes);
        assert!(problem.error(1, &rustnufft::type1(&points, &problem.values, shape, 1e-5).unwrap()) <= 1e-5);
        assert!(problem.error(2, &rustnufft::type2(&points, &problem.modes, shape, 1e-5).unwrap()) <= 1e-5);
    }
}

#[test]
fn a_plan_owns_its_points_and_reports_what_was_estimated() {
    let problem = Problem::<f32>::new(Case::new(&[14, 17], 300, Layout::Uniform));
    let device = device();
    let builder = problem.case.builder::<f32>(1e-4);
    let mut axes: Vec<_> = problem.case.axes.iter().map(|axis| device.upload(axis).unwrap()).collect();
    let mut plan = builder.clone().device(&device).build(Points::from_axes(&axes)).unwrap();
    axes.iter_mut().for_each(|axis| axis.copy_from(&[f64::NAN; 300]).unwrap());
    let times = plan.time_stages(|plan| {
        problem.check_plan(plan, 1e-4);
        Ok(())
    });
    assert!(times.is_ok_and(|times| !(times.gridding + times.fourier).is_zero()));
    assert_eq!(plan.info(), builder.estimate(300).unwrap());
    assert_eq!(plan.info().device, device.to_string());
    assert!(plan.info().expected_error <= 1e-4 / 1.5 && plan.info().bytes > 0);
}
