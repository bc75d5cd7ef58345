//! The floating-mean Lomb–Scargle periodogram of many light curves (Zechmeister and Kürster 2009), by type 1.
//!
//! 1. Each curve's frequencies are cut into segments, whose length suits its number of observations. Curves with
//!    the same length form a *class*, and share one plan however long their grids are.
//! 2. A *chunk* of a class's segments is one stacked type 1, and a formula turns its sums into powers.
//! 3. The device hands over all the powers, or only the runs that can hold a curve's highest peaks.
//! 4. The host fits directly the few frequencies where the sums are ill-conditioned.

mod curve;

use std::ops::Range;
use std::sync::Mutex;

use num_complex::Complex64;
use rustnufft_shared::formula::periodogram::{
    ABSENT, Angle, Crest, Entry, Excerpt, Explain, Heterodyne, RUN, SUMS, Segments, WINDOW,
};

pub use self::curve::{Curve, Frequencies, Normalization, scale};
use super::Transform;
use crate::backend::cpu::Threads;
use crate::backend::{Axes, Axis, Coordinates, Executor, Queue, Source, UNUSED};
use crate::error::Result;
use crate::fork_safe::lock;
use crate::spec::{self, Request, Spec};
use crate::{host_memory, interrupt};

/// The sums are so many times as accurate as the power, which lets their conditioning be as many times worse.
const MARGIN: f64 = 32.0;
/// The tightest tolerance of the sums.
const TIGHTEST: f64 = 1e-13;
const MOST_MODES: usize = 1 << 22;
const SECONDS_PER_FREQUENCY: f64 = 3e-8;
const SECONDS_PER_FITTED_OBSERVATION: f64 = 6e-9;

/// How a device likes its work cut.
#[derive(Clone, Copy)]
struct Appetite {
    /// An observation costs a segment about as much as so many frequencies.
    per_observation: usize,
    /// Longer segments cost more for each frequency, so they need that many observations to pay.
    usual_modes: usize,
    /// The modes and observations of a chunk.
    chunk: usize,
    /// The chunks that one thread takes at a time.
    chunks_per_task: usize,
}

/// A thread's chunk stays in its cache.
const CPU: Appetite =
    Appetite { per_observation: 4, usual_modes: 1 << 11, chunk: 1 << 12, chunks_per_task: 32 };
/// A segment's FFT fits shared memory, and a chunk takes about 200 MB.
const GPU: Appetite =
    Appetite { per_observation: 1, usual_modes: 1 << 11, chunk: 1 << 20, chunks_per_task: usize::MAX };

/// What a curve's plan depends on. Other curves have no say in it, so they have none in its result.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Class {
    modes: usize,
    /// Rounded up to a power of four.
    observations: usize,
    /// The smallest eigenvalue that the sums serve. Their tolerance is this times the power's.
    floor: f64,
}

impl Class {
    fn of(curve: &Curve, appetite: Appetite, tolerance: f64) -> Self {
        let overhead = curve.len.saturating_mul(appetite.per_observation);
        let longest = overhead.saturating_mul(2).clamp(appetite.usual_modes, MOST_MODES).next_power_of_two();
        let cost = |&modes: &usize| {
            curve.frequencies.count.div_ceil(Self::frequencies(modes)) as f64
                * (modes + overhead + WINDOW) as f64
        };
        let lengths = (WINDOW.ilog2()..=longest.ilog2()).map(|bits| 1 << bits);
        // The eigenvalues are about half the evenness.
        let evenness = (1.25 * curve.evenness).max(f64::EPSILON).log2().floor().min(0.0).exp2();
        Self {
            modes: lengths.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(WINDOW),
            observations: 1 << curve.len.next_power_of_two().ilog2().next_multiple_of(2),
            floor: (evenness / MARGIN).max(TIGHTEST / tolerance).min(1.0),
        }
    }

    /// Those of a segment: whole runs, with room for the neighbour on either side.
    fn frequencies(modes: usize) -> usize {
        (modes - 2) / RUN * RUN
    }

