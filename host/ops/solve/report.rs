//! How a solve went, and what to change if it did not converge.

use std::fmt;

/// A solve has stalled if its second half gained less than this share of the digits that its first did.
const STALLED: f64 = 0.25;
/// If the second half of a solve leaves this share of the misfit, that is noise, and fitting it does harm.
const ONLY_NOISE_IS_LEFT: f64 = 0.8;
/// The signal has been fitted once the residual is this share of the values' relative noise.
const RESIDUAL_PER_NOISE: f64 = 0.1;
/// A stall below this residual, with a misfit that still falls, comes of modes that exact values determine only
/// weakly. More iterations find those.
const BELOW_ANY_NOISE: f64 = 1e-5;
/// Fewer iterations show no trend.
const FEWEST_TO_JUDGE: usize = 8;
/// Down to this residual, the iterations fit what the samples determine well.
const WELL_DETERMINED: f64 = 0.02;

/// How far a solve has come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SolveReport {
    /// The iterations done.
    pub iterations: usize,
    /// The norm of the normal equations' residual over that of their right-hand side, for the worst
    /// vector and set. In the final report it is recomputed from the solution.
    pub residual: f64,
    /// Whether that is within the target.
    pub converged: bool,
    /// What to change, in the final report of a solve that did not converge and that its caller did not stop.
    pub advice: Option<Advice>,
    /// How each problem went, `[vector][set]`.
    pub problems: Vec<Outcome>,
}

/// How far one vector and set of a batch has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The iterations that it took part in.
    pub iterations: usize,
    /// Its relative residual.
    pub residual: f64,
    /// Whether that is within the target.
    pub converged: bool,
    /// Whether it is neither within the target nor as near the solution as rounding allows.
    pub is_truncated: bool,
}

/// What to change after a solve that did not converge. It displays as a sentence.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Advice {
    /// Rounding keeps the residual from falling.
    #[non_exhaustive]
    AskForLess {
        /// A residual that can be reached.
        residual: f64,
    },
    /// The residual is still falling.
    #[non_exhaustive]
    IterateMore {
        /// About as many iterations as the present rate needs.
        max_iterations: usize,
    },
    /// The samples hardly determine some modes, which further iterations fill with the values' noise.
    #[non_exhaustive]
    Regularise {
        /// The iterations that fitted the rest.
        max_iterations: usize,
    },
}

impl SolveReport {
    pub(crate) fn of(iterations: usize, problems: Vec<Outcome>) -> Self {
        let residual = problems.iter().map(|problem| problem.residual).fold(0.0, f64::max);
        let converged = problems.iter().all(|problem| problem.converged);
        Self { iterations, residual, converged, advice: None, problems }
    }
}

/// What is known of a solve that did not converge.
pub(super) struct Evidence<'a> {
    /// The worst residual after each iteration.
    pub history: &'a [f64],
    /// The largest value left unexplained at first, after half of the iterations, and after all.
    pub misfits: Option<[f64; 3]>,
    pub is_damped: bool,
}

impl Evidence<'_> {
    /// `target` is the residual that was asked for.
    pub fn advice(&self, report: &SolveReport, target: f64) -> Advice {
        if !report.problems.iter().any(|problem| problem.is_truncated) {
            return Advice::AskForLess { residual: 2.0 * report.residual };
        }
        let least_until = |end: usize| self.history[..end].iter().copied().fold(1.0, f64::min);
        let done = self.history.len();
        let least = least_until(self.history.len());
        let stop_below = |enough: f64| {
            let index = self.history.iter().position(|&residual| residual < enough.max(2.0 * least));
            Advice::Regularise { max_iterations: index.map_or(1, |index| index + 1) }
        };
        if let Some([first, halfway, last]) = self.misfits
            && last > ONLY_NOISE_IS_LEFT * halfway
        {
            return stop_below(WELL_DETERMINED.min(RESIDUAL_PER_NOISE * last / first));
        }
        let early = -least_until(done / 2).log10();
        let all = -least.log10();
        let has_stalled = done >= FEWEST_TO_JUDGE && all - early < STALLED * early;
        if done == 0 || (has_stalled && !self.is_damped && least > BELOW_ANY_NOISE) {
            return stop_below(WELL_DETERMINED);
        }
        let halves = (least / target.max(f64::EPSILON)).log10() / (all - early);
        // Conjugate gradients gain digits unevenly, so the estimate is generous, and bounded on both sides.
        let growth = if halves.is_finite() { (1.5 + halves).clamp(2.0, 10.0) } else { 10.0 };
        Advice::IterateMore { max_iterations: (growth * done as f64) as usize }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AskForLess { residual } => write!(
                formatter,
                "Rounding keeps it from falling. Ask for residual={residual:.0e}, or use a higher precision"
            ),
            Self::IterateMore { max_iterations } => {
                write!(
                    formatter,
                    "It is still falling. If the values are noisy, add damping. Go on, with about max_iterations={max_iterations}"
                )
            }
            Self::Regularise { max_iterations } => write!(
                formatter,
                "The samples hardly determine some modes, and more iterations fill those with the values' noise. \
                 Add damping, such as 0.01 with density weights, or stop early with max_iterations={max_iterations}. \
                 If the values have no noise, raise max_iterations instead"
            ),
        }
    }
}
