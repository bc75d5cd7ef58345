//! The way between the user's modes and the fine grids: FFT, padding or cropping, and deconvolution.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, ModeArray};
use rustnufft_shared::device::gridding::FixedPoint;
use rustnufft_shared::index::ModeAxis;

use super::as_xyz;
use super::deconvolve::{self, WholeGrids};
use super::fft::Stages;
use super::launch::{Real, global, upload};
use super::pruned::{Pass, Pruned};
use super::weights::Weights;
use crate::cuda::{Memory, Properties, Stream};
use crate::engine::Multipliers;
use crate::error::Result;
use crate::host_memory;
use crate::spec::{Request, Sign, Spec};

pub struct Fourier<T> {
    stream: Stream,
    /// Along x, y and z.
    axes: [ModeAxis; 3],
    corrections: [Global<T>; 3],
    /// The corrections, and the passes' twiddles and positions.
    _tables: Memory,
    algorithm: Algorithm<T>,
    weights: Weights<T>,
    sets: usize,
    sign: Sign,
}

enum Algorithm<T> {
    Pruned(Pruned<T>),
    Whole(WholeGrids),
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
        if let (true, Algorithm::Pruned(pruned)) = (spec.request.deterministic, &mut fourier.algorithm) {
            pruned.read_fixed_point(stream)?;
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
            Some(passes) => {
                let pass = |(axis, twiddles, positions, stages)| Pass {
                    axis,
                    stages,
                    twiddles: table(twiddles).cast(),
                    positions: table(positions).cast(),
                };
                Algorithm::Pruned(Pruned::new(
                    stream,
                    passes.into_iter().map(pass).collect(),
                    spec.request.deterministic,
                )?)
            }
            None => Algorithm::Whole(WholeGrids::new::<T>(stream, spec)?),
        };
        Ok(Self {
            stream: stream.clone(),
            axes: axes.map(|(axis, _)| axis),
            corrections: corrections.map(|offset| table(offset).cast()),
            _tables: tables,
            algorithm,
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
        matches!(&self.algorithm, Algorithm::Pruned(pruned) if pruned.reads_fixed_point())
    }

    fn modes_per_set(&self) -> usize {
        self.axes.iter().map(|axis| axis.modes as usize).product()
    }

    fn maps(&self) -> usize {
        (self.weights.len() / self.modes_per_set()).max(1)
    }

    /// Type 1's second half, which uses the grids up. A batch's chunks must come in order.
    pub fn to_modes(&self, chunk: Chunk<T>) -> Result<()> {
        let (args, positive) = (self.arguments(chunk), self.sign == Sign::Positive);
        match &self.algorithm {
            Algorithm::Pruned(pruned) => pruned.to_modes(&self.stream, &args, chunk.fixed, positive),
            Algorithm::Whole(whole) => whole.to_modes(&self.stream, &args, positive),
        }
    }

    /// Type 2's first half, which overwrites the grids.
    pub fn to_grids(&self, chunk: Chunk<T>) -> Result<()> {
        let (args, positive) = (self.arguments(chunk), self.sign == Sign::Negative);
        match &self.algorithm {
            Algorithm::Pruned(pruned) => pruned.to_grids(&self.stream, &args, positive),
            Algorithm::Whole(whole) => whole.to_grids(&self.stream, &args, positive),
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

    fn arguments(&self, chunk: Chunk<T>) -> DeconvolveArgs<T> {
        let grid_count = (chunk.vectors * self.sets) as u64;
        DeconvolveArgs {
            grids: chunk.grids,
            grid_count,
            array: self.mode_array(chunk),
            axes: self.axes,
            corrections: self.corrections,
        }
    }
}
