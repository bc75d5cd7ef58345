//! One pass of the pruned FFT, with the padding or cropping and the deconvolution folded in.
//!
//! A block transforms a few whole lines by decimation in frequency. The first stage reads straight
//! from global memory and the last writes straight to it; those between work in place in shared
//! memory. On the modes' side only the modes' bins are touched, packed at the start of the line.

use rustnufft_shared::device::fourier::{FftArgs, fft_block};
use rustnufft_shared::device::{Global, Multipliers};
use rustnufft_shared::float::Float;

use crate::butterfly::butterfly;
use crate::complex::{multiply, scale};
use crate::intrinsics::{Shared, global, opaque, shared, thread};
use crate::modes::Modes;

kernels! {
    "fft_to_modes_f32"(FftArgs<f32>) => pass::<f32, true>, fft_block(4), 1;
    "fft_to_modes_f64"(FftArgs<f64>) => pass::<f64, true>, fft_block(8), 1;
    "fft_to_grid_f32"(FftArgs<f32>) => pass::<f32, false>, fft_block(4), 1;
    "fft_to_grid_f64"(FftArgs<f64>) => pass::<f64, false>, fft_block(8), 1;
}

struct Stage<T> {
    is_first: bool,
    is_last: bool,
    butterflies: u32,
    /// Between a butterfly's elements in shared memory.
    pitch: u32,
    positions: Global<u32>,
    twiddles: Global<[T; 2]>,
}

/// The line that a thread works on during one stage.
struct Line<T> {
    cells: Global<[T; 2]>,
    modes: Modes<T>,
    scratch: Shared<[T; 2]>,
}

#[inline(always)]
fn pass<T: Float, const TO_MODES: bool>(args: &FftArgs<T>) {
    let mut stage = Stage {
        is_first: true,
        is_last: false,
        butterflies: 0,
        pitch: 0,
        positions: args.positions,
        twiddles: args.twiddles,
    };
    let (mut radices, mut span) = (args.radices, args.axis.grid);
    let threads_per_line = thread::block_dim_x() >> args.lines_per_block_log2;
    loop {
        let radix = (radices & 0xff) as u32;
        radices >>= 8;
        stage.is_last = radices == 0;
        let touches_memory = stage.is_first || stage.is_last;
        // Neighbouring lanes take whatever is contiguous in global memory.
        let (in_block, first) = if touches_memory && args.grid_strides.along == 1 {
            (thread::thread_idx_x() / threads_per_line, thread::thread_idx_x() % threads_per_line)
        } else {
            (
                thread::thread_idx_x() & ((1 << args.lines_per_block_log2) - 1),
                thread::thread_idx_x() >> args.lines_per_block_log2,
            )
        };
        let index = (thread::block_idx_x() << args.lines_per_block_log2) + in_block;
        span /= radix;
        stage.butterflies = args.axis.grid / radix;
        stage.pitch = if stage.is_first { args.first_pitch } else { span };
        if index < args.line_count {
            let line = Line::new(args, if touches_memory { Some(index) } else { None }, in_block);
            macro_rules! run {
                ($($radix:literal)*) => {
                    match radix {
                        $($radix => run_stage::<T, TO_MODES, $radix>(args, &stage, &line, first, threads_per_line),)*
                        _ => {}
                    }
                };
            }
            run!(2 3 4 5 6 8 10 12 16);
        }
        if stage.is_last {
            return;
        }
        stage.is_first = false;
        stage.positions = stage.positions.at(stage.butterflies as usize);
        stage.twiddles = stage.twiddles.at((args.axis.grid - stage.butterflies) as usize);
        thread::sync_threads();
    }
}

impl<T: Float> Line<T> {
    #[inline(always)]
    fn new(args: &FftArgs<T>, index: Option<u32>, in_block: u32) -> Self {
        let modes = Modes {
            modes: Global::NULL,
            weights: Multipliers { data: Global::NULL, parts: 0 },
            summed: false,
        };
        let mut line =
            Self { cells: Global::NULL, modes, scratch: shared::base().at(in_block * args.line_pitch) };
        if let Some(index) = index {
            let (fast, rest) = ((index % args.across[0]) as usize, index / args.across[0]);
            let (slow, grid) = ((rest % args.across[1]) as usize, rest / args.across[1]);
            let start = |strides: [u64; 2]| fast * strides[0] as usize + slow * strides[1] as usize;
            line.cells =
                args.grids.at(grid as usize * args.cells_per_grid as usize + start(args.grid_strides.across));
            line.modes.modes = line.cells;
            if !args.array.modes.is_null() {
                line.modes = Modes::of_grid(&args.array, grid, start(args.mode_strides.across));
            }
        }
        line
    }
}

