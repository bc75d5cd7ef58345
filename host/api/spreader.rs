//! Spreading and interpolation with no FFT.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use num_complex::Complex;

use super::admit::count_vectors;
use super::real::check_weights;
use super::runner::Runner;
use super::shapes::{Axes, check_both};
use super::{
    Device, Number, PlanBuilder, PlanInfo, Points, Real, VALUES, View, ViewMut, Weights, device_methods,
    forward_settings,
};
use crate::backend::{Numbers, NumbersMut};
use crate::error::{Error, Result};
use crate::limits;
use crate::ops::spreading::Spreading;
use crate::spec::{Kernel, Request, Spec, Symmetry, plan_gridding};

const GRID: &str = "the grid";

/// The kernel φ of a [`Spreader`]. In several dimensions it is the product of one for each axis.
#[derive(Clone)]
pub struct SpreadingKernel(Arc<Kernel>);

impl SpreadingKernel {
    /// The cells that a point touches along each axis.
    pub fn width(&self) -> usize {
        self.0.width
    }

    /// `φ(cells)`: the weight of a cell at this distance from a point. It is close to one at the
    /// centre, and zero past half the width.
    pub fn value(&self, cells: f64) -> f64 {
        self.0.value(cells)
    }

    /// `∫ φ(u) exp(i ω u) du` at `ω` radians per cell, to within the kernel's own error. Dividing bin `k`
    /// of a spread grid's DFT by this at `2πk / n` on each axis gives type 1.
    pub fn transform(&self, radians_per_cell: f64) -> f64 {
        self.0.transform(radians_per_cell)
    }
}

/// The settings of a [`Spreader`], from [`Spreader::builder`]. They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct SpreaderBuilder<T, V = Complex<T>> {
    settings: PlanBuilder<T>,
    centered: bool,
    numbers: PhantomData<V>,
}

impl<T: Real> SpreaderBuilder<T> {
    /// Makes the values and the grid real, which is faster where the slowest axis is even. Weights must then be real.
    /// The spreader keeps a real grid of its own for each vector in flight.
    pub fn real_values(mut self) -> SpreaderBuilder<T, T> {
        self.settings.request.symmetry = Symmetry::RealValues;
        SpreaderBuilder { settings: self.settings, centered: self.centered, numbers: PhantomData }
    }
}

impl<T: Real, V: Number<T>> SpreaderBuilder<T, V> {
    forward_settings! {
        /// Picks the kernel with which a whole type 1 or 2 would meet this tolerance. The default is 1e-6.
        tolerance(tolerance: f64);
        /// The kernel serves frequencies up to `π / factor` radians per cell. From 1.25 to 3; the default is 2.
        upsampling(factor: f64);
        /// Where to run. The default is [`Device::best`].
        device(device: &Device);
        /// See [`PlanBuilder::periods`]. Each takes the place of 2π on its axis.
        periods(periods: &[f64]);
        /// See [`PlanBuilder::max_batch`].
        max_batch(vectors: usize);
        /// See [`PlanBuilder::deterministic`].
        deterministic(deterministic: bool);
    }

    /// Puts cell `l` of `n` at `-π + 2πl / n`. By default it lies at `2πl / n`.
    pub fn centered(self, centered: bool) -> Self {
        Self { centered, ..self }
    }

    /// Checks the settings, and gives the kernel that they choose, which is the same on every device.
    pub fn kernel(&self) -> Result<SpreadingKernel> {
        self.settings.check()?;
        plan(&self.settings.request, &Device::cpu()).map(|spec| SpreadingKernel(spec.kernel))
    }

    /// Makes the spreader, which keeps its own folded and sorted copy of the points.
    pub fn build<'a>(&self, points: impl Into<Points<'a>>) -> Result<Spreader<T, V>> {
        self.settings.check()?;
        let mut runner = Runner::new(self.settings.chosen_device())?;
        let spreading = prepare(&mut runner, &self.settings.request, self.centered, &points.into())?;
        Ok(Spreader { spreading, centered: self.centered, runner, numbers: PhantomData })
    }
}

