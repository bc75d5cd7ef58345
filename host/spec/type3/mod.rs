//! Plans type 3 as spreading onto an outer grid, whose cells are then the modes of an inner type 2.

mod cloud;
mod coupling;
pub mod direct;
mod estimate;
mod partition;
mod ranking;
mod splitter;
mod tree;

use std::f64::consts::{PI, TAU};

use rustnufft_shared::float::Float as _;
use rustnufft_shared::formula::type3::Rescale;
use rustnufft_shared::phase::{TURN, exact_product};

pub use cloud::{Cloud, Extent, SAMPLES};
pub use splitter::{BlockSpec, Layout, Splitter};
pub use tree::{Point, Tree};

use self::ranking::Ranking;
use super::accuracy::{AxisError, Contract, Prediction};
use super::catalog::Design;
use super::planner::{hopeful_widths, round_up};
use super::{CostModel, ModeOrder, Precision, Request, Spec};
use crate::error::{Error, Result};
use crate::limits;

const UPSAMPLINGS: [f64; 6] = [1.25, 1.40625, 1.5, 1.75, 2.0, 2.5];
/// An axis whose phases span less than this is widened, which keeps its cells finite.
const LEAST_PHASE: f64 = 1e-3;
/// An error below this share of the kernels' own needs no place in the error model.
const NEGLIGIBLE_SHARE: f64 = 0.05;

/// The least tolerance that every layout of points can meet.
pub fn least_tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::Single => 1e-6,
        Precision::Double => 2e-14,
    }
}

#[derive(Clone)]
pub struct Type3Spec {
    pub outer: Spec,
    pub inner: Spec,
    /// The outer cell's size along each axis, in the sources' units.
    pub steps: Vec<f64>,
    /// The centres of the sources and of the targets.
    pub centres: [[f64; 3]; 2],
    /// A bound on any source's coordinate times any target's.
    pub largest_phase: f64,
    pub expected_error: f64,
    /// The time for one vector, by the device's cost model.
    pub seconds: f64,
}

impl Type3Spec {
    /// The map to radians of the sources (`end` 0), with one period across the outer grid, or of the targets (`end` 1),
    /// in radians per outer cell.
    pub fn map(&self, end: usize, axis: usize) -> Rescale {
        let [period, period_low] = exact_product(self.outer.grid[axis] as f64, self.steps[axis]);
        let high = TURN[0] / period;
        let low = (high.fma(-period, TURN[0]) + high.fma(-period_low, TURN[1])) / period;
        Rescale::linear(self.centres[end][axis], [[high, low], [self.steps[axis], 0.0]][end])
    }

    /// The periods by which a gridder can fold the sources (`end` 0) or the targets (`end` 1) with no mapped copy. The
    /// points must be centred on zero, and the phase error from rounding the periods to doubles must be negligible.
    pub fn periods(&self, end: usize) -> Option<Vec<f64>> {
        let axes = self.outer.grid.iter().zip(&self.steps);
        let periods: Vec<_> = axes.map(|(&cells, step)| [cells as f64 * step, TAU / step][end]).collect();
        let phase_error = 2.0 * f64::EPSILON * self.outer.grid.iter().sum::<usize>() as f64;
        let is_exact_enough = phase_error <= NEGLIGIBLE_SHARE * self.expected_error;
        let are_in_range = periods.iter().all(|period| limits::PERIOD_RANGE.contains(period));
        (self.centres[end] == [0.0; 3] && is_exact_enough && are_in_range).then_some(periods)
    }

    pub fn bytes(&self) -> usize {
        self.outer
            .footprint
            .bytes
            .saturating_add(self.inner.footprint.bytes)
            .saturating_add(self.phase_bytes())
    }

    fn phase_bytes(&self) -> usize {
        (self.outer.request.points + self.inner.request.points) * 2 * self.outer.request.precision.bytes()
    }
}

/// A type 3 to be planned. The request's `modes` give only the dimension. All its sets get the same grids.
pub struct Problem<'a> {
    pub request: &'a Request,
    pub sources: &'a Cloud,
    pub targets: &'a Cloud,
    pub device: &'a dyn CostModel,
}

struct Outer {
    factor: f64,
    design: Design,
    steps: Vec<f64>,
    grid: Vec<usize>,
    errors: std::cell::OnceCell<Vec<AxisError>>,
}

