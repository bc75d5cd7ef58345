//! Vector operations, and solvers over the operator trait.

use rustnufft::{Device, Error, LeastSquares, LinearOperator, Plan, Result, View, ViewMut};

use super::*;

in_both_precisions!(vector_operations_work_on_parts_of_buffers, the_solver_takes_an_operator_of_the_user_s);

fn vector_operations_work_on_parts_of_buffers<T: Float>() {
    let (device, factor, len) = (device(), noise::<T>(1, 3), scaled(100_000, 2500));
    let (x, y) = (noise::<T>(len, 1), noise::<T>(len + 7, 2));
    let (on_device, mut target, mut on_host) =
        (device.upload(&x).unwrap(), device.upload(&y).unwrap(), y.clone());
    let (wide_factor, wide_x, mut expected) = (widen(&factor)[0], widen(&x), widen(&y));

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
    let (case, truth, factor) =
        (Case::new(&[7, 6], 400, Layout::Uniform), noise::<f64>(2 * 42, 1), Complex64::new(0.5, 2.0));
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
