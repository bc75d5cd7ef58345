//! What a plan, a normal operator and a solver are made from, on the device.

use std::marker::PhantomData;
use std::sync::Arc;

use rustnufft_shared::formula::vector::Power;

use super::Precise;
use super::low_rank::Terms;
use super::selection::Selection;
use super::weights::{ItemMaps, Kept, numbers};
use crate::backend::{Array, Coordinates, Executor, Source};
use crate::error::Result;
use crate::spec::Request;

/// `E = P A Q`, where `A` is type 2 or its sum over the terms, and the weights `W` of a fit. All is checked but the
/// finiteness of the points.
pub struct Model<'a, T> {
    pub request: Request,
    pub points: &'a Coordinates<'a>,
    /// The caller's points that these are, if there was a mask. The arrays here have only those.
    pub selection: Option<Arc<Selection>>,
    /// `W`.
    pub weights: Option<Array<T>>,
    /// `P`.
    pub point_weights: Kept<T>,
    /// `Q`.
    pub maps: ItemMaps<T>,
    pub terms: Option<Terms<T>>,
}

impl<T: Precise> Model<'_, T> {
    /// The maps of each item, or one if there are none.
    pub fn coils(&self) -> usize {
        self.maps.first().map_or(1, |maps| maps.len() / self.request.map_len())
    }

    /// `W |P|²` or, with `only_zeros`, `W` with zeros where `P` has them. Without `P` it is `None`.
    pub fn powers(&self, exec: &Executor<T>, only_zeros: bool) -> Result<Option<Array<T>>> {
        let Some(factors) = numbers(&self.point_weights) else { return Ok(None) };
        let parts = factors.parts();
        let has_weights = self.weights.is_some();
        let weights = self.weights.as_ref().map_or(Source::Host(&[]), Array::source);
        let mut powers = exec.queue.array(factors.len())?;
        let power = Power::<T> { parts, has_weights, only_zeros, element: PhantomData };
        exec.fill((powers.sink(), usize::MAX), power, (factors.reals(), weights)).map(|()| Some(powers))
    }

    /// A model with no `P` that has the same `Eᴴ W E`, if this one has a `P`.
    pub fn without_point_weights(&self, exec: &Executor<T>) -> Result<Option<Self>> {
        Ok(self.powers(exec, false)?.map(|powers| Self {
            request: self.request.clone(),
            points: self.points,
            selection: None,
            weights: Some(powers),
            point_weights: None,
            maps: self.maps.clone(),
            terms: self.terms.clone(),
        }))
    }
}
