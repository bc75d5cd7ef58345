//! What to change after a solve that did not converge, judged by how its residual fell.

use super::Arguments;

/// Relative to the normal operator. It calms the noise and leaves the resolution.
const MILD_DAMPING: f64 = 0.01;
/// A solve has stalled if its second half gained less than this share of the digits that its first did.
const STALLED: f64 = 0.25;
/// A damped solve may be told to run this many times as long.
const PATIENCE: f64 = 10.0;
/// Fewer iterations show no trend.
const FEWEST_TO_JUDGE: usize = 8;

pub struct Attempt<'a> {
    pub arguments: &'a Arguments,
    /// The residual after each iteration.
    pub history: &'a [f64],
    /// That of the result, which unlike the history includes the transforms' own error.
    pub residual: f64,
    pub operator_size: f64,
}

impl Attempt<'_> {
    pub fn advice(&self) -> String {
        let Arguments { accuracy, damping, .. } = self.arguments;
        if self.residual <= 10.0 * accuracy.tol {
            let reachable = 2.0 * self.residual;
            return format!(
                "That is near the transforms' own error: lower --tol, or ask for --residual {reachable:.0e}"
            );
        }
        let (digits, iterations) = (self.digits(), self.history.len());
        if digits[iterations] == 0.0 && iterations < self.arguments.max_iterations {
            return "No iteration could lower it: scale the values, weights, maps and --damping nearer to \
                    one, or save the values as complex128"
                .into();
        }
        let (early, late) = (digits[iterations / 2], digits[iterations] - digits[iterations / 2]);
        let missing = (-self.arguments.target().max(accuracy.tol).log10() - digits[iterations]).max(0.0);
        let needed = iterations as f64 * (1.0 + 0.5 * missing / late);
        // Damping keeps the noise out, so a slow end is then worth waiting for.
        let is_worthwhile =
            late > STALLED * early || (*damping > 0.0 && needed < PATIENCE * iterations as f64);
        let has_trend = iterations >= FEWEST_TO_JUDGE;
        if (has_trend && !is_worthwhile) || iterations < self.arguments.max_iterations {
            let (knee, remedy) = (knee(&digits), self.more_damping());
            let reached = (1.1 * 0.1f64.powf(digits[knee])).min(0.9);
            return format!(
                "It fell little after iteration {knee}, so the data hardly determines some modes, and the later \
                 iterations fill them with noise: use {remedy}, or stop there with --residual {reached:.1e}"
            );
        }
        let more = if has_trend {
            format!("It was still falling, at a rate that needs about --max-iterations {:.0}", 1.5 * needed)
        } else {
            "So few show no trend: allow more --max-iterations".into()
        };
        if *damping > 0.0 {
            more
        } else {
            format!("{more}. For undersampled or noisy data, add {}", self.more_damping())
        }
    }

    /// The most decimal digits gained so far, before the first iteration and after each.
    fn digits(&self) -> Vec<f64> {
        let gained = self.history.iter().scan(0.0, |most: &mut f64, residual| {
            *most = most.max(-residual.log10());
            Some(*most)
        });
        std::iter::once(0.0).chain(gained).collect()
    }

    fn more_damping(&self) -> String {
        let Arguments { weights, density, damping, .. } = self.arguments;
        let mild = MILD_DAMPING * self.operator_size;
        if weights.is_some() || *density {
            format!("--damping {:.0e}", mild.max(10.0 * damping))
        } else {
            format!("--density --damping {mild:.0e}")
        }
    }
}

/// The iteration that is furthest ahead of a steady gain.
fn knee(digits: &[f64]) -> usize {
    let last = digits.len() - 1;
    let lead = |iteration: usize| digits[iteration] - digits[last] * iteration as f64 / last as f64;
    (1..=last).rev().max_by(|&a, &b| lead(a).total_cmp(&lead(b))).unwrap_or(1)
}
