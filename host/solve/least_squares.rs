//! The inverse of type 2, in the least-squares sense.

use std::fmt;
use std::ops::ControlFlow;

use num_complex::Complex;
use rustnufft_shared::formula::vector::{Pick, Weigh};

use super::conjugate_gradients::{self, Options, SolveReport};
use super::device_methods;
use super::toeplitz::{self, Toeplitz};
use super::weighting::{Model, Weighting, weighting_setters};
use crate::api::workbench::{Array, NONE, Workbench, count_vectors};
use crate::api::{PlanBuilder, Points, Real, View, ViewMut};
use crate::engine::{Engine, Sink, Source};
use crate::error::{Error, Result};
use crate::spec::{self, Request, Spec};
use crate::stages::{chunks, elements};

/// The Toeplitz form is only within the tolerance of positive, so it must not be driven that far.
const RESIDUAL_PER_TOLERANCE: f64 = 10.0;
/// It has to be built first, so it must save at least this share of an iteration.
const WORTHWHILE_SAVING: f64 = 0.4;

/// The settings of a [`LeastSquares`], from [`LeastSquares::builder`]. They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct LeastSquaresBuilder<'a, T> {
    weighting: Weighting<'a, T>,
    options: Options,
}

impl<'a, T: Real> LeastSquaresBuilder<'a, T> {
    weighting_setters!();

    /// `λ`, the factor of the Tikhonov term. Without maps, the operator that it is added to has the sum of
    /// the weights on its diagonal. The default is zero.
    pub fn damping(mut self, damping: f64) -> Self {
        self.options.damping = damping;
        self
    }

    /// The most iterations, at least one. The default is 100.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.options.max_iterations = iterations;
        self
    }

    /// The relative residual of the normal equations at which to stop, from 0 to below 1. The default
    /// is ten times the tolerance, and at most 0.01.
    pub fn residual(mut self, residual: f64) -> Self {
        self.options.residual = residual;
        self
    }

    /// Starts each solve from what its output holds, not from zero.
    pub fn warm_start(mut self, warm_start: bool) -> Self {
        self.options.warm_start = warm_start;
        self
    }

    /// Makes the solver, which keeps its own copy of the points, weights and maps.
    pub fn build<'b>(&self, points: impl Into<Points<'b>>) -> Result<LeastSquares<T>> {
        let Options { damping, max_iterations, residual, .. } = self.options;
        self.weighting.settings.check()?;
        if !(0.0..f64::INFINITY).contains(&damping) {
            return Err(Error::invalid("damping", damping, "use a finite number, zero or more"));
        }
        if !(0.0..1.0).contains(&residual) {
            return Err(Error::invalid("residual", residual, "use a number from 0 to below 1, such as 1e-4"));
        }
        if max_iterations == 0 {
            return Err(Error::invalid("max_iterations", 0, "use at least 1"));
        }
        self.weighting.build(&points.into(), |model| LeastSquares::new(model, self.options))
    }
}

/// Finds the modes `f` that minimise `‖√W (A f - values)‖² + λ ‖f‖²`, where `A` is type 2, by conjugate
/// gradients on the normal equations. With maps, `A f` stands for `A Q f` over all of them.
///
/// Each vector of a batch and each stacked set is a problem of its own.
///
/// ```
/// use rustnufft::{Complex64, LeastSquares, Plan};
///
/// let x: Vec<f64> = (0..40).map(|j| f64::from(j * j) * 0.37).collect();
/// let values: Vec<_> = x.iter().map(|x| Complex64::cis(-3.0 * x)).collect();
///
/// let settings = Plan::<f64>::builder(&[8]).tolerance(1e-10);
/// let mut modes = [Complex64::ZERO; 8];
/// let report = LeastSquares::builder(&settings).build(&[&x])?.solve(&values, &mut modes)?;
/// assert!(report.converged && (modes[4 + 3] - 1.0).norm() < 1e-7);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct LeastSquares<T> {
    bench: Workbench<T>,
    options: Options,
    transforms: Transforms<T>,
    toeplitz: Option<Toeplitz<T>>,
}

