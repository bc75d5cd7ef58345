//! Arguments of the kernels that go between the modes and the fine grid.

use super::gridding::FixedPoint;
use super::{Global, Numbers};
use crate::index::ModeAxis;
use crate::symmetry::Slab;

pub const RADICES: [usize; 9] = [16, 12, 10, 8, 6, 5, 4, 3, 2];

/// The most threads in a block of the FFT.
pub const fn fft_block(real_bytes: usize) -> usize {
    if real_bytes == 8 { 384 } else { 640 }
}

/// The user's modes, and which of them go with which of the grids in flight.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ModeArray<T> {
    /// `[vector / maps][set][mode]`, from the first vector in flight on.
    pub modes: Numbers<T>,
    /// `[map][mode]`.
    pub weights: Numbers<T>,
    pub modes_per_set: u64,
    pub sets: u32,
    pub maps: u32,
    /// The map of the first vector in flight.
    pub first_map: u32,
}

/// Strides of the lines that one pass reads or writes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LineStrides {
    /// In complex numbers, of the two axes that the pass does not transform, the faster first.
    pub across: [u64; 2],
    /// A plane's bytes fit, since its lines fit shared memory.
    pub along_bytes: u32,
}

/// One pass of the pruned FFT: whole lines along one axis, with only the modes' bins on one side.
#[repr(C)]
pub struct FftArgs<T> {
    pub grids: Global<[T; 2]>,
    /// For the kernel that reads a deterministic spreading's sums in place of the grids, along x.
    pub fixed: FixedPoint<T>,
    pub cells_per_grid: u64,
    pub grid_strides: LineStrides,
    /// Null unless the modes' side is the user's array. Otherwise it is the start of each line of the grid.
    pub array: ModeArray<T>,
    pub mode_strides: LineStrides,
    pub axis: ModeAxis,
    /// For the kernels of real modes: the cells of a line that are stored.
    pub cells: ModeAxis,
    /// For their pass along x of several, the planes; it also reaches each line's mirror image. Otherwise it has none.
    pub slab: Slab,
    /// For the kernels of packed grids: along x and y, the bins that the grids hold, and the user's modes.
    pub bands: [ModeAxis; 2],
    pub modes: [ModeAxis; 2],
    /// By bin, with zeros in the padding.
    pub corrections: Global<T>,
    /// Stage by stage: where each butterfly's first element lies in a line in shared memory.
    pub positions: Global<u32>,
    /// Stage by stage, `[output][butterfly]`.
    pub twiddles: Global<[T; 2]>,
    /// A byte for each stage, the first lowest.
    pub radices: u64,
    /// Between the first stage's outputs in shared memory.
    pub first_pitch: u32,
    pub line_pitch: u32,
    /// Lines along each of the two other axes.
    pub across: [u32; 2],
    pub line_count: u32,
    pub lines_per_block_log2: u32,
    pub positive_exponent: u32,
}

/// Pads the modes into whole grids, or crops them out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DeconvolveArgs<T> {
    pub grids: Global<[T; 2]>,
    pub grid_count: u64,
    pub cells_per_grid: u64,
    pub array: ModeArray<T>,
    /// The slowest is last.
    pub axes: [ModeAxis; 3],
    /// By the frequency's magnitude. Null if a pruned FFT has corrected the modes, and left them at the start of each axis.
    pub corrections: [Global<T>; 3],
    /// One if the modes are real and their bins are [packed](crate::symmetry), and else zero.
    pub packed: u32,
}

/// Goes between the FFT of a packed array and that of the real one, a thread for each pair of opposite bins.
#[repr(C)]
pub struct PairArgs<T> {
    pub arrays: DeconvolveArgs<T>,
    /// The bins of the packed array's FFT that the grids hold, in the FFT's order.
    pub stored: [ModeAxis; 3],
    /// For real modes.
    pub slab: Slab,
    /// From one plane's root of unity to the next, in the FFT that gives the real array's spectrum.
    pub turns: f64,
}
