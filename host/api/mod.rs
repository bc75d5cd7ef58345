//! Devices, buffers and plans. Input is checked here, once, and then handed to an engine.

mod admit;
mod buffer;
mod builder;
mod device;
mod foreign;
mod info;
mod once;
mod plan;
mod points;
mod scalar;
mod snapshot;
mod view;
pub(crate) mod workbench;

pub use buffer::Buffer;
pub use builder::PlanBuilder;
pub use device::Device;
pub use foreign::device_of_stream;
pub use info::PlanInfo;
pub use once::{type1, type2};
pub use plan::Plan;
pub use points::Points;
pub use scalar::{Coordinate, Element, Real};
pub use snapshot::Snapshot;
pub use view::{View, ViewMut, Weights};
