//! Pure planning: a request becomes plain data that either device can execute.

mod accuracy;
mod catalog;
mod derivative;
mod gridding;
mod kernel;
pub mod memo;
mod numerics;
pub mod off_resonance;
mod planner;
mod storage;
pub mod type3;
pub mod wide_field;

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use rustnufft_shared::float::Float;
use rustnufft_shared::fold::Fold;
use rustnufft_shared::index::ModeAxis;
use rustnufft_shared::kernel::{MAX_SINGLE_WIDTH, MAX_WIDTH};

pub use accuracy::LongestSums;
use accuracy::{Contract, Prediction};
use catalog::Design;
pub use derivative::KernelDerivative;
pub use gridding::{plan_fft, plan_gridding, plan_with_width};
pub use kernel::Kernel;
pub use planner::{CostModel, Footprint, fine_grid, plan, round_up};
pub use storage::{Storage, Symmetry};

/// The sign of the exponent in a plan's type 1 transform. Type 2, its adjoint, has the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Sign {
    /// Type 1 has `exp(+i k·x)` and type 2 has `exp(-i k·x)`.
    #[default]
    Positive,
    /// Type 1 has `exp(-i k·x)` and type 2 has `exp(+i k·x)`.
    Negative,
}

impl std::ops::Neg for Sign {
    type Output = Self;

    fn neg(self) -> Self {
        match self {
            Self::Positive => Self::Negative,
            Self::Negative => Self::Positive,
        }
    }
}

/// The order of the frequencies along each axis of an array of modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ModeOrder {
    /// From `-⌊N/2⌋` up to `⌈N/2⌉ - 1`.
    #[default]
    Centered,
    /// From 0 up to `⌈N/2⌉ - 1`, then from `-⌊N/2⌋` up to -1.
    Fft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn of<T: Float>() -> Self {
        if T::IS_DOUBLE { Self::Double } else { Self::Single }
    }

    /// The size of one real number.
    pub fn bytes(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    pub fn unit_roundoff(self) -> f64 {
        match self {
            Self::Single => 0.5 * f64::from(f32::EPSILON),
            Self::Double => 0.5 * f64::EPSILON,
        }
    }

    fn max_width(self) -> usize {
        match self {
            Self::Single => MAX_SINGLE_WIDTH,
            Self::Double => MAX_WIDTH,
        }
    }
}

/// What the user asked for, already checked against the limits.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// One to three axes, slowest first.
    pub modes: Vec<usize>,
    /// One for each axis, or none if all are 2π.
    pub periods: Vec<f64>,
    /// The number of points, over all sets.
    pub points: usize,
    /// How many sets the points are stacked in. A vector has one grid for each.
    pub sets: usize,
    /// Whether each map has weights for every set, `[map][set][mode]`. Otherwise the sets share them.
    pub has_stacked_maps: bool,
    pub precision: Precision,
    pub tolerance: f64,
    /// That of a point gradient, if it is not the usual multiple of the tolerance.
    pub gradient_tolerance: Option<f64>,
    pub sign: Sign,
    pub order: ModeOrder,
    pub upsampling: Option<f64>,
    /// The largest batch, if the user has announced one.
    pub max_batch: Option<usize>,
    pub memory_limit: usize,
    pub deterministic: bool,
    /// The side that is real in every call to the plan.
    pub symmetry: Symmetry,
    /// Whether the last axis of `N` modes stores the frequencies from 0 to `N / 2` instead.
    pub half_spectrum: bool,
    /// How much the rounding of a cell's sum is amplified, where that can be more than for a full band of modes.
    pub sum_amplification: Option<f64>,
}

/// How many vectors a plan is ready for when no batch is announced, if their grids are small.
const SPARE_BATCH: usize = 16;

impl Request {
    /// The batch that the plan is tuned for.
    pub fn batch(&self) -> usize {
        self.max_batch.unwrap_or(1)
    }

    /// `TAU` stands for exactly 2π.
    pub fn period(&self, axis: usize) -> f64 {
        self.periods.get(axis).copied().unwrap_or(TAU)
    }

    /// The most vectors that may have grids at once.
    pub fn most_in_flight(&self) -> usize {
        self.max_batch.unwrap_or(if self.memory_limit == usize::MAX { SPARE_BATCH } else { 1 })
    }

    /// What the memory limit leaves after this many bytes. With no limit, the result is no limit too.
    pub fn memory_left(&self, bytes: usize) -> usize {
        if self.memory_limit == usize::MAX { usize::MAX } else { self.memory_limit.saturating_sub(bytes) }
    }

    /// The stored modes of one set. The product saturates.
    pub fn modes_per_set(&self) -> usize {
        (0..self.modes.len()).fold(1, |modes, axis| modes.saturating_mul(self.stored_modes(axis)))
    }

    /// The weights in one map. The product saturates.
    pub fn map_len(&self) -> usize {
        self.modes_per_set().saturating_mul(if self.has_stacked_maps { self.sets } else { 1 })
    }

    pub fn stored_modes(&self, axis: usize) -> usize {
        if self.is_halved(axis) { self.modes[axis] / 2 + 1 } else { self.modes[axis] }
    }

    /// The modes of an axis, on a grid of `len` cells.
    pub fn mode_axis(&self, axis: usize, len: usize) -> ModeAxis {
        let modes = self.modes[axis] as u32;
        let len = len as u32;
        match self.is_halved(axis) {
            true => ModeAxis::band(0, modes / 2, len),
            false => ModeAxis::new(modes, len, self.order == ModeOrder::Centered),
        }
    }

