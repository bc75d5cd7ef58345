//! Loads kernels from the pack as they are needed, and launches them.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::LazyLock;

use cust::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cust::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};

use super::Stream;
use super::driver::{self, Handle, output, status};
use super::gpu::{Gpu, lock};
use super::pack::Pack;
use crate::error::{Error, Result};
use crate::limits;

static PACK: LazyLock<Option<Pack>> =
    LazyLock::new(|| Pack::read(include_bytes!(concat!(env!("OUT_DIR"), "/kernels.pack"))));

/// A kernel on one GPU. It stays loaded until the process ends.
#[derive(Clone, Debug)]
pub struct Kernel {
    function: Handle,
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub blocks: usize,
    pub threads: u32,
    pub shared_bytes: usize,
}

impl Stream {
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.gpu.enter(|| {
            if let Some(kernel) = lock(&self.gpu.kernels).get(name) {
                return Ok(kernel.clone());
            }
            // Compiling takes long, so it holds no lock. Threads that race each leave a module.
            let kernel = load(self.gpu, name)?;
            Ok(lock(&self.gpu.kernels).entry(name.into()).or_insert(kernel).clone())
        })
    }

    /// Two kernels, compiled side by side if the driver has yet to compile them.
    pub fn kernel_pair(&self, first: &str, second: &str) -> Result<[Kernel; 2]> {
        if !self.gpu.enter(|| Ok(lock(&self.gpu.kernels).contains_key(second)))? {
            // Failures, of the thread or of either kernel, show again below.
            std::thread::scope(|scope| {
                let _ = std::thread::Builder::new().spawn_scoped(scope, || self.kernel(second));
                let _ = self.kernel(first);
            });
        }
        Ok([self.kernel(first)?, self.kernel(second)?])
    }

    /// Queues a kernel. No blocks is no work.
    ///
    /// # Safety
    /// The kernel is of this GPU and takes one `A`. Every address that it derives from `args` and the
    /// launch's shape is valid for that use.
    pub unsafe fn launch<A>(&self, kernel: &Kernel, launch: Launch, args: &A) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_untyped(kernel, launch, ptr::from_ref(args).cast_mut().cast()) }
    }

    unsafe fn launch_untyped(&self, kernel: &Kernel, launch: Launch, mut args: *mut c_void) -> Result<()> {
        let Launch { blocks, threads, shared_bytes } = launch;
        limits::check("the number of blocks in a launch", blocks, i32::MAX as usize)?;
        limits::check("the shared memory of a block", shared_bytes, self.properties().shared_bytes)?;
        let (function, shared_bytes, stream) = (kernel.function, shared_bytes as u32, self.handle());
        self.gpu.enter(|| match blocks as u32 {
            0 => Ok(()),
            // SAFETY: the promise of `launch`'s caller. The driver copies the argument before it returns.
            blocks => unsafe {
                driver::cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    &mut args,
                    ptr::null_mut(),
                )
            },
        })
    }
}

fn load(gpu: &Gpu, name: &str) -> Result<Kernel> {
    let architecture = gpu.target.architecture;
    let ptx = PACK.as_ref().and_then(|pack| CString::new(pack.ptx(architecture, name)?).ok());
    let (Some(ptx), Ok(symbol)) = (ptx, CString::new(name)) else {
        let reason = format!(
            "this build lacks the kernel {name} for sm_{architecture}; \
             rebuild it with RUSTNUFFT_KERNELS and RUSTNUFFT_PTX_PACK unset"
        );
        return Err(Error::GpuUnavailable { reason });
    };
    let module = compile(&ptx, name, gpu)?;
    let (attribute, shared_bytes) =
        (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, gpu.properties.shared_bytes);
    // SAFETY: the module is loaded and never unloaded.
    unsafe {
        let function = output(|function| driver::cuModuleGetFunction(function, module, symbol.as_ptr()))?;
        driver::cuFuncSetAttribute(function, attribute as u32, shared_bytes as i32)?;
        Ok(Kernel { function })
    }
}

fn compile(ptx: &CStr, name: &str, gpu: &Gpu) -> Result<Handle> {
    let mut log = [0u8; 4096];
    let options = [CU_JIT_ERROR_LOG_BUFFER as u32, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES as u32];
    let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: the image is a C string, and the log has the size given.
    let module = output(|module| unsafe {
        driver::cuModuleLoadDataEx(
            module,
            ptx.as_ptr(),
            options.len() as u32,
            options.as_ptr(),
            values.as_mut_ptr(),
        )
    });
    module.map_err(|error| match error {
        Error::Gpu { code, poisoned: false, .. } if code != status::OUT_OF_MEMORY => {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let remedy =
                if code == status::UNSUPPORTED_PTX_VERSION { "; install a newer driver" } else { "" };
            let reason =
                format!("the driver cannot compile {name} for {}: {error}{remedy}\n{log}", gpu.description);
            Error::GpuUnavailable { reason: reason.trim_end().into() }
        }
        other => other,
    })
}
