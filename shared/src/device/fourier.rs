//! Arguments of the kernels that go between the modes and the fine grid.

use super::gridding::FixedPoint;
use super::{Global, Numbers};
use crate::index::{Divisor, ModeAxis};
use crate::roots::Roots;
use crate::symmetry::Slab;

/// The radices of the kernels that take any number of stages.
pub const RADICES: [usize; 9] = [16, 12, 10, 8, 6, 5, 4, 3, 2];
/// The most factors that a long axis is split into.
pub const MAX_FACTORS: usize = 4;

/// See [`DeconvolveArgs::strip`].
pub const STRIP_ROWS: u32 = 8;

/// The radices of the kernels that take just two stages, as far as their values fit a thread's registers.
pub const fn large_radices(real_bytes: usize) -> &'static [usize] {
    if real_bytes == 8 { &[16, 18, 20, 24, 25] } else { &[16, 18, 20, 24, 25, 30, 32] }
}

/// The largest of them in the second stage, which also holds its outputs' addresses and factors.
pub const fn largest_second_radix(real_bytes: usize) -> usize {
    if real_bytes == 8 { 20 } else { 32 }
}

/// The most threads in a block of the FFT, which leaves each of them enough registers.
pub const fn fft_block(real_bytes: usize, has_large_radices: bool) -> usize {
    match (real_bytes, has_large_radices) {
        (8, _) => 384,
        (_, true) => 512,
        (_, false) => 640,
    }
}

/// The user's modes, and which of them go with which of the grids in flight.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ModeArray<T> {
    /// `[vector / maps][set][mode]`, from the first vector in flight on.
    pub modes: Numbers<T>,
    /// `[map][mode]`, or for stacked maps `[map][set][mode]`.
    pub weights: Numbers<T>,
    pub modes_per_set: u64,
    pub sets: Divisor,
    pub maps: Divisor,
    /// The map of the first vector in flight.
    pub first_map: u32,
    pub has_stacked_maps: u32,
}

/// Strides of the lines that one pass reads or writes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LineStrides {
    /// In complex numbers, of the two axes that the pass does not transform, the faster first.
    pub across: [u64; 2],
    /// In a pruned FFT a plane's bytes fit, since its lines fit shared memory. Elsewhere it saturates.
    pub along_bytes: u32,
}

/// One pass of an FFT: whole lines along one axis, with only the modes' bins on one side.
#[repr(C)]
pub struct FftArgs<T> {
    pub grids: Global<[T; 2]>,
    /// For the kernel that reads a deterministic spreading's sums in place of the grids, along x.
    pub fixed: FixedPoint<T>,
    pub cells_per_grid: u64,
    pub grid_strides: LineStrides,
    /// The user's modes, or null in a pass whose modes' side is the start of each line of the grid.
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
    /// The deconvolution's factor for each bin, with zeros in the padding.
    pub corrections: Global<T>,
    /// For the kernels of a long axis: the twiddle factors between this factor and the later ones. A line's distance
    /// from the start of its array, over `axis_stride`, is its place among the later factors.
    pub roots: Roots<T>,
    pub axis_stride: Divisor,
    /// Stage by stage, for each butterfly: its column of the twiddles in the high half, and in the low half where its
    /// first element lies in a line in shared memory.
    pub positions: Global<u32>,
    /// The twiddle factors, stage by stage: `[output][column]`, from the second output on.
    pub twiddles: Global<[T; 2]>,
    /// A byte for each stage, the first lowest.
    pub radices: u64,
    /// The distance between the first stage's outputs in shared memory.
    pub first_pitch: u32,
    pub line_pitch: u32,
    /// Lines along each of the two other axes.
    pub across: [u32; 2],
    pub line_count: u32,
    pub lines_per_block_log2: u32,
    pub positive_exponent: u32,
}

/// Transforms each row, multiplies it by a spectrum and transforms it back, in one pass.
#[repr(C)]
pub struct ConvolveArgs<T> {
    /// The pass along x to the grids.
    pub pass: FftArgs<T>,
    /// `[set][cell]`.
    pub spectrum: Global<T>,
    pub grid_count: u32,
}

/// Where the FFT of a long axis leaves each bin: at the place whose digits, in the axis's factors, are the bin's
/// in reverse.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DigitReversal {
    /// All but the last factor, and then ones.
    factors: [Divisor; MAX_FACTORS - 1],
    /// For each factor, the product of the later factors.
    strides: [u32; MAX_FACTORS - 1],
}

impl DigitReversal {
    pub const NONE: Self = Self { factors: [Divisor::ONE; MAX_FACTORS - 1], strides: [0; MAX_FACTORS - 1] };

    pub fn new(factors: &[usize]) -> Self {
        let mut reversal = Self::NONE;
        for later in 1..factors.len() {
            reversal.factors[later - 1] = Divisor::new(factors[later - 1] as u32);
            reversal.strides[later - 1] = factors[later..].iter().product::<usize>() as u32;
        }
        reversal
    }

    #[inline(always)]
    pub fn place(&self, mut bin: u32) -> u32 {
        let mut place = 0;
        if self.factors[0].value > 1 {
            for number in 0..MAX_FACTORS - 1 {
                let (rest, digit) = self.factors[number].divide_small(bin);
                place += digit * self.strides[number];
                bin = rest;
            }
        }
        place + bin
    }

    /// How far apart the bins are that lie side by side.
    pub fn neighbours(&self) -> u32 {
        self.factors.iter().map(|factor| factor.value).product()
    }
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
    /// By the frequency's magnitude, and null for an absent axis. All are null if a pruned FFT has corrected the modes,
    /// and left them at the start of each axis.
    pub corrections: [Global<T>; 3],
    /// One if the modes are real and their bins are [packed](crate::symmetry), and else zero.
    pub packed: u32,
    /// The order of the bins along each axis.
    pub orders: [DigitReversal; 3],
    /// Threads take the elements of each strip of this many, in [`STRIP_ROWS`] rows, column by column. With the fastest
    /// axis in reversed digits, a warp then reaches runs of both the modes and the cells. One keeps them in order.
    pub strip: Divisor,
    /// The shape of each array whose elements the threads have.
    pub shape: [Divisor; 3],
}

/// Goes between the FFT of a packed array and that of the real one, a thread for each pair of opposite bins.
#[repr(C)]
pub struct PairArgs<T> {
    pub arrays: DeconvolveArgs<T>,
    /// The bins of the packed array's FFT that the grids hold, in the FFT's order.
    pub stored: [ModeAxis; 3],
    /// The slab that holds the grid of real modes.
    pub slab: Slab,
    /// From one plane's root of unity to the next, in the FFT that gives the real array's spectrum.
    pub turns: f64,
}