struct Inner {
    design: Design,
    grid: Vec<usize>,
}

impl Problem<'_> {
    /// The cheapest grids that meet the tolerance, or `None` if they would take over `seconds`.
    pub fn plan(&self, seconds: f64) -> Result<Option<Type3Spec>> {
        let mut refusal = None;
        let few = self.sources.independent_errors().min(self.targets.independent_errors());
        // As in the planner, the margin for few outputs gives way to reach a tolerance. But at a low
        // upsampling the prediction for clustered points is too rough to do without it.
        let needs_margin = self.request.upsampling.is_some_and(|factor| factor < 2.0);
        let contracts = Contract::strongest_first(few);
        let contracts = &contracts[..contracts.len() - usize::from(needs_margin)];
        let weakest = contracts[contracts.len() - 1];
        for &contract in contracts {
            match self.search(self.request.tolerance, contract, seconds) {
                Err(error) => refusal = error,
                Ok(found) => return Ok(found),
            }
        }
        let looser = |tolerance: &f64| Some(round_up(1.5 * tolerance)).filter(|&next| next < 1.0);
        let is_met = |&tolerance: &f64| !matches!(self.search(tolerance, weakest, f64::INFINITY), Err(None));
        Err(refusal.unwrap_or_else(|| Error::UnreachableTolerance {
            requested: self.request.tolerance,
            best: std::iter::successors(looser(&self.request.tolerance), looser).find(is_met).unwrap_or(1.0),
        }))
    }

    /// The cheapest pair of outer and inner kernels that meets the tolerance. The error is `None` if no pair is
    /// accurate enough.
    fn search(
        &self,
        tolerance: f64,
        contract: Contract,
        seconds: f64,
    ) -> Result<Option<Type3Spec>, Option<Error>> {
        let choices = self.choices(tolerance, contract);
        let mut outers = Vec::new();
        let mut refusal = None;
        for outer in choices.iter().map(|&(factor, width)| self.outer(factor, width)) {
            let longest = outer.grid.iter().copied().max().unwrap_or(0);
            let name = "the number of cells on an axis of type 3's grid, which follows from the \
                        sources' extent times the targets',";
            match limits::check(name, longest, limits::MAX_MODES_PER_AXIS) {
                Ok(()) => outers.push(outer),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        for (outer, inner, cost) in Ranking::new(self, &outers, &choices, tolerance) {
            if cost > seconds {
                return Ok(None);
            }
            let Some(spec) = self.verify((outer, &inner, cost), tolerance, contract) else { continue };
            let needed = spec.bytes();
            let limit = self.request.memory_limit;
            match refusal {
                _ if needed <= limit => return Ok(Some(spec)),
                Some(Error::MemoryLimit { needed: fewest, .. }) if fewest <= needed => {}
                _ => refusal = Some(Error::MemoryLimit { needed, limit }),
            }
        }
        Err(refusal)
    }

    /// The upsamplings and widths worth trying, for either stage.
    fn choices(&self, tolerance: f64, contract: Contract) -> Vec<(f64, usize)> {
        let factors = self.request.upsampling.as_ref().map_or(&UPSAMPLINGS[..], std::slice::from_ref);
        let widths = |&factor: &f64| {
            let might_do = move |width: usize| {
                let axis = Design::new(factor, width).tabulated_error();
                let prediction =
                    Prediction::new(self.request.modes.iter().map(|_| axis), self.request.precision);
                prediction.aliasing_alone().tolerance(contract) <= tolerance
            };
            hopeful_widths(self.request.precision, might_do).map(move |width| (factor, width))
        };
        factors.iter().flat_map(widths).collect()
    }

    fn outer(&self, factor: f64, width: usize) -> Outer {
        let axes = || self.sources.axes.iter().zip(&self.targets.axes);
        let steps: Vec<_> = axes().map(|(x, s)| PI / factor / s.reach.max(LEAST_PHASE / x.reach)).collect();
        // No kernel may reach the grid's ends, where it would wrap round. The conversion saturates.
        let cells = |((x, _), step): ((&Extent, _), &f64)| {
            ((2.0 * (x.reach / step + 0.5 * width as f64 + 0.51).ceil()) as usize).max(2 * width)
        };
        let grid = axes().zip(&steps).map(cells).collect();
        Outer { factor, design: Design::new(factor, width), steps, grid, errors: Default::default() }
    }

    fn requests(&self, outer: &Outer, outer_tolerance: f64, inner_tolerance: f64) -> [Request; 2] {
        let common = Request { modes: outer.grid.clone(), order: ModeOrder::Fft, ..self.request.clone() };
        [
            Request {
                points: self.sources.points,
                tolerance: outer_tolerance,
                upsampling: Some(outer.factor),
                ..common.clone()
            },
            Request { points: self.targets.points, tolerance: inner_tolerance, sign: -common.sign, ..common },
        ]
    }

    fn verify(
        &self,
        (outer, inner, seconds): (&Outer, &Inner, f64),
        tolerance: f64,
        contract: Contract,
    ) -> Option<Type3Spec> {
        let predict = |errors: &[AxisError]| Prediction::new(errors.iter().copied(), self.request.precision);
        let outer_errors = outer.errors.get_or_init(|| self.targets.errors(outer.design, &outer.steps));
        let first = predict(outer_errors);
        // Over evenly spread outputs one stage's error ripples about zero, wherever the other's is.
        let in_phase = !(self.sources.is_even() && self.targets.is_even());
        let reach = |second: Prediction| first.followed_by(second, in_phase).tolerance(contract);
        if reach(predict(&vec![inner.design.tabulated_error(); outer.grid.len()]).aliasing_alone())
            > tolerance
        {
            return None;
        }
        let second = predict(&self.inner_errors(outer, inner)).inside(outer_errors);
        let outer_share = first.tolerance(contract);
        let inner_share = second.tolerance(contract);
        let slack = tolerance / reach(second);
        (slack >= 1.0).then(|| {
            let [spreading, type2] = self.requests(outer, slack * outer_share, slack * inner_share);
            let [spreading, type2] = [(spreading, first), (type2, second)].map(|(request, prediction)| {
                Request { sum_amplification: Some(prediction.amplification), ..request }
            });
            let assemble = |max_batch: Option<usize>| Type3Spec {
                outer: Spec::assemble(
                    Request { max_batch, ..spreading.clone() },
                    outer.grid.clone(),
                    outer.design.width,
                    self.device,
                ),
                inner: Spec::assemble(
                    Request { max_batch, ..type2.clone() },
                    inner.grid.clone(),
                    inner.design.width,
                    self.device,
                ),
                steps: outer.steps.clone(),
                centres: [self.sources.centre(), self.targets.centre()],
                largest_phase: self.sources.farthest() * self.targets.farthest(),
                expected_error: first.expected().hypot(second.expected()),
                seconds,
            };
            let mut spec = assemble(self.request.max_batch);
            while spec.outer.footprint.vectors_in_flight > 1 && spec.bytes() > self.request.memory_limit {
                spec = assemble(Some(spec.outer.footprint.vectors_in_flight / 2));
            }
            if spec.bytes() > self.request.memory_limit { assemble(Some(1)) } else { spec }
        })
    }

    fn inner_errors(&self, outer: &Outer, inner: &Inner) -> Vec<AxisError> {
        let scales: Vec<_> = outer
            .steps
            .iter()
            .zip(&inner.grid)
            .map(|(step, &cells)| 2.0 * PI / cells as f64 / step)
            .collect();
        let kernels = [outer.design.kernel(), inner.design.kernel()];
        let with_leak = |(axis, error): (usize, AxisError)| {
            let farthest = [
                self.sources.axes[axis].reach * scales[axis],
                self.targets.axes[axis].reach * outer.steps[axis],
            ];
            let leak = coupling::leak([&kernels[0], &kernels[1]], inner.grid[axis], farthest);
            AxisError {
                worst: leak * error.worst,
                typical: leak * error.typical,
                worst_offset: leak * error.worst_offset,
                bias: leak * error.bias,
                ..error
            }
        };
        self.sources.errors(inner.design, &scales).into_iter().enumerate().map(with_leak).collect()
    }
}

/// The time to spread onto a grid of the request's modes. The cost model also counts an FFT, which is most of its time
/// for no points, so that time is taken off.
fn spreading_seconds(device: &dyn CostModel, request: &Request, width: usize) -> f64 {
    device.seconds(request, &request.modes, width)
        - 0.8 * device.seconds(&Request { points: 0, ..request.clone() }, &request.modes, width)
}
