//! What the stages of every pass share: the threads' places, the tables, and the lines in shared memory.
//!
//! A block transforms a few whole lines by decimation in frequency. A stage of radix `R` splits each *span* of a line
//! into `R` shorter ones. Its butterflies work in registers and in place, so stages meet only in shared memory.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::FftArgs;
use rustnufft_shared::float::Float;

use crate::complex::multiply;
use crate::intrinsics::{Shared, copy, global, opaque, shared, thread};

/// Evaluates `body` with `radix` as the constant `R`. The lists are those of [`rustnufft_shared::device::fourier`].
macro_rules! with_radix {
    ($real:ty, $is_large:expr, $radix:expr, $name:ident => $body:expr) => {
        if const { !$is_large } {
            with_radix!(@ $radix, $name => $body; 2 3 4 5 6 8 10 12 16)
        } else if const { <$real>::IS_DOUBLE } {
            with_radix!(@ $radix, $name => $body; 16 18 20 24 25)
        } else {
            with_radix!(@ $radix, $name => $body; 16 18 20 24 25 30 32)
        }
    };
    (@ $radix:expr, $name:ident => $body:expr; $($listed:literal)*) => {
        match $radix {
            $($listed => {
                const $name: usize = $listed;
                $body
            })*
            _ => {}
        }
    };
}

/// A thread's line in its block, and its first butterfly there.
#[derive(Clone, Copy)]
pub struct Seat {
    pub line: u32,
    pub first: u32,
}

impl Seat {
    /// For stages that stay in shared memory, neighbouring lanes take neighbouring lines.
    #[inline(always)]
    pub fn in_scratch<T>(args: &FftArgs<T>) -> Self {
        let own = thread::thread_idx_x();
        Self { line: own & ((1 << args.lines_per_block_log2) - 1), first: own >> args.lines_per_block_log2 }
    }

    /// For stages that reach global memory, neighbouring lanes take what is contiguous there.
    #[inline(always)]
    pub fn in_memory<T>(args: &FftArgs<T>) -> Self {
        let own = thread::thread_idx_x();
        let step = threads_per_line(args);
        match args.grid_strides.along_bytes as usize == size_of::<[T; 2]>() {
            true => Self { line: own / step, first: own % step },
            false => Self::in_scratch(args),
        }
    }

    /// The line's number in the pass.
    #[inline(always)]
    pub fn index<T>(self, args: &FftArgs<T>) -> u32 {
        (thread::block_idx_x() << args.lines_per_block_log2) + self.line
    }

    #[inline(always)]
    pub fn scratch<T>(self, args: &FftArgs<T>) -> Shared<[T; 2]> {
        shared::base().at(self.line * args.line_pitch)
    }
}

#[inline(always)]
pub fn threads_per_line<T>(args: &FftArgs<T>) -> u32 {
    thread::block_dim_x() >> args.lines_per_block_log2
}

/// Where a pass stands before one of its stages.
#[derive(Clone, Copy)]
pub struct Stage {
    span: u32,
    /// The index of this stage's first butterfly in [`FftArgs::positions`].
    first_position: u32,
}

impl Stage {
    #[inline(always)]
    pub fn first<T>(args: &FftArgs<T>) -> Self {
        Self { span: args.axis.grid, first_position: 0 }
    }

    /// The stage after this one, which has radix `R`.
    #[inline(always)]
    pub fn next<T, const R: usize>(self, args: &FftArgs<T>) -> Self {
        Self { span: self.span / R as u32, first_position: self.first_position + args.axis.grid / R as u32 }
    }

    /// The stage of radix `R` before this one.
    #[inline(always)]
    pub fn previous<T, const R: usize>(self, args: &FftArgs<T>) -> Self {
        Self { span: self.span * R as u32, first_position: self.first_position - args.axis.grid / R as u32 }
    }

    /// Visits this thread's butterflies.
    #[inline(always)]
    pub fn run<T, const R: usize>(
        self,
        args: &FftArgs<T>,
        seat: Seat,
        mut visit: impl FnMut(Butterfly<T, R>),
    ) {
        let count = args.axis.grid / R as u32;
        let columns = self.span / R as u32;
        let step = threads_per_line(args);
        let pitch = if self.first_position == 0 { args.first_pitch } else { columns };
        // A stage has a twiddle factor for each element of a span but those of its first part, the next span.
        let twiddles = args.twiddles.at((args.axis.grid - self.span) as usize);
        let position = |index: u32| {
            global::load_constant(args.positions.at((self.first_position + index.min(count - 1)) as usize))
        };
        let mut index = if seat.index(args) < args.line_count { seat.first } else { count };
        let mut next_position = position(index);
        while index < count {
            let scratch = seat.scratch(args).at(next_position & 0xffff);
            let column = next_position >> 16;
            next_position = position(index + step);
            let [count, pitch, columns] = [opaque(count), opaque(pitch), opaque(columns)];
            visit(Butterfly {
                index,
                count,
                scratch,
                pitch,
                twiddles: twiddles.at(column as usize),
                columns,
            });
            index += step;
        }
    }
}

/// The `R` elements that a thread has at one time.
pub struct Butterfly<T, const R: usize> {
    index: u32,
    count: u32,
    scratch: Shared<[T; 2]>,
    pitch: u32,
    twiddles: Global<[T; 2]>,
    columns: u32,
}

impl<T: Float, const R: usize> Butterfly<T, R> {
    /// An input's place in the line in the first stage, and an output's in the last.
    #[inline(always)]
    pub fn bin(&self, element: usize) -> u32 {
        self.index + element as u32 * self.count
    }

    #[inline(always)]
    pub fn load(&self) -> [[T; 2]; R] {
        let mut values = [[T::ZERO; 2]; R];
        for (element, value) in values.iter_mut().enumerate() {
            *value = shared::load(self.scratch.at(element as u32 * self.pitch));
        }
        values
    }

    #[inline(always)]
    pub fn store(&self, element: usize, value: [T; 2]) {
        shared::store(self.scratch.at(element as u32 * self.pitch), value);
    }

    /// An element times its twiddle factor.
    #[inline(always)]
    pub fn twiddle(&self, element: usize, value: [T; 2]) -> [T; 2] {
        if element == 0 { value } else { multiply(value, self.twiddle_factor(element)) }
    }

    /// For any element but the first, whose factor is one.
    #[inline(always)]
    pub fn twiddle_factor(&self, element: usize) -> [T; 2] {
        global::load_constant(self.twiddles.at(((element as u32 - 1) * self.columns) as usize))
    }
}

/// Conjugating on the way in and out turns the butterflies' negative exponent into a positive one.
#[inline(always)]
pub fn conjugate_all_if<T: Float>(wanted: bool, values: &mut [[T; 2]]) {
    // A sign that the optimiser can see becomes a negation and a selection, which are two instructions.
    let sign = copy(if wanted { -T::ONE } else { T::ONE });
    for value in values {
        value[1] = value[1] * sign;
    }
}
