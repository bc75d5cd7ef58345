//! The way between the user's modes and the fine grids: FFT, padding or cropping, and deconvolution.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, FftArgs, LineStrides, ModeArray};
use rustnufft_shared::device::gridding::FixedPoint;
use rustnufft_shared::index::ModeAxis;

use super::as_xyz;
use super::deconvolve::{self, WholeGrids};
use super::fft::Stages;
use super::launch::{Real, clear, global, kernel_of, launch, upload};
use super::weights::Weights;
use crate::cuda::{Kernel, Memory, Properties, Stream};
use crate::engine::Multipliers;
use crate::error::Result;
use crate::spec::{Request, Sign, Spec};
use crate::{host_memory, limits};

pub struct Fourier<T> {
    stream: Stream,
    /// Along x, y and z.
    axes: [ModeAxis; 3],
    corrections: [Global<T>; 3],
    /// The corrections, and the passes' twiddles and positions.
    _tables: Memory,
    algorithm: Algorithm<T>,
    /// A first pass that converts a deterministic spreading's sums as it reads them.
    from_fixed: Option<Kernel>,
    weights: Weights<T>,
    sets: usize,
    sign: Sign,
}

enum Algorithm<T> {
    /// The last pass adds up maps in no fixed order, so a deterministic plan leaves that to `ordered_sum`.
    Pruned {
        kernels: [Kernel; 2],
        passes: Vec<Pass<T>>,
        ordered_sum: Option<Kernel>,
    },
    Whole(WholeGrids),
}

struct Pass<T> {
    axis: usize,
    stages: Stages,
    twiddles: Global<[T; 2]>,
    positions: Global<u32>,
}

/// Some consecutive vectors of a batch, which are in flight together.
#[derive(Clone, Copy)]
pub struct Chunk<T> {
    /// The whole batch's modes.
    pub modes: Global<[T; 2]>,
    /// The chunk's grids.
    pub grids: Global<[T; 2]>,
    /// What type 1 reads in place of the grids, if [`Fourier::reads_fixed_point`].
    pub fixed: FixedPoint<T>,
    pub first_vector: usize,
    pub vectors: usize,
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
    deconvolve::bytes(gpu, request, grid, vectors).saturating_add(corrections)
}

impl<T: Real> Fourier<T> {
    pub fn new(stream: &Stream, spec: &Spec) -> Result<Self> {
        let corrections = |axis: usize| {
            let mut factors = host_memory::zeroed(spec.request.modes[axis] / 2 + 1)?;
            spec.write_corrections(axis, 0, &mut factors);
            Ok(factors)
        };
        let corrections = (0..spec.grid.len()).map(corrections).collect::<Result<Vec<_>>>()?;
        let mut fourier = Self::with_corrections(stream, spec, &corrections)?;
        if spec.request.deterministic && matches!(fourier.algorithm, Algorithm::Pruned { .. }) {
            fourier.from_fixed = Some(kernel_of::<T>(stream, "fft_from_fixed")?);
        }
        Ok(fourier)
    }

