//! cuFFT, loaded when it is first needed.

use std::env;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::capture::Graphs;
use super::driver::Handle;
use super::gpu::Gpu;
use super::{Memory, Stream, process};
use crate::error::{Error, Result};
use crate::fork_safe::lock;

const PATH_VARIABLE: &str = "RUSTNUFFT_CUFFT";
/// Each name, newest first, with the oldest driver that it runs on.
const LIBRARIES: [(&str, u32); 2] = [("libcufft.so.12", 13_000), ("libcufft.so.11", 12_000)];
/// Where a binding's packages may have a cuFFT.
pub static CUFFT_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();
const COMPLEX_F32: i32 = 0x29;
const COMPLEX_F64: i32 = 0x69;
const ALLOC_FAILED: i32 = 2;
const INTERNAL_ERROR: i32 = 5;
/// Making a plan takes milliseconds, so a GPU keeps this many idle ones. They have no work area of their own.
const KEPT_PLANS: usize = 16;
/// With less free than this, cuFFT's internal error is its failure to load a kernel or a table.
const PLANNING_BYTES: usize = 128 << 20;

macro_rules! cufft_functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Cufft {
            $($name: unsafe extern "C" fn($($type),*) -> i32,)*
            _library: Library,
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Cufft {
            fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the functions' signatures, and the library is kept beside them.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* _library: library }) }
            }

            $(unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                // SAFETY: as for cuFFT's function of this name.
                check(stringify!($name), unsafe { (self.$name)($($argument),*) })
            })*
        }
    };
}

cufft_functions! {
    cufftGetVersion(version: *mut i32);
    cufftCreate(plan: *mut i32);
    cufftDestroy(plan: i32);
    cufftSetAutoAllocation(plan: i32, automatic: i32);
    cufftMakePlanMany64(
        plan: i32, rank: i32, lengths: *mut i64, input_shape: *mut i64, input_stride: i64, input_distance: i64,
        output_shape: *mut i64, output_stride: i64, output_distance: i64, kind: i32, batch: i64, work_bytes: *mut usize
    );
    cufftSetWorkArea(plan: i32, address: u64);
    cufftSetStream(plan: i32, stream: Handle);
    cufftExecC2C(plan: i32, input: u64, output: u64, sign: i32);
    cufftExecZ2Z(plan: i32, input: u64, output: u64, sign: i32);
}

/// A batch of row-major arrays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FftShape {
    pub lengths: Vec<usize>,
    pub batch: usize,
    /// From the start of one to that of the next.
    pub distance: usize,
    pub is_double: bool,
}

/// Unnormalised complex transforms, in place. Any number of streams may run one at once.
pub struct Fft {
    cufft: &'static Cufft,
    gpu: &'static Gpu,
    /// Locked because setting the stream and the work area and executing are three calls.
    plan: Mutex<i32>,
    made: Instant,
    /// They hold the addresses of the plan's tables.
    graphs: Graphs,
    pub shape: FftShape,
    pub work_bytes: usize,
}

impl Fft {
    pub fn get(stream: &Stream, shape: &FftShape) -> Result<Arc<Self>> {
        let (cufft, gpu) = (cufft()?, stream.gpu);
        let lacked_memory = |error: &Error| match error {
            Error::Gpu { code: ALLOC_FAILED, .. } => true,
            Error::Gpu { code: INTERNAL_ERROR, .. } => {
                gpu.free_bytes().is_ok_and(|free| free < PLANNING_BYTES)
            }
            _ => false,
        };
        gpu.enter(|| {
            let kept = lock(&gpu.fft_plans).extract_if(.., |plan| plan.shape == *shape).next();
            let make = || {
                // cuFFT fills its tables on the default stream, so that stream must be able to take work.
                Stream::wrap(gpu, Handle::default(), None).capture().map_err(|error| match error {
                    Error::InvalidArgument { .. } => Error::invalid(
                        "use",
                        format_args!("of cuFFT's planner"),
                        "it would spoil the graph that a blocking stream is capturing; build this plan outside \
                         the capture, or capture on a non-blocking stream",
                    ),
                    other => other,
                })?;
                gpu.with_room(PLANNING_BYTES, lacked_memory, || Self::new(cufft, gpu, shape)).map(Arc::new)
            };
            let plan = kept.map_or_else(make, Ok)?;
            lock(&gpu.fft_plans).push(plan.clone());
            Self::evict(gpu, KEPT_PLANS);
            Ok(plan)
        })
    }

    /// Destroys the plans that no operator and no graph uses, but for the `kept` latest.
    pub(super) fn evict(gpu: &Gpu, kept: usize) {
        let is_idle = |plan: &Arc<Self>| Arc::strong_count(plan) == 1 && !plan.graphs.may_use(plan.made);
        let mut plans = lock(&gpu.fft_plans);
        let excess = plans.iter().filter(|plan| is_idle(plan)).count().saturating_sub(kept);
        let evicted: Vec<_> = plans.extract_if(.., |plan| is_idle(plan)).take(excess).collect();
        // Destroying a plan waits for the GPU, so the lock is released first.
        drop((plans, evicted));
    }

