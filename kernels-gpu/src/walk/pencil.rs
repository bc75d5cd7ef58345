//! One job's view of the points, the values and the grid, common to all gridding kernels.

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::sort::Job;
use rustnufft_shared::device::tile::MAX_VECTORS;
use rustnufft_shared::float::Float;
use rustnufft_shared::index::wrap_once;

use crate::complex::{conjugate, conjugate_if, load_weight_once, store_number, weigh};
use crate::intrinsics::{global, opaque, thread};
use crate::sort::point::{Packed, Point, load_index};
use crate::walk::fixed_point;

/// Marks lanes past a job's last point, and the end of a walk.
pub const NO_PLANE: u32 = u32::MAX;

/// A point with everything that is loaded through it.
#[derive(Clone, Copy)]
pub struct Loaded<T> {
    pub point: Packed,
    values: [[T; 2]; MAX_VECTORS],
    weight: [T; 2],
}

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
        Self::numbered(args, thread::block_idx_x())
    }

    /// The same, read again, so that a rare path keeps nothing in registers.
    #[inline(always)]
    pub fn reloaded(&self) -> Self {
        Self::numbered(self.args, opaque(thread::block_idx_x()))
    }

    #[inline(always)]
    fn numbered(args: &'a GriddingArgs<T>, block: u32) -> Self {
        let mut job: Job = global::load_constant(args.jobs.at((block % args.job_count) as usize));
        // A group starts on an even plane.
        job.corner[if D == 1 { 0 } else { 2 }] >>= u32::from(PACKED);
        Self { args, job, pass: block / args.job_count }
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
    pub fn place_of_value(&self, vector: u32, index: u32) -> usize {
        vector as usize * self.args.point_count as usize + index as usize
    }

    #[inline(always)]
    pub fn load_value(&self, vector: u32, index: u32) -> [T; 2] {
        let (values, place) = (self.args.values, self.place_of_value(vector, index));
        if PACKED {
            [global::load_constant(values.data.at(place)), T::ZERO]
        } else {
            global::load_number::<T, false>(values.at(place))
        }
    }

    /// The point at `place`, whose `index` is known, with its values in `count` vectors from `first` on.
    #[inline(always)]
    pub fn load(&self, (first, count): (u32, usize), index: u32, place: u32) -> Loaded<T> {
        let mut values = [[T::ZERO; 2]; MAX_VECTORS];
        let load_each = |values: &mut [[T; 2]; MAX_VECTORS], is_real: bool| {
            for (member, value) in values[..count].iter_mut().enumerate() {
                let vector = opaque(first) + member as u32;
                let (data, place) = (self.args.values.data, self.place_of_value(vector, index));
                if member == 0 || vector < self.args.grids.vectors {
                    *value = match is_real {
                        true => [global::load_constant(data.at(place)), T::ZERO],
                        false => global::load_constant(data.cast().at(place)),
                    };
                }
            }
        };
        if count == 1 {
            values[0] = self.load_value(first, index);
        } else if PACKED || self.args.values.is_real() {
            // One branch for all, since loads that are ready for either type would wait for each other.
            load_each(&mut values, true);
        } else {
            load_each(&mut values, false);
        }
        Loaded { point: self.point(place), values, weight: self.weight(place) }
    }

    /// What it spreads in each of those vectors, in the units of its grid.
    #[inline(always)]
    pub fn strengths(
        &self,
        (first, count): (u32, usize),
        point: &Point<T>,
        loaded: &Loaded<T>,
    ) -> [[T; 2]; MAX_VECTORS] {
        let mut values = loaded.values;
        for value in &mut values[..count] {
            *value = self.strength(point, *value, loaded.weight);
        }
        if self.args.fixed.is_used() {
            for (member, value) in values[..count].iter_mut().enumerate() {
                let vector = opaque(first) + member as u32;
                if member == 0 || vector < self.args.grids.vectors {
                    *value = value.map(fixed_point::scaling(&self.args.fixed, vector));
                }
            }
        }
        values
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

    /// What a derivative at a point is multiplied by, before its real part is taken.
    #[inline(always)]
    pub fn cotangent(&self, value: [T; 2], weight: [T; 2]) -> [T; 2] {
        weigh(&self.args.weights, conjugate(value), weight)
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
