//! Reads, checks and folds the user's coordinates.

use rustnufft_shared::device::sort::CoordinateAxis;
use rustnufft_shared::device::{Global, Numbers};
use rustnufft_shared::float::Float;
use rustnufft_shared::fold::{Fold, Folded};

use crate::intrinsics::{atomic, global, opaque, opaque_address, opaque_double};

/// A point's coordinates as they are loaded, which can finish behind other work.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub index: u32,
    /// Along x, y and z: an `f32` and a zero, or the halves of an `f64`.
    words: [[f32; 2]; 3],
}

impl Loaded {
    /// An absent axis repeats another, so that no load waits behind a branch.
    #[inline(always)]
    pub fn new(axes: &[CoordinateAxis; 3], doubles_per_coordinate: u32, index: u32) -> Self {
        let parts = doubles_per_coordinate.min(1) + 1;
        let load = |axis: &CoordinateAxis| {
            let data = Global::<f32>::new(axis.address).at(index as usize * (axis.stride * parts) as usize);
            global::load_number::<f32, false>(Numbers { data, parts })
        };
        Self { index, words: [load(&axes[0]), load(&axes[1]), load(&axes[2])] }
    }
}

/// A point's cells and offsets along x, y and z. A coordinate that is not finite is reported, and
/// counts as cell zero. With `COARSE` the offsets need only the precision of `f32`.
#[inline(always)]
pub fn fold_point<const COARSE: bool>(
    axes: &[CoordinateAxis; 3],
    dim: u32,
    doubles_per_coordinate: u32,
    Loaded { index, words }: Loaded,
    first_bad: Global<u64>,
) -> ([u32; 3], [f64; 3]) {
    let present = [true, dim == 3, dim > 1];
    let coordinates = match doubles_per_coordinate {
        0 => words.map(|[single, _]| f64::from(single)),
        _ => words
            .map(|[low, high]| f64::from_bits(u64::from(high.to_bits()) << 32 | u64::from(low.to_bits()))),
    };
    let mut cell = [0; 3];
    let mut offset = [0.0; 3];
    let mut is_folded = COARSE;
    for axis in 0..3 {
        if COARSE && present[axis] {
            (cell[axis], offset[axis]) = fold_coarsely(&axes[axis].fold, coordinates[axis]);
            is_folded &= (cell[axis] < axes[axis].fold.len) & (axes[axis].fold.len <= LONGEST_COARSE_AXIS);
        }
    }
    if !is_folded {
        for axis in 0..3 {
            if present[axis] && coordinates[axis].is_finite() {
                // What follows from these would be kept in registers, which the sort has none of to spare.
                let Fold { len, width, period, .. } = axes[axis].fold;
                let fold = Fold {
                    len: opaque(len),
                    width: opaque(width),
                    period: opaque_double(period),
                    ..axes[axis].fold
                };
                Folded { cell: cell[axis], offset: offset[axis] } = fold.fold(coordinates[axis]);
            } else if present[axis] {
                atomic::max_u64(first_bad, !(4 * u64::from(index) + u64::from(axes[axis].user_axis)));
                cell[axis] = 0;
            }
        }
    }
    if doubles_per_coordinate == 2 {
        for axis in 0..3 {
            let CoordinateAxis { address, stride, fold, .. } = axes[axis];
            let low = opaque_address(Global::new(address)).at(index as usize * opaque(stride) as usize + 1);
            let fold = Fold { scale: fold.scale.map(opaque_double), ..fold };
            offset[axis] =
                if present[axis] { fold.refine(offset[axis], global::load_constant(low)) } else { 0.0 };
        }
    }
    (cell, offset)
}

/// Two periods of it stay within the range of [`fold_coarsely`].
const LONGEST_COARSE_AXIS: u32 = 1 << 18;

/// The fold to 2⁻³² of a cell, in one multiply-add. The cell is off the grid if the coordinate is not finite, or is
/// more than a period from the grid.
#[inline(always)]
fn fold_coarsely(fold: &Fold, x: f64) -> (u32, f64) {
    /// A double within 2¹⁹ of this has its whole part in its high word, and its fraction in the low one.
    const CENTRE: f64 = (3 << 19) as f64;
    let behind = x.fma(-fold.scale[0], f64::from(fold.width).fma(0.5, CENTRE)).to_bits();
    let first = ((CENTRE.to_bits() >> 32) as u32).wrapping_sub((behind >> 32) as u32);
    let cell = first.min(first.wrapping_add(fold.len)).min(first.wrapping_sub(fold.len));
    (cell, f64::from_bits(2f64.to_bits() | u64::from(behind as u32) << 20) - 3.0)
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
