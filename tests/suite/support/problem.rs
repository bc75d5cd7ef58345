//! Random data for a case, with exact answers that any number of plans can be held against.

use rustnufft::{Complex, Complex64, Plan, PlanBuilder};
use rustnufft_oracle::{distance, norm, sample_indices};

use super::{Case, Float, noise, poison, scaled, widen};

/// Past this many terms in a direct sum, only some outputs are checked.
const WHOLE_SUM_TERMS: usize = 20_000_000;
const SAMPLES: usize = 400;

pub struct Problem<T> {
    pub case: Case,
    pub batch: usize,
    pub values: Vec<Complex<T>>,
    pub modes: Vec<Complex<T>>,
    answers: [Answer; 2],
}

/// One type's exact outputs at some indices, and the scale of their errors, vector by vector.
struct Answer {
    indices: Vec<usize>,
    vectors: Vec<(Vec<Complex64>, f64)>,
}

impl<T: Float> Problem<T> {
    /// Draws one vector, or as many as it takes to average over a case with few independent outputs.
    pub fn new(case: Case) -> Self {
        let draws = if case.is_rich { 1 } else { scaled(16, 4) };
        Self::with_batch(case, draws)
    }

    pub fn with_batch(case: Case, batch: usize) -> Self {
        let (value_count, mode_count) = case.lengths();
        let (values, modes) = (noise::<T>(batch * value_count, 11), noise::<T>(batch * mode_count, 12));
        let is_whole = batch * value_count * case.modes() <= WHOLE_SUM_TERMS;
        let answer =
            |inputs: &[Complex<T>], outputs: usize, exact: fn(&Case, &[Complex64], &[usize]) -> _| {
                let samples = if case.is_rich { SAMPLES } else { SAMPLES.div_ceil(batch) };
                let mut indices = sample_indices(outputs, if is_whole { outputs } else { samples });
                indices.sort_unstable();
                let vector = |index: usize| {
                    let input = widen(&inputs[index * (inputs.len() / batch)..][..inputs.len() / batch]);
                    let exact: Vec<Complex64> = exact(&case, &input, &indices);
                    let typical = (indices.len() as f64 / case.sets.len() as f64).sqrt() * norm(&input);
                    let scale = if case.is_rich { norm(&exact) } else { norm(&exact).max(typical) };
                    (exact, scale)
                };
                Answer { vectors: (0..batch).map(vector).collect(), indices }
            };
        let answers =
            [answer(&values, mode_count, Case::exact_type1), answer(&modes, value_count, Case::exact_type2)];
        Self { case, batch, values, modes, answers }
    }

    /// The outputs of types 1 and 2.
    pub fn run(&self, plan: &mut Plan<T>) -> [Vec<Complex<T>>; 2] {
        [type1(plan, &self.values, self.modes.len()), type2(plan, &self.modes, self.values.len())]
    }

    /// The error as the contract defines it: the worst vector's, or with few independent outputs the
    /// root mean square over the vectors.
    pub fn error(&self, kind: usize, output: &[Complex<T>]) -> f64 {
        if !output.iter().all(|z| z.re.into().is_finite() && z.im.into().is_finite()) {
            return f64::INFINITY;
        }
        let Answer { indices, vectors } = &self.answers[kind - 1];
        let errors = vectors.iter().enumerate().map(|(vector, (exact, scale))| {
            let own = &output[vector * output.len() / self.batch..];
            let found: Vec<_> = indices.iter().map(|&index| own[index]).collect();
            distance(&widen(&found), exact) / scale.max(f64::MIN_POSITIVE)
        });
        if self.case.is_rich {
            errors.fold(0.0, f64::max)
        } else {
            (errors.map(|error| error * error).sum::<f64>() / self.batch as f64).sqrt()
        }
    }

    /// Asserts the contract on the outputs of both types, and returns the larger error over the tolerance.
    #[track_caller]
    pub fn judge(&self, outputs: &[Vec<Complex<T>>; 2], tolerance: f64, plan: &Plan<T>) -> f64 {
        let errors = [1, 2].map(|kind| self.error(kind, &outputs[kind - 1]));
        assert!(
            errors.iter().all(|&error| error <= tolerance),
            "errors of {:.2e} (type 1) and {:.2e} (type 2) at a tolerance of {tolerance:.1e} in {}\n\
             {}, batch {}\n{}",
            errors[0],
            errors[1],
            T::NAME,
            self.case,
            self.batch,
            plan.info(),
        );
        errors[0].max(errors[1]) / tolerance
    }

    #[track_caller]
    pub fn check_plan(&self, plan: &mut Plan<T>, tolerance: f64) -> f64 {
        self.judge(&self.run(plan), tolerance, plan)
    }

    /// Checks a plan with default settings, sized for the batch.
    #[track_caller]
    pub fn check(&self, tolerance: f64) -> f64 {
        self.check_with(tolerance, |builder| builder)
    }

    #[track_caller]
    pub fn check_with(&self, tolerance: f64, change: impl FnOnce(PlanBuilder<T>) -> PlanBuilder<T>) -> f64 {
        let builder = change(self.case.builder(tolerance).max_batch(self.batch));
        self.check_plan(&mut self.case.plan(builder), tolerance)
    }
}

#[track_caller]
pub fn type1<T: Float>(plan: &mut Plan<T>, values: &[Complex<T>], len: usize) -> Vec<Complex<T>> {
    let mut modes = poison(len);
    plan.type1(values, &mut modes).unwrap();
    modes
}

#[track_caller]
pub fn type2<T: Float>(plan: &mut Plan<T>, modes: &[Complex<T>], len: usize) -> Vec<Complex<T>> {
    let mut values = poison(len);
    plan.type2(modes, &mut values).unwrap();
    values
}
