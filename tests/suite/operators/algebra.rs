//! Vector operations, and solvers over the operator trait.

use rustnufft::{
    Device, Error, LeastSquares, LinearOperator, Plan, Problem, Result, View, ViewMut, Weights, WideField,
};

use super::*;

in_both_precisions!(vector_operations_work_on_parts_of_buffers, the_solver_takes_an_operator_of_the_user_s);

fn vector_operations_work_on_parts_of_buffers<T: Float>() {
    let device = device();
    let factor = noise::<T>(1, 3);
    let len = scaled(100_000, 2500);
    let x = noise::<T>(len, 1);
    let y = noise::<T>(len + 7, 2);
    let on_device = device.upload(&x).unwrap();
    let mut target = device.upload(&y).unwrap();
    let mut on_host = y.clone();
    let wide_factor = widen(&factor)[0];
    let wide_x = widen(&x);
    let mut expected = widen(&y);

    let exact: Complex64 = wide_x.iter().zip(&expected[7..]).map(|(x, y)| x.conj() * y).sum();
    let found = device.dot(&on_device, target.slice(7..).unwrap()).unwrap();
    assert!((found - exact).norm() < 1e-12 * exact.norm(), "{found} against {exact}");
    assert_eq!(device.dot(&x, &y[7..]).unwrap(), found);
    assert_eq!(device.dot(&x[..0], on_device.slice(..0).unwrap()).unwrap(), Complex64::ZERO);

    expected[7..].iter_mut().zip(&wide_x).for_each(|(y, x)| *y += wide_factor * x);
    expected[..=9].iter_mut().for_each(|y| *y *= wide_factor);
    for mut y in [ViewMut::from(&mut target), ViewMut::from(&mut on_host)] {
        device.axpy(factor[0], &on_device, y.reborrow().slice(7..).unwrap()).unwrap();
        device.scale(factor[0], y.slice(..=9).unwrap()).unwrap();
    }
    assert_close(&target.to_vec().unwrap(), &expected, T::TIGHTEST, "in a buffer");
    assert_close(&on_host, &expected, T::TIGHTEST, "on the host");

    assert_refused!(on_device.slice(..=len), Error::InvalidArgument { .. });
    assert_refused!(target.slice_mut(len + 8..), Error::InvalidArgument { .. });
    assert_refused!(device.dot(&on_device, &target), Error::LengthMismatch { .. });
    assert_refused!(device.axpy(factor[0], &on_device, &mut target), Error::LengthMismatch { .. });
}

/// A plan on a stream of its own, times a number.
struct Scaled<T> {
    device: Device,
    plan: Plan<T>,
    factor: Complex64,
}

impl<T: Float> LinearOperator<T> for Scaled<T> {
    fn device(&self) -> &Device {
        &self.device
    }

    fn shape(&self) -> [usize; 2] {
        self.plan.shape()
    }

    fn apply(&mut self, input: View<Complex<T>>, mut output: ViewMut<Complex<T>>) -> Result<()> {
        self.plan.apply(input, output.reborrow())?;
        self.device.scale(narrow(&[self.factor])[0], output)
    }

    fn apply_adjoint(&mut self, input: View<Complex<T>>, mut output: ViewMut<Complex<T>>) -> Result<()> {
        self.plan.apply_adjoint(input, output.reborrow())?;
        self.device.scale(narrow(&[self.factor.conj()])[0], output)
    }
}

fn the_solver_takes_an_operator_of_the_user_s<T: Float>() {
    let case = Case::new(&[7, 6], 400, Layout::Uniform);
    let truth = noise::<f64>(2 * 42, 1);
    let factor = Complex64::new(0.5, 2.0);
    let values: Vec<_> = dense_type2(&case, &truth).iter().map(|value| factor * value).collect();
    let mut operator = Scaled { device: device(), plan: case.plan(case.builder::<T>(1e-6)), factor };
    assert_eq!(operator.shape(), [400, 42]);
    let mut solver = LeastSquares::over(&mut operator);
    let found = through_buffers(&narrow::<T>(&values), 2 * 42, |values, modes| {
        solver.solve(values, modes).map(|report| assert!(report.converged))
    });
    assert_close(&found, &truth, 1e-4, "a batch of two");
    assert_refused!(solver.solve(&narrow::<T>(&values), &mut poison(42)), Error::LengthMismatch { .. });
    assert_refused!(
        solver.damping(-1.0).solve(&narrow::<T>(&values), &mut poison(2 * 42)),
        Error::InvalidArgument { .. }
    );
}

#[test]
fn the_solver_takes_operators_with_real_sides() {
    let case = Case::new(&[7, 6], 400, Layout::Uniform);
    let truth = real_parts(&noise::<f64>(42, 1));
    let (mut found, prior) = (vec![0.0; 42], vec![1.0; 42]);
    let mut plan = case.with_points(|points| case.builder::<f64>(1e-10).real_modes().build(points)).unwrap();
    let values = dense_type2(&case, &promoted(&truth));
    assert!(LeastSquares::over(&mut plan).residual(1e-9).solve(&values, &mut found).unwrap().converged);
    assert_close(&promoted(&found), &promoted(&truth), 1e-7, "real modes");

    let uvw: Vec<_> = real_parts(&noise::<f64>(3 * 200, 2)).iter().map(|part| 40.0 * part).collect();
    let mut field =
        WideField::builder([7, 6], [0.02; 2]).tolerance(1e-10).device(&device()).build(&uvw).unwrap();
    let visibilities = field.type2_vec(&truth).unwrap();
    let problem = Problem::values(&visibilities).prior(&prior);
    assert!(
        LeastSquares::over(&mut field).residual(1e-9).solve_problem(problem, &mut found).unwrap().converged
    );
    assert_close(&promoted(&found), &promoted(&truth), 1e-7, "a wide field");
}

/// On a full regular grid the singular values are the weights times the root of the number of points.
#[test]
fn the_norm_is_the_largest_singular_value() {
    for len in [1, 2, scaled(4000, 200)] {
        let points: Vec<_> = (0..len).map(|j| j as f64 * std::f64::consts::TAU / len as f64).collect();
        let weights: Vec<_> = (1..=len).map(|j| j as f32 / len as f32).collect();
        let mut plan = Plan::<f32>::builder(&[len]).device(&device()).build(&points).unwrap();
        plan.set_point_weights(Weights::real(&weights)).unwrap();
        let share = plan.norm().unwrap() / (len as f64).sqrt();
        assert!((0.999..1.00001).contains(&share), "{share} of the norm, with {len} points");
    }
    let mut empty = Plan::<f32>::builder(&[4]).device(&device()).build(&[&[0.0; 0]]).unwrap();
    assert_eq!(empty.norm().unwrap(), 0.0);
}
