//! Evaluates the shared array formulas.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rustnufft_shared::formula::{Formula, Inputs, Place};

use super::simd::{Isa, vectorized};
use super::threads::Workers;
use super::{Threads, readable, writable};
use crate::error::Result;
use crate::stages::Operands;

/// One thread's time for one unit of a formula's work.
const SECONDS_PER_WORK: f64 = 1e-9;
const WORK_PER_TASK: usize = 1 << 15;

struct Element<'a, F: Formula> {
    first: &'a [F::First],
    second: &'a [F::Second],
    previous: F::Output,
}

impl<F: Formula> Inputs<F::First, F::Second, F::Output> for Element<'_, F> {
    #[inline(always)]
    fn first(&self, index: usize) -> F::First {
        self.first[index]
    }

    #[inline(always)]
    fn second(&self, index: usize) -> F::Second {
        self.second[index]
    }

    #[inline(always)]
    fn previous(&self) -> F::Output {
        self.previous
    }
}

pub fn evaluate<F>(threads: &Threads, formula: &F, operands: Operands) -> Result<()>
where
    F: Formula<First: Pod + Sync, Second: Pod + Sync, Output: Pod + Send>,
{
    let (first, second) = (typed(readable(operands.first)?), typed(readable(operands.second)?));
    let output: &mut [F::Output] = cast_slice_mut(writable(operands.output)?);
    let (columns, isa) = (operands.columns, Isa::best());
    let fill = |start: usize, part: &mut [F::Output]| {
        // Also for the sake of fused multiply-adds, which are otherwise calls into the C library.
        vectorized!(isa, _ => {
            let (formula, mut place) = (*formula, Place { index: start, row: start / columns, column: start % columns });
            for element in part {
                *element = formula.evaluate(place, &Element::<F> { first, second, previous: *element });
                (place.index, place.column) = (place.index + 1, place.column + 1);
                if place.column == columns {
                    (place.row, place.column) = (place.row + 1, 0);
                }
            }
        })
    };
    let seconds = SECONDS_PER_WORK * output.len() as f64 * formula.work() as f64;
    threads.run(seconds, |workers| divide(workers, 0, output, WORK_PER_TASK.div_ceil(formula.work()), &fill));
    Ok(())
}

/// An empty array of bytes need not be aligned.
fn typed<E: Pod>(bytes: &[u8]) -> &[E] {
    if bytes.is_empty() { &[] } else { cast_slice(bytes) }
}

fn divide<E: Send>(
    workers: Workers,
    start: usize,
    part: &mut [E],
    grain: usize,
    fill: &(dyn Fn(usize, &mut [E]) + Sync),
) {
    if part.len() <= grain || workers.count() == 1 {
        return fill(start, part);
    }
    let half = part.len() / 2;
    let (low, high) = part.split_at_mut(half);
    workers.join(&mut || divide(workers, start, low, grain, fill), &mut || {
        divide(workers, start + half, high, grain, fill)
    });
}

/// One thread's time for one term of a direct sum.
pub fn seconds_per_term(dimensions: usize) -> f64 {
    8e-9 + 2e-9 * dimensions as f64
}
