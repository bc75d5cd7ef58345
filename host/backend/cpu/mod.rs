//! The stages on threads and SIMD.
//!
//! The order of every sum depends on the points and the grid alone, so results have the same bits
//! at any thread count and batch size.

mod cost;
mod formula;
mod fourier;
mod gridder;
mod iteration;
pub mod layering;
pub mod memory;
mod numbers;
pub mod passes;
mod planes;
pub mod simd;
#[cfg(test)]
mod tests;
pub mod threads;
mod weights;

use std::sync::Arc;

use rustnufft_shared::iteration::Pass;
pub use threads::Threads;

use self::simd::Scalar;
use super::{Backend, Coordinates, DirectSum, Factors, Fourier, Gridder, PassArrays, Planes};
use crate::error::Result;
use crate::spec::Spec;
use crate::spec::wide_field::{PlaneCosts, WideFieldSpec};

impl<T: Scalar> Backend<T> for Threads {
    fn gridder(&self, spec: &Spec, points: &Coordinates) -> Result<Box<dyn Gridder<T>>> {
        let mut gridder = gridder::Tiles::new(self, spec);
        gridder.sort(points, spec.longest_sums)?;
        Ok(Box::new(Arc::new(gridder)))
    }

    fn fourier(&self, spec: &Spec, factors: Factors) -> Result<Box<dyn Fourier<T>>> {
        Ok(Box::new(Arc::new(fourier::PrunedFft::new(self, spec, factors)?)))
    }

    fn planes(&self, spec: &WideFieldSpec) -> Result<Box<dyn Planes<T>>> {
        Ok(Box::new(planes::StripPlanes::new(self, spec)?))
    }

    fn plane_costs(&self) -> &dyn PlaneCosts {
        self
    }

    fn direct_sum(&self, _: &Spec, _: &Coordinates) -> Result<Box<dyn DirectSum<T>>> {
        unreachable!("the CPU's cost model never chooses it")
    }

    fn iterate(&self, pass: Pass, arrays: PassArrays<T>) -> Result<()> {
        iteration::run(self, pass, arrays)
    }

    fn seconds_per_term(&self, dimensions: usize) -> f64 {
        3e-9 + 1e-9 * dimensions as f64
    }
}
