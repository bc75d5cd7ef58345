//! Whether a gradient may come from the kernel's derivative.
//!
//! That is about as accurate as a kernel one cell narrower, and three times worse for points on the edges of their
//! cells, as a lattice's may all be. So the error is predicted for a sample of the points' offsets.

use rustnufft_shared::kernel::Polynomials;

use super::accuracy::{AxisError, Prediction};
use super::{CostModel, Request, Spec};

/// A gradient's error is within this many times the tolerance.
const GRADIENT_TOLERANCES: f64 = 10.0;
const NARROWEST: usize = 3;
/// From the middle of a cell to its edge.
const STEPS: usize = 64;

pub struct Slopes {
    pub polynomials: Polynomials<f64>,
    axes: Vec<Axis>,
    request: Request,
    fft_rounding: f64,
}

struct Axis {
    plain: AxisError,
    sloped: AxisError,
    /// The square of the latter, at each step.
    squares: Vec<f64>,
}

impl Slopes {
    pub fn new(Spec { request, grid, kernel, .. }: &Spec, device: &dyn CostModel) -> Option<Self> {
        let narrower = (kernel.width >= NARROWEST).then(|| kernel.for_differences())?;
        let steps: Vec<_> = (0..=STEPS).map(|step| step as f64 / STEPS as f64).collect();
        let axis = |(&modes, &cells)| {
            let (sloped, squares) = AxisError::of_slopes(&narrower, modes, cells, &steps);
            Axis { plain: AxisError::of_modes(kernel, modes, cells), sloped, squares }
        };
        Some(Self {
            polynomials: narrower.differences(),
            axes: request.modes.iter().zip(grid).map(axis).collect(),
            request: request.clone(),
            fft_rounding: device.fft_rounding(request, grid, kernel.width),
        })
    }

    /// Whether each axis of the gradient is within its bound, for points with these offsets: `[point][axis]`.
    pub fn suit(&self, offsets: &[f64]) -> bool {
        let (dimensions, request) = (self.axes.len(), &self.request);
        self.axes.iter().enumerate().all(|(own, Axis { sloped, squares, .. })| {
            let square =
                |point: &[f64]| squares[((point[own].abs() * STEPS as f64).round() as usize).min(STEPS)];
            let error = (offsets.chunks(dimensions).map(square).sum::<f64>() * dimensions as f64
                / offsets.len() as f64)
                .sqrt();
            let sloped =
                AxisError { typical: error, worst_offset: error, bias: sloped.bias.min(error), ..*sloped };
            let axes = self
                .axes
                .iter()
                .enumerate()
                .map(|(axis, errors)| if axis == own { sloped } else { errors.plain });
            let prediction = Prediction::new(axes, request.precision).with_fft_rounding(self.fft_rounding);
            prediction.tolerance(request.independent_errors()) <= GRADIENT_TOLERANCES * request.tolerance
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plan;
    use crate::backend::cpu::Threads;
    use crate::spec::plan;

    #[test]
    fn slopes_suit_most_plans_but_not_on_the_edges_of_cells() {
        for modes in [&[512; 2][..], &[64; 3]] {
            let slopes = |digits: i32| {
                let request = Plan::<f64>::builder(modes).tolerance(0.1f64.powi(digits)).request;
                let spec = plan(&Request { points: 1_000_000, ..request }, &Threads::all()).unwrap();
                Slopes::new(&spec, &Threads::all()).unwrap()
            };
            let suited = |offsets: &[f64]| (2..=12).filter(|&digits| slopes(digits).suit(offsets)).count();
            let even: Vec<_> = (0..600).map(|index| f64::from(index) / 300.0 - 1.0).collect();
            let counts = [suited(&even), suited(&[-1.0; 6])];
            assert!(counts[0] >= 9 && counts[1] <= 5, "{modes:?}: {counts:?}");
        }
    }
}
