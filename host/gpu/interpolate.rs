//! Interpolates grids at sorted points.

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::tile::{MAX_VECTORS, WARP};

use super::launch::{Real, launch};
use super::layout::Layout;
use super::spread::Walk;
use crate::cuda::{Kernel, Stream};
use crate::error::Result;

pub enum Interpolation {
    Walk(Walk),
    Gather(Kernel),
}

impl Interpolation {
    pub fn load<T: Real>(stream: &Stream, layout: &Layout) -> Result<Self> {
        if layout.method.gather {
            stream
                .kernel(&format!("gather_{}_{}d_w{}", T::NAME, layout.tile.dim, layout.tile.width))
                .map(Self::Gather)
        } else {
            Walk::load::<T>(stream, layout, layout.method.form, false).map(Self::Walk)
        }
    }

    pub fn run<T>(&self, stream: &Stream, args: &GriddingArgs<T>) -> Result<()> {
        match self {
            Self::Walk(walk) => walk.run(stream, args),
            Self::Gather(kernel) => {
                let passes = (args.grids.vectors as usize).div_ceil(MAX_VECTORS);
                launch(stream, kernel, args.job_count as usize * passes, WARP, 0, args)
            }
        }
    }
}
