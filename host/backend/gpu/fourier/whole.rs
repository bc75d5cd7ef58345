//! cuFFT on whole grids, with a pass that pads or crops and deconvolves, for axes too long to prune.

use std::marker::PhantomData;
use std::sync::Arc;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, ModeArray};
use rustnufft_shared::formula::correction::{Correct, Spectrum};
use rustnufft_shared::index::ModeAxis;

use crate::backend::gpu::cuda::{Fft, FftShape, Kernel, Memory, Properties, Stream};
use crate::backend::gpu::launch::{Real, copy, launch_each, run_fft};
use crate::backend::gpu::{as_xyz, kernels};
use crate::backend::{Evaluate, Factors, Operands, Sink, UNUSED};
use crate::error::Result;
use crate::spec::{Request, Spec};

pub struct WholeGrids<T> {
    pad: Kernel<DeconvolveArgs<T>>,
    crop: Kernel<DeconvolveArgs<T>>,
    /// For each mode along x, y and z.
    corrections: [Global<T>; 3],
    tables: Arc<Memory<T>>,
    /// The largest batch first.
    plans: Vec<Arc<Fft>>,
    work: Memory<u8>,
    /// Where grids too few for any plan are transformed, beside stale ones.
    spare: Memory<[T; 2]>,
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

/// The work area is as large as the grids, which is what cuFFT's smooth lengths take.
pub fn bytes(gpu: &Properties, request: &Request, grid: &[usize], vectors_in_flight: usize) -> usize {
    let batches = batches(gpu, request, grid, vectors_in_flight);
    vector_bytes(request, grid).saturating_mul(batches[0] + spare_vectors(&batches))
}

/// The number of modes that the grids add to.
pub fn outputs<T>(args: &DeconvolveArgs<T>) -> usize {
    let ModeArray { sets, maps, first_map, modes_per_set, .. } = args.array;
    let sums = (u64::from(first_map) + args.grid_count / u64::from(sets)).div_ceil(maps.into());
    (sums * u64::from(sets) * modes_per_set) as usize
}

impl<T: Real> WholeGrids<T> {
    pub fn new(stream: &Stream, spec: &Spec, factors: Factors) -> Result<Self> {
        let (request, grid) = (&spec.request, &spec.grid);
        let batches = batches(stream.properties(), request, grid, spec.footprint.vectors_in_flight);
        let plan = |vectors: &usize| {
            Fft::get(
                stream,
                &FftShape { lengths: grid.clone(), batch: vectors * request.sets, is_double: T::IS_DOUBLE },
            )
        };
        let plans = batches.iter().map(plan).collect::<Result<Vec<_>>>()?;
        let (tables, corrections) = tabulate(stream, spec, factors)?;
        Ok(Self {
            pad: stream.kernel(kernels::deconvolve_pad())?,
            crop: stream.kernel(kernels::deconvolve_crop())?,
            corrections,
            tables: Arc::new(tables),
            work: stream.alloc(plans.iter().map(|plan| plan.work_bytes).fold(0, usize::max))?,
            plans,
            spare: stream.zeros(spare_vectors(&batches) * spec.cells())?,
            cells_per_grid: grid.iter().product(),
        })
    }

    pub fn share(&self, stream: &Stream) -> Result<Self> {
        let (work, spare) = (stream.alloc(self.work.len())?, stream.zeros(self.spare.len())?);
        Ok(Self { tables: self.tables.clone(), plans: self.plans.clone(), work, spare, ..*self })
    }

    pub fn write_modes(
        &mut self,
        stream: &Stream,
        args: DeconvolveArgs<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        self.transform(stream, &args, positive_exponent)?;
        launch_each(
            stream,
            self.crop,
            outputs(&args),
            &DeconvolveArgs { corrections: self.corrections, ..args },
        )
    }

    pub fn write_grids(
        &mut self,
        stream: &Stream,
        args: DeconvolveArgs<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        let args = DeconvolveArgs { corrections: self.corrections, ..args };
        launch_each(stream, self.pad, args.grid_count as usize * self.cells_per_grid, &args)?;
        self.transform(stream, &args, positive_exponent)
    }

    fn transform(
        &mut self,
        stream: &Stream,
        args: &DeconvolveArgs<T>,
        positive_exponent: bool,
    ) -> Result<()> {
        let (mut rest, mut left) = (args.grids, args.grid_count as usize);
        for plan in &self.plans {
            while left >= plan.shape.batch {
                run_fft(stream, plan, rest, &mut self.work, positive_exponent)?;
                (rest, left) = (rest.at(plan.shape.batch * self.cells_per_grid), left - plan.shape.batch);
            }
        }
        let Some(plan) = self.plans.last().filter(|_| left > 0) else { return Ok(()) };
        let (spare, cells) = (self.spare.global(), left * self.cells_per_grid);
        copy(stream, spare, rest, cells)?;
        run_fft(stream, plan, spare, &mut self.work, positive_exponent)?;
        copy(stream, rest, spare, cells)
    }
}

/// The GPU computes the factors, since an axis may have hundreds of millions.
fn tabulate<T: Real>(stream: &Stream, spec: &Spec, factors: Factors) -> Result<(Memory<T>, [Global<T>; 3])> {
    let (band, series) = spec.kernel.spectrum();
    let correct = |axis: ModeAxis, series: &[f64]| Correct::<T> {
        spectrum: Spectrum::new(series),
        step: std::f64::consts::TAU / f64::from(axis.grid) / band,
        axis,
        element: PhantomData,
    };
    let series = if factors == Factors::Corrections { series } else { &[1.0] };
    let formulas: Vec<_> = (0..spec.grid.len()).map(|axis| correct(spec.mode_axis(axis), series)).collect();
    let formulas = as_xyz(&formulas, correct(ModeAxis::new(1, 1, false), &[1.0]));
    let lens = formulas.map(|formula| formula.axis.modes as usize);
    let (tables, starts) = (stream.alloc(lens.iter().sum())?, [0, lens[0], lens[0] + lens[1]]);
    for ((formula, start), len) in formulas.iter().zip(starts).zip(lens) {
        let output = Sink::Gpu(tables.span()).into_part(start..start + len);
        stream.evaluate(formula, Operands { first: UNUSED, second: UNUSED, output, columns: usize::MAX })?;
    }
    let corrections = starts.map(|start| tables.global().at(start));
    Ok((tables, corrections))
}
