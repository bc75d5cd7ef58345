//! The user's coordinates, as the kernels that fold them take them.

use rustnufft_shared::device::sort::CoordinateAxis;
use rustnufft_shared::fold::Fold;

use crate::backend::gpu::as_xyz;
use crate::backend::gpu::cuda::{Memory, Stream};
use crate::backend::gpu::launch::upload;
use crate::backend::{Axes, Axis, Coordinates};
use crate::error::{Error, Result};

/// The axes along x, y and z, and the doubles in each coordinate: none for `f32`.
pub fn describe(points: &Coordinates, fold: impl Fn(usize) -> Fold) -> Result<([CoordinateAxis; 3], u32)> {
    Ok(match &points.axes {
        Axes::Single(axes) => (describe_axes(axes, fold)?, 0),
        Axes::Double(axes) => (describe_axes(axes, fold)?, 1),
        Axes::Extended(axes) => (describe_axes(axes, fold)?, 2),
    })
}

fn describe_axes<C: Copy>(axes: &[Axis<C>], fold: impl Fn(usize) -> Fold) -> Result<[CoordinateAxis; 3]> {
    let describe = |(user_axis, axis): (usize, &Axis<C>)| {
        let address = axis.data.global()?.at(axis.first).address;
        Ok(CoordinateAxis {
            address,
            stride: axis.stride as u32,
            user_axis: user_axis as u32,
            fold: fold(user_axis),
        })
    };
    let axes = axes.iter().enumerate().map(describe).collect::<Result<Vec<_>>>()?;
    Ok(as_xyz(&axes, axes[0]))
}

/// Nothing for a single set, whose bounds no kernel reads.
pub fn upload_set_bounds(stream: &Stream, points: &Coordinates) -> Result<Memory<u32>> {
    match &points.set_bounds[..] {
        [_, _] => Ok(Memory::default()),
        bounds => upload(stream, &bounds.iter().map(|&bound| bound as u32).collect::<Vec<_>>()),
    }
}

/// Turns what the kernels found into an error, if they found anything.
pub fn refuse_bad_point(first_bad: u64) -> Result<()> {
    match first_bad {
        0 => Ok(()),
        complement => {
            Err(Error::NonFinitePoint { index: (!complement / 4) as usize, axis: (!complement % 4) as usize })
        }
    }
}
