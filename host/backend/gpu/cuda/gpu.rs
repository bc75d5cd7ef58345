//! One GPU: its primary context, retained for good, and what all its streams share.
//!
//! `cudaDeviceReset` destroys all that is in the context, which then starts anew under another id. So a `Gpu`
//! stands for one life of the context, and the next life gets a new one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Mutex, OnceLock};
use std::{env, fmt, ptr};

use super::attributes::*;
use super::driver::{self, Handle, output, status};
use super::kernel::Slot;
use super::mailbox::Mailbox;
use super::memory::Block;
use super::pack::{SM_75, SM_90, Target};
use super::pool::Pool;
use super::staging::PinnedBuffer;
use super::{Stream, process};
use crate::error::{Error, Result};
use crate::fork_safe::lock;

static OPENED: Mutex<BTreeMap<usize, &Gpu>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The GPU that this thread has [entered](Gpu::enter) last and not left, or null.
    static ENTERED: Cell<*const Gpu> = const { Cell::new(ptr::null()) };
}

/// What a choice of kernels depends on.
#[derive(Clone, Debug)]
pub struct Properties {
    pub multiprocessors: usize,
    /// The most shared memory that a block may have.
    pub shared_bytes: usize,
    pub l2_bytes: usize,
    /// Whether the kernels are those compiled for sm_90.
    pub hopper: bool,
    /// Whether `f64` runs at a quarter of the rate of `f32`, or better.
    pub fast_f64: bool,
    /// The compute capability, times ten.
    pub architecture: u32,
    /// The most blocks on one multiprocessor.
    pub resident_blocks: usize,
    pub cycles_per_second: f64,
    /// The memory's peak.
    pub bytes_per_second: f64,
}

pub struct Gpu {
    pub ordinal: usize,
    pub context: Handle,
    context_id: u64,
    pub description: String,
    pub target: Target,
    pub properties: Properties,
    pub has_pools: bool,
    /// Whether its memory is the host's.
    pub is_integrated: bool,
    /// Made when it is first needed.
    pub pool: OnceLock<Option<Pool>>,
    deputy: OnceLock<Stream>,
    /// Memory that has been dropped, but that a graph or a capture keeps from being freed.
    pub postponed: Mutex<Vec<Block>>,
    pub kernels: Mutex<BTreeMap<String, Slot>>,
    pub idle_mailboxes: Mutex<Vec<Mailbox>>,
    pub idle_pinned_buffers: Mutex<Vec<PinnedBuffer>>,
}

impl Gpu {
    pub fn get(ordinal: usize) -> Result<&'static Self> {
        let count = process::gpu_count()?;
        if ordinal >= count {
            let reason = format!(
                "cuda:{ordinal} was asked for, but the driver sees {count} GPUs, numbered from 0; check CUDA_VISIBLE_DEVICES"
            );
            return Err(Error::GpuUnavailable { reason });
        }
        let mut opened = lock(&OPENED);
        if let Some(gpu) = opened.get(&ordinal).filter(|gpu| !gpu.was_reset()) {
            return Ok(gpu);
        }
        let gpu = &*Box::leak(Box::new(Self::open(ordinal)?));
        if let Some(pool) = opened.insert(ordinal, gpu).and_then(Self::existing_pool) {
            // SAFETY: the reset ended all work on the old pool, and its GPU refuses every later call.
            gpu.enter(|| unsafe { pool.destroy() })?;
        }
        Ok(gpu)
    }

    fn open(ordinal: usize) -> Result<Self> {
        // SAFETY: writes one integer.
        let device = output(|device| unsafe { driver::cuDeviceGet(device, ordinal as i32) })?;
        let attribute = |attribute: u32| {
            // SAFETY: writes one integer.
            output(|value| unsafe { driver::cuDeviceGetAttribute(value, attribute, device) })
                .map(|value| value as usize)
        };
        let mut name = [0u8; 256];
        // SAFETY: writes within `name`.
        unsafe { driver::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let description = format!("{name}, sm_{architecture}");

        let force_sm_75 = env::var_os("RUSTNUFFT_FORCE_SM75").is_some_and(|value| value == "1");
        let target =
            choose_target(architecture as u32, process::driver_version()?, force_sm_75).map_err(|lack| {
                Error::GpuUnavailable { reason: format!("cuda:{ordinal} ({description}) {lack}") }
            })?;
        let properties = Properties {
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .min(shared_bytes_cap()?),
            l2_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            hopper: target == SM_90,
            fast_f64: attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? <= 4,
            architecture: architecture as u32,
            resident_blocks: attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            cycles_per_second: 1e3 * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? as f64,
            // Each line moves two bits in a cycle.
            bytes_per_second: 1e3
                * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? as f64
                * attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? as f64
                / 4.0,
        };
        // SAFETY: writes one handle.
        let context = output(|context| unsafe { driver::cuDevicePrimaryCtxRetain(context, device) })?;
        let (pool, deputy, postponed, kernels, idle_mailboxes, idle_pinned_buffers) = Default::default();
        Ok(Self {
            ordinal,
            context,
            context_id: context_id(context)?,
            description,
            target,
            properties,
            has_pools: attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            is_integrated: attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
            pool,
            deputy,
            postponed,
            kernels,
            idle_mailboxes,
            idle_pinned_buffers,
        })
    }

    fn was_reset(&self) -> bool {
        match context_id(self.context) {
            Ok(id) => id != self.context_id,
            Err(error) => matches!(error, Error::Gpu { code: status::CONTEXT_IS_DESTROYED, .. }),
        }
    }

    pub fn existing_pool(&self) -> Option<&Pool> {
        self.pool.get()?.as_ref()
    }

    /// The blocking stream that [stands in](Stream::for_ordering) for the default one.
    pub fn deputy(&'static self) -> Result<&'static Stream> {
        match self.deputy.get() {
            Some(deputy) => Ok(deputy),
            None => Stream::create(self, 0).map(|deputy| self.deputy.get_or_init(|| deputy)),
        }
    }

    /// Gives back the GPU's memory that nothing uses, once the work that is queued on it is done.
    pub fn release_idle(&self) -> Result<()> {
        self.enter(|| {
            self.free_postponed();
            self.existing_pool().map_or(Ok(()), Pool::release_idle)
        })
    }

    /// Runs `work` with this GPU's context current, and with the thread's capture mode relaxed. In any other mode,
    /// an allocation, a free or a wait would spoil the graph captures of other streams.
    ///
    /// `work` runs none of the user's code, which might change either, so entering again inside it is free.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        const RELAXED: u32 = 2;

        struct Restore(u32, *const Gpu);

        impl Drop for Restore {
            fn drop(&mut self) {
                ENTERED.set(self.1);
                // SAFETY: it reads and writes one integer, which holds a mode that the driver gave.
                let _ = unsafe { driver::cuThreadExchangeStreamCaptureMode(&mut self.0) };
            }
        }

        if ptr::eq(ENTERED.get(), self) {
            return work();
        }
        in_context(self.context, || {
            if self.was_reset() {
                let reason = format!(
                    "{self:?} was reset after this device, plan or buffer was made, which destroyed it; make it again"
                );
                return Err(Error::GpuUnavailable { reason });
            }
            let mut mode = RELAXED;
            // SAFETY: it reads and writes one integer, which holds a valid mode.
            unsafe { driver::cuThreadExchangeStreamCaptureMode(&mut mode) }?;
            let _restore = Restore(mode, ENTERED.replace(self));
            work()
        })
    }
}

