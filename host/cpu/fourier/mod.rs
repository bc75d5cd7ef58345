//! The FFT between modes and fine grids, in place, with padding, cropping and multipliers folded in.
//!
//! Lines that hold only padding are skipped, and each grid is crossed at most twice.

mod axes;
mod line;
mod modes;
mod panel;

use num_complex::Complex;
use rustnufft_fft::FftDirection;
use rustnufft_shared::index::ModeAxis;

use super::memory::{Array, Disjoint};
use super::simd::{Isa, Scalar, vectorized};
use super::threads::Workers;
use super::weights::Weights;
use super::{Threads, cost};
use crate::error::Result;
use crate::spec::{Precision, Sign, Spec};
pub use line::LONGEST_WHOLE;
use line::Roots;
use modes::{Exchange, Modes};
use panel::Transform;

/// Which vectors some grids belong to. The grids are `[vector][set][cell]`, from vector `first` on.
/// The modes are those of the whole batch, `[vector / maps][set][mode]`.
#[derive(Clone, Copy)]
pub struct Batch<'a, T> {
    pub first: usize,
    pub sets: usize,
    /// `[map][mode]`. Vector `v` takes map `v % maps`.
    pub weights: Option<&'a Weights<T>>,
}

impl<T> Default for Batch<'_, T> {
    /// One array of modes for each grid, and no weights.
    fn default() -> Self {
        Self { first: 0, sets: 1, weights: None }
    }
}

/// Modes inside a row-major grid of one to three axes of any lengths.
pub struct Fourier<T> {
    threads: Threads,
    isa: Isa,
    axes: Vec<ModeAxis>,
    /// For each axis, by the frequency's magnitude.
    factors: Vec<Array<T>>,
    /// One for each axis, or two for a long single axis that is folded into a matrix.
    transforms: Vec<Transform<T>>,
    roots: Option<Roots>,
    cells: usize,
    modes: usize,
    seconds: f64,
}

impl<T: Scalar> Fourier<T> {
    /// `sign` is that of [`to_modes`](Self::to_modes). Each mode is multiplied by one factor for each
    /// axis: `write_factors(axis, first, factors)` gives those of the frequencies `±first` and up.
    pub fn new(
        threads: &Threads,
        axes: &[ModeAxis],
        sign: Sign,
        write_factors: &(dyn Fn(usize, usize, &mut [T]) + Sync),
    ) -> Result<Self> {
        let grid: Vec<_> = axes.iter().map(|axis| axis.grid as usize).collect();
        let modes: Vec<_> = axes.iter().map(|axis| axis.modes as usize).collect();
        let factors = modes.iter().enumerate().map(|(axis, modes)| {
            modes::tabulate(threads, modes / 2 + 1, &|first, factors| write_factors(axis, first, factors))
        });
        let lengths = if let [len] = grid[..] { line::fold(len) } else { grid.clone() };
        let direction = if sign == Sign::Positive { FftDirection::Inverse } else { FftDirection::Forward };
        Ok(Self {
            threads: threads.clone(),
            isa: Isa::best(),
            axes: axes.to_vec(),
            factors: factors.collect::<Result<_>>()?,
            transforms: T::plan_both_ways(&lengths, direction).into_iter().map(Transform::new).collect(),
            roots: (lengths.len() > grid.len()).then(|| Roots::new(grid[0], sign)),
            cells: grid.iter().product(),
            modes: modes.iter().product(),
            seconds: cost::fourier_seconds(Precision::of::<T>(), &modes, &grid),
        })
    }

    /// With the factors that undo a plan's kernel.
    pub fn deconvolving(threads: &Threads, spec: &Spec) -> Result<Self> {
        let axes: Vec<_> = (0..spec.grid.len()).map(|axis| spec.mode_axis(axis)).collect();
        Self::new(threads, &axes, spec.request.sign, &|axis, first, factors| {
            vectorized!(Isa::best(), _ => spec.write_corrections(axis, first, factors));
        })
    }

    /// About how long one thread takes over one grid.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Transforms the grids, which it spoils, and multiplies by the conjugate weights. The first map
    /// overwrites its modes and the others add to them.
    pub fn to_modes(&self, grids: &mut [Complex<T>], modes: &mut [Complex<T>], batch: Batch<T>) {
        self.run(grids, Exchange::new(self, Modes::Write(Disjoint::new(modes)), batch));
    }

    /// The adjoint of [`to_modes`](Self::to_modes). It overwrites the grids.
    pub fn to_grids(&self, modes: &[Complex<T>], grids: &mut [Complex<T>], batch: Batch<T>) {
        self.run(grids, Exchange::new(self, Modes::Read(modes), batch));
    }

    fn run(&self, grids: &mut [Complex<T>], exchange: Exchange<T>) {
        let (count, way) = (grids.len() / self.cells, exchange.way());
        let grids = Disjoint::new(grids);
        self.threads.run(self.seconds * count as f64, |workers| {
            let job = Job { fourier: self, workers, way, grids, count, exchange };
            let mut passes: [fn(&Job<T>); 2] = match (self.axes.len(), self.transforms.len()) {
                (1, 1) => return job.short_line(),
                (1, _) => [|job| job.long_line_rows(), |job| job.long_line_columns()],
                _ => [|job| job.first_axis(), |job| job.later_axes()],
            };
            if way == Way::ToModes {
                passes.reverse();
            }
            passes.iter().for_each(|pass| pass(&job));
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    ToModes,
    ToGrids,
}

/// One call's grids and modes.
struct Job<'a, T> {
    fourier: &'a Fourier<T>,
    workers: Workers,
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
