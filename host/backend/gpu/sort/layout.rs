//! How a problem's points are binned and cut into jobs, and the memory that this takes.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::gridding::PART_RUN;
use rustnufft_shared::device::sort::{Binning, HEAVY_COPIES, Job, MAX_DEPTH_LOG2, point_bytes};
use rustnufft_shared::device::split::PASS;
use rustnufft_shared::device::tile::{Form, MAX_VECTORS, Tile, Verb, WARP};
use rustnufft_shared::index::Divisor;

use super::buckets::Buckets;
use super::stable;
use crate::backend::gpu::as_xyz;
use crate::backend::gpu::cost::{self, Method};
use crate::backend::gpu::cuda::Properties;
use crate::spec::{LongestSums, Precision, Request, Storage};

/// Jobs for each block that the GPU can hold at once. Fewer would leave a long tail.
const WAVES: usize = 8;
const LONGEST_JOB: usize = 4096;
/// More jobs than this in one group queue up at the same cells.
const CROWDED_JOBS: f64 = 256.0;
/// Larger workings of the bucket sort are allocated for each sort, which then takes far longer than that does.
const KEPT_SORT_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub method: Method,
    /// The walk's tile, which is packed if the plan's grids are.
    pub tile: Tile,
    /// The one that the points are sorted into, along x, y and z.
    pub grid: [usize; 3],
    pub binning: Binning,
    pub points: usize,
    pub groups: usize,
    pub job_len: usize,
    /// The most points in a job, where its group has a bin of more than this many. Such a bin may hold one point
    /// repeated, whose equal terms round with a bias.
    pub crowded_job_len: usize,
    /// A group with a bin of more points than this sums in `f64` tiles.
    pub heavy_bin_from: usize,
    pub summation: Summation,
    pub sorts_stably: bool,
    /// What the scratch has for the sort.
    sort_bytes: usize,
}

/// What spreading adds into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summation {
    /// The grid's own numbers, in any order. A group of more points than this first sums in `f64` tiles.
    Floats { heavy_from: usize },
    /// Integers of this many 64-bit words, whose sums ignore their order.
    FixedPoint { words: usize },
}

