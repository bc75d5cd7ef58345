//! Evaluates the shared reductions, with a block for each piece of each row.

use rustnufft_shared::formula::reduce::{
    Bound, Cross, LANES, Product, Scramble, TERMS_AT_ONCE, Total, Totals,
};
use rustnufft_shared::formula::{Formula, FormulaArgs, THREADS};

use super::formula::Element;
use crate::intrinsics::{global, shared, thread};

kernels! {
    "dot_f32"(FormulaArgs<Totals<Product<f32>>>) => reduce, THREADS, 4;
    "dot_f64"(FormulaArgs<Totals<Product<f64>>>) => reduce, THREADS, 4;
    "cross_f32"(FormulaArgs<Totals<Cross<f32>>>) => reduce, THREADS, 2;
    "cross_f64"(FormulaArgs<Totals<Cross<f64>>>) => reduce, THREADS, 2;
    "bounds_f32"(FormulaArgs<Totals<Bound<f32>>>) => reduce, THREADS, 2;
    "bounds_f64"(FormulaArgs<Totals<Bound<f64>>>) => reduce, THREADS, 2;
    "digest_words"(FormulaArgs<Totals<Scramble>>) => reduce, THREADS, 4;
}

/// The row of this block and its piece, where each row has `pieces`.
#[inline(always)]
pub fn row_and_piece(pieces: usize) -> (usize, usize) {
    let row = thread::block_idx_x() / (pieces as u32).max(1);
    (row as usize, (thread::block_idx_x() - row * pieces as u32) as usize)
}

/// The total over the block's threads, in a fixed order. Each of them gets it.
#[inline(always)]
pub fn block_total<O: Total>(own: O) -> O {
    let thread = thread::thread_idx_x();
    let lanes = LANES as u32;
    let of_lanes = shared::base::<O>();
    let of_threads = shared::base::<O>().at(lanes);
    shared::store(of_threads.at(thread), own);
    thread::sync_threads();
    if thread < lanes {
        let mut total = O::EMPTY;
        for group in 0..THREADS / lanes {
            if group * lanes < thread::block_dim_x() {
                total = total.merge(shared::load(of_threads.at(group * lanes + thread)));
            }
        }
        shared::store(of_lanes.at(thread), total);
    }
    thread::sync_threads();
    (0..lanes).fold(O::EMPTY, |total, lane| total.merge(shared::load(of_lanes.at(lane))))
}

#[inline(always)]
fn reduce<F: Formula<Output: Total>>(args: &FormulaArgs<Totals<F>>) {
    let totals = &args.formula;
    let index = thread::block_idx_x() as usize;
    let step = thread::block_dim_x() as usize;
    let (row, piece) = row_and_piece(args.columns);
    let columns = totals.pieces.columns(piece);
    let inputs = Element { args, index };
    let term = |column: usize| totals.term.evaluate(totals.place(row, column), &inputs);
    let mut total = F::Output::EMPTY;
    let mut column = columns.start + thread::thread_idx_x() as usize;
    while column + (TERMS_AT_ONCE - 1) * step < columns.end {
        for turn in 0..TERMS_AT_ONCE {
            total = total.merge(term(column + turn * step));
        }
        column += TERMS_AT_ONCE * step;
    }
    while column < columns.end {
        total = total.merge(term(column));
        column += step;
    }
    let total = block_total(total);
    if thread::thread_idx_x() == 0 {
        global::store(args.output.at(index), total);
    }
}
