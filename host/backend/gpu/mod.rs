//! The stages as launches.
//!
//! Axes are named x (fastest), y and z (slowest). 2D problems have x and z; 1D problems have x alone.
//!
//! A kernel checks no address. So each stage sizes its memory from the same layout as its launches, and asserts the
//! lengths of the arrays that it is given.
#![allow(unsafe_code)]

mod cost;
pub mod cuda;
mod direct;
mod formula;
mod fourier;
mod kernels;
mod launch;
mod planes;
mod sort;
pub mod transfer;
mod walk;

use rustnufft_shared::iteration::Pass;

pub use self::formula::digest;
pub use self::launch::upload;
pub use self::walk::FixedSums;

use self::cuda::Stream;
use self::launch::Real;
use super::{
    Backend, Coordinates, DirectSum, Expected, Factors, Fourier, Gridder, PassArrays, Planes, Queue,
};
use crate::error::Result;
use crate::spec::Spec;
use crate::spec::wide_field::{PlaneCosts, WideFieldSpec};

impl<T: Real> Backend<T> for Stream {
    fn gridder(&self, spec: &Spec, points: &Coordinates) -> Result<Box<dyn Gridder<T>>> {
        Ok(Box::new(walk::Pencils::new(self, spec, points)?))
    }

    fn fourier(&self, spec: &Spec, factors: Factors) -> Result<Box<dyn Fourier<T>>> {
        Ok(Box::new(fourier::PaddedFft::new(self, spec, factors)?))
    }

    fn planes(&self, spec: &WideFieldSpec) -> Result<Box<dyn Planes<T>>> {
        Ok(Box::new(planes::WholePlanes::new(self, spec)?))
    }

    fn plane_costs(&self) -> &dyn PlaneCosts {
        self
    }

    fn direct_sum(&self, spec: &Spec, points: &Coordinates) -> Result<Box<dyn DirectSum<T>>> {
        Ok(Box::new(direct::Direct::new(self, spec, points)?))
    }

    fn expect(&self, work: Expected) -> Result<()> {
        let gpu = self.properties();
        self.preload(match work {
            Expected::Solves => formula::names_for_solves::<T>(),
            Expected::Transforms(spec) if spec.footprint.is_direct => Vec::new(),
            Expected::Transforms(spec) => walk::kernel_names::<T>(gpu, spec, &walk::layout(self, spec)?),
            Expected::Convolutions(spec) => Vec::from_iter(fourier::convolution_kernel::<T>(gpu, spec)),
        })
    }

    fn iterate(&self, pass: Pass, arrays: PassArrays<T>) -> Result<()> {
        formula::iterate(self, pass, arrays)
    }

    /// A term is in `f64` at either precision.
    fn seconds_per_term(&self, dimensions: usize) -> f64 {
        let gpu = self.properties();
        let operations_per_second =
            1.5e9 * gpu.multiprocessors as f64 * if gpu.fast_f64 { 48.0 } else { 2.0 };
        (40.0 + 10.0 * dimensions as f64) / operations_per_second
    }
}

fn stream_of(queue: &Queue) -> Stream {
    queue.stream().expect("a stage is shared on the GPU that made it").clone()
}

/// The user's axes, slowest first, as x, y and z.
fn as_xyz<A: Copy>(axes: &[A], absent: A) -> [A; 3] {
    match *axes {
        [x] => [x, absent, absent],
        [z, x] => [x, absent, z],
        [z, y, x] => [x, y, z],
        _ => [absent; 3],
    }
}
