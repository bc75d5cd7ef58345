//! Coordinates in a form that formulas can read, and their way back into a gridder.

use bytemuck::Pod;
use rustnufft_shared::formula::type3::{Rescale, Sample};
use rustnufft_shared::formula::vector::Pick;

use super::reduce::Bounds;
use super::{Array, Evaluate, NONE, Toolkit, Workbench};
use crate::api::Real;
use crate::engine::{Axes, Axis, Coordinates, Sink, Source};
use crate::error::{Error, Result};
use crate::stages::elements;

/// Finite coordinates, `[axis][point]`.
pub struct Packed<'a> {
    pub coordinates: Source<'a, f64>,
    pub points: usize,
    /// For each axis.
    pub bounds: Vec<Bounds>,
}

impl Coordinates<'_> {
    pub fn count(&self) -> usize {
        self.set_bounds[self.sets()]
    }

    pub fn sets(&self) -> usize {
        self.set_bounds.len() - 1
    }
}

impl<T: Real> Workbench<T> {
    /// Copies the coordinates, `[axis][point]`.
    pub fn pack(&self, points: &Coordinates, target: Sink<f64>) -> Result<()> {
        match &points.axes {
            Axes::Single(axes) => self.pack_axes(axes, points.count(), target),
            Axes::Double(axes) | Axes::Extended(axes) => self.pack_axes(axes, points.count(), target),
        }
    }

    fn pack_axes<C: Pod>(&self, axes: &[Axis<C>], points: usize, mut target: Sink<f64>) -> Result<()>
    where
        dyn Toolkit<T>: Evaluate<Pick<C, f64>>,
    {
        // Interleaved axes share one array, which is copied to a GPU once.
        let sharing = axes[0].stride;
        for (group, axes) in axes.chunks(sharing).enumerate() {
            self.reading(axes[0].data, |data| {
                axes.iter().zip(group * sharing..).try_for_each(|(axis, index)| {
                    let row = target.part(elements(&(index..index + 1), points));
                    self.map(row, Pick::<C, f64>::new(axis.first, axis.stride, 1.0), data)
                })
            })?;
        }
        Ok(())
    }

    /// Finds the bounds of packed coordinates, or the first that is not finite.
    pub fn survey<'a>(&self, coordinates: Source<'a, f64>, dimensions: usize) -> Result<Packed<'a>> {
        let points = coordinates.len() / dimensions;
        let bounds = self.bounds::<f64, _>(coordinates, [dimensions, points], f64::MIN)?;
        let invalid = bounds.iter().enumerate().filter_map(|(axis, row)| Some((row.first_invalid?, axis)));
        match invalid.min() {
            Some((index, axis)) => Err(Error::NonFinitePoint { index, axis }),
            None => Ok(Packed { coordinates, points, bounds }),
        }
    }

    /// At most `samples` of the points, `[axis][sample]`.
    pub fn sample(&self, packed: &Packed, samples: usize) -> Result<Vec<f64>> {
        let samples = samples.min(packed.points);
        let mut array = self.array(packed.bounds.len() * samples)?;
        self.fill(
            (array.sink(), samples),
            Sample { points: packed.points, samples },
            (packed.coordinates, NONE),
        )?;
        self.download(array.source())
    }

    /// Each coordinate, mapped by its axis's map, as two doubles. See [`extended`].
    pub fn rescale(&self, packed: &Packed, maps: impl Iterator<Item = Rescale>) -> Result<Array<f64>> {
        let mut pairs = self.array(2 * packed.coordinates.len())?;
        for (axis, map) in maps.enumerate() {
            let row = packed.coordinates.part(elements(&(axis..axis + 1), packed.points));
            self.map(pairs.sink().part(elements(&(axis..axis + 1), 2 * packed.points)), map, row)?;
        }
        Ok(pairs)
    }
}

/// The result of [`Workbench::rescale`], as points.
pub fn extended(pairs: &Array<f64>, dimensions: usize, set_bounds: Vec<usize>) -> Coordinates<'_> {
    let axis = |axis| Axis { data: pairs.source(), first: axis * (pairs.len() / dimensions), stride: 2 };
    Coordinates { axes: Axes::Extended((0..dimensions).map(axis).collect()), set_bounds }
}
