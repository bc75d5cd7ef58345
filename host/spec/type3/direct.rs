//! How a direct sum is cut into runs of terms. That depends on the sizes alone, and so do the result's bits.

/// Few outputs have their sums cut into runs, until there are about this many to share out.
const RUNS_WANTED: usize = 1 << 17;
const SHORTEST_RUN: usize = 16;

pub fn count_runs(inputs: usize, outputs: usize) -> usize {
    RUNS_WANTED.div_ceil(outputs.max(1)).min(inputs / SHORTEST_RUN).min(inputs.isqrt()).max(1)
}

/// For one vector, either way.
pub fn count_partial_sums([sources, targets]: [usize; 2]) -> usize {
    (count_runs(sources, targets) * targets).max(count_runs(targets, sources) * sources).max(1)
}

/// The coordinates and the partial sums of so many vectors.
pub fn bytes(dimensions: usize, counts: [usize; 2], vectors: usize) -> usize {
    size_of::<f64>() * (dimensions * (counts[0] + counts[1]) + 2 * vectors * count_partial_sums(counts))
}
