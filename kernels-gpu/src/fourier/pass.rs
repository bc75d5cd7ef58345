//! One pass of the pruned FFT, with the padding or cropping and the deconvolution folded in.
//!
//! A block transforms a few whole lines by decimation in frequency. The first stage reads straight
//! from global memory and the last writes straight to it; those between work in place in shared
//! memory. On the modes' side only the modes' bins are touched, packed at the start of the line.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{FftArgs, fft_block};
use rustnufft_shared::float::Float;

use crate::complex::{conjugate, multiply};
use crate::fourier::butterfly::butterfly;
use crate::fourier::line::{Line, corrections};
use crate::fourier::packed_line::PackedLine;
use crate::fourier::whole_line::WholeLine;
use crate::intrinsics::{Shared, global, opaque, shared, thread};
use crate::walk::fixed_point;

macro_rules! passes {
    ($($name:literal => $lines:ty, $to_modes:literal, $from_fixed:literal;)*) => {$(
        const _: () = {
            type Lines<T> = $lines;
            kernels! {
                $name + "_f32"(FftArgs<f32>) => pass::<f32, Lines<f32>, $to_modes, $from_fixed>, fft_block(4), 1;
                $name + "_f64"(FftArgs<f64>) => pass::<f64, Lines<f64>, $to_modes, $from_fixed>, fft_block(8), 1;
            }
        };
    )*};
}

passes! {
    "fft_to_modes" => WholeLine<T, false>, true, false;
    "fft_to_grid" => WholeLine<T, false>, false, false;
    "fft_from_fixed" => WholeLine<T, false>, true, true;
    "fft_to_real_modes" => WholeLine<T, true>, true, false;
    "fft_from_real_modes" => WholeLine<T, true>, false, false;
    "fft_from_packed" => PackedLine<T, true>, true, false;
    "fft_to_packed" => PackedLine<T, false>, false, false;
}

struct Stage<T> {
    reads_global: bool,
    is_last: bool,
    butterflies: u32,
    /// Between a butterfly's elements in shared memory.
    pitch: u32,
    positions: Global<u32>,
    twiddles: Global<[T; 2]>,
    /// This thread's line in shared memory.
    scratch: Shared<[T; 2]>,
}

#[inline(always)]
fn pass<T: Float, L: Line<T>, const TO_MODES: bool, const FROM_FIXED: bool>(args: &FftArgs<T>) {
    let (own, lines_log2) = (thread::thread_idx_x(), args.lines_per_block_log2);
    let threads_per_line = thread::block_dim_x() >> lines_log2;
    // A thread's line in the block, and its first butterfly there. Neighbouring lanes take
    // neighbouring lines, except where the lines themselves are contiguous in global memory.
    let in_scratch = (own & ((1 << lines_log2) - 1), own >> lines_log2);
    let contiguous = args.grid_strides.along_bytes as usize == size_of::<[T; 2]>();
    let in_memory = if contiguous { (own / threads_per_line, own % threads_per_line) } else { in_scratch };
    let first_line = thread::block_idx_x() << lines_log2;
    if FROM_FIXED && first_line + in_memory.0 < args.line_count {
        let scratch = shared::base().at(in_memory.0 * args.line_pitch);
        preload(args, first_line + in_memory.0, scratch, in_memory.1, threads_per_line);
    }
    let line = L::new(args, first_line + in_memory.0);

    let (mut radices, mut span) = (args.radices, args.axis.grid);
    let (mut positions, mut twiddles) = (args.positions, args.twiddles);
    loop {
        let (radix, is_first, is_last) = ((radices & 0xff) as u32, span == args.axis.grid, radices >> 8 == 0);
        let (in_block, first) = if is_first || is_last { in_memory } else { in_scratch };
        macro_rules! run {
            ($($radix:literal)*) => {
                match radix {
                    $($radix => {
                        span /= $radix;
                        let (butterflies, pitch) = (args.axis.grid / $radix, if is_first { args.first_pitch } else { span });
                        let scratch = shared::base().at(in_block * args.line_pitch);
                        let stage = Stage { reads_global: is_first && !FROM_FIXED, is_last, butterflies, pitch, positions, twiddles, scratch };
                        if first_line + in_block < args.line_count {
                            run_stage::<T, TO_MODES, $radix>(args, &stage, &line, first, threads_per_line);
                        }
                        butterflies
                    })*
                    _ => 0,
                }
            };
        }
        let butterflies = run!(2 3 4 5 6 8 10 12 16);
        if is_last {
            return;
        }
        radices >>= 8;
        (positions, twiddles) =
            (positions.at(butterflies as usize), twiddles.at((args.axis.grid - butterflies) as usize));
        thread::sync_threads();
    }
}

