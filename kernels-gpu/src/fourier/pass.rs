//! One pass of an FFT along one axis, with the padding or cropping and the deconvolution folded in.
//!
//! The first [stage](crate::fourier::stage) reads straight from global memory and the last writes straight to it. On
//! the modes' side only the modes' bins are touched, packed at the start of the line. Radices of up to 16 serve any
//! length. Two larger ones need just one exchange through shared memory, which leaves the pass bound by global memory.

use rustnufft_shared::device::fourier::{FftArgs, fft_block, largest_second_radix};
use rustnufft_shared::float::Float;

use crate::complex::{conjugate, multiply};
use crate::fourier::butterfly::butterfly;
use crate::fourier::factor_line::FactorLine;
use crate::fourier::line::Line;
use crate::fourier::packed_line::PackedLine;
use crate::fourier::stage::{Butterfly, Seat, Stage, conjugate_all_if, threads_per_line};
use crate::fourier::whole_line::WholeLine;
use crate::intrinsics::{shared, thread};
use crate::walk::fixed_point;

macro_rules! passes {
    ($($name:literal => $pass:ident::<$lines:ty, $($flag:literal),*>, $is_large:literal;)*) => {$(
        const _: () = {
            type Lines<T> = $lines;
            kernels! {
                $name + "_f32"(FftArgs<f32>) => $pass::<f32, Lines<f32>, $($flag),*>, fft_block(4, $is_large), 1;
                $name + "_f64"(FftArgs<f64>) => $pass::<f64, Lines<f64>, $($flag),*>, fft_block(8, $is_large), 1;
            }
        };
    )*};
}

passes! {
    "fft_to_modes" => pass::<WholeLine<T, false, false>, true, false>, false;
    "fft_to_grid" => pass::<WholeLine<T, false, false>, false, false>, false;
    "fft_to_modes_in_two" => two_stages::<WholeLine<T, false, false>, true>, true;
    "fft_to_grid_in_two" => two_stages::<WholeLine<T, false, false>, false>, true;
    "fft_to_weighted_modes" => pass::<WholeLine<T, false, true>, true, false>, false;
    "fft_from_weighted_modes" => pass::<WholeLine<T, false, true>, false, false>, false;
    "fft_from_fixed" => pass::<WholeLine<T, false, true>, true, true>, false;
    "fft_to_real_modes" => pass::<WholeLine<T, true, true>, true, false>, false;
    "fft_from_real_modes" => pass::<WholeLine<T, true, true>, false, false>, false;
    "fft_from_packed" => pass::<PackedLine<T, true>, true, false>, false;
    "fft_to_packed" => pass::<PackedLine<T, false>, false, false>, false;
    "fft_factor_to_modes" => pass::<FactorLine<T>, true, false>, false;
    "fft_factor_to_grid" => pass::<FactorLine<T>, false, false>, false;
}

#[inline(always)]
fn pass<T: Float, L: Line<T>, const TO_MODES: bool, const FROM_FIXED: bool>(args: &FftArgs<T>) {
    let in_memory = Seat::in_memory(args);
    if FROM_FIXED && in_memory.index(args) < args.line_count {
        preload(args, in_memory);
    }
    let line = L::new(args, in_memory.index(args));
    let mut stage = Stage::first(args);
    let mut radices = args.radices;
    loop {
        let (is_first, is_last) = (radices == args.radices, radices >> 8 == 0);
        let seat = if is_first || is_last { in_memory } else { Seat::in_scratch(args) };
        with_radix!(T, false, radices as u8, R => {
            stage.run::<T, R>(args, seat, #[inline(always)] |own| {
                let values = if is_first && !FROM_FIXED { read::<T, TO_MODES, R>(args, &line, &own) } else { own.load() };
                if is_last { write::<T, TO_MODES, R>(args, &line, &own, values) } else { exchange(&own, values) }
            });
            stage = stage.next::<T, R>(args);
        });
        if is_last {
            return;
        }
        radices >>= 8;
        thread::sync_threads();
    }
}

#[inline(always)]
fn two_stages<T: Float, L: Line<T>, const TO_MODES: bool>(args: &FftArgs<T>) {
    let seat = Seat::in_memory(args);
    let mut stage = Stage::first(args);
    let line = L::new(args, seat.index(args));
    with_radix!(T, true, args.radices as u8, R => {
        stage.run::<T, R>(args, seat, #[inline(always)] |own| exchange(&own, read::<T, TO_MODES, R>(args, &line, &own)));
        stage = stage.next::<T, R>(args);
    });
    thread::sync_threads();
    with_radix!(T, true, (args.radices >> 8) as u8, R => {
        if const { R <= largest_second_radix(size_of::<T>()) } {
            stage.run::<T, R>(args, seat, #[inline(always)] |own| write::<T, TO_MODES, R>(args, &line, &own, own.load()));
        }
    });
}

/// The inputs of a butterfly of the first stage.
#[inline(always)]
fn read<T: Float, const TO_MODES: bool, const R: usize>(
    args: &FftArgs<T>,
    line: &impl Line<T>,
    own: &Butterfly<T, R>,
) -> [[T; 2]; R] {
    let bin = |element: usize| own.bin(element);
    let mut values = if const { TO_MODES } { line.load_cells(args, bin) } else { line.load_modes(args, bin) };
    conjugate_all_if(args.positive_exponent != 0, &mut values);
    values
}

/// Transforms a butterfly of any stage but the last, and leaves it in shared memory.
#[inline(always)]
fn exchange<T: Float, const R: usize>(own: &Butterfly<T, R>, values: [[T; 2]; R]) {
    // The arithmetic hides the loads of as many twiddle factors as there are registers for.
    const EARLY: usize = 16;
    let mut factors = [[T::ZERO; 2]; EARLY];
    let early = 1..if R <= EARLY { R } else { 1 };
    for element in early.clone() {
        factors[element] = own.twiddle_factor(element);
    }
    for (element, &value) in butterfly(values).iter().enumerate() {
        let is_early = early.contains(&element);
        own.store(
            element,
            if is_early { multiply(value, factors[element]) } else { own.twiddle(element, value) },
        );
    }
}

/// Transforms a butterfly of the last stage, and writes it out.
#[inline(always)]
fn write<T: Float, const TO_MODES: bool, const R: usize>(
    args: &FftArgs<T>,
    line: &impl Line<T>,
    own: &Butterfly<T, R>,
    values: [[T; 2]; R],
) {
    let mut values = butterfly(values);
    let bin = |element: usize| own.bin(element);
    conjugate_all_if(args.positive_exponent != 0, &mut values);
    if const { TO_MODES } {
        line.store_modes(args, bin, values)
    } else {
        line.store_cells(args, bin, &values)
    }
}

/// Converts a thread's inputs to the first stage along x from fixed point, and leaves them where its
/// results will go. The stage itself has no registers to spare for that.
#[inline(always)]
fn preload<T: Float>(args: &FftArgs<T>, seat: Seat) {
    const IN_FLIGHT: usize = 8;
    let line = seat.index(args);
    let scratch = seat.scratch(args);
    let radix = (args.radices & 0xff) as u32;
    let start = line as usize * args.axis.grid as usize;
    let butterflies = args.axis.grid / radix;
    let root_unit =
        fixed_point::root_unit(&args.fixed, line / (args.across[0] * args.across[1]) / args.array.sets.value);
    for index in (seat.first..butterflies).step_by(threads_per_line(args) as usize) {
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
