//! Arguments of the kernels that spread and interpolate.

use super::sort::Job;
use super::{Global, Multipliers};
use crate::kernel::Polynomials;

/// Warps that sum one vector's magnitudes. It is fixed, so that the order of the sum is too.
pub const NORM_WARPS: usize = 4096;
/// Binary places that the low word of a fixed-point number adds. The rest is room for carries.
pub const LOW_BITS: u32 = 30;

/// Periodic grids, laid out `[vector][set][z][y][x]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grids<T> {
    pub cells: Global<[T; 2]>,
    /// Along x, y and z.
    pub size: [u32; 3],
    pub vectors: u32,
    pub cells_per_set: u64,
    pub cells_per_vector: u64,
}

/// Grids of 64-bit integers, in which a sum does not depend on its order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FixedPoint {
    /// Null unless spreading is deterministic.
    pub high: Global<u64>,
    /// Null unless the tolerance needs more places than one word has.
    pub low: Global<u64>,
    pub cell_stride: u64,
    /// From a real part to its imaginary part.
    pub part_stride: u64,
    /// For each vector, the square root of the scale, since the scale itself may overflow.
    pub root_scales: Global<f64>,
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
    pub weights: Multipliers<T>,
    /// `[vector][point]`, in the user's order.
    pub values: Global<[T; 2]>,
    pub point_count: u32,
    pub job_count: u32,
    pub grids: Grids<T>,
    pub heavy: HeavyTiles,
    pub fixed: FixedPoint,
    pub polynomials: Polynomials<T>,
}

/// Finds the scale of each vector's fixed-point grid.
#[repr(C)]
pub struct ScaleArgs<T> {
    pub values: Global<[T; 2]>,
    /// `[vector][warp]`.
    pub partial_norms: Global<f64>,
    pub root_scales: Global<f64>,
    /// With weights, the values are read through the sorted points.
    pub weights: Multipliers<T>,
    pub points: Global<u8>,
    pub point_count: u32,
    pub dim: u32,
    /// Per vector; at most [`NORM_WARPS`].
    pub warps: u32,
}
