//! Approximates `exp(-i c u v - d s (v + 1))`, for `u` and `v` from -1 to 1 and `s` from 0 to 1, by a short sum of
//! products of a function of `u` and `s` and a function of `v`.
//!
//! On Chebyshev nodes the function is a matrix. Pivoted Gram–Schmidt projects its rows out one at a time, until the
//! largest remainder is small enough. The products are then orthogonal, so their sum does not magnify rounding. The
//! remainder is analytic in `d s + i c u`, and so is largest on the border of that rectangle, which alone needs rows.

use std::f64::consts::PI;

use num_complex::Complex64;

/// The share of the allowed error that dropping the last coefficients of all the series may add.
const TRUNCATION: f64 = 0.01;

/// The coefficients of a Chebyshev series.
pub struct Series(Vec<Complex64>);

impl Series {
    /// From its values at the nodes, less its last coefficients as far as they are `negligible`.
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

    /// Clenshaw's recurrence.
    pub fn at(&self, x: f64) -> Complex64 {
        let step =
            |(next, later): (Complex64, Complex64), term: &Complex64| (2.0 * x * next + (term - later), next);
        let (next, later) = self.0[1..].iter().rev().fold((Complex64::ZERO, Complex64::ZERO), step);
        x * next + (self.0[0] - later)
    }
}

/// The functions of `v`, which are orthonormal on the nodes.
pub struct Basis {
    /// `c` and `d`.
    scales: [f64; 2],
    /// The positive ones, which the negative ones mirror.
    nodes: Vec<f64>,
    /// `[term][node]`.
    values: Vec<Vec<Complex64>>,
    pub series: Vec<Series>,
}

impl Basis {
    /// No value of the sum errs by much more than `error` times the root mean square over `v`.
    pub fn new(c: f64, d: f64, error: f64) -> Self {
        let half = (0.625 * (c + d)) as usize + 24;
        let error = error / (1.0 + 4.0 * d).sqrt();
        let nodes = (0..half).map(|node| (PI * (node as f64 + 0.5) / (2 * half) as f64).cos()).collect();
        let mut basis = Self { scales: [c, d], nodes, values: Vec::new(), series: Vec::new() };
        // All rows start about equally large, so the first pivot is the middle row, which is the most like the others.
        let along = || basis.nodes.iter().rev().flat_map(|&node| [-node, node]);
        let mut border: Vec<_> = along().map(|u| [u, 0.0]).collect();
        if d > 0.0 {
            border.extend(along().flat_map(|x| [[x, 1.0], [-1.0, 0.5 + 0.5 * x], [1.0, 0.5 + 0.5 * x]]));
        }
        let mut rest: Vec<_> = border.into_iter().map(|place| basis.row(place)).collect();
        let mut pivot = 0;
        let mut largest = 1.0;
        while largest > error && basis.values.len() < 2 * half {
            let mut unit = rest[pivot].clone();
            // A small remainder is mostly rounding, which is not orthogonal to anything.
            basis.values.iter().for_each(|earlier| project_out(earlier, &mut unit));
            let size = share(&unit, &unit).re.sqrt();
            unit.iter_mut().for_each(|entry| *entry /= size);
            rest.iter_mut().for_each(|row| project_out(&unit, row));
            basis.series.push(Series::through(&unit, TRUNCATION * error / size));
            basis.values.push(unit);
            let peaks = rest.iter().map(|row| row.iter().map(Complex64::norm_sqr).fold(0.0, f64::max).sqrt());
            (pivot, largest) = peaks.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        }
        basis
    }

    /// Each term's function of `[u, s]`.
    pub fn shares(&self, place: [f64; 2]) -> impl Iterator<Item = Complex64> {
        let row = self.row(place);
        self.values.iter().map(move |unit| share(unit, &row))
    }

    /// The multiplications that [`shares`](Self::shares) takes, about.
    pub fn work(&self) -> usize {
        2 * self.nodes.len() * (self.values.len() + 8)
    }

    fn row(&self, [u, s]: [f64; 2]) -> Vec<Complex64> {
        let [c, d] = self.scales;
        let len = 2 * self.nodes.len();
        let mut row = vec![Complex64::ZERO; len];
        for (node, &v) in self.nodes.iter().enumerate() {
            let turn = Complex64::cis(-c * u * v);
            let decay = |v: f64| if s > 0.0 { (-d * s * (v + 1.0)).exp() } else { 1.0 };
            (row[node], row[len - 1 - node]) = (turn * decay(v), turn.conj() * decay(-v));
        }
        row
    }
}

/// How much of a row lies along one whose mean square is one.
fn share(unit: &[Complex64], row: &[Complex64]) -> Complex64 {
    row.iter().zip(unit).map(|(entry, unit)| entry * unit.conj()).sum::<Complex64>() / row.len() as f64
}

fn project_out(unit: &[Complex64], row: &mut [Complex64]) {
    let share = share(unit, row);
    row.iter_mut().zip(unit).for_each(|(entry, unit)| *entry -= share * unit);
}
