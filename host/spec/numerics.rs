//! The few numerical routines that fitting a kernel needs.

use std::f64::consts::PI;

use super::memo::Memo;

/// Nodes and weights of the Gauss–Legendre rule on [-1, 1], in ascending order.
pub fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    static RULES: Memo<usize, Vec<(f64, f64)>> = Memo::new();
    RULES.get(count, || find_rule(count))
}

fn find_rule(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let root = |index: usize| {
        let mut x = -(PI * (index as f64 + 0.75) / (n + 0.5)).cos();
        let mut slope = 1.0;
        for _ in 0..4 {
            let (mut below, mut value) = (1.0, x);
            for degree in (2..=count).map(|degree| degree as f64) {
                // The reciprocal does not wait for the recurrence, as a division would.
                let step = (x * value - below) * (1.0 - degree.recip());
                (below, value) = (value, x * value + step);
            }
            slope = n * (below - x * value) / (1.0 - x * x);
            x -= value / slope;
        }
        (x, 2.0 / ((1.0 - x * x) * slope * slope))
    };
    let mut rule: Vec<_> = (0..count.div_ceil(2)).map(root).collect();
    for index in (0..count / 2).rev() {
        rule.push((-rule[index].0, rule[index].1));
    }
    rule
}

/// The coefficients, lowest power first, of the polynomial through `values` at `nodes`.
pub fn interpolating_polynomial(nodes: &[f64], mut values: Vec<f64>) -> Vec<f64> {
    let count = nodes.len();
    for order in 1..count {
        for i in (order..count).rev() {
            values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order]);
        }
    }
    for order in (0..count - 1).rev() {
        for i in order..count - 1 {
            values[i] -= nodes[order] * values[i + 1];
        }
    }
    values
}

/// A Chebyshev series on [-1, 1].
#[derive(Clone, Debug, PartialEq)]
pub struct Chebyshev(pub Vec<f64>);

impl Chebyshev {
    pub fn interpolate(terms: usize, function: impl Fn(f64) -> f64) -> Self {
        let cosines: Vec<f64> =
            (0..4 * terms).map(|step| (PI * step as f64 / (2 * terms) as f64).cos()).collect();
        let samples: Vec<f64> = (0..terms).map(|node| function(cosines[2 * node + 1])).collect();
        let coefficient = |order: usize| {
            let products = samples
                .iter()
                .enumerate()
                .map(|(node, value)| value * cosines[order * (2 * node + 1) % (4 * terms)]);
            products.sum::<f64>() * if order == 0 { 1.0 } else { 2.0 } / terms as f64
        };
        Self((0..terms).map(coefficient).collect())
    }

    /// The series at `N` arguments at once, which hides the latency of the recurrence.
    #[inline(always)]
    pub fn at<const N: usize>(&self, x: [f64; N]) -> [f64; N] {
        let (mut near, mut far) = ([0.0; N], [0.0; N]);
        for coefficient in self.0[1..].iter().rev() {
            for i in 0..N {
                (near[i], far[i]) = (2.0 * x[i] * near[i] + (coefficient - far[i]), near[i]);
            }
        }
        for i in 0..N {
            near[i] = x[i] * near[i] + (self.0[0] - far[i]);
        }
        near
    }
}

/// A QR factorisation by modified Gram–Schmidt, for least squares with many right-hand sides.
pub struct LeastSquares {
    q_columns: Vec<Vec<f64>>,
    r_columns: Vec<Vec<f64>>,
}

impl LeastSquares {
    pub fn new(columns: impl Iterator<Item = Vec<f64>>) -> Self {
        let mut factors = Self { q_columns: Vec::new(), r_columns: Vec::new() };
        for mut column in columns {
            let mut components = factors.project_out(&mut column);
            let norm = dot(&column, &column).sqrt();
            column.iter_mut().for_each(|value| *value /= norm);
            components.push(norm);
            factors.q_columns.push(column);
            factors.r_columns.push(components);
        }
        factors
    }

    pub fn solve(&self, mut target: Vec<f64>) -> Vec<f64> {
        let mut solution = self.project_out(&mut target);
        for (index, column) in self.r_columns.iter().enumerate().rev() {
            solution[index] /= column[index];
            for above in 0..index {
                solution[above] -= column[above] * solution[index];
            }
        }
        solution
    }

    fn project_out(&self, vector: &mut [f64]) -> Vec<f64> {
        let remove = |basis: &Vec<f64>| {
            let component = dot(basis, vector);
            vector.iter_mut().zip(basis).for_each(|(value, basis)| *value -= component * basis);
            component
        };
        self.q_columns.iter().map(remove).collect()
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
