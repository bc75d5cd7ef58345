//! Spreading and interpolation with no FFT.

use std::marker::PhantomData;
use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::planes::{Pack, Unpack};
use rustnufft_shared::formula::type3::Rescale;
use rustnufft_shared::formula::vector::{Pick, Promote};

use super::coordinates::extended;
use super::weights::{Kept, numbers};
use super::{Precise, chunks, elements};
use crate::backend::{Array, Coordinates, Executor, Gridder, Numbers, NumbersMut, Sink, Source, UNUSED};
use crate::error::{Error, Result};
use crate::spec::{Spec, Storage, Symmetry};

pub struct Spreading<T> {
    pub spec: Spec,
    gridder: Box<dyn Gridder<T>>,
    weights: Kept<T>,
    /// The gridder's form of the real grids in flight, once there have been any.
    stored: Option<Array<Complex<T>>>,
}

impl<T: Precise> Spreading<T> {
    pub fn new(exec: &Executor<T>, spec: Spec, points: &Coordinates) -> Result<Self> {
        let stored = own_grids(exec, &spec)?;
        Ok(Self { gridder: exec.backend.gridder(&spec, points)?, spec, weights: None, stored })
    }

    /// A spreader on a grid whose first cell lies half a period before zero.
    pub fn centered(exec: &Executor<T>, spec: Spec, points: &Coordinates) -> Result<Self> {
        let dimensions = spec.grid.len();
        let shifts = (0..dimensions).map(|axis| Rescale::half_period(spec.request.period(axis)));
        let mut room = exec.queue.array(dimensions * points.count())?;
        let shifted = exec.rescale(&exec.pack(points, &mut room.sink())?, shifts)?;
        drop(room);
        Self::new(exec, spec, &extended(&shifted, dimensions, points.set_bounds.clone()))
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self {
            spec: self.spec.clone(),
            gridder: self.gridder.share(&exec.queue)?,
            weights: self.weights.clone(),
            stored: own_grids(exec, &self.spec)?,
        })
    }

    pub fn set_weights(&mut self, weights: Option<Numbers<T>>) -> Result<()> {
        self.weights = weights.map(|weights| self.gridder.sort_weights(weights)).transpose()?.map(Arc::new);
        Ok(())
    }

    /// Refuses arrays that the grids or the weights do not allow.
    pub fn check_type(&self, is_real: bool) -> Result<()> {
        if is_real && numbers(&self.weights).is_some_and(|weights| !weights.is_real()) {
            return Err(Error::invalid(
                "point weights",
                format_args!("of a complex type"),
                "real values need real ones",
            ));
        }
        self.spec.request.check_sides([is_real; 2])
    }

    pub fn spread(&mut self, values: Numbers<T>, mut grids: Sink<Complex<T>>) -> Result<()> {
        let points = self.spec.request.points;
        let cells = self.cells();
        chunks(grids.len() / cells, self.spec.footprint.vectors_in_flight).try_for_each(|chunk| {
            let values = values.part(elements(&chunk, points));
            let grids = grids.part(elements(&chunk, cells));
            self.gridder.spread(values, numbers(&self.weights), (grids, Storage::Whole))?.settle().map(drop)
        })
    }

    pub fn interpolate(&self, grids: Source<Complex<T>>, mut values: Sink<Complex<T>>) -> Result<()> {
        let points = self.spec.request.points;
        let cells = self.cells();
        chunks(grids.len() / cells, self.spec.footprint.vectors_in_flight).try_for_each(|chunk| {
            let values = values.part(elements(&chunk, points));
            let grids = grids.part(elements(&chunk, cells));
            self.gridder.interpolate((grids, Storage::Whole), numbers(&self.weights), values.into())
        })
    }

    /// The cells in one vector of the user's grids.
    pub fn cells(&self) -> usize {
        self.spec.cells_in(Storage::Whole)
    }

    /// Spreads real values, whose weights must be real too.
    pub fn spread_real(&mut self, exec: &Executor<T>, values: Source<T>, mut grids: Sink<T>) -> Result<()> {
        let points = self.spec.request.points;
        let cells = self.cells();
        let mut kept = self.stored.take();
        let outcome =
            chunks(grids.len() / cells, self.spec.footprint.vectors_in_flight).try_for_each(|chunk| {
                let stored = room(exec, &mut kept, chunk.len() * self.spec.cells_in(self.real_layout().0))?;
                self.spread_real_through(
                    exec,
                    values.part(elements(&chunk, points)),
                    stored,
                    grids.part(elements(&chunk, cells)),
                )
            });
        self.stored = kept;
        outcome
    }

    /// Spreads real vectors that are all in flight, given room for the gridder's form of their grids.
    pub fn spread_real_through(
        &mut self,
        exec: &Executor<T>,
        values: Source<T>,
        stored: Sink<Complex<T>>,
        grids: Sink<T>,
    ) -> Result<()> {
        let (storage, plane) = self.real_layout();
        let stored = self
            .gridder
            .spread(Numbers::Real(values), numbers(&self.weights), (stored, storage))?
            .settle()?;
        let parts = stored.as_source().cast::<T>();
        match plane {
            Some(plane) => {
                exec.fill((grids, plane), Unpack::<T> { plane, element: PhantomData }, (parts, UNUSED))
            }
            None if storage == Storage::Packed => exec.queue.copy(parts, grids),
            None => exec.map(grids, Pick::<T, T>::new(0, 2, 1.0), parts),
        }
    }

    pub fn interpolate_real(
        &mut self,
        exec: &Executor<T>,
        grids: Source<T>,
        mut values: Sink<T>,
    ) -> Result<()> {
        let points = self.spec.request.points;
        let cells = self.cells();
        let (storage, plane) = self.real_layout();
        chunks(grids.len() / cells, self.spec.footprint.vectors_in_flight).try_for_each(|chunk| {
            let mut stored = room(exec, &mut self.stored, chunk.len() * self.spec.cells_in(storage))?;
            let grids = grids.part(elements(&chunk, cells));
            let pairs = stored.reborrow().pairs();
            match plane {
                Some(plane) => {
                    exec.fill((pairs, plane), Pack::<T> { plane, element: PhantomData }, (grids, UNUSED))
                }
                None if storage == Storage::Packed => exec.queue.copy(grids, pairs.cast()),
                None => exec.map(pairs, Promote::<T>::default(), grids),
            }?;
            let values = NumbersMut::Real(values.part(elements(&chunk, points)));
            self.gridder.interpolate((stored.as_source(), storage), numbers(&self.weights), values)
        })
    }

    /// How the gridder stores a real grid, and the cells in a plane if packing reorders them.
    fn real_layout(&self) -> (Storage, Option<usize>) {
        let storage = self.spec.storage_for(Symmetry::RealValues);
        let grid = &self.spec.grid;
        (storage, (storage == Storage::Packed && grid.len() > 1).then(|| grid[1..].iter().product()))
    }
}

fn own_grids<T: Precise>(exec: &Executor<T>, spec: &Spec) -> Result<Option<Array<Complex<T>>>> {
    let cells = spec.cells().saturating_mul(spec.footprint.vectors_in_flight);
    (spec.request.symmetry == Symmetry::RealValues).then(|| exec.queue.array(cells)).transpose()
}

fn room<'a, T: Precise>(
    exec: &Executor<T>,
    kept: &'a mut Option<Array<Complex<T>>>,
    len: usize,
) -> Result<Sink<'a, Complex<T>>> {
    let array = kept.take().filter(|array| array.len() >= len).map_or_else(|| exec.queue.array(len), Ok)?;
    Ok(kept.insert(array).start_mut(len))
}
