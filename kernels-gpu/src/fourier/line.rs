//! Both sides, in global memory, of the line that a thread has in the first and the last stage of a pass.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::FftArgs;
use rustnufft_shared::float::Float;

use crate::complex::scale;
use crate::intrinsics::{global, opaque};

/// `bin` gives the place in the line of each of a butterfly's `R` elements.
pub trait Line<T> {
    fn new(args: &FftArgs<T>, index: u32) -> Self;

    fn load_cells<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R];

    fn store_cells(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32, values: &[[T; 2]]);

    fn load_modes<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R];

    fn store_modes<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32, values: [[T; 2]; R]);
}

/// A line's place along the two other axes, the faster first, and its grid.
#[inline(always)]
pub fn locate<T>(args: &FftArgs<T>, index: u32) -> ([u32; 2], u32) {
    let (fast, rest) = (index % args.across[0], index / args.across[0]);
    ([fast, rest % args.across[1]], rest / args.across[1])
}

#[inline(always)]
pub fn offset(strides: [u64; 2], [fast, slow]: [u32; 2]) -> usize {
    fast as usize * strides[0] as usize + slow as usize * strides[1] as usize
}

#[inline(always)]
pub fn cells<T>(args: &FftArgs<T>, grid: u32, place: [u32; 2]) -> Global<[T; 2]> {
    args.grids.at(grid as usize * args.cells_per_grid as usize + offset(args.grid_strides.across, place))
}

/// Element `index` of a line whose elements are `stride_bytes` apart.
#[inline(always)]
pub fn along<V>(line: Global<V>, index: u32, stride_bytes: u32) -> Global<V> {
    line.cast::<u8>().at(opaque(index) as usize * opaque(stride_bytes) as usize).cast()
}

/// The values times their bins' deconvolution factors.
#[inline(always)]
pub fn correct<T: Float, const R: usize>(
    args: &FftArgs<T>,
    bin: impl Fn(usize) -> u32,
    mut values: [[T; 2]; R],
) -> [[T; 2]; R] {
    for (element, value) in values.iter_mut().enumerate() {
        *value = scale(*value, global::load_constant(args.corrections.at(bin(element) as usize)));
    }
    values
}
