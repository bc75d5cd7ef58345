//! Evaluates the shared array formulas on the CPU's threads.
#![allow(unsafe_code)]

use rustnufft_shared::formula::{Formula, Inputs, Loop, Place};

use super::Threads;
use super::simd::{Isa, vectorized};
use crate::backend::{Evaluate, Operands};
use crate::error::Result;

/// One thread's time for one unit of a formula's work.
const SECONDS_PER_WORK: f64 = 1e-9;
const WORK_PER_TASK: usize = 1 << 14;

/// The inputs of one element. Only `evaluate` makes these, for a formula whose reach it has checked.
struct Element<'a, F: Formula> {
    first: &'a [F::First],
    second: &'a [F::Second],
    previous: F::Output,
}

/// A check of each index would keep a formula's loop from being vectorised.
impl<F: Formula> Inputs<F::First, F::Second, F::Output> for Element<'_, F> {
    #[inline(always)]
    fn first(&self, index: usize) -> F::First {
        debug_assert!(index < self.first.len());
        // SAFETY: the formula promises to read within its reach, which `evaluate` has held against this length.
        unsafe { *self.first.get_unchecked(index) }
    }

    #[inline(always)]
    fn second(&self, index: usize) -> F::Second {
        debug_assert!(index < self.second.len());
        // SAFETY: the formula promises to read within its reach, which `evaluate` has held against this length.
        unsafe { *self.second.get_unchecked(index) }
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
        let first = first.host()?;
        let second = second.host()?;
        let isa = Isa::best();
        let pieces = (WORK_PER_TASK.div_ceil(formula.work()), SECONDS_PER_WORK * formula.work() as f64);
        self.for_each_piece(output.host()?, pieces, &|start, part| {
            // Besides the SIMD, this gives fused multiply-adds, which are otherwise calls into the C library.
            vectorized!(isa, _ => {
                let mut place = Place { index: start, row: start / columns, column: start % columns };
                let mut rest = part;
                while !rest.is_empty() {
                    let (run, later) = rest.split_at_mut(rest.len().min(columns - place.column));
                    formula.specialise(&mut Run::<F> { start: place, first, second, output: run });
                    (place, rest) = (Place { index: place.index + run.len(), row: place.row + 1, column: 0 }, later);
                }
            })
        })
    }
}

/// A run of consecutive elements of one row of the output.
struct Run<'a, F: Formula> {
    start: Place,
    first: &'a [F::First],
    second: &'a [F::Second],
    output: &'a mut [F::Output],
}

impl<F: Formula> Loop<F> for Run<'_, F> {
    #[inline(always)]
    fn over(&mut self, formula: F) {
        let Self { start, first, second, .. } = *self;
        for (step, element) in self.output.iter_mut().enumerate() {
            let place = Place { index: start.index + step, row: start.row, column: start.column + step };
            *element = formula.evaluate(place, &Element::<F> { first, second, previous: *element });
        }
    }
}
