//! The one rule for results in `f32` whose arithmetic needs `f64`.

use std::ops::Range;

use crate::error::{Error, Result};

/// A share of the tolerance that is too small to budget for.
const NEGLIGIBLE: f64 = 1e-3;

/// How to meet a tolerance with a result in `f32`. Arithmetic in `f32` reaches 1e-6. Below that, a program plans in
/// `f64` and rounds the result.
///
/// ```
/// use rustnufft::Arithmetic;
///
/// assert!(!Arithmetic::for_single(1e-5)?.is_double);
/// let tight = Arithmetic::for_single(1e-7)?;
/// assert!(tight.is_double && tight.tolerance + tight.rounding <= 1e-7);
/// assert!(Arithmetic::for_single(1e-8).is_err());
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Arithmetic {
    /// Whether to plan in `f64`.
    pub is_double: bool,
    /// The tolerance to plan with.
    pub tolerance: f64,
    /// The share of the whole tolerance that is left for rounding the result.
    pub rounding: f64,
}

impl Arithmetic {
    /// The tolerances that a result in `f32` meets only by way of `f64`. They start at the rounding of an `f32`.
    pub const WIDENED: Range<f64> = (1.0 - NEGLIGIBLE) * 0.5 * f32::EPSILON as f64..1e-6;

    /// The cheapest arithmetic for this tolerance. One that is no positive number is left for the plan to refuse.
    pub fn for_single(tolerance: f64) -> Result<Self> {
        match tolerance > 0.0 && tolerance < Self::WIDENED.end {
            true => Self::widened(tolerance),
            false => Ok(Self { is_double: false, tolerance, rounding: 0.0 }),
        }
    }

    /// Arithmetic in `f64` at any tolerance, as numbers need whose products would leave the range of `f32`.
    pub fn widened(tolerance: f64) -> Result<Self> {
        if tolerance < Self::WIDENED.start {
            let remedy = "it cannot be met in single precision, where rounding alone is up to 6e-8; ask for that, or use \
                          double precision";
            return Err(Error::invalid("tolerance", format_args!("{tolerance:e}"), remedy));
        }
        let rounding = (0.5 * f64::from(f32::EPSILON)).max(0.1 * tolerance);
        Ok(Self { is_double: true, tolerance: (tolerance - rounding).max(NEGLIGIBLE * tolerance), rounding })
    }
}
