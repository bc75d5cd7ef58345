//! The CPU's cost model: a plan's time and memory.
//!
//! The times were fitted with AVX2 on Zen 3. They serve every CPU, so all make the same choices.

use super::Threads;
use super::fourier::LONGEST_WHOLE;
use super::gridder::POINTS_PER_VERDICT;
use super::simd::Isa;
use crate::limits::addressable;
use crate::spec::{CostModel, Footprint, Precision, Request, Storage};

/// Vectors are transformed together while their grids take no more than this per thread.
const IN_FLIGHT_BYTES_PER_THREAD: usize = 4 << 20;
/// The most that tiles, kernel weights and FFT panels usually take.
const SCRATCH_BYTES: usize = 1 << 20;
/// A grid of this size pays half the cost of going to main memory.
const CACHE_BYTES: f64 = 4e6;
const NANOSECOND: f64 = 1e-9;

fn product(lengths: &[usize]) -> f64 {
    lengths.iter().map(|&n| n as f64).product()
}

/// From 0 for a grid that stays in cache to 1 for one that streams from memory.
fn uncached_share(precision: Precision, grid: &[usize]) -> f64 {
    let bytes = product(grid) * 2.0 * precision.bytes() as f64;
    bytes / (bytes + CACHE_BYTES)
}

/// One thread's time to spread or interpolate one vector. The grid is as it is stored, and `depth` is the kernel's
/// width along its slowest axis.
pub fn gridding_seconds(
    precision: Precision,
    grid: &[usize],
    sets: usize,
    [width, depth]: [usize; 2],
    points: usize,
) -> f64 {
    let cells_per_vector = 16.0 / precision.bytes() as f64;
    let width = width as f64;
    let depth = depth as f64;
    let columns = (width + cells_per_vector - 1.0) / cells_per_vector;
    let (per_point, overlap) = match grid.len() {
        1 => (2.0 + 0.875 * (width + depth) / cells_per_vector, 1.0),
        2 => (8.0 + 0.55 * depth * columns.ceil(), (1.0 + (width - 1.0) / 32.0).powi(2)),
        _ => (14.0 + 0.41 * depth * width * columns, (1.0 + (width - 1.0) / 16.0).powi(3)),
    };
    let per_cell = (2.0 + 1.5 * uncached_share(precision, grid)) * overlap / cells_per_vector;
    NANOSECOND * (per_point * points as f64 + per_cell * product(grid) * sets as f64)
}

/// One thread's time to go between the modes and one grid.
pub fn fourier_seconds(precision: Precision, modes: &[usize], grid: &[usize], storage: Storage) -> f64 {
    let pass = |axis: usize| {
        let len = grid[axis];
        let awkward = [(3, 0.08), (27, 0.08), (5, 0.12), (25, 0.1), (125, 0.1), (7, 0.15)];
        let penalties =
            awkward.iter().filter(|(factor, _)| len.is_multiple_of(*factor)).map(|(_, cost)| cost);
        let slowness = penalties.sum::<f64>() + if len.is_multiple_of(8) { 1.0 } else { 1.2 };
        let share = match storage {
            Storage::Whole => 1.0,
            Storage::Slab(_) if axis == 0 && grid.len() > 1 => 1.0,
            Storage::Slab(_) => 0.55,
            Storage::Packed => 0.65,
        };
        share * product(&grid[..=axis]) * product(&modes[axis + 1..]) * 0.14 * slowness * (len as f64).log2()
    };
    let stored = storage.shape(grid);
    let traffic =
        product(&stored) * uncached_share(precision, &stored) * if grid.len() == 1 { 4.0 } else { 1.6 };
    NANOSECOND * ((0..grid.len()).map(pass).sum::<f64>() + traffic) * precision.bytes() as f64 / 4.0
}

impl CostModel for Threads {
    /// The FFT's SIMD code wants a factor of 8, on both sides of the matrix that a long line is viewed as.
    fn fft_length(&self, at_least: usize) -> usize {
        let least_even = match at_least {
            ..=64 => 4,
            65..=LONGEST_WHOLE => 8,
            _ => 256,
        };
        let threes = std::iter::successors(Some(1), |&n: &usize| (n < at_least).then(|| 3 * n));
        let odd_parts =
            threes.flat_map(|threes| [1, 5, 7, 25, 35, 125].map(|rest| threes.saturating_mul(rest)));
        let lengths = odd_parts
            .map(|odd| odd.saturating_mul(at_least.div_ceil(odd).next_power_of_two().max(least_even)));
        lengths.min().unwrap_or(least_even)
    }

    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        let storage = request.storage(grid, width);
        let widths = [width, storage.depth(width)];
        gridding_seconds(request.precision, &storage.shape(grid), request.sets, widths, request.points)
            + request.sets as f64 * fourier_seconds(request.precision, &request.modes, grid, storage)
    }

    fn footprint(&self, request: &Request, grid: &[usize], width: usize) -> Footprint {
        let real = request.precision.bytes();
        let storage = request.storage(grid, width);
        // The product is taken in floats, which convert to integers with saturation.
        let per_vector = (product(&storage.shape(grid)) * (request.sets * 2 * real) as f64) as usize;
        let points = request
            .points
            .saturating_mul(8 + grid.len() * real)
            .saturating_add(request.points / POINTS_PER_VERDICT);
        // Each axis has deconvolution factors. It also has twiddles and a panel, unless it is a single long axis that
        // is viewed as a matrix.
        let per_cell_of_axis = if grid.len() == 1 && grid[0] > LONGEST_WHOLE { 0 } else { 14 };
        let of_axis =
            |(&modes, &len): (&usize, &usize)| (modes / 2 + 1) as u64 + per_cell_of_axis * len as u64;
        let tables = request.modes.iter().zip(grid).map(of_axis).sum::<u64>() * real as u64;
        // Counting one thread's scratch keeps the choice of grid independent of the thread count.
        let scratch = per_vector.saturating_mul(2).clamp(SCRATCH_BYTES / 16, SCRATCH_BYTES);
        let fixed = points.saturating_add(addressable(tables) + per_vector / 256 + scratch);
        let room = request.memory_limit.saturating_sub(fixed).min(self.count() * IN_FLIGHT_BYTES_PER_THREAD);
        let vectors_in_flight = (room / per_vector.max(1)).clamp(1, request.most_in_flight());
        Footprint {
            is_direct: false,
            method: format!("sorted tiles and a pruned FFT, {}{}", Isa::best().name(), storage.words()),
            vectors_in_flight,
            bytes: fixed.saturating_add(per_vector.saturating_mul(vectors_in_flight)),
        }
    }
}
