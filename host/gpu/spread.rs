//! Spreads sorted points onto cleared grids.

use rustnufft_shared::device::gridding::{CELLS_PER_BLOCK, FixedPoint, GriddingArgs, PART_RUN, ScaleArgs};
use rustnufft_shared::device::tile::{BATCH, FORM_NAMES, Tile, WARP};
use rustnufft_shared::device::{BLOCK, Global};

use super::launch::{Real, clear, kernel_of, launch, launch_each};
use super::layout::Layout;
use crate::cuda::{Kernel, Stream};
use crate::error::Result;

/// A kernel that walks the pencils.
pub struct Walk {
    kernel: Kernel,
    tile: Tile,
    spread: bool,
}

impl Walk {
    pub fn load<T: Real>(stream: &Stream, layout: &Layout, form: usize, spread: bool) -> Result<Self> {
        let Tile { real_bytes, dim, width, .. } = layout.tile;
        let verb = if spread { "spread" } else { "interpolate" };
        let kernel = stream.kernel(&format!("{verb}_{}_{dim}d_{}_w{width}", T::NAME, FORM_NAMES[form]))?;
        Ok(Self { kernel, tile: Tile::new(real_bytes, dim, width, form), spread })
    }

    pub fn run<T>(&self, stream: &Stream, args: &GriddingArgs<T>) -> Result<()> {
        let tile = self.tile;
        let passes = (args.grids.vectors as usize).div_ceil(tile.vectors())
            * if tile.tensor { 1 } else { tile.slices };
        launch(
            stream,
            &self.kernel,
            args.job_count as usize * passes,
            tile.threads(),
            tile.shared_bytes(self.spread),
            args,
        )
    }
}

pub struct Spreading {
    single: Walk,
    batch: Option<Walk>,
    merge_heavy_tiles: Option<Kernel>,
    fixed_point: Option<FixedPointKernels>,
}

struct FixedPointKernels {
    prepare: Kernel,
    scales: Kernel,
    to_grid: Kernel,
}

impl Spreading {
    pub fn load<T: Real>(stream: &Stream, layout: &Layout, vectors_in_flight: usize) -> Result<Self> {
        let batched = vectors_in_flight > 1 && layout.tile.dim < 3;
        let load = |stem: &str| kernel_of::<T>(stream, stem);
        let fixed_point = || -> Result<_> {
            Ok(FixedPointKernels {
                prepare: load("fixed_prepare")?,
                scales: load("fixed_scales")?,
                to_grid: load("fixed_to_grid")?,
            })
        };
        Ok(Self {
            single: Walk::load::<T>(stream, layout, layout.method.form, true)?,
            batch: batched.then(|| Walk::load::<T>(stream, layout, BATCH, true)).transpose()?,
            merge_heavy_tiles: (layout.max_heavy_tiles() > 0)
                .then(|| stream.kernel("merge_heavy_tiles"))
                .transpose()?,
            fixed_point: (layout.fixed_words > 0).then(fixed_point).transpose()?,
        })
    }

    /// A deterministic plan leaves its sums in the fixed-point grids that this returns.
    pub fn run<T: Real>(
        &self,
        stream: &Stream,
        layout: &Layout,
        mut args: GriddingArgs<T>,
        scratch: Global<u8>,
    ) -> Result<FixedPoint<T>> {
        let vectors = args.grids.vectors as usize;
        if let Some(kernels) = &self.fixed_point {
            return self.run_in_fixed_point(stream, layout, kernels, args, scratch.cast());
        }
        let heavy_cells = args.heavy.count as usize * vectors * layout.heavy_tile().iter().product::<usize>();
        args.heavy.sums = scratch.cast();
        if heavy_cells > 0 {
            clear(stream, args.heavy.sums, heavy_cells)?;
        }
        clear(stream, args.grids.cells, vectors * layout.cells_per_vector())?;
        self.walk(stream, &args)?;
        if let Some(merge) = &self.merge_heavy_tiles {
            launch_each(stream, merge, heavy_cells, &args)?;
        }
        Ok(FixedPoint::UNUSED)
    }

    /// Moves the sums to the grids, if they are in fixed point.
    pub fn convert<T>(&self, stream: &Stream, args: &GriddingArgs<T>) -> Result<()> {
        let Some(kernels) = &self.fixed_point else { return Ok(()) };
        let blocks =
            args.grids.vectors as usize * (args.grids.cells_per_vector as usize).div_ceil(CELLS_PER_BLOCK);
        launch(stream, &kernels.to_grid, blocks, BLOCK, 0, args)
    }

    fn run_in_fixed_point<T: Real>(
        &self,
        stream: &Stream,
        layout: &Layout,
        kernels: &FixedPointKernels,
        mut args: GriddingArgs<T>,
        scratch: Global<u64>,
    ) -> Result<FixedPoint<T>> {
        let (vectors, norm_blocks) = (args.grids.vectors as usize, layout.norm_blocks());
        let cells =
            (vectors * layout.cells_per_vector()).next_multiple_of(if T::IS_DOUBLE { 1 } else { PART_RUN });
        let root_scales = scratch.at(2 * cells * layout.separate_fixed_words());
        let (high, low) =
            if T::IS_DOUBLE { (args.grids.cells.cast(), scratch) } else { (scratch, scratch.at(2 * cells)) };
        args.fixed = FixedPoint {
            high,
            low: if layout.fixed_words > 1 { low } else { Global::NULL },
            cells: cells as u64,
            root_scales: root_scales.cast(),
        };
        let scale = ScaleArgs {
            values: args.values,
            partial_norms: root_scales.at(2 * vectors).cast(),
            fixed: args.fixed,
            weights: args.weights,
            points: args.points,
            point_count: args.point_count,
            dim: layout.binning.dim,
            vectors: args.grids.vectors,
            blocks_per_vector: norm_blocks as u32,
        };
        let shared_bytes = BLOCK / WARP * size_of::<f64>();
        let blocks = vectors * norm_blocks + cells.div_ceil(CELLS_PER_BLOCK);
        launch(stream, &kernels.prepare, blocks, BLOCK, shared_bytes, &scale)?;
        if norm_blocks > 1 {
            launch(stream, &kernels.scales, vectors, BLOCK, shared_bytes, &scale)?;
        }
        self.walk(stream, &args).map(|()| args.fixed)
    }

    fn walk<T>(&self, stream: &Stream, args: &GriddingArgs<T>) -> Result<()> {
        self.batch.as_ref().filter(|_| args.grids.vectors > 1).unwrap_or(&self.single).run(stream, args)
    }
}
