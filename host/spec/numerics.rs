//! The few numerical routines that evaluating a kernel needs.

use std::f64::consts::PI;

/// Nodes and weights of the Gauss–Legendre rule on [-1, 1], in ascending order.
pub fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let root = |index: usize| {
        let mut x = -(PI * (index as f64 + 0.75) / (n + 0.5)).cos();
        let mut slope = 1.0;
        for _ in 0..4 {
            let mut below = 1.0;
            let mut value = x;
            for degree in (2..=count).map(|degree| degree as f64) {
                // Multiplying by the reciprocal keeps a slow division out of the recurrence's chain of dependencies.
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

/// A Chebyshev series on [-1, 1].
#[derive(Clone, Debug, PartialEq)]
pub struct Chebyshev(pub Vec<f64>);

impl Chebyshev {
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
