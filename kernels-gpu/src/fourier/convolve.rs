//! A circular convolution of each row in one pass, which is the middle of the Toeplitz operator.
//!
//! The stages of the FFT run forwards and then, transposed, backwards. Between them a thread multiplies the outputs of
//! its last butterfly by the spectrum, in registers. So the padded rows never reach global memory. The inverse is the
//! conjugate of the transposed FFT of the conjugate, so both ways have the same butterflies and twiddle factors.
//!
//! A convolution does not mind a shift, so the modes take the first bins. The second half of each butterfly of the first
//! stage is then zero on the way in, and unwanted on the way out.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{ConvolveArgs, FftArgs, fft_block, largest_second_radix};
use rustnufft_shared::float::Float;

use crate::fourier::butterfly::butterfly;
use crate::fourier::line::{cells, offset};
use crate::fourier::stage::{Butterfly, Seat, Stage, conjugate_all_if};
use crate::intrinsics::{global, opaque, opaque_address, thread};

kernels! {
    "fft_convolve" + "_f32"(ConvolveArgs<f32>) => convolve::<f32>, fft_block(4, false), 1;
    "fft_convolve" + "_f64"(ConvolveArgs<f64>) => convolve::<f64>, fft_block(8, false), 1;
    "fft_convolve_in_two" + "_f32"(ConvolveArgs<f32>) => convolve_in_two::<f32>, fft_block(4, true), 1;
    "fft_convolve_in_two" + "_f64"(ConvolveArgs<f64>) => convolve_in_two::<f64>, fft_block(8, true), 1;
}

/// A row has its modes at its start.
struct Row<T> {
    modes: Global<[T; 2]>,
    spectrum: Global<T>,
}

/// What a stage does this time. The last one goes both ways at once.
#[derive(Clone, Copy)]
struct Turn {
    is_first_stage: bool,
    goes_forwards: bool,
    goes_back: bool,
}

impl<T> Row<T> {
    /// The same plane of each grid comes in turn, so that they share its spectrum in the cache.
    #[inline(always)]
    fn new(ConvolveArgs { pass: args, spectrum, grid_count }: &ConvolveArgs<T>, seat: Seat) -> Self {
        let (y, rest) = (seat.index(args) % args.across[0], seat.index(args) / args.across[0]);
        let grid = rest % grid_count;
        let place = [y, rest / grid_count];
        let first_cell = args.array.sets.divide(grid).1 as usize * args.cells_per_grid as usize;
        Self {
            modes: opaque_address(cells(args, grid, place)),
            spectrum: opaque_address(spectrum.at(first_cell + offset(args.grid_strides.across, place))),
        }
    }
}

#[inline(always)]
fn convolve_in_two<T: Float>(convolution: &ConvolveArgs<T>) {
    let args = &convolution.pass;
    let seat = Seat::in_memory(&convolution.pass);
    let row = Row::new(convolution, seat);
    let first = Stage::first(args);
    let mut second = first;
    with_radix!(T, true, args.radices as u8, R => {
        let turn = Turn { is_first_stage: true, goes_forwards: true, goes_back: false };
        first.run::<T, R>(args, seat, #[inline(always)] |own| take_turn(args, &row, turn, &own));
        second = first.next::<T, R>(args);
    });
    thread::sync_threads();
    with_radix!(T, true, (args.radices >> 8) as u8, R => {
        if const { R <= largest_second_radix(size_of::<T>()) } {
            second.run::<T, R>(args, seat, #[inline(always)] |own| {
                for (element, &value) in butterfly(weigh(&row, &own, butterfly(own.load()))).iter().enumerate() {
                    own.store(element, value);
                }
            });
        }
    });
    thread::sync_threads();
    with_radix!(T, true, opaque(args.radices as u32) as u8, R => {
        let turn = Turn { is_first_stage: true, goes_forwards: false, goes_back: true };
        first.run::<T, R>(args, seat, #[inline(always)] |own| take_turn(args, &row, turn, &own));
    });
}

#[inline(always)]
fn convolve<T: Float>(convolution: &ConvolveArgs<T>) {
    let args = &convolution.pass;
    let in_memory = Seat::in_memory(&convolution.pass);
    let row = Row::new(convolution, in_memory);
    let mut stage = Stage::first(args);
    let last = (63 - args.radices.leading_zeros()) / 8;
    for step in 0..2 * last + 1 {
        let number = step.min(2 * last - step);
        let turn = Turn { is_first_stage: number == 0, goes_forwards: step <= last, goes_back: step >= last };
        let seat = if number == 0 || number == last { in_memory } else { Seat::in_scratch(args) };
        if step > 0 {
            thread::sync_threads();
        }
        with_radix!(T, false, (args.radices >> (8 * number)) as u8, R => {
            stage = if turn.goes_forwards { stage } else { stage.previous::<T, R>(args) };
            stage.run::<T, R>(args, seat, #[inline(always)] |own| take_turn(args, &row, turn, &own));
            stage = if turn.goes_back { stage } else { stage.next::<T, R>(args) };
        });
    }
}

#[inline(always)]
fn take_turn<T: Float, const R: usize>(args: &FftArgs<T>, row: &Row<T>, turn: Turn, own: &Butterfly<T, R>) {
    let mode = |element: usize| {
        let bin = opaque(own.bin(element));
        (bin < args.axis.modes, row.modes.at(args.axis.place_from_lowest(bin) as usize))
    };
    // Adding a negative zero changes no number, so the compiler may leave it out.
    let mut values = [[-T::ZERO; 2]; R];
    let half = R.div_ceil(2);
    if turn.is_first_stage && turn.goes_forwards {
        for (element, value) in values[..half].iter_mut().enumerate() {
            let (is_mode, at) = mode(element);
            *value = global::load_pair_if(is_mode, at);
        }
        conjugate_all_if(args.positive_exponent != 0, &mut values[..half]);
    } else {
        values = own.load();
    }
    if !turn.goes_forwards {
        for (element, value) in values.iter_mut().enumerate() {
            *value = own.twiddle(element, *value);
        }
    }

    // A rolled loop keeps one copy of the butterfly.
    let mut meets_spectrum = turn.goes_forwards && turn.goes_back;
    loop {
        values = butterfly(values);
        if !meets_spectrum {
            break;
        }
        values = weigh(row, own, values);
        meets_spectrum = opaque(0) != 0;
    }

    if !turn.goes_back {
        for (element, &value) in values.iter().enumerate() {
            own.store(element, own.twiddle(element, value));
        }
    } else if !turn.is_first_stage {
        for (element, &value) in values.iter().enumerate() {
            own.store(element, value);
        }
    } else {
        conjugate_all_if(args.positive_exponent == 0, &mut values[..half]);
        for (element, &value) in values[..half].iter().enumerate() {
            let (is_mode, at) = mode(element);
            let at = opaque_address(at);
            if is_mode {
                global::store(at, value);
            }
        }
    }
}

/// The conjugates of the cells times the spectrum.
#[inline(always)]
fn weigh<T: Float, const R: usize>(
    row: &Row<T>,
    own: &Butterfly<T, R>,
    mut cells: [[T; 2]; R],
) -> [[T; 2]; R] {
    for (element, cell) in cells.iter_mut().enumerate() {
        let factor = global::load_constant(row.spectrum.at(opaque(own.bin(element)) as usize));
        *cell = [cell[0] * factor, -cell[1] * factor];
    }
    cells
}
