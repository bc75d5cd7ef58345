//! Plans for spreading alone or for the FFT alone, and the kernel as a function of distance and of frequency.

use rustnufft_shared::kernel::MIN_WIDTH;

use super::kernel::distance;
use super::numerics::gauss_legendre;
use super::planner::round_up;
use super::{Contract, CostModel, Kernel, Request, Spec};
use crate::error::{Error, Result};

/// Past this many radians per cell, a kernel's transform is far below its own error.
const HIGHEST_FREQUENCY: f64 = 256.0;

impl Spec {
    pub(super) fn assemble(request: Request, grid: Vec<usize>, width: usize, device: &dyn CostModel) -> Self {
        Self {
            kernel: request.design(&grid, width).kernel(),
            expected_error: request.tabulated_error(&grid, width).expected(),
            longest_sums: request.longest_sums(&grid, width),
            footprint: device.footprint(&request, &grid, width),
            request,
            grid,
        }
    }
}

/// Spreading on a grid of the request's `modes`, with the narrowest kernel that meets the tolerance
/// over the band that its `upsampling` leaves.
pub fn plan_gridding(request: &Request, device: &dyn CostModel) -> Result<Spec> {
    let widths = MIN_WIDTH..=request.precision.max_width();
    let reach = |width: usize, contract| request.tabulated_error(&request.modes, width).tolerance(contract);
    let narrowest = |contract| widths.clone().find(|&width| reach(width, contract) <= request.tolerance);
    match narrowest(Contract::ANY_MODE).or_else(|| narrowest(Contract::RANDOM_DATA)) {
        Some(width) => Ok(plan_with_width(request, width, device)),
        None => Err(Error::UnreachableTolerance {
            requested: request.tolerance,
            best: round_up(
                widths.map(|width| reach(width, Contract::RANDOM_DATA)).fold(f64::INFINITY, f64::min),
            ),
        }),
    }
}

/// [`plan_gridding`] with a given kernel.
pub fn plan_with_width(request: &Request, width: usize, device: &dyn CostModel) -> Spec {
    Spec::assemble(request.clone(), request.modes.clone(), width, device)
}

/// The FFT between the request's modes and a given grid, with no points.
pub fn plan_fft(request: &Request, grid: &[usize], device: &dyn CostModel) -> Spec {
    Spec::assemble(Request { points: 0, ..request.clone() }, grid.to_vec(), MIN_WIDTH, device)
}

impl Kernel {
    /// The weight of a cell at this distance from a point, in cells.
    pub fn value(&self, distance: f64) -> f64 {
        let from_edge = distance + 0.5 * self.width as f64;
        if from_edge < 0.0 || from_edge >= self.width as f64 {
            return 0.0;
        }
        self.weights(2.0 * from_edge.fract() - 1.0)[from_edge as usize]
    }

    /// The Fourier transform at any frequency, in radians per cell.
    pub fn transform(&self, frequency: f64) -> f64 {
        if frequency.abs() <= self.spectrum().0 {
            return self.correction(frequency).recip();
        }
        if frequency.abs() > HIGHEST_FREQUENCY {
            return 0.0;
        }
        let at_offset = |(t, share): (f64, f64)| {
            let wave = |cell: usize| (frequency * distance(self.width, cell, t)).cos();
            0.5 * share
                * self.weights(t).iter().enumerate().map(|(cell, weight)| weight * wave(cell)).sum::<f64>()
        };
        gauss_legendre(self.width + 8 + frequency.abs() as usize).into_iter().map(at_offset).sum()
    }
}
