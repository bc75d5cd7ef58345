//! The FFT between modes and fine grids, in place, with the padding, cropping, deconvolution and mode weights folded
//! in.
//!
//! The FFT is pruned: lines that hold only padding are skipped. Each grid crosses memory at most twice, or three times
//! for real modes in 1D.

mod axes;
mod line;
mod modes;
mod packed;
pub mod panel;
mod slab;

use std::sync::{Arc, OnceLock};

use num_complex::Complex;
use rustnufft_fft::FftDirection;
use rustnufft_shared::index::ModeAxis;

use super::memory::{Array, Disjoint};
use super::numbers::{Slice, Target};
use super::simd::{Isa, Scalar, vectorized};
use super::threads::Workers;
use super::{Threads, cost};
use crate::backend::{Batch, Factors, Fourier, Numbers, NumbersMut, Queue, Sink, Source, Sums};
use crate::error::Result;
use crate::host_memory;
use crate::spec::{Precision, Sign, Spec, Storage};
pub use line::LONGEST_WHOLE;
use line::Roots;
use modes::{Exchange, Modes};
use panel::Transform;

const FACTORS_PER_TASK: usize = 1 << 13;
const SECONDS_PER_FACTOR: f64 = 4e-9;
/// A bound on the twiddles that RustFFT allocates for both directions of one length, for each cell of that length.
const TWIDDLES_PER_CELL: usize = 6;

/// A [`Batch`] on the host.
#[derive(Clone, Copy)]
struct Vectors<'a, T> {
    first: usize,
    sets: usize,
    weights: Option<Slice<'a, T>>,
}

/// The FFT between the modes and a row-major grid of one to three axes, of any lengths.
pub struct PrunedFft<T> {
    threads: Threads,
    isa: Isa,
    axes: Vec<ModeAxis>,
    /// The deconvolution's factors for each axis, indexed by the frequency's magnitude.
    factors: Vec<Array<T>>,
    whole: OnceLock<Plans<T>>,
    /// For real data in 1D: the FFT of half the grid's length, and the roots of unity of the full length.
    halved: OnceLock<(Plans<T>, Roots)>,
    sign: Sign,
    sets: usize,
    grid: Vec<usize>,
    shape: Vec<usize>,
    modes: usize,
    map_len: usize,
}

struct Plans<T> {
    /// One FFT for each axis, or two for a long single axis that is viewed as a matrix.
    transforms: Vec<Transform<T>>,
    roots: Option<Roots>,
}

impl<T: Scalar> Plans<T> {
    fn new(grid: &[usize], sign: Sign) -> Result<Self> {
        let lengths = if let [len] = *grid { line::fold(len) } else { grid.to_vec() };
        host_memory::ensure_allocatable(
            TWIDDLES_PER_CELL * size_of::<Complex<T>>() * lengths.iter().sum::<usize>(),
        )?;
        let direction = if sign == Sign::Positive { FftDirection::Inverse } else { FftDirection::Forward };
        Ok(Self {
            transforms: lengths.iter().map(|&len| Transform::new(len, direction)).collect(),
            roots: (lengths.len() > grid.len()).then(|| Roots::new(grid[0], sign)),
        })
    }
}

impl<T: Scalar> PrunedFft<T> {
    pub fn new(threads: &Threads, spec: &Spec, factors: Factors) -> Result<Self> {
        let axes: Vec<_> = (0..spec.grid.len()).map(|axis| spec.mode_axis(axis)).collect();
        let factors = axes.iter().enumerate().map(|(axis, modes)| {
            let mut table = Array::new(modes.highest() as usize + 1)?;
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
        let fourier = Self {
            threads: threads.clone(),
            isa: Isa::best(),
            factors: factors.collect::<Result<_>>()?,
            axes,
            whole: OnceLock::new(),
            halved: OnceLock::new(),
            sign: spec.request.sign,
            sets: spec.request.sets,
            grid: spec.grid.clone(),
            shape: spec.request.modes.clone(),
            modes: spec.request.modes_per_set(),
            map_len: spec.request.map_len(),
        };
        fourier.plans(spec.storage())?;
        Ok(fourier)
    }

    /// The FFT's plans for this storage, made on first use. A long packed line needs no half-length plan, since its
    /// matrix is packed along the rows.
    fn plans(&self, storage: Storage) -> Result<(&Plans<T>, Option<&Roots>)> {
        let len = self.grid[0];
        let is_halved = match storage {
            Storage::Whole => false,
            Storage::Packed => len <= LONGEST_WHOLE,
            Storage::Slab(_) => true,
        };
        if is_halved && self.grid.len() == 1 {
            let make = || Ok((Plans::new(&[len / 2], self.sign)?, Roots::new(len, self.sign)));
            kept(&self.halved, make).map(|(plans, roots)| (plans, Some(roots)))
        } else {
            kept(&self.whole, || Plans::new(&self.grid, self.sign)).map(|plans| (plans, None))
        }
    }

    fn vectors<'a>(&self, batch: Batch<'a, T>) -> Result<Vectors<'a, T>> {
        Ok(Vectors {
            first: batch.first,
            sets: self.sets,
            weights: batch.weights.map(Slice::of).transpose()?,
        })
    }

