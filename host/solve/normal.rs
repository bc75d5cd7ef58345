//! The normal operator.

use std::fmt;

use num_complex::Complex;

use super::device_methods;
use super::toeplitz::{self, Toeplitz};
use super::weighting::{Weighting, weighting_setters};
use crate::api::workbench::{Porter, Workbench, count_vectors};
use crate::api::{PlanBuilder, Points, Real, View, ViewMut};
use crate::error::Result;

/// The settings of a [`NormalOperator`], from [`NormalOperator::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct NormalOperatorBuilder<'a, T> {
    weighting: Weighting<'a, T>,
}

impl<'a, T: Real> NormalOperatorBuilder<'a, T> {
    weighting_setters!();

    /// Makes the operator, at the cost of one type 1 with twice the modes on each axis. It keeps no points.
    pub fn build<'b>(&self, points: impl Into<Points<'b>>) -> Result<NormalOperator<T>> {
        self.weighting.build(&points.into(), |model| {
            let request = &model.request;
            let toeplitz = Toeplitz::new(&model, &toeplitz::plan(request, model.bench.device.cost_model())?)?;
            Ok(NormalOperator {
                porter: model.bench.porter(request.memory_limit - toeplitz.bytes),
                modes: request.sets * request.modes.iter().product::<usize>(),
                bench: model.bench,
                toeplitz,
            })
        })
    }
}

/// `Aᴴ W A`, where `A` is type 2, in two FFTs whose cost does not depend on the number of points.
/// With maps it is the sum of `Qᴴ Aᴴ W A Q` over them.
///
/// ```
/// use rustnufft::{Complex64, NormalOperator, Plan};
///
/// let settings = Plan::<f64>::builder(&[4]).tolerance(1e-10);
/// let mut normal = NormalOperator::builder(&settings).weights(&[2.0, 3.0]).build(&[&[0.3, -1.0]])?;
/// let (first_mode, mut column) = ([1.0, 0.0, 0.0, 0.0].map(Complex64::from), [Complex64::ZERO; 4]);
/// normal.apply(&first_mode, &mut column)?;
/// assert!((column[0] - 5.0).norm() < 1e-9);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct NormalOperator<T> {
    bench: Workbench<T>,
    toeplitz: Toeplitz<T>,
    /// In one vector, over all sets.
    modes: usize,
    porter: Porter,
}

impl<T: Real> NormalOperator<T> {
    /// Starts an operator for the type 2 that these settings describe. A forced upsampling applies to
    /// the type 1 that builds it. The memory limit applies to what is kept, and separately to that
    /// type 1, whose input and output come on top.
    pub fn builder<'a>(settings: &PlanBuilder<T>) -> NormalOperatorBuilder<'a, T> {
        NormalOperatorBuilder { weighting: Weighting::new(settings) }
    }

    /// Applies it to a batch of modes, `[vector][set][mode]`. Arrays are as for a [`Plan`](crate::Plan).
    pub fn apply<'a>(
        &mut self,
        modes: impl Into<View<'a, Complex<T>>>,
        output: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let (input, output) = (("the array of modes", modes.into()), ("the output", output.into()));
        let vectors =
            count_vectors([(input.0, input.1.len(), self.modes), (output.0, output.1.len(), self.modes)])?;
        self.bench.device.run(input, output, |input, output| {
            self.porter.run(input, output, vectors, |input, output, vectors| {
                self.toeplitz.apply(&self.bench, (input, output), vectors)
            })
        })
    }

    device_methods!(operator => None);
}

impl<T: Real> fmt::Debug for NormalOperator<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("NormalOperator");
        fields.field("modes", &self.modes).field("bytes", &self.toeplitz.bytes).finish_non_exhaustive()
    }
}
