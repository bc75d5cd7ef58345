//! The largest eigenvalue of the normal equations, by the Lanczos iteration.

use num_complex::Complex;

use super::Equations;
use super::rows::{Rows, Vector};
use crate::backend::{Executor, Source};
use crate::error::{Error, Result};
use crate::ops::Precise;
use crate::{host_memory, interrupt};

const MOST_ITERATIONS: usize = 200;
/// The estimate only rises. It is taken once the last half of the iterations have raised it by less than this share.
const SETTLED: f64 = 1e-3;
/// A start with little of the first eigenvector in it can rest on the second for some iterations.
const FEWEST_ITERATIONS: usize = 20;

/// `narrow` rounds to the precision.
pub fn largest_eigenvalue<T: Precise>(
    exec: &Executor<T>,
    equations: &mut dyn Equations<T>,
    narrow: fn(f64) -> T,
) -> Result<f64> {
    let outline = equations.outline();
    let rows = Rows { exec, count: 1 };
    let mut next = scattered(exec, outline.unknowns, narrow)?;
    let mut current = exec.queue.zeros(next.len())?;
    let mut last = exec.queue.zeros(next.len())?;
    let mut length = rows.dots(&next, &next)?[0].sqrt();
    // Each row of the tridiagonal matrix has its diagonal element and the one to the left of that.
    let mut matrix = Vec::new();
    let mut estimates = Vec::new();
    loop {
        interrupt::check()?;
        let left = if matrix.is_empty() { 0.0 } else { length };
        std::mem::swap(&mut last, &mut current);
        rows.combine(&mut current, &next, |_| [0.0, length.recip()])?;
        equations.apply(exec, current.source(), next.sink())?;
        let diagonal = rows.dots(&current, &next)?[0];
        rows.combine(&mut next, &current, |_| [1.0, -diagonal])?;
        rows.combine(&mut next, &last, |_| [1.0, -left])?;
        length = rows.dots(&next, &next)?[0].sqrt();
        if !length.is_finite() {
            let remedy = "its square is not finite in this precision; scale the weights and maps down";
            return Err(Error::invalid("norm", format_args!("of the operator"), remedy));
        }
        matrix.push([diagonal, left]);
        let estimate = largest_of_tridiagonal(&matrix);
        let done = matrix.len();
        estimates.push(estimate);
        let is_exact = length <= outline.noise * estimate;
        let has_settled = done >= FEWEST_ITERATIONS && estimate <= (1.0 + SETTLED) * estimates[done / 2];
        if is_exact || has_settled || done == MOST_ITERATIONS {
            return Ok(estimate * outline.exponent.exp2());
        }
    }
}

/// The same real numbers on every run, with no pattern that an operator could be blind to.
fn scattered<T: Precise>(exec: &Executor<T>, len: usize, narrow: fn(f64) -> T) -> Result<Vector<T>> {
    let mut numbers = host_memory::zeroed::<Complex<T>>(len)?;
    let mut state = 1u64;
    for number in &mut numbers {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        number.re = narrow(f64::from((state >> 32) as i32) / f64::from(i32::MAX));
    }
    exec.queue.duplicate(Source::Host(&numbers))
}

/// By bisection: a number is above all the eigenvalues if the matrix less that number has only negative pivots.
fn largest_of_tridiagonal(matrix: &[[f64; 2]]) -> f64 {
    let is_above = |shift: f64| {
        let pivot = |before: f64, &[diagonal, left]: &[f64; 2]| {
            Some(diagonal - shift - left * (left / before)).filter(|&pivot| pivot < 0.0)
        };
        matrix.iter().try_fold(-1.0, pivot).is_some()
    };
    let mut below = 0.0;
    let mut above = 3.0 * matrix.as_flattened().iter().copied().fold(0.0, f64::max);
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = 0.5 * (below + above);
        *(if is_above(middle) { &mut above } else { &mut below }) = middle;
    }
    above
}
