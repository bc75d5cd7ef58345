//! From a point's coordinates to its bin, and from a group of bins back to its place in the grid.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{Binning, Job, SortArgs, Totals};
use rustnufft_shared::float::Float;
use rustnufft_shared::fold::Folded;
use rustnufft_shared::symmetry::reflect;

use crate::intrinsics::global;
use crate::sort::coordinates::{Loaded, fold_point, set_of};
use crate::sort::point::{Packed, Point};

/// Whether a sort's first kernel met a bad coordinate. The later ones then do nothing, so the old points survive.
#[inline(always)]
pub fn is_refused(totals: Global<Totals>) -> bool {
    global::load_constant(totals.cast::<u64>()) != 0
}

#[inline(always)]
pub fn load(args: &SortArgs, index: u32) -> Loaded {
    Loaded::new(&args.axes, args.doubles_per_coordinate, index)
}

/// A point's bin, and the point as a transform of precision `T` stores it.
#[inline(always)]
pub fn locate<T: Float>(args: &SortArgs, loaded: Loaded) -> (u32, Packed) {
    let index = loaded.index;
    let binning = &args.binning;
    let first_bad = args.totals.cast();
    let (mut cell, mut offset) = if const { T::IS_DOUBLE } {
        fold_point::<false>(&args.axes, binning.dim, args.doubles_per_coordinate, loaded, first_bad)
    } else {
        fold_point::<true>(&args.axes, binning.dim, args.doubles_per_coordinate, loaded, first_bad)
    };
    let is_reflected = args.slab.reflects() && move_into_slab(args, &mut cell, &mut offset);
    let [(along_x, x), (along_y, y)] =
        [binning.bin[0].divide_small(cell[0]), binning.bin[1].divide_small(cell[1])];
    let (pencil, plane) = if binning.dim == 1 { ([0, 0], along_x) } else { ([along_x, along_y], cell[2]) };
    let segment = match binning.sets {
        1 => binning.segment_len.divide(index).0,
        sets => set_of(args.set_bounds, sets, index),
    };
    let chunk = segment * binning.chunks + (plane >> binning.depth_log2);
    let group = (chunk * binning.pencils[1] + pencil[1]) * binning.pencils[0] + pencil[0];
    let cell = [x, y, plane & ((1 << binning.depth_log2) - 1)];
    (group << binning.depth_log2 | cell[2], Point { cell, offset, index, is_reflected }.pack::<T>())
}

/// Returns whether the point had to be reflected.
#[inline(always)]
fn move_into_slab(args: &SortArgs, cell: &mut [u32; 3], offset: &mut [f64; 3]) -> bool {
    let dim = args.binning.dim;
    let width = args.axes[0].fold.width;
    let mut folded: [Folded; 3] =
        core::array::from_fn(|axis| Folded { cell: cell[axis], offset: offset[axis] });
    let (slowest, is_reflected) = args.slab.place(if dim == 1 { folded[0] } else { folded[2] }, width);
    for (axis, folded) in folded[..2].iter_mut().enumerate() {
        if is_reflected && dim as usize > axis + 1 {
            *folded = reflect(*folded, args.axes[axis].fold.len, width);
        }
    }
    let folded = if dim == 1 { [slowest, folded[1], folded[2]] } else { [folded[0], folded[1], slowest] };
    (*cell, *offset) = (folded.map(|folded| folded.cell), folded.map(|folded| folded.offset));
    is_reflected
}

/// A job of this group, with no points yet.
#[inline(always)]
pub fn job_of_group(binning: &Binning, group: u32) -> Job {
    let row = group / binning.pencils[0];
    let bin = [binning.bin[0].value, binning.bin[1].value];
    let chunk = row / binning.pencils[1];
    let plane = (chunk % binning.chunks) << binning.depth_log2;
    let corner = if binning.dim == 1 {
        [plane * bin[0], 0, 0]
    } else {
        [group % binning.pencils[0] * bin[0], row % binning.pencils[1] * bin[1], plane]
    };
    let set = if binning.sets == 1 { 0 } else { chunk / binning.chunks };
    Job { start: 0, end: 0, set, heavy_tile: Job::LIGHT, corner, padding: 0 }
}
