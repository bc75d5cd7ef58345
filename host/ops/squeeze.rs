//! Drops the axes that have one mode. Its frequency is zero, so no result depends on their coordinates,
//! and the arrays are laid out the same without them.

use super::Precise;
use crate::backend::{Coordinates, Executor};
use crate::error::{Error, Result};
use crate::spec::Request;

/// Whether an axis is kept: it has several modes, or it is the last of a shape of one mode, since a transform needs an
/// axis.
pub fn is_kept(modes: &[usize], axis: usize) -> bool {
    modes[axis] > 1 || axis == modes.len() - 1 && modes.iter().all(|&len| len == 1)
}

pub fn request(request: &Request) -> Request {
    let kept = (0..request.modes.len()).filter(|&axis| is_kept(&request.modes, axis));
    let half_spectrum = request.half_spectrum && is_kept(&request.modes, request.modes.len() - 1);
    let periods = kept.clone().filter_map(|axis| request.periods.get(axis).copied()).collect();
    Request {
        modes: kept.map(|axis| request.modes[axis]).collect(),
        periods,
        half_spectrum,
        ..request.clone()
    }
}

/// Calls `work` on the points without those axes. Every coordinate must still be finite.
pub fn points<T: Precise, R>(
    exec: &Executor<T>,
    modes: &[usize],
    points: &Coordinates,
    work: impl FnOnce(&Coordinates) -> Result<R>,
) -> Result<R> {
    let (kept, dropped): (Vec<_>, Vec<_>) = (0..modes.len()).partition(|&axis| is_kept(modes, axis));
    if dropped.is_empty() {
        return work(points);
    }
    let check = |axes: &[usize]| {
        let mut room = exec.queue.array(axes.len() * points.count())?;
        exec.pack(&points.along(axes), &mut room.sink()).map(drop)
    };
    match check(&dropped) {
        // The first such point may be on another axis.
        Err(Error::NonFinitePoint { .. }) => check(&[0, 1, 2][..modes.len()]),
        outcome => outcome,
    }?;
    work(&points.along(&kept)).map_err(|error| match error {
        Error::NonFinitePoint { index, axis } => Error::NonFinitePoint { index, axis: kept[axis] },
        other => other,
    })
}
