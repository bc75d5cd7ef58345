//! Reductions of each row of an array. They wait for the device, and have the same bits on every run.

use std::marker::PhantomData;

use bytemuck::Pod;
use num_complex::Complex;
use rustnufft_shared::formula::reduce::{Below, Bound, Level, Minima, Product};

use super::{Array, Evaluate, NONE, Toolkit, Workbench};
use crate::api::Real;
use crate::engine::Source;
use crate::error::Result;

/// What one row of reals holds. An empty row has `least` above `greatest`.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub least: f64,
    pub greatest: f64,
    /// The first that is not finite, or is below the floor.
    pub first_invalid: Option<usize>,
}

/// Room for the levels of a reduction's tree, kept so that a loop of reductions allocates once.
pub struct Levels<O>(Vec<Array<O>>);

impl<T: Real> Workbench<T> {
    pub fn levels<O: Pod>(&self, rows: usize, mut terms: usize) -> Result<Levels<O>> {
        let mut levels = Vec::new();
        while levels.is_empty() || terms > 1 {
            terms = Level { terms, term: () }.columns();
            levels.push(self.array(rows * terms)?);
        }
        Ok(Levels(levels))
    }

    /// The real part of the inner product of each pair of rows of `len` elements. `levels` are for
    /// twice as many terms.
    pub fn dots(
        &self,
        levels: &mut Levels<f64>,
        len: usize,
        arrays: [&Array<Complex<T>>; 2],
    ) -> Result<Vec<f64>> {
        let level = Level { terms: 2 * len, term: Product::<T>::default() };
        self.reduce(levels, level, (arrays[0].source(), arrays[1].source()))
    }

    /// The bounds of `rows` rows of `len` reals of type `R`.
    pub fn bounds<R, E: Pod>(
        &self,
        array: Source<E>,
        [rows, len]: [usize; 2],
        floor: f64,
    ) -> Result<Vec<Bounds>>
    where
        dyn Toolkit<T>: Evaluate<Level<Bound<R>>> + Evaluate<Level<Below<Minima>>>,
    {
        let level = Level { terms: len, term: Bound::<R> { floor, element: PhantomData } };
        let minima: Vec<Minima> = self.reduce(&mut self.levels(rows, len)?, level, (array, NONE))?;
        let describe = |[least, negated, invalid, _]: Minima| Bounds {
            least,
            greatest: -negated,
            first_invalid: invalid.is_finite().then_some(invalid as usize),
        };
        Ok(minima.into_iter().map(describe).collect())
    }

    fn reduce<F, A: Pod, B: Pod, O: Pod + Default>(
        &self,
        Levels(levels): &mut Levels<O>,
        lowest: Level<F>,
        inputs: (Source<A>, Source<B>),
    ) -> Result<Vec<O>>
    where
        dyn Toolkit<T>: Evaluate<Level<F>> + Evaluate<Level<Below<O>>>,
    {
        let mut terms = lowest.columns();
        self.fill::<Level<F>, A, B, O>((levels[0].sink(), terms), lowest, inputs)?;
        for height in 1..levels.len() {
            let (below, above) = levels.split_at_mut(height);
            let level = Level { terms, term: Below::<O>::default() };
            terms = level.columns();
            self.fill::<Level<Below<O>>, O, u8, O>(
                (above[0].sink(), terms),
                level,
                (below[height - 1].source(), NONE),
            )?;
        }
        self.download(levels[levels.len() - 1].source())
    }
}
