//! The precision in which to compute, which may be higher than that of the result.

use anyhow::{Result, anyhow, ensure};
use rustnufft::{Arithmetic as Single, Complex};

use crate::files::Array;
use crate::precision::{Float, Precision, narrow, widen};

/// A share of the tolerance that is too small to budget for.
const NEGLIGIBLE: f64 = 1e-3;
/// Products and quotients within this factor of one leave `f32` room for their sums and their last digits.
const F32_RANGE: f64 = 1e30;

#[derive(Clone, Copy)]
pub struct Arithmetic {
    /// The precision of the result.
    pub stored: Precision,
    pub working: Precision,
    /// The transform's share of the tolerance.
    pub tolerance: f64,
    /// The share of the tolerance that rounding the result may take.
    rounding: f64,
}

impl Arithmetic {
    /// `drift` is the error that the coordinates already carry.
    pub fn new(stored: Precision, tolerance: f64, drift: f64) -> Result<Self> {
        Self::choose(stored, tolerance, drift, true)
    }

    /// The precision for random values, which follows from the tolerance.
    pub fn usual_precision(tolerance: f64) -> Precision {
        if tolerance < Single::WIDENED.end { Precision::F64 } else { Precision::F32 }
    }

    /// `factors` are the weights and the maps, with `None` for weights that are still to be computed.
    /// `damping` is added to the operator of a solve.
    pub fn for_files(
        stored: Precision,
        (values, factors): (&Array, &[Option<&Array>]),
        damping: f64,
        tolerance: f64,
        drift: f64,
    ) -> Result<Self> {
        let fits_f32 =
            values.precision() == Precision::F32 && damping <= F32_RANGE.sqrt() && fit_f32(values, factors);
        Self::choose(stored, tolerance, drift, fits_f32)
    }

    fn choose(stored: Precision, tolerance: f64, drift: f64, fits_f32: bool) -> Result<Self> {
        let left = if drift > NEGLIGIBLE * tolerance { tolerance - drift } else { tolerance };
        if stored == Precision::F64 {
            return Ok(Self { stored, working: stored, tolerance: left, rounding: 0.0 });
        }
        // Only the whole tolerance can be too small. The drift has a refusal of its own.
        let left = left.max(tolerance.min(Single::WIDENED.start));
        let single = if fits_f32 { Single::for_single(left) } else { Single::widened(left) };
        let Single { is_double, tolerance, rounding, .. } =
            single.map_err(|error| anyhow!("{error}, as complex128 values do with an .npy result"))?;
        Ok(Self { stored, working: if is_double { Precision::F64 } else { stored }, tolerance, rounding })
    }

    /// `f32`, `f64`, or `f32 via f64`.
    pub fn name(self) -> String {
        let stored = self.stored.name();
        let working = self.working.name();
        if stored == working { stored.into() } else { format!("{stored} via {working}") }
    }

    /// Rounds a result to the stored precision, which must have the range for it.
    pub fn round<T: Float>(self, result: &mut [Complex<T>]) -> Result<()> {
        if self.stored == T::KIND {
            return Ok(());
        }
        let peak = result.iter().map(|z| widen(z).l1_norm()).fold(f64::MIN_POSITIVE, f64::max);
        let (mut lost, mut whole) = (0.0, 0.0);
        for z in result {
            let exact = widen(z);
            let rounded = widen(&narrow::<f32>(widen(z)));
            lost += ((exact - rounded) / peak).norm_sqr();
            whole += (exact / peak).norm_sqr();
            *z = narrow(rounded);
        }
        // This comparison is false where the values hold NaN, which has a warning of its own.
        let is_spoiled = lost > self.rounding.powi(2) * whole;
        ensure!(
            !is_spoiled,
            "the result, of size {peak:.0e}, is outside the range of complex64: scale the values, or \
             save them as complex128 and write an .npy file"
        );
        Ok(())
    }
}

/// Whether `f32` holds every factor, and the products of the arrays.
fn fit_f32(values: &Array, factors: &[Option<&Array>]) -> bool {
    let range = F32_RANGE.powf(1.0 / (1 + factors.len()) as f64);
    let is_moderate = |greatest: f64| (1.0 / range..=range).contains(&greatest);
    let is_held = |(least, greatest): (f64, f64)| least >= f32::MIN_POSITIVE.into() && is_moderate(greatest);
    values.magnitudes().is_none_or(|(_, greatest)| is_moderate(greatest))
        && factors.iter().flatten().all(|factor| factor.magnitudes().is_none_or(is_held))
}