fn context_id(context: Handle) -> Result<u64> {
    // SAFETY: a retained primary context keeps its handle through a reset, and the call writes one integer.
    output(|id| unsafe { driver::cuCtxGetId(context, id) })
}

pub fn in_context<T>(context: Handle, work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Pop;

    impl Drop for Pop {
        fn drop(&mut self) {
            // SAFETY: pops what was pushed below.
            let _ = output(|popped| unsafe { driver::cuCtxPopCurrent_v2(popped) });
        }
    }

    process::refuse_if_forked()?;
    // SAFETY: writes one handle.
    if output(|current| unsafe { driver::cuCtxGetCurrent(current) })? == context {
        return work();
    }
    // SAFETY: the handle came from the driver.
    unsafe { driver::cuCtxPushCurrent_v2(context) }?;
    let _pop = Pop;
    work()
}

/// It starts no driver. A forked child has nothing of its own to give back.
pub fn release_memory() -> Result<()> {
    if process::refuse_if_forked().is_err() {
        return Ok(());
    }
    let opened: Vec<_> = lock(&OPENED).keys().copied().collect();
    opened.into_iter().try_for_each(|ordinal| {
        let gpu = Gpu::get(ordinal)?;
        let buffers = std::mem::take(&mut *lock(&gpu.idle_pinned_buffers));
        let mailboxes = std::mem::take(&mut *lock(&gpu.idle_mailboxes));
        drop((buffers, mailboxes));
        gpu.release_idle()
    })
}

/// The best kernels for a card and a driver, or what is lacking.
fn choose_target(architecture: u32, driver: u32, force_sm_75: bool) -> Result<Target, String> {
    if architecture < SM_75.architecture {
        Err("is too old: the kernels need sm_75 (Turing) or newer".into())
    } else if driver < SM_75.driver {
        let (major, minor) = (driver / 1000, driver % 1000 / 10);
        Err(format!(
            "has a driver for CUDA {major}.{minor}, but needs CUDA 12.0: install version {} or newer",
            process::OLDEST_DRIVER
        ))
    } else if architecture < SM_90.architecture || driver < SM_90.driver || force_sm_75 {
        Ok(SM_75)
    } else {
        Ok(SM_90)
    }
}

fn shared_bytes_cap() -> Result<usize> {
    const NAME: &str = "RUSTNUFFT_SHARED_BYTES";
    let Ok(value) = env::var(NAME) else { return Ok(usize::MAX) };
    let bytes = value.parse().ok().filter(|&bytes| bytes >= 48 << 10);
    bytes.ok_or_else(|| Error::invalid(NAME, value, "use a number of bytes from 49152 up, or unset it"))
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "cuda:{}", self.ordinal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_card_gets_kernels_that_it_can_run_or_a_reason() {
        assert_eq!(choose_target(89, 13_000, false), Ok(SM_75));
        assert_eq!(choose_target(90, 12_000, false), Ok(SM_75));
        assert_eq!(choose_target(90, 13_000, true), Ok(SM_75));
        assert_eq!(choose_target(150, 15_000, false), Ok(SM_90));
        assert!(choose_target(70, 13_000, false).unwrap_err().contains("sm_75"));
        assert!(choose_target(80, 11_080, false).unwrap_err().contains("CUDA 11.8"));
    }
}
