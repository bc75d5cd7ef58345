//! Types 1 and 2 on files of any size: a vector at a time, and its points a chunk at a time.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::{Itertools, izip};
use rustnufft::{Accumulator, Complex, Complex64, Evaluator, Plan, PlanBuilder, PlanInfo};

use super::job::{Job, Settings};
use crate::arithmetic::Arithmetic;
use crate::files::{Deliver, check_unchanged};
use crate::geometry::Geometry;
use crate::held::{Held, RealSides};
use crate::inputs::Inputs;
use crate::memory::zeros;
use crate::options::Kind;
use crate::outline::Outline;
use crate::precision::{Float, in_precision, narrow, widen, widen_all};
use crate::shapes::count;
use crate::{draw, reference};

/// So many points always go in chunks, which show their progress.
const MANY_POINTS: usize = 1 << 27;

/// Whether the points, with their values, are too many for the host or the device.
pub fn is_needed(job: &Job, settings: &Settings) -> Result<bool> {
    let outline = &job.outline;
    let count = job.outline.way.count();
    // The host holds all of type 2's result, but only one frame of type 1's values.
    let vectors = match outline.kind {
        Kind::Type2 => outline.vectors(),
        _ => outline.vectors() / outline.batch.frame_count() * job.inputs.coils(),
    };
    // The host has type 2's result twice while it allocates the result.
    let vectors = vectors.saturating_mul(if outline.kind == Kind::Type2 { 2 } else { 1 });
    let builder = Plan::<f64>::builder(&outline.modes.transformed().0).tolerance(settings.accuracy.tol);
    Ok(count >= MANY_POINTS || builder.device(&settings.hardware.open()?).needs_chunks(count, vectors))
}

/// Some of the points, in memory.
struct Chunk {
    range: Range<usize>,
    geometry: Geometry,
    /// A weight for each point, or none at all.
    weights: Vec<f64>,
}

/// A job under way.
struct Run<'a, T, V> {
    real: RealSides,
    job: &'a Job,
    builder: PlanBuilder<T, V>,
    arithmetic: Arithmetic,
    bar: ProgressBar,
    /// The outputs to check in the first and the last vector, if any, and what they were and should be.
    samples: Vec<usize>,
    found: Vec<Complex64>,
    exact: Vec<Complex64>,
}

pub fn run(job: &Job, settings: &Settings, limit: usize) -> Result<()> {
    let arithmetic = job.arithmetic(settings.accuracy.tol)?;
    in_precision!(arithmetic.working, compute(job, settings, arithmetic, limit))
}

fn chunks(outline: &Outline, frame: &Inputs, len: usize) -> impl Iterator<Item = Result<Chunk>> {
    outline.read_in_parts(frame, len).map(|part| {
        // A long run ends as soon as an input changes, and not only when it has a result.
        check_unchanged()?;
        let (range, geometry) = part?;
        Ok(Chunk { weights: frame.weights_at(range.clone())?, range, geometry })
    })
}

impl Chunk {
    fn weigh<T: Float>(&self, values: &mut [Complex<T>]) {
        values.iter_mut().zip(&self.weights).for_each(|(z, weight)| *z = narrow(widen(z) * weight));
    }
}

fn compute<T: Float>(job: &Job, settings: &Settings, arithmetic: Arithmetic, limit: usize) -> Result<()> {
    let Outline { kind, modes, conventions, .. } = &job.outline;
    let builder =
        Plan::<T>::builder(&modes.transformed().0).device(&settings.hardware.open()?).memory_limit(limit);
    let builder = builder
        .tolerance(arithmetic.tolerance)
        .sign(conventions.plan_sign(*kind))
        .order(conventions.mode_order());
    let real = job.real_sides();
    // The modes stay complex: they meet only one FFT, so real ones would save little.
    match if *kind == Kind::Type1 { real.input } else { real.output } {
        true => compute_with(job, settings, (arithmetic, real), builder.real_values()),
        false => compute_with(job, settings, (arithmetic, real), builder),
    }
}

fn compute_with<T: Float, V: Held<T>>(
    job: &Job,
    settings: &Settings,
    (arithmetic, real): (Arithmetic, RealSides),
    builder: PlanBuilder<T, V>,
) -> Result<()> {
    let Outline { kind, modes, way, conventions, .. } = &job.outline;
    let steps = way.count().saturating_mul(job.outline.vectors() * job.inputs.coils()) as u64;
    let bar = if settings.delivery.quiet { ProgressBar::hidden() } else { ProgressBar::new(steps) }
        .with_style(ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} values, {eta} left")?)
        .with_finish(ProgressFinish::AndClear);
    let samples = match (settings.check, kind) {
        (false, _) => Vec::new(),
        (true, Kind::Type1) => reference::samples(way.count(), modes.count()),
        (true, _) => reference::samples(modes.count(), way.count()),
    };
    let mut run = Run { job, real, builder, arithmetic, bar, samples, found: Vec::new(), exact: Vec::new() };

    let start = Instant::now();
    if *kind == Kind::Type1 {
        let mut result = zeros(&[job.outline.vectors(), modes.count()])?;
        let info = run.type1(&mut result)?;
        let picture = || draw::modes(&result, &modes.transformed().0, conventions.mode_order());
        job.destination.deliver(&result, arithmetic, picture, (info, start.elapsed()))?;
    } else {
        job.destination.deliver_in_parts(arithmetic, |deliver| Ok((run.type2(deliver)?, start.elapsed())))?;
    }
    if settings.check {
        real.trim(&mut run.exact);
        settings.report_error(reference::error(run.found.into_iter(), &run.exact), run.exact.len());
    }
    Ok(())
}

