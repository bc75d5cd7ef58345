//! The public items. Input is checked here, once, and then handed to the [`ops`](crate::ops).

mod admit;
mod algebra;
mod allocating;
pub mod bindings;
mod buffer;
mod builder;
mod chunked;
#[cfg(feature = "cudarc")]
mod cudarc;
mod density;
mod device;
mod foreign;
mod gradient;
mod info;
mod low_rank;
mod mask;
mod model;
#[cfg(feature = "ndarray")]
mod ndarray;
mod normal;
mod off_resonance;
mod once;
mod operator;
mod periodogram;
mod plan;
mod points;
mod precision;
mod real;
mod runner;
mod scalar;
mod shapes;
mod solve;
mod spreader;
mod terms;
mod type3;
mod view;
mod weights;
mod whole;
mod wide_field;

pub use buffer::Buffer;
pub use builder::PlanBuilder;
pub use chunked::{Accumulator, Evaluator};
pub use density::DensityCompensation;
pub use device::Device;
pub use info::PlanInfo;
pub use low_rank::{LowRankPlan, LowRankPlanBuilder};
pub use model::Model;
pub use normal::{NormalOperator, NormalOperatorBuilder};
pub use off_resonance::OffResonance;
pub use once::{type1, type2, type3};
pub use operator::LinearOperator;
pub use periodogram::{LightCurve, LombScargle, Peak, Periodogram};
pub use plan::Plan;
pub use points::Points;
pub use precision::Arithmetic;
pub use scalar::{Coordinate, Element, Number, Real, Scalar};
pub use solve::{LeastSquares, LeastSquaresBuilder, OperatorLeastSquares, Problem, Ranks, Stop};
pub use spreader::{Spreader, SpreaderBuilder, SpreadingKernel};
pub use terms::Terms;
pub use type3::{Type3Plan, Type3PlanBuilder};
pub use view::{View, ViewMut};
pub use weights::Weights;
pub use wide_field::{WideField, WideFieldBuilder};

const VALUES: &str = "the array of values";
const MODES: &str = "the array of modes";

/// Gives a builder that keeps its settings in a `PlanBuilder` named `settings` some of that one's setters.
macro_rules! forward_settings {
    ($($(#[$doc:meta])* $name:ident($argument:ident: $type:ty);)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $argument: $type) -> Self {
            self.settings = self.settings.$name($argument);
            self
        }
    )*};
}
use forward_settings;

/// The methods of every operator with a field `runner`.
macro_rules! device_methods {
    () => {
        /// The device that it runs on.
        pub fn device(&self) -> &$crate::Device {
            &self.runner.device
        }

        /// Moves it to another stream of the same GPU, as [`Plan::set_stream`](crate::Plan::set_stream) does.
        pub fn set_stream(&mut self, device: &$crate::Device) -> $crate::Result<()> {
            self.runner.set_stream(device)
        }
    };
}
use device_methods;
