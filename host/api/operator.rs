//! What the operators have in common.

use num_complex::Complex;

use super::runner::Runner;
use super::solve::Gram;
use super::{
    Device, LowRankPlan, NormalOperator, Number, Plan, Real, Spreader, Type3Plan, View, ViewMut, WideField,
};
use crate::error::Result;
use crate::ops::solve::largest_eigenvalue;

/// A matrix `A` that is known by what it does, for solvers that serve any operator on either device.
///
/// | Operator | `A` | `Aᴴ` |
/// |---|---|---|
/// | [`Plan`] | `type2` | `type1` |
/// | [`LowRankPlan`] | `type2` | `type1` |
/// | [`Type3Plan`] | `forward` | `adjoint` |
/// | [`Spreader`] | `interpolate` | `spread` |
/// | [`NormalOperator`] | `apply` | `apply` |
/// | [`WideField`] | `type2` | `type1` |
///
/// `I` and `O` are the types of its input and its output. If either is real, `A` is linear over the reals, and `Aᴴ`
/// is its adjoint for the real part of the inner product.
///
/// [`LeastSquares::over`](crate::LeastSquares::over) takes any of them, or one of your own. This takes one step
/// of gradient descent on any of them:
///
/// ```
/// use rustnufft::{Complex64, LinearOperator, Plan, Result};
///
/// fn first_step(operator: &mut dyn LinearOperator<f64>, values: &[Complex64]) -> Result<Vec<Complex64>> {
///     let (device, [_, columns]) = (operator.device().clone(), operator.shape());
///     let mut x = device.zeros(columns)?;
///     operator.apply_adjoint(values.into(), (&mut x).into())?;
///     device.scale(operator.norm()?.powi(-2).into(), &mut x)?;
///     x.to_vec()
/// }
///
/// let modes = first_step(&mut Plan::builder(&[16]).build(&[&[0.0]])?, &[Complex64::ONE])?;
/// assert!((modes[3] - 1.0 / 16.0).norm() < 1e-6);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub trait LinearOperator<T: Real, I = Complex<T>, O = Complex<T>> {
    /// Where its arrays should be. On a GPU, its work is ordered on this device's stream.
    fn device(&self) -> &Device;

    /// Its rows and columns: the lengths of one vector of `A`'s output, and of one of its input.
    fn shape(&self) -> [usize; 2];

    /// Overwrites `output` with `A input`, for each vector of a batch.
    fn apply(&mut self, input: View<I>, output: ViewMut<O>) -> Result<()>;

    /// Overwrites `output` with `Aᴴ input`, for each vector of a batch.
    fn apply_adjoint(&mut self, input: View<O>, output: ViewMut<I>) -> Result<()>;

    /// Its largest singular value, whose square is the Lipschitz constant that FISTA needs.
    ///
    /// It takes 20 to 200 products each way. The Lanczos iteration comes from below, and stops when its last half
    /// has gained less than a thousandth, so leave a margin of a percent.
    fn norm(&mut self) -> Result<f64>
    where
        I: Number<T>,
        O: Number<T>,
    {
        if self.shape().contains(&0) {
            return Ok(0.0);
        }
        let runner = Runner::<T>::new(self.device().clone())?;
        let equations = &mut Gram::new(self, &runner.device);
        runner.call(|_, exec| largest_eigenvalue(exec, equations, T::nearest_to_double)).map(f64::sqrt)
    }
}

macro_rules! linear_operators {
    ($(
        $operator:ident<$($number:ident),*>: $input:ty => $output:ty,
        $apply:ident, $adjoint:ident, |$this:ident| $columns_and_rows:expr;
    )*) => {$(
        impl<T: Real, $($number: Number<T>),*> LinearOperator<T, $input, $output> for $operator<T, $($number),*> {
            fn device(&self) -> &Device {
                $operator::device(self)
            }

            fn shape(&self) -> [usize; 2] {
                let $this = self;
                let [columns, rows] = $columns_and_rows;
                [rows, columns]
            }

            fn apply(&mut self, input: View<$input>, mut output: ViewMut<$output>) -> Result<()> {
                $operator::$apply(self, input, output.reborrow())
            }

            fn apply_adjoint(&mut self, input: View<$output>, mut output: ViewMut<$input>) -> Result<()> {
                $operator::$adjoint(self, input, output.reborrow())
            }
        }
    )*};
}

linear_operators! {
    Plan<V, M>: M => V, type2, type1, |plan| plan.lengths();
    LowRankPlan<>: Complex<T> => Complex<T>, type2, type1, |plan| plan.0.lengths();
    Type3Plan<>: Complex<T> => Complex<T>, forward, adjoint, |plan| plan.counts();
    Spreader<>: Complex<T> => Complex<T>, interpolate, spread, |spreader| spreader.lengths();
    NormalOperator<M>: M => M, apply, apply, |normal| [normal.product.modes(); 2];
    WideField<>: T => Complex<T>, type2, type1, |field| field.imaging.lengths();
}
