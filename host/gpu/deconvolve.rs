//! cuFFT on whole grids, with a pass that pads or crops and deconvolves, for axes too long to prune.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, ModeArray};

use super::launch::{Real, clear, copy, global, kernel_of, launch_each, run_fft};
use crate::cuda::{Fft, Kernel, Memory, Properties, Stream};
use crate::error::Result;
use crate::spec::{Request, Spec};

pub struct WholeGrids {
    pad: Kernel,
    crop: Kernel,
    /// Each with the number of grids that it transforms, the largest first.
    plans: Vec<(usize, Fft)>,
    /// Where grids too few for any plan are transformed, beside stale ones.
    spare: Memory,
    cells_per_grid: usize,
}

/// The vectors in each of cuFFT's plans, whose batch is fixed.
///
/// Its bits may depend on that batch, so a deterministic plan has just one, which the user's does not
/// affect: enough vectors to fill the GPU, and so few that a single one is hardly slower among them.
fn batches(gpu: &Properties, request: &Request, grid: &[usize], vectors_in_flight: usize) -> Vec<usize> {
    match vectors_in_flight {
        _ if request.deterministic => vec![(gpu.l2_bytes / 8 / vector_bytes(request, grid)).max(1)],
        1 => vec![1],
        _ => vec![vectors_in_flight, 1],
    }
}

fn vector_bytes(request: &Request, grid: &[usize]) -> usize {
    grid.iter().fold(2 * request.precision.bytes() * request.sets, |bytes, &len| bytes.saturating_mul(len))
}

fn spare_vectors(batches: &[usize]) -> usize {
    batches.last().copied().filter(|&least| least > 1).unwrap_or(0)
}

/// Each plan's work area is as large as its grids, which is what cuFFT's smooth lengths take.
pub fn bytes(gpu: &Properties, request: &Request, grid: &[usize], vectors_in_flight: usize) -> usize {
    let batches = batches(gpu, request, grid, vectors_in_flight);
    vector_bytes(request, grid).saturating_mul(batches.iter().sum::<usize>() + spare_vectors(&batches))
}

/// The number of modes that the grids add to.
pub fn outputs<T>(args: &DeconvolveArgs<T>) -> usize {
    let ModeArray { sets, maps, first_map, modes_per_set, .. } = args.array;
    let sums = (u64::from(first_map) + args.grid_count / u64::from(sets)).div_ceil(maps.into());
    (sums * u64::from(sets) * modes_per_set) as usize
}

pub fn crop<T>(stream: &Stream, kernel: &Kernel, args: &DeconvolveArgs<T>) -> Result<()> {
    launch_each(stream, kernel, outputs(args), args)
}

impl WholeGrids {
    pub fn new<T: Real>(stream: &Stream, spec: &Spec) -> Result<Self> {
        let (request, grid) = (&spec.request, &spec.grid);
        let batches = batches(stream.properties(), request, grid, spec.footprint.vectors_in_flight);
        let spare = stream.alloc(spare_vectors(&batches) * vector_bytes(request, grid))?;
        clear(stream, global::<u8>(&spare), spare.bytes())?;
        let plan = |grids: usize| Ok((grids, Fft::new(stream, grid, grids, T::IS_DOUBLE)?));
        Ok(Self {
            plans: batches.iter().map(|vectors| plan(vectors * request.sets)).collect::<Result<_>>()?,
            pad: kernel_of::<T>(stream, "deconvolve_pad")?,
            crop: kernel_of::<T>(stream, "deconvolve_crop")?,
            spare,
            cells_per_grid: grid.iter().product(),
        })
    }

    pub fn to_modes<T>(
        &self,
        stream: &Stream,
        args: &DeconvolveArgs<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        self.transform(stream, args, positive_exponent)?;
        crop(stream, &self.crop, args)
    }

    pub fn to_grids<T>(
        &self,
        stream: &Stream,
        args: &DeconvolveArgs<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        launch_each(stream, &self.pad, args.grid_count as usize * self.cells_per_grid, args)?;
        self.transform(stream, args, positive_exponent)
    }

    fn transform<T>(&self, stream: &Stream, args: &DeconvolveArgs<T>, positive_exponent: bool) -> Result<()> {
        let (mut rest, mut left) = (args.grids, args.grid_count as usize);
        for &(batch, ref plan) in &self.plans {
            while left >= batch {
                run_fft(stream, plan, rest, positive_exponent)?;
                (rest, left) = (rest.at(batch * self.cells_per_grid), left - batch);
            }
        }
        let Some((_, plan)) = self.plans.last().filter(|_| left > 0) else { return Ok(()) };
        let (spare, cells): (Global<[T; 2]>, _) = (global(&self.spare), left * self.cells_per_grid);
        copy(stream, spare, rest, cells)?;
        run_fft(stream, plan, spare, positive_exponent)?;
        copy(stream, rest, spare, cells)
    }
}
