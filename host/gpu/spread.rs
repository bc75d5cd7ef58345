//! Spreads sorted points onto cleared grids.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::{FixedPoint, GriddingArgs, ScaleArgs};
use rustnufft_shared::device::tile::{BATCH, FORM_NAMES, Tile, WARP};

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
    norms: Kernel,
    scales: Kernel,
    to_grid: Kernel,
}

impl Spreading {
    pub fn load<T: Real>(stream: &Stream, layout: &Layout, vectors_in_flight: usize) -> Result<Self> {
        // The batched form sums in another order, so a deterministic plan does without it.
        let batched = vectors_in_flight > 1 && layout.tile.dim < 3 && layout.fixed_words == 0;
        let load = |stem: &str| kernel_of::<T>(stream, stem);
        let fixed_point = || -> Result<_> {
            Ok(FixedPointKernels {
                norms: load("fixed_norms")?,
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

    pub fn run<T: Real>(
        &self,
        stream: &Stream,
        layout: &Layout,
        mut args: GriddingArgs<T>,
        scratch: Global<u8>,
    ) -> Result<()> {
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
        self.batch.as_ref().filter(|_| vectors > 1).unwrap_or(&self.single).run(stream, &args)?;
        self.merge_heavy_tiles.as_ref().map_or(Ok(()), |merge| launch_each(stream, merge, heavy_cells, &args))
    }

    fn run_in_fixed_point<T: Real>(
        &self,
        stream: &Stream,
        layout: &Layout,
        kernels: &FixedPointKernels,
        mut args: GriddingArgs<T>,
        scratch: Global<u64>,
    ) -> Result<()> {
        let (vectors, warps) = (args.grids.vectors as usize, layout.norm_warps());
        let cells = vectors * layout.cells_per_vector();
        let separate_words = 2 * cells * layout.separate_fixed_words();
        let root_scales = scratch.at(separate_words).cast::<f64>();
        let (high, low) =
            if T::IS_DOUBLE { (args.grids.cells.cast(), scratch) } else { (scratch, scratch.at(2 * cells)) };
        // Planes of real and of imaginary parts coalesce best, but in `f64` the grid's own layout rules.
        let (cell_stride, part_stride) = if T::IS_DOUBLE { (2, 1) } else { (1, cells as u64) };
        args.fixed = FixedPoint {
            high,
            low: if layout.fixed_words > 1 { low } else { Global::NULL },
            cell_stride,
            part_stride,
            root_scales,
        };
        let scale = ScaleArgs {
            values: args.values,
            partial_norms: root_scales.at(vectors),
            root_scales,
            weights: args.weights,
            points: args.points,
            point_count: args.point_count,
            dim: layout.binning.dim,
            warps: warps as u32,
        };
        launch(stream, &kernels.norms, vectors * warps, WARP, 0, &scale)?;
        launch(stream, &kernels.scales, vectors, WARP, 0, &scale)?;
        clear(stream, scratch, separate_words)?;
        if T::IS_DOUBLE {
            clear(stream, args.grids.cells, cells)?;
        }
        self.single.run(stream, &args)?;
        launch_each(stream, &kernels.to_grid, cells, &args)
    }
}
