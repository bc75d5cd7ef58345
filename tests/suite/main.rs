//! The suite that both devices must pass.
//!
//! - `RUSTNUFFT_TEST_DEVICE` is `cpu` (the default), `cuda` or `cuda:N`. A missing GPU is a failure.
//! - `RUSTNUFFT_TEST_SCALE=small` shrinks the problems for the kernel emulator.
//! - `RUSTNUFFT_TEST_SEED=N` draws other random points and data.

#[macro_use]
mod support;

mod accuracy;
mod adjoint;
mod batches;
mod bindings;
mod call_orders;
mod conventions;
mod coordinates;
mod errors;
mod forms;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod operators;
mod point_order;
mod process;
mod properties;
mod real;
mod repeatability;
mod sharing;
mod sizes;
mod stacked;
mod strengths;
mod threads;
mod weights;
mod worst_cases;