    /// `corrections[axis][|frequency|]` takes the place of the kernel's.
    pub fn with_corrections(stream: &Stream, spec: &Spec, corrections: &[Vec<T>]) -> Result<Self> {
        let user_axes: Vec<_> =
            (0..spec.grid.len()).map(|axis| (spec.mode_axis(axis), &corrections[axis][..])).collect();
        let one = [T::ONE];
        let axes = as_xyz(&user_axes, (ModeAxis::new(1, 1, false), &one[..]));
        let mut tables = Vec::new();
        let mut append = |bytes: &[u8]| {
            let offset = tables.len().next_multiple_of(16);
            tables.resize(offset, 0);
            tables.extend_from_slice(bytes);
            offset
        };
        let stages = pruned_stages(stream.properties(), &spec.grid, size_of::<T>());
        let corrections = axes.map(|(axis, factors)| {
            let at = |place: u32| factors[axis.frequency(place).unsigned_abs() as usize];
            let table: Vec<T> = match stages {
                Some(_) => (0..axis.grid).map(|bin| axis.place(bin).map_or(T::ZERO, at)).collect(),
                None => (0..axis.modes).map(at).collect(),
            };
            append(bytemuck::cast_slice(&table))
        });
        let with_tables = |(axis, stages): (usize, Stages)| {
            let twiddles: Vec<T> = stages.twiddles().into_iter().flatten().map(T::narrow).collect();
            (
                axis,
                append(bytemuck::cast_slice(&twiddles)),
                append(bytemuck::cast_slice(&stages.positions())),
                stages,
            )
        };
        let passes: Option<Vec<_>> = stages.map(|stages| stages.into_iter().map(with_tables).collect());
        let tables = upload(stream, &tables)?;
        let table = |offset: usize| global::<u8>(&tables).at(offset);
        let algorithm = match passes {
            Some(passes) => Algorithm::Pruned {
                kernels: stream
                    .kernel_pair(&format!("fft_to_modes_{}", T::NAME), &format!("fft_to_grid_{}", T::NAME))?,
                passes: passes
                    .into_iter()
                    .map(|(axis, twiddles, positions, stages)| Pass {
                        axis,
                        stages,
                        twiddles: table(twiddles).cast(),
                        positions: table(positions).cast(),
                    })
                    .collect(),
                ordered_sum: spec
                    .request
                    .deterministic
                    .then(|| kernel_of::<T>(stream, "deconvolve_crop"))
                    .transpose()?,
            },
            None => Algorithm::Whole(WholeGrids::new::<T>(stream, spec)?),
        };
        Ok(Self {
            stream: stream.clone(),
            axes: axes.map(|(axis, _)| axis),
            corrections: corrections.map(|offset| table(offset).cast()),
            _tables: tables,
            algorithm,
            from_fixed: None,
            weights: Weights::default(),
            sets: spec.request.sets,
            sign: spec.request.sign,
        })
    }

