//! Loads kernels from the pack as they are needed, and launches them.

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, JoinHandle};

use super::attributes::*;
use super::driver::{self, Handle, output, status};
use super::gpu::Gpu;
use super::memory::is_out_of_memory;
use super::pack::Pack;
use super::{Stream, process};
use crate::error::{Error, Result};
use crate::fork_safe::lock;
use crate::limits;

/// About what loading a module takes of the GPU's memory.
const MODULE_BYTES: usize = 4 << 20;

static PACK: LazyLock<Option<Pack>> =
    LazyLock::new(|| Pack::read(include_bytes!(concat!(env!("OUT_DIR"), "/kernels.pack"))));

thread_local! {
    static PRELOADS: RefCell<Vec<JoinHandle<()>>> = const { RefCell::new(Vec::new()) };
}

/// A kernel's function, once it is loaded. The thread that is loading it holds the lock.
pub type Slot = Arc<Mutex<Option<Handle>>>;

/// The name of a kernel whose argument is an `A`.
pub struct KernelName<A>(String, PhantomData<fn(&A)>);

impl<A> KernelName<A> {
    /// # Safety
    /// If the pack has a kernel of this name, it takes one `A`.
    pub unsafe fn new(name: String) -> Self {
        Self(name, PhantomData)
    }
}

impl<A> From<KernelName<A>> for String {
    fn from(name: KernelName<A>) -> Self {
        name.0
    }
}

/// A kernel on one GPU, whose argument is an `A`. It stays loaded until the process ends.
pub struct Kernel<A>(Handle, PhantomData<fn(&A)>);

impl<A> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Kernel<A> {}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub blocks: usize,
    pub threads: u32,
    pub shared_bytes: usize,
}

impl Stream {
    pub fn kernel<A>(&self, name: KernelName<A>) -> Result<Kernel<A>> {
        function(self.gpu, &name.0).map(|function| Kernel(function, PhantomData))
    }

    /// Starts to load kernels side by side, since the driver may have to compile them first. The call that this thread
    /// is in goes on meanwhile, and [ends](await_preloads) only after them.
    pub fn preload(&self, names: Vec<String>) -> Result<()> {
        process::refuse_if_forked()?;
        let gpu = self.gpu;
        let mut kernels = lock(&self.gpu.kernels);
        for name in names {
            if let Entry::Vacant(entry) = kernels.entry(name) {
                let name = entry.key().clone();
                entry.insert(Slot::default());
                // Failures, of a thread or of a kernel, show again when the kernel is asked for.
                let thread = thread::Builder::new().spawn(move || drop(function(gpu, &name)));
                let _ = PRELOADS.try_with(|preloads| preloads.borrow_mut().extend(thread));
            }
        }
        Ok(())
    }

    /// Queues a kernel. No blocks is no work.
    ///
    /// # Safety
    /// The kernel is of this GPU. Every address that it derives from `args` and the
    /// launch's shape is valid for that use.
    pub unsafe fn launch<A>(&self, kernel: Kernel<A>, launch: Launch, args: &A) -> Result<()> {
        // SAFETY: this function's caller vouches for the kernel's GPU and for every address, and `args` has the
        // kernel's type.
        unsafe { self.launch_untyped(kernel.0, launch, ptr::from_ref(args).cast_mut().cast()) }
    }

    unsafe fn launch_untyped(&self, function: Handle, launch: Launch, mut args: *mut c_void) -> Result<()> {
        let Launch { blocks, threads, shared_bytes } = launch;
        limits::check("the number of blocks in a launch", blocks, i32::MAX as usize)?;
        limits::check("the shared memory of a block", shared_bytes, self.properties().shared_bytes)?;
        let shared_bytes = shared_bytes as u32;
        let stream = self.handle();
        self.gpu.enter(|| match blocks as u32 {
            0 => Ok(()),
            // SAFETY: the caller of `launch` vouches for every address that the kernel derives. The driver copies the
            // argument before it returns.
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

/// Waits for the threads that are loading kernels, since none may be left in the driver when the program ends.
pub(super) fn await_preloads() {
    for thread in PRELOADS.try_with(RefCell::take).unwrap_or_default() {
        let _ = thread.join();
    }
}

fn function(gpu: &Gpu, name: &str) -> Result<Handle> {
    process::refuse_if_forked()?;
    let mut kernels = lock(&gpu.kernels);
    let slot = kernels.get(name).cloned().unwrap_or_else(|| kernels.entry(name.into()).or_default().clone());
    drop(kernels);
    let mut loaded = lock(&slot);
    match *loaded {
        Some(function) => Ok(function),
        None => gpu
            .enter(|| gpu.with_room(MODULE_BYTES, is_out_of_memory, || load(gpu, name)))
            .inspect(|&function| *loaded = Some(function)),
    }
}

fn load(gpu: &Gpu, name: &str) -> Result<Handle> {
    let architecture = gpu.target.architecture;
    let ptx = PACK.as_ref().and_then(|pack| CString::new(pack.ptx(architecture, name)?).ok());
    let (Some(ptx), Ok(symbol)) = (ptx, CString::new(name)) else {
        let reason = format!(
            "this build lacks the kernel {name} for sm_{architecture}; \
             rebuild it with RUSTNUFFT_KERNELS and RUSTNUFFT_PTX_PACK unset"
        );
        return Err(Error::GpuUnavailable { reason });
    };
    let module = compile_as_library(&ptx).map_or_else(|| compile(&ptx, name, gpu), Ok)?;
    let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let shared_bytes = gpu.properties.shared_bytes;
    // SAFETY: the module is loaded and never unloaded.
    unsafe {
        let function = output(|function| driver::cuModuleGetFunction(function, module, symbol.as_ptr()))?;
        driver::cuFuncSetAttribute(function, attribute, shared_bytes as i32)?;
        Ok(function)
    }
}

/// The driver compiles one module at a time, but any number of libraries at once. `None` after any failure, and where
/// it loads eagerly, since it would then load a library on every GPU.
fn compile_as_library(ptx: &CStr) -> Option<Handle> {
    const LAZY: u32 = 2;
    // SAFETY: each call writes one integer or handle. The image is a C string, which the driver copies, and there are no
    // options.
    unsafe {
        output(|mode| driver::cuModuleGetLoadingMode(mode)).ok().filter(|&mode| mode == LAZY)?;
        let (names, values) = (ptr::null(), ptr::null_mut());
        let library = output(|library| {
            driver::cuLibraryLoadData(library, ptx.as_ptr(), names, values, 0, names, values, 0)
        })
        .ok()?;
        let module = output(|module| driver::cuLibraryGetModule(module, library));
        module.inspect_err(|_| drop(driver::cuLibraryUnload(library))).ok()
    }
}

fn compile(ptx: &CStr, name: &str, gpu: &Gpu) -> Result<Handle> {
    let mut log = [0u8; 4096];
    let options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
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
