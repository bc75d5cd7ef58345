//! Pads the modes into the fine grid's spectrum, or crops them out, around an FFT that is not pruned.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::fourier::DeconvolveArgs;
use rustnufft_shared::float::Float;

use crate::complex::{add, conjugate, multiply, scale, weigh};
use crate::fourier::modes::Modes;
use crate::intrinsics::global;
use crate::lanes::thread_in_launch;

kernels! {
    "deconvolve_pad_f32"(DeconvolveArgs<f32>) => pad, BLOCK, 1;
    "deconvolve_pad_f64"(DeconvolveArgs<f64>) => pad, BLOCK, 1;
    "deconvolve_crop_f32"(DeconvolveArgs<f32>) => crop, BLOCK, 1;
    "deconvolve_crop_f64"(DeconvolveArgs<f64>) => crop, BLOCK, 1;
}

/// This thread's place along x, y and z in arrays of this shape, and which array it is in.
#[inline(always)]
fn unravel(shape: [u32; 3]) -> ([u32; 3], usize) {
    let (mut place, mut rest) = ([0; 3], thread_in_launch());
    for axis in 0..3 {
        if shape[axis] > 1 {
            (place[axis], rest) = ((rest % shape[axis] as usize) as u32, rest / shape[axis] as usize);
        }
    }
    (place, rest)
}

#[inline(always)]
fn ravel(place: [u32; 3], shape: [u32; 3], array: usize) -> usize {
    ((array * shape[2] as usize + place[2] as usize) * shape[1] as usize + place[1] as usize)
        * shape[0] as usize
        + place[0] as usize
}

#[inline(always)]
fn shapes<T>(args: &DeconvolveArgs<T>) -> ([u32; 3], [u32; 3]) {
    let [x, y, z] = args.axes;
    ([x.modes, y.modes, z.modes], [x.grid, y.grid, z.grid])
}

#[inline(always)]
fn correction<T: Float>(args: &DeconvolveArgs<T>, place: [u32; 3]) -> T {
    let along = |axis: usize| global::load_constant(args.corrections[axis].at(place[axis] as usize));
    along(0) * along(1) * along(2)
}

#[inline(always)]
fn pad<T: Float>(args: &DeconvolveArgs<T>) {
    let (mode_shape, grid_shape) = shapes(args);
    let (bin, grid) = unravel(grid_shape);
    if grid as u64 >= args.grid_count {
        return;
    }
    let mut value = [T::ZERO; 2];
    if let (Some(x), Some(y), Some(z)) =
        (args.axes[0].place(bin[0]), args.axes[1].place(bin[1]), args.axes[2].place(bin[2]))
    {
        let mode = Modes::of_grid(&args.array, grid as u32, ravel([x, y, z], mode_shape, 0));
        value = scale(global::load_constant(mode.modes), correction(args, [x, y, z]));
        if mode.is_weighted() {
            value = multiply(value, mode.weight(0));
        }
    }
    global::store(args.grids.at(thread_in_launch()), value);
}

/// A thread has one mode of the output, and adds up its maps in order, so any chunking gives the same bits.
#[inline(always)]
fn crop<T: Float>(args: &DeconvolveArgs<T>) {
    let ((mode_shape, grid_shape), array) = (shapes(args), &args.array);
    let (place, output) = unravel(mode_shape);
    let (sum_index, set) = (output as u32 / array.sets, output as u32 % array.sets);
    // Counted from the first map of the first sum.
    let first = (sum_index * array.maps).max(array.first_map);
    let end = ((sum_index + 1) * array.maps).min(array.first_map + args.grid_count as u32 / array.sets);
    if first >= end {
        return;
    }
    let (bin, correction) = if args.corrections[0].is_null() {
        (place, T::ONE)
    } else {
        (core::array::from_fn(|axis| args.axes[axis].bin(place[axis])), correction(args, place))
    };
    let grid = |vector: u32| (vector - array.first_map) * array.sets + set;
    let modes = |vector: u32| Modes::of_grid(array, grid(vector), ravel(place, mode_shape, 0));
    let term = |vector: u32| {
        let cell = global::load_constant(args.grids.at(ravel(bin, grid_shape, grid(vector) as usize)));
        let modes = modes(vector);
        weigh(&modes.weights, scale(cell, correction), conjugate(modes.weight(0)))
    };
    let at = modes(first).modes;
    let mut sum = if first % array.maps == 0 { term(first) } else { add(global::load(at), term(first)) };
    for vector in first + 1..end {
        sum = add(sum, term(vector));
    }
    global::store(at, sum);
}
