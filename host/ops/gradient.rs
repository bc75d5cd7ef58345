//! Gradients with respect to the points.

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::gradient::{Contract, Differentiate};
use rustnufft_shared::formula::vector::Pick;

use super::{Precise, Transform, chunks, elements};
use crate::backend::{Array, Executor, Sink, Source, UNUSED};
use crate::error::Result;
use crate::spec::{Request, Sign};

/// For the vectors in flight: the modes and the values of the derivative along each axis.
pub struct Workspace<T> {
    modes: Array<Complex<T>>,
    values: Array<Complex<T>>,
    sums: Array<f64>,
}

impl<T: Precise> Workspace<T> {
    /// `old`, if it fits.
    pub fn new(
        exec: &Executor<T>,
        transform: &Transform<T>,
        dimensions: usize,
        old: Option<Self>,
    ) -> Result<Self> {
        let [modes, values] =
            transform.lengths().map(|each| each.saturating_mul(dimensions * transform.groups_in_flight()));
        let (sums, queue) = (transform.spec.request.points * dimensions, &exec.queue);
        match old.filter(|old| [old.modes.len(), old.values.len(), old.sums.len()] == [modes, values, sums]) {
            Some(old) => Ok(old),
            None => Ok(Self {
                modes: queue.array(modes)?,
                values: queue.array(values)?,
                sums: queue.array(sums)?,
            }),
        }
    }

    /// `shape` is that of the modes as the user sees them. The arrays may be on the host.
    pub fn differentiate(
        &mut self,
        exec: &Executor<T>,
        (transform, shape): (&mut Transform<T>, &[usize]),
        [modes, values]: [Source<Complex<T>>; 2],
        gradient: Sink<T>,
    ) -> Result<()> {
        let ([modes_each, values_each], request) = (transform.lengths(), &transform.spec.request);
        let (points, dimensions, vectors) = (request.points, shape.len(), modes.len() / modes_each);
        let sign = if request.sign == Sign::Positive { -1 } else { 1 };
        let user = Request { modes: shape.to_vec(), ..request.clone() };
        let along = |axis: usize| Differentiate::<T> {
            rows_apart: shape[axis + 1..].split_last().map_or(0, |(_, between)| between.iter().product()),
            axis: user.mode_axis(axis, shape[axis]),
            sign,
            element: PhantomData,
        };
        // An empty batch still has to write its zeros.
        for chunk in chunks(vectors, transform.groups_in_flight()).chain((vectors == 0).then_some(0..0)) {
            let (len, value_vectors) = (chunk.len() * modes_each, chunk.len() * transform.maps());
            exec.queue.reading(modes.part(elements(&chunk, modes_each)), |modes| {
                (0..dimensions).try_for_each(|axis| {
                    let slopes = self.modes.sink().into_part(axis * len..(axis + 1) * len).pairs();
                    exec.fill(
                        (slopes, user.stored_modes(dimensions - 1)),
                        along(axis),
                        (modes.pairs(), UNUSED),
                    )
                })
            })?;
            let slopes = self.values.start_mut(dimensions * value_vectors * points);
            transform.type2(exec, self.modes.start(dimensions * len), slopes)?;
            let contract = Contract::<T> {
                points,
                vectors: value_vectors,
                continues: chunk.start > 0,
                element: PhantomData,
            };
            exec.queue.reading(values.part(elements(&chunk, values_each)), |values| {
                exec.fill(
                    (self.sums.sink(), dimensions),
                    contract,
                    (values.pairs(), self.values.source().pairs()),
                )
            })?;
        }
        exec.queue.writing(gradient, |gradient| {
            exec.map(gradient, Pick::<f64, T>::new(0, 1, 1.0), self.sums.source())
        })
    }
}
