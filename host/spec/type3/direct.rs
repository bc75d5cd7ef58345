//! How type 3's direct sum is cut into runs of terms. The cut depends on the sizes alone, and so do the result's bits.

/// Where outputs are few, their sums are cut into runs until there are about this many to share among threads.
const RUNS_WANTED: usize = 1 << 17;
const SHORTEST_RUN: usize = 16;

pub fn count_runs(inputs: usize, outputs: usize) -> usize {
    RUNS_WANTED.div_ceil(outputs.max(1)).min(inputs / SHORTEST_RUN).min(inputs.isqrt()).max(1)
}

/// The partial sums that one vector needs, in either direction.
pub fn count_partial_sums([sources, targets]: [usize; 2]) -> usize {
    (count_runs(sources, targets) * targets).max(count_runs(targets, sources) * sources).max(1)
}

/// The memory for the coordinates, and for the partial sums of this many vectors.
pub fn bytes(dimensions: usize, counts: [usize; 2], vectors: usize) -> usize {
    size_of::<f64>() * (dimensions * (counts[0] + counts[1]) + 2 * vectors * count_partial_sums(counts))
}
