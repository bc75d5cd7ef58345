//! What a transform costs on a GPU, and so which kernels run it.

use rustnufft_shared::device::tile::{Form, Tile, Verb, has_walk};

use super::cuda::{Properties, Stream};
use super::sort::Layout;
use super::{direct, fourier};
use crate::spec::{CostModel, Footprint, Request, Storage};

/// More grids in flight than this save no time.
const USEFUL_GRID_BYTES: usize = 2 << 30;
/// What the grids may take for a batch that nobody has announced.
const SPARE_GRID_BYTES: usize = 64 << 20;
/// Costs are in cycles of one multiprocessor. The constants here were fitted to timings of an H200.
const CYCLES_PER_SECOND: f64 = 1.75e9;
const MEMORY_BYTES_PER_CYCLE: f64 = 14.0;
const ATOMIC_BYTES_PER_CYCLE: f64 = 20.0;
const CACHE_BYTES_PER_CYCLE: f64 = 30.0;

/// The kernels that spread and interpolate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    pub form: Form,
    /// Interpolates with a lane for each point, not by walking the pencils.
    pub gather: bool,
}

/// The fastest method, and the mean of its cycles for spreading and for interpolating.
pub fn best_method(gpu: &Properties, request: &Request, grid: &[usize], width: usize) -> (Method, f64) {
    let real_bytes = request.precision.bytes();
    let has_walk = |form, verb| has_walk(real_bytes, grid.len(), width, form, verb);
    let storage = request.storage(grid, width);
    let (points, cells) = (request.points as f64, request.sets as f64 * product(&storage.shape(grid)));
    let load = Load { points, cells, slow_f64: real_bytes == 8 && !gpu.fast_f64 };
    let mut best = (Method { form: Form::Narrow, gather: true }, f64::INFINITY);
    for form in Form::ALL.into_iter().filter(|&form| form != Form::Batch && has_walk(form, Verb::Spread)) {
        let tile = Tile::new(real_bytes, grid.len(), width, form);
        let fits = |tile: Tile| {
            tile.shared_bytes(Verb::Spread).max(tile.shared_bytes(Verb::Interpolate)) <= gpu.shared_bytes
        };
        let (fits, tile) =
            (fits(tile) && fits(tile.packed_if(true)), tile.packed_if(storage == Storage::Packed));
        if !fits || tile.tensor && !(gpu.hopper && gpu.fast_f64) {
            continue;
        }
        let (walk, gather) = (
            if has_walk(form, Verb::Interpolate) {
                load.walk(tile, Verb::Interpolate)
            } else {
                f64::INFINITY
            },
            load.gather(tile),
        );
        let clearing = cells * 2.0 * real_bytes as f64 / MEMORY_BYTES_PER_CYCLE;
        let cycles = 0.5 * (clearing + load.walk(tile, Verb::Spread) + walk.min(gather));
        if cycles < best.1 {
            best = (Method { form, gather: gather < walk }, cycles);
        }
    }
    best
}

struct Load {
    points: f64,
    cells: f64,
    slow_f64: bool,
}

impl Load {
    fn walk(&self, tile: Tile, verb: Verb) -> f64 {
        let (bin, depth) = (tile.bin(), tile.depth() as f64);
        let bins =
            self.cells / (bin[0] * bin[1]) as f64 * if tile.dim == 1 && tile.packed { 2.0 } else { 1.0 };
        let per_bin = self.points / bins;
        let occupied = bins * (1.0 - (-per_bin).exp());
        let visited = bins * (1.0 - (-per_bin * depth).exp());
        let slices = tile.slices as f64;
        let per_plane = if verb.spreads() && !tile.tensor { 32.0 } else { 48.0 };
        let per_warp = if tile.tensor {
            let group = if verb.spreads() { 4.0 } else { 8.0 };
            let padded_points = (self.points + occupied * (group - 1.0) / 2.0).max(occupied * group);
            // A block that is alone on its multiprocessor leaves it idle at each barrier.
            padded_points * (1.45 * depth + 3.0) * if tile.resident_blocks() == 1 { 1.25 } else { 1.0 }
        } else {
            let per_multiply_add = match (tile.real_bytes, self.slow_f64) {
                (4, _) => 0.36,
                (_, false) => 0.9,
                (_, true) => 16.0,
            };
            let multiply_adds = 2.0 * tile.rows as f64 * (depth + 1.0);
            self.points * (per_multiply_add * multiply_adds / tile.points_at_once() as f64 + 5.0)
        };
        let arithmetic = slices * (per_warp + visited * per_plane);
        let complex_bytes = 2.0 * tile.real_bytes as f64;
        let tile_cells = visited * (tile.x * tile.y()) as f64;
        let touched =
            if verb.spreads() { tile_cells.min(self.points * cells_under_point(tile)) } else { tile_cells };
        let cache = touched * complex_bytes
            / if verb.spreads() { ATOMIC_BYTES_PER_CYCLE } else { CACHE_BYTES_PER_CYCLE };
        overlapped([arithmetic, cache, self.memory(tile, verb)])
    }

