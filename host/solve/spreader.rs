//! Spreading and interpolation with no FFT.

use std::fmt;
use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::type3::Rescale;

use super::{device_methods, forward_settings};
use crate::api::workbench::{Porter, Workbench, count_vectors, extended};
use crate::api::{Device, PlanBuilder, Points, Real, View, ViewMut, Weights};
use crate::engine::{Coordinates, Sink, Source};
use crate::error::{Error, Result};
use crate::limits;
use crate::spec::{Kernel, Request, Spec, plan_gridding};
use crate::stages::{Gridding, chunks, elements};

const VALUES: &str = "the array of values";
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
pub struct SpreaderBuilder<T> {
    settings: PlanBuilder<T>,
    centered: bool,
}

impl<T: Real> SpreaderBuilder<T> {
    forward_settings! {
        /// Picks the kernel with which a whole type 1 or 2 would meet this tolerance. The default is 1e-6.
        tolerance(tolerance: f64);
        /// The kernel serves frequencies up to `π / factor` radians per cell. From 1.25 to 3; the default is 2.
        upsampling(factor: f64);
        /// Where to run. The default is [`Device::best`].
        device(device: &Device);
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
    pub fn build<'a>(&self, points: impl Into<Points<'a>>) -> Result<Spreader<T>> {
        self.settings.check()?;
        let bench = Workbench::new(&self.settings.chosen_device())?;
        let (spec, gridding) = prepare(&bench, &self.settings.request, self.centered, &points.into())?;
        Ok(Spreader { porter: bench.porter(usize::MAX), bench, spec, gridding, centered: self.centered })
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
pub struct Spreader<T> {
    bench: Workbench<T>,
    spec: Spec,
    gridding: Box<dyn Gridding<T>>,
    centered: bool,
    porter: Porter,
}

impl<T: Real> Spreader<T> {
    /// Starts a spreader with this many cells along each of one to three axes, slowest first.
    pub fn builder(grid: &[usize]) -> SpreaderBuilder<T> {
        SpreaderBuilder { settings: PlanBuilder::new(grid).upsampling(2.0), centered: false }
    }

    /// Replaces the points, and drops their weights. After an error the old ones remain.
    pub fn set_points<'a>(&mut self, points: impl Into<Points<'a>>) -> Result<()> {
        (self.spec, self.gridding) = prepare(&self.bench, &self.spec.request, self.centered, &points.into())?;
        Ok(())
    }

    /// Sets one multiplier for each point. Interpolation multiplies its outputs by it, and spreading
    /// multiplies its inputs by the conjugate.
    pub fn set_point_weights(&mut self, weights: Weights<T>) -> Result<()> {
        weights.check_one_per_point(self.spec.request.points)?;
        self.gridding.set_weights(weights.admit(&self.bench.device)?)?;
        self.bench.device.release(weights.owner())
    }

    /// Overwrites the grid: `grid[l] = Σⱼ values[j] φ(l - n x[j] / 2π)`, periodically on each axis.
    pub fn spread<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        grid: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let (values, grid) = (values.into(), grid.into());
        let vectors = self.count_vectors(grid.len(), values.len())?;
        self.run((VALUES, values), (GRID, grid), vectors, |gridding, values, grids, vectors| {
            gridding.spread(values, grids, vectors)
        })
    }

    /// `values[j] = Σₗ grid[l] φ(l - n x[j] / 2π)`, periodically on each axis.
    pub fn interpolate<'a>(
        &mut self,
        grid: impl Into<View<'a, Complex<T>>>,
        values: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let (grid, values) = (grid.into(), values.into());
        let vectors = self.count_vectors(grid.len(), values.len())?;
        self.run((GRID, grid), (VALUES, values), vectors, |gridding, grids, values, vectors| {
            gridding.interpolate(grids, values, vectors)
        })
    }

    /// Its kernel.
    pub fn kernel(&self) -> SpreadingKernel {
        SpreadingKernel(self.spec.kernel.clone())
    }

    device_methods!(spreader => None);

    fn count_vectors(&self, cells: usize, values: usize) -> Result<usize> {
        count_vectors([(GRID, cells, self.spec.cells()), (VALUES, values, self.spec.request.points)])
    }

    fn run(
        &mut self,
        input: (&'static str, View<Complex<T>>),
        output: (&'static str, ViewMut<Complex<T>>),
        vectors: usize,
        stage: impl Fn(&mut dyn Gridding<T>, Source<Complex<T>>, Sink<Complex<T>>, usize) -> Result<()>,
    ) -> Result<()> {
        self.bench.device.run(input, output, |input, output| {
            self.porter.run(input, output, vectors, |input, mut output, vectors| {
                let (from, to) = (input.len() / vectors, output.len() / vectors);
                chunks(vectors, self.spec.footprint.vectors_in_flight).try_for_each(|chunk| {
                    let (input, output) =
                        (input.part(elements(&chunk, from)), output.part(elements(&chunk, to)));
                    stage(&mut *self.gridding, input, output, chunk.len())
                })
            })
        })
    }
}

fn plan(request: &Request, device: &Device) -> Result<Spec> {
    let cells = request.modes.iter().fold(request.sets, |cells, &n| cells.saturating_mul(n));
    limits::check("the number of cells in a grid", cells, limits::MAX_CELLS)?;
    let spec = plan_gridding(request, device.cost_model())?;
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
    bench: &Workbench<T>,
    request: &Request,
    centered: bool,
    given: &Points,
) -> Result<(Spec, Box<dyn Gridding<T>>)> {
    let dimensions = request.modes.len();
    let points: Coordinates = given.admit(&bench.device, dimensions)?;
    let spec = plan(&request.for_points(&points.set_bounds), &bench.device)?;
    // The sort's tables grow with the grid, so one that cannot exist is refused first.
    bench.ensure_available(spec.cells() * size_of::<Complex<T>>() / 16)?;
    let mut gridding = bench.tools.gridding(&spec)?;
    if centered {
        let mut packed = bench.array(dimensions * points.count())?;
        bench.pack(&points, packed.sink())?;
        let half_turns = std::iter::repeat_n(Rescale::HALF_TURN, dimensions);
        let shifted = bench.rescale(&bench.survey(packed.source(), dimensions)?, half_turns)?;
        gridding.set_points(&spec, &extended(&shifted, dimensions, points.set_bounds))?;
    } else {
        gridding.set_points(&spec, &points)?;
    }
    given.release(&bench.device).map(|()| (spec, gridding))
}

impl fmt::Debug for SpreadingKernel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("SpreadingKernel").field("width", &self.width()).finish_non_exhaustive()
    }
}

impl<T: Real> fmt::Debug for Spreader<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Spreader");
        fields.field("grid", &self.spec.grid).field("kernel", &self.kernel()).finish_non_exhaustive()
    }
}
