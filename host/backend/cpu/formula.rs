//! Evaluates the shared array formulas.

use rustnufft_shared::formula::{Formula, Inputs, Place};

use super::Threads;
use super::simd::{Isa, vectorized};
use crate::backend::{Evaluate, Operands};
use crate::error::Result;

/// One thread's time for one unit of a formula's work.
const SECONDS_PER_WORK: f64 = 1e-9;
const WORK_PER_TASK: usize = 1 << 14;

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

impl<F> Evaluate<F, F::First, F::Second, F::Output> for Threads
where
    F: Formula<First: Sync, Second: Sync, Output: Send>,
{
    fn evaluate(&self, formula: &F, operands: Operands<F::First, F::Second, F::Output>) -> Result<()> {
        operands.assert_within_reach(formula);
        let Operands { first, second, output, columns } = operands;
        let (first, second, isa) = (first.host()?, second.host()?, Isa::best());
        let pieces = (WORK_PER_TASK.div_ceil(formula.work()), SECONDS_PER_WORK * formula.work() as f64);
        self.for_each_piece(output.host()?, pieces, &|start, part| {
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
        })
    }
}
