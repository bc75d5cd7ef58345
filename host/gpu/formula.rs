//! Launches the shared array formulas.

use rustnufft_shared::formula::{Formula, FormulaArgs, THREADS};

use super::launch::{launch, sink, source};
use crate::cuda::Stream;
use crate::error::Result;
use crate::stages::Operands;

pub fn evaluate<F: Formula>(stream: &Stream, formula: &F, operands: Operands) -> Result<()> {
    let (output, bytes) = sink(operands.output)?;
    let args = FormulaArgs {
        first: source(operands.first)?.0,
        second: source(operands.second)?.0,
        output,
        len: bytes / size_of::<F::Output>(),
        columns: operands.columns,
        formula: *formula,
    };
    let threads = THREADS as usize;
    launch(stream, &stream.kernel(F::KERNEL)?, args.len.div_ceil(threads), threads, 0, &args)
}

/// The whole GPU's time for one term of a direct sum, which is in `f64` at either precision.
pub fn seconds_per_term(stream: &Stream, dimensions: usize) -> f64 {
    let gpu = stream.properties();
    let operations_per_second = 1.5e9 * gpu.multiprocessors as f64 * if gpu.fast_f64 { 48.0 } else { 2.0 };
    (40.0 + 10.0 * dimensions as f64) / operations_per_second
}
