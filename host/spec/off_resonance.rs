//! Approximates `exp(-i c u v)`, for `u` and `v` from -1 to 1, by a short sum of products of a function of `u` and a
//! function of `v`.
//!
//! On Chebyshev nodes the function is a matrix. Pivoted Gram–Schmidt projects its rows out one at a time, until the
//! largest remainder is small enough. The products are then orthogonal, so their sum does not magnify rounding.

use std::f64::consts::PI;

use num_complex::Complex64;

/// The share of the allowed error that dropping the last coefficients of all the series may add.
const TRUNCATION: f64 = 0.01;

/// The coefficients of a Chebyshev series.
pub struct Series(Vec<Complex64>);

impl Series {
    /// The series through these values at the nodes, less its last coefficients as far as they are `negligible`.
    fn through(values: &[Complex64], negligible: f64) -> Self {
        let len = values.len();
        let cosines: Vec<_> = (0..4 * len).map(|step| (0.5 * PI * step as f64 / len as f64).cos()).collect();
        let coefficient = |degree: usize| {
            let terms = values
                .iter()
                .enumerate()
                .map(|(node, value)| value * cosines[degree * (2 * node + 1) % (4 * len)]);
            terms.sum::<Complex64>() * if degree == 0 { 1.0 } else { 2.0 } / len as f64
        };
        let mut coefficients: Vec<_> = (0..len).map(coefficient).collect();
        coefficients
            .truncate(coefficients.iter().rposition(|term| term.norm() > negligible).unwrap_or(0) + 1);
        Self(coefficients)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The series at `x`, by Clenshaw's recurrence.
    pub fn at(&self, x: f64) -> Complex64 {
        let step =
            |(next, later): (Complex64, Complex64), term: &Complex64| (2.0 * x * next + (term - later), next);
        let (next, later) = self.0[1..].iter().rev().fold((Complex64::ZERO, Complex64::ZERO), step);
        x * next + (self.0[0] - later)
    }
}

/// Each term's function of `u` and of `v`. No value of their sum errs by much more than `error`.
pub fn separate(c: f64, error: f64) -> Vec<[Series; 2]> {
    let len = (1.25 * c) as usize + 48;
    let nodes: Vec<_> = (0..len).map(|node| (PI * (node as f64 + 0.5) / len as f64).cos()).collect();
    let mut rest: Vec<_> =
        nodes.iter().flat_map(|u| nodes.iter().map(move |v| Complex64::cis(-c * u * v))).collect();
    // All rows start equally large, so the first pivot is the middle row, which is the most like the others.
    let mut pivot = len / 2 * len;
    let mut terms = Vec::new();
    while rest[pivot].norm() > error && terms.len() < len {
        let row = &rest[pivot / len * len..][..len];
        let size = (row.iter().map(Complex64::norm_sqr).sum::<f64>() / len as f64).sqrt();
        let of_v: Vec<_> = row.iter().map(|entry| entry / size).collect();
        let project_out = |row: &mut [Complex64]| {
            let share = row.iter().zip(&of_v).map(|(entry, unit)| entry * unit.conj()).sum::<Complex64>()
                / len as f64;
            row.iter_mut().zip(&of_v).for_each(|(entry, unit)| *entry -= share * unit);
            share
        };
        let of_u: Vec<_> = rest.chunks_mut(len).map(project_out).collect();
        terms.push([
            Series::through(&of_u, TRUNCATION * error),
            Series::through(&of_v, TRUNCATION * error / size),
        ]);
        pivot =
            (0..rest.len()).max_by(|&a, &b| rest[a].norm_sqr().total_cmp(&rest[b].norm_sqr())).unwrap_or(0);
    }
    terms
}