/// Types 1 and 2, with the weights between them.
struct Transforms<T> {
    engine: Box<dyn Engine<T>>,
    weights: Option<Array<T>>,
    /// Those of `in_flight` vectors of modes.
    values: Array<Complex<T>>,
    in_flight: usize,
    points: usize,
    maps: usize,
    sets: usize,
    modes_per_set: usize,
}

impl<T: Real> LeastSquares<T> {
    /// Starts a solver for the type 2 that these settings describe. Their memory limit covers the
    /// transforms; a solve also needs one chunk of values, and five arrays as long as its output.
    /// Building may need as much more as a [`NormalOperator`](crate::NormalOperator)'s does.
    pub fn builder<'a>(settings: &PlanBuilder<T>) -> LeastSquaresBuilder<'a, T> {
        let residual = (RESIDUAL_PER_TOLERANCE * settings.request.tolerance).min(0.01);
        let options = Options { damping: 0.0, max_iterations: 100, residual, warm_start: false };
        LeastSquaresBuilder { weighting: Weighting::new(settings), options }
    }

    fn new(mut model: Model<T>, mut options: Options) -> Result<Self> {
        options.damping *= normalise_weights(&mut model, options.damping)?;
        let (request, device) = (&model.request, &model.bench.device);
        let spec = spec::plan(request, device.cost_model())?;
        let mut engine = T::engine(device, &spec)?;
        engine.set_points(&spec, &model.points)?;
        engine.set_mode_weights(model.maps)?;
        let toeplitz = match toeplitz_if_faster(&model, &spec, options.residual) {
            Err(
                Error::MemoryLimit { .. }
                | Error::OutOfMemory { .. }
                | Error::TooLarge { .. }
                | Error::UnreachableTolerance { .. },
            ) => None,
            outcome => outcome?,
        };
        let (points, maps) = (request.points, model.map_count);
        let in_flight = spec.footprint.vectors_in_flight.div_ceil(maps);
        let transforms = Transforms {
            values: model.bench.array((in_flight * maps).saturating_mul(points))?,
            sets: request.sets,
            modes_per_set: request.modes.iter().product(),
            weights: model.weights,
            engine,
            in_flight,
            points,
            maps,
        };
        Ok(Self { bench: model.bench, options, transforms, toeplitz })
    }

    /// Solves for `modes`, `[vector][set][mode]`, given `values`, `[vector][map][point]`.
    ///
    /// Not converging is no error: the report tells. On a GPU the arrays stay there, and the host waits
    /// for two numbers of each problem in each iteration.
    pub fn solve<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        modes: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<SolveReport> {
        self.solve_with(values, modes, |_| ControlFlow::Continue(()))
    }

    /// [`solve`](Self::solve), calling `progress` after each iteration. If that breaks, `modes` get the
    /// solution so far.
    pub fn solve_with<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        modes: impl Into<ViewMut<'a, Complex<T>>>,
        mut progress: impl FnMut(&SolveReport) -> ControlFlow<()>,
    ) -> Result<SolveReport> {
        let (values, modes) = (("the array of values", values.into()), ("the array of modes", modes.into()));
        let Self { bench, options, transforms, toeplitz } = self;
        let (per_vector, row) = (transforms.maps * transforms.points, transforms.modes_per_set);
        let vectors = count_vectors([
            (modes.0, modes.1.len(), transforms.sets * row),
            (values.0, values.1.len(), per_vector),
        ])?;
        let mut report = SolveReport { iterations: 0, residual: 0.0, converged: true };
        bench.device.run(values, modes, |values, modes| {
            if vectors == 0 {
                return Ok(());
            }
            let mut right = bench.array(modes.len())?;
            transforms.weighted_type1(bench, Given::Values(values), right.sink())?;
            let mut operator = |input: &Array<Complex<T>>, output: &mut Array<Complex<T>>| match toeplitz {
                Some(toeplitz) => toeplitz.apply(bench, (input.source(), output.sink()), vectors),
                None => transforms.weighted_type1(bench, Given::Modes(input.source()), output.sink()),
            };
            report = conjugate_gradients::solve(
                bench,
                &mut operator,
                (right, row),
                modes,
                *options,
                &mut progress,
            )?;
            Ok(())
        })?;
        Ok(report)
    }

    device_methods!(solver => Some(&mut solver.transforms.engine));
}