impl Layout {
    pub fn new(gpu: &Properties, request: &Request, grid: &[usize], width: usize) -> Self {
        let LongestSums { of_random_terms: longest_sum, of_equal_terms } = request.longest_sums(grid, width);
        let method = cost::best_method(gpu, request, grid, width).0;
        let storage = request.storage(grid, width);
        let tile = Tile::new(request.precision.bytes(), grid.len(), width, method.form);
        let tile = tile.packed_if(storage == Storage::Packed);
        // The tensor cores sum a pass of a split walk before it meets the window.
        let longest_equal_job = of_equal_terms * if tile.split { PASS } else { 1 } / WARP * WARP;
        // Nothing is wider than `f64`, so one repeated point must fit two levels of sums, or be added in fixed point.
        let is_double = request.precision == Precision::Double;
        let least_equal_job = if is_double { request.points.div_ceil(of_equal_terms) } else { 0 };
        let summation = match request.deterministic || least_equal_job > longest_equal_job {
            true => Summation::FixedPoint { words: fixed_words(request, grid, width) },
            false => Summation::Floats { heavy_from: usize::MAX },
        };
        let grid = as_xyz(&storage.sorted_shape(grid), 1);
        let bin = tile.bin();
        let points = request.points;
        let along = [grid[0].div_ceil(bin[0]), grid[1].div_ceil(bin[1])];
        let (pencils, planes) = if tile.dim == 1 { ([1, 1], along[0]) } else { (along, grid[2]) };
        let bins_per_set = pencils[0] as f64 * pencils[1] as f64 * planes as f64;
        let segments = request.sets * segments_per_set(gpu, request, tile, bins_per_set);
        let points_per_bin = points as f64 / bins_per_set / segments as f64;

        // A deterministic plan's sums must not depend on the batch.
        let vectors = if request.deterministic { 1 } else { request.batch().min(1 << 12) };
        let walks = vectors.div_ceil(
            Tile::new(tile.real_bytes, tile.dim, width, if tile.dim < 3 { Form::Batch } else { method.form })
                .vectors(),
        );
        let per_block = points * walks
            / (gpu.multiprocessors * tile.resident_blocks(Verb::Spread).min(gpu.resident_blocks));
        // Short jobs spread a small problem over the GPU, but a batch of them wastes its time in starting.
        // A deterministic plan has to suit both.
        let shortest =
            if request.deterministic { (points / gpu.multiprocessors).max(16) } else { per_block.max(4) };
        let even_share = (per_block / WAVES).max(shortest.min(2 * tile.threads()));
        let job_len =
            even_share.next_multiple_of(tile.threads()).min(LONGEST_JOB).min(longest_sum / WARP * WARP);
        // A group of average density should fit one job.
        let planes_per_group =
            (0.9 * even_share.min(job_len) as f64 / points_per_bin).min(planes.next_power_of_two() as f64);
        let depth_log2 = (planes_per_group as usize).max(4).ilog2().min(MAX_DEPTH_LOG2);

        let chunks = planes.div_ceil(1 << depth_log2);
        let binning = Binning {
            dim: tile.dim as u32,
            bin: bin.map(|cells| Divisor::new(cells as u32)),
            pencils: pencils.map(|count| count as u32),
            chunks: chunks as u32,
            depth_log2,
            segment_len: Divisor::new(points.div_ceil(segments).max(1) as u32),
            sets: request.sets as u32,
        };
        let groups = [chunks, pencils[0], pencils[1]].into_iter().fold(segments, usize::saturating_mul);
        let crowded_job_len = job_len.max(least_equal_job.next_multiple_of(WARP)).min(longest_equal_job);
        let mut layout = Self {
            method,
            tile,
            grid,
            binning,
            points,
            groups,
            job_len,
            crowded_job_len,
            heavy_bin_from: usize::MAX,
            summation,
            sorts_stably: request.deterministic || request.memory_limit < usize::MAX,
            sort_bytes: stable::bytes(points),
        };
        if let Some(Buckets { bytes: bytes @ ..=KEPT_SORT_BYTES, .. }) = layout.buckets(gpu) {
            layout.sort_bytes = layout.sort_bytes.max(bytes);
        }
        if !is_double && !request.deterministic {
            let reach = |bin: usize| (width + bin - 1) as f64 / bin as f64;
            let groups_over_a_cell = 2.0 * reach(bin[0]) * if tile.dim == 3 { reach(bin[1]) } else { 1.0 };
            let segments_over_a_cell = if request.sets > 1 { 1 } else { segments };
            let jobs_per_group = longest_sum as f64 / groups_over_a_cell / segments_over_a_cell as f64;
            layout.heavy_bin_from =
                (of_equal_terms / segments_over_a_cell).max(1).saturating_mul(crowded_job_len);
            // The second bound keeps the tiles within four bytes for each point.
            let heavy_from = (jobs_per_group.min(CROWDED_JOBS) * job_len as f64) as usize;
            layout.summation =
                Summation::Floats { heavy_from: heavy_from.max(layout.heavy_tile_bytes() / 4) };
        }
        layout
    }

    /// `None` if the points must be sorted stably.
    pub(super) fn buckets(&self, gpu: &Properties) -> Option<Buckets> {
        if self.sorts_stably || self.points == 0 { None } else { Buckets::new(gpu, self) }
    }

    pub fn heavy_from(&self) -> usize {
        match self.summation {
            Summation::Floats { heavy_from } => heavy_from,
            Summation::FixedPoint { .. } => usize::MAX,
        }
    }

    pub fn segments(&self) -> usize {
        self.points.div_ceil(self.binning.segment_len.value as usize).max(1)
    }

    /// How many vectors a gather takes at once, and how many values ahead it prefetches. Its scattered stores are fast
    /// only while the values that it is writing, and the next ones, stay in the cache.
    pub fn gathering(&self, gpu: &Properties) -> (usize, usize) {
        let len = self.binning.segment_len.value as usize;
        let bytes = len * if self.tile.packed { 1 } else { 2 } * self.tile.real_bytes;
        if self.binning.sets > 1
            || self.tile.dim == 3
            || !(gpu.l2_bytes / 24..=gpu.l2_bytes / 2).contains(&bytes)
        {
            return (MAX_VECTORS, 0);
        }
        // In 2D the kernel costs enough to share it among more vectors.
        let room = gpu.l2_bytes / if self.tile.dim == 1 { 6 } else { 3 };
        let vectors = if self.segments() > 1 { 1 } else { (room / bytes).clamp(1, MAX_VECTORS) };
        (vectors, vectors * len)
    }

    pub fn bins(&self) -> usize {
        self.groups.saturating_mul(1 << self.binning.depth_log2)
    }

    pub fn cells_per_set(&self) -> usize {
        self.stored_grid().iter().fold(1, |cells, &len| len.saturating_mul(cells))
    }

