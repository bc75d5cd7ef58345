//! Estimates what a block of sources and targets would cost, from its counts and extents alone. An estimate takes a
//! thousandth of the time of planning the block.

use std::f64::consts::PI;

use rustnufft_shared::kernel::MIN_WIDTH;

use super::{UPSAMPLINGS, direct, spreading_seconds};
use crate::limits::{MAX_DIRECT_TERMS, MAX_MODES_PER_AXIS};
use crate::spec::catalog::Design;
use crate::spec::{Contract, CostModel, Prediction, Request, fine_grid};

/// The memory that a block needs for each coordinate while its points are being set.
const BYTES_WHILE_SETTING: usize = 32;
/// A block's fixed cost: its launches, or the starts of its threads, and a share of its planning.
pub const DIRECT_BLOCK_SECONDS: f64 = 2e-5;
const GRIDDED_BLOCK_SECONDS: f64 = 1e-4;
/// The cost of copying a value into a block or out of it, counted in terms of a direct sum.
const TERMS_PER_MOVE: f64 = 1.0;
/// Type 3 has two kernels, whose errors may add up.
const ERROR_OVER_TABLE: f64 = 2.0;
/// Keeps the product of three axes finite.
const MOST_CELLS: f64 = 1e90;

pub struct Estimator<'a> {
    /// The request for one block, whose memory limit is what that block may take.
    pub request: Request,
    pub may_sum: bool,
    device: &'a dyn CostModel,
    seconds_per_term: f64,
    /// The upsampling and width that give the smallest grids, and those that give the fastest points.
    kernels: Vec<(f64, usize)>,
}

/// A block's estimated time, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The time by the faster method that is allowed and fits, or infinity if there is none.
    pub best: f64,
    pub is_direct: bool,
    /// The time on grids, even if they do not fit.
    pub gridded: f64,
}

impl<'a> Estimator<'a> {
    pub fn new(request: &Request, device: &'a dyn CostModel, seconds_per_term: f64) -> Self {
        let kernel = |&factor: &f64| {
            let meets = |&width: &usize| {
                let axis = Design::new(factor, width).tabulated_error();
                let prediction = Prediction::new(request.modes.iter().map(|_| axis), request.precision);
                ERROR_OVER_TABLE * prediction.tolerance(Contract::ANY_MODE) <= request.tolerance
            };
            (MIN_WIDTH..=request.precision.max_width()).find(meets).map(|width| (factor, width))
        };
        let factors = request.upsampling.as_ref().map_or(&UPSAMPLINGS[..], std::slice::from_ref);
        let least = factors.iter().find_map(kernel);
        let least = least.unwrap_or((factors[factors.len() - 1], request.precision.max_width()));
        let fastest = factors.iter().filter(|&&factor| factor >= 2.0 && factor > least.0).find_map(kernel);
        Self {
            request: Request { sets: 1, max_batch: Some(1), ..request.clone() },
            may_sum: request.upsampling.is_none(),
            device,
            seconds_per_term,
            kernels: [least].into_iter().chain(fastest).collect(),
        }
    }

    /// `phases` are the sources' reach times the targets', on each axis.
    pub fn estimate(&self, counts: [usize; 2], phases: [f64; 3]) -> Estimate {
        let mut best = f64::INFINITY;
        let mut gridded = f64::INFINITY;
        for &kernel in &self.kernels {
            let (seconds, fits) = self.on_grids(counts, phases, kernel);
            (gridded, best) = (gridded.min(seconds), if fits { best.min(seconds) } else { best });
        }
        let direct = self.summed(counts);
        Estimate { best: best.min(direct), is_direct: direct < best, gridded }
    }

    /// What this many sources and targets cost on grids, however close together they are.
    pub fn least(&self, counts: [usize; 2]) -> f64 {
        self.on_grids(counts, [0.0; 3], self.kernels[self.kernels.len() - 1]).0
    }

    pub fn bytes_while_setting(&self, counts: [usize; 2]) -> usize {
        BYTES_WHILE_SETTING * self.request.modes.len() * (counts[0] + counts[1])
    }

    /// What the memory limit leaves for the plan of a block with this many sources and targets.
    pub fn room(&self, counts: [usize; 2]) -> usize {
        self.request.memory_left(self.bytes_while_setting(counts))
    }

    fn moves(&self, counts: [usize; 2]) -> f64 {
        TERMS_PER_MOVE * (counts[0] + counts[1]) as f64 * self.seconds_per_term
    }

    fn summed(&self, counts: [usize; 2]) -> f64 {
        let terms = counts[0].saturating_mul(counts[1]);
        let fits = direct::bytes(self.request.modes.len(), counts, 1) <= self.request.memory_limit;
        match self.may_sum && terms <= MAX_DIRECT_TERMS && fits {
            true => DIRECT_BLOCK_SECONDS + self.moves(counts) + terms as f64 * self.seconds_per_term,
            false => f64::INFINITY,
        }
    }

    /// The time on grids with this upsampling and width, and whether the grids fit.
    fn on_grids(&self, counts: [usize; 2], phases: [f64; 3], (factor, width): (f64, usize)) -> (f64, bool) {
        let cells = |phase: &f64| {
            (2.0 * factor * phase / PI + width as f64 + 2.0).clamp(2.0 * width as f64, MOST_CELLS)
        };
        let wanted = phases[..self.request.modes.len()].iter().map(cells);
        // Past the longest axis that a plan may have, the cost model's time is scaled up in proportion.
        let modes: Vec<_> = wanted.clone().map(|cells| (cells as usize).min(MAX_MODES_PER_AXIS)).collect();
        let excess: f64 = wanted.map(|cells| (cells / MAX_MODES_PER_AXIS as f64).max(1.0)).product();
        let grid = fine_grid(&modes, factor, self.device);
        let [outer, inner] =
            counts.map(|points| Request { modes: modes.clone(), points, ..self.request.clone() });
        let seconds =
            spreading_seconds(self.device, &outer, width) + self.device.seconds(&inner, &grid, width);
        let bytes = || {
            let phases = 2 * self.request.precision.bytes() * (counts[0] + counts[1]);
            let stages = [(&outer, &modes), (&inner, &grid)];
            stages.iter().fold(phases, |bytes, (request, grid)| {
                bytes.saturating_add(self.device.footprint(request, grid, width).bytes)
            })
        };
        let fits = excess == 1.0 && (self.request.memory_limit == usize::MAX || bytes() <= self.room(counts));
        (GRIDDED_BLOCK_SECONDS + self.moves(counts) + excess * seconds, fits)
    }
}
