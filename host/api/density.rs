//! Density compensation.

use super::runner::Runner;
use super::{Device, PlanBuilder, Points, Real, ViewMut, forward_settings};
use crate::error::{Error, Result};
use crate::ops::density::compensate;

/// Finds a weight `w[j]` for each point such that `type1(w · type2(f))` is close to `f`.
///
/// A weight is about the share of the period's volume that its point stands for. Where points are
/// further apart than the modes allow, no weights can undo that, and they level off.
///
/// ```
/// use rustnufft::DensityCompensation;
///
/// let x: Vec<f64> = (0..100).map(|j| std::f64::consts::TAU * f64::from(j) / 100.0).collect();
/// let mut weights = [0.0f32; 100];
/// DensityCompensation::new(&[32]).compute(&[&x], &mut weights)?;
/// assert!(weights.iter().all(|weight| (weight - 0.01).abs() < 1e-5));
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DensityCompensation<T> {
    settings: PlanBuilder<T>,
    iterations: usize,
}

impl<T: Real> DensityCompensation<T> {
    /// For transforms with this many modes along each of one to three axes, slowest first.
    pub fn new(modes: &[usize]) -> Self {
        Self { settings: PlanBuilder::new(modes).tolerance(1e-4), iterations: 20 }
    }

    /// How many times to spread and interpolate, at least once. The default is 20.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    forward_settings! {
        /// See [`PlanBuilder::periods`].
        periods(periods: &[f64]);
        /// Where to run. The default is [`Device::best`].
        device(device: &Device);
        /// See [`PlanBuilder::deterministic`].
        deterministic(deterministic: bool);
    }

    /// Writes one weight for each point. Stacked sets are weighed each on its own.
    pub fn compute<'a>(
        &self,
        points: impl Into<Points<'a>>,
        weights: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        const NAME: &str = "the array of weights";
        self.settings.check()?;
        if self.iterations == 0 {
            return Err(Error::invalid("number of iterations", 0, "use at least 1"));
        }
        let given = points.into();
        let output = weights.into();
        let request = &self.settings.request;
        Runner::new(self.settings.chosen_device())?.with_subset(&given, request, |call, exec, subset| {
            if output.len() != subset.all() {
                let needed = format!("{}, one for each point", subset.all());
                return Err(Error::LengthMismatch { name: NAME, found: output.len(), needed });
            }
            call.admit(NAME, output.as_view())?;
            subset.points(call, exec, |_, points| {
                let settings = (request, self.iterations);
                let Some(selection) = &subset.selection else {
                    return compensate(exec, settings, points, output.sink);
                };
                let mut kept = exec.queue.array(selection.kept())?;
                compensate(exec, settings, points, kept.sink())?;
                exec.queue.writing(output.sink, |all| selection.scatter_reals(exec, kept.source(), all))
            })
        })
    }
}