/// Converts a thread's inputs to the first stage along x from fixed point, and leaves them where its
/// results will go. The stage itself has no registers to spare for that.
#[inline(always)]
fn preload<T: Float>(args: &FftArgs<T>, line: u32, scratch: Shared<[T; 2]>, first: u32, step: u32) {
    const IN_FLIGHT: usize = 8;
    let (radix, start) = ((args.radices & 0xff) as u32, line as usize * args.axis.grid as usize);
    let butterflies = args.axis.grid / radix;
    let root_unit =
        fixed_point::root_unit(&args.fixed, line / (args.across[0] * args.across[1]) / args.array.sets);
    for index in (first..butterflies).step_by(step as usize) {
        for lowest in (0..radix).step_by(IN_FLIGHT) {
            let element = |turn: usize| (lowest + turn as u32).min(radix - 1);
            let bin = |turn: usize| index + element(turn) * butterflies;
            for (turn, &sum) in
                fixed_point::load::<T, IN_FLIGHT>(&args.fixed, root_unit, start, bin).iter().enumerate()
            {
                let sum = if args.positive_exponent != 0 { conjugate(sum) } else { sum };
                shared::store(scratch.at(index + element(turn) * args.first_pitch), sum);
            }
        }
    }
}

#[inline(always)]
fn run_stage<T: Float, const TO_MODES: bool, const R: usize>(
    args: &FftArgs<T>,
    stage: &Stage<T>,
    line: &impl Line<T>,
    first: u32,
    step: u32,
) {
    // Conjugating on the way in and out turns the butterflies' negative exponent into a positive one.
    let flip = |values: &mut [[T; 2]; R]| {
        for value in values {
            value[1] = value[1] * if args.positive_exponent != 0 { -T::ONE } else { T::ONE };
        }
    };
    let position =
        |index: u32| global::load_constant(stage.positions.at(index.min(stage.butterflies - 1) as usize));
    let (mut index, mut next_position) = (first, position(first));
    while index < stage.butterflies {
        let (butterflies, pitch) = (opaque(stage.butterflies), opaque(stage.pitch));
        let bin = |element: usize| index + element as u32 * butterflies;

        let mut values = [[T::ZERO; 2]; R];
        if !stage.reads_global {
            for (element, value) in values.iter_mut().enumerate() {
                *value = shared::load(stage.scratch.at(next_position).at(element as u32 * pitch));
            }
        } else if TO_MODES {
            values = line.load_cells(args, bin);
            flip(&mut values);
        } else {
            values = line.load_modes(args, bin);
            flip(&mut values);
        }
        let scratch = stage.scratch.at(next_position);
        next_position = position(index + step);

        // Each arm starts its loads from the tables before the arithmetic, which hides them.
        if !stage.is_last {
            let mut twiddles = [[T::ZERO; 2]; R];
            for (element, twiddle) in twiddles[1..].iter_mut().enumerate() {
                *twiddle = global::load_constant(stage.twiddles.at(bin(element) as usize));
            }
            values = butterfly(values);
            shared::store(scratch, values[0]);
            for element in 1..R {
                shared::store(
                    scratch.at(element as u32 * pitch),
                    multiply(values[element], twiddles[element]),
                );
            }
        } else if TO_MODES {
            let corrections = corrections(args, bin);
            values = butterfly(values);
            flip(&mut values);
            line.store_modes(args, bin, values, corrections);
        } else {
            values = butterfly(values);
            flip(&mut values);
            line.store_cells(args, bin, &values);
        }
        index += step;
    }
}
