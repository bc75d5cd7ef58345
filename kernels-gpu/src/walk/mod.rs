//! Spreading and interpolation.
//!
//! A constant parameter cannot be an enum, so each walk's `FORM` is a place in `Form::ALL`.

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
