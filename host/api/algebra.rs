//! The vector operations that a solver needs beside its operator.

use num_complex::{Complex, Complex64};
use rustnufft_shared::formula::vector::Blend;

use super::admit::Call;
use super::{Device, Element, Real, View, ViewMut};
use crate::backend::{Sink, Source};
use crate::error::{Error, Result};

/// With these, one solver serves both devices. They take buffers, parts of them and host arrays alike.
///
/// ```
/// use rustnufft::{Complex64, Device};
///
/// let device = Device::best();
/// let x = device.upload(&[Complex64::I; 4])?;
/// let mut y = device.upload(&[Complex64::ONE; 8])?;
/// device.axpy(Complex64::from(2.0), &x, y.slice_mut(4..)?)?;
/// device.scale(Complex64::from(0.5), &mut y)?;
/// assert_eq!(device.dot(&x, y.slice(4..)?)?, Complex64::new(4.0, -2.0));
/// # Ok::<(), rustnufft::Error>(())
/// ```
impl Device {
    /// Overwrites `target` with `source`, which has the same length.
    pub fn copy<'a, 'b, E: Element>(
        &self,
        source: impl Into<View<'a, E>>,
        target: impl Into<ViewMut<'b, E>>,
    ) -> Result<()> {
        let source = source.into();
        let target = target.into();
        ensure_same_length("the target of a copy", target.len(), source.len())?;
        Call::on(&self.queue, |call| {
            let (source, target) =
                call.admit_both(("the source of a copy", source), ("the target of a copy", target))?;
            self.queue.copy(source, target)
        })
    }

    /// `Σ conj(x) · y`, summed in `f64`, with the same bits on every run. It waits for the device.
    pub fn dot<'a, T: Real>(
        &self,
        x: impl Into<View<'a, Complex<T>>>,
        y: impl Into<View<'a, Complex<T>>>,
    ) -> Result<Complex64> {
        let x = x.into();
        let y = y.into();
        ensure_same_length("y", y.len(), x.len())?;
        Call::on(&self.queue, |call| {
            let (x, y) = (call.admit("x", x)?, call.admit("y", y)?);
            T::executor(self.queue.clone()).dot([call.stage(x)?, call.stage(y)?])
        })
    }

    /// `y += factor · x`.
    pub fn axpy<'a, T: Real>(
        &self,
        factor: Complex<T>,
        x: impl Into<View<'a, Complex<T>>>,
        y: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let x = x.into();
        let y = y.into();
        ensure_same_length("y", y.len(), x.len())?;
        Call::on(&self.queue, |call| {
            let (x, y) = call.admit_both(("x", x), ("y", y))?;
            self.blend(
                Blend { kept: [T::UNITY, T::default()], added: [factor.re, factor.im], adds: true },
                call.stage(x)?,
                y,
            )
        })
    }

    /// `y *= factor`.
    pub fn scale<'a, T: Real>(
        &self,
        factor: Complex<T>,
        y: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let y = y.into();
        Call::on(&self.queue, |call| {
            call.admit("y", y.as_view())?;
            self.blend(
                Blend { kept: [factor.re, factor.im], added: [T::default(); 2], adds: false },
                Source::Host(&[]),
                y.sink,
            )
        })
    }

    fn blend<T: Real>(&self, formula: Blend<T>, x: Source<Complex<T>>, y: Sink<Complex<T>>) -> Result<()> {
        let queue = &self.queue;
        let exec = T::executor(self.queue.clone());
        if queue.reaches(&y.as_source()) {
            return exec.map(y.pairs(), formula, x.pairs());
        }
        let mut copy = queue.duplicate(y.as_source())?;
        exec.map(copy.sink().pairs(), formula, x.pairs())?;
        queue.copy(copy.source(), y)
    }
}

fn ensure_same_length(name: &'static str, found: usize, other: usize) -> Result<()> {
    match found == other {
        true => Ok(()),
        false => {
            Err(Error::LengthMismatch { name, found, needed: format!("{other}, as the other array has") })
        }
    }
}
