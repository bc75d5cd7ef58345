//! Decides whether a point gradient may be interpolated with the kernel's derivative.
//!
//! The derivative is about as accurate as a kernel one cell narrower. It is three times worse for points on the edges
//! of their cells, where all of a lattice's points may lie. So the error is predicted for a sample of the points'
//! offsets.

use std::f64::consts::PI;

use rustnufft_shared::kernel::Polynomials;

use super::accuracy::{AxisError, Contract, Prediction};
use super::catalog::Design;
use super::{Request, Spec};

/// By default a gradient's error is within this many times the tolerance.
const GRADIENT_TOLERANCES: f64 = 10.0;
const NARROWEST: usize = 3;

pub struct KernelDerivative {
    pub polynomials: Polynomials<f64>,
    design: Design,
    /// Each axis's error in a transform, and the factors by which differentiating along it amplifies rounding further.
    axes: Vec<(AxisError, Gains)>,
    request: Request,
}

/// How much differentiating amplifies relative noise, over the whole band and for the lowest mode. A difference at most
/// doubles noise, while the derivative of a wave is as small as its frequency.
#[derive(Clone, Copy)]
struct Gains {
    of_band: f64,
    of_lowest_mode: f64,
}

impl KernelDerivative {
    pub fn new(Spec { request, grid, kernel, .. }: &Spec) -> Option<Self> {
        let axis = |(&modes, &cells): (&usize, &usize)| {
            let step = 2.0 * PI / cells as f64;
            let gains =
                Gains { of_band: 2.0 * 12f64.sqrt() / (step * modes as f64), of_lowest_mode: 2.0 / step };
            (AxisError::of_modes(kernel.design, modes, cells), gains)
        };
        (kernel.width >= NARROWEST).then(|| Self {
            polynomials: kernel.design.derivatives(),
            design: kernel.design,
            axes: request.modes.iter().zip(grid).map(axis).collect(),
            request: request.clone(),
        })
    }

    /// Whether each axis of the gradient is within its bound, for points with these offsets: `[point][axis]`.
    pub fn suit(&self, offsets: &[f64]) -> bool {
        let dimensions = self.axes.len();
        let request = &self.request;
        let points = (offsets.len() / dimensions) as f64;
        self.axes.iter().enumerate().all(|(own, &(plain, gains))| {
            let square = |point: &[f64]| self.design.derivative_error(point[own]).powi(2);
            let error = (offsets.chunks(dimensions).map(square).sum::<f64>() / points).sqrt();
            let differentiated =
                AxisError { worst: error, amplification: gains.of_band * plain.amplification, ..plain };
            let axes = self
                .axes
                .iter()
                .enumerate()
                .map(|(axis, errors)| if axis == own { differentiated } else { errors.0 });
            let prediction = Prediction::new(axes, request.precision);
            let of_lowest_mode = gains.of_lowest_mode * request.precision.unit_roundoff();
            prediction.tolerance(Contract::ANY_MODE).max(of_lowest_mode)
                <= request.gradient_tolerance.unwrap_or(GRADIENT_TOLERANCES * request.tolerance)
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
    fn derivatives_suit_most_plans_but_not_on_the_edges_of_cells() {
        for modes in [&[512; 2][..], &[64; 3]] {
            let derivatives = |digits: i32| {
                let request = Plan::<f64>::builder(modes).tolerance(0.1f64.powi(digits)).request;
                let spec = plan(&Request { points: 1_000_000, ..request }, &Threads::all()).unwrap();
                KernelDerivative::new(&spec).unwrap()
            };
            let suited =
                |offsets: &[f64]| (2..=12).filter(|&digits| derivatives(digits).suit(offsets)).count();
            let even: Vec<_> = (0..600).map(|index| f64::from(index) / 300.0 - 1.0).collect();
            let counts = [suited(&even), suited(&[-1.0; 6])];
            assert!(
                counts[0] >= 9 && counts[1] <= if modes.len() == 3 { 6 } else { 5 },
                "{modes:?}: {counts:?}"
            );
        }
    }
}
