//! The GPU's gridder: it keeps the sorted points, and launches the kernels that spread their values onto periodic grids
//! and interpolate them back.

mod differentiate;
mod interpolate;
mod spread;

use std::sync::{Arc, OnceLock};

use num_complex::Complex;
use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::{FixedPoint, GriddingArgs, Grids, HeavyTiles};
use rustnufft_shared::device::sort::{Job, OrderArgs, PermuteArgs, SampleArgs, point_bytes};
use rustnufft_shared::index::SAMPLED_POINTS;
use rustnufft_shared::kernel::Polynomials;

use self::interpolate::Interpolation;
pub use self::spread::FixedSums;
use self::spread::Spreading;
use super::cuda::{Memory, Properties, Stream};
use super::launch::{Real, launch_each, multipliers, numbers};
use super::sort::{self, Counts, Layout, Targets};
use super::{fourier, kernels, stream_of};
use crate::backend::{
    Array, Coordinates, Gridder, Numbers, NumbersMut, OwnedNumbers, Queue, Sink, Source, Sums,
};
use crate::error::Result;
use crate::limits;
use crate::spec::{Spec, Storage};

/// Points sorted into the pencils of grids whose every axis is at least as long as the kernel is wide.
pub struct Pencils<T> {
    stream: Stream,
    walks: Walks<T>,
    packed: OnceLock<Walks<T>>,
    counts: Counts,
    points: Arc<Memory<u8>>,
    jobs: Arc<Memory<u8>>,
    scratch: Arc<Memory<u8>>,
}

/// The layout and the kernels, which follow from the spec alone.
#[derive(Clone, Copy)]
struct Walks<T> {
    layout: Layout,
    vectors_in_flight: usize,
    polynomials: Polynomials<T>,
    spreading: Spreading<T>,
    interpolation: Interpolation<T>,
}

impl<T: Real> Walks<T> {
    fn load(stream: &Stream, spec: &Spec) -> Result<Self> {
        let layout = layout(stream, spec)?;
        stream.preload(kernel_names::<T>(stream.properties(), spec, &layout))?;
        Self::of_layout(stream, layout, spec.footprint.vectors_in_flight, spec.kernel.polynomials.narrow())
    }

    fn of_layout(
        stream: &Stream,
        layout: Layout,
        vectors_in_flight: usize,
        polynomials: Polynomials<T>,
    ) -> Result<Self> {
        let spreading = Spreading::load(stream, &layout, vectors_in_flight)?;
        let interpolation = Interpolation::load(stream, &layout)?;
        Ok(Self { layout, vectors_in_flight, polynomials, spreading, interpolation })
    }
}

impl<T: Real> Pencils<T> {
    pub fn new(stream: &Stream, spec: &Spec, points: &Coordinates) -> Result<Self> {
        Self::sorted(stream, spec, points, [None; 3])
    }

    /// Sorts new points. It takes over the memory of the old points, jobs and scratch where that is of a fitting size.
    fn sorted(
        stream: &Stream,
        spec: &Spec,
        given: &Coordinates,
        old: [Option<&Arc<Memory<u8>>>; 3],
    ) -> Result<Self> {
        let walks = Walks::load(stream, spec)?;
        let layout = &walks.layout;
        let room = |old: Option<&Arc<Memory<u8>>>, needed| match old {
            Some(old) if serves(old, needed, spec) => Ok(old.clone()),
            _ => stream.alloc(needed).map(Arc::new),
        };
        let points = room(old[0], layout.point_bytes())?;
        let jobs = room(old[1], layout.job_bytes())?;
        let scratch = room(old[2], layout.scratch_bytes(walks.vectors_in_flight))?;
        let targets = Targets { points: points.global(), jobs: jobs.global().cast(), scratch: &scratch };
        assert!(given.count() == layout.points);
        // SAFETY: each target has at least the size that the layout gives for it.
        let counts = unsafe { sort::sort::<T>(stream, spec, layout, given, &targets) }?;
        Ok(Self { stream: stream.clone(), walks, packed: OnceLock::new(), counts, points, jobs, scratch })
    }

    /// The kernels for this storage. A plan for complex values loads the packed kernels only when it gets real values.
    fn walks(&self, storage: Storage) -> Result<&Walks<T>> {
        let Walks { layout, vectors_in_flight, polynomials, .. } = &self.walks;
        if layout.tile.packed == (storage == Storage::Packed) {
            return Ok(&self.walks);
        }
        assert!(!layout.tile.packed);
        if let Some(packed) = self.packed.get() {
            return Ok(packed);
        }
        let packed =
            Walks::of_layout(&self.stream, layout.for_call(storage), *vectors_in_flight, *polynomials)?;
        Ok(self.packed.get_or_init(|| packed))
    }

