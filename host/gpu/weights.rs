//! A plan's own copy of weights.

use std::marker::PhantomData;

use rustnufft_shared::device::sort::PermuteArgs;
use rustnufft_shared::device::{self, CheckFiniteArgs, Global};

use super::launch::{Real, clear, copy, global, kernel_of, launch_each, read_back, source};
use crate::cuda::{Memory, Stream};
use crate::engine::{DeviceSpan, Multipliers, Source};
use crate::error::{Error, Result};

/// The default is no weights.
#[derive(Default)]
pub struct Weights<T> {
    memory: Memory,
    len: usize,
    parts: usize,
    precision: PhantomData<T>,
}

impl<T: Real> Weights<T> {
    pub fn copied(stream: &Stream, weights: Option<Multipliers<T>>) -> Result<Self> {
        let Some(weights) = weights else { return Ok(Self::default()) };
        let (kept, given) = Self::checked(stream, weights)?;
        copy(stream, global(&kept.memory), given.data, kept.len * kept.parts)?;
        stream.synchronize()?;
        Ok(kept)
    }

    /// The weights of the `points`, in their sorted order.
    pub fn sorted(stream: &Stream, weights: Multipliers<T>, points: Global<u8>, dim: usize) -> Result<Self> {
        let (kept, given) = Self::checked(stream, weights)?;
        let args = PermuteArgs {
            points,
            source: given,
            target: global(&kept.memory),
            point_count: kept.len as u32,
            dim: dim as u32,
        };
        launch_each(stream, &kernel_of::<T>(stream, "weights_permute")?, kept.len, &args)?;
        stream.synchronize()?;
        Ok(kept)
    }

    /// Room for the weights, once they are known to be finite, and where they are now.
    fn checked(stream: &Stream, weights: Multipliers<T>) -> Result<(Self, device::Multipliers<T>)> {
        let ((data, len), parts) = match weights {
            Multipliers::Real(array) => (source(array)?, 1),
            Multipliers::Complex(array) => (source(array)?, 2),
        };
        let memory = stream.alloc((len * parts * size_of::<T>()).max(size_of::<u64>()))?;
        let args =
            CheckFiniteArgs::<T> { numbers: data, len: (len * parts) as u64, first_bad: global(&memory) };
        clear(stream, args.first_bad, 1)?;
        launch_each(stream, &kernel_of::<T>(stream, "weights_check")?, len * parts, &args)?;
        match read_back(stream, args.first_bad)? {
            0 => Ok((
                Self { memory, len, parts, precision: PhantomData },
                device::Multipliers { data, parts: parts as u32 },
            )),
            complement => {
                Err(Error::InvalidWeight { index: !complement as usize / parts, requirement: "finite" })
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn argument(&self) -> device::Multipliers<T> {
        device::Multipliers {
            data: if self.len == 0 { Global::NULL } else { global(&self.memory) },
            parts: self.parts as u32,
        }
    }

    pub fn as_multipliers(&self) -> Option<Multipliers<'_, T>> {
        let span = DeviceSpan { address: self.memory.address(), len: self.len };
        match self.parts {
            0 => None,
            1 => Some(Multipliers::Real(Source::Device(span))),
            _ => Some(Multipliers::Complex(Source::Device(span))),
        }
    }
}
