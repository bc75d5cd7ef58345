//! Picks the cheapest grid and width that meet the tolerance.

use rustnufft_shared::kernel::MIN_WIDTH;

use super::accuracy::{AxisError, Contract, Prediction};
use super::catalog::{Design, UPSAMPLINGS};
use super::{Precision, Request, Spec, upsampling};
use crate::error::{Error, Result};

/// The fewest cells on an axis of the fine grid, so that no kernel wraps round it twice.
const MIN_GRID: usize = 16;
/// On each grid, this many of the narrowest kernels that might do are ranked. Wider ones only amplify more rounding.
const WIDTHS_TRIED: usize = 3;

/// What a device would spend on a request with a given grid and width.
pub trait CostModel {
    /// The time of one vector, averaged over the two types. It must ignore the batch size and the
    /// thread count, so that a result's bits do too.
    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64;

    fn footprint(&self, request: &Request, grid: &[usize], width: usize) -> Footprint;

    /// The shortest even length from `at_least` up that the device's FFT is good at.
    fn fft_length(&self, at_least: usize) -> usize {
        smooth_length(at_least)
    }
}

/// How a device would run a request, and what it would keep for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// A few words that name the algorithms.
    pub method: String,
    /// Whether the device sums the transform directly, and so uses neither the grid nor the kernel.
    pub is_direct: bool,
    /// From 1 to the most that the request allows; more than 1 only within its `memory_limit`.
    pub vectors_in_flight: usize,
    /// The memory that the plan keeps. The count saturates instead of overflowing.
    pub bytes: usize,
}

/// The shortest even length from `at_least` up with no prime factor above 5.
pub fn smooth_length(at_least: usize) -> usize {
    let powers = |first: usize, base: usize| {
        std::iter::successors(Some(first), move |&n| (n < at_least).then(|| n * base))
    };
    let odd_parts = powers(1, 5).flat_map(|fives| powers(fives, 3));
    odd_parts.map(|odd| odd * at_least.div_ceil(odd).next_power_of_two().max(2)).min().unwrap_or(2)
}

/// The widths that are worth ranking, given which of them might meet the tolerance.
pub fn hopeful_widths(precision: Precision, might_do: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    (MIN_WIDTH..=precision.max_width()).filter(move |&width| might_do(width)).take(WIDTHS_TRIED)
}

struct Candidate<'a> {
    grid: &'a [usize],
    design: Design,
}

pub fn plan(request: &Request, device: &dyn CostModel) -> Result<Spec> {
    let factors = request.upsampling.as_ref().map_or(&UPSAMPLINGS[..], std::slice::from_ref);
    let mut grids: Vec<_> = factors.iter().map(|&factor| fine_grid(&request.modes, factor, device)).collect();
    grids.dedup();
    let design = |grid: &[usize], width: usize| Design::new(upsampling(&request.modes, grid), width);
    let mut fewest_bytes = None;
    for contract in Contract::strongest_first(request.independent_errors()) {
        // Aliasing alone rules out most candidates, and is known without their grids' rounding.
        let might_do = |design: Design| {
            let error = design.tabulated_error();
            let axes = request.modes.len() as f64;
            request.tolerance
                >= if contract.any_mode { axes * error.worst } else { axes.sqrt() * error.typical }
        };
        let mut ranked = Vec::new();
        for grid in &grids {
            for width in hopeful_widths(request.precision, |width| might_do(design(grid, width))) {
                ranked.push((
                    device.seconds(request, grid, width),
                    Candidate { grid, design: design(grid, width) },
                ));
            }
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, candidate) in ranked {
            let prediction = predict(request, &candidate);
            if prediction.tolerance(contract) > request.tolerance {
                continue;
            }
            let footprint = device.footprint(request, candidate.grid, candidate.design.width);
            if footprint.bytes <= request.memory_limit {
                return Ok(Spec {
                    request: request.clone(),
                    grid: candidate.grid.to_vec(),
                    kernel: candidate.design.kernel(),
                    expected_error: if footprint.is_direct {
                        request.direct_error()
                    } else {
                        prediction.expected()
                    },
                    longest_sums: request.longest_sums(candidate.grid, candidate.design.width),
                    footprint,
                });
            }
            fewest_bytes = Some(footprint.bytes.min(fewest_bytes.unwrap_or(usize::MAX)));
        }
    }
    if let Some(needed) = fewest_bytes {
        return Err(Error::MemoryLimit { needed, limit: request.memory_limit });
    }
    let reachable = grids.iter().flat_map(|grid| {
        (MIN_WIDTH..=request.precision.max_width()).map(move |width| {
            predict(request, &Candidate { grid, design: design(grid, width) })
                .tolerance(Contract::RANDOM_DATA)
        })
    });
    Err(Error::UnreachableTolerance {
        requested: request.tolerance,
        best: round_up(reachable.fold(f64::INFINITY, f64::min)),
    })
}

/// The shortest grid for the FFT that has `factor` cells for each of these modes.
pub fn fine_grid(modes: &[usize], factor: f64, device: &dyn CostModel) -> Vec<usize> {
    modes.iter().map(|&n| device.fft_length(((n as f64 * factor).ceil() as usize).max(MIN_GRID))).collect()
}

fn predict(request: &Request, candidate: &Candidate) -> Prediction {
    let design = candidate.design;
    let axes = request
        .modes
        .iter()
        .zip(candidate.grid)
        .map(|(&modes, &grid)| AxisError::of_modes(design, modes, grid));
    Prediction::new(axes, request.precision)
}

/// Rounds up to two significant digits, so that the tolerance printed in an error can be asked for.
pub fn round_up(value: f64) -> f64 {
    format!("{:.1e}", value * 1.06).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smooth_lengths_are_the_shortest() {
        let is_smooth = |n: &usize| n.is_multiple_of(2) && 30u64.pow(12).is_multiple_of(*n as u64);
        for at_least in 1..2000 {
            assert_eq!(Some(smooth_length(at_least)), (at_least..).find(is_smooth));
        }
    }
}
