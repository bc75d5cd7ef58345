//! The FFT between modes and fine grids, in place, with padding, cropping and multipliers folded in.
//!
//! Lines that hold only padding are skipped, and each grid is crossed at most twice.

mod axes;
mod line;
mod modes;
pub mod panel;

use std::sync::Arc;

use num_complex::Complex;
use rustnufft_fft::FftDirection;
use rustnufft_shared::index::ModeAxis;

use super::memory::{Array, Disjoint};
use super::simd::{Isa, Scalar, vectorized};
use super::threads::Workers;
use super::weights::Slice;
use super::{Threads, cost};
use crate::backend::{Batch, Factors, Fourier, Queue, Sink, Source, Sums};
use crate::error::Result;
use crate::host_memory;
use crate::spec::{Precision, Sign, Spec};
pub use line::LONGEST_WHOLE;
use line::Roots;
use modes::{Exchange, Modes};
use panel::Transform;

const FACTORS_PER_TASK: usize = 1 << 13;
const SECONDS_PER_FACTOR: f64 = 4e-9;
/// More than RustFFT allocates for both directions of a length, for each of its cells.
const TWIDDLES_PER_CELL: usize = 6;

/// A [`Batch`] on the host.
#[derive(Clone, Copy)]
struct Vectors<'a, T> {
    first: usize,
    sets: usize,
    weights: Option<Slice<'a, T>>,
}

/// Modes inside a row-major grid of one to three axes of any lengths.
pub struct PrunedFft<T> {
    threads: Threads,
    isa: Isa,
    axes: Vec<ModeAxis>,
    /// For each axis, by the frequency's magnitude.
    factors: Vec<Array<T>>,
    /// One for each axis, or two for a long single axis that is folded into a matrix.
    transforms: Vec<Transform<T>>,
    roots: Option<Roots>,
    sets: usize,
    cells: usize,
    modes: usize,
    seconds: f64,
}

impl<T: Scalar> PrunedFft<T> {
    pub fn new(threads: &Threads, spec: &Spec, factors: Factors) -> Result<Self> {
        let (axes, sign): (Vec<_>, _) =
            ((0..spec.grid.len()).map(|axis| spec.mode_axis(axis)).collect(), spec.request.sign);
        let grid: Vec<_> = axes.iter().map(|axis| axis.grid as usize).collect();
        let modes: Vec<_> = axes.iter().map(|axis| axis.modes as usize).collect();
        let factors = modes.iter().enumerate().map(|(axis, modes)| {
            let mut table = Array::new(modes / 2 + 1)?;
            threads.for_each_piece(&mut table, (FACTORS_PER_TASK, SECONDS_PER_FACTOR), &|first, piece| {
                match factors {
                    Factors::Corrections => {
                        vectorized!(Isa::best(), _ => spec.write_corrections(axis, first, piece))
                    }
                    Factors::Ones => piece.fill(T::ONE),
                }
            })?;
            Ok(table)
        });
        let factors = factors.collect::<Result<_>>()?;
        let lengths = if let [len] = grid[..] { line::fold(len) } else { grid.clone() };
        host_memory::ensure_allocatable(
            TWIDDLES_PER_CELL * size_of::<Complex<T>>() * lengths.iter().sum::<usize>(),
        )?;
        let direction = if sign == Sign::Positive { FftDirection::Inverse } else { FftDirection::Forward };
        Ok(Self {
            threads: threads.clone(),
            isa: Isa::best(),
            axes,
            sets: spec.request.sets,
            factors,
            transforms: T::plan_both_ways(&lengths, direction).into_iter().map(Transform::new).collect(),
            roots: (lengths.len() > grid.len()).then(|| Roots::new(grid[0], sign)),
            cells: grid.iter().product(),
            modes: modes.iter().product(),
            seconds: cost::fourier_seconds(Precision::of::<T>(), &modes, &grid),
        })
    }

    fn vectors<'a>(&self, batch: Batch<'a, T>) -> Result<Vectors<'a, T>> {
        Ok(Vectors {
            first: batch.first,
            sets: self.sets,
            weights: batch.weights.map(Slice::of).transpose()?,
        })
    }

    fn run(&self, grids: &mut [Complex<T>], exchange: Exchange<T>) -> Result<()> {
        let (count, way) = (grids.len() / self.cells, exchange.way());
        let grids = Disjoint::new(grids);
        self.threads.run(self.seconds * count as f64, |workers| {
            let job = Job { fourier: self, workers, way, grids, count, exchange };
            let mut passes: [fn(&Job<T>); 2] = match (self.axes.len(), self.transforms.len()) {
                (1, 1) => [|job| job.short_line(), |_| ()],
                (1, _) => [|job| job.long_line_rows(), |job| job.long_line_columns()],
                _ => [|job| job.first_axis(), |job| job.later_axes()],
            };
            if way == Way::ToModes {
                passes.reverse();
            }
            passes.iter().for_each(|pass| pass(&job));
            Ok(())
        })
    }
}

impl<T: Scalar> Fourier<T> for Arc<PrunedFft<T>> {
    fn share(&self, _: &Queue) -> Result<Box<dyn Fourier<T>>> {
        Ok(Box::new(self.clone()))
    }

    fn write_modes(&mut self, sums: Sums<T>, batch: Batch<T>, modes: Sink<Complex<T>>) -> Result<()> {
        let modes = Modes::Write(Disjoint::new(modes.host()?));
        self.run(sums.settle()?.host()?, Exchange::new(self, modes, self.vectors(batch)?))
    }

    fn write_grids(
        &mut self,
        modes: Source<Complex<T>>,
        batch: Batch<T>,
        grids: Sink<Complex<T>>,
    ) -> Result<()> {
        self.run(grids.host()?, Exchange::new(self, Modes::Read(modes.host()?), self.vectors(batch)?))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    ToModes,
    ToGrids,
}

/// One call's grids and modes.
struct Job<'a, T> {
    fourier: &'a PrunedFft<T>,
    workers: Workers<'a>,
    way: Way,
    grids: Disjoint<'a, Complex<T>>,
    count: usize,
    exchange: Exchange<'a, T>,
}

impl<'a, T: Scalar> Job<'a, T> {
    fn grid(&self, grid: usize) -> Disjoint<'a, Complex<T>> {
        self.grids.narrow(grid * self.fourier.cells, self.fourier.cells)
    }

    /// Calls `task(grid, part)` for a pass that touches the modes. Grids that add to the same modes
    /// take turns, in order.
    fn for_each_part(&self, parts: usize, task: &(dyn Fn(usize, usize) + Sync)) {
        let together = self.exchange.independent_grids().unwrap_or(self.count).max(1);
        for first in (0..self.count).step_by(together) {
            self.workers.for_each(together * parts, &|index| task(first + index / parts, index % parts));
        }
    }
}
