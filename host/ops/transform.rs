//! Types 1 and 2, on either device.
//!
//! Type 1 spreads each value onto a fine grid, takes the grid's FFT, and keeps the wanted modes, divided by the
//! kernel's Fourier transform (Dutt and Rokhlin 1993). Type 2 is its adjoint: the same steps in reverse, with
//! interpolation for spreading. A GPU sums a tiny problem directly instead.

use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::kernel::Polynomials;

use super::weights::{Kept, keep, numbers};
use super::{Precise, chunks, elements};
use crate::backend::{
    Array, Batch, Coordinates, DirectSum, Executor, Factors, Fourier, Gridder, Numbers, NumbersMut,
    OwnedNumbers, Sink, Source,
};
use crate::error::Result;
use crate::spec::{KernelDerivative, Spec, Storage, Symmetry};

pub struct Transform<T> {
    pub spec: Spec,
    method: Method<T>,
    /// The point weights, in the method's order of the points.
    point_weights: Kept<T>,
    /// The mode weights: one or more maps.
    pub mode_weights: Kept<T>,
}

enum Method<T> {
    Grids {
        gridder: Box<dyn Gridder<T>>,
        fourier: Box<dyn Fourier<T>>,
        /// `[vector in flight][set][cell]`.
        grids: Array<Complex<T>>,
    },
    Direct(Box<dyn DirectSum<T>>),
}

