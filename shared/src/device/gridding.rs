//! Arguments of the kernels that spread and interpolate.

use super::sort::Job;
use super::{BLOCK, Global, Numbers};
use crate::kernel::Polynomials;

/// The cells of a fixed-point grid that one block clears or converts.
pub const CELLS_PER_BLOCK: usize = 4 * BLOCK;
/// In `f32`, the real parts of this many cells come together, and then their imaginary parts. One atomic
/// instruction then fills whole sectors, and both parts share a page of the memory.
pub const PART_RUN: usize = 16;
/// Binary places that the low word of a fixed-point number adds. The rest is room for carries.
pub const LOW_BITS: u32 = 30;

/// Periodic grids, laid out `[vector][set][z][y][x]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grids<T> {
    pub cells: Global<[T; 2]>,
    /// Along x, y and z, as they are stored.
    pub size: [u32; 3],
    pub vectors: u32,
    /// One if they are [packed](crate::symmetry), and else zero.
    pub packed: u32,
    pub cells_per_set: u64,
    pub cells_per_vector: u64,
}

/// Grids of 64-bit integers, in which a sum does not depend on its order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FixedPoint<T> {
    /// Null unless spreading is deterministic.
    pub high: Global<u64>,
    /// Null unless the tolerance needs more places than one word has.
    pub low: Global<u64>,
    /// In all the grids, with two words for each. In `f32` they are rounded up to a [`PART_RUN`].
    pub cells: u64,
    /// For each vector, the square root of the scale, since the scale itself may overflow, and then its inverse.
    pub root_scales: Global<T>,
}

impl<T> FixedPoint<T> {
    pub const UNUSED: Self =
        Self { high: Global::NULL, low: Global::NULL, cells: 0, root_scales: Global::NULL };

    #[inline(always)]
    pub const fn is_used(&self) -> bool {
        !self.high.is_null()
    }
}

/// Tiles of `f64` sums for crowded groups, laid out `[tile][vector][z][y][x]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct HeavyTiles {
    pub sums: Global<[f64; 2]>,
    /// One job of each tile's group.
    pub jobs: Global<Job>,
    /// Along x, y and z.
    pub size: [u32; 3],
    pub count: u32,
    /// In 1D, the cells from one plane to the next; otherwise zero.
    pub step_x: u32,
}

#[repr(C)]
pub struct GriddingArgs<T> {
    pub points: Global<u8>,
    pub jobs: Global<Job>,
    /// In sorted order.
    pub weights: Numbers<T>,
    /// `[vector][point]`, in the user's order.
    pub values: Numbers<T>,
    pub grids: Grids<T>,
    pub heavy: HeavyTiles,
    pub fixed: FixedPoint<T>,
    /// At a multiple of 16 bytes, ptxas would load these in larger pieces for sm_100 and up, and then spill.
    pub polynomials: Polynomials<T>,
    pub point_count: u32,
    pub job_count: u32,
    /// A gather brings the value this far beyond its own place into the cache, for the next run of points. Zero for none.
    pub values_ahead: u32,
}

/// Interpolates the grids' derivatives, and takes their real inner products with the values.
#[repr(C)]
pub struct DerivativeArgs<T> {
    pub gridding: GriddingArgs<T>,
    pub derivatives: Polynomials<T>,
    /// `[vector][point][axis]`, with the slowest axis first.
    pub gradients: Global<T>,
    /// Along x, y and z.
    pub cells_per_radian: [T; 3],
}

/// Clears the fixed-point grids, and finds the scale of each.
#[repr(C)]
pub struct ScaleArgs<T> {
    pub values: Numbers<T>,
    /// `[vector][block]`.
    pub partial_norms: Global<f64>,
    pub fixed: FixedPoint<T>,
    /// With weights, the values are read through the sorted points.
    pub weights: Numbers<T>,
    pub points: Global<u8>,
    pub point_count: u32,
    pub dim: u32,
    pub vectors: u32,
    /// Those that sum a vector's magnitudes. If there is just one, it finds the scale too.
    pub blocks_per_vector: u32,
}
