//! What rustnufft's CPU path and GPU kernels have in common: the spreading kernel, the exact
//! coordinate fold, the index maps, and the layout of the GPU kernels' arguments.
//!
//! This is an implementation detail of `rustnufft`, which pins its exact version.
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(core_float_math))]

// Stable `core` has no fused multiply-add or floor.
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod device;
pub mod float;
pub mod fold;
pub mod formula;
pub mod index;
pub mod iteration;
pub mod kernel;
pub mod phase;
pub mod roots;
pub mod symmetry;
