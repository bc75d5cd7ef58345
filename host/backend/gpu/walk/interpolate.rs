//! Interpolates grids at sorted points.

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::tile::{Form, MAX_VECTORS, Verb, WARP};

use super::spread::Walk;
use crate::backend::gpu::cuda::{Kernel, Stream};
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, launch};
use crate::backend::gpu::sort::Layout;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Interpolation<T> {
    usual: Way<T>,
    /// With the fewest vectors that it pays for.
    batch: Option<(Walk<T>, usize)>,
}

#[derive(Clone, Copy)]
enum Way<T> {
    Walk(Walk<T>),
    Gather(Kernel<GriddingArgs<T>>),
}

fn batch_form(layout: &Layout, vectors_in_flight: usize) -> Option<Form> {
    (vectors_in_flight >= layout.method.walks_batches_from).then_some(layout.method.batch)
}

impl<T: Real> Interpolation<T> {
    pub fn kernel_names(layout: &Layout, vectors_in_flight: usize) -> impl Iterator<Item = String> {
        let walk = |form| kernels::walk::<T>(layout.tile, form, Verb::Interpolate);
        let usual =
            if layout.method.gather { kernels::gather(layout.tile) } else { walk(layout.method.form) };
        [usual].into_iter().chain(batch_form(layout, vectors_in_flight).map(walk)).map(String::from)
    }

    pub fn load(stream: &Stream, layout: &Layout, vectors_in_flight: usize) -> Result<Self> {
        let walk = |form| Walk::load(stream, layout, form, Verb::Interpolate);
        let usual = match layout.method.gather {
            true => Way::Gather(stream.kernel(kernels::gather(layout.tile))?),
            false => Way::Walk(walk(layout.method.form)?),
        };
        let batch = batch_form(layout, vectors_in_flight).map(walk).transpose()?;
        Ok(Self { usual, batch: batch.map(|walk| (walk, layout.method.walks_batches_from)) })
    }

    pub fn run(&self, stream: &Stream, args: &GriddingArgs<T>) -> Result<()> {
        let vectors = args.grids.vectors as usize;
        match (self.batch.filter(|(_, fewest)| vectors >= *fewest), self.usual) {
            (Some((walk, _)), _) | (None, Way::Walk(walk)) => walk.run(stream, args),
            (None, Way::Gather(kernel)) => {
                launch(stream, kernel, args.job_count as usize * vectors.div_ceil(MAX_VECTORS), WARP, 0, args)
            }
        }
    }
}
