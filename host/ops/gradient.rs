//! Gradients with respect to the points, of `Re Σ conj(values) · type2(modes)`.
//!
//! Where it is accurate enough, one FFT is followed by an interpolation with the kernel's derivative. Otherwise each
//! axis takes a type 2 of the modes times their frequencies.

use std::f64::consts::TAU;
use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::gradient::{Contract, Differentiate, Stretch, Total};
use rustnufft_shared::formula::vector::{Constant, Pick, Promote};

use super::low_rank::Encoding;
use super::weights::as_complex;
use super::{Precise, Transform, chunks, elements};
use crate::backend::{Array, Executor, Numbers, NumbersMut, Sink, Source, UNUSED};
use crate::error::Result;
use crate::spec::{KernelDerivative, Request, Sign, Spec, Symmetry};

pub struct Workspace<T> {
    /// What this workspace was made for: the spec, and the transform's lengths.
    purpose: (Spec, [usize; 2]),
    derivatives: Option<KernelDerivative>,
    /// Whether the method was chosen for the points that the transform has now.
    pub knows_points: bool,
    method: Method<T>,
    /// The gradients, summed over the batch.
    sums: Array<f64>,
}

/// How the gradient is computed, with that method's arrays for the vectors in flight.
enum Method<T> {
    /// One FFT, and one pass over the points with the kernel's derivative.
    Derivative(Array<T>),
    Transforms(Derivatives<T>),
}

/// The modes and the values of the derivative along each axis.
struct Derivatives<T> {
    modes: Array<Complex<T>>,
    values: Array<Complex<T>>,
    /// The side that the transform needs real, if any.
    reals: Array<T>,
}

impl<T: Precise> Workspace<T> {
    /// The workspace for this transform's gradient, which reuses `old` if that fits.
    pub fn new(
        exec: &Executor<T>,
        transform: &Transform<T>,
        dimensions: usize,
        old: Option<Self>,
    ) -> Result<Self> {
        let spec = &transform.spec;
        let lengths = transform.lengths();
        let queue = &exec.queue;
        let (derivatives, sums, method) =
            match old.filter(|old| (&old.purpose.0, old.purpose.1) == (spec, lengths)) {
                Some(old) if old.knows_points => return Ok(old),
                Some(old) => (old.derivatives, old.sums, Some(old.method)),
                None => {
                    let is_whole = dimensions == spec.grid.len() && spec.request.symmetry == Symmetry::None;
                    let derivatives = transform.derivatives().filter(|_| is_whole);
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
                let reals = queue.array(match spec.request.symmetry {
                    Symmetry::None => 0,
                    Symmetry::RealValues => values,
                    Symmetry::RealModes => modes,
                })?;
                Method::Transforms(Derivatives {
                    modes: queue.array(modes)?,
                    values: queue.array(values)?,
                    reals,
                })
            }
        };
        Ok(Self { purpose: (spec.clone(), lengths), derivatives, knows_points: true, method, sums })
    }

