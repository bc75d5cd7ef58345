//! Non-uniform FFTs on NVIDIA GPUs and on the CPU.
#![warn(missing_docs)]

mod api;
mod cpu;
#[cfg(feature = "cuda")]
#[allow(dead_code, unused_imports)]
mod cuda;
mod engine;
mod error;
#[cfg(feature = "cuda")]
mod gpu;
mod host_memory;
pub mod limits;
mod solve;
mod spec;
mod stages;

pub use api::{
    Buffer, Coordinate, Device, Element, Plan, PlanBuilder, PlanInfo, Points, Real, Snapshot, View, ViewMut,
    Weights, type1, type2,
};
#[cfg(feature = "cuda")]
pub use cust;
pub use engine::StageTimes;
pub use error::{Error, Result};
pub use num_complex::{Complex, Complex32, Complex64};
pub use solve::{
    DensityCompensation, LeastSquares, LeastSquaresBuilder, NormalBuilder, NormalOperator, SolveReport,
    Spreader, SpreaderBuilder, SpreadingKernel, Type3Builder, Type3Plan, type3,
};
pub use spec::{ModeOrder, Sign};
