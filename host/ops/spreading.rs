//! Spreading and interpolation with no FFT.

use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::type3::Rescale;

use super::coordinates::extended;
use super::weights::{Kept, numbers};
use super::{Precise, chunks, elements};
use crate::backend::{Coordinates, Executor, Gridder, Numbers, Sink, Source};
use crate::error::Result;
use crate::spec::Spec;

pub struct Spreading<T> {
    pub spec: Spec,
    gridder: Box<dyn Gridder<T>>,
    weights: Kept<T>,
}

impl<T: Precise> Spreading<T> {
    pub fn new(exec: &Executor<T>, spec: Spec, points: &Coordinates) -> Result<Self> {
        Ok(Self { gridder: exec.backend.gridder(&spec, points)?, spec, weights: None })
    }

    /// On a grid whose first cell lies at -π.
    pub fn centered(exec: &Executor<T>, spec: Spec, points: &Coordinates) -> Result<Self> {
        let dimensions = spec.grid.len();
        let half_turns = std::iter::repeat_n(Rescale::HALF_TURN, dimensions);
        let mut room = exec.queue.array(dimensions * points.count())?;
        let shifted = exec.rescale(&exec.pack(points, &mut room.sink())?, half_turns)?;
        drop(room);
        Self::new(exec, spec, &extended(&shifted, dimensions, points.set_bounds.clone()))
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self {
            spec: self.spec.clone(),
            gridder: self.gridder.share(&exec.queue)?,
            weights: self.weights.clone(),
        })
    }

    pub fn set_weights(&mut self, weights: Option<Numbers<T>>) -> Result<()> {
        self.weights = weights.map(|weights| self.gridder.sort_weights(weights)).transpose()?.map(Arc::new);
        Ok(())
    }

    pub fn spread(&mut self, values: Numbers<T>, mut grids: Sink<Complex<T>>) -> Result<()> {
        let (points, cells) = (self.spec.request.points, self.spec.cells());
        chunks(grids.len() / cells, self.spec.footprint.vectors_in_flight).try_for_each(|chunk| {
            let (values, grids) =
                (values.part(elements(&chunk, points)), grids.part(elements(&chunk, cells)));
            self.gridder.spread(values, numbers(&self.weights), grids)?.settle().map(drop)
        })
    }

    pub fn interpolate(&self, grids: Source<Complex<T>>, mut values: Sink<Complex<T>>) -> Result<()> {
        let (points, cells) = (self.spec.request.points, self.spec.cells());
        chunks(grids.len() / cells, self.spec.footprint.vectors_in_flight).try_for_each(|chunk| {
            let (values, grids) =
                (values.part(elements(&chunk, points)), grids.part(elements(&chunk, cells)));
            self.gridder.interpolate(grids, numbers(&self.weights), values)
        })
    }
}
