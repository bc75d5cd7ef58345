//! The normal operator.

use std::fmt;
use std::marker::PhantomData;

use num_complex::Complex;

use super::admit::count_vectors;
use super::model::model_setters;
use super::runner::Runner;
use super::shapes::{Axes, check_both};
use super::{
    MODES, Model, Number, PlanBuilder, PlanInfo, Points, Real, Terms, View, ViewMut, Weights, device_methods,
};
use crate::backend::Executor;
use crate::error::Result;
use crate::ops::model;
use crate::ops::normal::Product;
use crate::spec::Spec;

/// The settings of a [`NormalOperator`], from [`NormalOperator::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct NormalOperatorBuilder<'a, T, M = Complex<T>> {
    model: Model<'a, T, Complex<T>, M>,
}

impl<'a, T: Real, M: Number<T>> NormalOperatorBuilder<'a, T, M> {
    model_setters!(weights(impl Into<View<'a, T>>), maps(Weights<'a, T>), items(usize), terms(Terms<'a, T>));

    /// Makes the operator in the Toeplitz form, at the cost of one type 1 with twice the modes on each axis. It keeps no points.
    /// With `K` terms it takes `K (K + 1) / 2` of those.
    ///
    /// If its doubled grid exceeds the memory limit or the free memory, it runs in parts, each on a grid of the
    /// modes' own size. If a GPU has no room for its spectrum either, that stays on the host.
    pub fn build<'b>(&self, points: impl Into<Points<'b>>) -> Result<NormalOperator<T, M>> {
        if self.model.settings.request.half_spectrum {
            return self.model.at(points.into()).normal_operator();
        }
        NormalOperator::of(&self.model.at(points.into()), Product::toeplitz)
    }
}

/// `Aᴴ W A`, where `A` is type 2. Its Toeplitz form is two FFTs, whose cost does not depend on the number of points.
/// [`Model::normal_operator`] takes that form only where it is the faster one.
///
/// With maps it is the sum of `Qᴴ Aᴴ W A Q` over them. With [`real_modes`](PlanBuilder::real_modes) in the settings,
/// it takes real modes and gives the real part.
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
pub struct NormalOperator<T, M = Complex<T>> {
    mode: PhantomData<M>,
    pub(super) product: Product<T>,
    info: PlanInfo,
    is_half: bool,
    /// What the memory limit leaves for copies of host arrays.
    spare_bytes: usize,
    runner: Runner<T>,
}

impl<T: Real, M: Number<T>> NormalOperator<T, M> {
    /// Starts an operator for the type 2 that these settings describe. A forced upsampling applies to
    /// the type 1 that builds it. The memory limit applies to what is kept, and separately to that
    /// type 1, whose input and output come on top.
    pub fn builder<'a>(settings: &PlanBuilder<T, Complex<T>, M>) -> NormalOperatorBuilder<'a, T, M> {
        NormalOperatorBuilder { model: Model::without_points(settings) }
    }

    pub(super) fn of(
        model: &Model<T, Complex<T>, M>,
        form: impl FnOnce(&Executor<T>, model::Model<T>) -> Result<(Product<T>, Spec)>,
    ) -> Result<Self> {
        let ((product, spec), mut runner) = model.build(form)?;
        let request = &model.settings.request;
        let mut info = PlanInfo::new(&spec, &request.modes, &runner.device);
        if let Product::Toeplitz(_) = product {
            info.width = 0;
        }
        // It takes no values, so it has no more use for the mask.
        (info.points, runner.mask) = (runner.points(info.points), None);
        let spare_bytes = request.memory_left(info.bytes);
        let is_half = request.half_spectrum;
        Ok(Self { product, spare_bytes, info, is_half, runner, mode: PhantomData })
    }

    /// Applies it to a batch of modes, `[vector][set or term][mode]`. Arrays are as for a [`Plan`](crate::Plan).
    pub fn apply<'a>(
        &mut self,
        modes: impl Into<View<'a, M>>,
        output: impl Into<ViewMut<'a, M>>,
    ) -> Result<()> {
        let input = (MODES, modes.into());
        let output = ("the output", output.into());
        let each = self.product.modes();
        check_both(
            [(input.0, input.1.origin), (output.0, output.1.origin)],
            [Axes::Modes(&self.info.modes, self.is_half); 2],
        )?;
        let vectors = count_vectors([(input.0, input.1.len(), each), (output.0, output.1.len(), each)])?;
        self.runner.batch((input, output), (vectors, self.spare_bytes), |exec, (input, output), _| {
            self.product.apply(exec, M::numbers(input), M::numbers_mut(output))
        })
    }

    /// Its grid, form and memory. The Toeplitz form has no kernel, so its width is zero.
    pub fn info(&self) -> PlanInfo {
        self.info.clone()
    }

    /// A second handle on the same operator, as [`Plan::share`](crate::Plan::share) makes.
    pub fn share(&self) -> Result<Self> {
        let (runner, product) = self.runner.share(|exec| self.product.share(exec))?;
        Ok(Self {
            product,
            info: self.info.clone(),
            is_half: self.is_half,
            spare_bytes: self.spare_bytes,
            runner,
            mode: PhantomData,
        })
    }

    device_methods!();
}

impl<T: Real, M: Number<T>> fmt::Debug for NormalOperator<T, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("NormalOperator");
        fields.field("modes", &self.product.modes()).field("bytes", &self.info.bytes).finish_non_exhaustive()
    }
}
