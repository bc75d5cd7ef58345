//! Short chunks that wait for more. Each chunk costs a pass over the grid, and copying a few points costs much less.

use num_complex::Complex;
use rustnufft_shared::formula::vector::Promote;

use super::feed::{needs_copies, part};
use crate::backend::{Array, Axes, Axis, Coordinates, Executor, Numbers, NumbersMut, OwnedNumbers, Source};
use crate::error::{Error, Result};
use crate::ops::Precise;

pub struct Pending<T> {
    pub count: usize,
    pub capacity: usize,
    /// `[axis][place]`.
    coordinates: Array<f64>,
    /// `[vector][place]`.
    pub values: OwnedNumbers<T>,
}

impl<T: Precise> Pending<T> {
    pub fn bytes_per_point(dimensions: usize, vectors: usize) -> usize {
        vectors.saturating_mul(size_of::<Complex<T>>()).saturating_add(dimensions * size_of::<f64>())
    }

    pub fn new(
        exec: &Executor<T>,
        capacity: usize,
        [dimensions, vectors]: [usize; 2],
        is_real: bool,
    ) -> Result<Self> {
        let values = match capacity.saturating_mul(vectors) {
            len if is_real => OwnedNumbers::Real(exec.queue.array(len)?),
            len => OwnedNumbers::Complex(exec.queue.array(len)?),
        };
        Ok(Self { count: 0, capacity, coordinates: exec.queue.array(capacity * dimensions)?, values })
    }

    /// Copies points for which it has room. They count only once all are known to be finite.
    pub fn push(&mut self, exec: &Executor<T>, points: &Coordinates, values: Numbers<T>) -> Result<()> {
        let queue = &exec.queue;
        let count = points.count();
        let dimensions = self.coordinates.len() / self.capacity;
        let places = |row: usize| row * self.capacity + self.count..row * self.capacity + self.count + count;
        let mut room =
            queue.array::<f64>(if needs_copies(queue, points) { count * dimensions } else { 0 })?;
        let points = part(queue, points, &(0..count), room.sink())?;
        for axis in 0..dimensions {
            exec.copy_axes(&points.along(&[axis]), self.coordinates.sink().into_part(places(axis)))?;
        }
        for vector in 0..values.len() / count {
            match (
                values.part(vector * count..(vector + 1) * count),
                self.values.numbers_mut().part(places(vector)),
            ) {
                (Numbers::Real(given), NumbersMut::Real(own)) => queue.copy(given, own),
                (Numbers::Complex(given), NumbersMut::Complex(own)) => queue.copy(given, own),
                (Numbers::Real(given), NumbersMut::Complex(own)) => {
                    queue.reading(given, |given| exec.map(own.pairs(), Promote::<T>::default(), given))
                }
                (Numbers::Complex(_), NumbersMut::Real(_)) => {
                    unreachable!("a real sum takes only real values")
                }
            }?;
        }
        let row = |axis| self.coordinates.source().part(places(axis));
        match dimensions {
            1 => ensure_finite(exec, [0].map(row)),
            2 => ensure_finite(exec, [0, 1].map(row)),
            _ => ensure_finite(exec, [0, 1, 2].map(row)),
        }?;
        self.count += count;
        Ok(())
    }

    pub fn points(&self) -> Coordinates<'_> {
        let axis = |first: usize| Axis {
            data: self.coordinates.source().part(first..first + self.count),
            first: 0,
            stride: 1,
        };
        let axes = (0..self.coordinates.len()).step_by(self.capacity).map(axis).collect();
        Coordinates { axes: Axes::Double(axes), set_bounds: vec![0, self.count] }
    }
}

/// It waits once for all the axes.
fn ensure_finite<T: Precise, const N: usize>(exec: &Executor<T>, axes: [Source<f64>; N]) -> Result<()> {
    let surveys = exec.survey(axes, 1, 0)?.into_iter().enumerate();
    let refused = surveys.filter_map(|(axis, survey)| Some((survey.bounds[0].first_invalid?, axis)));
    refused.min().map_or(Ok(()), |(index, axis)| Err(Error::NonFinitePoint { index, axis }))
}