/// Spreads values onto a periodic grid of your own, and interpolates from it. Each is the other's
/// transpose, and neither corrects for the kernel.
///
/// Grids are row-major, `[vector][set][cell]`. Arrays and batches are as for a [`Plan`](crate::Plan).
///
/// ```
/// use rustnufft::{Complex64, Spreader};
/// use std::f64::consts::TAU;
///
/// let mut spreader = Spreader::<f64>::builder(&[32]).build(&[&[10.25 * TAU / 32.0]])?;
/// let mut grid = [Complex64::ZERO; 32];
/// spreader.spread(&[Complex64::ONE], &mut grid)?;
/// assert!((grid[11].re - spreader.kernel().value(0.75)).abs() < 1e-12);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct Spreader<T, V = Complex<T>> {
    spreading: Spreading<T>,
    centered: bool,
    runner: Runner<T>,
    numbers: PhantomData<V>,
}

impl<T: Real> Spreader<T> {
    /// Starts a spreader with this many cells along each of one to three axes, slowest first.
    pub fn builder(grid: &[usize]) -> SpreaderBuilder<T> {
        SpreaderBuilder {
            settings: PlanBuilder::new(grid).upsampling(2.0),
            centered: false,
            numbers: PhantomData,
        }
    }
}

impl<T: Real, V: Number<T>> Spreader<T, V> {
    /// Replaces the points, and drops their weights. After an error the old ones remain.
    pub fn set_points<'a>(&mut self, points: impl Into<Points<'a>>) -> Result<()> {
        self.spreading =
            prepare(&mut self.runner, &self.spreading.spec.request, self.centered, &points.into())?;
        Ok(())
    }

    /// Sets one multiplier for each point. Interpolation multiplies its outputs by it, and spreading
    /// multiplies its inputs by the conjugate.
    pub fn set_point_weights(&mut self, weights: Weights<T>) -> Result<()> {
        check_weights(&self.spreading.spec.request, Symmetry::RealValues, &weights)?;
        let points = (self.lengths()[1], self.runner.selection());
        self.runner
            .call(|call, exec| weights.of_points(call, exec, points, |kept| self.spreading.set_weights(kept)))
    }

    /// Overwrites the grid: `grid[l] = Σⱼ values[j] φ(l - n x[j] / 2π)`, periodically on each axis.
    pub fn spread<'a>(
        &mut self,
        values: impl Into<View<'a, V>>,
        grid: impl Into<ViewMut<'a, V>>,
    ) -> Result<()> {
        self.spread_mixed(values.into(), grid.into())
    }

    /// [`spread`](Self::spread) of real or complex numbers in this call, whatever the spreader's own type is. Real ones
    /// need real weights.
    pub fn spread_mixed<E: Number<T>>(&mut self, values: View<E>, grid: ViewMut<E>) -> Result<()> {
        self.spreading.check_type(E::IS_REAL)?;
        let [cells, points] = self.lengths();
        check_both([(GRID, grid.origin), (VALUES, values.origin)], self.axes())?;
        let vectors = count_vectors([(VALUES, values.len(), points), (GRID, grid.len(), cells)])?;
        self.runner.batch_from_points(
            ((VALUES, values), (GRID, grid)),
            (vectors, usize::MAX),
            |exec, (values, grids), _| match E::numbers_mut(grids) {
                NumbersMut::Real(grids) => self.spreading.spread_real(exec, values.cast(), grids),
                NumbersMut::Complex(grids) => self.spreading.spread(E::numbers(values), grids),
            },
        )
    }

    /// `values[j] = Σₗ grid[l] φ(l - n x[j] / 2π)`, periodically on each axis.
    pub fn interpolate<'a>(
        &mut self,
        grid: impl Into<View<'a, V>>,
        values: impl Into<ViewMut<'a, V>>,
    ) -> Result<()> {
        self.interpolate_mixed(grid.into(), values.into())
    }

    /// [`interpolate`](Self::interpolate) likewise.
    pub fn interpolate_mixed<E: Number<T>>(&mut self, grid: View<E>, values: ViewMut<E>) -> Result<()> {
        self.spreading.check_type(E::IS_REAL)?;
        let [cells, points] = self.lengths();
        check_both([(GRID, grid.origin), (VALUES, values.origin)], self.axes())?;
        let vectors = count_vectors([(GRID, grid.len(), cells), (VALUES, values.len(), points)])?;
        self.runner.batch_to_points(
            ((GRID, grid), (VALUES, values)),
            (vectors, usize::MAX),
            |exec, (grids, values), _| match (E::numbers(grids), E::numbers_mut(values)) {
                (grids, NumbersMut::Real(values)) => {
                    self.spreading.interpolate_real(exec, grids.reals(), values)
                }
                (Numbers::Complex(grids), NumbersMut::Complex(values)) => {
                    self.spreading.interpolate(grids, values)
                }
                _ => unreachable!("both arrays have one type"),
            },
        )
    }

    /// Its choices and memory. `modes` and `grid` are both its grid, and the upsampling and the error are those of a
    /// whole transform with its kernel.
    pub fn info(&self) -> PlanInfo {
        let spec = &self.spreading.spec;
        let info = PlanInfo::new(spec, &spec.grid, self.device());
        let grids = size_of::<Complex<T>>() * spec.cells();
        let upsampling = spec.request.upsampling.unwrap_or(0.0);
        // The grids are the caller's, unless they are real.
        let kept = if size_of::<V>() == size_of::<T>() { 0 } else { grids * info.vectors_in_flight };
        let method = "spreading alone".into();
        let bytes = info.bytes.saturating_sub(kept);
        self.runner.with_mask(PlanInfo {
            grid: spec.grid.clone(),
            width: spec.kernel.width,
            upsampling,
            method,
            bytes,
            ..info
        })
    }

    /// Its kernel.
    pub fn kernel(&self) -> SpreadingKernel {
        SpreadingKernel(self.spreading.spec.kernel.clone())
    }

    /// A second handle on the same points and weights, as [`Plan::share`](crate::Plan::share) makes.
    pub fn share(&self) -> Result<Self> {
        let (runner, spreading) = self.runner.share(|exec| self.spreading.share(exec))?;
        Ok(Self { spreading, centered: self.centered, runner, numbers: PhantomData })
    }

    device_methods!();

    fn axes(&self) -> [Axes<'_>; 2] {
        [Axes::Modes(&self.spreading.spec.grid, false), Axes::Points(self.lengths()[1])]
    }

    /// The lengths of one vector of grids, and of one of values.
    pub(super) fn lengths(&self) -> [usize; 2] {
        [self.spreading.cells(), self.runner.points(self.spreading.spec.request.points)]
    }
}

