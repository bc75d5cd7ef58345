//! Types 1 and 2 on any number of points, a chunk at a time.

use std::fmt;
use std::marker::PhantomData;

use num_complex::Complex;

use super::admit::{Call, count_vectors};
use super::runner::Runner;
use super::shapes::Axes;
use super::{MODES, Number, PlanBuilder, PlanInfo, Points, Real, VALUES, View, ViewMut, device_methods};
use crate::error::{Error, Result};
use crate::ops::chunked::{self, Accumulation, Evaluation, Given, Kept};
use crate::spec::Request;

/// Type 1 of points that come in chunks, with no limit on their total. All go onto one grid, so there is
/// one FFT at the end.
///
/// ```
/// use rustnufft::{Accumulator, Complex64, Plan};
///
/// let mut sum = Accumulator::new(&Plan::<f64>::builder(&[64]).tolerance(1e-9), 1)?;
/// for chunk in 0..10 {
///     let times: Vec<f64> = (0..100).map(|j| f64::from(100 * chunk + j).sqrt()).collect();
///     let samples: Vec<_> = times.iter().map(|t| Complex64::cis(-7.0 * t)).collect();
///     sum.add(&[&times], &samples)?;
/// }
/// let mut spectrum = [Complex64::ZERO; 64];
/// sum.modes(&mut spectrum)?;
/// assert!((spectrum[32 + 7] - 1000.0).norm() < 1e-5);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct Accumulator<T, V = Complex<T>, M = Complex<T>> {
    numbers: PhantomData<(V, M)>,
    sum: Accumulation<T>,
    runner: Runner<T>,
}

impl<T: Real, V: Number<T>, M: Number<T>> Accumulator<T, V, M> {
    /// Starts a batch of so many vectors at zero, for the type 1 that these settings describe. Their memory
    /// limit covers the copies of host arrays too, and `max_batch` has no effect.
    pub fn new(settings: &PlanBuilder<T, V, M>, vectors: usize) -> Result<Self> {
        let mut new = Self::with(settings, 1, vectors, Kept::Totals(vectors.saturating_mul(2)))?;
        new.sum.be_patient();
        Ok(new)
    }

    pub(super) fn with(
        settings: &PlanBuilder<T, V, M>,
        sets: usize,
        vectors: usize,
        kept: Kept,
    ) -> Result<Self> {
        settings.check()?;
        let runner = Runner::new(settings.chosen_device())?;
        let request = with_sets(settings, sets);
        let sum = runner.call(|_, exec| {
            Accumulation::new(exec, &request.modes, chunked::plan(&request, kept, &exec.queue)?, vectors)
        })?;
        Ok(Self { sum, runner, numbers: PhantomData })
    }

    /// Adds one set of points of any length, with their values, `[vector][point]`. An error changes nothing.
    ///
    /// Short chunks are gathered until they are worth a pass over the grid. Under a memory limit they are not, and each
    /// call is then best given at least as many points as there are modes.
    pub fn add<'a, 'b>(
        &mut self,
        points: impl Into<Points<'a>>,
        values: impl Into<View<'b, V>>,
    ) -> Result<()> {
        self.add_mixed(points, values.into())
    }

    /// Writes type 1 of all the points so far, `[vector][mode]`. More may be added afterwards.
    pub fn modes<'a>(&mut self, modes: impl Into<ViewMut<'a, M>>) -> Result<()> {
        let modes = modes.into();
        Axes::of(&self.sum.feed.shape, &self.sum.feed.spec.request)[0].check(MODES, modes.origin)?;
        ensure_length(MODES, modes.len(), self.sum.vectors, self.sum.feed.modes())?;
        self.runner.call(|call, exec| {
            call.admit(MODES, modes.as_view())?;
            self.sum.write_modes(exec, M::numbers_mut(modes.sink))
        })
    }

    /// Its choices. `points` is how many it works on at a time, and `bytes` the most that it ever needs.
    pub fn info(&self) -> PlanInfo {
        PlanInfo::new(&self.sum.feed.spec, &self.sum.feed.shape, self.device())
    }

    device_methods!();

    /// [`add`](Self::add) of real or complex values in this call. An accumulator of real values refuses complex ones.
    pub fn add_mixed<'a, I: Number<T>>(
        &mut self,
        points: impl Into<Points<'a>>,
        values: View<I>,
    ) -> Result<()> {
        self.sum.feed.spec.request.check_sides([I::IS_REAL, true])?;
        self.runner.call(|call, exec| {
            let given = admit(call, &points.into(), self.sum.feed.shape.len())?;
            let points = &given.points;
            ensure_sets(points.sets(), &self.sum.feed.spec.request)?;
            Axes::Points(points.count()).check(VALUES, values.origin)?;
            ensure_length(VALUES, values.len(), self.sum.vectors, points.count())?;
            self.sum.add(exec, &given, I::numbers(call.admit(VALUES, values)?))
        })
    }
}

