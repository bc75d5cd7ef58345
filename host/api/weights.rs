//! Borrowed multipliers, real or complex.

use num_complex::Complex;

use super::admit::Call;
use super::mask::with_kept;
use super::shapes::Axes;
use super::{Real, View};
use crate::backend::{Executor, Numbers};
use crate::error::{Error, Result};
use crate::ops::selection::Selection;
use crate::ops::weights::{self, ItemMaps};
use crate::spec::Request;

/// Multipliers that a plan applies inside its transforms.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Weights<'a, T> {
    /// No multipliers.
    None,
    /// Real multipliers.
    Real(View<'a, T>),
    /// Complex multipliers.
    Complex(View<'a, Complex<T>>),
}

impl<'a, T> Weights<'a, T> {
    /// Real multipliers.
    pub fn real(weights: impl Into<View<'a, T>>) -> Self {
        Self::Real(weights.into())
    }

    /// Complex multipliers.
    pub fn complex(weights: impl Into<View<'a, Complex<T>>>) -> Self {
        Self::Complex(weights.into())
    }

    pub(crate) fn check_axes(&self, name: &'static str, axes: Axes) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::Real(view) => axes.check(name, view.origin),
            Self::Complex(view) => axes.check(name, view.origin),
        }
    }

    pub(crate) fn len(&self) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Real(view) => Some(view.len()),
            Self::Complex(view) => Some(view.len()),
        }
    }
}

impl<'a, T: Real> Weights<'a, T> {
    pub(crate) fn admit(self, call: &mut Call, name: &'static str) -> Result<Option<Numbers<'a, T>>> {
        Ok(match self {
            Self::None => None,
            Self::Real(view) => Some(Numbers::Real(call.admit(name, view)?)),
            Self::Complex(view) => Some(Numbers::Complex(call.admit(name, view)?)),
        })
    }

    /// Calls `work` on one finite weight for each kept point, on the device. There are so many `points` in all.
    pub(crate) fn of_points<R>(
        self,
        call: &mut Call,
        exec: &Executor<T>,
        (points, selection): (usize, Option<&Selection>),
        work: impl FnOnce(Option<Numbers<T>>) -> Result<R>,
    ) -> Result<R> {
        self.check_one_per_point(points)?;
        let staged = match self.admit(call, POINT_WEIGHTS)? {
            None => return work(None),
            Some(Numbers::Real(source)) => Numbers::Real(call.stage(source)?),
            Some(Numbers::Complex(source)) => Numbers::Complex(call.stage(source)?),
        };
        with_kept(exec, selection, staged, |kept| {
            weights::check_finite(exec, POINT_WEIGHTS, kept).and_then(|()| work(Some(kept)))
        })
    }

    pub(crate) fn check_one_per_point(&self, points: usize) -> Result<()> {
        match self.len() {
            Some(found) if found != points => Err(Error::LengthMismatch {
                name: POINT_WEIGHTS,
                found,
                needed: format!("{points}, one for each point"),
            }),
            _ => Ok(()),
        }
    }

    /// A copy of one or more maps of finite weights, for each of the items.
    pub(crate) fn of_modes(
        self,
        call: &mut Call,
        exec: &Executor<T>,
        (name, request, axes): (&'static str, &Request, Axes),
        items: usize,
    ) -> Result<ItemMaps<T>> {
        self.check_axes(name, axes)?;
        let modes = request.map_len();
        let found = self.len().unwrap_or(modes);
        if found == 0 || !found.is_multiple_of(modes) {
            let of_sets = if request.has_stacked_maps { " of each set" } else { "" };
            let needed = format!("{modes}, one for each mode{of_sets}, or a multiple");
            return Err(Error::LengthMismatch { name, found, needed });
        }
        if items == 0 || !(found / modes).is_multiple_of(items) {
            let remedy = "give each of them the same number of maps, at least one";
            return Err(Error::invalid("number of items", items, remedy));
        }
        let Some(given) = self.admit(call, name)? else { return Ok(ItemMaps(vec![None])) };
        let kept = weights::keep(exec, given)?;
        let len = found / items;
        weights::check_finite(exec, name, kept.numbers())?;
        if items == 1 {
            return Ok(ItemMaps(vec![Some(kept.into())]));
        }
        let of_item =
            |item| Ok(Some(weights::keep(exec, kept.numbers().part(item * len..(item + 1) * len))?.into()));
        (0..items).map(of_item).collect::<Result<_>>().map(ItemMaps)
    }
}

pub(crate) const POINT_WEIGHTS: &str = "the array of point weights";