    /// `user` has the modes and the periods as the user sees them. The arrays of modes and values may be on the host.
    pub fn differentiate(
        &mut self,
        exec: &Executor<T>,
        (encoding, user): (&mut Encoding<T>, &Request),
        [modes, values]: [Numbers<T>; 2],
        mut gradient: Sink<T>,
    ) -> Result<()> {
        let lengths = encoding.lengths();
        let queue = &exec.queue;
        let mut continues = false;
        let vectors = modes.len() / lengths[0];
        // The gradient of a single vector of values needs no sums.
        let is_alone = matches!(self.method, Method::Derivative(_))
            && encoding.is_plain()
            && vectors * encoding.rows()[1] == 1;
        let mut visit = |transform: &mut Transform<T>, given: [Source<Complex<T>>; 2]| {
            let lengths = transform.lengths();
            chunks(given[0].len() / lengths[0], transform.groups_in_flight()).try_for_each(|chunk| {
                let pair = [0, 1].map(|side| given[side].part(elements(&chunk, lengths[side])));
                let sums = (self.sums.sink(), std::mem::replace(&mut continues, true));
                let gradients = match &mut self.method {
                    Method::Transforms(derivatives) => {
                        return derivatives.add(exec, (transform, user), pair, sums);
                    }
                    Method::Derivative(gradients) => gradients,
                };
                let polynomials = &self.derivatives.as_ref().expect("they suit").polynomials;
                if is_alone {
                    return transform.differentiate(polynomials, pair, gradient.reborrow());
                }
                let len = gradient.len();
                let vectors = chunk.len() * transform.maps();
                transform.differentiate(polynomials, pair, gradients.start_mut(vectors * len))?;
                exec.map(
                    sums.0,
                    Total::<T> { len, vectors, continues: sums.1, element: PhantomData },
                    gradients.source(),
                )
            })
        };
        for chunk in chunks(vectors, encoding.groups_in_flight()) {
            queue.reading_numbers(modes.part(elements(&chunk, lengths[0])), |modes| {
                queue.reading_numbers(values.part(elements(&chunk, lengths[1])), |values| {
                    as_complex(exec, modes, |modes| {
                        as_complex(exec, values, |values| {
                            encoding.for_each_pair(exec, chunk.start, [modes, values], &mut visit)
                        })
                    })
                })
            })?;
        }
        if vectors == 0 {
            exec.map(gradient.reborrow(), Constant::<T>::new(0.0), UNUSED)?;
        } else if !is_alone {
            exec.map(gradient.reborrow(), Pick::<f64, T>::new(0, 1, 1.0), self.sums.source())?;
        }
        if user.periods.is_empty() {
            return Ok(());
        }
        let stretch =
            Stretch::<T> { factors: [0, 1, 2].map(|axis| TAU / user.period(axis)), element: PhantomData };
        exec.fill((gradient, user.modes.len()), stretch, (UNUSED, UNUSED))
    }
}

impl<T: Precise> Derivatives<T> {
    /// Adds some vectors' gradients to the sums, or starts them.
    fn add(
        &mut self,
        exec: &Executor<T>,
        (transform, user): (&mut Transform<T>, &Request),
        [modes, values]: [Source<Complex<T>>; 2],
        (sums, continues): (Sink<f64>, bool),
    ) -> Result<()> {
        let &Request { points, symmetry, .. } = &transform.spec.request;
        let shape = &user.modes;
        let len = modes.len();
        let dimensions = shape.len();
        let sign = if user.sign == Sign::Positive { -1 } else { 1 };
        for axis in 0..dimensions {
            let along = Differentiate::<T> {
                rows_apart: shape[axis + 1..].split_last().map_or(0, |(_, between)| between.iter().product()),
                axis: user.mode_axis(axis, shape[axis]),
                sign,
                element: PhantomData,
            };
            let derivative = self.modes.sink().into_part(axis * len..(axis + 1) * len).pairs();
            exec.fill((derivative, user.stored_modes(dimensions - 1)), along, (modes.pairs(), UNUSED))?;
        }
        let given = self.modes.start(dimensions * len);
        let found = self.values.start_mut(dimensions * values.len());
        match symmetry {
            Symmetry::None => transform.type2(exec, given, found)?,
            Symmetry::RealValues => {
                transform.type2(exec, given, NumbersMut::Real(self.reals.start_mut(found.len())))?;
                exec.map(found.pairs(), Promote::<T>::default(), self.reals.source())?;
            }
            // The derivative of real modes is imaginary, so the factor `i` waits for the contraction.
            Symmetry::RealModes => {
                exec.map(self.reals.start_mut(given.len()), Pick::<T, T>::new(1, 2, 1.0), given.cast::<T>())?;
                transform.type2(exec, Numbers::Real(self.reals.start(given.len())), found)?;
            }
        }
        let vectors = values.len() / points;
        let is_turned = symmetry == Symmetry::RealModes;
        let contract = Contract::<T> { points, vectors, continues, is_turned, element: PhantomData };
        exec.fill((sums, dimensions), contract, (values.pairs(), self.values.source().pairs()))
    }
}
