//! Where transforms run.

use std::ffi::c_void;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::backend::Queue;
use crate::backend::cpu::Threads;
#[cfg(gpu)]
use crate::backend::gpu::cuda;
use crate::error::{Error, Result};
use crate::limits;

/// The CPU, or one stream of one GPU. Cloning is cheap, and clones share the threads or the stream.
///
/// Devices are equal if they are the same stream of the same GPU, or the CPU with the same choice of threads.
#[derive(Clone, Debug)]
pub struct Device {
    pub(crate) queue: Queue,
}

/// Evaluates a `Result` that needs the GPU. In a build without it, uses up the named arguments and
/// says why it is missing.
macro_rules! with_cuda {
    ($($argument:ident),* => $result:expr) => {{
        #[cfg(gpu)]
        let result = $result;
        #[cfg(not(gpu))]
        let result = {
            $(let _ = $argument;)*
            let remedy = match cfg!(feature = "gpu") {
                true => "the GPU needs 64-bit Linux or Windows",
                false => "build with the default feature `gpu`",
            };
            let reason = format!("this build has no GPU support; {remedy}");
            Err($crate::Error::GpuUnavailable { reason })
        };
        result
    }};
}
pub(crate) use with_cuda;

impl Device {
    /// Whether this build can use a GPU: it has the default feature `gpu`, and is for 64-bit Linux or Windows.
    pub const GPU_SUPPORT: bool = cfg!(gpu);

    /// The first usable GPU, or else the CPU.
    pub fn best() -> Self {
        (0..Self::cuda_count()).find_map(|ordinal| Self::cuda(ordinal).ok()).unwrap_or_else(Self::cpu)
    }

    /// The CPU, on the rayon pool that the caller is in, or else on rayon's global pool.
    ///
    /// A waiting transform runs none of the pool's other jobs, so those may lock or borrow a plan. To size
    /// the global pool yourself, call `build_global` before the first transform.
    pub fn cpu() -> Self {
        Self { queue: Queue::Cpu(Threads::all()) }
    }

    /// The CPU, on a rayon pool of your own, wherever the caller is.
    pub fn cpu_in_pool(pool: Arc<rayon::ThreadPool>) -> Self {
        Self { queue: Queue::Cpu(Threads::in_pool(pool)) }
    }

    /// The CPU, on this many threads. Results have the same bits at any count.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        if threads == 0 {
            return Err(Error::invalid(
                "thread count",
                threads,
                "use at least 1, or give no count for all cores",
            ));
        }
        limits::check("the number of threads", threads, limits::MAX_THREADS)?;
        Ok(Self { queue: Queue::Cpu(Threads::exactly(threads)) })
    }

    /// The GPU with this CUDA ordinal, on a new stream of its primary context.
    ///
    /// Without [GPU support](Self::GPU_SUPPORT), a driver or a suitable card, the error says what is missing.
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

    /// The GPU's ordinal, or `None` for the CPU.
    pub fn cuda_ordinal(&self) -> Option<usize> {
        self.queue.ordinal()
    }

    /// The GPU's `CUstream`, valid while this device or a clone lives, or `None` for the CPU.
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        self.queue.raw_stream()
    }

    #[cfg(gpu)]
    pub(crate) fn on_stream(stream: cuda::Stream) -> Self {
        Self { queue: Queue::Gpu(stream) }
    }

    /// The hardware, in words: the SIMD level and threads of the CPU, or the model of the GPU.
    pub fn description(&self) -> String {
        self.queue.description()
    }

    /// Waits until all work queued on this device is done.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }
}

/// `cpu`, or `cuda:N`.
impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.queue.fmt(formatter)
    }
}

/// From `best`, `cpu`, `cuda` or `cuda:N`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("best", _) => Ok(Self::best()),
            ("cpu", _) => Ok(Self::cpu()),
            ("cuda", _) => Self::cuda(0),
            (_, Some(Ok(ordinal))) => Self::cuda(ordinal),
            _ => Err(Error::invalid("device", name, "use best, cpu, cuda or cuda:N")),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        let [own, other] =
            [self, other].map(|Self { queue }| (queue.ordinal(), queue.raw_stream(), queue.threads()));
        own == other
    }
}

impl Eq for Device {}
