//! One GPU: its primary context, retained for good, and what all its streams share.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fmt};

use super::attributes::*;
use super::driver::{self, Handle, output};
use super::fft::Fft;
use super::pack::{SM_75, SM_90, Target};
use super::pool::Pool;
use super::process;
use super::relay::Relay;
use crate::error::{Error, Result};
use crate::fork_safe::lock;

static OPENED: Mutex<BTreeMap<usize, &Gpu>> = Mutex::new(BTreeMap::new());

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
    pub description: String,
    pub target: Target,
    pub properties: Properties,
    pub has_pools: bool,
    /// Made when it is first needed.
    pub pool: OnceLock<Option<Pool>>,
    pub kernels: Mutex<BTreeMap<String, Handle>>,
    /// The one that was asked for last comes last.
    pub fft_plans: Mutex<Vec<Arc<Fft>>>,
    pub idle_relays: Mutex<Vec<Relay>>,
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
        if let Some(gpu) = opened.get(&ordinal) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::open(ordinal)?));
        Ok(opened.entry(ordinal).or_insert(gpu))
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
        let has_pools = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let (pool, kernels, fft_plans, idle_relays) = Default::default();
        Ok(Self {
            ordinal,
            context,
            description,
            target,
            properties,
            has_pools,
            pool,
            kernels,
            fft_plans,
            idle_relays,
        })
    }

    /// Gives back the GPU's memory that nothing uses, once the queued work is done.
    pub fn release_idle(&self) -> Result<()> {
        self.enter(|| {
            let plans: Vec<_> =
                lock(&self.fft_plans).extract_if(.., |plan| Arc::strong_count(plan) == 1).collect();
            drop(plans);
            self.pool.get().and_then(Option::as_ref).map_or(Ok(()), Pool::release_idle)
        })
    }

    /// Runs `work` with this GPU's context current.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        in_context(self.context, work)
    }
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
    let opened: Vec<_> = lock(&OPENED).values().copied().collect();
    opened.into_iter().try_for_each(|gpu| {
        let relays = std::mem::take(&mut *lock(&gpu.idle_relays));
        drop(relays);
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
            "has a driver for CUDA {major}.{minor}, but needs CUDA 12.0: install version 525 or newer"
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