    /// The stored cells of one grid along x, y and z.
    pub fn stored_grid(&self) -> [usize; 3] {
        let mut grid = self.grid;
        grid[if self.tile.dim == 1 { 0 } else { 2 }] >>= usize::from(self.tile.packed);
        grid
    }

    /// The same sorted points, for a call with this storage.
    pub fn for_call(self, storage: Storage) -> Self {
        Self { tile: self.tile.packed_if(storage == Storage::Packed), ..self }
    }

    pub fn cells_per_vector(&self) -> usize {
        self.cells_per_set().saturating_mul(self.binning.sets as usize)
    }

    /// The cells of one heavy tile along x, y and z.
    pub fn heavy_tile(&self) -> [usize; 3] {
        let planes = 1 << (self.binning.depth_log2 - u32::from(self.tile.packed && self.tile.dim > 1));
        [self.tile.x, self.tile.y(), planes + self.tile.depth() - 1]
    }

    fn heavy_tile_bytes(&self) -> usize {
        self.heavy_tile().iter().product::<usize>() * size_of::<[f64; 2]>()
    }

    pub fn max_heavy_tiles(&self) -> usize {
        (self.points / self.heavy_from().min(self.heavy_bin_from))
            .min(self.groups.saturating_mul(HEAVY_COPIES as usize))
    }

    pub fn max_jobs(&self) -> usize {
        self.groups.min(self.points) + self.points / self.job_len.min(self.crowded_job_len)
    }

    pub fn point_bytes(&self) -> usize {
        self.points * point_bytes(self.tile.real_bytes, self.tile.dim)
    }

    /// The jobs, and then one for each heavy tile.
    pub fn job_bytes(&self) -> usize {
        (self.max_jobs() + self.max_heavy_tiles()) * size_of::<Job>()
    }

    /// The blocks that sum one vector's magnitudes. Like the order of that sum, it ignores the batch.
    pub fn norm_blocks(&self) -> usize {
        self.points.div_ceil(16 * BLOCK).clamp(1, 4 * BLOCK)
    }

    /// One block of memory serves the sort and then each spreading.
    pub fn scratch_bytes(&self, vectors: usize) -> usize {
        let spreading = match self.summation {
            Summation::Floats { .. } => self.max_heavy_tiles() * self.heavy_tile_bytes(),
            Summation::FixedPoint { words } => {
                let cells = self.cells_per_vector().saturating_add(PART_RUN);
                let scales = 8 * (self.norm_blocks() + 2);
                cells.saturating_mul(16 * self.words_beside_grid(words)).saturating_add(scales)
            }
        };
        self.sort_bytes.max(spreading.saturating_mul(vectors))
    }

    /// In `f64` the grid itself holds the high words of fixed-point sums.
    pub fn words_beside_grid(&self, words: usize) -> usize {
        words - usize::from(self.tile.real_bytes == 8)
    }

    pub fn bytes(&self, vectors: usize) -> usize {
        self.scratch_bytes(vectors)
            .saturating_add(self.point_bytes() + self.job_bytes() + 4 * (self.binning.sets as usize + 1))
    }
}

/// Values are reached through a permutation, which is slow once they overflow the cache. Sorting runs of the points
/// apart cures that, at the price of walking the grid once for each.
fn segments_per_set(gpu: &Properties, request: &Request, tile: Tile, bins: f64) -> usize {
    if request.sets > 1 {
        return 1;
    }
    let for_cache = (request.points * if tile.packed { 1 } else { 2 } * tile.real_bytes)
        .div_ceil(gpu.l2_bytes.max(1 << 20) / 3);
    let fewest_in_bin = [2.0, 8.0, 48.0][tile.dim - 1];
    let affordable = (request.points as f64 / bins / fewest_in_bin) as usize;
    for_cache.min(affordable).max(1)
}

/// Whether one word is precise enough, whatever the strengths.
///
/// Its unit is at most 2⁻⁵⁹ of their l1 norm, so `√points` · 2⁻⁵⁹ of their l2 norm, and each point is
/// rounded to it in up to `width^dim` cells.
fn fixed_words(request: &Request, grid: &[usize], width: usize) -> usize {
    let gain = (width as f64).powf(0.5 * grid.len() as f64) * request.amplification(grid, width);
    let error = request.points as f64 * gain * 0.5f64.powi(59) / 6f64.sqrt();
    if error < 0.3 * request.tolerance { 1 } else { 2 }
}
