//! The passes of conjugate gradients, with a task for each piece of each row.
#![allow(unsafe_code)]

use rustnufft_shared::formula::reduce::Total;
use rustnufft_shared::formula::vector::combine;
use rustnufft_shared::iteration::{Pass, Row, Stage, UNCHANGED};

use super::Threads;
use super::memory::Disjoint;
use super::simd::{Isa, Scalar, vectorized};
use crate::backend::{PassArrays, Update};
use crate::error::Result;

const SECONDS_PER_ELEMENT: f64 = 2e-9;
const ELEMENTS_PER_TASK: usize = 1 << 12;

pub fn run<T: Scalar>(threads: &Threads, pass: Pass, arrays: PassArrays<T>) -> Result<()> {
    arrays.assert_suit(pass.stage);
    let PassArrays { pieces, first, second, rows, sums } = arrays;
    let before = rows.0.host()?.iter().zip(sums.0.host()?.chunks(pieces.count()));
    let mut factors = Vec::with_capacity(before.len());
    for ((&row, sums), next) in before.zip(rows.1.host()?) {
        let (row, of_row) = pass.advance(Row::load(row), f64::of(sums));
        *next = row.store();
        factors.push(of_row);
    }

    let updates = [Some(reals(first)?), second.map(reals).transpose()?];
    let isa = Isa::best();
    let longest = pieces.longest().max(1);
    let tasks = (ELEMENTS_PER_TASK.div_ceil(longest), SECONDS_PER_ELEMENT * longest as f64);
    threads.for_each_piece(sums.1.host()?, tasks, &|start, sums| {
        vectorized!(isa, _ => for (index, sum) in (start..).zip(sums) {
            let row = index / pieces.count();
            let columns = pieces.columns(index % pieces.count());
            let offset = 2 * (row * pieces.terms() + columns.start);
            let len = 2 * columns.len();
            for (turn, (update, factors)) in updates.iter().zip(factors[row]).enumerate() {
                let Some((target, other)) = update else { continue };
                // SAFETY: the pieces do not overlap.
                let target = unsafe { target.part(offset, len) };
                let other = &other[offset..][..len];
                if factors != UNCHANGED {
                    for (old, &new) in target.iter_mut().zip(other) {
                        *old = combine(factors, *old, new);
                    }
                }
                if turn == 0 && pass.stage != Stage::Turn {
                    // SAFETY: both slices have `len` numbers. A check would keep the loop from being vectorised.
                    *sum = f64::over(0..len, #[inline(always)] |at| unsafe {
                        pass.term(*target.get_unchecked(at), *other.get_unchecked(at))
                    });
                }
            }
        })
    })
}

fn reals<'a, T: Scalar>((target, other): Update<'a, T>) -> Result<(Disjoint<'a, T>, &'a [T])> {
    Ok((Disjoint::new(target.host()?.as_flattened_mut()), other.host()?.as_flattened()))
}
