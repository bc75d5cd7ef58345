//! The pruned FFT: a launch for each axis, with the padding or cropping and the deconvolution folded in.

use std::sync::Arc;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{ConvolveArgs, DeconvolveArgs, FftArgs, LineStrides, ModeArray};
use rustnufft_shared::device::gridding::FixedPoint;
use rustnufft_shared::index::ModeAxis;
use rustnufft_shared::symmetry::Slab;

use super::axis::{Stages, Tables};
use super::{Call, outputs, slowest_last};
use crate::backend::Factors;
use crate::backend::gpu::cuda::{Launch, Memory, Properties, Stream};
use crate::backend::gpu::launch::{Real, clear, upload};
use crate::backend::gpu::{FixedSums, as_xyz, kernels};
use crate::error::Result;
use crate::spec::{Spec, Storage};

/// With fewer cells than this for each multiprocessor, large radices gain nothing, and take longer to compile.
const CELLS_FOR_LARGE_RADICES: usize = 32_768;

#[derive(Clone)]
pub struct Pruned {
    /// The modes of each axis, the slowest axis first.
    axes: Vec<ModeAxis>,
    /// The pass of each axis, from x on.
    passes: Vec<Pass>,
    /// The last pass adds up maps in no fixed order, which a deterministic plan must avoid.
    is_ordered: bool,
    tables: Arc<Memory<u8>>,
}

#[derive(Clone)]
struct Pass {
    axis: usize,
    stages: Stages,
    /// For the calls whose lines are complex and have no weights, if it saves a stage, and for a convolution.
    in_two: Option<Stages>,
    /// The offset of the axis's corrections in the tables.
    corrections: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    ToModes,
    ToGrids,
}

/// What all the passes of one transform share.
struct Run<'a, T> {
    call: &'a Call<'a, T>,
    tables: Global<u8>,
    /// The modes along x, y and z.
    axes: [ModeAxis; 3],
    /// If not, the slowest axis has its modes in the grids as the others do.
    reaches_modes: bool,
}

/// Whether the spec's passes take two large radices where they can. A deterministic plan's bits must not depend on its
/// batch.
pub fn takes_large_radices(gpu: &Properties, spec: &Spec) -> bool {
    let vectors = if spec.request.deterministic { 1 } else { spec.request.batch() };
    spec.cells().saturating_mul(vectors) >= CELLS_FOR_LARGE_RADICES * gpu.multiprocessors
}

impl Pruned {
    pub fn new<T: Real>(
        stream: &Stream,
        spec: &Spec,
        axes: &[ModeAxis],
        factors: Factors,
        stages: Vec<(usize, Stages)>,
    ) -> Result<Self> {
        let user_axes = as_xyz(&Vec::from_iter(0..axes.len()), 0);
        let mut tables = Tables::default();
        let is_large = takes_large_radices(stream.properties(), spec);
        let pass = |(axis, stages): (usize, Stages)| Pass {
            axis,
            corrections: tables.append(&factors_by_bin::<T>(
                spec,
                user_axes[axis],
                axes[user_axes[axis]],
                factors,
            )),
            in_two: stages.in_two().filter(|_| is_large).map(|stages| stages.tabulate::<T>(&mut tables)),
            stages: stages.tabulate::<T>(&mut tables),
        };
        let passes = stages.into_iter().map(pass).collect();
        let tables = Arc::new(upload(stream, &tables.0)?);
        Ok(Self { axes: axes.to_vec(), passes, is_ordered: spec.request.deterministic, tables })
    }

    /// The bins that it keeps, with the slowest axis last.
    pub fn bands(&self) -> [ModeAxis; 3] {
        slowest_last(&self.axes, ModeAxis::ABSENT)
    }

