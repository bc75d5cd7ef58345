//! The `f32` walks on the tensor cores, which multiply `f16`.
//!
//! Each number is scaled by a power of two and split into two `f16`, so a product takes three. The tensor cores
//! truncate as they add, so they sum only one pass's terms, and the window is kept outside them.
//!
//! With `g = lane / 4` and `t = lane % 4`, a lane holds the tile's row `g`, which in 2D is a vector, and of each
//! eight cells along x the cells `2t` and `2t + 1`. The window is a plane or two deeper than the kernel, so the
//! points of a pass need not share their first plane.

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
