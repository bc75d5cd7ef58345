//! Whether a gradient may come from the kernel's derivative, which is about as accurate as a kernel one cell narrower.

use rustnufft_shared::kernel::Polynomials;

use super::accuracy::{AxisError, Prediction};
use super::{CostModel, Spec};

/// A gradient's error is within this many times the tolerance.
const GRADIENT_TOLERANCES: f64 = 10.0;
const NARROWEST: usize = 3;

impl Spec {
    /// The derivative's polynomials, if they keep every axis of a gradient within its bound.
    pub fn slopes(&self, device: &dyn CostModel) -> Option<Polynomials<f64>> {
        let Self { request, grid, kernel, .. } = self;
        let narrower = (kernel.width >= NARROWEST).then(|| kernel.for_differences())?;
        let errors = |axis: usize| {
            let (modes, cells) = (request.modes[axis], grid[axis]);
            [AxisError::of_modes(kernel, modes, cells), AxisError::of_slopes(&narrower, modes, cells)]
        };
        let errors: Vec<_> = (0..grid.len()).map(errors).collect();
        let is_accurate =
            |sloped: usize| {
                let axes =
                    errors.iter().enumerate().map(|(axis, errors)| errors[usize::from(axis == sloped)]);
                let prediction = Prediction::new(axes, request.precision)
                    .with_fft_rounding(device.fft_rounding(request, grid, kernel.width));
                prediction.tolerance(request.independent_errors()) <= GRADIENT_TOLERANCES * request.tolerance
            };
        (0..grid.len()).all(is_accurate).then(|| narrower.differences())
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::cpu::Threads;
    use crate::spec::plan;
    use crate::{Plan, Real};

    fn has_slopes<T: Real>(modes: &[usize], tolerance: f64) -> bool {
        let request = super::super::Request {
            points: 1_000_000,
            ..Plan::<T>::builder(modes).tolerance(tolerance).request
        };
        plan(&request, &Threads::all()).unwrap().slopes(&Threads::all()).is_some()
    }

    #[test]
    fn usual_plans_have_slopes() {
        for modes in [&[512; 2][..], &[64; 3]] {
            let single = (2..=6).map(|digits| has_slopes::<f32>(modes, 0.1f64.powi(digits)));
            let found = Vec::from_iter(
                single.chain((2..=12).map(|digits| has_slopes::<f64>(modes, 0.1f64.powi(digits)))),
            );
            assert!(found.iter().all(|&has| has), "{modes:?}: {found:?}");
        }
    }
}