    fn arguments(
        &self,
        layout: &Layout,
        values: Numbers<T>,
        weights: Option<Numbers<T>>,
        grids: Source<Complex<T>>,
    ) -> Result<GriddingArgs<T>> {
        let jobs = self.jobs.global().cast::<Job>();
        let vectors = grids.len() / layout.cells_per_vector();
        assert!(vectors <= self.walks.vectors_in_flight && values.len() == vectors * layout.points);
        assert!(values.is_real() || !layout.tile.packed);
        assert!(weights.is_none_or(|weights| weights.len() == layout.points));
        let (gathered_vectors, values_ahead) = layout.gathering(self.stream.properties());
        Ok(GriddingArgs {
            points: self.points.global(),
            jobs,
            weights: multipliers(weights)?,
            values: numbers(values)?,
            point_count: layout.points as u32,
            gathered_vectors: gathered_vectors as u32,
            values_ahead: values_ahead as u32,
            job_count: self.counts.jobs as u32,
            grids: Grids {
                cells: grids.pairs().global()?,
                size: layout.stored_grid().map(|len| len as u32),
                vectors: vectors as u32,
                packed: layout.tile.packed.into(),
                cells_per_set: layout.cells_per_set() as u64,
                cells_per_vector: layout.cells_per_vector() as u64,
            },
            heavy: HeavyTiles {
                sums: Global::NULL,
                jobs: jobs.at(layout.max_jobs()),
                size: layout.heavy_tile().map(|len| len as u32),
                count: self.counts.heavy_tiles as u32,
                step_x: if layout.tile.dim == 1 { layout.binning.bin[0].value } else { 0 },
            },
            fixed: FixedPoint::UNUSED,
            polynomials: self.walks.polynomials,
        })
    }

    fn permuted<E>(&self, weights: Numbers<T>) -> Result<Array<E>> {
        let layout = &self.walks.layout;
        assert!(weights.len() == layout.points && size_of::<E>() == weights.parts() * size_of::<T>());
        let sorted = self.stream.alloc::<E>(layout.points)?;
        let args = PermuteArgs {
            points: self.points.global(),
            source: multipliers(Some(weights))?,
            target: sorted.global().cast(),
            point_count: layout.points as u32,
            dim: layout.tile.dim as u32,
        };
        // SAFETY: the source, as asserted, and the target have a weight for each of the sorted points.
        unsafe {
            launch_each(&self.stream, self.stream.kernel(kernels::weights_permute())?, layout.points, &args)
        }?;
        Ok(Array::Gpu(sorted))
    }

    /// See [`OrderArgs`].
    ///
    /// # Safety
    /// `order` is null, or has a place for each point.
    unsafe fn exchange_order(&self, order: Global<u32>) -> Result<()> {
        let Layout { points, tile, .. } = self.walks.layout;
        let point_bytes = point_bytes(tile.real_bytes, tile.dim) as u32;
        let args = OrderArgs { points: self.points.global(), order, point_count: points as u32, point_bytes };
        // SAFETY: each thread has one of the sorted points, and its place in `order`.
        unsafe { launch_each(&self.stream, self.stream.kernel(kernels::sort_order())?, points, &args) }
    }
}

