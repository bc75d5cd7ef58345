//! cuFFT on whole grids, with a pass that pads or crops and deconvolves, for axes too long to prune.

use rustnufft_shared::device::fourier::DeconvolveArgs;

use super::launch::{Real, kernel_of, launch_each, run_fft};
use crate::cuda::{Fft, Kernel, Stream};
use crate::error::Result;
use crate::spec::Spec;

pub struct WholeGrids {
    pad: Kernel,
    crop: Kernel,
    /// A plan's batch is fixed, so there is one for all the vectors in flight and one for a single vector.
    plans: Vec<(usize, Fft)>,
    cells_per_grid: usize,
}

impl WholeGrids {
    pub fn new<T: Real>(stream: &Stream, spec: &Spec) -> Result<Self> {
        let mut batches = vec![spec.footprint.vectors_in_flight * spec.request.sets, spec.request.sets];
        batches.dedup();
        let plan = |grids: usize| Ok((grids, Fft::new(stream, &spec.grid, grids, T::IS_DOUBLE)?));
        Ok(Self {
            plans: batches.into_iter().map(plan).collect::<Result<_>>()?,
            pad: kernel_of::<T>(stream, "deconvolve_pad")?,
            crop: kernel_of::<T>(stream, "deconvolve_crop")?,
            cells_per_grid: spec.grid.iter().product(),
        })
    }

    pub fn to_modes<T>(
        &self,
        stream: &Stream,
        args: &DeconvolveArgs<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        self.transform(stream, args, positive_exponent)?;
        launch_each(stream, &self.crop, (args.grid_count * args.array.modes_per_set) as usize, args)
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
        let mut done = 0;
        for (batch, plan) in &self.plans {
            while done + batch <= args.grid_count as usize {
                run_fft(stream, plan, args.grids.at(done * self.cells_per_grid), positive_exponent)?;
                done += batch;
            }
        }
        Ok(())
    }
}
