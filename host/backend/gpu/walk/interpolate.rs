//! Interpolates grids at sorted points.

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::tile::{Verb, WARP};

use super::spread::Walk;
use crate::backend::gpu::cuda::{Kernel, Stream};
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, launch};
use crate::backend::gpu::sort::Layout;
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum Interpolation<T> {
    Walk(Walk<T>),
    Gather(Kernel<GriddingArgs<T>>),
}

impl<T: Real> Interpolation<T> {
    pub fn kernel_name(layout: &Layout) -> String {
        match layout.method.gather {
            true => kernels::gather::<T>(layout.tile).into(),
            false => kernels::walk::<T>(layout.tile, layout.method.form, Verb::Interpolate).into(),
        }
    }

    pub fn load(stream: &Stream, layout: &Layout) -> Result<Self> {
        match layout.method.gather {
            true => stream.kernel(kernels::gather(layout.tile)).map(Self::Gather),
            false => Walk::load(stream, layout, layout.method.form, Verb::Interpolate).map(Self::Walk),
        }
    }

    /// # Safety
    /// `args` come from [`Pencils::arguments`](super::Pencils::arguments), for the layout that this was loaded for.
    pub unsafe fn run(&self, stream: &Stream, args: &GriddingArgs<T>) -> Result<()> {
        // SAFETY: each block has one of the jobs and some of the vectors that `args` count.
        unsafe {
            match self {
                Self::Walk(walk) => walk.run(stream, args),
                Self::Gather(kernel) => {
                    let passes = args.grids.vectors.div_ceil(args.gathered_vectors) as usize;
                    launch(stream, *kernel, args.job_count as usize * passes, WARP, 0, args)
                }
            }
        }
    }
}