#[inline(always)]
fn run_stage<T: Float, const TO_MODES: bool, const R: usize>(
    args: &FftArgs<T>,
    stage: &Stage<T>,
    line: &Line<T>,
    first: u32,
    step: u32,
) {
    // Conjugating on the way in and out turns the butterflies' negative exponent into a positive one.
    let flip = if args.positive_exponent != 0 { -T::ONE } else { T::ONE };
    let mut index = first;
    while index < stage.butterflies {
        let (butterflies, pitch) = (opaque(stage.butterflies), opaque(stage.pitch));
        let position =
            if stage.is_first { index } else { global::load_constant(stage.positions.at(index as usize)) };
        let scratch = |element: usize| line.scratch.at(position + element as u32 * pitch);
        let bin = |element: usize| index + element as u32 * butterflies;
        let cell = |element: usize| line.cells.at(bin(element) as usize * args.grid_strides.along as usize);

        let mut values = [[T::ZERO; 2]; R];
        if !stage.is_first {
            for (element, value) in values.iter_mut().enumerate() {
                *value = shared::load(scratch(element));
            }
        } else {
            if TO_MODES {
                for (element, value) in values.iter_mut().enumerate() {
                    *value = global::load(cell(element));
                }
            } else {
                values = load_modes(args, &line.modes, bin);
            }
            for value in &mut values {
                value[1] = value[1] * flip;
            }
        }

        values = butterfly(values);

        if !stage.is_last {
            shared::store(scratch(0), values[0]);
            for (element, &value) in values[1..].iter().enumerate() {
                shared::store(
                    scratch(element + 1),
                    multiply(value, global::load_constant(stage.twiddles.at(bin(element) as usize))),
                );
            }
        } else {
            for value in &mut values {
                value[1] = value[1] * flip;
            }
            if TO_MODES {
                store_modes(args, &line.modes, bin, values);
            } else {
                for (element, &value) in values.iter().enumerate() {
                    global::store(cell(element), value);
                }
            }
        }
        index += step;
    }
}

#[inline(always)]
fn load_modes<T: Float, const R: usize>(
    args: &FftArgs<T>,
    modes: &Modes<T>,
    bin: impl Fn(usize) -> u32,
) -> [[T; 2]; R] {
    let (mut values, mut corrections) = ([[T::ZERO; 2]; R], [T::ZERO; R]);
    // All loads go out before the first use of any.
    for element in 0..R {
        if let Some(place) = args.axis.place(bin(element)) {
            values[element] = global::load(modes.modes.at(place as usize * args.mode_strides.along as usize));
            corrections[element] = global::load_constant(args.corrections.at(place as usize));
        }
    }
    for element in 0..R {
        values[element] = scale(values[element], corrections[element]);
    }
    if modes.is_weighted() {
        for (element, value) in values.iter_mut().enumerate() {
            let place = args.axis.place(bin(element)).unwrap_or(0);
            *value = multiply(*value, modes.weight(place as usize * args.mode_strides.along as usize));
        }
    }
    values
}

#[inline(always)]
fn store_modes<T: Float, const R: usize>(
    args: &FftArgs<T>,
    modes: &Modes<T>,
    bin: impl Fn(usize) -> u32,
    mut values: [[T; 2]; R],
) {
    let mode = |place: u32| place as usize * args.mode_strides.along as usize;
    for (element, value) in values.iter_mut().enumerate() {
        *value = scale(
            *value,
            global::load_constant(args.corrections.at(args.axis.place(bin(element)).unwrap_or(0) as usize)),
        );
    }
    if modes.is_weighted() {
        for (element, &value) in values.iter().enumerate() {
            if let Some(place) = args.axis.place(bin(element)) {
                modes.store_weighted(mode(place), value, modes.weight(mode(place)));
            }
        }
    } else {
        for (element, &value) in values.iter().enumerate() {
            if let Some(place) = args.axis.place(bin(element)) {
                global::store(modes.modes.at(mode(place)), value);
            }
        }
    }
}
