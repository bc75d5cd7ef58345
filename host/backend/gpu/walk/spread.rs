//! Spreads sorted points onto cleared grids.

use rustnufft_shared::device::gridding::{CELLS_PER_BLOCK, FixedPoint, GriddingArgs, PART_RUN, ScaleArgs};
use rustnufft_shared::device::tile::{Form, Tile, Verb, WARP};
use rustnufft_shared::device::{BLOCK, Global};

use crate::backend::gpu::cuda::{Kernel, Stream};
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, clear, launch, launch_each};
use crate::backend::gpu::sort::{Layout, Summation};
use crate::error::Result;

/// A kernel that walks the pencils.
#[derive(Clone, Copy)]
pub struct Walk<T> {
    kernel: Kernel<GriddingArgs<T>>,
    tile: Tile,
    verb: Verb,
}

impl<T: Real> Walk<T> {
    pub fn load(stream: &Stream, layout: &Layout, form: Form, verb: Verb) -> Result<Self> {
        let Tile { real_bytes, dim, width, packed, .. } = layout.tile;
        let tile = Tile::new(real_bytes, dim, width, form).packed_if(packed);
        Ok(Self { kernel: stream.kernel(kernels::walk(tile, form, verb))?, tile, verb })
    }

    /// # Safety
    /// `args` come from [`Pencils::arguments`](super::Pencils::arguments), for the layout that this was loaded for.
    /// To spread, their heavy tiles or fixed-point grids are set.
    pub unsafe fn run(&self, stream: &Stream, args: &GriddingArgs<T>) -> Result<()> {
        let tile = self.tile;
        let passes = (args.grids.vectors as usize).div_ceil(tile.vectors())
            * if tile.tensor { 1 } else { tile.slices };
        let blocks = args.job_count as usize * passes;
        // SAFETY: each block has one of the jobs and some of the vectors that `args` count.
        unsafe { launch(stream, self.kernel, blocks, tile.threads(), tile.shared_bytes(self.verb), args) }
    }
}

#[derive(Clone, Copy)]
pub struct Spreading<T> {
    single: Walk<T>,
    batch: Option<Walk<T>>,
    accumulation: Accumulation<T>,
}

/// The kernels that run before and after the walk, for each [`Summation`].
#[derive(Clone, Copy)]
enum Accumulation<T> {
    Floats { merge_heavy_tiles: Option<Kernel<GriddingArgs<T>>> },
    FixedPoint(FixedPointKernels<T>),
}

#[derive(Clone, Copy)]
struct FixedPointKernels<T> {
    words: usize,
    prepare: Kernel<ScaleArgs<T>>,
    scales: Kernel<ScaleArgs<T>>,
    to_grid: Kernel<GriddingArgs<T>>,
}

/// Sums that are still in fixed point, in their gridder's scratch.
pub struct FixedSums<'a, T> {
    stream: &'a Stream,
    to_grid: Kernel<GriddingArgs<T>>,
    args: Box<GriddingArgs<T>>,
}

impl<T> FixedSums<'_, T> {
    pub fn fixed(self) -> FixedPoint<T> {
        self.args.fixed
    }

    /// Converts the sums to floating point, in the grids.
    pub fn convert(self) -> Result<()> {
        let grids = &self.args.grids;
        let blocks = grids.vectors as usize * (grids.cells_per_vector as usize).div_ceil(CELLS_PER_BLOCK);
        // SAFETY: the blocks cover the cells that the walk has summed, and the `Sums` that held this borrow both the
        // gridder's scratch and the grids.
        unsafe { launch(self.stream, self.to_grid, blocks, BLOCK, 0, &self.args) }
    }
}

fn batch_form(layout: &Layout, vectors_in_flight: usize) -> Option<Form> {
    (vectors_in_flight > 1 && layout.tile.dim < 3).then_some(Form::Batch)
}

impl<T: Real> Spreading<T> {
    /// The names of the walks that spreading needs, which take the driver long to compile.
    pub fn kernel_names(layout: &Layout, vectors_in_flight: usize) -> impl Iterator<Item = String> {
        let forms = [layout.method.form].into_iter().chain(batch_form(layout, vectors_in_flight));
        forms.map(|form| kernels::walk::<T>(layout.tile, form, Verb::Spread).into())
    }

