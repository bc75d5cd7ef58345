//! Transforms that allocate their result.

use num_complex::Complex;

use super::{Device, Element, Number, Plan, Real, Type3Plan, View, WideField};
use crate::error::Result;

impl<T: Real, V: Number<T>, M: Number<T>> Plan<T, V, M> {
    /// [`type1`](Self::type1) into a new array on the host. A large one is made several times faster than by `vec!`.
    ///
    /// ```
    /// use rustnufft::{Complex64, Plan};
    ///
    /// let mut plan = Plan::<f64>::builder(&[8]).build(&[&[0.5]])?;
    /// let modes = plan.type1_vec(&[Complex64::ONE])?;
    /// assert!((plan.type2_vec(&modes)?[0] - 8.0).norm() < 1e-5);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn type1_vec<'a>(&mut self, values: impl Into<View<'a, V>>) -> Result<Vec<M>> {
        let [modes_each, values_each] = self.lengths();
        let values = values.into();
        let mut modes = output_for(self.device(), values.len(), [values_each, modes_each])?;
        self.type1(values, &mut modes).map(|()| modes)
    }

    /// [`type2`](Self::type2) into a new array on the host.
    pub fn type2_vec<'a>(&mut self, modes: impl Into<View<'a, M>>) -> Result<Vec<V>> {
        let modes = modes.into();
        let mut values = output_for(self.device(), modes.len(), self.lengths())?;
        self.type2(modes, &mut values).map(|()| values)
    }
}

impl<T: Real> Type3Plan<T> {
    /// [`forward`](Self::forward) into a new array on the host.
    pub fn forward_vec<'a>(&mut self, values: impl Into<View<'a, Complex<T>>>) -> Result<Vec<Complex<T>>> {
        let values = values.into();
        let mut output = output_for(self.device(), values.len(), self.counts())?;
        self.forward(values, &mut output).map(|()| output)
    }

    /// [`adjoint`](Self::adjoint) into a new array on the host.
    pub fn adjoint_vec<'a>(&mut self, values: impl Into<View<'a, Complex<T>>>) -> Result<Vec<Complex<T>>> {
        let [sources, targets] = self.counts();
        let values = values.into();
        let mut output = output_for(self.device(), values.len(), [targets, sources])?;
        self.adjoint(values, &mut output).map(|()| output)
    }
}

impl<T: Real> WideField<T> {
    /// [`type1`](Self::type1) into a new array on the host.
    pub fn type1_vec<'a>(&mut self, visibilities: impl Into<View<'a, Complex<T>>>) -> Result<Vec<T>> {
        let [pixels, count] = self.imaging.lengths();
        let visibilities = visibilities.into();
        let mut image = output_for(self.device(), visibilities.len(), [count, pixels])?;
        self.type1(visibilities, &mut image).map(|()| image)
    }

    /// [`type2`](Self::type2) into a new array on the host.
    pub fn type2_vec<'a>(&mut self, image: impl Into<View<'a, T>>) -> Result<Vec<Complex<T>>> {
        let image = image.into();
        let mut visibilities = output_for(self.device(), image.len(), self.imaging.lengths())?;
        self.type2(image, &mut visibilities).map(|()| visibilities)
    }
}

/// The lengths are those of one vector. Where an input has no elements, there is one.
fn output_for<E: Element>(
    device: &Device,
    input: usize,
    [input_each, output_each]: [usize; 2],
) -> Result<Vec<E>> {
    device.queue.host_result(input.checked_div(input_each).unwrap_or(1).saturating_mul(output_each))
}
