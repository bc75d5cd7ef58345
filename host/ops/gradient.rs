//! Gradients with respect to the points.

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::gradient::{Contract, Differentiate, Total};
use rustnufft_shared::formula::vector::Pick;

use super::{Precise, Transform, chunks, elements};
use crate::backend::{Array, Executor, Sink, Source, UNUSED};
use crate::error::Result;
use crate::spec::{KernelDerivative, Request, Sign, Spec};

pub struct Workspace<T> {
    /// What it was made for: the spec, and the transform's lengths.
    purpose: (Spec, [usize; 2]),
    derivatives: Option<KernelDerivative>,
    /// Whether the method was chosen for the points that the transform has now.
    pub knows_points: bool,
    method: Method<T>,
    /// Over the batch.
    sums: Array<f64>,
}

/// Its arrays are for the vectors in flight.
enum Method<T> {
    /// One FFT, and one pass over the points with the kernel's derivative.
    Derivative(Array<T>),
    Transforms(Derivatives<T>),
}

/// The modes and the values of the derivative along each axis.
struct Derivatives<T> {
    modes: Array<Complex<T>>,
    values: Array<Complex<T>>,
}

impl<T: Precise> Workspace<T> {
    /// `old`, if it fits.
    pub fn new(
        exec: &Executor<T>,
        transform: &Transform<T>,
        dimensions: usize,
        old: Option<Self>,
    ) -> Result<Self> {
        let (spec, lengths, queue) = (&transform.spec, transform.lengths(), &exec.queue);
        let (derivatives, sums, method) =
            match old.filter(|old| (&old.purpose.0, old.purpose.1) == (spec, lengths)) {
                Some(old) if old.knows_points => return Ok(old),
                Some(old) => (old.derivatives, old.sums, Some(old.method)),
                None => {
                    let derivatives = transform.derivatives(exec).filter(|_| dimensions == spec.grid.len());
                    (derivatives, queue.array(spec.request.points * dimensions)?, None)
                }
            };
        let [modes, values] =
            lengths.map(|each| each.saturating_mul(dimensions * transform.groups_in_flight()));
        let uses_derivative = derivatives
            .as_ref()
            .map_or(Ok(false), |derivatives| transform.is_suited_by(exec, derivatives))?;
        let method = match method.filter(|old| matches!(old, Method::Derivative(_)) == uses_derivative) {
            Some(old) => old,
            None if uses_derivative => Method::Derivative(queue.array(values)?),
            None => {
                Method::Transforms(Derivatives { modes: queue.array(modes)?, values: queue.array(values)? })
            }
        };
        Ok(Self { purpose: (spec.clone(), lengths), derivatives, knows_points: true, method, sums })
    }

    /// `shape` is that of the modes as the user sees them. The arrays may be on the host.
    pub fn differentiate(
        &mut self,
        exec: &Executor<T>,
        (transform, shape): (&mut Transform<T>, &[usize]),
        given: [Source<Complex<T>>; 2],
        gradient: Sink<T>,
    ) -> Result<()> {
        let (lengths, queue) = (transform.lengths(), &exec.queue);
        let (vectors, len) = (given[0].len() / lengths[0], gradient.len());
        // An empty batch still has to write its zeros.
        for chunk in chunks(vectors, transform.groups_in_flight()).chain((vectors == 0).then_some(0..0)) {
            let [modes, values] = [0, 1].map(|side| given[side].part(elements(&chunk, lengths[side])));
            let (value_vectors, continues) = (chunk.len() * transform.maps(), chunk.start > 0);
            let (polynomials, gradients) = match &mut self.method {
                Method::Derivative(gradients) => {
                    (&self.derivatives.as_ref().expect("they suit").polynomials, gradients)
                }
                Method::Transforms(derivatives) => {
                    derivatives.add(
                        exec,
                        (transform, shape),
                        [modes, values],
                        (self.sums.sink(), continues),
                    )?;
                    continue;
                }
            };
            let is_alone = vectors * transform.maps() == 1;
            let mut differentiate = |gradients: Sink<T>| {
                queue.reading(modes, |modes| {
                    queue.reading(values, |values| {
                        transform.differentiate(polynomials, [modes, values], gradients)
                    })
                })
            };
            if is_alone {
                return queue.writing(gradient, differentiate);
            }
            differentiate(gradients.start_mut(value_vectors * len))?;
            let total = Total::<T> { len, vectors: value_vectors, continues, element: PhantomData };
            exec.map(self.sums.sink(), total, gradients.source())?;
        }
        queue.writing(gradient, |gradient| {
            exec.map(gradient, Pick::<f64, T>::new(0, 1, 1.0), self.sums.source())
        })
    }
}

impl<T: Precise> Derivatives<T> {
    /// Adds some vectors' gradients to the sums, or starts them.
    fn add(
        &mut self,
        exec: &Executor<T>,
        (transform, shape): (&mut Transform<T>, &[usize]),
        [modes, values]: [Source<Complex<T>>; 2],
        (sums, continues): (Sink<f64>, bool),
    ) -> Result<()> {
        let (request, dimensions, len) = (&transform.spec.request, shape.len(), modes.len());
        let (points, vectors) = (request.points, values.len() / request.points);
        let sign = if request.sign == Sign::Positive { -1 } else { 1 };
        let user = Request { modes: shape.to_vec(), ..request.clone() };
        let along = |axis: usize| Differentiate::<T> {
            rows_apart: shape[axis + 1..].split_last().map_or(0, |(_, between)| between.iter().product()),
            axis: user.mode_axis(axis, shape[axis]),
            sign,
            element: PhantomData,
        };
        exec.queue.reading(modes, |modes| {
            (0..dimensions).try_for_each(|axis| {
                let derivatives = self.modes.sink().into_part(axis * len..(axis + 1) * len).pairs();
                exec.fill(
                    (derivatives, user.stored_modes(dimensions - 1)),
                    along(axis),
                    (modes.pairs(), UNUSED),
                )
            })
        })?;
        transform.type2(
            exec,
            self.modes.start(dimensions * len),
            self.values.start_mut(dimensions * values.len()),
        )?;
        let contract = Contract::<T> { points, vectors, continues, element: PhantomData };
        exec.queue.reading(values, |values| {
            exec.fill((sums, dimensions), contract, (values.pairs(), self.values.source().pairs()))
        })
    }
}
