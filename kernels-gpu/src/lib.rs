//! rustnufft's GPU kernels.
//!
//! Each takes one `#[repr(C)]` argument from `rustnufft_shared::device`, runs on a one-dimensional
//! grid of one-dimensional blocks, and reaches the hardware only through [`intrinsics`].
#![cfg_attr(target_arch = "nvptx64", no_std, feature(abi_ptx, asm_experimental_arch, stdarch_nvptx))]

#[macro_use]
pub mod intrinsics;

mod butterfly;
mod catalog;
mod compare;
mod complex;
mod coordinates;
mod deconvolve;
mod deposit;
mod direct;
mod fft;
mod fixed_point;
mod formula;
mod gather;
mod interpolate;
mod lanes;
mod modes;
mod pencil;
mod point;
mod radix;
mod ring;
mod row;
mod sort;
mod spread;
#[cfg(any(hopper, not(target_arch = "nvptx64")))]
mod tensor;
mod weights;
mod window;
