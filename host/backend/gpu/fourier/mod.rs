//! The way between the user's modes and the fine grids: FFT, padding or cropping, and deconvolution.
//!
//! | Storage | Where every axis fits shared memory | Otherwise |
//! |---|---|---|
//! | Whole | The pruned FFT does it all | The factored FFT, and a pass that pads or crops |
//! | Packed | The pruned FFT does it all. With one axis, real modes or weights, it works in place, and a pass untangles the modes | The latter with the factored FFT |
//! | Slab | The pruned FFT does it all | The factored FFT on packed modes, and a pass that untangles the slab |

mod axis;
mod factored;
mod padding;
mod pruned;

use num_complex::Complex;
use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::{DeconvolveArgs, DigitReversal, ModeArray};
use rustnufft_shared::index::{Divisor, ModeAxis};

use self::axis::Stages;
pub use self::axis::{CACHE_LINE, radices, two_radices};
use self::factored::Factored;
pub use self::factored::fewest_factors;
use self::padding::Padding;
use self::pruned::{Pruned, takes_large_radices};
use super::cuda::{Properties, Stream};
use super::launch::{Real, launch_each, multipliers, numbers};
use super::{FixedSums, as_xyz, kernels, stream_of};
use crate::backend::{Batch, Factors, Fourier, Numbers, NumbersMut, Queue, Sink, Source, Sums};
use crate::error::{Error, Result};
use crate::spec::{Request, Sign, Spec, Storage};

pub struct PaddedFft<T> {
    stream: Stream,
    spec: Spec,
    factors: Factors,
    /// One for each storage that has been prepared, the spec's first. `None` if it needs too much memory.
    routes: Vec<(Storage, Option<Route<T>>)>,
}

#[derive(Clone)]
enum Route<T> {
    Fused(Pruned),
    /// The pruned FFT in place and the passes that untangle it, with the fused FFT for the calls that allow it.
    InPlace(Pruned, Padding<T>, Option<Pruned>),
    Factored(Factored, Padding<T>),
}

/// One transform of the grids in flight.
///
/// The launches of this module rely on its arguments: [`PaddedFft::arguments`] has checked them against the lengths
/// of the grids and the modes, and the call goes only to a route that was made for the same spec and storage.
struct Call<'a, T> {
    stream: &'a Stream,
    /// The kernels' arguments, with no tables of corrections yet.
    args: DeconvolveArgs<T>,
    storage: Storage,
    positive_exponent: bool,
}

impl<T: Real> Call<'_, T> {
    /// The arguments and the threads for each element of so many arrays of this shape. The last strip is whole.
    fn over(&self, arrays: usize, shape: [u32; 3]) -> (DeconvolveArgs<T>, usize) {
        let elements = arrays * shape.iter().map(|&len| len as usize).product::<usize>();
        let args = DeconvolveArgs { shape: shape.map(Divisor::new), ..self.args };
        (args, elements.next_multiple_of(args.strip.value as usize))
    }

    /// How many arrays of modes the grids add to.
    fn output_arrays(&self) -> usize {
        outputs(&self.args) / self.args.array.modes_per_set as usize
    }

    /// Copies the modes out of the grids, and adds up their maps in order.
    fn crop(&self) -> Result<()> {
        let (args, threads) = self.over(self.output_arrays(), self.args.axes.map(|axis| axis.modes));
        // SAFETY: each thread has one of the call's modes, and any tables hold a correction for every frequency.
        unsafe { launch_each(self.stream, self.stream.kernel(kernels::deconvolve_crop())?, threads, &args) }
    }

    fn has_plain_modes(&self) -> bool {
        !self.args.array.modes.is_real() && self.args.array.weights.data.is_null()
    }
}

/// The lengths of the FFT's lines.
fn lengths(grid: &[usize], storage: Storage) -> Vec<usize> {
    if storage == Storage::Packed { storage.shape(grid) } else { grid.to_vec() }
}

/// The passes of the pruned FFT, from x on, if every axis fits shared memory.
fn pruned_stages(gpu: &Properties, lengths: &[usize], real_bytes: usize) -> Option<Vec<(usize, Stages)>> {
    let present = as_xyz(lengths, 1).into_iter().enumerate().filter(|&(_, len)| len > 1);
    present.map(|(axis, len)| Some((axis, Stages::new(gpu, len, real_bytes, axis == 0)?))).collect()
}

fn fused_packed_stages(gpu: &Properties, grid: &[usize], real_bytes: usize) -> Option<Vec<(usize, Stages)>> {
    pruned_stages(gpu, grid, real_bytes).filter(|stages| stages.len() > 1)
}

