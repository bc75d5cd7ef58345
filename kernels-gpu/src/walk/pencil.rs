//! One job's view of the sorted points, their values and the fine grid. Every spreading and interpolation kernel
//! addresses memory through it.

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

/// A sorted point, with its point weight and its value in each vector of the walk.
#[derive(Clone, Copy)]
pub struct Loaded<T> {
    pub point: Packed,
    values: [[T; 2]; MAX_VECTORS],
    weight: [T; 2],
}

/// The job of this block: a run of the points in one column of the grid. With `PACKED` the values are real, and a
/// stored plane holds two real planes.
pub struct Pencil<'a, T, const D: usize, const PACKED: bool> {
    pub args: &'a GriddingArgs<T>,
    pub job: Job,
    /// Which run of the job this block is. A job runs once for each slice of its tile and each share of the batch's
    /// vectors.
    pub pass: u32,
}

impl<'a, T: Float, const D: usize, const PACKED: bool> Pencil<'a, T, D, PACKED> {
    #[inline(always)]
    pub fn of_block(args: &'a GriddingArgs<T>) -> Self {
        Self::numbered(args, thread::block_idx_x())
    }

    /// This pencil, read from memory again, so that a rarely taken branch keeps none of the job's fields in registers.
    #[inline(always)]
    pub fn reloaded(&self) -> Self {
        Self::numbered(self.args, opaque(thread::block_idx_x()))
    }

    #[inline(always)]
    fn numbered(args: &'a GriddingArgs<T>, block: u32) -> Self {
        let mut job: Job = global::load_constant(args.jobs.at((block % args.job_count) as usize));
        // Every job starts on an even plane, so halving gives the stored plane of a packed grid exactly.
        job.corner[if D == 1 { 0 } else { 2 }] >>= u32::from(PACKED);
        Self { args, job, pass: block / args.job_count }
    }

    /// The point at `place` in sorted order, or the job's last point if `place` is past the job's end.
    #[inline(always)]
    pub fn point(&self, place: u32) -> Packed {
        Packed::load::<T>(self.args.points, D, place.min(self.job.end - 1))
    }

    /// The user's index of the point at `place` in sorted order.
    #[inline(always)]
    pub fn index(&self, place: u32) -> u32 {
        load_index::<T>(self.args.points, D, place.min(self.job.end - 1))
    }

    /// The point weight of the point at `place` in sorted order.
    #[inline(always)]
    pub fn weight(&self, place: u32) -> [T; 2] {
        load_weight_once(&self.args.weights, place.min(self.job.end - 1) as usize)
    }

    /// The first stored plane under a point's kernel, from the job's corner. In 1D, bins take the place of planes.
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
        let values = self.args.values;
        let place = self.place_of_value(vector, index);
        if PACKED {
            [global::load_constant(values.data.at(place)), T::ZERO]
        } else {
            global::load_number::<T, false>(values.at(place))
        }
    }

    /// Loads the sorted point at `place`, whose user's index is `index`, with its values in the `count` vectors from
    /// `first` on.
    #[inline(always)]
    pub fn load(&self, (first, count): (u32, usize), index: u32, place: u32) -> Loaded<T> {
        let mut values = [[T::ZERO; 2]; MAX_VECTORS];
        let load_each = |values: &mut [[T; 2]; MAX_VECTORS], is_real: bool| {
            for (member, value) in values[..count].iter_mut().enumerate() {
                let vector = opaque(first) + member as u32;
                let data = self.args.values.data;
                let place = self.place_of_value(vector, index);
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
            // One branch serves all the vectors. With a branch for each, their loads would wait for each other.
            load_each(&mut values, true);
        } else {
            load_each(&mut values, false);
        }
        Loaded { point: self.point(place), values, weight: self.weight(place) }
    }

    /// The point's strength in each of the `count` vectors from `first` on, scaled to fixed point if the grid is.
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

    /// The value times the conjugate weight. A point that the sort reflected spreads the conjugate of that product.
    #[inline(always)]
    pub fn strength(&self, point: &Point<T>, value: [T; 2], weight: [T; 2]) -> [T; 2] {
        if PACKED {
            [value[0] * weight[0]; 2]
        } else {
            conjugate_if(point.is_reflected, weigh(&self.args.weights, value, conjugate(weight)))
        }
    }

    /// Weights an interpolated `sum` and stores it as the point's value. With `PACKED` only `sum[0]` is used.
    #[inline(always)]
    pub fn store_value(&self, vector: u32, point: &Point<T>, sum: [T; 2], weight: [T; 2]) {
        let values = self.args.values;
        let place = self.place_of_value(vector, point.index);
        if PACKED {
            global::store(values.data.at(place), sum[0] * weight[0]);
        } else {
            store_number(
                values.at(place),
                weigh(&self.args.weights, conjugate_if(point.is_reflected, sum), weight),
            );
        }
    }

    /// `conj(value) · weight`. The gradient is the real part of its product with the interpolated derivative.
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

    /// The index within a grid of the first cell of the plane that is `z` planes past the job's corner.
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
