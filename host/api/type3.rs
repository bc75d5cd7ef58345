//! Type 3, from points to frequencies that are both anywhere.

use std::fmt;

use num_complex::Complex;

use super::admit::count_vectors;
use super::runner::{Runner, time_stages};
use super::shapes::{Axes, check_both};
use super::{
    Device, Number, PlanBuilder, PlanInfo, Points, Real, View, ViewMut, device_methods, forward_settings,
};
use crate::backend::StageTimes;
use crate::error::{Error, Result};
use crate::ops::type3::{Type3, Way};
use crate::spec::type3::{Layout, Type3Spec, least_tolerance};
use crate::spec::{Request, Sign};

const SOURCES: &str = "the array of the sources' values";
const TARGETS: &str = "the array of the targets' values";

/// The settings of a [`Type3Plan`], from [`Type3Plan::builder`]. They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct Type3PlanBuilder<T> {
    settings: PlanBuilder<T>,
    dimensions: usize,
}

impl<T: Real> Type3PlanBuilder<T> {
    forward_settings! {
        /// The bound on the relative l2 error, from 1e-6 in `f32` and 2e-14 in `f64`. The default is 1e-6.
        tolerance(tolerance: f64);
        /// The sign of the forward transform's exponent. The default is [`Sign::Positive`].
        sign(sign: Sign);
        /// Where to run. The default is [`Device::best`].
        device(device: &Device);
        /// See [`PlanBuilder::max_batch`].
        max_batch(vectors: usize);
        /// See [`PlanBuilder::memory_limit`]. While its points are being set, a plan needs up to 32
        /// bytes more for each coordinate. A problem whose grids exceed the limit is split into blocks.
        /// Those that do not fit together are set up anew in each call, which then allocates and waits.
        memory_limit(bytes: usize);
        /// Forces the use of grids, never the direct sum, with this upsampling in both stages. The
        /// problem is then split only if it does not fit.
        upsampling(factor: f64);
        /// See [`PlanBuilder::deterministic`].
        deterministic(deterministic: bool);
    }

    /// Checks the settings, as far as that can be done without points.
    pub fn check(&self) -> Result<()> {
        if !(1..=3).contains(&self.dimensions) {
            return Err(Error::invalid("number of dimensions", self.dimensions, "use 1, 2 or 3"));
        }
        self.settings.check()?;
        match (self.settings.request.tolerance, least_tolerance(T::PRECISION)) {
            (requested, best) if requested < best => Err(Error::UnreachableTolerance { requested, best }),
            _ => Ok(()),
        }
    }

    /// Makes the plan, which keeps its own copy of the sources and the targets.
    ///
    /// Clusters and outliers get blocks of their own, and what exceeds the memory limit is split. Points
    /// that fill too large a range for that are refused, with the size of their grids.
    ///
    /// With [`stacked`](Points::stacked) sources, each set goes to its own set of stacked targets. If the
    /// targets are not stacked, each set goes to all of them, and a vector of results is `[set][target]`.
    /// Only the sources take a [`mask`](Points::mask).
    pub fn build<'a, 'b>(
        &self,
        sources: impl Into<Points<'a>>,
        targets: impl Into<Points<'b>>,
    ) -> Result<Type3Plan<T>> {
        self.check()?;
        let mut runner = Runner::new(self.settings.chosen_device())?;
        let request = self.settings.request.clone();
        let (type3, sets) = prepare(&mut runner, &request, &sources.into(), &targets.into())?;
        Ok(Type3Plan { type3, sets, request, runner })
    }
}

