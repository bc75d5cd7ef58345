//! The normal equations of any operator.

use std::marker::PhantomData;

use num_complex::Complex;

use crate::api::view::Origin;
use crate::api::{Device, LinearOperator, Number, Real, View, ViewMut};
use crate::backend::{Array, Executor, Numbers, NumbersMut, Sink, Source};
use crate::error::Result;
use crate::ops::solve::{
    Equations, Outline, Size, in_complex, normalise_values, read_as, subtract, write_as,
};

/// The rounding error assumed of an operator, in unit roundoffs: about that of a transform.
const NOISE: f64 = 8.0;

/// `Aᴴ A`, by one product after the other.
pub struct Gram<'a, A: ?Sized, I, O> {
    operator: &'a mut A,
    input: PhantomData<I>,
    origin: Origin<'a>,
    between: Option<Array<O>>,
}

impl<'a, A: ?Sized, I, O> Gram<'a, A, I, O> {
    /// The arrays that it gives the operator are on this device's stream.
    pub fn new(operator: &'a mut A, device: &'a Device) -> Self {
        Self { operator, input: PhantomData, origin: Origin::Buffer(device), between: None }
    }
}

impl<T: Real, A: LinearOperator<T, I, O> + ?Sized, I: Number<T>, O: Number<T>> Equations<T>
    for Gram<'_, A, I, O>
{
    fn outline(&self) -> Outline {
        Outline {
            unknowns: self.operator.shape()[1],
            exponent: 0.0,
            noise: NOISE * T::PRECISION.unit_roundoff(),
        }
    }

    fn apply(
        &mut self,
        exec: &Executor<T>,
        input: Source<Complex<T>>,
        output: Sink<Complex<T>>,
    ) -> Result<()> {
        let [rows, columns] = self.operator.shape();
        let origin = self.origin;
        let len = (input.len() / columns).saturating_mul(rows);
        let between = self.between.take().map_or_else(|| exec.queue.array(len), Ok)?;
        let between = self.between.insert(between);
        read_as(exec, (input, I::IS_REAL), |input| {
            self.operator.apply(view(input, origin), ViewMut { sink: between.sink(), origin })
        })?;
        write_as(exec, (output, I::IS_REAL), |output| {
            self.operator.apply_adjoint(View { source: between.source(), origin }, view_mut(output, origin))
        })
    }

    fn project(
        &mut self,
        exec: &Executor<T>,
        values: Numbers<T>,
        prior: Option<Source<Complex<T>>>,
        output: Sink<Complex<T>>,
    ) -> Result<Vec<Size>> {
        let mut values = in_complex(exec, values)?;
        let vectors = output.len() / self.operator.shape()[1];
        let origin = self.origin;
        if let Some(prior) = prior {
            subtract(exec, values.sink(), (prior, vectors, 0.0), |prior, predicted| {
                read_as(exec, (prior, I::IS_REAL), |prior| {
                    write_as(exec, (predicted, O::IS_REAL), |predicted| {
                        self.operator.apply(view(prior, origin), view_mut(predicted, origin))
                    })
                })
            })?;
        }
        let sizes = normalise_values(exec, values.sink(), vectors, &Ok)?;
        read_as(exec, (values.source(), O::IS_REAL), |values| {
            write_as(exec, (output, I::IS_REAL), |output| {
                self.operator.apply_adjoint(view(values, origin), view_mut(output, origin))
            })
        })?;
        Ok(sizes)
    }
}

fn view<'a, T, E: Number<T>>(numbers: Numbers<'a, T>, origin: Origin<'a>) -> View<'a, E> {
    View { source: E::source(numbers), origin }
}

fn view_mut<'a, T, E: Number<T>>(numbers: NumbersMut<'a, T>, origin: Origin<'a>) -> ViewMut<'a, E> {
    ViewMut { sink: E::sink(numbers), origin }
}
