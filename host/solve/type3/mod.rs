//! Type 3, from points to frequencies that are both anywhere.

mod direct;
mod gridded;
mod method;

use std::fmt;

use num_complex::Complex;

use self::method::Method;
use super::{device_methods, forward_settings};
use crate::api::workbench::{Porter, Workbench, count_vectors};
use crate::api::{Device, PlanBuilder, PlanInfo, Points, Real, View, ViewMut};
use crate::error::{Error, Result};
use crate::host_memory;
use crate::spec::type3::least_tolerance;
use crate::spec::{Request, Sign};

/// From sources `x` to targets `s` in one call, on the best device: `f[k] = Σⱼ values[j] exp(+i s[k]·x[j])`.
///
/// `values` may hold several vectors one after another. To repeat a transform, use a [`Type3Plan`].
///
/// ```
/// use rustnufft::Complex64;
///
/// let spectrum = rustnufft::type3(&[&[1e6]], &[Complex64::ONE], &[&[0.25, 7.5]], 1e-12)?;
/// assert!((spectrum[1] - Complex64::cis(7.5e6)).norm() < 1e-12);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub fn type3<'a, 'b, T: Real>(
    sources: impl Into<Points<'a>>,
    values: &[Complex<T>],
    targets: impl Into<Points<'b>>,
    tolerance: f64,
) -> Result<Vec<Complex<T>>> {
    let sources = sources.into();
    let batch = values.len().checked_div(sources.count()).unwrap_or(1);
    let builder = Type3Plan::builder(sources.dimensions()).tolerance(tolerance).max_batch(batch.max(1));
    let mut plan = builder.build(sources, targets)?;
    let mut output = host_memory::zeroed(batch.saturating_mul(plan.counts[1]))?;
    plan.forward(values, &mut output)?;
    Ok(output)
}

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
        /// See [`PlanBuilder::memory_limit`]. While its points are being set, a plan needs up to 24
        /// bytes more for each coordinate.
        memory_limit(bytes: usize);
        /// Forces the use of grids, never the direct sum, with this upsampling in both stages.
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
    /// The grids grow with the sources' extent times the targets'. Where they would not fit, and a
    /// direct sum would have over [`MAX_DIRECT_TERMS`](crate::limits::MAX_DIRECT_TERMS) terms, the
    /// error gives their size.
    pub fn build<'a, 'b>(
        &self,
        sources: impl Into<Points<'a>>,
        targets: impl Into<Points<'b>>,
    ) -> Result<Type3Plan<T>> {
        self.check()?;
        let (bench, request) =
            (Workbench::new(&self.settings.chosen_device())?, self.settings.request.clone());
        let (method, counts, porter) = prepare(&bench, &request, &sources.into(), &targets.into())?;
        Ok(Type3Plan { bench, request, method, counts, porter })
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
    bench: Workbench<T>,
    request: Request,
    method: Method<T>,
    /// Of the sources and of the targets.
    counts: [usize; 2],
    porter: Porter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Forward,
    Adjoint,
}

impl Way {
    /// From the sources' and the targets' to the input's and the output's.
    fn order<E>(self, [sources, targets]: [E; 2]) -> [E; 2] {
        if self == Self::Forward { [sources, targets] } else { [targets, sources] }
    }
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
        (self.method, self.counts, self.porter) =
            prepare(&self.bench, &self.request, &sources.into(), &targets.into())?;
        Ok(())
    }

    /// From sources to targets: `output[k] = Σⱼ values[j] exp(+i s[k]·x[j])`, with the default sign.
    pub fn forward<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        output: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.run(Way::Forward, values.into(), output.into())
    }

    /// From targets to sources: `output[j] = Σₖ values[k] exp(-i s[k]·x[j])`, with the default sign.
    pub fn adjoint<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        output: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.run(Way::Adjoint, values.into(), output.into())
    }

    /// The plan's choices. `modes`, `grid`, `upsampling` and `width` are those of the inner type 2, so a
    /// direct sum has no modes either.
    pub fn info(&self) -> PlanInfo {
        self.method.info(&self.bench, self.counts)
    }

    device_methods!(plan => plan.method.engine());

    fn run(&mut self, way: Way, input: View<Complex<T>>, output: ViewMut<Complex<T>>) -> Result<()> {
        let [from, to] = way.order(["the array of the sources' values", "the array of the targets' values"]);
        let [inputs, outputs] = way.order(self.counts);
        let vectors = count_vectors([(from, input.len(), inputs), (to, output.len(), outputs)])?;
        self.bench.device.run((from, input), (to, output), |input, output| {
            self.porter.run(input, output, vectors, |input, output, vectors| {
                self.method.run(&self.bench, way, (input, output), vectors)
            })
        })
    }
}

fn prepare<T: Real>(
    bench: &Workbench<T>,
    request: &Request,
    sources: &Points,
    targets: &Points,
) -> Result<(Method<T>, [usize; 2], Porter)> {
    let dimensions = request.modes.len();
    let ends = [&sources.admit(&bench.device, dimensions)?, &targets.admit(&bench.device, dimensions)?];
    if let Some(sets) = ends.iter().map(|end| end.sets()).find(|&sets| sets > 1) {
        return Err(Error::invalid("number of point sets", sets, "type 3 takes one; make a plan for each"));
    }
    let method = Method::new(bench, request, ends)?;
    sources.release(&bench.device).and(targets.release(&bench.device))?;
    let porter = bench.porter(request.memory_limit.saturating_sub(method.info(bench, [0; 2]).bytes));
    Ok((method, ends.map(|end| end.count()), porter))
}

impl<T: Real> fmt::Debug for Type3Plan<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Type3Plan").field(&self.info()).finish()
    }
}
