//! Spreading and interpolation between sorted points and the fine grid.
//!
//! Axes are x (fastest), y and z; a 2D grid has x and z. The sort bins the points by the first cell under their kernel.
//! A *pencil* is a column of bins along z, and its cross-section, padded by the kernel's width, is a *tile*. A *job* is
//! a run of one pencil's points in ascending z, and each block of threads takes one job.
//!
//! A *walk* moves along its pencil with the `W` planes under the current point, its *window*, in registers. So each
//! cell meets memory once for each job, and not once for each point. A *gather* instead gives each point a thread,
//! which reads the grid through the cache.
//!
//! The kernels share these constant parameters:
//!
//! - `D`: the dimension.
//! - `W`: the kernel's width in cells.
//! - `FORM`: how lanes are laid over the tile, as an index into `Form::ALL`, since a constant parameter cannot be an
//!   enum.
//! - `PACKED`: the values are real, and each stored complex cell holds two real cells that are neighbours along the
//!   slowest axis.

mod catalog;
mod deposit;
pub mod fixed_point;
mod gather;
mod gather_gradient;
mod interpolate;
mod pencil;
mod ring;
mod row;
mod split;
mod spread;
#[cfg(any(hopper, not(target_arch = "nvptx64")))]
mod tensor;
mod window;
