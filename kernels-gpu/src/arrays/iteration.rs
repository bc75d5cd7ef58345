//! The passes of conjugate gradients. Every block of a row advances its scalars, and the first one stores them.

use core::ops::Range;

use rustnufft_shared::device::Global;
use rustnufft_shared::float::Float;
use rustnufft_shared::formula::THREADS;
use rustnufft_shared::formula::vector::combine;
use rustnufft_shared::iteration::{ELEMENTS_AT_ONCE, Pass, PassArgs, Row, Stage, UNCHANGED};

use super::reduce::{block_total, row_and_piece};
use crate::intrinsics::{global, thread};

kernels! {
    "iterate_f32"(PassArgs<f32>) => iterate, THREADS, 4;
    "iterate_f64"(PassArgs<f64>) => iterate, THREADS, 4;
}

#[inline(always)]
fn iterate<T: Float>(args: &PassArgs<T>) {
    let pass = &args.pass;
    let pieces = args.pieces;
    let own = thread::thread_idx_x() as usize;
    let (index, piece) = row_and_piece(pieces.count());
    let row = Row::load(global::load_constant(args.rows[0].at(index)));
    let mut sum = 0.0;
    if pass.needs_sum(&row) {
        let mut part = own;
        while part < pieces.count() {
            sum += global::load_constant(args.sums[0].at(index * pieces.count() + part));
            part += thread::block_dim_x() as usize;
        }
        sum = block_total(sum);
    }
    let (row, [first, second]) = pass.advance(row, sum);
    if piece == 0 && own == 0 {
        global::store(args.rows[1].at(index), row.store());
    }

    let columns = pieces.columns(piece);
    let start = index * pieces.terms();
    let elements = start + columns.start + own..start + columns.end;
    if second != UNCHANGED {
        update(pass, second, args.updates[1], elements.clone());
    }
    let sum = update(pass, first, args.updates[0], elements);
    if pass.stage != Stage::Turn {
        let sum = block_total(sum);
        if own == 0 {
            global::store(args.sums[1].at(thread::block_idx_x() as usize), sum);
        }
    }
}

/// Updates this thread's elements, which start with the first of these, and sums their terms.
#[inline(always)]
fn update<T: Float>(
    pass: &Pass,
    factors: [f64; 2],
    [target, other]: [Global<[T; 2]>; 2],
    Range { mut start, end }: Range<usize>,
) -> f64 {
    let step = thread::block_dim_x() as usize;
    let mut sum = 0.0;
    while start < end {
        let mut loaded = [[[T::ZERO; 2]; 2]; ELEMENTS_AT_ONCE];
        for (turn, both) in loaded.iter_mut().enumerate() {
            let at = start + turn * step;
            // A target whose factor is zero may never have been written.
            *both = [
                global::load_pair_if(at < end && factors[0] != 0.0, target.at(at)),
                global::load_pair_if(at < end, other.at(at)),
            ];
        }
        for (turn, [old, new]) in loaded.into_iter().enumerate() {
            let at = start + turn * step;
            let [re, im] = [combine(factors, old[0], new[0]), combine(factors, old[1], new[1])];
            if at < end {
                global::store(target.at(at), [re, im]);
                sum += pass.term(re, new[0]) + pass.term(im, new[1]);
            }
        }
        start += ELEMENTS_AT_ONCE * step;
    }
    sum
}