/// Whether a packed grid needs no pass that untangles its modes, if those are complex and have no weights.
pub fn fuses_packing(gpu: &Properties, request: &Request, grid: &[usize]) -> bool {
    fused_packed_stages(gpu, grid, request.precision.bytes()).is_some()
}

pub fn is_pruned(gpu: &Properties, request: &Request, grid: &[usize], storage: Storage) -> bool {
    pruned_stages(gpu, &lengths(grid, storage), request.precision.bytes()).is_some()
}

/// An upper bound on the tables. No pass has longer lines than shared memory holds.
pub fn bytes(gpu: &Properties, request: &Request, grid: &[usize]) -> usize {
    let real_bytes = request.precision.bytes();
    let corrections = request.modes.iter().map(|modes| (modes / 2 + 1) * real_bytes + 16).sum::<usize>() + 32;
    let lines = grid.iter().map(|&len| len.min(gpu.shared_bytes / (2 * real_bytes))).sum::<usize>();
    corrections + 8 * lines * (2 * real_bytes + 2)
}

/// The kernels that the spec's own route launches without weights. A spec with as many modes as cells is a gridder's
/// alone.
pub fn kernel_names<T: Real>(gpu: &Properties, spec: &Spec) -> Vec<String> {
    let storage = spec.storage();
    let passes = pruned_stages(gpu, &lengths(&spec.grid, storage), size_of::<T>());
    let is_pruned = passes.is_some();
    let is_slab = matches!(storage, Storage::Slab(_));
    let is_packed = storage == Storage::Packed;
    let is_ordered = is_pruned && spec.request.deterministic;
    let fuses = fuses_packing(gpu, &spec.request, &spec.grid);
    let has_plain_pass = |in_two: bool| {
        let is_large = |stages: &Stages| {
            takes_large_radices(gpu, spec) && stages.count() > 2 && stages.in_two().is_some()
        };
        passes.iter().flatten().any(|(axis, stages)| (!is_slab || *axis == 1) && is_large(stages) == in_two)
    };
    let wanted: [(bool, [String; 2]); 9] = [
        (has_plain_pass(false), [kernels::fft_to_modes::<T>().into(), kernels::fft_to_grid::<T>().into()]),
        (
            has_plain_pass(true),
            [kernels::fft_to_modes_in_two::<T>().into(), kernels::fft_to_grid_in_two::<T>().into()],
        ),
        (
            is_pruned && is_slab,
            [kernels::fft_to_real_modes::<T>().into(), kernels::fft_from_real_modes::<T>().into()],
        ),
        (is_ordered, [kernels::fft_from_fixed::<T>().into(), kernels::deconvolve_crop::<T>().into()]),
        (!is_pruned, [kernels::fft_factor_to_modes::<T>().into(), kernels::fft_factor_to_grid::<T>().into()]),
        (
            !is_pruned && !is_packed,
            [kernels::deconvolve_pad::<T>().into(), kernels::deconvolve_crop::<T>().into()],
        ),
        (!is_pruned && is_slab, [kernels::untangle_slab::<T>().into(), kernels::tangle_slab::<T>().into()]),
        (is_packed && fuses, [kernels::fft_from_packed::<T>().into(), kernels::fft_to_packed::<T>().into()]),
        (is_packed && !fuses, [kernels::untangle_modes::<T>().into(), kernels::tangle_modes::<T>().into()]),
    ];
    let has_fft = spec.request.modes != spec.grid;
    wanted.into_iter().filter(|(is_used, _)| has_fft && *is_used).flat_map(|(_, names)| names).collect()
}

/// Whether one kernel can transform a row, multiply it and transform it back, given a pruned FFT.
fn rows_convolve(spec: &Spec) -> bool {
    let along_x = spec.mode_axis(spec.grid.len() - 1);
    spec.grid.len() > 1 && 2 * along_x.modes <= along_x.grid
}

/// The kernel that a convolution with this spec launches along x, if it has one.
pub fn convolution_kernel<T: Real>(gpu: &Properties, spec: &Spec) -> Option<String> {
    let passes = pruned_stages(gpu, &spec.grid, size_of::<T>()).filter(|_| rows_convolve(spec))?;
    let is_in_two = takes_large_radices(gpu, spec) && passes[0].1.in_two().is_some();
    Some(if is_in_two { kernels::fft_convolve_in_two::<T>() } else { kernels::fft_convolve() }.into())
}

impl<T: Real> PaddedFft<T> {
    pub fn new(stream: &Stream, spec: &Spec, factors: Factors) -> Result<Self> {
        stream.preload(kernel_names::<T>(stream.properties(), spec))?;
        let mut fft = Self { stream: stream.clone(), spec: spec.clone(), factors, routes: Vec::new() };
        fft.routes.push((spec.storage(), Some(fft.route(spec.storage())?)));
        Ok(fft)
    }

