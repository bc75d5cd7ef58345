//! Type 3, from points to frequencies that are both anywhere: by grids, term by term, or in blocks of either.

mod choice;
mod direct;
mod gridded;
mod split;

use num_complex::Complex;

use self::choice::Ends;
use self::direct::TermByTerm;
use self::gridded::Gridded;
use self::split::Split;
use super::Precise;
use super::coordinates::Packed;
use super::weights::as_complex;
use crate::backend::{Coordinates, Executor, Numbers, Sink};
use crate::error::{Error, Result};
use crate::limits;
use crate::spec::Request;
use crate::spec::type3::SAMPLES;

pub enum Type3<T> {
    Direct(TermByTerm),
    Gridded(Box<Gridded<T>>),
    Split(Box<Split<T>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Forward,
    Adjoint,
}

impl Way {
    /// Reorders a pair from the sources' and the targets' to the input's and the output's.
    pub fn order<E>(self, [sources, targets]: [E; 2]) -> [E; 2] {
        if self == Self::Forward { [sources, targets] } else { [targets, sources] }
    }
}

impl<T: Precise> Type3<T> {
    /// The targets have as many sets as the sources, or one that each set of sources goes to.
    pub fn new(exec: &Executor<T>, request: &Request, ends: [&Coordinates; 2]) -> Result<Self> {
        let dimensions = request.modes.len();
        let sets = ends[0].sets();
        let copies = sets / ends[1].sets();
        let counts = [ends[0].count(), ends[1].count().saturating_mul(copies)];
        limits::check("the number of targets over all sets", counts[1], limits::MAX_POINTS)?;
        let mut coordinates = exec.queue.array(dimensions * (counts[0] + counts[1]))?;
        let (mut first, mut second) = coordinates.sink().split_at(dimensions * counts[0]);
        exec.copy_axes(ends[0], first.reborrow())?;
        copy_repeated(exec, ends[1], copies, second.reborrow())?;
        let packed = exec.survey([first.as_source(), second.as_source()], dimensions, SAMPLES)?;
        packed[0].ensure_finite(|index, axis| Error::NonFinitePoint { index, axis })?;
        packed[1].ensure_finite(|index, axis| Error::NonFiniteTarget { index, axis })?;
        if !counts.contains(&0) {
            check_phases(&packed)?;
        }
        let target_sets = match copies {
            1 => ends[1].set_bounds.clone(),
            _ => (0..=sets).map(|set| set * ends[1].count()).collect(),
        };
        let ends = Ends { exec, packed, set_bounds: [ends[0].set_bounds.clone(), target_sets] };
        match ends.choose(&Request { sets, ..request.clone() })? {
            Some(chosen) => Ok(chosen),
            None => TermByTerm::new(exec, request, coordinates, counts).map(Self::Direct),
        }
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        match self {
            Self::Direct(direct) => direct.share(exec).map(Self::Direct),
            Self::Gridded(gridded) => gridded.share(exec).map(Box::new).map(Self::Gridded),
            Self::Split(split) => split.share(exec).map(Box::new).map(Self::Split),
        }
    }

    /// The numbers of sources and of targets.
    pub fn counts(&self) -> [usize; 2] {
        match self {
            Self::Direct(direct) => direct.ends.map(|end| end.points),
            Self::Gridded(gridded) => {
                [&gridded.spec.outer, &gridded.spec.inner].map(|spec| spec.request.points)
            }
            Self::Split(split) => split.blocks.counts,
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Direct(direct) => direct.bytes(),
            Self::Gridded(gridded) => gridded.spec.bytes(),
            Self::Split(split) => split.blocks.bytes,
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
            Self::Split(split) => {
                as_complex(exec, input, |input| split.run(exec, way, (input, output), vectors))
            }
        }
    }
}

/// [`Executor::copy_axes`], with the points repeated several times over.
fn copy_repeated<T: Precise>(
    exec: &Executor<T>,
    points: &Coordinates,
    copies: usize,
    mut target: Sink<f64>,
) -> Result<()> {
    if copies == 1 || points.count() == 0 {
        return exec.copy_axes(points, target).map(drop);
    }
    let all = copies * points.count();
    for axis in 0..target.len() / all {
        let mut row = target.part(axis * all..(axis + 1) * all);
        let mut filled = points.count();
        exec.copy_axes(&points.along(&[axis]), row.part(0..filled))?;
        while filled < all {
            let (done, mut rest) = row.reborrow().split_at(filled);
            let len = filled.min(all - filled);
            exec.queue.copy(done.as_source().part(0..len), rest.part(0..len))?;
            filled += len;
        }
    }
    Ok(())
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