    fn segments_per_chunk(self, appetite: Appetite) -> usize {
        (appetite.chunk / (self.modes + self.observations / 2)).max(1)
    }
}

/// Some consecutive frequencies of one curve. Their powers come with that of the neighbour on either side.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub curve: usize,
    pub first: usize,
}

/// Takes the powers of a stretch, on any thread. Those off the curve's grid are [`ABSENT`].
pub type Deliver<'a> = &'a (dyn Fn(Stretch, &[f64]) + Sync);

pub struct Survey<'a> {
    pub curves: &'a [Curve],
    /// The times of all the curves, then their weights, and then their weighted values. See [`scale`].
    pub observations: &'a [f64],
    /// The settings, whose tolerance is that of the power.
    pub request: &'a Request,
    pub normalization: Normalization,
    /// With a number, only the stretches that can hold so many of a curve's highest peaks are delivered.
    pub peaks: Option<usize>,
    pub deliver: Deliver<'a>,
}

/// Some chunks of one class.
struct Task<'a> {
    class: Class,
    spec: &'a Spec,
    segments: &'a [Stretch],
    segments_per_chunk: usize,
}

impl Survey<'_> {
    pub fn run(&self, exec: &Executor<f64>) -> Result<()> {
        let appetite = if exec.queue.threads().is_some() { CPU } else { GPU };
        let classes = self.classes(&exec.queue, appetite)?;
        let mut tasks = Vec::new();
        for (class, spec, segments) in classes.iter().rev() {
            let segments_per_chunk = class.segments_per_chunk(appetite);
            let task = |segments| Task { class: *class, spec, segments, segments_per_chunk };
            tasks.extend(
                segments.chunks(segments_per_chunk.saturating_mul(appetite.chunks_per_task)).map(task),
            );
        }
        match exec.queue.threads() {
            Some(threads) if tasks.len() >= threads.count() => {
                let modes: usize = tasks.iter().map(|task| task.segments.len() * task.class.modes).sum();
                in_parallel(threads, (tasks.len(), SECONDS_PER_FREQUENCY * modes as f64), &|index| {
                    let alone = Executor::new(Queue::Cpu(Threads::exactly(1)));
                    self.work(&alone, Source::Host(self.observations), &tasks[index])
                })
            }
            _ => exec.queue.reading(Source::Host(self.observations), |observations| {
                tasks.iter().try_for_each(|task| self.work(exec, observations, task))
            }),
        }
    }

    /// Each class with its plan and its segments.
    fn classes(&self, queue: &Queue, appetite: Appetite) -> Result<Vec<(Class, Spec, Vec<Stretch>)>> {
        let class = |(index, curve)| (Class::of(curve, appetite, self.request.tolerance), index);
        let mut members: Vec<_> = self.curves.iter().enumerate().map(class).collect();
        members.sort_by(|a, b| a.partial_cmp(b).expect("a floor is a number"));
        let plan = |members: &[(Class, usize)]| {
            let class = members[0].0;
            let stride = Class::frequencies(members[0].0.modes);
            let sets = SUMS * class.segments_per_chunk(appetite);
            let request = Request {
                modes: vec![class.modes],
                points: sets * class.observations / 2,
                sets,
                tolerance: (class.floor * self.request.tolerance).max(TIGHTEST),
                max_batch: Some(1),
                ..self.request.clone()
            };
            let firsts = |curve: usize| (0..self.curves[curve].frequencies.count).step_by(stride);
            let count =
                members.iter().fold(0, |count: usize, member| count.saturating_add(firsts(member.1).len()));
            host_memory::ensure_available(count.saturating_mul(2 * size_of::<Stretch>()))?;
            let all = members
                .iter()
                .flat_map(|&(_, curve)| firsts(curve).map(move |first| Stretch { curve, first }));
            Ok((class, spec::plan(&request, queue.cost_model())?, all.collect()))
        };
        members.chunk_by(|a, b| a.0 == b.0).map(plan).collect()
    }

    fn work(&self, exec: &Executor<f64>, observations: Source<f64>, task: &Task) -> Result<()> {
        let queue = &exec.queue;
        let Class { modes, floor, .. } = task.class;
        let mut kept = None::<Transform<f64>>;
        let most = task.segments.len().min(task.segments_per_chunk);
        let columns = Class::frequencies(modes) + 2;
        let mut sums = queue.array::<Complex64>(SUMS * most * modes)?;
        let mut powers = queue.array(most * columns)?;
        task.segments.chunks(most).try_for_each(|segments| {
            interrupt::check()?;
            let (table, set_bounds) = self.tabulate(segments, modes);
            let table = queue.duplicate(Source::Host(&table))?;
            let points = set_bounds[segments.len()];
            let layout = Segments { observations: observations.len() / 3, count: segments.len() };
            let mut angles = queue.array(SUMS * points)?;
            let mut values = queue.array::<Complex64>(SUMS * points)?;
            exec.fill((angles.sink(), points), Angle(layout), (observations, table.source()))?;
            exec.fill((values.sink().pairs(), points), Heterodyne(layout), (observations, table.source()))?;

            let spec = Spec { request: task.spec.request.for_points(&set_bounds), ..task.spec.clone() };
            let axes = Axes::Double(vec![Axis { data: angles.source(), first: 0, stride: 1 }]);
            let points = Coordinates { axes, set_bounds };
            let count = segments.len();
            let transform = match &mut kept {
                Some(transform) => transform.set_points(exec, spec, &points).map(|()| transform)?,
                none => none.insert(Transform::new(exec, spec, &points)?),
            };
            transform.type1(exec, values.source().into(), sums.start_mut(SUMS * count * modes))?;
            let power = Explain { segments: count, modes, floor };
            let inputs = (sums.source().pairs(), table.source());
            exec.fill((powers.start_mut(count * columns), columns), power, inputs)?;

            let powers = powers.start(count * columns);
            match self.peaks {
                None => self.finish(queue, segments, queue.download(powers)?),
                Some(peaks) => {
                    let (runs, windows) = highest_runs(exec, segments, powers, peaks)?;
                    self.finish(queue, &runs, windows)
                }
            }
        })
    }

    /// The segments' entries, and the bounds of their sets.
    fn tabulate(&self, segments: &[Stretch], modes: usize) -> (Vec<f64>, Vec<usize>) {
        let mut table = Vec::new();
        let mut bounds = vec![0];
        for &Stretch { curve, first } in segments {
            let Curve { source, len, span, frequencies: grid, .. } = self.curves[curve];
            let start = bounds[bounds.len() - 1];
            let column = |index: usize| index.saturating_add(1).saturating_sub(first);
            let within_one_cycle = ((1.0 / span - grid.first) / grid.step).ceil() as usize;
            let centre = grid.at(first + modes / 2 - 1);
            let columns = [0, within_one_cycle, grid.count].map(column);
            table.extend(Entry { start, source, step: grid.step, centre, columns }.numbers());
            bounds.push(start + len);
        }
        let count = segments.len();
        let points = bounds[segments.len()];
        (table, (0..=SUMS * count).map(|set| set / count * points + bounds[set % count]).collect())
    }

    /// Normalises the powers of some stretches, fits those that are NaN, and delivers them.
    fn finish(&self, queue: &Queue, stretches: &[Stretch], mut powers: Vec<f64>) -> Result<()> {
        let Some(columns) = powers.len().checked_div(stretches.len()) else { return Ok(()) };
        let threads = queue.threads().cloned().unwrap_or_else(Threads::all);
        let curve_at = |place: usize| &self.curves[stretches[place / columns].curve];
        let unsure = Mutex::new(Vec::new());
        threads.for_each_piece(&mut powers, (columns, 2e-9), &|first, row| {
            if row.iter().fold(false, |any, power| any | power.is_nan()) {
                lock(&unsure).extend((0..columns).filter(|&at| row[at].is_nan()).map(|at| first + at));
            }
            // Rounding can leave a power a little below zero.
            let chi_squared = curve_at(first).chi_squared;
            for power in row.iter_mut().filter(|power| **power != ABSENT) {
                *power = self.normalization.apply([power.max(0.0), 1.0 - *power], chi_squared);
            }
        })?;

        let unsure = std::mem::take(&mut *lock(&unsure));
        let fitted = Mutex::new(&mut powers);
        let terms: f64 = unsure.iter().map(|&place| curve_at(place).len as f64).sum();
        in_parallel(&threads, (unsure.len(), SECONDS_PER_FITTED_OBSERVATION * terms), &|index| {
            let place = unsure[index];
            let curve = curve_at(unsure[index]);
            let frequency = curve.frequencies.at(stretches[place / columns].first + place % columns - 1);
            let part = |part: usize| {
                &self.observations[part * self.observations.len() / 3 + curve.source..][..curve.len]
            };
            let shares = curve::fit([0, 1, 2].map(part), frequency, curve.span)?;
            lock(&fitted)[place] = self.normalization.apply(shares, curve.chi_squared);
            Ok(())
        })?;
        threads.for_each_piece(&mut powers, (columns, 2e-9), &|first, row| {
            (self.deliver)(stretches[first / columns], row);
        })
    }
}