    fn run<'a, T>(&self, call: &'a Call<T>, reaches_modes: bool) -> Run<'a, T> {
        Run { call, tables: self.tables.global(), axes: as_xyz(&self.axes, ModeAxis::ABSENT), reaches_modes }
    }

    pub fn write_modes<T: Real>(&self, call: &Call<T>, pending: Option<FixedSums<T>>) -> Result<()> {
        self.finish_modes(call, &self.passes, pending)
    }

    /// Convolves the modes of `input` with the transform of `spectrum`. It needs two or three axes, deconvolution
    /// factors of one, and rows of at least twice the modes.
    pub fn convolve<T: Real>(&self, input: &Call<T>, spectrum: Global<T>, output: &Call<T>) -> Result<()> {
        let run = self.run(input, true);
        let along_x = &self.passes[0];
        let slower = &self.passes[1..];
        run.passes_to_grids(slower)?;
        let (kernel, stages) = match &along_x.in_two {
            Some(stages) => (kernels::fft_convolve_in_two(), stages),
            None => (kernels::fft_convolve(), &along_x.stages),
        };
        let (launch, pass) = run.arguments((along_x, stages), Way::ToGrids)?;
        let args = ConvolveArgs { pass, spectrum, grid_count: input.args.grid_count as u32 };
        // SAFETY: the rows lie within the call's grids, the spectrum has a factor for each cell of each set, and the
        // tables and the blocks' shared memory were sized for this axis.
        unsafe { input.stream.launch(input.stream.kernel(kernel)?, launch, &args) }?;
        self.finish_modes(output, slower, None)
    }

    /// Runs the last of the passes, and adds up the maps.
    fn finish_modes<T: Real>(
        &self,
        call: &Call<T>,
        passes: &[Pass],
        pending: Option<FixedSums<T>>,
    ) -> Result<()> {
        let Call { stream, args, .. } = call;
        let array = &call.args.array;
        let needs_order = self.is_ordered && array.maps.value > 1;
        if needs_order && call.storage.reflecting().is_none() {
            self.run(call, false).passes_to_modes(passes, pending)?;
            return call.crop();
        }
        let vector_of_modes = array.sets.value as usize * array.modes_per_set as usize;
        if array.maps.value > 1 {
            // An earlier chunk may have begun the first sum.
            let begun = if array.first_map > 0 { vector_of_modes } else { 0 };
            // SAFETY: the range ends with the last of the modes that the call's grids add to.
            unsafe {
                clear(
                    stream,
                    array.modes.at(begun).data,
                    (outputs(args) - begun) * array.modes.parts as usize,
                )
            }?;
        }
        if !needs_order {
            return self.run(call, true).passes_to_modes(passes, pending);
        }
        // A slab has no room for the modes, so its maps take turns.
        let (earlier, last) = passes.split_at(passes.len() - 1);
        self.run(call, true).passes_to_modes(earlier, pending)?;
        (0..args.grid_count as u32 / array.sets.value).try_for_each(|vector| {
            let sum = (array.first_map + vector) / array.maps.value;
            let first_map = (array.first_map + vector) % array.maps.value;
            let args = DeconvolveArgs {
                grids: args.grids.at((vector * array.sets.value) as usize * args.cells_per_grid as usize),
                grid_count: array.sets.value.into(),
                array: ModeArray {
                    modes: array.modes.at(sum as usize * vector_of_modes),
                    first_map,
                    ..*array
                },
                ..*args
            };
            self.run(&Call { args, ..*call }, true).passes_to_modes(last, None)
        })
    }

    /// Leaves the modes at the start of each axis of the grids.
    pub fn transform_in_place<T: Real>(&self, call: &Call<T>, pending: Option<FixedSums<T>>) -> Result<()> {
        self.run(call, false).passes_to_modes(&self.passes, pending)
    }

    /// Unless it `reaches_modes`, they are at the start of each axis of the grids.
    pub fn write_grids<T: Real>(&self, call: &Call<T>, reaches_modes: bool) -> Result<()> {
        self.run(call, reaches_modes).passes_to_grids(&self.passes)
    }
}

/// The deconvolution's factor for each bin of an axis, with zeros in the padding.
fn factors_by_bin<T: Real>(spec: &Spec, user_axis: usize, axis: ModeAxis, factors: Factors) -> Vec<T> {
    let mut by_frequency = vec![T::ONE; axis.highest() as usize + 1];
    if factors == Factors::Corrections {
        spec.write_corrections(user_axis, 0, &mut by_frequency);
    }
    let at = |place: u32| by_frequency[axis.frequency(place).unsigned_abs() as usize];
    (0..axis.grid).map(|bin| axis.place(bin).map_or(T::ZERO, at)).collect()
}

