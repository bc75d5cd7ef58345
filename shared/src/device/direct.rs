//! Arguments of the kernels that sum tiny problems directly.

use super::fourier::ModeArray;
use super::sort::CoordinateAxis;
use super::{Global, Numbers};
use crate::index::ModeAxis;

/// Modes along x that share one sine and cosine.
pub const RUN: usize = 8;
pub const DIRECT_BLOCK: usize = 128;
/// The grid that coordinates are folded onto, whose cells are a turn's leading bits.
pub const TURN_CELLS_LOG2: u32 = 30;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct DirectPoint {
    /// Along x, y and z, in units of 2⁻⁶⁴ turns, with the plan's sign, so that phases wrap exactly.
    pub turns: [u64; 3],
    pub set: u64,
    /// The wave's factor from one mode of a run to the next.
    pub step: [f64; 2],
}

#[repr(C)]
pub struct PrepareArgs {
    /// Along x, y and z; those that the dimension lacks are not read.
    pub axes: [CoordinateAxis; 3],
    pub doubles_per_coordinate: u32,
    pub dim: u32,
    pub point_count: u32,
    pub positive_exponent: u32,
    pub sets: u32,
    pub runs_per_row: u32,
    pub set_bounds: Global<u32>,
    pub points: Global<DirectPoint>,
    /// Raised to the complement of `4 * index + axis` for a coordinate that is not finite.
    pub first_bad: Global<u64>,
}

#[repr(C)]
pub struct DirectArgs<T> {
    pub points: Global<DirectPoint>,
    pub set_bounds: Global<u32>,
    pub point_weights: Numbers<T>,
    pub values: Numbers<T>,
    pub array: ModeArray<T>,
    /// The modes along x, y and z.
    pub axes: [ModeAxis; 3],
    pub point_count: u32,
}