/// Type 2 of fixed modes at points that come in chunks, with no limit on their total. There is one FFT at
/// the start.
///
/// ```
/// use rustnufft::{Complex64, Evaluator, Plan};
///
/// let only_k_1 = [0.0, 0.0, 0.0, 1.0].map(Complex64::from);
/// let mut wave = Evaluator::new(&Plan::<f64>::builder(&[4]).tolerance(1e-9), &only_k_1)?;
/// let mut values = [Complex64::ZERO; 2];
/// for start in [0.0, 10.0, 20.0] {
///     wave.evaluate(&[&[start, start + 0.5]], &mut values)?;
///     assert!((values[0] - Complex64::cis(-start)).norm() < 1e-8);
/// }
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct Evaluator<T, V = Complex<T>, M = Complex<T>> {
    numbers: PhantomData<(V, M)>,
    series: Evaluation<T>,
    runner: Runner<T>,
}

impl<T: Real, V: Number<T>, M: Number<T>> Evaluator<T, V, M> {
    /// Takes a batch of modes, `[vector][mode]`, for the type 2 that these settings describe. Their memory
    /// limit covers the copies of host arrays too, and `max_batch` has no effect.
    pub fn new<'a>(settings: &PlanBuilder<T, V, M>, modes: impl Into<View<'a, M>>) -> Result<Self> {
        Self::with(settings, 1, modes.into())
    }

    pub(super) fn with(settings: &PlanBuilder<T, V, M>, sets: usize, modes: View<M>) -> Result<Self> {
        settings.check()?;
        let runner = Runner::new(settings.chosen_device())?;
        let request = with_sets(settings, sets);
        Axes::of(&request.modes, &request)[0].check(MODES, modes.origin)?;
        let vectors = count_vectors([(MODES, modes.len(), request.modes_per_set().saturating_mul(sets)); 2])?;
        let series = runner.call(|call, exec| {
            let spec = chunked::plan(&request, Kept::Grids(vectors.saturating_sub(1)), &exec.queue)?;
            Evaluation::new(exec, &request.modes, spec, M::numbers(call.admit(MODES, modes)?))
        })?;
        Ok(Self { series, runner, numbers: PhantomData })
    }

    /// Writes the values, `[vector][point]`, at one set of points of any length. A refused call writes nothing.
    pub fn evaluate<'a, 'b>(
        &mut self,
        points: impl Into<Points<'a>>,
        values: impl Into<ViewMut<'b, V>>,
    ) -> Result<()> {
        let points = points.into();
        let values = values.into();
        self.runner.call(|call, exec| {
            let given = admit(call, &points, self.series.feed.shape.len())?;
            let points = &given.points;
            ensure_sets(points.sets(), &self.series.feed.spec.request)?;
            Axes::Points(points.count()).check(VALUES, values.origin)?;
            ensure_length(VALUES, values.len(), self.series.vectors, points.count())?;
            call.admit(VALUES, values.as_view())?;
            self.series.evaluate(exec, &given, V::numbers_mut(values.sink))
        })
    }

    /// Its choices, as in [`Accumulator::info`].
    pub fn info(&self) -> PlanInfo {
        PlanInfo::new(&self.series.feed.spec, &self.series.feed.shape, self.device())
    }

    device_methods!();
}

fn admit<'a>(call: &mut Call, points: &Points<'a>, dimensions: usize) -> Result<Given<'a>> {
    Ok(Given {
        points: points.without_mask().admit_in_place(call, dimensions)?,
        mask: points.admit_mask(call)?,
    })
}

fn with_sets<T, V, M>(settings: &PlanBuilder<T, V, M>, sets: usize) -> Request {
    Request { sets, ..settings.request.clone() }
}

fn ensure_sets(sets: usize, request: &Request) -> Result<()> {
    match sets == request.sets {
        true => Ok(()),
        false => Err(Error::invalid("number of point sets", sets, "a chunk is one set; do not stack it")),
    }
}

fn ensure_length(name: &'static str, found: usize, vectors: usize, each: usize) -> Result<()> {
    match Some(found) == vectors.checked_mul(each) {
        true => Ok(()),
        false => Err(Error::LengthMismatch {
            name,
            found,
            needed: format!("{each} for each of {vectors} vectors"),
        }),
    }
}

impl<T: Real, V: Number<T>, M: Number<T>> fmt::Debug for Accumulator<T, V, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Accumulator").field(&self.info()).finish()
    }
}

impl<T: Real, V: Number<T>, M: Number<T>> fmt::Debug for Evaluator<T, V, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Evaluator").field(&self.info()).finish()
    }
}