    fn new(cufft: &'static Cufft, gpu: &'static Gpu, shape: &FftShape) -> Result<Self> {
        let distance = shape.distance as i64;
        let mut lengths: Vec<i64> = shape.lengths.iter().map(|&length| length as i64).collect();
        let kind = if shape.is_double { COMPLEX_F64 } else { COMPLEX_F32 };
        // SAFETY: each pointer is to as many integers as cuFFT reads or writes there.
        unsafe {
            let mut plan = 0;
            cufft.cufftCreate(&mut plan)?;
            let (made, graphs) = (Instant::now(), Graphs::default());
            let mut fft = Self {
                cufft,
                gpu,
                plan: Mutex::new(plan),
                made,
                graphs,
                shape: shape.clone(),
                work_bytes: 0,
            };
            cufft.cufftSetAutoAllocation(plan, 0)?;
            let (rank, is_dense) = (lengths.len() as i32, distance == lengths.iter().product());
            let lengths = lengths.as_mut_ptr();
            // Without an embedding cuFFT ignores the distance.
            let embedding = if is_dense { null_mut() } else { lengths };
            let (batch, work_bytes) = (shape.batch as i64, &raw mut fft.work_bytes);
            cufft.cufftMakePlanMany64(
                plan, rank, lengths, embedding, 1, distance, embedding, 1, distance, kind, batch, work_bytes,
            )?;
            Ok(fft)
        }
    }

    /// Queues the transform.
    ///
    /// # Safety
    /// The whole batch at `address` is memory of this GPU that may be written.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        address: u64,
        work: &mut Memory<u8>,
        positive_exponent: bool,
    ) -> Result<()> {
        assert!(work.len() >= self.work_bytes);
        self.graphs.note(stream, stream.capture()?)?;
        let sign = if positive_exponent { 1 } else { -1 };
        let execute = if self.shape.is_double { Cufft::cufftExecZ2Z } else { Cufft::cufftExecC2C };
        // SAFETY: the caller's promise.
        let outcome = self.gpu.enter(|| unsafe {
            let plan = lock(&self.plan);
            self.cufft.cufftSetStream(*plan, stream.handle())?;
            if self.work_bytes > 0 {
                self.cufft.cufftSetWorkArea(*plan, work.span().address)?;
            }
            execute(self.cufft, *plan, address, address, sign)
        });
        // cuFFT does not tell a poisoned context from its other failures, but the driver does.
        outcome.or_else(|error| stream.synchronize().and(Err(error)))
    }
}

impl Drop for Fft {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the plan. cuFFT frees its tables with a call that synchronises.
        let _ = self.gpu.enter(|| unsafe { self.cufft.cufftDestroy(*lock(&self.plan)) });
    }
}

/// 1000 × major + 100 × minor + patch.
pub fn cufft_version() -> Result<u32> {
    let mut version = 0;
    // SAFETY: writes one integer.
    unsafe { cufft()?.cufftGetVersion(&mut version) }?;
    Ok(version.unsigned_abs())
}

/// A failure is not remembered: the program may yet load cuFFT itself.
fn cufft() -> Result<&'static Cufft> {
    static LOADED: OnceLock<Cufft> = OnceLock::new();

    process::start()?;
    if let Some(cufft) = LOADED.get() {
        return Ok(cufft);
    }
    let candidates = candidates(process::driver_version()?);
    let open = |(path, flags): &(PathBuf, i32)| {
        // SAFETY: cuFFT's initialisers have no precondition.
        unsafe { Library::open(Some(path), RTLD_LAZY | flags) }.and_then(Cufft::bind).ok()
    };
    let cufft = candidates.iter().find_map(open).ok_or_else(|| {
        let tried =
            candidates.iter().filter(|(_, flags)| *flags == 0).map(|(path, _)| path.to_string_lossy());
        let tried = tried.collect::<Vec<_>>().join(", ");
        let reason = format!(
            "cuFFT was not found (tried {tried}); install it from the CUDA toolkit, and add its folder to \
             LD_LIBRARY_PATH or name the file in {PATH_VARIABLE}"
        );
        Error::GpuUnavailable { reason }
    })?;
    Ok(LOADED.get_or_init(|| cufft))
}

/// What to give `dlopen`, in order: a copy that is loaded already saves hundreds of megabytes.
fn candidates(driver: u32) -> Vec<(PathBuf, i32)> {
    if let Some(path) = env::var_os(PATH_VARIABLE) {
        return vec![(path.into(), 0)];
    }
    let toolkit = PathBuf::from(env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into())).join("lib64");
    let names = || LIBRARIES.iter().filter(|(_, oldest)| driver >= *oldest).map(|(name, _)| name);
    // A wheel's cuFFT finds the libraries that it needs from its own path, so links are followed.
    let offered = names()
        .flat_map(|name| CUFFT_FOLDERS.get().into_iter().flatten().map(move |folder| folder.join(name)))
        .filter_map(|file| file.canonicalize().ok());
    let files = offered.chain(names().map(PathBuf::from)).chain(names().map(|name| toolkit.join(name)));
    names().map(|name| (name.into(), libc::RTLD_NOLOAD)).chain(files.map(|file| (file, 0))).collect()
}

fn check(call: &'static str, code: i32) -> Result<()> {
    let name = match code {
        0 => return Ok(()),
        1 => "CUFFT_INVALID_PLAN",
        ALLOC_FAILED => "CUFFT_ALLOC_FAILED",
        4 => "CUFFT_INVALID_VALUE",
        INTERNAL_ERROR => "CUFFT_INTERNAL_ERROR",
        6 => "CUFFT_EXEC_FAILED",
        7 => "CUFFT_SETUP_FAILED",
        8 => "CUFFT_INVALID_SIZE",
        16 => "CUFFT_NOT_SUPPORTED",
        _ => "a cuFFT status",
    };
    Err(Error::Gpu { call, code, name: name.into(), poisoned: false })
}
