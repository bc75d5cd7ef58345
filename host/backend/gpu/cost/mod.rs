//! What a transform costs on a GPU, and so which kernels run it. Costs are in cycles of one multiprocessor.

mod card;
mod gridding;

use rustnufft_shared::device::tile::{Form, WARP};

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
            let arithmetic = 0.8
                + 0.12 * fourier::radices(len).len() as f64
                + if len.is_power_of_two() { 0.0 } else { 0.15 };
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
        moved = cells * (if storage == Storage::Whole { 1.0 } else { 3.0 } + 2.0 * grid.len().max(2) as f64);
    }
    // Three operations for each level of butterflies, which only slow `f64` cannot hide.
    let arithmetic = 3.0 * butterflies / WARP as f64 * card.multiply_add(real_bytes);
    (moved * 2.0 * real_bytes as f64 / card.memory_bytes).max(arithmetic)
}

impl CostModel for Stream {
    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        let gpu = self.properties();
        let cycles = best_method(gpu, request, grid, width).1
            + fourier_cycles(gpu, request, grid, request.storage(grid, width));
        cycles / gpu.multiprocessors as f64 / Card::new(gpu).cycles_per_second
    }

    /// On a grid of 28,800 cells in `f32`, cuFFT left twice the error that the model predicts without this.
    fn fft_rounding(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        if fourier::is_pruned(self.properties(), request, grid, request.storage(grid, width)) {
            1.0
        } else {
            2.0
        }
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
            grids.saturating_add(layout.bytes(vectors)).saturating_add(fourier::bytes(
                gpu,
                request,
                (grid, storage),
                vectors,
            ))
        };
        let blocks_allow = i32::MAX as usize / (layout.max_jobs() * layout.tile.slices).max(1);
        let is_pruned = fourier::is_pruned(gpu, request, grid, storage);
        let room = match request.max_batch {
            Some(_) => USEFUL_GRID_BYTES,
            None if is_pruned => SPARE_GRID_BYTES,
            // cuFFT would need a second plan.
            None => 0,
        };
        let mut vectors = request.most_in_flight().min(room / grid_bytes).min(blocks_allow).max(1);
        while vectors > 1 && bytes(vectors) > request.memory_limit {
            vectors = vectors * 7 / 8;
        }
        let method = format!(
            "{} register window, {}, {}{}{}",
            layout.method.form.name().replace('_', " "),
            if layout.method.gather { "gathered interpolation" } else { "both ways" },
            if layout.method.batch == Form::SplitBatch && vectors > 1 { "split batches, " } else { "" },
            if is_pruned { "pruned FFT" } else { "cuFFT" },
            storage.words(),
        );
        // If neither fits, the refusal names the smaller.
        let gridded =
            Footprint { method, is_direct: false, vectors_in_flight: vectors, bytes: bytes(vectors) };
        direct.filter(|direct| direct.bytes < gridded.bytes).unwrap_or(gridded)
    }
}