impl<T: Real> Run<'_, T> {
    fn is_slowest(&self, pass: &Pass) -> bool {
        self.axes[pass.axis + 1..].iter().all(|axis| axis.grid == 1)
    }

    /// Whether it has the real grid's axes, and packs or unpacks the planes itself.
    fn packs(&self) -> bool {
        self.reaches_modes && self.call.storage == Storage::Packed
    }

    /// Whether the pass needs the kernels of real modes.
    fn is_real(&self, pass: &Pass) -> bool {
        match self.call.storage {
            Storage::Slab(_) => pass.axis != 1,
            _ => self.reaches_modes && self.is_slowest(pass) && self.call.args.array.modes.is_real(),
        }
    }

    /// The first pass converts a deterministic spreading's sums as it reads them, if it can.
    fn passes_to_modes(&self, passes: &[Pass], mut pending: Option<FixedSums<T>>) -> Result<()> {
        if passes.first().is_none_or(|pass| self.is_real(pass)) {
            pending.take().map_or(Ok(()), FixedSums::convert)?;
        }
        passes
            .iter()
            .try_for_each(|pass| self.launch(pass, Way::ToModes, pending.take().map(FixedSums::fixed)))
    }

    fn passes_to_grids(&self, passes: &[Pass]) -> Result<()> {
        passes.iter().rev().try_for_each(|pass| self.launch(pass, Way::ToGrids, None))
    }

    fn launch(&self, pass: &Pass, way: Way, fixed: Option<FixedPoint<T>>) -> Result<()> {
        let Call { stream, args, .. } = self.call;
        let is_weighted = self.reaches_modes && self.is_slowest(pass) && !args.array.weights.data.is_null();
        let (kernel, stages) = match (way, &pass.in_two) {
            _ if fixed.is_some() => (kernels::fft_from_fixed(), &pass.stages),
            (Way::ToModes, _) if self.is_real(pass) => (kernels::fft_to_real_modes(), &pass.stages),
            (Way::ToGrids, _) if self.is_real(pass) => (kernels::fft_from_real_modes(), &pass.stages),
            (Way::ToModes, _) if self.packs() && pass.axis == 2 => (kernels::fft_from_packed(), &pass.stages),
            (Way::ToGrids, _) if self.packs() && pass.axis != 1 => (kernels::fft_to_packed(), &pass.stages),
            (Way::ToModes, _) if is_weighted => (kernels::fft_to_weighted_modes(), &pass.stages),
            (Way::ToGrids, _) if is_weighted => (kernels::fft_from_weighted_modes(), &pass.stages),
            (Way::ToModes, Some(stages)) if pass.stages.count() > 2 => {
                (kernels::fft_to_modes_in_two(), stages)
            }
            (Way::ToGrids, Some(stages)) if pass.stages.count() > 2 => {
                (kernels::fft_to_grid_in_two(), stages)
            }
            (Way::ToModes, _) => (kernels::fft_to_modes(), &pass.stages),
            (Way::ToGrids, _) => (kernels::fft_to_grid(), &pass.stages),
        };
        let (launch, args) = self.arguments((pass, stages), way)?;
        let args = FftArgs { fixed: fixed.unwrap_or(FixedPoint::UNUSED), ..args };
        // SAFETY: the lines and their strides lie within the call's grids and modes, and the tables and the blocks'
        // shared memory were sized for these stages.
        unsafe { stream.launch(stream.kernel(kernel)?, launch, &args) }
    }

    /// Faster axes are at their modes' length while a slower one is transformed.
    fn arguments(&self, (pass, stages): (&Pass, &Stages), way: Way) -> Result<(Launch, FftArgs<T>)> {
        let Call { args, storage, .. } = self.call;
        let axes = self.axes;
        let others = [usize::from(pass.axis == 0), if pass.axis == 2 { 1 } else { 2 }];
        let strides = |lengths: [u32; 3]| {
            let strides = [1, u64::from(lengths[0]), u64::from(lengths[0]) * u64::from(lengths[1])];
            LineStrides {
                across: others.map(|axis| strides[axis]),
                along_bytes: (strides[pass.axis] * size_of::<[T; 2]>() as u64) as u32,
            }
        };
        let grid = axes.map(|axis| axis.grid);
        let len = axes[pass.axis].grid;
        let mut across = others.map(|axis| if axis < pass.axis { axes[axis].modes } else { grid[axis] });
        // Only a slab's planes up to the middle are transformed. The pass along x reaches its margins.
        let (cells, slab) = match *storage {
            Storage::Slab(slab) if pass.axis == 2 => (ModeAxis::band(0, slab.middle(), len), Slab::NONE),
            Storage::Slab(slab) if self.is_slowest(pass) => (slab.0, Slab::NONE),
            Storage::Slab(slab) => {
                across[1] = slab.middle() + 1;
                (ModeAxis::whole(len), slab)
            }
            _ => (ModeAxis::whole(len), Slab::NONE),
        };
        match pass.axis {
            _ if !self.packs() => {}
            2 => across[0] = axes[0].non_negative(),
            // On the way to the grids, frequency zero along x has a column for the odd planes too.
            axis => across = [across[0] + u32::from(axis == 1 && way == Way::ToGrids), across[1] / 2],
        }
        let modes = if self.packs() { args.axes } else { axes };
        let (launch, plain) = stages.launch(self.call, self.tables, (across, strides(grid)))?;
        let mut pass_args = FftArgs {
            axis: axes[pass.axis],
            bands: [axes[0], axes[1]],
            modes: [modes[0], modes[1]],
            cells,
            slab,
            corrections: self.tables.at(pass.corrections).cast(),
            ..plain
        };
        if self.reaches_modes && self.is_slowest(pass) {
            pass_args.array = args.array;
            pass_args.mode_strides = strides(modes.map(|axis| axis.modes));
            pass_args.axis = modes[pass.axis];
        }
        Ok((launch, pass_args))
    }
}
