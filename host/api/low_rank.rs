//! Types 1 and 2 with maps on both the points and the modes.

use std::fmt;

use num_complex::Complex;

use super::model::model_setters;
use super::{Device, Model, Plan, PlanBuilder, PlanInfo, Points, Real, Terms, View, ViewMut, Weights};
use crate::error::Result;

/// The settings of a [`LowRankPlan`], from [`LowRankPlan::builder`]. They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct LowRankPlanBuilder<'a, T> {
    model: Model<'a, T>,
}

impl<'a, T: Real> LowRankPlanBuilder<'a, T> {
    model_setters!(maps(Weights<'a, T>), items(usize));

    /// Makes the plan, which keeps its own copy of the points and of all the maps.
    pub fn build<'b>(&self, points: impl Into<Points<'b>>) -> Result<LowRankPlan<T>> {
        self.model.at(points.into()).plan().map(LowRankPlan)
    }
}

/// `Σₖ diag(bₖ) A Q diag(cₖ)` and its adjoint, where `A` is type 2, `Q` is each coil's map in turn, and `b` and `c`
/// are the [`Terms`]. It sorts the points once, and holds the values of only a few terms at a time.
///
/// Values are `[vector][coil][point]`. Modes are `[vector][mode]`, or `[vector][term][mode]` if there is no `c`.
/// It is the [`Plan`] of a [`Model`] with terms, which also has gradients and real sides.
///
/// ```
/// use rustnufft::{Complex64, LowRankPlan, Plan, Terms, Weights};
///
/// // Two images, a mean and a slope, seen at three times.
/// let (x, basis) = ([0.0; 3], [1.0, 1.0, 1.0, -1.0, 0.0, 1.0]);
/// let terms = Terms::new(2, Weights::real(&basis));
/// let mut plan = LowRankPlan::<f64>::builder(&Plan::builder(&[4]), terms).build(&[&x])?;
/// let mut samples = [Complex64::ZERO; 3];
/// plan.type2(&[Complex64::ONE; 2 * 4], &mut samples)?;
/// assert!((samples[2] - 8.0).norm() < 1e-4);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct LowRankPlan<T>(pub(super) Plan<T>);

impl<T: Real> LowRankPlan<T> {
    /// Starts a plan for the type 2 that these settings describe. Their `max_batch` counts the transforms of
    /// terms and coils that go together.
    pub fn builder<'a>(settings: &PlanBuilder<T>, terms: Terms<'a, T>) -> LowRankPlanBuilder<'a, T> {
        LowRankPlanBuilder { model: Model::without_points(settings).terms(terms) }
    }

    /// From points to modes: the adjoint of [`type2`](Self::type2), which sums over the coils.
    pub fn type1<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        modes: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.0.type1_mixed(values.into(), modes.into())
    }

    /// From modes to points: `values[j] = Σₖ bₖ[j] Σₙ Q[n] cₖ[n] modes[n] exp(-i n·x[j])`, with the default sign.
    pub fn type2<'a>(
        &mut self,
        modes: impl Into<View<'a, Complex<T>>>,
        values: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.0.type2_mixed(modes.into(), values.into())
    }

    /// The choices of its transforms, and its memory without the maps.
    pub fn info(&self) -> PlanInfo {
        self.0.info()
    }

    /// A second handle on the same points and maps, as [`Plan::share`] makes.
    pub fn share(&self) -> Result<Self> {
        self.0.share().map(Self)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// Moves it to another stream of the same GPU, as [`Plan::set_stream`] does.
    pub fn set_stream(&mut self, device: &Device) -> Result<()> {
        self.0.set_stream(device)
    }
}

impl<T: Real> fmt::Debug for LowRankPlan<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("LowRankPlan").field(&self.info()).finish()
    }
}
