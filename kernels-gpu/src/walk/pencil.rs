//! One job's view of the points, the values and the grid, common to all gridding kernels.

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::sort::Job;
use rustnufft_shared::float::Float;
use rustnufft_shared::index::wrap_once;

use crate::complex::{conjugate, conjugate_if, load_weight_once, store_number, weigh};
use crate::intrinsics::{global, thread};
use crate::sort::point::{Packed, Point, load_index};

/// Marks lanes past a job's last point, and the end of a walk.
pub const NO_PLANE: u32 = u32::MAX;

/// With `PACKED` the values are real, and planes and cells are counted as the packed grid has them.
pub struct Pencil<'a, T, const D: usize, const PACKED: bool> {
    pub args: &'a GriddingArgs<T>,
    pub job: Job,
    /// Each job runs once for each slice of its tile and each share of the vectors.
    pub pass: u32,
}

impl<'a, T: Float, const D: usize, const PACKED: bool> Pencil<'a, T, D, PACKED> {
    #[inline(always)]
    pub fn of_block(args: &'a GriddingArgs<T>) -> Self {
        let mut job: Job =
            global::load_constant(args.jobs.at((thread::block_idx_x() % args.job_count) as usize));
        // A group starts on an even plane.
        job.corner[if D == 1 { 0 } else { 2 }] >>= u32::from(PACKED);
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

    /// The first stored plane under a point. In 1D it is the point's bin.
    #[inline(always)]
    pub fn plane(point: &Point<T>) -> u32 {
        point.cell[2] >> u32::from(PACKED && D > 1)
    }

    #[inline(always)]
    fn place_of_value(&self, vector: u32, index: u32) -> usize {
        vector as usize * self.args.point_count as usize + index as usize
    }

    #[inline(always)]
    pub fn load_value(&self, vector: u32, index: u32) -> [T; 2] {
        let (values, place) = (self.args.values, self.place_of_value(vector, index));
        if PACKED {
            [global::load_constant(values.data.at(place)), T::ZERO]
        } else {
            global::load_number(values.at(place))
        }
    }

    /// What a point with this value and weight spreads.
    #[inline(always)]
    pub fn strength(&self, point: &Point<T>, value: [T; 2], weight: [T; 2]) -> [T; 2] {
        if PACKED {
            [value[0] * weight[0]; 2]
        } else {
            conjugate_if(point.is_reflected, weigh(&self.args.weights, value, conjugate(weight)))
        }
    }

    /// From a packed grid, only the sum's first part counts.
    #[inline(always)]
    pub fn store_value(&self, vector: u32, point: &Point<T>, sum: [T; 2], weight: [T; 2]) {
        let (values, place) = (self.args.values, self.place_of_value(vector, point.index));
        if PACKED {
            global::store(values.data.at(place), sum[0] * weight[0]);
        } else {
            store_number(
                values.at(place),
                weigh(&self.args.weights, conjugate_if(point.is_reflected, sum), weight),
            );
        }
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
