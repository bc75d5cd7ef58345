//! A plan's settings, and their checks.

use std::marker::PhantomData;

use num_complex::Complex;

use super::{Device, Number, Plan, PlanInfo, Points, Real};
use crate::error::{Error, Result};
use crate::limits;
use crate::ops::squeeze;
use crate::spec::{self, ModeOrder, Request, Sign, Symmetry};

const UPSAMPLING_RANGE: std::ops::RangeInclusive<f64> = 1.25..=3.0;

/// The settings of a [`Plan`], from [`Plan::builder`]. They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct PlanBuilder<T, V = Complex<T>, M = Complex<T>> {
    pub(crate) request: Request,
    pub(crate) device: Option<Device>,
    pub(super) numbers: PhantomData<(T, V, M)>,
}

impl<T: Real> PlanBuilder<T> {
    pub(crate) fn new(modes: &[usize]) -> Self {
        let request = Request {
            modes: modes.to_vec(),
            periods: Vec::new(),
            points: 0,
            sets: 1,
            precision: T::PRECISION,
            tolerance: 1e-6,
            gradient_tolerance: None,
            sign: Sign::default(),
            order: ModeOrder::default(),
            upsampling: None,
            max_batch: None,
            memory_limit: usize::MAX,
            deterministic: false,
            sum_amplification: None,
            has_stacked_maps: false,
            symmetry: Symmetry::None,
            half_spectrum: false,
        };
        Self { request, device: None, numbers: PhantomData }
    }
}

impl<T: Real, V: Number<T>, M: Number<T>> PlanBuilder<T, V, M> {
    /// The bound on the relative l2 error, below 1. The default is 1e-6.
    ///
    /// Everything down to 1e-6 in `f32` and 1e-13 in `f64` can be met, for random data and for any single mode.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.request.tolerance = tolerance;
        self
    }

    /// The bound on the error of a [`point_gradient`](Plan::point_gradient), from the tolerance up. The default is ten
    /// times the tolerance, which usually allows one pass over the points. A tighter one may take a type 2 for each axis.
    pub fn gradient_tolerance(mut self, tolerance: f64) -> Self {
        self.request.gradient_tolerance = Some(tolerance);
        self
    }

    /// The sign of type 1's exponent; type 2 has the other. The default is [`Sign::Positive`].
    pub fn sign(mut self, sign: Sign) -> Self {
        self.request.sign = sign;
        self
    }

    /// The order of the modes. The default is [`ModeOrder::Centered`].
    pub fn order(mut self, order: ModeOrder) -> Self {
        self.request.order = order;
        self
    }

    /// The period of the coordinates along each axis, such as the sides of a box. Frequency `k` then has the phase
    /// `2π k x / period`. The default is 2π, for which [`TAU`](std::f64::consts::TAU) stands exactly.
    ///
    /// The coordinates are reduced without rounding, however many periods from zero they lie.
    ///
    /// ```
    /// use rustnufft::{Complex64, Plan};
    ///
    /// // Noon of a Julian date, in a week.
    /// let mut plan = Plan::<f64>::builder(&[4]).periods(&[7.0]).tolerance(1e-12).build(&[2_460_003.5])?;
    /// let phase = std::f64::consts::TAU * (2_460_003.5 % 7.0) / 7.0;
    /// assert!((plan.type1_vec(&[Complex64::ONE])?[3] - Complex64::cis(phase)).norm() < 1e-11);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn periods(mut self, periods: &[f64]) -> Self {
        self.request.periods = periods.to_vec();
        self
    }

    /// Where to run. The default is [`Device::best`].
    pub fn device(mut self, device: &Device) -> Self {
        self.device = Some(device.clone());
        self
    }

    /// Sizes the workspace for up to this many vectors at once, which is faster than one by one.
    /// A larger batch runs in chunks. By default there is room for up to 16 vectors while their grids are
    /// small, or for one under a memory limit.
    pub fn max_batch(mut self, vectors: usize) -> Self {
        self.request.max_batch = Some(vectors);
        self
    }

    /// Keeps the plan's device memory within this many bytes, by smaller chunks and, if that is not
    /// enough, a smaller grid. While a GPU's plan works on host arrays it also needs room for one
    /// vector of modes and its values, even past the limit.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.request.memory_limit = bytes;
        self
    }

    /// Forces the ratio of fine cells to modes, from 1.25 to 3. Each axis is then rounded up to a
    /// length that suits the FFT. By default the planner picks the fastest.
    pub fn upsampling(mut self, factor: f64) -> Self {
        self.request.upsampling = Some(factor);
        self
    }

    /// Makes a GPU give the same bits on every run and at any batch size. The CPU always does. It takes
    /// more memory, and up to twice the time or, for a tiny problem, some tens of microseconds more.
    pub fn deterministic(mut self, deterministic: bool) -> Self {
        self.request.deterministic = deterministic;
        self
    }

    /// Checks the settings, and tells what a plan for one set of this many points would choose and
    /// keep in memory, without allocating it.
    pub fn estimate(&self, points: usize) -> Result<PlanInfo> {
        self.check()?;
        limits::check("the number of points", points, limits::MAX_POINTS)?;
        let device = self.chosen_device();
        let spec =
            spec::plan(&Request { points, ..squeeze::request(&self.request) }, device.queue.cost_model())?;
        Ok(PlanInfo::new(&spec, &self.request.modes, &device))
    }

    /// Makes the plan, which keeps its own folded and sorted copy of the points.
    pub fn build<'a>(&self, points: impl Into<Points<'a>>) -> Result<Plan<T, V, M>> {
        self.check()?;
        Plan::new(&self.request, self.chosen_device(), &points.into())
    }

    pub(crate) fn check(&self) -> Result<()> {
        check(&self.request)
    }

    pub(crate) fn chosen_device(&self) -> Device {
        self.device.clone().unwrap_or_else(Device::best)
    }
}

fn check(request: &Request) -> Result<()> {
    if !(1..=3).contains(&request.modes.len()) {
        return Err(Error::invalid(
            "number of dimensions",
            request.modes.len(),
            "give the modes along 1, 2 or 3 axes",
        ));
    }
    if request.modes.contains(&0) {
        return Err(Error::invalid("modes", &request.modes, "every axis needs at least one mode"));
    }
    for &modes in &request.modes {
        limits::check("the number of modes on an axis", modes, limits::MAX_MODES_PER_AXIS)?;
    }
    if ![0, request.modes.len()].contains(&request.periods.len()) {
        return Err(Error::invalid("periods", &request.periods, "give one for each axis of the modes"));
    }
    if let Some(period) = request.periods.iter().find(|period| !limits::PERIOD_RANGE.contains(period)) {
        return Err(Error::invalid("period", period, "use a number from 1e-100 to 1e100"));
    }
    if !(request.tolerance > 0.0 && request.tolerance < 1.0) {
        return Err(Error::invalid(
            "tolerance",
            request.tolerance,
            "use a number above 0 and below 1, such as 1e-6",
        ));
    }
    if let Some(bound) = request.gradient_tolerance.filter(|bound| !(request.tolerance..).contains(bound)) {
        return Err(Error::invalid("gradient tolerance", bound, "use at least the tolerance"));
    }
    if let Some(factor) = request.upsampling.filter(|factor| !UPSAMPLING_RANGE.contains(factor)) {
        return Err(Error::invalid(
            "upsampling",
            factor,
            "use a factor from 1.25 to 3, or leave it to the planner",
        ));
    }
    if request.max_batch == Some(0) {
        return Err(Error::invalid("max_batch", 0, "use at least 1"));
    }
    Ok(())
}
