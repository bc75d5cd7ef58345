//! The maps of a low-rank operator.

use std::sync::Arc;

use num_complex::Complex;

use super::admit::Call;
use super::mask::{Subset, with_kept};
use super::shapes::Axes;
use super::{Real, Weights};
use crate::backend::{Executor, Numbers};
use crate::error::{Error, Result};
use crate::limits;
use crate::ops::low_rank::{self, Maps};
use crate::ops::weights::{as_complex, check_finite};

const POINT_MAPS: &str = "the array of point maps";
const MODE_MAPS: &str = "the array of mode maps";

/// The `K` terms of `Σₖ diag(bₖ) A diag(cₖ)`, where `A` is type 2: maps `b` on the points, and maps `c` on the modes.
///
/// With both, a vector of modes is one array, as in [`OffResonance`](crate::OffResonance). With `b` alone, each
/// term has modes of its own, `[term][mode]`: the coefficients of a subspace whose basis is `b`. Only the first
/// kind takes stacked sets, which share the maps on the modes.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Terms<'a, T> {
    count: usize,
    point_maps: Weights<'a, T>,
    mode_maps: Weights<'a, T>,
}

impl<'a, T: Real> Terms<'a, T> {
    /// So many terms, with their maps on the points, `[term][point]`. Real ones halve a normal operator's memory.
    pub fn new(count: usize, point_maps: Weights<'a, T>) -> Self {
        Self { count, point_maps, mode_maps: Weights::None }
    }

    /// Their maps on the modes, `[term][mode]`. By default there are none.
    pub fn mode_maps(self, mode_maps: Weights<'a, T>) -> Self {
        Self { mode_maps, ..self }
    }

    /// Checked copies on the device.
    pub(super) fn keep(
        self,
        call: &mut Call,
        exec: &Executor<T>,
        (subset, axes): (&Subset, Axes),
    ) -> Result<low_rank::Terms<T>> {
        let request = &subset.request;
        if self.count == 0 {
            return Err(Error::invalid("number of terms", 0, "use at least 1"));
        }
        limits::check("the number of terms", self.count, limits::MAX_TERMS)?;
        if request.sets > 1 && matches!(self.mode_maps, Weights::None) {
            let remedy = "a subspace has one set; give each point the basis of its frame instead";
            return Err(Error::invalid("number of point sets", request.sets, remedy));
        }
        self.point_maps.check_axes(POINT_MAPS, Axes::Points(subset.all()))?;
        self.mode_maps.check_axes(MODE_MAPS, axes)?;
        let mut admit =
            |maps: Weights<'a, T>, name, (len, each): (usize, &str)| match maps.admit(call, name)? {
                Some(given) if Some(given.len()) != self.count.checked_mul(len) => {
                    let needed = format!("{len}, one for each {each}, for each of {} terms", self.count);
                    Err(Error::LengthMismatch { name, found: given.len(), needed })
                }
                given => Ok(given),
            };
        let of_points = admit(self.point_maps, POINT_MAPS, (subset.all(), "point"))?
            .ok_or_else(|| Error::invalid("point maps", format_args!("None"), "each term needs one"))?;
        let of_modes = admit(self.mode_maps, MODE_MAPS, (request.modes_per_set(), "mode"))?;
        Ok(low_rank::Terms {
            count: self.count,
            point_maps: with_kept(exec, subset.selection.as_deref(), of_points, |kept| {
                keep_maps(exec, POINT_MAPS, kept, request.points)
            })?,
            mode_maps: of_modes
                .map(|maps| keep_maps(exec, MODE_MAPS, maps, request.modes_per_set()))
                .transpose()?,
            is_real: of_points.is_real(),
        })
    }
}

/// A checked, complex copy of maps that have `len` multipliers each.
fn keep_maps<T: Real>(
    exec: &Executor<T>,
    name: &'static str,
    given: Numbers<T>,
    len: usize,
) -> Result<Maps<T>> {
    let mut array = exec.queue.array::<Complex<T>>(given.len())?;
    match given {
        Numbers::Complex(source) => exec.queue.copy(source, array.sink()),
        Numbers::Real(source) => exec.queue.reading(source, |reals| {
            as_complex(exec, Numbers::Real(reals), |source| exec.queue.copy(source, array.sink()))
        }),
    }?;
    check_finite(exec, name, Numbers::Complex(array.source()))?;
    Ok(Maps { array: Arc::new(array), len })
}
