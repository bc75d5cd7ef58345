//! What the operators have in common.

use num_complex::Complex;

use super::{Device, LowRankPlan, NormalOperator, Plan, Real, Spreader, Type3Plan, View, ViewMut};
use crate::error::Result;

/// A matrix `A` that is known by what it does, for solvers that serve any operator on either device.
///
/// | Operator | `A` | `Aᴴ` |
/// |---|---|---|
/// | [`Plan`] | `type2` | `type1` |
/// | [`LowRankPlan`] | `type2` | `type1` |
/// | [`Type3Plan`] | `forward` | `adjoint` |
/// | [`Spreader`] | `interpolate` | `spread` |
/// | [`NormalOperator`] | `apply` | `apply` |
///
/// [`LeastSquares::over`](crate::LeastSquares::over) takes any of them, or one of your own. This finds an
/// operator's norm by power iteration:
///
/// ```
/// use rustnufft::{Complex64, LinearOperator, Plan, Result};
///
/// fn norm(operator: &mut dyn LinearOperator<f64>) -> Result<f64> {
///     let (device, [rows, columns]) = (operator.device().clone(), operator.shape());
///     let (mut x, mut y) = (device.upload(&vec![Complex64::ONE; columns])?, device.zeros(rows)?);
///     for _ in 0..10 {
///         device.scale(device.dot(&x, &x)?.sqrt().inv(), &mut x)?;
///         operator.apply((&x).into(), (&mut y).into())?;
///         operator.apply_adjoint((&y).into(), (&mut x).into())?;
///     }
///     Ok(device.dot(&y, &y)?.re.sqrt())
/// }
///
/// assert!((norm(&mut Plan::builder(&[16]).build(&[&[0.3]])?)? - 4.0).abs() < 1e-4);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub trait LinearOperator<T: Real> {
    /// Where its arrays should be. On a GPU, its work is ordered on this device's stream.
    fn device(&self) -> &Device;

    /// Its rows and columns: the lengths of one vector of `A`'s output, and of one of its input.
    fn shape(&self) -> [usize; 2];

    /// Overwrites `output` with `A input`, for each vector of a batch.
    fn apply(&mut self, input: View<Complex<T>>, output: ViewMut<Complex<T>>) -> Result<()>;

    /// Overwrites `output` with `Aᴴ input`, for each vector of a batch.
    fn apply_adjoint(&mut self, input: View<Complex<T>>, output: ViewMut<Complex<T>>) -> Result<()>;
}

macro_rules! linear_operators {
    ($($operator:ident: $apply:ident, $adjoint:ident, |$this:ident| $columns_and_rows:expr;)*) => {$(
        impl<T: Real> LinearOperator<T> for $operator<T> {
            fn device(&self) -> &Device {
                $operator::device(self)
            }

            fn shape(&self) -> [usize; 2] {
                let $this = self;
                let [columns, rows] = $columns_and_rows;
                [rows, columns]
            }

            fn apply(&mut self, input: View<Complex<T>>, mut output: ViewMut<Complex<T>>) -> Result<()> {
                $operator::$apply(self, input, output.reborrow())
            }

            fn apply_adjoint(&mut self, input: View<Complex<T>>, mut output: ViewMut<Complex<T>>) -> Result<()> {
                $operator::$adjoint(self, input, output.reborrow())
            }
        }
    )*};
}

linear_operators! {
    Plan: type2, type1, |plan| plan.transform.lengths();
    LowRankPlan: type2, type1, |plan| plan.encoding.lengths();
    Type3Plan: forward, adjoint, |plan| plan.counts();
    Spreader: interpolate, spread, |spreader| spreader.lengths();
    NormalOperator: apply, apply, |normal| [normal.toeplitz.modes(); 2];
}
