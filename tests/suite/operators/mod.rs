//! The operators beyond types 1 and 2, each against its dense matrix.

mod algebra;
mod any_input;
mod chunked;
mod combinations;
mod density;
mod gradient;
mod least_squares;
mod low_rank;
mod masks;
mod normal;
mod periodogram;
mod periods;
mod spreader;
mod type3;
mod type3_blocks;
mod wide_field;
mod worst_cases;

use rustnufft::{Complex, Complex64, ModeOrder, Sign};

use crate::support::*;

/// Small shapes in each dimension, odd and even.
const SHAPES: [&[usize]; 3] = [&[23], &[8, 9], &[4, 5, 3]];

/// A case with the other sign and order, complex maps, and stacked sets of which one is empty.
fn with_everything(case: Case, maps: usize) -> Case {
    Case {
        sign: Sign::Negative,
        order: ModeOrder::Fft,
        sets: vec![case.points() / 2, 0, case.points() - case.points() / 2],
        mode_weights: Multipliers::random(maps * case.modes(), true, 5),
        ..case
    }
}

/// Exact type 2 of each vector of a batch.
fn dense_type2(case: &Case, modes: &[Complex64]) -> Vec<Complex64> {
    let (values, len) = case.lengths();
    modes.chunks(len).flat_map(|vector| case.exact_type2(vector, &Vec::from_iter(0..values))).collect()
}

/// Exact type 1 of each vector of a batch, times one weight for each point.
fn dense_weighted_type1<T: Float>(case: &Case, weights: &[T], values: &[Complex64]) -> Vec<Complex64> {
    let (len, modes) = case.lengths();
    let weighted: Vec<_> =
        values.iter().zip(weights.iter().cycle()).map(|(value, &w)| value * w.into()).collect();
    weighted.chunks(len).flat_map(|vector| case.exact_type1(vector, &Vec::from_iter(0..modes))).collect()
}

/// From zero, which the first is, up to two.
fn positive_weights<T: Float>(len: usize) -> Vec<T> {
    (0..len).map(|index| T::narrow((index * 37 % 64) as f64 / 32.0)).collect()
}

/// Runs an operator from a buffer into a buffer of a stream other than its own.
fn through_buffers<T: Float>(
    input: &[Complex<T>],
    len: usize,
    run: impl FnOnce(&rustnufft::Buffer<Complex<T>>, &mut rustnufft::Buffer<Complex<T>>) -> rustnufft::Result<()>,
) -> Vec<Complex<T>> {
    let device = device();
    let mut output = device.upload(&poison(len)).unwrap();
    run(&device.upload(input).unwrap(), &mut output).unwrap();
    output.to_vec().unwrap()
}

/// Asserts that `⟨y, A x⟩ = ⟨Aᴴ y, x⟩`, from `[x, A x]` and `[y, Aᴴ y]`.
#[track_caller]
fn assert_adjoint<T: Float>([x, ax]: [&[Complex<T>]; 2], [y, ahy]: [&[Complex<T>]; 2], tolerance: f64) {
    let dot = |a, b| widen(a).iter().zip(widen(b)).map(|(a, b)| a.conj() * b).sum::<Complex64>();
    let scale = (dot(y, y).re * dot(ax, ax).re).sqrt();
    let error = (dot(y, ax) - dot(ahy, x)).norm() / scale;
    assert!(error <= tolerance, "{}: not adjoint by {error:.2e}", T::NAME);
}
