//! One transform of type 1 or 2: planning it, timing it, and checking it against the direct sum.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustnufft::{
    Complex, Complex64, Device, Error, ModeOrder, Plan, PlanInfo, Sign, StageTimes, View, ViewMut,
};
use rustnufft_oracle::{DirectSum, relative_error, sample_indices};

use crate::files::{Array, Cloud};
use crate::options::{Conventions, Kind, Shape};
use crate::precision::{Float, widen, widen_all, zeros};
use crate::text::tuple;

/// More vectors at once gain little speed for their memory.
pub const VECTORS_AT_ONCE: usize = 32;
/// A direct sum of more terms is sampled, though at no fewer than `FEWEST_SAMPLES` outputs.
const DIRECT_TERMS: usize = 10_000_000;
const FEWEST_SAMPLES: usize = 64;

pub struct Problem<T> {
    pub kind: Kind,
    pub cloud: Cloud,
    pub modes: Shape,
    /// The leading axes of the input and of the output.
    pub batch: Vec<usize>,
    pub input: Vec<Complex<T>>,
    pub conventions: Conventions,
}

/// A transform's times, with its arrays already on the device.
pub struct Timing<T> {
    pub info: PlanInfo,
    pub set_points: Duration,
    pub execute: Duration,
    pub stages: StageTimes,
    pub output: Vec<Complex<T>>,
}

/// Exact outputs of the first and the last vector, and where they lie.
pub struct Reference {
    indices: Vec<usize>,
    exact: Vec<Complex64>,
}

impl<T: Float> Problem<T> {
    /// Type 1 needs `modes`. For type 2 they follow from the arrays, and must agree if given.
    pub fn from_files(
        kind: Kind,
        (points, values): (&Array, &Array),
        modes: Option<&Shape>,
        conventions: Conventions,
    ) -> Result<Self> {
        let (cloud, modes, own_axes) = match (kind, modes) {
            (Kind::Type1, None) => bail!("type 1 needs --modes, such as --modes 256x200"),
            (Kind::Type1, Some(modes)) => {
                let count =
                    values.shape.last().with_context(|| format!("{values} needs an axis of points"))?;
                let fitting = (*count, modes.0.len());
                let needed = format!("--modes {modes} and {values} need points of shape {fitting:?}");
                (Cloud::read(points, |m, d| (m, d) == fitting, &needed)?, modes.clone(), 1)
            }
            (Kind::Type2, Some(modes)) => {
                let ending = tuple(&modes.0);
                ensure!(
                    values.shape.ends_with(&modes.0),
                    "{values} does not fit: --modes {modes} needs it to end in {ending}"
                );
                let needed = format!("--modes {modes} needs points of shape (M, {})", modes.0.len());
                (Cloud::read(points, |_, d| d == modes.0.len(), &needed)?, modes.clone(), modes.0.len())
            }
            (Kind::Type2, None) => {
                let needed =
                    format!("points are (M, d), with d from 1 to 3, and {values} must have d axes of modes");
                let cloud = Cloud::read(points, |_, d| d <= values.shape.len(), &needed)?;
                let modes = Shape(values.shape[values.shape.len() - cloud.axes.len()..].to_vec());
                ensure!(!modes.0.contains(&0), "{values} has an axis with no modes");
                let dimensions = modes.0.len();
                (cloud, modes, dimensions)
            }
        };
        let batch = values.shape[..values.shape.len() - own_axes].to_vec();
        Ok(Self { kind, cloud, modes, batch, input: values.complex()?, conventions })
    }

    pub fn vectors(&self) -> usize {
        self.batch.iter().fold(1, |vectors, &axis| vectors.saturating_mul(axis))
    }

    pub fn output_shape(&self) -> Vec<usize> {
        match self.kind {
            Kind::Type1 => [&self.batch[..], &self.modes.0].concat(),
            Kind::Type2 => [&self.batch[..], &[self.cloud.count()]].concat(),
        }
    }

    pub fn plan(&self, device: &Device, tolerance: f64) -> Result<Plan<T>> {
        let builder = Plan::builder(&self.modes.0).device(device).tolerance(tolerance);
        let builder =
            builder.sign(self.conventions.plan_sign(self.kind)).order(self.conventions.mode_order());
        let at_once = self.vectors().clamp(1, VECTORS_AT_ONCE);
        match builder.clone().max_batch(at_once).build(self.cloud.points()) {
            Err(Error::OutOfMemory { .. }) if at_once > 1 => builder.build(self.cloud.points()),
            plan => plan,
        }
        .map_err(|error| self.cloud.blame(error))
    }

