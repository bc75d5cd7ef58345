//! Reductions of each row of an array. They wait for the device, and have the same bits on every run.

use std::marker::PhantomData;

use num_complex::{Complex, Complex64};
use rustnufft_shared::formula::Unused;
use rustnufft_shared::formula::reduce::{Bound, Cross, Minima, Product, Total, Totals};

use super::Precise;
use crate::backend::{Backend, Evaluate, Executor, Plain, Source, UNUSED};
use crate::error::Result;

/// What one row of reals holds. An empty row has `least` above `greatest`.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub least: f64,
    pub greatest: f64,
    /// The index of the first number that is not finite, or is below the floor.
    pub first_invalid: Option<usize>,
}

impl Bounds {
    pub fn of([least, negated, invalid, _]: Minima) -> Self {
        Self { least, greatest: -negated, first_invalid: invalid.is_finite().then_some(invalid as usize) }
    }

    /// The largest magnitude.
    pub fn peak(&self) -> f64 {
        self.greatest.max(-self.least).max(0.0)
    }
}

impl<T: Precise> Executor<T> {
    /// The real part of the inner product of each pair of rows.
    pub fn real_dots(&self, [a, b]: [Source<Complex<T>>; 2], rows: usize) -> Result<Vec<f64>> {
        self.reduce(
            rows,
            Totals::new(2 * a.len() / rows, Product::<T>::default()),
            (a.cast::<T>(), b.cast::<T>()),
        )
    }

    /// `Σ conj(a) · b`.
    pub fn dot(&self, [a, b]: [Source<Complex<T>>; 2]) -> Result<Complex64> {
        let imaginary: Vec<f64> =
            self.reduce(1, Totals::new(a.len(), Cross::<T>::default()), (a.pairs(), b.pairs()))?;
        Ok(Complex64::new(self.real_dots([a, b], 1)?[0], imaginary[0]))
    }

    pub fn bounds<R>(&self, array: Source<R>, rows: usize, floor: f64) -> Result<Vec<Bounds>>
    where
        dyn Backend<T>: Evaluate<Totals<Bound<R>>, R, Unused, Minima>,
    {
        let totals = Totals::new(array.len() / rows, Bound::<R> { floor, element: PhantomData });
        Ok(self
            .reduce::<Bound<R>, R, Unused, Minima>(rows, totals, (array, UNUSED))?
            .into_iter()
            .map(Bounds::of)
            .collect())
    }

    fn reduce<F, A, B, O: Plain + Total>(
        &self,
        rows: usize,
        totals: Totals<F>,
        inputs: (Source<A>, Source<B>),
    ) -> Result<Vec<O>>
    where
        dyn Backend<T>: Evaluate<Totals<F>, A, B, O>,
    {
        let pieces = totals.pieces.count();
        let parts = self
            .queue
            .fetch(rows * pieces, |parts| self.fill::<Totals<F>, A, B, O>((parts, pieces), totals, inputs))?;
        Ok(parts.chunks(pieces).map(O::of).collect())
    }
}