fn plan(request: &Request, device: &Device) -> Result<Spec> {
    let cells = request.modes.iter().fold(request.sets, |cells, &n| cells.saturating_mul(n));
    limits::check("the number of cells in a grid", cells, limits::MAX_CELLS)?;
    let spec = plan_gridding(request, device.queue.cost_model())?;
    match spec.kernel.width {
        width if request.modes.iter().any(|&cells| cells < width) => Err(Error::invalid(
            "grid",
            &request.modes,
            format!("at this tolerance the kernel is {width} cells wide, and no axis may be shorter"),
        )),
        _ => Ok(spec),
    }
}

fn prepare<T: Real>(
    runner: &mut Runner<T>,
    request: &Request,
    centered: bool,
    given: &Points,
) -> Result<Spreading<T>> {
    let device = runner.device.clone();
    runner.with_subset(given, request, |call, exec, subset| {
        let spec = plan(&subset.request, &device)?;
        // The sort's tables grow with the grid, so one that cannot exist is refused first.
        exec.queue.ensure_available(spec.cells() * size_of::<Complex<T>>() / 16)?;
        let make = if centered { Spreading::centered } else { Spreading::new };
        subset.points(call, exec, |_, points| make(exec, spec, points))
    })
}

impl fmt::Debug for SpreadingKernel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("SpreadingKernel").field("width", &self.width()).finish_non_exhaustive()
    }
}

impl<T: Real, V: Number<T>> fmt::Debug for Spreader<T, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Spreader");
        fields
            .field("grid", &self.spreading.spec.grid)
            .field("kernel", &self.kernel())
            .finish_non_exhaustive()
    }
}
