//! cuFFT, loaded when it is first needed.

use std::env;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use libloading::os::unix::{Library, RTLD_LAZY};

use super::driver::Handle;
use super::gpu::{Gpu, lock};
use super::{Memory, Stream, process};
use crate::error::{Error, Result};

const PATH_VARIABLE: &str = "RUSTNUFFT_CUFFT";
/// Each name, newest first, with the oldest driver that it runs on.
const LIBRARIES: [(&str, u32); 2] = [("libcufft.so.12", 13_000), ("libcufft.so.11", 12_000)];
const COMPLEX_F32: i32 = 0x29;
const COMPLEX_F64: i32 = 0x69;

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

/// Unnormalised complex transforms, in place, of a batch of contiguous row-major arrays.
pub struct Fft {
    cufft: &'static Cufft,
    gpu: &'static Gpu,
    /// Locked because setting the stream and executing are two calls.
    plan: Mutex<i32>,
    double: bool,
    work: Memory,
}

impl Fft {
    pub fn new(stream: &Stream, lengths: &[usize], batch: usize, double: bool) -> Result<Self> {
        let (cufft, gpu) = (cufft()?, stream.gpu);
        let distance = lengths.iter().product::<usize>() as i64;
        let mut lengths: Vec<i64> = lengths.iter().map(|&length| length as i64).collect();
        let kind = if double { COMPLEX_F64 } else { COMPLEX_F32 };
        // SAFETY: each pointer is to as many integers as cuFFT reads or writes there, and the work
        // area lives as long as the plan.
        gpu.enter(|| unsafe {
            let (mut plan, mut work_bytes) = (0, 0);
            cufft.cufftCreate(&mut plan)?;
            let mut fft = Self { cufft, gpu, plan: Mutex::new(plan), double, work: Memory::default() };
            cufft.cufftSetAutoAllocation(plan, 0)?;
            let (rank, lengths, packed) = (lengths.len() as i32, lengths.as_mut_ptr(), null_mut());
            cufft.cufftMakePlanMany64(
                plan,
                rank,
                lengths,
                packed,
                1,
                distance,
                packed,
                1,
                distance,
                kind,
                batch as i64,
                &mut work_bytes,
            )?;
            if work_bytes > 0 {
                fft.work = stream.alloc(work_bytes)?;
                cufft.cufftSetWorkArea(plan, fft.work.address())?;
            }
            Ok(fft)
        })
    }

    /// Queues the transform.
    ///
    /// # Safety
    /// The whole batch at `address` is memory of this GPU that may be written, and no earlier run is
    /// under way on a stream that this one does not wait for.
    pub unsafe fn run(&self, stream: &Stream, address: u64, positive_exponent: bool) -> Result<()> {
        let sign = if positive_exponent { 1 } else { -1 };
        let execute = if self.double { Cufft::cufftExecZ2Z } else { Cufft::cufftExecC2C };
        // SAFETY: the caller's promise.
        let outcome = self.gpu.enter(|| unsafe {
            let plan = lock(&self.plan);
            self.cufft.cufftSetStream(*plan, stream.handle())?;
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

impl std::fmt::Debug for Fft {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Fft").field("double", &self.double).field("work", &self.work).finish()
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
    let places = [(PathBuf::new(), libc::RTLD_NOLOAD), (PathBuf::new(), 0), (toolkit, 0)];
    let names = || LIBRARIES.iter().filter(|(_, oldest)| driver >= *oldest).map(|(name, _)| name);
    places.iter().flat_map(|(folder, flags)| names().map(|name| (folder.join(name), *flags))).collect()
}

fn check(call: &'static str, code: i32) -> Result<()> {
    let name = match code {
        0 => return Ok(()),
        1 => "CUFFT_INVALID_PLAN",
        2 => "CUFFT_ALLOC_FAILED",
        4 => "CUFFT_INVALID_VALUE",
        5 => "CUFFT_INTERNAL_ERROR",
        6 => "CUFFT_EXEC_FAILED",
        7 => "CUFFT_SETUP_FAILED",
        8 => "CUFFT_INVALID_SIZE",
        16 => "CUFFT_NOT_SUPPORTED",
        _ => "a cuFFT status",
    };
    Err(Error::Gpu { call, code, name: name.into(), poisoned: false })
}
