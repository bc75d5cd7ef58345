//! Reductions of each row of an array. They wait for the device, and have the same bits on every run.

use std::marker::PhantomData;

use num_complex::{Complex, Complex64};
use rustnufft_shared::formula::Unused;
use rustnufft_shared::formula::reduce::{Below, Bound, Cross, Level, Minima, Product};

use super::Precise;
use crate::backend::{Array, Backend, Evaluate, Executor, Plain, Source, UNUSED};
use crate::error::Result;

/// What one row of reals holds. An empty row has `least` above `greatest`.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub least: f64,
    pub greatest: f64,
    /// The first that is not finite, or is below the floor.
    pub first_invalid: Option<usize>,
}

impl Bounds {
    /// The largest magnitude.
    pub fn peak(&self) -> f64 {
        self.greatest.max(-self.least).max(0.0)
    }
}

impl<T: Precise> Executor<T> {
    /// The real part of the inner product of each pair of rows.
    pub fn real_dots(&self, [a, b]: [Source<Complex<T>>; 2], rows: usize) -> Result<Vec<f64>> {
        let level = Level { terms: 2 * a.len() / rows, term: Product::<T>::default() };
        self.reduce(rows, level, (a.cast::<T>(), b.cast::<T>()))
    }

    /// `Σ conj(a) · b`.
    pub fn dot(&self, [a, b]: [Source<Complex<T>>; 2]) -> Result<Complex64> {
        let level = Level { terms: a.len(), term: Cross::<T>::default() };
        let imaginary: Vec<f64> = self.reduce(1, level, (a.pairs(), b.pairs()))?;
        Ok(Complex64::new(self.real_dots([a, b], 1)?[0], imaginary[0]))
    }

    pub fn bounds<R>(&self, array: Source<R>, rows: usize, floor: f64) -> Result<Vec<Bounds>>
    where
        dyn Backend<T>: Evaluate<Level<Bound<R>>, R, Unused, Minima>
            + Evaluate<Level<Below<Minima>>, Minima, Unused, Minima>,
    {
        let level = Level { terms: array.len() / rows, term: Bound::<R> { floor, element: PhantomData } };
        let describe = |[least, negated, invalid, _]: Minima| Bounds {
            least,
            greatest: -negated,
            first_invalid: invalid.is_finite().then_some(invalid as usize),
        };
        Ok(self
            .reduce::<Bound<R>, R, Unused, Minima>(rows, level, (array, UNUSED))?
            .into_iter()
            .map(describe)
            .collect())
    }

    fn reduce<F, A, B, O: Plain + Default>(
        &self,
        rows: usize,
        lowest: Level<F>,
        inputs: (Source<A>, Source<B>),
    ) -> Result<Vec<O>>
    where
        dyn Backend<T>: Evaluate<Level<F>, A, B, O> + Evaluate<Level<Below<O>>, O, Unused, O>,
    {
        let mut terms = lowest.columns();
        let mut totals: Array<O> = self.queue.array(rows * terms)?;
        self.fill::<Level<F>, A, B, O>((totals.sink(), terms), lowest, inputs)?;
        while terms > 1 {
            let level = Level { terms, term: Below::<O>::default() };
            terms = level.columns();
            let below = std::mem::replace(&mut totals, self.queue.array(rows * terms)?);
            self.fill::<Level<Below<O>>, O, Unused, O>(
                (totals.sink(), terms),
                level,
                (below.source(), UNUSED),
            )?;
        }
        self.queue.download(totals.source())
    }
}
