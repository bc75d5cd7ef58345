//! Picks the device's version of each stage and formula. It is reached through a trait object, so that
//! all of them are compiled once, in this crate.

use bytemuck::Pod;
use rustnufft_shared::formula::Formula;
use rustnufft_shared::formula::gradient::{Contract, Differentiate};
use rustnufft_shared::formula::reduce::{Below, Bound, Level, Minima, Product};
use rustnufft_shared::formula::type3::{JoinRuns, Rescale, Sample, SumRun, Twiddle};
use rustnufft_shared::formula::vector::{Combine, Flatten, One, Pick, Weigh};

use crate::api::Device;
use crate::api::device::Backend;
use crate::cpu::{self, simd::Scalar};
use crate::error::Result;
#[cfg(feature = "cuda")]
use crate::gpu;
use crate::spec::Spec;
use crate::stages::{Gridding, Operands, PaddedFft};

pub trait Evaluate<F> {
    fn evaluate(&self, formula: &F, operands: Operands) -> Result<()>;
}

pub trait Toolkit<T>:
    Send
    + Sync
    + Evaluate<Level<Product<T>>>
    + Evaluate<Level<Bound<T>>>
    + Evaluate<Level<Bound<f64>>>
    + Evaluate<Level<Below<f64>>>
    + Evaluate<Level<Below<Minima>>>
    + Evaluate<Pick<T, T>>
    + Evaluate<Pick<f64, T>>
    + Evaluate<Pick<f32, f64>>
    + Evaluate<Pick<f64, f64>>
    + Evaluate<Weigh<T>>
    + Evaluate<Combine<T>>
    + Evaluate<One<T>>
    + Evaluate<Flatten<T>>
    + Evaluate<Differentiate<T>>
    + Evaluate<Contract<T>>
    + Evaluate<Sample>
    + Evaluate<Rescale>
    + Evaluate<Twiddle<T>>
    + Evaluate<SumRun<T>>
    + Evaluate<JoinRuns<T>>
{
    /// It has no points yet.
    fn gridding(&self, spec: &Spec) -> Result<Box<dyn Gridding<T>>>;

    fn padded_fft(&self, spec: &Spec) -> Result<Box<dyn PaddedFft<T>>>;

    /// The time of one term of a direct sum, on the scale of the device's cost model.
    fn seconds_per_term(&self, dimensions: usize) -> f64;
}

pub struct Tools(pub Device);

impl<F: Formula<First: Pod + Sync, Second: Pod + Sync, Output: Pod + Send>> Evaluate<F> for Tools {
    fn evaluate(&self, formula: &F, operands: Operands) -> Result<()> {
        match &self.0.backend {
            Backend::Cpu(threads) => cpu::formula::evaluate(threads, formula, operands),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => gpu::formula::evaluate(stream, formula, operands),
        }
    }
}

impl<T: Scalar> Toolkit<T> for Tools {
    fn gridding(&self, spec: &Spec) -> Result<Box<dyn Gridding<T>>> {
        match &self.0.backend {
            Backend::Cpu(threads) => Ok(cpu::stages::gridding(threads, spec)),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => gpu::stages::gridding(stream, spec),
        }
    }

    fn padded_fft(&self, spec: &Spec) -> Result<Box<dyn PaddedFft<T>>> {
        match &self.0.backend {
            Backend::Cpu(threads) => cpu::stages::padded_fft(threads, spec),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => gpu::stages::padded_fft(stream, spec),
        }
    }

    fn seconds_per_term(&self, dimensions: usize) -> f64 {
        match &self.0.backend {
            Backend::Cpu(_) => cpu::formula::seconds_per_term(dimensions),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => gpu::formula::seconds_per_term(stream, dimensions),
        }
    }
}