    fn execute(
        &self,
        plan: &mut Plan<T>,
        input: View<Complex<T>>,
        output: ViewMut<Complex<T>>,
    ) -> rustnufft::Result<()> {
        match self.kind {
            Kind::Type1 => plan.type1(input, output),
            Kind::Type2 => plan.type2(input, output),
        }
    }

    pub fn solve(&self, plan: &mut Plan<T>) -> Result<Vec<Complex<T>>> {
        let mut output = zeros(&self.output_shape())?;
        self.execute(plan, (&self.input).into(), (&mut output).into())?;
        Ok(output)
    }

    pub fn time(&self, device: &Device, tolerance: f64, repeats: usize) -> Result<Timing<T>> {
        let mut plan = self.plan(device, tolerance)?;
        let axes = self.cloud.axes.iter().map(|axis| device.upload(axis)).collect::<Result<Vec<_>, _>>()?;
        let set_points =
            median_time(device, repeats, || plan.set_points(rustnufft::Points::from_axes(&axes)))?;
        let (input, mut output) =
            (device.upload(&self.input)?, device.upload(&zeros(&self.output_shape())?)?);
        let mut run = |plan: &mut Plan<T>| self.execute(plan, (&input).into(), (&mut output).into());
        let execute = median_time(device, repeats, || run(&mut plan))?;
        let mut stages = (0..repeats).map(|_| plan.time_stages(&mut run)).collect::<Result<Vec<_>, _>>()?;
        stages.sort_by_key(|times| times.gridding + times.fourier);
        Ok(Timing {
            info: plan.info(),
            set_points,
            execute,
            stages: stages[repeats / 2],
            output: output.to_vec()?,
        })
    }

    pub fn reference(&self) -> Reference {
        let mut reference = Reference { indices: Vec::new(), exact: Vec::new() };
        let Some(last) = self.vectors().checked_sub(1) else { return reference };
        let sign = if self.conventions.plan_sign(self.kind) == Sign::Positive { 1 } else { -1 };
        let sum = DirectSum::new(&self.cloud.axes, &self.modes.0, sign);
        let sum = sum.fft_order(self.conventions.mode_order() == ModeOrder::Fft);
        let (inputs, outputs) =
            (self.input.len() / (last + 1), self.output_shape()[self.batch.len()..].iter().product());
        let samples = sample_indices(outputs, samples_to_check(inputs));
        for vector in (0..=last).step_by(last.max(1)) {
            let input = widen_all(&self.input[vector * inputs..][..inputs]);
            reference.indices.extend(samples.iter().map(|index| vector * outputs + index));
            reference.exact.extend(on_all_cores(&samples, |index| match self.kind {
                Kind::Type1 => sum.type1_at(&input, index),
                Kind::Type2 => sum.type2_at(&input, index),
            }));
        }
        reference
    }
}

impl Reference {
    /// With each vector's outputs multiplied by these weights, if there are any.
    pub fn weighted(mut self, weights: &[f64]) -> Self {
        if !weights.is_empty() {
            self.exact
                .iter_mut()
                .zip(&self.indices)
                .for_each(|(z, index)| *z *= weights[index % weights.len()]);
        }
        self
    }

    pub fn outputs(&self) -> usize {
        self.indices.len()
    }

    /// The relative l2 error.
    pub fn error<T: Float>(&self, output: &[Complex<T>]) -> f64 {
        relative_error(
            &self.indices.iter().map(|&index| widen(&output[index])).collect::<Vec<_>>(),
            &self.exact,
        )
    }
}

/// How many outputs to hold against a direct sum of this many inputs.
pub fn samples_to_check(inputs: usize) -> usize {
    (DIRECT_TERMS / inputs.max(1)).max(FEWEST_SAMPLES)
}

/// After one run to warm up.
fn median_time(
    device: &Device,
    repeats: usize,
    mut work: impl FnMut() -> rustnufft::Result<()>,
) -> Result<Duration> {
    let once = |_| {
        let start = Instant::now();
        work().and_then(|()| device.synchronize()).map(|()| start.elapsed())
    };
    let mut times = (0..=repeats).map(once).collect::<Result<Vec<_>, _>>()?.split_off(1);
    times.sort();
    Ok(times[repeats / 2])
}

fn on_all_cores(indices: &[usize], work: impl Fn(usize) -> Complex64 + Sync) -> Vec<Complex64> {
    let share = indices.len().div_ceil(std::thread::available_parallelism().map_or(1, Into::into)).max(1);
    let mut results = vec![Complex64::ZERO; indices.len()];
    std::thread::scope(|scope| {
        for (indices, results) in indices.chunks(share).zip(results.chunks_mut(share)) {
            let work = &work;
            scope.spawn(move || {
                indices.iter().zip(results).for_each(|(&index, result)| *result = work(index))
            });
        }
    });
    results
}