    pub fn load(stream: &Stream, layout: &Layout, vectors_in_flight: usize) -> Result<Self> {
        let accumulation = match layout.summation {
            Summation::Floats { .. } => {
                let merge =
                    (layout.max_heavy_tiles() > 0).then(|| stream.kernel(kernels::merge_heavy_tiles()));
                Accumulation::Floats { merge_heavy_tiles: merge.transpose()? }
            }
            Summation::FixedPoint { words } => Accumulation::FixedPoint(FixedPointKernels {
                words,
                prepare: stream.kernel(kernels::fixed_prepare())?,
                scales: stream.kernel(kernels::fixed_scales())?,
                to_grid: stream.kernel(kernels::fixed_to_grid())?,
            }),
        };
        let walk = |form| Walk::load(stream, layout, form, Verb::Spread);
        let batch = batch_form(layout, vectors_in_flight).map(walk).transpose()?;
        Ok(Self { single: walk(layout.method.form)?, batch, accumulation })
    }

    /// Spreads the values. The sums end up in the grids, unless they are returned in fixed point.
    ///
    /// # Safety
    /// `args` come from [`Pencils::arguments`](super::Pencils::arguments), for the layout that this was loaded for.
    /// The scratch has the layout's size for the vectors in flight.
    pub unsafe fn run<'a>(
        &self,
        stream: &'a Stream,
        layout: &Layout,
        mut args: GriddingArgs<T>,
        scratch: Global<u8>,
    ) -> Result<Option<FixedSums<'a, T>>> {
        let vectors = args.grids.vectors as usize;
        let walk = self.batch.as_ref().filter(|_| vectors > 1).unwrap_or(&self.single);
        // SAFETY: the scratch has room for the heavy tiles or the fixed-point grids of these vectors, and `args` hold
        // as many grids.
        unsafe {
            match &self.accumulation {
                Accumulation::Floats { merge_heavy_tiles } => {
                    let heavy_cells =
                        args.heavy.count as usize * vectors * layout.heavy_tile().iter().product::<usize>();
                    args.heavy.sums = scratch.cast();
                    if heavy_cells > 0 {
                        clear(stream, args.heavy.sums, heavy_cells)?;
                    }
                    clear(stream, args.grids.cells, vectors * layout.cells_per_vector())?;
                    walk.run(stream, &args)?;
                    merge_heavy_tiles
                        .map_or(Ok(()), |merge| launch_each(stream, merge, heavy_cells, &args))?;
                    Ok(None)
                }
                Accumulation::FixedPoint(kernels) => {
                    args.fixed = kernels.prepare(stream, layout, &args, scratch.cast())?;
                    walk.run(stream, &args)?;
                    Ok(Some(FixedSums { stream, to_grid: kernels.to_grid, args: Box::new(args) }))
                }
            }
        }
    }
}

impl<T: Real> FixedPointKernels<T> {
    /// Clears the fixed-point grids, and finds their scales.
    ///
    /// # Safety
    /// The arguments and the scratch fit the layout, as [`Spreading::run`] requires.
    unsafe fn prepare(
        &self,
        stream: &Stream,
        layout: &Layout,
        args: &GriddingArgs<T>,
        scratch: Global<u64>,
    ) -> Result<FixedPoint<T>> {
        let vectors = args.grids.vectors as usize;
        let norm_blocks = layout.norm_blocks();
        let cells =
            (vectors * layout.cells_per_vector()).next_multiple_of(if T::IS_DOUBLE { 1 } else { PART_RUN });
        let root_scales = scratch.at(2 * cells * layout.words_beside_grid(self.words));
        let (high, low) =
            if T::IS_DOUBLE { (args.grids.cells.cast(), scratch) } else { (scratch, scratch.at(2 * cells)) };
        let fixed = FixedPoint {
            high,
            low: if self.words > 1 { low } else { Global::NULL },
            cells: cells as u64,
            root_scales: root_scales.cast(),
        };
        let scale = ScaleArgs {
            values: args.values,
            partial_norms: root_scales.at(2 * vectors).cast(),
            fixed,
            weights: args.weights,
            points: args.points,
            point_count: args.point_count,
            dim: layout.binning.dim,
            vectors: args.grids.vectors,
            blocks_per_vector: norm_blocks as u32,
        };
        let shared_bytes = BLOCK / WARP * size_of::<f64>();
        let blocks = vectors * norm_blocks + cells.div_ceil(CELLS_PER_BLOCK);
        // SAFETY: the layout counts the words, the scales and the partial norms in the scratch's size, in this order.
        unsafe {
            launch(stream, self.prepare, blocks, BLOCK, shared_bytes, &scale)?;
            if norm_blocks > 1 {
                launch(stream, self.scales, vectors, BLOCK, shared_bytes, &scale)?;
            }
        }
        Ok(fixed)
    }
}
