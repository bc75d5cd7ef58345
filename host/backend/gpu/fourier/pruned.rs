//! The pruned FFT: a launch for each axis, with the padding or cropping and the deconvolution folded in.

use std::sync::Arc;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, FftArgs, LineStrides, ModeArray};
use rustnufft_shared::device::gridding::FixedPoint;

use super::axis::Stages;
use super::whole::outputs;
use crate::backend::Factors;
use crate::backend::gpu::cuda::{Kernel, Memory, Stream};
use crate::backend::gpu::launch::{Real, clear, launch, launch_each, upload};
use crate::backend::gpu::{FixedSums, as_xyz, kernels};
use crate::error::Result;
use crate::limits;
use crate::spec::Spec;

#[derive(Clone)]
pub struct Pruned<T> {
    to_modes: Kernel<FftArgs<T>>,
    to_grid: Kernel<FftArgs<T>>,
    /// A first pass that converts a deterministic spreading's sums as it reads them.
    from_fixed: Option<Kernel<FftArgs<T>>>,
    /// The last pass adds up maps in no fixed order, so a deterministic plan leaves that to this kernel.
    ordered_sum: Option<Kernel<DeconvolveArgs<T>>>,
    /// From x on.
    passes: Vec<Pass>,
    tables: Arc<Memory<u8>>,
}

/// With the offsets of its tables.
#[derive(Clone)]
struct Pass {
    axis: usize,
    stages: Stages,
    corrections: usize,
    twiddles: usize,
    positions: usize,
}

/// What all the passes of one transform share.
struct Run<'a, T> {
    stream: &'a Stream,
    args: &'a DeconvolveArgs<T>,
    tables: Global<u8>,
    fixed: FixedPoint<T>,
    /// If not, the slowest axis leaves its modes in the grids as the others do.
    reaches_modes: bool,
    positive_exponent: bool,
}

impl<T: Real> Pruned<T> {
    pub fn new(stream: &Stream, spec: &Spec, factors: Factors, stages: Vec<(usize, Stages)>) -> Result<Self> {
        stream.preload(vec![kernels::fft_to_modes::<T>().into(), kernels::fft_to_grid::<T>().into()])?;
        let user_axes = as_xyz(&Vec::from_iter(0..spec.grid.len()), 0);
        let mut tables = Vec::new();
        let mut append = |bytes: &[u8]| {
            let offset = tables.len().next_multiple_of(16);
            tables.resize(offset, 0);
            tables.extend_from_slice(bytes);
            offset
        };
        let with_tables = |(axis, stages): (usize, Stages)| {
            let twiddles: Vec<T> = stages.twiddles().into_iter().flatten().map(T::narrow).collect();
            Pass {
                corrections: append(bytemuck::cast_slice(&factors_by_bin::<T>(
                    spec,
                    user_axes[axis],
                    factors,
                ))),
                twiddles: append(bytemuck::cast_slice(&twiddles)),
                positions: append(bytemuck::cast_slice(&stages.positions())),
                axis,
                stages,
            }
        };
        let passes = stages.into_iter().map(with_tables).collect();
        let is_ordered = spec.request.deterministic;
        let follows_spreading = is_ordered && factors == Factors::Corrections;
        Ok(Self {
            to_modes: stream.kernel(kernels::fft_to_modes())?,
            to_grid: stream.kernel(kernels::fft_to_grid())?,
            from_fixed: follows_spreading.then(|| stream.kernel(kernels::fft_from_fixed())).transpose()?,
            ordered_sum: is_ordered.then(|| stream.kernel(kernels::deconvolve_crop())).transpose()?,
            passes,
            tables: Arc::new(upload(stream, &tables)?),
        })
    }

    pub fn write_modes(
        &self,
        stream: &Stream,
        args: DeconvolveArgs<T>,
        pending: Option<FixedSums<T>>,
        positive_exponent: bool,
    ) -> Result<()> {
        let (first_pass, fixed) = match (pending, self.from_fixed) {
            (Some(sums), Some(from_fixed)) => (from_fixed, sums.fixed()),
            (pending, _) => {
                pending.map_or(Ok(()), FixedSums::convert).map(|()| (self.to_modes, FixedPoint::UNUSED))?
            }
        };
        let array = &args.array;
        let ordered_sum = self.ordered_sum.filter(|_| array.maps > 1);
        if array.maps > 1 && ordered_sum.is_none() {
            // An earlier chunk may have begun the first sum.
            let begun =
                if array.first_map > 0 { array.sets as usize * array.modes_per_set as usize } else { 0 };
            clear(stream, array.modes.at(begun), outputs(&args) - begun)?;
        }
        let (tables, reaches_modes) = (self.tables.global(), ordered_sum.is_none());
        let run = Run { stream, args: &args, tables, fixed, reaches_modes, positive_exponent };
        for pass in &self.passes {
            run.launch(if pass.axis == 0 { first_pass } else { self.to_modes }, pass)?;
        }
        ordered_sum.map_or(Ok(()), |kernel| launch_each(stream, kernel, outputs(&args), &args))
    }

    pub fn write_grids(
        &self,
        stream: &Stream,
        args: DeconvolveArgs<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        let (tables, fixed) = (self.tables.global(), FixedPoint::UNUSED);
        let run = Run { stream, args: &args, tables, fixed, reaches_modes: true, positive_exponent };
        self.passes.iter().rev().try_for_each(|pass| run.launch(self.to_grid, pass))
    }
}

/// With zeros in the padding.
fn factors_by_bin<T: Real>(spec: &Spec, user_axis: usize, factors: Factors) -> Vec<T> {
    let axis = spec.mode_axis(user_axis);
    let mut by_frequency = vec![T::ONE; axis.modes as usize / 2 + 1];
    if factors == Factors::Corrections {
        spec.write_corrections(user_axis, 0, &mut by_frequency);
    }
    let at = |place: u32| by_frequency[axis.frequency(place).unsigned_abs() as usize];
    (0..axis.grid).map(|bin| axis.place(bin).map_or(T::ZERO, at)).collect()
}

impl<T: Real> Run<'_, T> {
    /// Faster axes are at their modes' length while a slower one is transformed.
    fn launch(&self, kernel: Kernel<FftArgs<T>>, pass: &Pass) -> Result<()> {
        let DeconvolveArgs { grids, grid_count, array, axes, .. } = *self.args;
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
            corrections: self.tables.at(pass.corrections).cast(),
            positions: self.tables.at(pass.positions).cast(),
            twiddles: self.tables.at(pass.twiddles).cast(),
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