/// Type 3 and its adjoint, between sources `x` and targets `s` that may both be any finite numbers.
///
/// Nothing is periodic here. Arrays and batches are as for a [`Plan`](crate::Plan).
///
/// ```
/// use rustnufft::{Complex32, Type3Plan};
///
/// let (times, frequencies) = ([0.0, 0.7, 3.1], [-2.5, 0.0, 40.0, 41.3]);
/// let mut plan = Type3Plan::<f32>::builder(1).tolerance(1e-5).build(&[&times], &[&frequencies])?;
/// let mut spectrum = [Complex32::ZERO; 4];
/// plan.forward(&[Complex32::ONE; 3], &mut spectrum)?;
/// assert!((spectrum[1] - 3.0).norm() < 1e-4);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct Type3Plan<T> {
    type3: Type3<T>,
    sets: usize,
    request: Request,
    runner: Runner<T>,
}

impl<T: Real> Type3Plan<T> {
    /// Starts a plan in one to three dimensions.
    pub fn builder(dimensions: usize) -> Type3PlanBuilder<T> {
        Type3PlanBuilder { settings: PlanBuilder::new(&[1; 3][..dimensions.min(3)]), dimensions }
    }

    /// Replaces the sources and the targets. After an error the plan still has its old ones.
    pub fn set_points<'a, 'b>(
        &mut self,
        sources: impl Into<Points<'a>>,
        targets: impl Into<Points<'b>>,
    ) -> Result<()> {
        (self.type3, self.sets) = prepare(&mut self.runner, &self.request, &sources.into(), &targets.into())?;
        Ok(())
    }

