//! Where transforms run.

use std::ffi::c_void;
use std::fmt;

#[cfg(feature = "cuda")]
use crate::cuda;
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
    #[cfg(feature = "cuda")]
    Cuda(cuda::Stream),
}

/// Evaluates a `Result` that needs the feature `cuda`. Without it, uses up the named arguments and
/// says how to enable it.
macro_rules! with_cuda {
    ($($argument:ident),* => $result:expr) => {{
        #[cfg(feature = "cuda")]
        let result = $result;
        #[cfg(not(feature = "cuda"))]
        let result = {
            $(let _ = $argument;)*
            let reason = "this build has no GPU support; build with `--features cuda`".into();
            Err($crate::Error::GpuUnavailable { reason })
        };
        result
    }};
}
pub(crate) use with_cuda;

impl Device {
    /// The first usable GPU, or else the CPU.
    pub fn best() -> Self {
        (0..Self::cuda_count()).find_map(|ordinal| Self::cuda(ordinal).ok()).unwrap_or_else(Self::cpu)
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

    /// The GPU with this CUDA ordinal, on a new stream of its primary context.
    ///
    /// Without the feature `cuda`, a driver or a suitable card, the error says what is missing.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        with_cuda!(ordinal => cuda::Stream::new(ordinal).map(Self::on_stream))
    }

    /// How many GPUs the driver sees. If there is none, [`Device::cuda`] says why.
    pub fn cuda_count() -> usize {
        with_cuda!(=> cuda::gpu_count()).unwrap_or(0)
    }

    /// The newest CUDA that the driver supports, such as `13.0`, or why there is no driver.
    pub fn cuda_driver_version() -> Result<String> {
        let version: u32 = with_cuda!(=> cuda::driver_version())?;
        Ok(format!("{}.{}", version / 1000, version % 1000 / 10))
    }

    /// Loads cuFFT and gives its version, such as `12.0.0`, or says how to get it.
    pub fn cufft_version() -> Result<String> {
        let version: u32 = with_cuda!(=> cuda::cufft_version())?;
        Ok(format!("{}.{}.{}", version / 1000, version % 1000 / 100, version % 100))
    }

    /// The GPU's ordinal, or `None` for the CPU.
    pub fn cuda_ordinal(&self) -> Option<usize> {
        match &self.backend {
            Backend::Cpu(_) => None,
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => Some(stream.ordinal()),
        }
    }

    /// The GPU's `CUstream`, valid while this device or a clone lives, or `None` for the CPU.
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        match &self.backend {
            Backend::Cpu(_) => None,
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => Some(stream.raw()),
        }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn on_stream(stream: cuda::Stream) -> Self {
        Self { backend: Backend::Cuda(stream) }
    }

    /// The hardware, in words: the SIMD level and threads of the CPU, or the model of the GPU.
    pub fn description(&self) -> String {
        match &self.backend {
            Backend::Cpu(threads) => threads.description(),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.description().into(),
        }
    }

    /// Waits until all work queued on this device is done.
    pub fn synchronize(&self) -> Result<()> {
        match &self.backend {
            Backend::Cpu(_) => Ok(()),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.synchronize(),
        }
    }

    pub(crate) fn cost_model(&self) -> &dyn CostModel {
        match &self.backend {
            Backend::Cpu(threads) => threads,
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream,
        }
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