impl<'a, T: Float, V: Held<T>> Run<'a, T, V> {
    fn type1(&mut self, result: &mut [Complex<T>]) -> Result<PlanInfo> {
        let job = self.job;
        let info = Accumulator::new(&self.builder, 1)?.info();
        let len = job.outline.modes.count();
        let coils = job.inputs.coils();
        for ((frame, vector, samples), modes) in self.vectors().zip(result.chunks_mut(len)) {
            let mut exact = vec![Complex64::ZERO; samples.len()];
            for coil in 0..coils {
                let map = frame
                    .maps
                    .as_ref()
                    .map(|maps| maps.complex_at::<T>((coil * len..(coil + 1) * len).into()));
                let map = map.transpose()?.unwrap_or_default();
                let mut sum = Accumulator::new(&self.builder, 1)?;
                let first = (vector * coils + coil) * job.outline.way.count();
                for chunk in chunks(&job.outline, &frame, info.points) {
                    let chunk = chunk?;
                    let mut values = frame
                        .values
                        .complex_at((first + chunk.range.start..first + chunk.range.end).into())?;
                    if !samples.is_empty() {
                        let terms =
                            reference::sums(&chunk.geometry, widen_all(&values)?, &chunk.weights, &samples)?;
                        reference::add_terms(&mut exact, terms, &samples, &map);
                    }
                    chunk.weigh(&mut values);
                    sum.add(chunk.geometry.cloud.points(), &V::hand_over(values)?)?;
                    self.bar.inc(chunk.range.len() as u64);
                }
                if map.is_empty() {
                    sum.modes(&mut *modes)?;
                } else {
                    let mut image = zeros::<Complex<T>>(&[len])?;
                    sum.modes(&mut image)?;
                    for (mode, pixel, factor) in izip!(&mut *modes, &image, &map) {
                        *mode = narrow(widen(mode) + widen(pixel) * widen(factor).conj());
                    }
                }
            }
            self.real.trim(modes);
            self.arithmetic.round(modes)?;
            self.found.extend(samples.iter().map(|&mode| widen(&modes[mode])));
            self.exact.extend(exact);
        }
        Ok(self.finish(info))
    }

    fn type2(&mut self, deliver: Deliver<T>) -> Result<PlanInfo> {
        let job = self.job;
        let len = self.job.outline.modes.count();
        let mut info = Evaluator::new(&self.builder, &[])?.info();
        for (frame, vector, samples) in self.vectors() {
            let modes = frame.values.complex_at((vector * len..(vector + 1) * len).into())?;
            let mut series = Evaluator::new(&self.builder, &modes)?;
            info = series.info();
            for chunk in chunks(&job.outline, &frame, info.points) {
                let chunk = chunk?;
                let mut values = zeros::<V>(&[chunk.range.len()])?;
                series.evaluate(chunk.geometry.cloud.points(), &mut values)?;
                let mut values = V::hold(values)?;
                chunk.weigh(&mut values);
                self.arithmetic.round(&mut values)?;
                let own = samples.iter().filter(|point| chunk.range.contains(point));
                let own: Vec<_> = own.map(|point| point - chunk.range.start).collect();
                if !own.is_empty() {
                    self.exact.extend(reference::sums(
                        &chunk.geometry,
                        widen_all(&modes)?,
                        &chunk.weights,
                        &own,
                    )?);
                    self.found.extend(own.iter().map(|&point| widen(&values[point])));
                }
                deliver(&values)?;
                self.bar.inc(values.len() as u64);
            }
        }
        Ok(self.finish(info))
    }

    /// For each vector of the result: its frame, its index in that frame, and the outputs to check.
    fn vectors(&self) -> impl Iterator<Item = (Inputs, usize, Vec<usize>)> + use<'a, T, V> {
        let Job { outline, inputs, .. } = self.job;
        let samples = self.samples.clone();
        let in_frame = 0..count(&outline.batch.shape_in_frame());
        let vectors = outline.batch.frames(inputs.clone()).cartesian_product(in_frame).enumerate();
        vectors.map(move |(index, (frame, vector))| {
            let is_checked = index == 0 || index + 1 == outline.vectors();
            (frame, vector, if is_checked { samples.clone() } else { Vec::new() })
        })
    }

    fn finish(&self, mut info: PlanInfo) -> PlanInfo {
        self.bar.finish_and_clear();
        info.method = format!("chunks of {} points, {}", info.points, info.method);
        info.points = self.job.outline.way.count();
        info
    }
}
