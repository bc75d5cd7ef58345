//! The way between the user's modes and the fine grids: FFT, padding or cropping, and deconvolution.

mod axis;
mod pruned;
mod whole;

use num_complex::Complex;
use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, ModeArray};
use rustnufft_shared::index::ModeAxis;

use self::axis::Stages;
pub use self::axis::radices;
use self::pruned::Pruned;
use self::whole::WholeGrids;
use super::cuda::{Properties, Stream};
use super::launch::{Real, multipliers};
use super::{as_xyz, kernels, stream_of};
use crate::backend::{Batch, Factors, Fourier, Queue, Sink, Source, Sums};
use crate::error::Result;
use crate::spec::{Request, Sign, Spec};

pub struct PaddedFft<T> {
    stream: Stream,
    /// Along x, y and z.
    axes: [ModeAxis; 3],
    algorithm: Algorithm<T>,
    sets: usize,
    sign: Sign,
}

enum Algorithm<T> {
    Pruned(Pruned<T>),
    Whole(WholeGrids<T>),
}

/// The passes of the pruned FFT, from x on, if every axis fits shared memory.
fn pruned_stages(gpu: &Properties, grid: &[usize], real_bytes: usize) -> Option<Vec<(usize, Stages)>> {
    let present = as_xyz(grid, 1).into_iter().enumerate().filter(|&(_, len)| len > 1);
    present.map(|(axis, len)| Some((axis, Stages::new(gpu, len, real_bytes, axis == 0)?))).collect()
}

pub fn is_pruned(gpu: &Properties, grid: &[usize], real_bytes: usize) -> bool {
    pruned_stages(gpu, grid, real_bytes).is_some()
}

/// The tables, and what cuFFT needs.
pub fn bytes(gpu: &Properties, request: &Request, grid: &[usize], vectors: usize) -> usize {
    let real_bytes = request.precision.bytes();
    let corrections = request.modes.iter().map(|modes| modes * real_bytes + 16).sum::<usize>() + 32;
    if is_pruned(gpu, grid, real_bytes) {
        return corrections + grid.iter().map(|len| 8 * len * (2 * real_bytes + 2)).sum::<usize>();
    }
    whole::bytes(gpu, request, grid, vectors).saturating_add(corrections)
}

/// Those that take long to compile. A spec with as many modes as cells is a gridder's alone.
pub fn kernel_names<T: Real>(gpu: &Properties, spec: &Spec) -> Vec<String> {
    match spec.request.modes != spec.grid && is_pruned(gpu, &spec.grid, size_of::<T>()) {
        true => vec![kernels::fft_to_modes::<T>().into(), kernels::fft_to_grid::<T>().into()],
        false => Vec::new(),
    }
}

impl<T: Real> PaddedFft<T> {
    pub fn new(stream: &Stream, spec: &Spec, factors: Factors) -> Result<Self> {
        let axes: Vec<_> = (0..spec.grid.len()).map(|axis| spec.mode_axis(axis)).collect();
        let algorithm = match pruned_stages(stream.properties(), &spec.grid, size_of::<T>()) {
            Some(stages) => Algorithm::Pruned(Pruned::new(stream, spec, factors, stages)?),
            None => Algorithm::Whole(WholeGrids::new(stream, spec, factors)?),
        };
        let axes = as_xyz(&axes, ModeAxis::new(1, 1, false));
        Ok(Self { stream: stream.clone(), axes, algorithm, sets: spec.request.sets, sign: spec.request.sign })
    }

    /// Each algorithm fills in its own corrections.
    fn arguments(
        &self,
        modes: Source<Complex<T>>,
        batch: Batch<T>,
        grids: Source<Complex<T>>,
    ) -> Result<DeconvolveArgs<T>> {
        let modes_per_set: usize = self.axes.iter().map(|axis| axis.modes as usize).product();
        let grid_count = grids.len() / self.axes.iter().map(|axis| axis.grid as usize).product::<usize>();
        let maps = batch.weights.map_or(1, |weights| weights.len() / modes_per_set);
        let vector_of_modes = self.sets * modes_per_set;
        assert!((batch.first + grid_count / self.sets).div_ceil(maps) * vector_of_modes <= modes.len());
        let array = ModeArray {
            modes: modes.pairs().global()?.at(batch.first / maps * vector_of_modes),
            weights: multipliers(batch.weights)?,
            modes_per_set: modes_per_set as u64,
            sets: self.sets as u32,
            maps: maps as u32,
            first_map: (batch.first % maps) as u32,
        };
        let (grids, grid_count) = (grids.pairs().global()?, grid_count as u64);
        Ok(DeconvolveArgs { grids, grid_count, array, axes: self.axes, corrections: [Global::NULL; 3] })
    }
}

impl<T: Real> Fourier<T> for PaddedFft<T> {
    fn share(&self, queue: &Queue) -> Result<Box<dyn Fourier<T>>> {
        let stream = stream_of(queue);
        let algorithm = match &self.algorithm {
            Algorithm::Pruned(pruned) => Algorithm::Pruned(pruned.clone()),
            Algorithm::Whole(whole) => Algorithm::Whole(whole.share(&stream)?),
        };
        Ok(Box::new(Self { stream, algorithm, ..*self }))
    }

    fn write_modes(&mut self, sums: Sums<T>, batch: Batch<T>, modes: Sink<Complex<T>>) -> Result<()> {
        let args = self.arguments(modes.as_source(), batch, sums.grids.as_source())?;
        let positive = self.sign == Sign::Positive;
        match &mut self.algorithm {
            Algorithm::Pruned(pruned) => pruned.write_modes(&self.stream, args, sums.pending, positive),
            Algorithm::Whole(whole) => {
                sums.settle().and_then(|_| whole.write_modes(&self.stream, args, positive))
            }
        }
    }

    fn write_grids(
        &mut self,
        modes: Source<Complex<T>>,
        batch: Batch<T>,
        grids: Sink<Complex<T>>,
    ) -> Result<()> {
        let (args, positive) =
            (self.arguments(modes, batch, grids.as_source())?, self.sign == Sign::Negative);
        match &mut self.algorithm {
            Algorithm::Pruned(pruned) => pruned.write_grids(&self.stream, args, positive),
            Algorithm::Whole(whole) => whole.write_grids(&self.stream, args, positive),
        }
    }
}
