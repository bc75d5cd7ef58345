//! Where transforms run.

use std::fmt;

use super::{Element, View, ViewMut};
use crate::engine::{Sink, Source};
use crate::error::{Error, Result};
use crate::spec::CostModel;
use crate::{cpu, limits};

/// The CPU, or one stream of one GPU. Cloning is cheap, and clones share the threads or the stream.
#[derive(Clone, Debug)]
pub struct Device {
    pub(crate) backend: Backend,
}

#[derive(Clone, Debug)]
pub(crate) enum Backend {
    Cpu(cpu::Threads),
}

impl Device {
    /// The first usable GPU, or else the CPU.
    pub fn best() -> Self {
        Self::cuda(0).unwrap_or_else(|_| Self::cpu())
    }

    /// The CPU, on all its cores. Inside a rayon pool, work stays in that pool.
    pub fn cpu() -> Self {
        Self { backend: Backend::Cpu(cpu::Threads::all()) }
    }

    /// The CPU, on this many threads. Results have the same bits at any count.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        if threads == 0 {
            return Err(Error::invalid(
                "thread count",
                threads,
                "use at least 1, or `Device::cpu` for all cores",
            ));
        }
        limits::check("the number of threads", threads, limits::MAX_THREADS)?;
        Ok(Self { backend: Backend::Cpu(cpu::Threads::exactly(threads)?) })
    }

    /// The GPU with this CUDA ordinal, on a new stream.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Err(Error::GpuUnavailable {
            reason: format!(
                "cuda:{ordinal} was asked for, but this build has no GPU support; build with `--features cuda`"
            ),
        })
    }

    /// The GPU's ordinal, or `None` for the CPU.
    pub fn cuda_ordinal(&self) -> Option<usize> {
        None
    }

    /// The hardware, in words: the SIMD level and threads of the CPU, or the model of the GPU.
    pub fn description(&self) -> String {
        match &self.backend {
            Backend::Cpu(threads) => threads.description(),
        }
    }

    /// Waits until all work queued on this device is done.
    pub fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    pub(crate) fn cost_model(&self) -> &dyn CostModel {
        match &self.backend {
            Backend::Cpu(threads) => threads,
        }
    }

    /// Checks that this device can read the array, and orders its queue after the array's producer.
    pub(crate) fn admit<'a, E: Element>(
        &self,
        _name: &'static str,
        view: View<'a, E>,
    ) -> Result<Source<'a, E>> {
        Ok(view.source)
    }

    /// Admits an input and an output, queues `work` on them, and orders their owners' queues after it.
    pub(crate) fn run<I: Element, O: Element>(
        &self,
        (input_name, input): (&'static str, View<I>),
        (_output_name, output): (&'static str, ViewMut<O>),
        work: impl FnOnce(Source<I>, Sink<O>) -> Result<()>,
    ) -> Result<()> {
        work(self.admit(input_name, input)?, output.sink)
    }
}

/// `cpu`, or `cuda:N`.
impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.cuda_ordinal() {
            Some(ordinal) => write!(formatter, "cuda:{ordinal}"),
            None => formatter.write_str("cpu"),
        }
    }
}
