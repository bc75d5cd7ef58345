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
    /// The stored cells along x, y and z.
    pub size: [u32; 3],
    pub vectors: u32,
    /// 1 if the grids are [packed](crate::symmetry), and otherwise 0.
    pub packed: u32,
    pub cells_per_set: u64,
    pub cells_per_vector: u64,
}

/// Grids of 64-bit integers, in which a sum does not depend on its order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FixedPoint<T> {
    /// The words of whole units. Null unless spreading is in fixed point.
    pub high: Global<u64>,
    /// The words of fractions. Null unless the tolerance needs more places than one word has.
    pub low: Global<u64>,
    /// The cells of all the grids, each with two words. In `f32` the count is rounded up to a multiple of [`PART_RUN`].
    pub cells: u64,
    /// Two numbers for each vector: the square root of its scale, since the scale itself may overflow, and the inverse
    /// of that root.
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
    /// For each tile, one of the jobs that add to it, which gives the tile's place in the grid.
    pub jobs: Global<Job>,
    /// The cells of a tile along x, y and z.
    pub size: [u32; 3],
    pub count: u32,
    /// In 1D, the cells from one plane to the next; otherwise zero.
    pub step_x: u32,
}

#[repr(C)]
pub struct GriddingArgs<T> {
    pub points: Global<u8>,
    pub jobs: Global<Job>,
    /// The point weights, in sorted order.
    pub weights: Numbers<T>,
    /// `[vector][point]`, in the user's order.
    pub values: Numbers<T>,
    pub grids: Grids<T>,
    pub heavy: HeavyTiles,
    pub fixed: FixedPoint<T>,
    /// The kernel's polynomials. This field must not lie at a multiple of 16 bytes, or ptxas loads it in larger pieces
    /// for sm_100 and up, and then spills.
    pub polynomials: Polynomials<T>,
    pub point_count: u32,
    pub job_count: u32,
    /// How many vectors share a gather's evaluation of the kernel.
    pub gathered_vectors: u32,
    /// A gather prefetches the value this far beyond its own place, for the next segment or the next vectors. Zero
    /// turns that off.
    pub values_ahead: u32,
}

/// Interpolates the grids' derivatives, and takes their real inner products with the values.
#[repr(C)]
pub struct DerivativeArgs<T> {
    pub gridding: GriddingArgs<T>,
    pub derivatives: Polynomials<T>,
    /// `[vector][point][axis]`, with the slowest axis first.
    pub gradients: Global<T>,
    /// The cells in a radian along x, y and z.
    pub cells_per_radian: [T; 3],
}

/// Clears the fixed-point grids, and finds the scale of each.
#[repr(C)]
pub struct ScaleArgs<T> {
    pub values: Numbers<T>,
    /// `[vector][block]`.
    pub partial_norms: Global<f64>,
    pub fixed: FixedPoint<T>,
    /// The point weights, in sorted order. If there are any, the values are read through the sorted points' indices.
    pub weights: Numbers<T>,
    pub points: Global<u8>,
    pub point_count: u32,
    pub dim: u32,
    pub vectors: u32,
    /// The blocks that sum one vector's magnitudes. If there is only one, it also stores the scale.
    pub blocks_per_vector: u32,
}
