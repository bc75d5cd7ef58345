//! Interpolates the derivatives of grids: by gathering in 2D, and by the split walk in 3D.

use std::f64::consts::TAU;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::{DerivativeArgs, GriddingArgs};
use rustnufft_shared::device::tile::{MAX_VECTORS, Verb, WARP};
use rustnufft_shared::kernel::Polynomials;

use crate::backend::gpu::cuda::Stream;
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, launch};
use crate::backend::gpu::sort::Layout;
use crate::error::Result;

pub fn has_kernel(layout: &Layout) -> bool {
    layout.tile.dim == 2 || layout.tile.split && !layout.method.gather
}

/// # Safety
/// The arguments come from [`Pencils::arguments`](super::Pencils::arguments) for this layout, and `gradients` has room
/// for each axis of each of their values.
pub unsafe fn run<T: Real>(
    stream: &Stream,
    layout: &Layout,
    (gridding, derivatives): (GriddingArgs<T>, &Polynomials<f64>),
    gradients: Global<T>,
) -> Result<()> {
    let tile = layout.tile;
    let vectors = gridding.grids.vectors as usize;
    let (passes, shared_bytes) = match tile.dim {
        2 => (vectors.div_ceil(MAX_VECTORS), 0),
        _ => (vectors, tile.shared_bytes(Verb::Differentiate)),
    };
    let kernel = stream.kernel(kernels::gradient(tile, layout.method.form))?;
    let blocks = gridding.job_count as usize * passes;
    let cells_per_radian = layout.grid.map(|cells| T::narrow(cells as f64 / TAU));
    let args = DerivativeArgs { gridding, derivatives: derivatives.narrow(), gradients, cells_per_radian };
    // SAFETY: each block has one of the jobs and some of the vectors that `args` count.
    unsafe { launch(stream, kernel, blocks, WARP, shared_bytes, &args) }
}
