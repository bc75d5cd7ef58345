//! Launches the passes over whole arrays.

use rustnufft_shared::device::Global;
use rustnufft_shared::formula::correction::Correct;
use rustnufft_shared::formula::reduce::{Bound, Product, Scramble, Totals};
use rustnufft_shared::formula::vector::{Combine, Constant, Pick, Weigh};
use rustnufft_shared::formula::{Formula, FormulaArgs, THREADS};
use rustnufft_shared::iteration::{Pass, PassArgs};
use twox_hash::XxHash3_128;

use super::cuda::Stream;
use super::kernels;
use super::launch::{Real, launch};
use crate::backend::{Evaluate, Operands, PassArrays, Sink, Source, UNUSED, Update};
use crate::error::Result;

impl<F: Formula> Evaluate<F, F::First, F::Second, F::Output> for Stream {
    fn evaluate(&self, formula: &F, operands: Operands<F::First, F::Second, F::Output>) -> Result<()> {
        operands.assert_within_reach(formula);
        let args = FormulaArgs {
            first: operands.first.global()?,
            second: operands.second.global()?,
            len: operands.output.len(),
            output: operands.output.global()?,
            columns: operands.columns,
            formula: *formula,
        };
        let (blocks, threads, shared_bytes) = match formula.pieces() {
            Some(pieces) => (args.len, pieces.threads(), pieces.shared_bytes::<F::Output>()),
            None => (args.len.div_ceil(THREADS as usize), THREADS as usize, 0),
        };
        // SAFETY: a thread, or a reduction's block, writes one element of the output, and reads within the reach that
        // was checked above.
        unsafe { launch(self, self.kernel(kernels::formula())?, blocks, threads, shared_bytes, &args) }
    }
}

pub fn names_for_solves<T: Real>() -> Vec<String> {
    let formulas = [
        Bound::<T>::KERNEL,
        Product::<T>::KERNEL,
        Combine::<T>::KERNEL,
        Constant::<T>::KERNEL,
        Correct::<T>::KERNEL,
        Pick::<T, T>::KERNEL,
        Weigh::<T>::KERNEL,
    ];
    formulas.map(String::from).into_iter().chain([kernels::iterate::<T>().into()]).collect()
}

pub fn iterate<T: Real>(stream: &Stream, pass: Pass, arrays: PassArrays<T>) -> Result<()> {
    arrays.assert_suit(pass.stage);
    let PassArrays { pieces, first, second, rows, sums } = arrays;
    let addresses = |(target, other): Update<T>| -> Result<_> { Ok([target.global()?, other.global()?]) };
    let blocks = sums.0.len();
    let args = PassArgs {
        pass,
        pieces,
        updates: [addresses(first)?, second.map_or(Ok([Global::NULL; 2]), addresses)?],
        rows: [rows.0.global()?, rows.1.global()?],
        sums: [sums.0.global()?, sums.1.global()?],
    };
    let kernel = stream.kernel(kernels::iterate())?;
    // SAFETY: each block has one piece of one row, for which every array was measured above. The stage with no second
    // update leaves it unchanged, and so reads nothing there.
    unsafe { launch(stream, kernel, blocks, pieces.threads(), pieces.shared_bytes::<f64>(), &args) }
}

/// It waits once for them all.
pub fn digest(stream: &Stream, arrays: &[Source<u32>]) -> Result<u128> {
    let formulas: Vec<_> = arrays.iter().map(|words| Totals::new(words.len(), Scramble::default())).collect();
    let len = formulas.iter().map(|formula| formula.pieces.count()).sum();
    let sums = stream.fetch(len, |mut rest: Sink<[u64; 2]>| {
        for (formula, &first) in formulas.iter().zip(arrays) {
            let columns = formula.pieces.count();
            let output;
            (output, rest) = rest.split_at(columns);
            stream.evaluate(formula, Operands { first, second: UNUSED, output, columns })?;
        }
        Ok(())
    })?;
    Ok(XxHash3_128::oneshot(bytemuck::cast_slice(&sums)))
}
