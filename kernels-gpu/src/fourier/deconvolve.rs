//! Pads the modes into the fine grid's spectrum, or crops them out, around an FFT that is not pruned.

use rustnufft_shared::device::fourier::{DeconvolveArgs, DigitReversal, STRIP_ROWS};
use rustnufft_shared::device::{BLOCK, Global};
use rustnufft_shared::float::Float;
use rustnufft_shared::index::{Divisor, ModeAxis};

use crate::complex::scale;
use crate::fourier::modes::{Modes, Summands};
use crate::intrinsics::global;
use crate::lanes::thread_in_launch;

kernels! {
    "deconvolve_pad_f32"(DeconvolveArgs<f32>) => pad, BLOCK, 1;
    "deconvolve_pad_f64"(DeconvolveArgs<f64>) => pad, BLOCK, 1;
    "deconvolve_crop_f32"(DeconvolveArgs<f32>) => crop, BLOCK, 1;
    "deconvolve_crop_f64"(DeconvolveArgs<f64>) => crop, BLOCK, 1;
}

/// Calls `work` on the arguments. For one axis it gets a copy in which the absent axes are constants, since the index
/// arithmetic bounds these kernels, and long axes are mostly alone.
#[inline(always)]
pub fn specialised<T: Float>(args: &DeconvolveArgs<T>, work: impl Fn(&DeconvolveArgs<T>, bool)) {
    if args.axes[0].grid > 1 || args.axes[1].grid > 1 {
        return work(args, false);
    }
    let one_axis = DeconvolveArgs {
        axes: [ModeAxis::ABSENT, ModeAxis::ABSENT, args.axes[2]],
        corrections: [Global::NULL, Global::NULL, args.corrections[2]],
        orders: [DigitReversal::NONE, DigitReversal::NONE, args.orders[2]],
        shape: [Divisor::ONE, Divisor::ONE, args.shape[2]],
        ..*args
    };
    work(&one_axis, true)
}

/// This thread's place along x, y and z, and which array it is in.
#[inline(always)]
pub fn unravel<T>(args: &DeconvolveArgs<T>) -> ([u32; 3], usize) {
    let mut place = [0; 3];
    let mut rest = thread_in_launch();
    if args.strip.value > 1 {
        let in_strip = args.strip.divide_long(rest).1;
        let columns = args.strip.value / STRIP_ROWS;
        rest = rest - in_strip as usize + (in_strip % STRIP_ROWS * columns + in_strip / STRIP_ROWS) as usize;
    }
    for (place, len) in place.iter_mut().zip(&args.shape) {
        (rest, *place) = len.divide_long(rest);
    }
    (place, rest)
}

#[inline(always)]
pub fn ravel(place: [u32; 3], shape: [u32; 3]) -> usize {
    (place[2] as usize * shape[1] as usize + place[1] as usize) * shape[0] as usize + place[0] as usize
}

#[inline(always)]
pub fn cell<T>(args: &DeconvolveArgs<T>, grid: usize, bin: [u32; 3]) -> Global<[T; 2]> {
    let place = [args.orders[0].place(bin[0]), args.orders[1].place(bin[1]), args.orders[2].place(bin[2])];
    args.grids.at(grid * args.cells_per_grid as usize + ravel(place, args.axes.map(|axis| axis.grid)))
}

#[inline(always)]
pub fn correction<T: Float>(args: &DeconvolveArgs<T>, frequency: [i32; 3]) -> T {
    let along = |axis: usize| match args.corrections[axis] {
        table if table.is_null() => T::ONE,
        table => global::load_constant(table.at(frequency[axis].unsigned_abs() as usize)),
    };
    along(0) * along(1) * along(2)
}

#[inline(always)]
fn frequency<T>(args: &DeconvolveArgs<T>, place: [u32; 3]) -> [i32; 3] {
    core::array::from_fn(|axis| args.axes[axis].frequency(place[axis]))
}

#[inline(always)]
fn pad<T: Float>(args: &DeconvolveArgs<T>) {
    specialised(
        args,
        #[inline(always)]
        |args, _| pad_cell(args),
    )
}

#[inline(always)]
fn crop<T: Float>(args: &DeconvolveArgs<T>) {
    specialised(
        args,
        #[inline(always)]
        |args, _| crop_mode(args),
    )
}

#[inline(always)]
fn pad_cell<T: Float>(args: &DeconvolveArgs<T>) {
    let [x, y, z] = args.axes;
    let (bin, grid) = unravel(args);
    if grid as u64 >= args.grid_count {
        return;
    }
    let in_plane = |plane: u32| match (x.place(bin[0]), y.place(bin[1]), z.place(plane)) {
        (Some(x), Some(y), Some(z)) => {
            let mode = ravel([x, y, z], args.axes.map(|axis| axis.modes));
            scale(
                Modes::of_grid(&args.array, grid as u32, mode).weighted(),
                correction(args, frequency(args, [x, y, z])),
            )
        }
        _ => [T::ZERO; 2],
    };
    let mut value = in_plane(bin[2] << args.packed);
    if args.packed != 0 {
        value[1] = in_plane(2 * bin[2] + 1)[0];
    }
    global::store(cell(args, grid, bin), value);
}

#[inline(always)]
fn crop_mode<T: Float>(args: &DeconvolveArgs<T>) {
    let shape = args.axes.map(|axis| axis.modes);
    let (place, output) = unravel(args);
    let Some(summands) = Summands::new(&args.array, args.grid_count, output) else { return };
    let ([x, y, z], correction) = if args.corrections[2].is_null() {
        (place, T::ONE)
    } else {
        (
            core::array::from_fn(|axis| args.axes[axis].bin(place[axis])),
            correction(args, frequency(args, place)),
        )
    };
    summands.write(
        [Some(ravel(place, shape))],
        #[inline(always)]
        |grid| {
            let [re, im] = global::load_constant(cell(args, grid as usize, [x, y, z >> args.packed]));
            [scale([if z & args.packed == 0 { re } else { im }, im], correction)]
        },
    );
}