/// For each curve, the runs with the highest crests and those that the host must look at, with their windows.
fn highest_runs(
    exec: &Executor<f64>,
    segments: &[Stretch],
    powers: Source<f64>,
    peaks: usize,
) -> Result<(Vec<Stretch>, Vec<f64>)> {
    let queue = &exec.queue;
    let columns = powers.len() / segments.len();
    let runs = (columns - 2) / RUN;
    let mut crests = queue.array(segments.len() * runs)?;
    exec.fill((crests.sink(), runs), Crest { columns }, (powers, UNUSED))?;
    let crests: Vec<f64> = queue.download(crests.source())?;

    let (mut chosen, mut own): (Vec<usize>, Range<usize>) = (Vec::new(), 0..0);
    for of_curve in segments.chunk_by(|a, b| a.curve == b.curve) {
        own = own.end..own.end + of_curve.len() * runs;
        let mut ranked: Vec<_> = own.clone().filter(|&run| crests[run] != ABSENT).collect();
        let wanted = peaks.saturating_add(ranked.iter().filter(|&&run| crests[run] == f64::INFINITY).count());
        if wanted < ranked.len() {
            ranked.select_nth_unstable_by(wanted, |&a, &b| crests[b].total_cmp(&crests[a]).then(a.cmp(&b)));
        }
        chosen.extend(ranked.iter().take(wanted));
    }
    let starts: Vec<_> = chosen.iter().map(|run| (run / runs * columns + run % runs * RUN) as u32).collect();
    let mut windows = queue.array(chosen.len() * WINDOW)?;
    queue.reading(Source::Host(&starts), |starts| {
        exec.fill((windows.sink(), WINDOW), Excerpt { len: powers.len() }, (powers, starts))
    })?;
    let stretch = |run: &usize| Stretch {
        first: segments[run / runs].first + run % runs * RUN,
        ..segments[run / runs]
    };
    Ok((chosen.iter().map(stretch).collect(), queue.download(windows.source())?))
}

/// Runs so many tasks, which together would take one thread so many seconds. The error is the first task's.
pub fn in_parallel(
    threads: &Threads,
    (tasks, seconds): (usize, f64),
    task: &(dyn Fn(usize) -> Result<()> + Sync),
) -> Result<()> {
    let failure = Mutex::new((usize::MAX, Ok(())));
    threads.run(seconds, |workers| {
        workers.for_each_until_interrupted(tasks, &|index| {
            if index < lock(&failure).0
                && let Err(error) = task(index)
                && let mut failure = lock(&failure)
                && index < failure.0
            {
                *failure = (index, Err(error));
            }
        })
    })?;
    lock(&failure).1.clone()
}