    fn run(&self, grids: (&mut [Complex<T>], Storage), exchange: Exchange<T>) -> Result<()> {
        let storage = grids.1;
        let (plans, _) = self.plans(storage)?;
        // The passes are listed in the order that leads from the modes to the grids.
        let passes: &[fn(&Job<T>)] = match (self.axes.len(), plans.transforms.len(), storage) {
            (1, 1, Storage::Packed) => &[|job| job.short_packed_line()],
            (1, _, Storage::Packed) => &[|job| job.long_packed_line_rows(), |job| job.long_line_columns()],
            (1, 1, _) => &[|job| job.short_line(), |job| job.slab_of_line()],
            (1, ..) => &[|job| job.long_line_rows(), |job| job.long_line_columns(), |job| job.slab_of_line()],
            (.., Storage::Packed) => &[|job| job.packed_first_axis(), |job| job.later_axes()],
            _ => &[|job| job.first_axis(), |job| job.later_axes()],
        };
        self.with_job(grids, exchange, |job| match job.way {
            Way::ToGrids => passes.iter().for_each(|pass| pass(&job)),
            Way::ToModes => passes.iter().rev().for_each(|pass| pass(&job)),
        })
    }

    fn with_job(
        &self,
        (grids, storage): (&mut [Complex<T>], Storage),
        exchange: Exchange<T>,
        work: impl FnOnce(Job<T>),
    ) -> Result<()> {
        let (plans, halved) = self.plans(storage)?;
        let cells = storage.cells(&self.grid);
        let count = grids.len() / cells;
        let way = exchange.way();
        let grids = Disjoint::new(grids);
        let seconds = cost::fourier_seconds(Precision::of::<T>(), &self.shape, &self.grid, storage);
        self.threads.run(seconds * count as f64, |workers| {
            work(Job { fourier: self, plans, halved, workers, way, storage, grids, cells, count, exchange });
            Ok(())
        })
    }
}

/// Initialises `place` once. Threads that race each make a value, so that none waits for another.
fn kept<V>(place: &OnceLock<V>, make: impl FnOnce() -> Result<V>) -> Result<&V> {
    place.get().map_or_else(|| make().map(|made| place.get_or_init(|| made)), Ok)
}

impl<T: Scalar> Fourier<T> for Arc<PrunedFft<T>> {
    fn share(&self, _: &Queue) -> Result<Box<dyn Fourier<T>>> {
        Ok(Box::new(self.clone()))
    }

    fn prepare(&mut self, storage: Storage) -> Result<bool> {
        self.plans(storage).map(|_| true)
    }

    fn write_modes(&mut self, sums: Sums<T>, batch: Batch<T>, modes: NumbersMut<T>) -> Result<()> {
        let exchange = Exchange::new(self, Modes::Write(Target::of(modes)?), self.vectors(batch)?);
        self.run((sums.settle()?.host()?, batch.storage), exchange)
    }

    fn write_grids(&mut self, modes: Numbers<T>, batch: Batch<T>, grids: Sink<Complex<T>>) -> Result<()> {
        let exchange = Exchange::new(self, Modes::Read(Slice::of(modes)?), self.vectors(batch)?);
        self.run((grids.host()?, batch.storage), exchange)
    }

    fn convolve(
        &mut self,
        (input, output): (Numbers<T>, NumbersMut<T>),
        spectrum: Source<T>,
        batch: Batch<T>,
        grids: Sink<Complex<T>>,
    ) -> Result<bool> {
        if self.axes.len() == 1 || batch.storage == Storage::Packed {
            return Ok(false);
        }
        let spectrum = spectrum.host()?;
        let from_input = Exchange::new(self, Modes::Read(Slice::of(input)?), self.vectors(batch)?);
        let to_output = Exchange::new(self, Modes::Write(Target::of(output)?), self.vectors(batch)?);
        self.with_job((grids.host()?, batch.storage), from_input, |there| {
            let back = Job { way: Way::ToModes, exchange: to_output, ..there };
            there.first_axis();
            there.convolve_later_axes(&back, spectrum);
            back.first_axis();
        })?;
        Ok(true)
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
    plans: &'a Plans<T>,
    /// The roots of unity of a single axis's full length, if the plans are for half that length.
    halved: Option<&'a Roots>,
    workers: Workers<'a>,
    way: Way,
    storage: Storage,
    grids: Disjoint<'a, Complex<T>>,
    /// The cells in each grid.
    cells: usize,
    count: usize,
    exchange: Exchange<'a, T>,
}

impl<'a, T: Scalar> Job<'a, T> {
    fn grid(&self, grid: usize) -> Disjoint<'a, Complex<T>> {
        self.grids.narrow(grid * self.cells, self.cells)
    }

    /// The bins of an axis that are transformed: those of the modes, and on a packed grid also those of the opposite
    /// frequencies.
    fn band(&self, axis: usize) -> ModeAxis {
        let modes = self.fourier.axes[axis];
        if self.storage == Storage::Packed {
            ModeAxis::band(modes.highest(), modes.highest(), modes.grid)
        } else {
            modes
        }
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