/// Scales the weights by a power of two that brings the largest of them, or the damping, near one, and
/// returns it. The solution is the same, but their products with the values can no longer vanish.
fn normalise_weights<T: Real>(model: &mut Model<T>, damping: f64) -> Result<f64> {
    let (bench, Some(weights)) = (&model.bench, &model.weights) else { return Ok(1.0) };
    let largest = bench.bounds::<T, _>(weights.source(), [1, weights.len()], 0.0)?[0].greatest;
    let scale = conjugate_gradients::scale_to_one(largest.max(damping));
    let mut scaled = bench.array(weights.len())?;
    bench.map(scaled.sink(), Pick::<T, T>::new(0, 1, scale), weights.source())?;
    model.weights = Some(scaled);
    Ok(scale)
}

fn toeplitz_if_faster<T: Real>(
    model: &Model<T>,
    transforms: &Spec,
    residual: f64,
) -> Result<Option<Toeplitz<T>>> {
    let (request, device) = (&model.request, model.bench.device.cost_model());
    let memory_limit = request.memory_limit.saturating_sub(transforms.footprint.bytes);
    let ffts = toeplitz::plan(&Request { memory_limit, ..request.clone() }, device)?;
    let seconds = |spec: &Spec| device.seconds(&spec.request, &spec.grid, spec.kernel.width);
    let is_faster = seconds(&ffts) < (1.0 - WORTHWHILE_SAVING) * seconds(transforms);
    let is_safe = residual >= RESIDUAL_PER_TOLERANCE * request.tolerance * (1.0 - 1e-9);
    (is_faster && is_safe).then(|| Toeplitz::new(model, &ffts)).transpose()
}

/// Where the values for [`Transforms::weighted_type1`] come from.
enum Given<'a, T> {
    Values(Source<'a, Complex<T>>),
    /// Type 2 of these.
    Modes(Source<'a, Complex<T>>),
}

impl<T: Real> Transforms<T> {
    fn weighted_type1(
        &mut self,
        bench: &Workbench<T>,
        given: Given<T>,
        mut output: Sink<Complex<T>>,
    ) -> Result<()> {
        let (modes, values) = (self.sets * self.modes_per_set, self.maps * self.points);
        chunks(output.len() / modes, self.in_flight).try_for_each(|chunk| {
            let (len, vectors) = (chunk.len() * values, chunk.len() * self.maps);
            match given {
                Given::Values(all) => {
                    bench.copy(all.part(elements(&chunk, values)), self.values.start_mut(len))
                }
                Given::Modes(all) => self.engine.type2(
                    all.part(elements(&chunk, modes)),
                    self.values.start_mut(len),
                    vectors,
                    None,
                ),
            }?;
            if let Some(weights) = &self.weights {
                bench.fill(
                    (self.values.start_mut(len), self.points),
                    Weigh::<T>::default(),
                    (weights.source(), NONE),
                )?;
            }
            self.engine.type1(self.values.start(len), output.part(elements(&chunk, modes)), vectors, None)
        })
    }
}

impl<T: Real> fmt::Debug for LeastSquares<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("LeastSquares");
        fields
            .field("options", &self.options)
            .field("toeplitz", &self.toeplitz.is_some())
            .finish_non_exhaustive()
    }
}
