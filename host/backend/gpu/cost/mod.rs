//! What a transform costs on a GPU, and so which kernels run it. Costs are in cycles of one multiprocessor.

mod card;
mod gridding;
mod tuning;

use rustnufft_shared::device::tile::WARP;

use self::card::Card;
pub use self::gridding::{Method, best_method};
use super::cuda::{Properties, Stream};
use super::fourier::CACHE_LINE;
use super::sort::Layout;
use super::{direct, fourier};
use crate::spec::{CostModel, Footprint, Request, Storage};

/// More grids in flight than this save no time.
const USEFUL_GRID_BYTES: usize = 2 << 30;
/// What the grids may take for a batch that nobody has announced.
const SPARE_GRID_BYTES: usize = 64 << 20;
/// How many times as long the FFT takes where a row is no whole number of cache lines, on an H100.
const UNALIGNED_ROWS: f64 = 1.25;

fn product(lengths: &[usize]) -> f64 {
    lengths.iter().map(|&len| len as f64).product()
}

fn fourier_cycles(gpu: &Properties, request: &Request, grid: &[usize], storage: Storage) -> f64 {
    let card = Card::new(gpu);
    let real_bytes = request.precision.bytes();
    let shape = storage.shape(grid);
    let mut cells = request.sets as f64 * product(&shape);
    let mut moved = 0.0;
    let mut butterflies = cells * product(grid).log2();
    if fourier::is_pruned(gpu, request, grid, storage) {
        let untangles = storage == Storage::Packed && !fourier::fuses_packing(gpu, request, grid);
        butterflies = 0.0;
        for axis in (0..grid.len()).rev() {
            let len = if untangles { shape[axis] } else { grid[axis] };
            let kept = cells * request.modes[axis].min(len) as f64 / len as f64;
            let stages = fourier::radices(len).len();
            let arithmetic = match fourier::two_radices(len, real_bytes) {
                Some(_) if stages > 2 => 1.1,
                _ => 0.8 + 0.12 * stages as f64 + if len.is_power_of_two() { 0.0 } else { 0.15 },
            };
            // The pass that meets a real side has all the modes, or whole lines of a slab.
            let lines = if len > shape[axis] { 1.5 } else { 1.0 };
            moved += (cells + kept) * arithmetic * lines;
            butterflies += cells * (len as f64).log2() * lines;
            cells = kept;
        }
        // Where rows do not start on a cache line, the blocks of the strided passes share their lines.
        if grid.len() > 1 && !(grid[grid.len() - 1] * 2 * real_bytes).is_multiple_of(CACHE_LINE) {
            moved *= UNALIGNED_ROWS;
        }
        if untangles {
            moved += 2.0 * (cells + request.sets as f64 * request.modes_per_set() as f64);
        }
    } else {
        let axes = shape.iter().enumerate().map(|(axis, &len)| (len, axis + 1 == grid.len()));
        let passes: usize =
            axes.map(|axis| fourier::fewest_factors(gpu.shared_bytes, real_bytes, axis)).sum();
        moved = cells * (if storage == Storage::Whole { 2.0 } else { 3.0 } + 2.5 * passes as f64);
    }
    // Three operations for each level of butterflies, which only slow `f64` cannot hide.
    let arithmetic = 3.0 * butterflies / WARP as f64 * card.multiply_add(real_bytes);
    (moved * 2.0 * real_bytes as f64 / card.memory_bytes).max(arithmetic)
}

/// The seconds of one vector's spreading, of its interpolation, and of either FFT.
fn stage_seconds(gpu: &Properties, request: &Request, grid: &[usize], width: usize) -> [f64; 3] {
    let [spreading, interpolation] = best_method(gpu, request, grid, width).1;
    let fourier = fourier_cycles(gpu, request, grid, request.storage(grid, width));
    let cycles_per_second = gpu.multiprocessors as f64 * Card::new(gpu).cycles_per_second;
    [spreading, interpolation, fourier].map(|cycles| cycles / cycles_per_second)
}

impl CostModel for Stream {
    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        let [spreading, interpolation, fourier] = stage_seconds(self.properties(), request, grid, width);
        0.5 * (spreading + interpolation) + fourier
    }

    fn footprint(&self, request: &Request, grid: &[usize], width: usize) -> Footprint {
        let gpu = self.properties();
        let direct = match direct::footprint(gpu, request) {
            Some(direct) if direct.bytes <= request.memory_limit => return direct,
            too_large => too_large,
        };
        let layout = Layout::new(gpu, request, grid, width);
        let real_bytes = request.precision.bytes();
        let storage = request.storage(grid, width);
        let grid_bytes = layout.cells_per_vector().saturating_mul(2 * real_bytes);
        let bytes = |vectors: usize| {
            let grids = grid_bytes.saturating_mul(vectors);
            grids.saturating_add(layout.bytes(vectors)).saturating_add(fourier::bytes(gpu, request, grid))
        };
        let blocks_allow = i32::MAX as usize / (layout.max_jobs() * layout.tile.slices).max(1);
        let is_pruned = fourier::is_pruned(gpu, request, grid, storage);
        let room = if request.max_batch.is_some() { USEFUL_GRID_BYTES } else { SPARE_GRID_BYTES };
        let mut vectors = request.most_in_flight().min(room / grid_bytes).min(blocks_allow).max(1);
        while vectors > 1 && bytes(vectors) > request.memory_limit {
            vectors = vectors * 7 / 8;
        }
        let mut method = format!(
            "{} register window, {}, {}{}",
            layout.method.form.name().replace('_', " "),
            if layout.method.gather { "gathered interpolation" } else { "both ways" },
            if is_pruned { "pruned FFT" } else { "factored FFT" },
            storage.words(),
        );
        if tuning::is_on() {
            method += &format!("; predicted {:?}", stage_seconds(gpu, request, grid, width));
        }
        // If neither fits, the refusal names the smaller.
        let gridded =
            Footprint { method, is_direct: false, vectors_in_flight: vectors, bytes: bytes(vectors) };
        direct.filter(|direct| direct.bytes < gridded.bytes).unwrap_or(gridded)
    }
}