    /// From sources to targets: `output[k] = Σⱼ values[j] exp(+i s[k]·x[j])`, with the default sign.
    pub fn forward<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        output: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.forward_mixed(values.into(), output.into())
    }

    /// From targets to sources: `output[j] = Σₖ values[k] exp(-i s[k]·x[j])`, with the default sign.
    pub fn adjoint<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        output: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.adjoint_mixed(values.into(), output.into())
    }

    /// The plan's choices. `modes`, `grid`, `upsampling` and `width` are those of the inner type 2, so a
    /// direct sum has no modes either. A problem in blocks has those of its largest block.
    pub fn info(&self) -> PlanInfo {
        let [points, targets] = self.type3.counts();
        let bytes = self.type3.bytes();
        let chosen = match &self.type3 {
            Type3::Direct(direct) => {
                PlanInfo { vectors_in_flight: direct.vectors_in_flight, ..self.describe(None) }
            }
            Type3::Gridded(gridded) => self.describe(Some(&gridded.spec)),
            Type3::Split(split) => {
                let Layout { blocks, vectors_in_flight, .. } = &split.blocks.layout;
                let gridded = || blocks.iter().filter_map(|block| block.grids.as_ref());
                let largest = self.describe(gridded().max_by_key(|spec| spec.bytes()));
                let all = blocks.len();
                let on_grids = gridded().count();
                let mut method =
                    format!("{all} blocks: {on_grids} on grids and {} summed directly", all - on_grids);
                if split.passing_blocks() > 0 {
                    method += &format!(", {} set up in each call", split.passing_blocks());
                }
                let expected_error =
                    gridded().map(|spec| spec.expected_error).fold(largest.expected_error, f64::max);
                PlanInfo { method, expected_error, vectors_in_flight: *vectors_in_flight, ..largest }
            }
        };
        self.runner.with_mask(PlanInfo { points, targets, sets: self.sets, bytes, ..chosen })
    }

    /// The method of some grids, or of a direct sum.
    fn describe(&self, grids: Option<&Type3Spec>) -> PlanInfo {
        let Some(spec) = grids else {
            return PlanInfo {
                device: self.device().to_string(),
                modes: Vec::new(),
                points: 0,
                targets: 0,
                sets: 1,
                grid: Vec::new(),
                upsampling: 0.0,
                width: 0,
                method: "direct sum".into(),
                expected_error: T::PRECISION.unit_roundoff().max(1e-15),
                vectors_in_flight: 1,
                bytes: 0,
            };
        };
        let inner = PlanInfo::new(&spec.inner, &spec.inner.request.modes, self.device());
        PlanInfo {
            method: format!("spreading at width {}, then {}", spec.outer.kernel.width, inner.method),
            expected_error: spec.expected_error,
            vectors_in_flight: spec.outer.footprint.vectors_in_flight,
            ..inner
        }
    }

    /// As [`Plan::time_stages`](crate::Plan::time_stages). Gridding counts both the spreading and the interpolation, or a
    /// direct sum.
    pub fn time_stages(&mut self, transforms: impl FnOnce(&mut Self) -> Result<()>) -> Result<StageTimes> {
        time_stages(self, |plan| &mut plan.runner, transforms)
    }

    /// A second handle on the same points, as [`Plan::share`](crate::Plan::share) makes.
    pub fn share(&self) -> Result<Self> {
        let (runner, type3) = self.runner.share(|exec| self.type3.share(exec))?;
        Ok(Self { type3, sets: self.sets, request: self.request.clone(), runner })
    }

    device_methods!();

    /// The numbers of sources, with any that a mask leaves out, and of targets.
    pub(super) fn counts(&self) -> [usize; 2] {
        let [sources, targets] = self.type3.counts();
        [self.runner.points(sources), targets]
    }

    /// [`forward`](Self::forward) of real or complex values. Real ones need no complex copy, and may cost less.
    pub fn forward_mixed<I: Number<T>>(
        &mut self,
        values: View<I>,
        output: ViewMut<Complex<T>>,
    ) -> Result<()> {
        let size = self.size(Way::Forward, values, &output)?;
        self.runner.batch_from_points(
            ((SOURCES, values), (TARGETS, output)),
            size,
            |exec, (input, output), vectors| {
                self.type3.run(exec, Way::Forward, (I::numbers(input), output), vectors)
            },
        )
    }

    /// [`adjoint`](Self::adjoint) likewise.
    pub fn adjoint_mixed<I: Number<T>>(
        &mut self,
        values: View<I>,
        output: ViewMut<Complex<T>>,
    ) -> Result<()> {
        let size = self.size(Way::Adjoint, values, &output)?;
        self.runner.batch_to_points(
            ((TARGETS, values), (SOURCES, output)),
            size,
            |exec, (input, output), vectors| {
                self.type3.run(exec, Way::Adjoint, (I::numbers(input), output), vectors)
            },
        )
    }

    /// The vectors in a call's arrays, and the bytes that the memory limit leaves it.
    fn size<I>(&self, way: Way, input: View<I>, output: &ViewMut<Complex<T>>) -> Result<(usize, usize)> {
        let [from, to] = way.order([SOURCES, TARGETS]);
        let [inputs, outputs] = way.order(self.counts());
        check_both([(from, input.origin), (to, output.origin)], [inputs, outputs].map(Axes::Points))?;
        let vectors = count_vectors([(from, input.len(), inputs), (to, output.len(), outputs)])?;
        Ok((vectors, self.request.memory_left(self.type3.bytes())))
    }
}

/// With the number of sets.
fn prepare<T: Real>(
    runner: &mut Runner<T>,
    request: &Request,
    sources: &Points,
    targets: &Points,
) -> Result<(Type3<T>, usize)> {
    runner.with_subset(sources, request, |call, exec, subset| {
        let request = Request { memory_limit: subset.request.memory_limit, ..request.clone() };
        subset.points(call, exec, |call, sources| {
            let ends = [sources, &targets.admit(call, request.modes.len())?];
            match ends.map(|end| end.sets()) {
                [sets, of_targets] if of_targets != sets && of_targets != 1 => {
                    let remedy = format!("the sources have {sets}, so the targets need as many, or just one");
                    Err(Error::invalid("number of sets of targets", of_targets, remedy))
                }
                [sets, _] => Type3::new(exec, &request, ends).map(|type3| (type3, sets)),
            }
        })
    })
}

impl<T: Real> fmt::Debug for Type3Plan<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Type3Plan").field(&self.info()).finish()
    }
}