impl<T: Precise> Transform<T> {
    /// Real modes get the real part.
    pub fn type1<'a>(
        &mut self,
        exec: &Executor<T>,
        values: Numbers<T>,
        modes: impl Into<NumbersMut<'a, T>>,
    ) -> Result<()> {
        let mut modes = modes.into();
        let mut batch = self.chunks(modes.len());
        let storage = self.storage(values, modes.as_numbers())?;
        let spec = &self.spec;
        let [point_weights, weights] = [&self.point_weights, &self.mode_weights].map(numbers);
        match &mut self.method {
            Method::Direct(sum) => {
                exec.timed(|times| &mut times.gridding, || sum.type1(values, [point_weights, weights], modes))
            }
            Method::Grids { gridder, fourier, grids } => batch.try_for_each(|chunk| {
                let values = values.part(elements(&chunk, spec.request.points));
                let grids = (grids.start_mut(chunk.len() * spec.cells_in(storage)), storage);
                let sums =
                    exec.timed(|times| &mut times.gridding, || gridder.spread(values, point_weights, grids))?;
                let place = Batch { first: chunk.start, weights, storage };
                exec.timed(|times| &mut times.fourier, || fourier.write_modes(sums, place, modes.reborrow()))
            }),
        }
    }

    /// Real values get the real part.
    pub fn type2<'a>(
        &mut self,
        exec: &Executor<T>,
        modes: impl Into<Numbers<'a, T>>,
        values: impl Into<NumbersMut<'a, T>>,
    ) -> Result<()> {
        let modes = modes.into();
        let mut values = values.into();
        let mut batch = self.chunks(modes.len());
        let storage = self.storage(values.as_numbers(), modes)?;
        let spec = &self.spec;
        let [point_weights, weights] = [&self.point_weights, &self.mode_weights].map(numbers);
        match &mut self.method {
            Method::Direct(sum) => {
                exec.timed(|times| &mut times.gridding, || sum.type2(modes, [point_weights, weights], values))
            }
            Method::Grids { gridder, fourier, grids } => batch.try_for_each(|chunk| {
                let cells = chunk.len() * spec.cells_in(storage);
                let place = Batch { first: chunk.start, weights, storage };
                exec.timed(
                    |times| &mut times.fourier,
                    || fourier.write_grids(modes, place, grids.start_mut(cells)),
                )?;
                let values = values.part(elements(&chunk, spec.request.points));
                exec.timed(
                    |times| &mut times.gridding,
                    || gridder.interpolate((grids.start(cells), storage), point_weights, values),
                )
            }),
        }
    }

    /// The kernel's derivative, if the device has a use for it.
    pub fn derivatives(&self) -> Option<KernelDerivative> {
        let is_of_use = matches!(&self.method, Method::Grids { gridder, .. } if gridder.can_differentiate());
        is_of_use.then(|| KernelDerivative::new(&self.spec))?
    }

    /// Whether the kernel's derivative is accurate enough at these points. This waits for the device.
    pub fn is_suited_by(&self, exec: &Executor<T>, derivatives: &KernelDerivative) -> Result<bool> {
        let Method::Grids { gridder, .. } = &self.method else { return Ok(false) };
        Ok(derivatives.suit(&exec.queue.download(gridder.sample_offsets()?.source())?))
    }

    /// The gradient of each vector of values, as [`Gridder::differentiate`] has it, by those [`derivatives`](Self::derivatives).
    pub fn differentiate(
        &mut self,
        derivatives: &Polynomials<f64>,
        [modes, values]: [Source<Complex<T>>; 2],
        mut gradients: Sink<T>,
    ) -> Result<()> {
        let mut batch = self.chunks(modes.len());
        let spec = &self.spec;
        let [point_weights, weights] = [&self.point_weights, &self.mode_weights].map(numbers);
        let Method::Grids { gridder, fourier, grids } = &mut self.method else {
            unreachable!("it has no derivatives")
        };
        batch.try_for_each(|chunk| {
            let cells = chunk.len() * spec.cells();
            let points = spec.request.points;
            let place = Batch { first: chunk.start, weights, storage: Storage::Whole };
            fourier.write_grids(modes.into(), place, grids.start_mut(cells))?;
            let gradients = gradients.part(elements(&chunk, points * spec.grid.len()));
            gridder.differentiate(
                (grids.start(cells), derivatives),
                point_weights,
                values.part(elements(&chunk, points)),
                gradients,
            )
        })
    }

    /// The indices of the points, in the order that they are visited. A direct sum has none.
    pub fn order(&self) -> Result<Option<Array<u32>>> {
        match &self.method {
            Method::Grids { gridder, .. } => gridder.order().map(Some),
            Method::Direct(_) => Ok(None),
        }
    }

    /// Takes and gives values in that [`order`](Self::order) from now on, and returns it with the weights put in it.
    pub fn renumber(&mut self, weights: &mut Option<Array<T>>) -> Result<Option<Array<u32>>> {
        let Method::Grids { gridder, .. } = &mut self.method else { return Ok(None) };
        let sorted = weights.as_ref().map(|weights| gridder.sort_weights(Numbers::Real(weights.source())));
        if let Some(OwnedNumbers::Real(sorted)) = sorted.transpose()? {
            *weights = Some(sorted);
        }
        let order = gridder.order()?;
        gridder.renumber().map(|()| Some(order))
    }

    /// The smallest storage that serves these arrays. A plan that has promised no symmetry finds one in each call.
    fn storage(&mut self, values: Numbers<T>, modes: Numbers<T>) -> Result<Storage> {
        let is_real = |data: Numbers<T>, weights| {
            data.is_real() && numbers(weights).is_none_or(|weights| weights.is_real())
        };
        let sides = [
            (Symmetry::RealValues, is_real(values, &self.point_weights)),
            (Symmetry::RealModes, is_real(modes, &self.mode_weights)),
        ];
        let mut symmetries = sides.into_iter().filter(|side| side.1).map(|side| side.0);
        match (self.spec.request.symmetry, &mut self.method) {
            (Symmetry::None, Method::Grids { fourier, .. }) => {
                let storage = self.spec.storage_for(symmetries.next().unwrap_or(Symmetry::None));
                Ok(if fourier.prepare(storage)? { storage } else { Storage::Whole })
            }
            _ => self.spec.request.check_sides(sides.map(|side| side.1)).map(|()| self.spec.storage()),
        }
    }

    pub fn new(exec: &Executor<T>, spec: Spec, points: &Coordinates) -> Result<Self> {
        let method = if spec.footprint.is_direct {
            Method::Direct(exec.backend.direct_sum(&spec, points)?)
        } else {
            exec.queue.ensure_available(spec.footprint.bytes)?;
            Method::Grids {
                grids: exec.queue.array(spec.footprint.vectors_in_flight.saturating_mul(spec.cells()))?,
                fourier: exec.backend.fourier(&spec, Factors::Corrections)?,
                gridder: exec.backend.gridder(&spec, points)?,
            }
        };
        Ok(Self { spec, method, point_weights: None, mode_weights: None })
    }

    /// Another handle on the same points, tables and weights, with grids of its own on `exec`.
    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        let queue = &exec.queue;
        let method = match &self.method {
            Method::Direct(sum) => Method::Direct(sum.share(queue)?),
            Method::Grids { gridder, fourier, grids } => Method::Grids {
                grids: queue.array(grids.len())?,
                gridder: gridder.share(queue)?,
                fourier: fourier.share(queue)?,
            },
        };
        let point_weights = self.point_weights.clone();
        let mode_weights = self.mode_weights.clone();
        Ok(Self { spec: self.spec.clone(), method, point_weights, mode_weights })
    }

    /// Replaces the points, and drops the point weights. An error changes nothing.
    pub fn set_points(&mut self, exec: &Executor<T>, spec: Spec, points: &Coordinates) -> Result<()> {
        match &mut self.method {
            Method::Grids { gridder, .. } if spec.shares_stages_with(&self.spec) => {
                gridder.set_points(&spec, points)?;
                self.spec = spec;
            }
            _ => {
                let mut new = Self::new(exec, spec, points)?;
                new.set_mode_weights(self.mode_weights.clone())?;
                *self = new;
            }
        }
        self.point_weights = None;
        Ok(())
    }

    pub fn set_point_weights(&mut self, exec: &Executor<T>, weights: Option<Numbers<T>>) -> Result<()> {
        let ordered = |weights| match &self.method {
            Method::Grids { gridder, .. } => gridder.sort_weights(weights),
            Method::Direct(_) => keep(exec, weights),
        };
        self.point_weights = weights.map(ordered).transpose()?.map(Arc::new);
        Ok(())
    }

    /// Other maps may then take the place of these in the field itself.
    pub fn set_mode_weights(&mut self, weights: Kept<T>) -> Result<()> {
        if let (Some(_), Method::Grids { fourier, .. }) = (&weights, &self.method) {
            fourier.expect_weights()?;
        }
        self.mode_weights = weights;
        Ok(())
    }

    /// How many vectors of values go with each vector of modes.
    pub fn maps(&self) -> usize {
        numbers(&self.mode_weights).map_or(1, |weights| weights.len() / self.spec.request.map_len())
    }

    /// The lengths of one vector of modes, and of all its values.
    pub fn lengths(&self) -> [usize; 2] {
        let request = &self.spec.request;
        [request.sets * request.modes_per_set(), self.maps().saturating_mul(request.points)]
    }

    /// How many vectors of modes an array of values is worth making room for.
    pub fn groups_in_flight(&self) -> usize {
        self.spec.footprint.vectors_in_flight.min(self.spec.request.batch()).div_ceil(self.maps())
    }

    /// The vectors of values that go with this many modes, as many at a time as there are grids for.
    fn chunks(&self, modes: usize) -> impl Iterator<Item = std::ops::Range<usize>> + use<T> {
        chunks(modes / self.lengths()[0] * self.maps(), self.spec.footprint.vectors_in_flight)
    }
}
