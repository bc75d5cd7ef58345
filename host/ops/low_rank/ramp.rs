//! The phases that shift a grid by half a cell along some axes.

use std::f64::consts::PI;
use std::marker::PhantomData;

use num_complex::{Complex, Complex64};
use rustnufft_shared::formula::low_rank::Modulate;
use rustnufft_shared::formula::vector::Pick;

use super::Side;
use crate::backend::{Array, Executor, Sink, Source};
use crate::error::Result;
use crate::host_memory;
use crate::ops::Precise;
use crate::spec::{Request, Sign, Spec};

/// A ramp of phases, as the factors that [`Modulate`] takes.
pub struct Ramp<T> {
    factors: Array<Complex<T>>,
    shape: [usize; 2],
}

/// The rows and the columns of an array of modes.
pub fn shape(request: &Request) -> [usize; 2] {
    let columns = request.modes[request.modes.len() - 1];
    [request.modes_per_set() / columns, columns]
}

impl<T: Precise> Ramp<T> {
    /// The ramp of one part, for the spec's modes and grid. Each bit of `part` stands for an axis.
    pub fn new(exec: &Executor<T>, spec: &Spec, part: usize) -> Result<Self> {
        let shape = shape(&spec.request);
        let last = spec.grid.len() - 1;
        let half_turn = if spec.request.sign == Sign::Positive { -PI } else { PI };
        let angle = |axis: usize, place: usize| {
            let frequency = f64::from(spec.mode_axis(axis).frequency(place as u32));
            half_turn * (part >> axis & 1) as f64 * frequency / spec.grid[axis] as f64
        };
        let of_row = |row: usize| match spec.request.modes[..last] {
            [_, middle] => angle(0, row / middle) + angle(1, row % middle),
            [_] => angle(0, row),
            _ => 0.0,
        };
        let mut exact = host_memory::zeroed::<Complex64>(shape[0] + shape[1])?;
        let angles = (0..shape[1]).map(|column| angle(last, column)).chain((0..shape[0]).map(of_row));
        exact.iter_mut().zip(angles).for_each(|(factor, angle)| *factor = Complex64::cis(angle));
        let mut factors = exec.queue.array::<Complex<T>>(exact.len())?;
        exec.queue.reading(Source::Host(&exact).cast::<f64>(), |exact| {
            exec.map(factors.sink().cast::<T>(), Pick::<f64, T>::new(0, 1, 1.0), exact)
        })?;
        Ok(Self { factors, shape })
    }

    pub fn apply(
        &self,
        exec: &Executor<T>,
        (side, continues): (Side, bool),
        input: Source<Complex<T>>,
        output: Sink<Complex<T>>,
    ) -> Result<()> {
        let [rows, columns] = self.shape;
        let conjugates = side == Side::Conjugate;
        let modulate = Modulate::<T> { rows, columns, conjugates, continues, element: PhantomData };
        exec.fill((output.pairs(), columns), modulate, (input.pairs(), self.factors.source().pairs()))
    }
}
