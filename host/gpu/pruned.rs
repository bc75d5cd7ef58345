//! The pruned FFT: a launch for each axis, with the padding or cropping and the deconvolution folded in.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, FftArgs, LineStrides, ModeArray};
use rustnufft_shared::device::gridding::FixedPoint;

use super::deconvolve::{crop, outputs};
use super::fft::Stages;
use super::launch::{Real, clear, kernel_of, launch};
use crate::cuda::{Kernel, Stream};
use crate::error::Result;
use crate::limits;

pub struct Pruned<T> {
    to_modes: Kernel,
    to_grid: Kernel,
    /// A first pass that converts a deterministic spreading's sums as it reads them.
    from_fixed: Option<Kernel>,
    /// The last pass adds up maps in no fixed order, so a deterministic plan leaves that to this kernel.
    ordered_sum: Option<Kernel>,
    /// From x on.
    passes: Vec<Pass<T>>,
}

pub struct Pass<T> {
    pub axis: usize,
    pub stages: Stages,
    pub twiddles: Global<[T; 2]>,
    pub positions: Global<u32>,
}

/// What all the passes of one transform share.
struct Run<'a, T> {
    stream: &'a Stream,
    args: &'a DeconvolveArgs<T>,
    fixed: FixedPoint<T>,
    /// If not, the slowest axis leaves its modes in the grids as the others do.
    reaches_modes: bool,
    positive_exponent: bool,
}

impl<T: Real> Pruned<T> {
    pub fn new(stream: &Stream, passes: Vec<Pass<T>>, deterministic: bool) -> Result<Self> {
        let [to_modes, to_grid] =
            stream.kernel_pair(&format!("fft_to_modes_{}", T::NAME), &format!("fft_to_grid_{}", T::NAME))?;
        let ordered_sum = deterministic.then(|| kernel_of::<T>(stream, "deconvolve_crop")).transpose()?;
        Ok(Self { to_modes, to_grid, from_fixed: None, ordered_sum, passes })
    }

    /// From now on [`Self::to_modes`] reads fixed-point sums in place of the grids.
    pub fn read_fixed_point(&mut self, stream: &Stream) -> Result<()> {
        kernel_of::<T>(stream, "fft_from_fixed").map(|kernel| self.from_fixed = Some(kernel))
    }

    pub fn reads_fixed_point(&self) -> bool {
        self.from_fixed.is_some()
    }

    pub fn to_modes(
        &self,
        stream: &Stream,
        args: &DeconvolveArgs<T>,
        fixed: FixedPoint<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        let array = &args.array;
        let ordered_sum = self.ordered_sum.as_ref().filter(|_| array.maps > 1);
        if array.maps > 1 && ordered_sum.is_none() {
            // An earlier chunk may have begun the first sum.
            let begun =
                if array.first_map > 0 { array.sets as usize * array.modes_per_set as usize } else { 0 };
            clear(stream, array.modes.at(begun), outputs(args) - begun)?;
        }
        let run = Run { stream, args, fixed, reaches_modes: ordered_sum.is_none(), positive_exponent };
        for pass in &self.passes {
            let from_fixed = self.from_fixed.as_ref().filter(|_| pass.axis == 0);
            run.launch(from_fixed.unwrap_or(&self.to_modes), pass)?;
        }
        let packed = DeconvolveArgs { corrections: [Global::NULL; 3], ..*args };
        ordered_sum.map_or(Ok(()), |kernel| crop(stream, kernel, &packed))
    }

    pub fn to_grids(&self, stream: &Stream, args: &DeconvolveArgs<T>, positive_exponent: bool) -> Result<()> {
        let run = Run { stream, args, fixed: FixedPoint::UNUSED, reaches_modes: true, positive_exponent };
        self.passes.iter().rev().try_for_each(|pass| run.launch(&self.to_grid, pass))
    }
}

impl<T: Real> Run<'_, T> {
    /// Faster axes are at their modes' length while a slower one is transformed.
    fn launch(&self, kernel: &Kernel, pass: &Pass<T>) -> Result<()> {
        let DeconvolveArgs { grids, grid_count, array, axes, corrections } = *self.args;
        let others = [usize::from(pass.axis == 0), if pass.axis == 2 { 1 } else { 2 }];
        let strides = |lengths: [u32; 3]| {
            let strides = [1, u64::from(lengths[0]), u64::from(lengths[0]) * u64::from(lengths[1])];
            LineStrides {
                across: others.map(|axis| strides[axis]),
                along_bytes: (strides[pass.axis] * size_of::<[T; 2]>() as u64) as u32,
            }
        };
        let grid = axes.map(|axis| axis.grid);
        let across = others.map(|axis| if axis < pass.axis { axes[axis].modes } else { grid[axis] });
        let line_count = grid_count as usize * across[0] as usize * across[1] as usize;
        limits::check("the number of lines in one pass of the FFT", line_count, i32::MAX as usize)?;
        let blocks = pass.stages.blocks(self.stream.properties(), line_count);
        let has_modes = self.reaches_modes && grid[pass.axis + 1..].iter().all(|&len| len == 1);
        let args = FftArgs {
            grids,
            fixed: self.fixed,
            cells_per_grid: grid.iter().map(|&len| u64::from(len)).product(),
            grid_strides: strides(grid),
            array: if has_modes { array } else { ModeArray { modes: Global::NULL, ..array } },
            mode_strides: strides(if has_modes { axes.map(|axis| axis.modes) } else { grid }),
            axis: axes[pass.axis],
            corrections: corrections[pass.axis],
            positions: pass.positions,
            twiddles: pass.twiddles,
            radices: pass.stages.packed_radices(),
            first_pitch: pass.stages.first_pitch() as u32,
            line_pitch: blocks.line_pitch as u32,
            across,
            line_count: line_count as u32,
            lines_per_block_log2: blocks.lines.ilog2(),
            positive_exponent: self.positive_exponent.into(),
        };
        launch(
            self.stream,
            kernel,
            line_count.div_ceil(blocks.lines),
            blocks.threads,
            blocks.shared_bytes,
            &args,
        )
    }
}
