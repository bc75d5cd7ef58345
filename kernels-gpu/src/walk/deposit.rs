//! Where spreading adds a finished plane of its window.
//!
//! Most sums go to the grid by a floating-point atomic. There are three exceptions:
//!
//! - A deterministic plan adds to a grid of integers: see [`fixed_point`].
//! - A crowded job in `f32` adds to a *heavy tile*, a copy of its part of the grid in `f64`, since a long sum in `f32`
//!   would lose digits. [`merge_heavy_tiles`] then adds the tiles to the grid.
//! - A sum that the atomic might flush to zero takes a slower way: see [`subnormal`].

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::sort::Job;
use rustnufft_shared::float::Float;

use crate::intrinsics::{atomic, global};
use crate::lanes::thread_in_launch;
use crate::subnormal;
use crate::walk::fixed_point;
use crate::walk::pencil::Pencil;

kernels! {
    "merge_heavy_tiles"(GriddingArgs<f32>) => merge_heavy_tiles, BLOCK, 1;
}

#[inline(always)]
pub fn is_zero<T: Float>(sum: [T; 2]) -> bool {
    (sum[0] == T::ZERO) & (sum[1] == T::ZERO)
}

/// Whether this job adds its sums straight to the grid. If not, or if a sum is nearly subnormal, [`set_aside`] adds it.
#[inline(always)]
pub fn goes_to_grid<T: Float, const D: usize, const PACKED: bool>(pencil: &Pencil<T, D, PACKED>) -> bool {
    !pencil.args.fixed.is_used() && (T::IS_DOUBLE || pencil.job.heavy_tile == Job::LIGHT)
}

/// Adds one part of a cell's sum (`part` is 0 for real, 1 for imaginary) to the fixed-point grid, to the heavy tile or,
/// if the sum is nearly subnormal, to the grid. The cell is (`x`, `y`, `z`) in the tile, and `cell` in `vector`'s grid.
#[inline(always)]
pub fn set_aside<T: Float, const D: usize, const PACKED: bool>(
    pencil: &Pencil<T, D, PACKED>,
    vector: u32,
    cell: usize,
    [x, y, z]: [u32; 3],
    part: u32,
    sum: T,
) {
    let args = pencil.args;
    if T::IS_DOUBLE || args.fixed.is_used() {
        fixed_point::add(&args.fixed, pencil.grid_start(vector) + cell, part as usize, sum);
    } else if pencil.job.heavy_tile == Job::LIGHT {
        subnormal::add(args.grids.cells.at(pencil.grid_start(vector) + cell).cast().at(part as usize), sum);
    } else {
        let size = &args.heavy.size;
        let tile = pencil.job.heavy_tile as usize * args.grids.vectors as usize + vector as usize;
        let cell = tile * (size[0] * size[1] * size[2]) as usize + ((z * size[1] + y) * size[0] + x) as usize;
        atomic::add(args.heavy.sums.at(cell).cast().at(part as usize), sum.widen());
    }
}

/// Each thread rounds one cell of a heavy tile to `f32`, and adds it to the grid.
#[inline(always)]
fn merge_heavy_tiles(args: &GriddingArgs<f32>) {
    let heavy = &args.heavy;
    let index = thread_in_launch();
    let cells = (heavy.size[0] * heavy.size[1] * heavy.size[2]) as usize;
    let tile = index / cells / args.grids.vectors as usize;
    let vector = index / cells % args.grids.vectors as usize;
    if tile >= heavy.count as usize {
        return;
    }
    let sum = global::load_constant(heavy.sums.at(index));
    if sum != [0.0; 2] {
        let (mut job, packed): (Job, _) = (global::load_constant(heavy.jobs.at(tile)), args.grids.packed);
        job.corner[0] >>= if heavy.step_x == 0 { 0 } else { packed };
        job.corner[2] >>= packed;
        let pencil = Pencil::<f32, 3, false> { args, job, pass: 0 };
        let x = (index % cells) as u32 % heavy.size[0];
        let row = (index % cells) as u32 / heavy.size[0];
        let y = row % heavy.size[1];
        let z = row / heavy.size[1];
        let plane = if heavy.step_x == 0 { pencil.plane_start(z) } else { 0 };
        let cell = pencil.grid_start(vector as u32)
            + plane
            + pencil.column(x + ((z * heavy.step_x) >> packed), y) as usize;
        subnormal::add_any(args.grids.cells.at(cell), [sum[0] as f32, sum[1] as f32]);
    }
}
