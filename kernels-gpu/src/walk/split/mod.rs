//! Spreading and interpolation in 3D `f32`, as split-precision products on the tensor cores, which multiply `f16`.
//!
//! Each number is scaled by a power of two and split into a high and a low `f16`, so one product takes three (Markidis
//! et al. 2018). The tensor cores truncate as they add, so they sum only the terms of one *pass* of at most 16 points,
//! and the window accumulates outside them in `f32` (Ootomo and Yokota 2022).
//!
//! A warp walks one job along z, as in [`super::spread`]. With `g = lane / 4` and `t = lane % 4`, a lane holds the
//! tile's row `g`. Of each eight cells along x, it holds the cells `2t` and `2t + 1`. The
//! window is a plane or two deeper than the kernel is wide, so the points of a pass need not share their first plane.

mod cells;
mod differentiate;
mod interpolate;
mod numbers;
mod spread;
mod waiting;
mod window;

pub use differentiate::differentiate;
pub use interpolate::interpolate;
pub use spread::spread;
