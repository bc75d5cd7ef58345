//! Where a finished plane's sums go: the grid, a heavy tile in `f64`, or a fixed-point grid.

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::sort::Job;
use rustnufft_shared::float::Float;

use crate::fixed_point;
use crate::intrinsics::{atomic, global};
use crate::lanes::thread_in_launch;
use crate::pencil::Pencil;

kernels! {
    "merge_heavy_tiles"(GriddingArgs<f32>) => merge_heavy_tiles, BLOCK, 1;
}

/// One cell, addressed both ways.
pub struct Destination {
    pub vector: u32,
    /// Among all the grids.
    pub cell: usize,
    /// Along x, y and z.
    pub in_tile: [u32; 3],
}

/// Adds each of `sums` that is not zero to its destination.
#[inline(always)]
pub fn deposit<T: Float, const D: usize>(
    pencil: &Pencil<T, D>,
    sums: &[[T; 2]],
    destination: impl Fn(usize) -> Destination,
) {
    let args = pencil.args;
    let is_zero = |sum: &[T; 2]| (sum[0] == T::ZERO) & (sum[1] == T::ZERO);
    if !args.fixed.high.is_null() {
        for (row, sum) in sums.iter().enumerate() {
            if !is_zero(sum) {
                let Destination { vector, cell, .. } = destination(row);
                fixed_point::add::<T>(&args.fixed, vector, cell, 0, sum[0]);
                fixed_point::add::<T>(&args.fixed, vector, cell, 1, sum[1]);
            }
        }
    } else if !T::IS_DOUBLE && pencil.job.heavy_tile != Job::LIGHT {
        let size = &args.heavy.size;
        for (row, sum) in sums.iter().enumerate() {
            if !is_zero(sum) {
                let Destination { vector, in_tile: [x, y, z], .. } = destination(row);
                let tile = pencil.job.heavy_tile as usize * args.grids.vectors as usize + vector as usize;
                let cell = tile * (size[0] * size[1] * size[2]) as usize
                    + ((z * size[1] + y) * size[0] + x) as usize;
                atomic::add_pair(args.heavy.sums.at(cell), [sum[0].widen(), sum[1].widen()]);
            }
        }
    } else {
        for (row, sum) in sums.iter().enumerate() {
            if !is_zero(sum) {
                atomic::add_pair(args.grids.cells.at(destination(row).cell), *sum);
            }
        }
    }
}

#[inline(always)]
fn merge_heavy_tiles(args: &GriddingArgs<f32>) {
    let (heavy, index) = (&args.heavy, thread_in_launch());
    let cells = (heavy.size[0] * heavy.size[1] * heavy.size[2]) as usize;
    let (tile, vector) =
        (index / cells / args.grids.vectors as usize, index / cells % args.grids.vectors as usize);
    if tile >= heavy.count as usize {
        return;
    }
    let sum = global::load_constant(heavy.sums.at(index));
    if sum != [0.0; 2] {
        let pencil = Pencil::<f32, 3> { args, job: global::load_constant(heavy.jobs.at(tile)), pass: 0 };
        let (x, row) = ((index % cells) as u32 % heavy.size[0], (index % cells) as u32 / heavy.size[0]);
        let (y, z) = (row % heavy.size[1], row / heavy.size[1]);
        let plane = if heavy.step_x == 0 { pencil.plane_start(z) } else { 0 };
        let cell = pencil.grid_start(vector as u32) + plane + pencil.column(x + z * heavy.step_x, y) as usize;
        atomic::add_pair(args.grids.cells.at(cell), [sum[0] as f32, sum[1] as f32]);
    }
}
