//! rustnufft's GPU kernels.
//!
//! Each takes one `#[repr(C)]` argument from `rustnufft_shared::device`, runs on a one-dimensional
//! grid of one-dimensional blocks, and reaches the hardware only through [`intrinsics`].
#![cfg_attr(target_arch = "nvptx64", no_std, feature(abi_ptx, asm_experimental_arch, stdarch_nvptx))]

#[macro_use]
pub mod intrinsics;

mod arrays;
mod complex;
mod fourier;
mod lanes;
mod sort;
mod subnormal;
mod walk;
