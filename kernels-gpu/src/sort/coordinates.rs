//! Reads, checks and folds the user's coordinates.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::CoordinateAxis;

use crate::intrinsics::{atomic, global};

/// A point's cells and offsets along x, y and z. A coordinate that is not finite is reported, and
/// counts as cell zero.
#[inline(always)]
pub fn fold_point(
    axes: &[CoordinateAxis; 3],
    dim: u32,
    doubles_per_coordinate: u32,
    index: u32,
    first_bad: Global<u64>,
) -> ([u32; 3], [f64; 3]) {
    let present = [true, dim == 3, dim > 1];
    let at = |axis: usize| index as usize * axes[axis].stride as usize;
    let mut coordinates = [0.0; 3];
    for axis in 0..3 {
        if present[axis] && doubles_per_coordinate != 0 {
            coordinates[axis] = global::load_constant(Global::<f64>::new(axes[axis].address).at(at(axis)));
        } else if present[axis] {
            coordinates[axis] =
                global::load_constant(Global::<f32>::new(axes[axis].address).at(at(axis))).into();
        }
    }
    let (mut cell, mut offset) = ([0; 3], [0.0; 3]);
    for axis in 0..3 {
        if present[axis] && coordinates[axis].is_finite() {
            let folded = axes[axis].fold.fold(coordinates[axis]);
            (cell[axis], offset[axis]) = (folded.cell, folded.offset);
            if doubles_per_coordinate == 2 {
                let low = global::load_constant(Global::new(axes[axis].address).at(at(axis) + 1));
                offset[axis] = axes[axis].fold.refine(folded.offset, low);
            }
        } else if present[axis] {
            atomic::max_u64(first_bad, !(4 * u64::from(index) + u64::from(axes[axis].user_axis)));
        }
    }
    (cell, offset)
}

/// The set that point `index` is in.
#[inline(always)]
pub fn set_of(set_bounds: Global<u32>, sets: u32, index: u32) -> u32 {
    let (mut set, mut beyond) = (0, sets);
    while beyond - set > 1 {
        let middle = set + (beyond - set) / 2;
        if global::load_constant(set_bounds.at(middle as usize)) <= index {
            set = middle
        } else {
            beyond = middle
        }
    }
    set
}
