//! One job's view of the points, the values and the grid, common to all gridding kernels.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::sort::Job;
use rustnufft_shared::float::Float;
use rustnufft_shared::index::wrap_once;

use crate::complex::{load_weight_once, weigh};
use crate::intrinsics::{global, thread};
use crate::sort::point::{Packed, load_index};

/// Marks lanes past a job's last point, and the end of a walk.
pub const NO_PLANE: u32 = u32::MAX;

pub struct Pencil<'a, T, const D: usize> {
    pub args: &'a GriddingArgs<T>,
    pub job: Job,
    /// Each job runs once for each slice of its tile and each share of the vectors.
    pub pass: u32,
}

impl<'a, T: Float, const D: usize> Pencil<'a, T, D> {
    #[inline(always)]
    pub fn of_block(args: &'a GriddingArgs<T>) -> Self {
        let job = global::load_constant(args.jobs.at((thread::block_idx_x() % args.job_count) as usize));
        Self { args, job, pass: thread::block_idx_x() / args.job_count }
    }

    /// The sorted point at `place`, or the job's last if that is past it.
    #[inline(always)]
    pub fn point(&self, place: u32) -> Packed {
        Packed::load::<T>(self.args.points, D, place.min(self.job.end - 1))
    }

    #[inline(always)]
    pub fn index(&self, place: u32) -> u32 {
        load_index::<T>(self.args.points, D, place.min(self.job.end - 1))
    }

    #[inline(always)]
    pub fn weight(&self, place: u32) -> [T; 2] {
        load_weight_once(&self.args.weights, place.min(self.job.end - 1) as usize)
    }

    #[inline(always)]
    pub fn value(&self, vector: u32, index: u32) -> Global<[T; 2]> {
        self.args.values.at(vector as usize * self.args.point_count as usize + index as usize)
    }

    #[inline(always)]
    pub fn store_value(&self, vector: u32, index: u32, value: [T; 2], weight: [T; 2]) {
        global::store(self.value(vector, index), weigh(&self.args.weights, value, weight));
    }

    /// The index of the first cell of this job's grid for `vector`.
    #[inline(always)]
    pub fn grid_start(&self, vector: u32) -> usize {
        let grids = &self.args.grids;
        vector as usize * grids.cells_per_vector as usize
            + self.job.set as usize * grids.cells_per_set as usize
    }

    /// The index within a plane of the tile's cell (`x`, `y`). A tile may be larger than the grid.
    #[inline(always)]
    pub fn column(&self, x: u32, y: u32) -> u32 {
        let size = &self.args.grids.size;
        let row = if D == 3 { wrap(self.job.corner[1] + y, size[1]) * size[0] } else { 0 };
        row + wrap(self.job.corner[0] + x, size[0])
    }

    /// The index within a grid of the first cell of the group's plane `z`.
    #[inline(always)]
    pub fn plane_start(&self, z: u32) -> usize {
        let size = &self.args.grids.size;
        if D == 1 {
            0
        } else {
            wrap_once(self.job.corner[2] + z, size[2]) as usize * (size[0] * size[1]) as usize
        }
    }
}

#[inline(always)]
fn wrap(index: u32, len: u32) -> u32 {
    if index < len { index } else { index % len }
}