    /// It shares what it can with the earlier ones.
    fn route(&self, storage: Storage) -> Result<Route<T>> {
        let Self { stream, spec, .. } = self;
        let earlier = || self.routes.iter().flat_map(|(_, route)| route);
        let padding = || {
            let found = earlier().find_map(|route| match route {
                Route::InPlace(_, padding, _) | Route::Factored(_, padding) => Some(padding.clone()),
                Route::Fused(_) => None,
            });
            found.map_or_else(|| Padding::new(stream, spec, self.factors), Ok)
        };
        let axes = (0..spec.grid.len()).map(|axis| spec.mode_axis(axis));
        match pruned_stages(stream.properties(), &lengths(&spec.grid, storage), size_of::<T>()) {
            None => {
                let lengths =
                    lengths(&spec.grid, if storage == Storage::Whole { storage } else { Storage::Packed });
                Ok(Route::Factored(Factored::new::<T>(stream, &lengths)?, padding()?))
            }
            Some(stages) if storage == Storage::Packed => {
                let pruned = Pruned::new::<T>(
                    stream,
                    spec,
                    &symmetric_bands(spec, &storage.shape(&spec.grid)),
                    Factors::Ones,
                    stages,
                )?;
                let fused =
                    fused_packed_stages(stream.properties(), &spec.grid, size_of::<T>()).map(|stages| {
                        Pruned::new::<T>(
                            stream,
                            spec,
                            &symmetric_bands(spec, &spec.grid),
                            self.factors,
                            stages,
                        )
                    });
                Ok(Route::InPlace(pruned, padding()?, fused.transpose()?))
            }
            Some(stages) => match earlier().find(|route| matches!(route, Route::Fused(_))) {
                Some(route) => Ok(route.clone()),
                None => Pruned::new::<T>(stream, spec, &Vec::from_iter(axes), self.factors, stages)
                    .map(Route::Fused),
            },
        }
    }

    fn arguments(
        &self,
        modes: Numbers<T>,
        batch: Batch<T>,
        grids: Source<Complex<T>>,
    ) -> Result<DeconvolveArgs<T>> {
        let spec = &self.spec;
        let sets = self.spec.request.sets;
        let modes_per_set = spec.request.modes_per_set();
        let cells_per_grid = batch.storage.cells(&spec.grid);
        let grid_count = grids.len() / cells_per_grid;
        let vector_of_modes = sets * modes_per_set;
        let maps = batch.weights.map_or(1, |weights| weights.len() / spec.request.map_len());
        assert!((batch.first + grid_count / sets).div_ceil(maps) * vector_of_modes <= modes.len());
        assert!(modes.is_real() || !matches!(batch.storage, Storage::Slab(_)));
        Ok(DeconvolveArgs {
            grids: grids.pairs().global()?,
            grid_count: grid_count as u64,
            cells_per_grid: cells_per_grid as u64,
            array: ModeArray {
                modes: numbers(modes)?.at(batch.first / maps * vector_of_modes),
                weights: multipliers(batch.weights)?,
                modes_per_set: modes_per_set as u64,
                sets: Divisor::new(sets as u32),
                maps: Divisor::new(maps as u32),
                first_map: (batch.first % maps) as u32,
                has_stacked_maps: spec.request.has_stacked_maps.into(),
            },
            axes: slowest_last(
                &Vec::from_iter((0..spec.grid.len()).map(|axis| spec.mode_axis(axis))),
                ModeAxis::ABSENT,
            ),
            corrections: [Global::NULL; 3],
            packed: 0,
            orders: [DigitReversal::NONE; 3],
            strip: Divisor::ONE,
            shape: [Divisor::ONE; 3],
        })
    }

    /// The FFT to the modes has the sign of type 1, and the FFT to the grids the other one.
    fn call(
        &self,
        modes: Numbers<T>,
        batch: Batch<T>,
        grids: Source<Complex<T>>,
        to_modes: bool,
    ) -> Result<Call<'_, T>> {
        let positive_exponent = (self.spec.request.sign == Sign::Positive) == to_modes;
        let args = self.arguments(modes, batch, grids)?;
        Ok(Call { stream: &self.stream, args, storage: batch.storage, positive_exponent })
    }
}

/// In an FFT of these lengths, the bins that the modes and their opposites come from.
fn symmetric_bands(spec: &Spec, lengths: &[usize]) -> Vec<ModeAxis> {
    let band = |(axis, len): (usize, usize)| match (spec.mode_axis(axis).highest(), len as u32) {
        (highest, len) if 2 * highest + 1 < len => ModeAxis::band(highest, highest, len),
        (_, len) => ModeAxis::whole(len),
    };
    lengths.iter().copied().enumerate().map(band).collect()
}

