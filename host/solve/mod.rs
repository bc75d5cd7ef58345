//! Operators built from the stages of types 1 and 2, each written once for both devices.

mod conjugate_gradients;
mod density;
mod least_squares;
mod normal;
mod spreader;
mod toeplitz;
mod type3;
mod weighting;

pub use conjugate_gradients::SolveReport;
pub use density::DensityCompensation;
pub use least_squares::{LeastSquares, LeastSquaresBuilder};
pub use normal::{NormalOperator, NormalOperatorBuilder};
pub use spreader::{Spreader, SpreaderBuilder, SpreadingKernel};
pub use type3::{Type3Plan, Type3PlanBuilder, type3};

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

/// The methods of every operator with a workbench named `bench`. The closure finds its engine, if any.
macro_rules! device_methods {
    ($this:ident => $engine:expr) => {
        /// The device that it runs on.
        pub fn device(&self) -> &$crate::Device {
            &self.bench.device
        }

        /// Moves it to another stream of the same GPU, as [`Plan::set_stream`](crate::Plan::set_stream) does.
        pub fn set_stream(&mut self, device: &$crate::Device) -> $crate::Result<()> {
            let $this = self;
            $this.bench.set_stream(device, $engine)
        }
    };
}
use device_methods;
