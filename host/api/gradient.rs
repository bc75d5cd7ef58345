//! Gradients with respect to the points.

use super::admit::count_vectors;
use super::shapes::Axes;
use super::{MODES, Number, Plan, Real, VALUES, View, ViewMut};
use crate::backend::{Numbers, Sink};
use crate::error::{Error, Result};
use crate::ops::gradient::Workspace;

impl<T: Real, V: Number<T>, M: Number<T>> Plan<T, V, M> {
    /// The vector-Jacobian product with respect to the points, for either type: `gradient[j][axis]` is
    /// the derivative of `Re Σ conj(values) · type2(modes)` by that coordinate, summed over the batch.
    ///
    /// Let a real loss `L` have the cotangent `∂L/∂Re + i ∂L/∂Im` at a transform's output.
    /// - For type 2, pass its input as `modes` and the cotangent as `values`.
    /// - For type 1, pass the cotangent as `modes` and its input as `values`.
    ///
    /// All of the plan counts, from its periods to its terms. It is within the
    /// [`gradient_tolerance`](crate::PlanBuilder::gradient_tolerance), and costs
    /// at most one type 2 for each axis. The first call allocates a workspace, outside any memory limit,
    /// and the first for new points waits for the device.
    ///
    /// ```
    /// use rustnufft::{Complex64, Plan};
    ///
    /// // With only the mode k = 1, type 2 is exp(-ix), whose real part has the slope -sin(x).
    /// let mut plan = Plan::<f64>::builder(&[4]).tolerance(1e-10).build(&[&[0.5]])?;
    /// let mut gradient = [0.0];
    /// plan.point_gradient(&[0.0, 0.0, 0.0, 1.0].map(Complex64::from), &[Complex64::ONE], &mut gradient)?;
    /// assert!((gradient[0] + 0.5f64.sin()).abs() < 1e-9);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn point_gradient<'a>(
        &mut self,
        modes: impl Into<View<'a, M>>,
        values: impl Into<View<'a, V>>,
        gradient: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        self.point_gradient_mixed(modes.into(), values.into(), gradient.into())
    }

    /// [`point_gradient`](Self::point_gradient) with either side real or complex, as in
    /// [`type1_mixed`](Self::type1_mixed).
    pub fn point_gradient_mixed<I: Number<T>, O: Number<T>>(
        &mut self,
        modes: View<I>,
        values: View<O>,
        gradient: ViewMut<T>,
    ) -> Result<()> {
        const GRADIENT: &str = "the gradient";
        let [modes_each, values_each] = self.lengths();
        self.settings.check_sides([O::IS_REAL, I::IS_REAL])?;
        self.check_axes(modes.origin, values.origin)?;
        count_vectors([(MODES, modes.len(), modes_each), (VALUES, values.len(), values_each)])?;
        let points = self.points();
        let dimensions = self.settings.modes.len();
        if gradient.len() != points * dimensions {
            let needed = format!("{}: {points} points times {dimensions} axes", points * dimensions);
            return Err(Error::LengthMismatch { name: GRADIENT, found: gradient.len(), needed });
        }
        Axes::Modes(&[dimensions], false).check(GRADIENT, gradient.origin)?;
        let Self { settings, encoding, gradient: kept, runner, .. } = self;
        runner.call(|call, exec| {
            let modes = I::numbers(call.admit(MODES, modes)?);
            let (values, gradient) = call.admit_both((VALUES, values), (GRADIENT, gradient))?;
            let mut differentiate = |values: Numbers<T>, gradient: Sink<T>| {
                if gradient.len() == 0 {
                    return Ok(());
                }
                let workspace = Workspace::new(exec, &encoding.transform, dimensions, kept.take())?;
                kept.insert(workspace).differentiate(exec, (encoding, settings), [modes, values], gradient)
            };
            exec.queue.writing(gradient, |gradient| {
                let Some(selection) = runner.selection() else {
                    return differentiate(O::numbers(values), gradient);
                };
                let mut of_kept = exec.queue.array(selection.kept() * dimensions)?;
                selection
                    .weights(exec, O::numbers(values), |values| differentiate(values, of_kept.sink()))?;
                selection.scatter_reals(exec, of_kept.source(), gradient)
            })
        })
    }
}