/// The axes as x, y and z, as in [`as_xyz`], except that a single axis is z.
fn slowest_last<A: Copy>(axes: &[A], absent: A) -> [A; 3] {
    if let [z] = *axes { [absent, absent, z] } else { as_xyz(axes, absent) }
}

/// The number of modes that the grids add to.
fn outputs<T>(args: &DeconvolveArgs<T>) -> usize {
    let ModeArray { sets, maps, first_map, modes_per_set, .. } = args.array;
    let sums = (u64::from(first_map) + args.grid_count / u64::from(sets.value)).div_ceil(maps.value.into());
    (sums * u64::from(sets.value) * modes_per_set) as usize
}

fn prepared<T>(routes: &[(Storage, Option<Route<T>>)], storage: Storage) -> &Route<T> {
    let route = routes.iter().find(|(served, _)| *served == storage).and_then(|(_, route)| route.as_ref());
    route.expect("a storage is prepared before it is used")
}

impl<T: Real> Fourier<T> for PaddedFft<T> {
    fn share(&self, queue: &Queue) -> Result<Box<dyn Fourier<T>>> {
        let stream = stream_of(queue);
        let spec = self.spec.clone();
        let routes = self.routes.clone();
        Ok(Box::new(Self { stream, spec, routes, factors: self.factors }))
    }

    fn prepare(&mut self, storage: Storage) -> Result<bool> {
        if let Some((_, route)) = self.routes.iter().find(|(served, _)| *served == storage) {
            return Ok(route.is_some());
        }
        // Tables cannot be made inside a graph.
        if self.stream.is_capturing()? {
            return Ok(false);
        }
        let route = match self.route(storage) {
            Err(Error::OutOfMemory { .. }) => None,
            outcome => Some(outcome?),
        };
        self.routes.push((storage, route));
        self.prepare(storage)
    }

    fn expect_weights(&self) -> Result<()> {
        match (prepared(&self.routes, self.spec.storage()), self.spec.storage()) {
            (Route::Fused(_), Storage::Whole) => self.stream.preload(vec![
                kernels::fft_to_weighted_modes::<T>().into(),
                kernels::fft_from_weighted_modes::<T>().into(),
            ]),
            _ => Ok(()),
        }
    }

    fn write_modes(&mut self, sums: Sums<T>, batch: Batch<T>, modes: NumbersMut<T>) -> Result<()> {
        let call = self.call(modes.as_numbers(), batch, sums.grids.as_source(), true)?;
        match prepared(&self.routes, batch.storage) {
            Route::Fused(pruned) => pruned.write_modes(&call, sums.pending),
            Route::InPlace(.., Some(fused)) if call.has_plain_modes() => {
                fused.write_modes(&call, sums.pending)
            }
            Route::InPlace(pruned, padding, _) => {
                pruned.transform_in_place(&call, sums.pending)?;
                padding.untangle_modes(&call, pruned.bands())
            }
            Route::Factored(fft, padding) => {
                sums.pending.map_or(Ok(()), FixedSums::convert)?;
                padding.write_modes(&call, fft)
            }
        }
    }

    fn write_grids(&mut self, modes: Numbers<T>, batch: Batch<T>, grids: Sink<Complex<T>>) -> Result<()> {
        let call = self.call(modes, batch, grids.as_source(), false)?;
        match prepared(&self.routes, batch.storage) {
            Route::Fused(pruned) => pruned.write_grids(&call, true),
            Route::InPlace(.., Some(fused)) if call.has_plain_modes() => fused.write_grids(&call, true),
            Route::InPlace(pruned, padding, _) => {
                padding.tangle_modes(&call, pruned.bands())?;
                pruned.write_grids(&call, false)
            }
            Route::Factored(fft, padding) => padding.write_grids(&call, fft),
        }
    }

    fn convolve(
        &mut self,
        (input, output): (Numbers<T>, NumbersMut<T>),
        spectrum: Source<T>,
        batch: Batch<T>,
        grids: Sink<Complex<T>>,
    ) -> Result<bool> {
        assert!(self.factors == Factors::Ones && spectrum.len() == self.spec.cells_in(batch.storage));
        match prepared(&self.routes, batch.storage) {
            Route::Fused(pruned) if rows_convolve(&self.spec) => {
                let input = self.call(input, batch, grids.as_source(), false)?;
                let output = self.call(output.as_numbers(), batch, grids.as_source(), true)?;
                pruned.convolve(&input, spectrum.global()?, &output).map(|()| true)
            }
            _ => Ok(false),
        }
    }
}