impl<T: Real> Gridder<T> for Pencils<T> {
    fn share(&self, queue: &Queue) -> Result<Box<dyn Gridder<T>>> {
        let stream = stream_of(queue);
        let points = self.points.clone();
        let jobs = self.jobs.clone();
        let scratch = Arc::new(stream.alloc(self.scratch.len())?);
        Ok(Box::new(Self {
            stream,
            walks: self.walks,
            packed: self.packed.clone(),
            counts: self.counts,
            points,
            jobs,
            scratch,
        }))
    }

    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        // A handle that has let go of the points may still have work on them queued, and a graph keeps them.
        let [own_points, own_jobs] =
            [&self.points, &self.jobs].map(|old| Some(old).filter(|old| !old.has_other_readers()));
        *self = Self::sorted(&self.stream, spec, points, [own_points, own_jobs, Some(&self.scratch)])?;
        Ok(())
    }

    fn sort_weights(&self, weights: Numbers<T>) -> Result<OwnedNumbers<T>> {
        match weights {
            Numbers::Real(_) => self.permuted(weights).map(OwnedNumbers::Real),
            Numbers::Complex(_) => self.permuted(weights).map(OwnedNumbers::Complex),
        }
    }

    fn spread<'a>(
        &'a mut self,
        values: Numbers<T>,
        weights: Option<Numbers<T>>,
        (grids, storage): (Sink<'a, Complex<T>>, Storage),
    ) -> Result<Sums<'a, T>> {
        let Walks { layout, spreading, .. } = self.walks(storage)?;
        let args = self.arguments(layout, values, weights, grids.as_source())?;
        // SAFETY: the arguments are for the layout of these kernels, which the scratch was sized for.
        Ok(Sums {
            grids,
            pending: unsafe { spreading.run(&self.stream, layout, args, self.scratch.global()) }?,
        })
    }

    fn interpolate(
        &self,
        (grids, storage): (Source<Complex<T>>, Storage),
        weights: Option<Numbers<T>>,
        values: NumbersMut<T>,
    ) -> Result<()> {
        let Walks { layout, interpolation, .. } = self.walks(storage)?;
        // SAFETY: the arguments are for the layout of this kernel.
        unsafe {
            interpolation.run(&self.stream, &self.arguments(layout, values.as_numbers(), weights, grids)?)
        }
    }

    fn can_differentiate(&self) -> bool {
        differentiate::has_kernel(&self.walks.layout)
    }

    fn differentiate(
        &self,
        (grids, derivatives): (Source<Complex<T>>, &Polynomials<f64>),
        weights: Option<Numbers<T>>,
        values: Source<Complex<T>>,
        gradients: Sink<T>,
    ) -> Result<()> {
        let layout = &self.walks.layout;
        assert!(gradients.len() == values.len() * layout.tile.dim);
        let args = self.arguments(layout, values.into(), weights, grids)?;
        // SAFETY: the arguments are for this layout, and the length of the gradients was asserted above.
        unsafe { differentiate::run(&self.stream, layout, (args, derivatives), gradients.global()?) }
    }

    fn sample_offsets(&self) -> Result<Array<f64>> {
        let Layout { points, tile, .. } = self.walks.layout;
        let offsets = self.stream.alloc(points.min(SAMPLED_POINTS) * tile.dim)?;
        let args = SampleArgs {
            points: self.points.global(),
            offsets: offsets.global(),
            point_count: points as u32,
            dim: tile.dim as u32,
        };
        // SAFETY: `offsets` has room for each axis of each point that the kernel samples.
        unsafe {
            launch_each(&self.stream, self.stream.kernel(kernels::sort_sample::<T>())?, SAMPLED_POINTS, &args)
        }?;
        Ok(Array::Gpu(offsets))
    }

    fn order(&self) -> Result<Array<u32>> {
        let order = self.stream.alloc(self.walks.layout.points)?;
        // SAFETY: `order` has a place for each point.
        unsafe { self.exchange_order(order.global()) }.map(|()| Array::Gpu(order))
    }

    fn renumber(&mut self) -> Result<()> {
        assert!(Arc::strong_count(&self.points) == 1);
        // SAFETY: `exchange_order` accepts a null order.
        unsafe { self.exchange_order(Global::NULL) }
    }
}

/// The kernels that a transform with this spec usually launches.
pub fn kernel_names<T: Real>(gpu: &Properties, spec: &Spec, layout: &Layout) -> Vec<String> {
    let mut names = fourier::kernel_names::<T>(gpu, spec);
    names.extend(Spreading::<T>::kernel_names(layout, spec.footprint.vectors_in_flight));
    names.push(Interpolation::<T>::kernel_name(layout));
    names.extend(sort::kernel_names::<T>(layout));
    names
}

pub fn layout(stream: &Stream, spec: &Spec) -> Result<Layout> {
    let layout = Layout::new(stream.properties(), &spec.request, &spec.grid, spec.kernel.width);
    limits::check(
        "the number of bins that the points are sorted into",
        layout.bins(),
        u32::MAX as usize - 1,
    )?;
    limits::check(
        "the number of cells in one plane of the fine grid",
        layout.grid[0] * layout.grid[1],
        u32::MAX as usize,
    )?;
    Ok(layout)
}

/// Whether old memory may be kept: it must suffice, and not be so large as to waste much or to break a limit.
fn serves(memory: &Memory<u8>, needed: usize, spec: &Spec) -> bool {
    let slack = if spec.request.memory_limit == usize::MAX { needed / 8 } else { 0 };
    (needed..=needed + slack).contains(&memory.len())
}
