//! Type 3, from points to frequencies that are both anywhere: by grids, or term by term.

mod direct;
mod gridded;

use num_complex::Complex;

use self::direct::TermByTerm;
use self::gridded::Gridded;
use super::Precise;
use super::coordinates::Packed;
use super::weights::as_complex;
use crate::backend::{Coordinates, Executor, Numbers, Sink};
use crate::error::{Error, Result};
use crate::limits::MAX_DIRECT_TERMS;
use crate::spec::Request;
use crate::spec::type3::{Cloud, Extent, Problem, SAMPLES};

/// On no device is gridding a point cheaper than this many terms of a direct sum.
const TERMS_PER_GRIDDED_POINT: usize = 2;

pub enum Type3<T> {
    Direct(TermByTerm),
    Gridded(Box<Gridded<T>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Forward,
    Adjoint,
}

impl Way {
    /// From the sources' and the targets' to the input's and the output's.
    pub fn order<E>(self, [sources, targets]: [E; 2]) -> [E; 2] {
        if self == Self::Forward { [sources, targets] } else { [targets, sources] }
    }
}

impl<T: Precise> Type3<T> {
    pub fn new(exec: &Executor<T>, request: &Request, ends: [&Coordinates; 2]) -> Result<Self> {
        let (dimensions, counts) = (request.modes.len(), ends.map(Coordinates::count));
        let mut coordinates = exec.queue.array(dimensions * (counts[0] + counts[1]))?;
        let (mut first, mut second) = coordinates.sink().split_at(dimensions * counts[0]);
        let sources = exec.pack(ends[0], &mut first)?;
        let targets = exec.pack(ends[1], &mut second).map_err(|error| match error {
            Error::NonFinitePoint { index, axis } => Error::NonFiniteTarget { index, axis },
            other => other,
        })?;
        let (packed, terms) = ([sources, targets], counts[0].saturating_mul(counts[1]));
        if terms > 0 {
            check_phases(&packed)?;
        }

        let may_sum = terms == 0 || request.upsampling.is_none() && terms <= MAX_DIRECT_TERMS;
        let mut refusal = None;
        if !may_sum || terms > TERMS_PER_GRIDDED_POINT * (counts[0] + counts[1]) {
            let seconds = terms as f64 * exec.backend.seconds_per_term(dimensions);
            match grid(exec, request, &packed, if may_sum { seconds } else { f64::INFINITY }) {
                Ok(Some(gridded)) => return Ok(Self::Gridded(Box::new(gridded))),
                Ok(None) => {}
                Err(error @ (Error::Gpu { .. } | Error::GpuUnavailable { .. } | Error::Interrupted)) => {
                    return Err(error);
                }
                Err(error) if may_sum => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        TermByTerm::new(exec, request, coordinates, counts).map(Self::Direct).map_err(|error| {
            match (error, refusal) {
                (Error::MemoryLimit { needed, limit }, Some(Error::MemoryLimit { needed: gridded, .. })) => {
                    Error::MemoryLimit { needed: needed.min(gridded), limit }
                }
                (error, _) => error,
            }
        })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        match self {
            Self::Direct(direct) => direct.share(exec).map(Self::Direct),
            Self::Gridded(gridded) => gridded.share(exec).map(Box::new).map(Self::Gridded),
        }
    }

    /// Of the sources and of the targets.
    pub fn counts(&self) -> [usize; 2] {
        match self {
            Self::Direct(direct) => direct.ends.map(|end| end.points),
            Self::Gridded(gridded) => {
                [&gridded.spec.outer, &gridded.spec.inner].map(|spec| spec.request.points)
            }
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Direct(direct) => direct.bytes(),
            Self::Gridded(gridded) => gridded.spec.bytes(),
        }
    }

    pub fn run(
        &mut self,
        exec: &Executor<T>,
        way: Way,
        (input, output): (Numbers<T>, Sink<Complex<T>>),
        vectors: usize,
    ) -> Result<()> {
        match self {
            Self::Direct(direct) => {
                as_complex(exec, input, |input| direct.run(exec, way, (input, output), vectors))
            }
            Self::Gridded(gridded) => gridded.run(exec, way, (input, output), vectors),
        }
    }
}

/// `None` if the grids would take over `seconds`.
fn grid<T: Precise>(
    exec: &Executor<T>,
    request: &Request,
    packed: &[Packed; 2],
    seconds: f64,
) -> Result<Option<Gridded<T>>> {
    let describe = |packed: &Packed| -> Result<Cloud> {
        let samples = exec.sample(packed, SAMPLES)?;
        let rows = packed.bounds.iter().zip(samples.chunks(samples.len() / packed.bounds.len()));
        let axes =
            rows.map(|(bounds, samples)| Extent::new(bounds.least, bounds.greatest, samples)).collect();
        Ok(Cloud { points: packed.points, axes })
    };
    let clouds = [describe(&packed[0])?, describe(&packed[1])?];
    let problem =
        Problem { request, sources: &clouds[0], targets: &clouds[1], device: exec.queue.cost_model() };
    let Some(spec) = problem.plan(seconds)? else { return Ok(None) };
    match Gridded::new(exec, spec, packed, &clouds) {
        Err(Error::OutOfMemory { place, needed, available, .. }) => {
            let remedy = "type 3's grid grows with the sources' extent times the targets', so split either into compact groups, or check their units";
            Err(Error::OutOfMemory { place, needed, available, remedy })
        }
        outcome => outcome.map(Some),
    }
}

fn check_phases([sources, targets]: &[Packed; 2]) -> Result<()> {
    let mut pairs = sources.bounds.iter().zip(&targets.bounds).map(|(x, s)| (x.peak(), s.peak()));
    match pairs.find(|(x, s)| x * s > 1e300) {
        Some((x, s)) => Err(Error::invalid(
            "phase",
            format_args!("{x:e} × {s:e}"),
            "a source's coordinate times a target's must stay below 1e300",
        )),
        None => Ok(()),
    }
}
