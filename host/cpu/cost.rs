//! What a plan costs on the CPU, in time and in memory.

use super::Threads;
use super::fourier::LONGEST_WHOLE;
use super::simd::Isa;
use crate::spec::{CostModel, Footprint, Precision, Request};

/// Vectors are transformed together while their grids take no more than this per thread.
const IN_FLIGHT_BYTES_PER_THREAD: usize = 4 << 20;
/// Tiles, kernel weights and FFT panels.
const SCRATCH_BYTES_PER_THREAD: usize = 1 << 20;

fn product(lengths: &[usize]) -> f64 {
    lengths.iter().map(|&n| n as f64).product()
}

/// One thread's time to spread or interpolate one vector.
pub fn gridding_seconds(
    precision: Precision,
    grid: &[usize],
    sets: usize,
    width: usize,
    points: usize,
) -> f64 {
    let (cells_per_vector, width) = (16.0 / precision.bytes() as f64, width as f64);
    let columns = (width + cells_per_vector - 1.0) / cells_per_vector;
    let (per_point, overlap) = match grid.len() {
        1 => (5e-9 + 0.7e-9 * width, 1.0),
        2 => (5e-9 + 0.4e-9 * (width + 2.0) * columns.ceil(), (1.0 + width / 32.0).powi(2)),
        _ => (8e-9 + 0.3e-9 * (width + 2.0) * width * columns, (1.0 + width / 16.0).powi(3)),
    };
    per_point * points as f64 + 1.5e-9 * overlap * product(grid) * sets as f64 / cells_per_vector
}

/// One thread's time to go between the modes and one grid.
pub fn fourier_seconds(precision: Precision, modes: &[usize], grid: &[usize]) -> f64 {
    let pass = |axis: usize| {
        let cells = product(&grid[..=axis]) * product(&modes[axis + 1..]);
        cells * (0.15e-9 * (grid[axis] as f64).log2() + 0.5e-9)
    };
    (0..grid.len()).map(pass).sum::<f64>() * precision.bytes() as f64 / 4.0
}

impl CostModel for Threads {
    /// The FFT's vectors want a factor of 8, on both sides of the matrix that a long line folds into.
    fn fft_length(&self, at_least: usize) -> usize {
        let least_even = match at_least {
            ..=64 => 4,
            65..=LONGEST_WHOLE => 8,
            _ => 256,
        };
        let threes = std::iter::successors(Some(1), |&n: &usize| (n < at_least).then(|| 3 * n));
        let odd_parts = threes.flat_map(|threes| [1, 5, 7, 25, 35, 125].map(|rest| threes * rest));
        let lengths = odd_parts.map(|odd| odd * at_least.div_ceil(odd).next_power_of_two().max(least_even));
        lengths.min().unwrap_or(least_even)
    }

    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        gridding_seconds(request.precision, grid, request.sets, width, request.points)
            + request.sets as f64 * fourier_seconds(request.precision, &request.modes, grid)
    }

    fn footprint(&self, request: &Request, grid: &[usize], _width: usize) -> Footprint {
        let real = request.precision.bytes();
        // Floats convert to integers with saturation.
        let per_vector = (product(grid) * (request.sets * 2 * real) as f64) as usize;
        let points = request.points.saturating_mul(8 + grid.len() * real);
        let tables = request.modes.iter().map(|modes| (modes / 2 + 1) * real).sum::<usize>();
        let fixed = points.saturating_add(tables + per_vector / 256 + SCRATCH_BYTES_PER_THREAD);
        let room = request.memory_limit.saturating_sub(fixed).min(self.count() * IN_FLIGHT_BYTES_PER_THREAD);
        let vectors_in_flight = (room / per_vector.max(1)).clamp(1, request.max_batch);
        Footprint {
            method: format!("sorted tiles and a pruned FFT, {}", Isa::best().name()),
            vectors_in_flight,
            bytes: fixed.saturating_add(per_vector.saturating_mul(vectors_in_flight)),
        }
    }
}
