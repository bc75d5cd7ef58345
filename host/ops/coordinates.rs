//! Coordinates in a form that formulas can read, and their way back into a gridder.

use rustnufft_shared::formula::Unused;
use rustnufft_shared::formula::type3::{Rescale, Sample};
use rustnufft_shared::formula::vector::Pick;

use super::reduce::Bounds;
use super::{Precise, elements};
use crate::backend::{Array, Axes, Axis, Backend, Coordinates, Evaluate, Executor, Sink, Source, UNUSED};
use crate::error::{Error, Result};

/// Finite coordinates, `[axis][point]`.
pub struct Packed<'a> {
    pub coordinates: Source<'a, f64>,
    pub points: usize,
    /// For each axis.
    pub bounds: Vec<Bounds>,
}

impl<T: Precise> Executor<T> {
    /// Copies the coordinates to `target`, and finds their bounds or the first that is not finite.
    pub fn pack<'a>(&self, points: &Coordinates, target: &'a mut Sink<f64>) -> Result<Packed<'a>> {
        let count = points.count();
        let dimensions = match &points.axes {
            Axes::Single(axes) => self.pack_axes(axes, count, target),
            Axes::Double(axes) | Axes::Extended(axes) => self.pack_axes(axes, count, target),
        }?;
        let bounds = self.bounds::<f64>(target.as_source(), dimensions, f64::MIN)?;
        let invalid = bounds.iter().enumerate().filter_map(|(axis, row)| Some((row.first_invalid?, axis)));
        match invalid.min() {
            Some((index, axis)) => Err(Error::NonFinitePoint { index, axis }),
            None => Ok(Packed { coordinates: target.as_source(), points: count, bounds }),
        }
    }

    fn pack_axes<C: Copy>(&self, axes: &[Axis<C>], points: usize, target: &mut Sink<f64>) -> Result<usize>
    where
        dyn Backend<T>: Evaluate<Pick<C, f64>, C, Unused, f64>,
    {
        for (index, axis) in axes.iter().enumerate() {
            let row = target.part(elements(&(index..index + 1), points));
            self.map(row, Pick::<C, f64>::new(axis.first, axis.stride, 1.0), axis.data)?;
        }
        Ok(axes.len())
    }

    /// At most `samples` of the points, `[axis][sample]`.
    pub fn sample(&self, packed: &Packed, samples: usize) -> Result<Vec<f64>> {
        let samples = samples.min(packed.points);
        let mut array = self.queue.array::<f64>(packed.bounds.len() * samples)?;
        self.fill(
            (array.sink(), samples),
            Sample { points: packed.points, samples },
            (packed.coordinates, UNUSED),
        )?;
        self.queue.download(array.source())
    }

    /// Each coordinate, mapped by its axis's map, as two doubles. See [`extended`].
    pub fn rescale(&self, packed: &Packed, maps: impl Iterator<Item = Rescale>) -> Result<Array<[f64; 2]>> {
        let mut pairs = self.queue.array::<[f64; 2]>(packed.coordinates.len())?;
        for (axis, map) in maps.enumerate() {
            let row = elements(&(axis..axis + 1), packed.points);
            self.map(pairs.sink().part(row.clone()), map, packed.coordinates.part(row))?;
        }
        Ok(pairs)
    }
}

/// The result of [`Executor::rescale`], as points.
pub fn extended(pairs: &Array<[f64; 2]>, dimensions: usize, set_bounds: Vec<usize>) -> Coordinates<'_> {
    let axis =
        |axis| Axis { data: pairs.source().cast(), first: 2 * axis * (pairs.len() / dimensions), stride: 2 };
    Coordinates { axes: Axes::Extended((0..dimensions).map(axis).collect()), set_bounds }
}
