//! Least squares.

mod conjugate_gradients;
mod inverse;
mod rows;

pub use self::conjugate_gradients::{Options, Progress, SolveReport, System};
pub use self::inverse::Inverse;
pub use self::rows::normalise_values;

/// The power of two that brings a magnitude to between one and two, within reason.
///
/// Scaling by it is exact, and keeps products and squared norms from overflowing or vanishing.
fn scale_to_one(magnitude: f64) -> f64 {
    (-magnitude.log2().floor().clamp(-1000.0, 1000.0)).exp2()
}