    pub fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        self.weights = Weights::copied(&self.stream, weights)?;
        Ok(())
    }

    pub fn weights(&self) -> Option<Multipliers<'_, T>> {
        self.weights.as_multipliers()
    }

    pub fn reads_fixed_point(&self) -> bool {
        self.from_fixed.is_some()
    }

    fn modes_per_set(&self) -> usize {
        self.axes.iter().map(|axis| axis.modes as usize).product()
    }

    fn maps(&self) -> usize {
        (self.weights.len() / self.modes_per_set()).max(1)
    }

    /// Type 1's second half, which uses the grids up. A batch's chunks must come in order.
    pub fn to_modes(&self, chunk: Chunk<T>) -> Result<()> {
        let (maps, positive) = (self.maps(), self.sign == Sign::Positive);
        let (to_modes, passes, ordered_sum) = match &self.algorithm {
            Algorithm::Pruned { kernels: [to_modes, _], passes, ordered_sum } => {
                (to_modes, passes, ordered_sum)
            }
            Algorithm::Whole(whole) => {
                return whole.to_modes(&self.stream, &self.whole_arguments(chunk), positive);
            }
        };
        let run_passes = |array| {
            passes.iter().try_for_each(|pass| {
                let from_fixed = self.from_fixed.as_ref().filter(|_| pass.axis == 0);
                self.run_pass(from_fixed.unwrap_or(to_modes), pass, chunk, array, positive)
            })
        };
        if maps > 1 {
            if let Some(crop) = ordered_sum {
                let args = DeconvolveArgs { corrections: [Global::NULL; 3], ..self.whole_arguments(chunk) };
                return run_passes(None).and_then(|()| deconvolve::crop(&self.stream, crop, &args));
            }
            let per_vector = self.sets * self.modes_per_set();
            let (first, end) =
                (chunk.first_vector.div_ceil(maps), (chunk.first_vector + chunk.vectors).div_ceil(maps));
            clear(&self.stream, chunk.modes.at(first * per_vector), (end - first) * per_vector)?;
        }
        run_passes(Some(self.mode_array(chunk)))
    }

    /// Type 2's first half, which overwrites the grids.
    pub fn to_grids(&self, chunk: Chunk<T>) -> Result<()> {
        let positive = self.sign == Sign::Negative;
        match &self.algorithm {
            Algorithm::Pruned { kernels: [_, to_grid], passes, .. } => {
                let array = Some(self.mode_array(chunk));
                passes.iter().rev().try_for_each(|pass| self.run_pass(to_grid, pass, chunk, array, positive))
            }
            Algorithm::Whole(whole) => whole.to_grids(&self.stream, &self.whole_arguments(chunk), positive),
        }
    }

    fn mode_array(&self, chunk: Chunk<T>) -> ModeArray<T> {
        let (maps, modes_per_set) = (self.maps(), self.modes_per_set());
        ModeArray {
            modes: chunk.modes.at(chunk.first_vector / maps * self.sets * modes_per_set),
            weights: self.weights.argument(),
            modes_per_set: modes_per_set as u64,
            sets: self.sets as u32,
            maps: maps as u32,
            first_map: (chunk.first_vector % maps) as u32,
        }
    }

    fn whole_arguments(&self, chunk: Chunk<T>) -> DeconvolveArgs<T> {
        let grid_count = (chunk.vectors * self.sets) as u64;
        DeconvolveArgs {
            grids: chunk.grids,
            grid_count,
            array: self.mode_array(chunk),
            axes: self.axes,
            corrections: self.corrections,
        }
    }

    /// Faster axes are at their modes' length while a slower one is transformed. The slowest one's modes
    /// are in `array`, or without it stay in the grids as the others' do.
    fn run_pass(
        &self,
        kernel: &Kernel,
        pass: &Pass<T>,
        chunk: Chunk<T>,
        array: Option<ModeArray<T>>,
        positive_exponent: bool,
    ) -> Result<()> {
        let others = [usize::from(pass.axis == 0), if pass.axis == 2 { 1 } else { 2 }];
        let strides = |lengths: [u32; 3]| {
            let strides = [1, u64::from(lengths[0]), u64::from(lengths[0]) * u64::from(lengths[1])];
            LineStrides {
                across: others.map(|axis| strides[axis]),
                along_bytes: (strides[pass.axis] * size_of::<[T; 2]>() as u64) as u32,
            }
        };
        let grid = self.axes.map(|axis| axis.grid);
        let across = others.map(|axis| if axis < pass.axis { self.axes[axis].modes } else { grid[axis] });
        let line_count = chunk.vectors * self.sets * across[0] as usize * across[1] as usize;
        limits::check("the number of lines in one pass of the FFT", line_count, i32::MAX as usize)?;
        let blocks = pass.stages.blocks(self.stream.properties(), line_count);
        let array = array.filter(|_| grid[pass.axis + 1..].iter().all(|&len| len == 1));
        let args = FftArgs {
            grids: chunk.grids,
            fixed: chunk.fixed,
            cells_per_grid: grid.iter().map(|&len| u64::from(len)).product(),
            grid_strides: strides(grid),
            array: array.unwrap_or(ModeArray { modes: Global::NULL, ..self.mode_array(chunk) }),
            mode_strides: strides(if array.is_some() { self.axes.map(|axis| axis.modes) } else { grid }),
            axis: self.axes[pass.axis],
            corrections: self.corrections[pass.axis],
            positions: pass.positions,
            twiddles: pass.twiddles,
            radices: pass.stages.packed_radices(),
            first_pitch: pass.stages.first_pitch() as u32,
            line_pitch: blocks.line_pitch as u32,
            across,
            line_count: line_count as u32,
            lines_per_block_log2: blocks.lines.ilog2(),
            positive_exponent: positive_exponent.into(),
        };
        launch(
            &self.stream,
            kernel,
            line_count.div_ceil(blocks.lines),
            blocks.threads,
            blocks.shared_bytes,
            &args,
        )
    }
}
