//! Coordinates in a form that formulas can read, and their way back into a gridder.

use std::marker::PhantomData;

use rustnufft_shared::formula::Unused;
use rustnufft_shared::formula::reduce::{Bound, Minima, Total, Totals};
use rustnufft_shared::formula::type3::{Rescale, RescaleAxes, Sample};
use rustnufft_shared::formula::vector::Pick;

use super::reduce::Bounds;
use super::{Precise, elements};
use crate::backend::{Array, Axes, Axis, Backend, Coordinates, Evaluate, Executor, Sink, Source, UNUSED};
use crate::error::{Error, Result};

/// Finite coordinates, `[axis][point]`.
pub struct Packed<'a> {
    pub coordinates: Source<'a, f64>,
    pub points: usize,
    /// The bounds of each axis.
    pub bounds: Vec<Bounds>,
    /// Some of the coordinates, `[axis][sample]`.
    pub samples: Vec<f64>,
}

impl<T: Precise> Executor<T> {
    /// Copies the coordinates to `target`, and finds their bounds or the first that is not finite.
    pub fn pack<'a>(&self, points: &Coordinates, target: &'a mut Sink<f64>) -> Result<Packed<'a>> {
        let dimensions = self.copy_axes(points, target.reborrow())?;
        let [packed] = self.survey([target.as_source()], dimensions, 0)?;
        packed.ensure_finite(|index, axis| Error::NonFinitePoint { index, axis }).map(|()| packed)
    }

    /// Writes the coordinates as `[axis][point]`, and returns the number of axes.
    pub fn copy_axes(&self, points: &Coordinates, target: Sink<f64>) -> Result<usize> {
        match &points.axes {
            Axes::Single(axes) => self.copy_axes_of(axes, points.count(), target),
            Axes::Double(axes) | Axes::Extended(axes) => self.copy_axes_of(axes, points.count(), target),
        }
    }

    fn copy_axes_of<C: Copy>(&self, axes: &[Axis<C>], points: usize, mut target: Sink<f64>) -> Result<usize>
    where
        dyn Backend<T>: Evaluate<Pick<C, f64>, C, Unused, f64>,
    {
        let mut done = 0;
        for interleaved in axes.chunk_by(Axis::is_followed_by) {
            let axis = interleaved[0];
            let rows = target.part(elements(&(done..done + interleaved.len()), points));
            self.fill(
                (rows, points),
                Pick::<C, f64>::new(axis.first, axis.stride, 1.0),
                (axis.data, UNUSED),
            )?;
            done += interleaved.len();
        }
        Ok(done)
    }

    /// The bounds of each array of coordinates, and at most so many `samples` of its points, with one wait for them
    /// all. The caller must [ensure](Packed::ensure_finite) that they are finite.
    pub fn survey<'a, const N: usize>(
        &self,
        arrays: [Source<'a, f64>; N],
        dimensions: usize,
        samples: usize,
    ) -> Result<[Packed<'a>; N]> {
        const WORDS: usize = size_of::<Minima>() / size_of::<f64>();
        let formulas = arrays.map(|array| {
            let points = array.len() / dimensions;
            let bound = Bound::<f64> { floor: f64::MIN, element: PhantomData };
            (Totals::new(points, bound), Sample { points, samples: samples.min(points) })
        });
        // Each array's share of the results has its pieces' bounds and then its samples.
        let lens = formulas
            .map(|(totals, sample)| [totals.pieces.count(), sample.samples].map(|len| dimensions * len));
        let share = |[bounds, samples]: [usize; 2]| bounds + samples.div_ceil(WORDS);
        let found = self.queue.fetch(lens.map(share).iter().sum(), |mut rest: Sink<Minima>| {
            for ((array, (totals, sample)), lens) in arrays.into_iter().zip(formulas).zip(lens) {
                let own;
                (own, rest) = rest.split_at(share(lens));
                let (bounds, samples) = own.split_at(lens[0]);
                self.fill((bounds, totals.pieces.count()), totals, (array, UNUSED))?;
                self.fill(
                    (samples.cast::<f64>().into_part(0..lens[1]), sample.samples),
                    sample,
                    (array, UNUSED),
                )?;
            }
            Ok(())
        })?;
        let mut rest = &found[..];
        Ok(std::array::from_fn(|index| {
            let (totals, sample) = formulas[index];
            let lens = lens[index];
            let own = rest;
            rest = &rest[share(lens)..];
            Packed {
                coordinates: arrays[index],
                points: sample.points,
                bounds: own[..lens[0]]
                    .chunks(totals.pieces.count())
                    .map(Minima::of)
                    .map(Bounds::of)
                    .collect(),
                samples: own[lens[0]..].as_flattened()[..lens[1]].to_vec(),
            }
        }))
    }

    /// Each coordinate, mapped by its axis's map, as two doubles. See [`extended`].
    pub fn rescale(&self, packed: &Packed, maps: impl Iterator<Item = Rescale>) -> Result<Array<[f64; 2]>> {
        let mut pairs = self.queue.array::<[f64; 2]>(packed.coordinates.len())?;
        let mut all = [Rescale::linear(0.0, [0.0; 2]); 3];
        all.iter_mut().zip(maps).for_each(|(slot, map)| *slot = map);
        self.fill((pairs.sink(), packed.points), RescaleAxes(all), (packed.coordinates, UNUSED))
            .map(|()| pairs)
    }
}

impl Packed<'_> {
    /// The coordinates as a gridder takes them, with no copy.
    pub fn as_points(&self, dimensions: usize, set_bounds: Vec<usize>) -> Coordinates<'_> {
        let axis = |axis| Axis { data: self.coordinates, first: axis * self.points, stride: 1 };
        Coordinates { axes: Axes::Double((0..dimensions).map(axis).collect()), set_bounds }
    }

    /// `refusal` gets the index and the axis of the first coordinate that is not finite.
    pub fn ensure_finite(&self, refusal: fn(usize, usize) -> Error) -> Result<()> {
        let invalid =
            self.bounds.iter().enumerate().filter_map(|(axis, row)| Some((row.first_invalid?, axis)));
        invalid.min().map_or(Ok(()), |(index, axis)| Err(refusal(index, axis)))
    }
}

/// The result of [`Executor::rescale`], as points.
pub fn extended(pairs: &Array<[f64; 2]>, dimensions: usize, set_bounds: Vec<usize>) -> Coordinates<'_> {
    let axis =
        |axis| Axis { data: pairs.source().cast(), first: 2 * axis * (pairs.len() / dimensions), stride: 2 };
    Coordinates { axes: Axes::Extended((0..dimensions).map(axis).collect()), set_bounds }
}