    fn is_halved(&self, axis: usize) -> bool {
        self.half_spectrum && axis + 1 == self.modes.len()
    }

    /// How many random terms the error averages over.
    fn independent_errors(&self) -> f64 {
        let modes: f64 = self.modes.iter().map(|&n| n as f64).product();
        // The error ripples across the band, and real numbers have half the freedom.
        (modes / 4.0).min((self.points / self.sets.max(1)) as f64)
            * if self.symmetry == Symmetry::None { 1.0 } else { 0.5 }
    }

    /// The rounding error of a short direct sum.
    pub fn direct_error(&self) -> f64 {
        (if self.precision == Precision::Single { 4.0 } else { 12.0 }) * self.precision.unit_roundoff()
    }

    /// This request, for the points of sets with these bounds. The last bound is the number of points.
    pub fn for_points(&self, set_bounds: &[usize]) -> Self {
        let sets = set_bounds.len() - 1;
        Self { points: set_bounds[sets], sets, ..self.clone() }
    }

    /// The catalogue's kernel for this grid and width. A plan for spreading alone has as many modes as cells, so it
    /// gives its kernel's band as a forced upsampling.
    fn design(&self, grid: &[usize], width: usize) -> Design {
        Design::new(upsampling(&self.modes, grid).max(self.upsampling.unwrap_or(0.0)), width)
    }

    pub fn longest_sums(&self, grid: &[usize], width: usize) -> LongestSums {
        let usual = self.tabulated_error(grid, width);
        usual.with_sums_amplified(self.sum_amplification.unwrap_or(1.0)).longest_sums(self.tolerance)
    }

    /// The factor by which white noise on the grid grows, relative to the signal.
    #[cfg(gpu)]
    pub fn amplification(&self, grid: &[usize], width: usize) -> f64 {
        self.design(grid, width).tabulated_error().amplification.powi(grid.len() as i32)
    }

    /// Whether the tolerance leaves room for `factor` times the rounding that the correction amplifies.
    #[cfg(gpu)]
    pub fn affords_rounding(&self, grid: &[usize], width: usize, factor: f64) -> bool {
        let usual = self.tabulated_error(grid, width);
        usual.with_fft_rounding(factor).tolerance(Contract::ANY_MODE)
            <= self.tolerance.max(1.02 * usual.tolerance(Contract::ANY_MODE))
    }

    /// The error if the modes were very many and filled the kernel's band on every axis.
    fn tabulated_error(&self, grid: &[usize], width: usize) -> Prediction {
        let axis = self.design(grid, width).tabulated_error();
        Prediction::new(grid.iter().map(|_| axis), self.precision)
    }
}

/// A request with every choice made.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub request: Request,
    /// The fine grid, slowest axis first. Cell `l` of `n` lies at `l / n` of the period.
    pub grid: Vec<usize>,
    pub kernel: Arc<Kernel>,
    pub expected_error: f64,
    pub longest_sums: LongestSums,
    pub footprint: Footprint,
}

impl Spec {
    pub fn upsampling(&self) -> f64 {
        upsampling(&self.request.modes, &self.grid)
    }

    pub fn fold(&self, axis: usize) -> Fold {
        Fold::new(self.grid[axis] as u32, self.kernel.width as u32).with_period(self.request.period(axis))
    }

    pub fn mode_axis(&self, axis: usize) -> ModeAxis {
        self.request.mode_axis(axis, self.grid[axis])
    }

    /// Writes the deconvolution factors of the frequencies `first..first + factors.len()` of an axis.
    /// They are even in the frequency.
    #[inline(always)]
    pub fn write_corrections<T: Float>(&self, axis: usize, first: usize, factors: &mut [T]) {
        // Enough lanes that the compiler vectorises the loop over them, instead of unrolling it.
        const LANES: usize = 128;
        let step = 2.0 * PI / self.grid[axis] as f64;
        for (index, chunk) in factors.chunks_mut(LANES).enumerate() {
            let start = (first + index * LANES) as f64;
            let mut frequencies = [0.0; LANES];
            for (lane, frequency) in (0i32..).zip(&mut frequencies) {
                *frequency = (start + f64::from(lane)) * step;
            }
            let values = self.kernel.corrections(frequencies);
            chunk.iter_mut().zip(values).for_each(|(factor, value)| *factor = T::narrow(value));
        }
    }

    /// The part of the expected error that comes from rounding.
    pub fn rounding_error(&self) -> f64 {
        self.request.tabulated_error(&self.grid, self.kernel.width).rounding()
    }

    /// Whether the stages built for `self` compute just what those built for `other` would.
    pub fn shares_stages_with(&self, other: &Self) -> bool {
        (&self.grid, &self.kernel, self.request.sets, self.footprint.vectors_in_flight)
            == (&other.grid, &other.kernel, other.request.sets, other.footprint.vectors_in_flight)
            && self.footprint.is_direct == other.footprint.is_direct
    }
}

/// The smallest ratio of cells to modes over the axes.
fn upsampling(modes: &[usize], grid: &[usize]) -> f64 {
    modes.iter().zip(grid).map(|(&modes, &cells)| cells as f64 / modes as f64).fold(f64::INFINITY, f64::min)
}