    fn gather(&self, tile: Tile) -> f64 {
        let in_pairs = tile.real_bytes == 4 && !(tile.dim == 1 && tile.packed);
        let loads = cells_under_point(tile)
            * if in_pairs { (tile.width / 2 + 1) as f64 / tile.width as f64 } else { 1.0 };
        // Sparse points share few cache lines with their neighbours in the warp.
        let density = self.points / self.cells;
        let conflicts = (0.2 + 0.6 / (1.0 + 4.0 * density)) * if tile.dim == 3 { 1.5 } else { 1.0 };
        let cycles_per_load = conflicts + if self.slow_f64 { 1.0 } else { 0.0 };
        overlapped([self.points * (loads * cycles_per_load + 1.5), self.memory(tile, Verb::Interpolate), 0.0])
    }

    fn memory(&self, tile: Tile, verb: Verb) -> f64 {
        let grid = self.cells.min(self.points * cells_under_point(tile)) * 2.0 * tile.real_bytes as f64;
        (self.points * 72.0 + grid * if verb.spreads() { 2.0 } else { 1.0 }) / MEMORY_BYTES_PER_CYCLE
    }
}

fn cells_under_point(tile: Tile) -> f64 {
    let storage = if tile.packed { Storage::Packed } else { Storage::Whole };
    (tile.width.pow(tile.dim as u32 - 1) * storage.depth(tile.width)) as f64
}

/// The time of work on separate units, which overlaps well but not perfectly.
fn overlapped(cycles: [f64; 3]) -> f64 {
    cycles.iter().map(|cycles| cycles * cycles).sum::<f64>().sqrt()
}

fn product(lengths: &[usize]) -> f64 {
    lengths.iter().map(|&len| len as f64).product()
}

fn fourier_cycles(gpu: &Properties, request: &Request, grid: &[usize], storage: Storage) -> f64 {
    let (real_bytes, shape) = (request.precision.bytes(), storage.shape(grid));
    let mut cells = request.sets as f64 * product(&shape);
    let mut moved = 0.0;
    if fourier::is_pruned(gpu, request, grid, storage) {
        for axis in (0..grid.len()).rev() {
            let (len, modes) =
                (if storage == Storage::Packed { shape[axis] } else { grid[axis] }, request.modes[axis]);
            let kept = cells * modes.min(len) as f64 / len as f64;
            let arithmetic = 0.8
                + 0.12 * fourier::radices(len).len() as f64
                + if len.is_power_of_two() { 0.0 } else { 0.15 };
            // A slab's lines are transformed whole.
            moved += (cells + kept) * arithmetic * if len > shape[axis] { 1.5 } else { 1.0 };
            cells = kept;
        }
        if storage == Storage::Packed {
            moved += cells + request.sets as f64 * request.modes_per_set() as f64;
        }
    } else {
        moved = cells * (if storage == Storage::Whole { 1.0 } else { 3.0 } + 2.0 * grid.len().max(2) as f64);
    }
    moved * 2.0 * real_bytes as f64 / MEMORY_BYTES_PER_CYCLE
}

impl CostModel for Stream {
    fn seconds(&self, request: &Request, grid: &[usize], width: usize) -> f64 {
        let gpu = self.properties();
        let cycles = best_method(gpu, request, grid, width).1
            + fourier_cycles(gpu, request, grid, request.storage(grid, width));
        cycles / gpu.multiprocessors as f64 / CYCLES_PER_SECOND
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
        let (real_bytes, storage) = (request.precision.bytes(), request.storage(grid, width));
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
            "{} register window, {}, {}{}",
            layout.method.form.name().replace('_', " "),
            if layout.method.gather { "gathered interpolation" } else { "both ways" },
            if is_pruned { "pruned FFT" } else { "cuFFT" },
            storage.words(),
        );
        // If neither fits, the refusal names the smaller.
        let gridded =
            Footprint { method, is_direct: false, vectors_in_flight: vectors, bytes: bytes(vectors) };
        direct.filter(|direct| direct.bytes < gridded.bytes).unwrap_or(gridded)
    }
}
