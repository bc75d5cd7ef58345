//! Modules and launches. Of the PTX, only the version, the target and the entry's name are read.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustnufft_emulator::{FaultKind, Kernel, Launch, kernels};

use crate::context::{self, Context};
use crate::device::{self, DEFAULT_SHARED_BYTES, MAX_THREADS};
use crate::handles::{self, Handle};
use crate::memory::Scope;
use crate::record::{self, Counter};
use crate::settings::SETTINGS;
use crate::status::{self, Failure, INVALID_PTX, INVALID_VALUE, Outcome, give, misuse};
use crate::stream;

/// How the driver loads libraries. It has been lazy by default since CUDA 12.2.
const EAGER: u32 = 1;
const LAZY: u32 = 2;

/// A module holds one kernel, so one handle names both.
struct Module {
    context: Arc<Context>,
    kernel: &'static Kernel,
    target: u64,
    max_shared_bytes: AtomicU64,
}

/// PTX that no context has loaded yet.
struct Library(CString);

fn load(ptx: &CStr) -> Outcome<Handle> {
    let context = context::current()?;
    record::count(Counter::Allocations);
    let ptx = ptx.to_string_lossy();
    let after = |directive: &str| {
        let rest = ptx.split_once(directive).map_or("", |(_, rest)| rest.trim_start());
        rest.split(|c: char| c.is_whitespace() || "(,".contains(c)).next().unwrap_or_default()
    };
    let (Ok(version), Ok(target)) = (after(".version").parse::<f64>(), after(".target sm_").parse()) else {
        return misuse(INVALID_PTX, "no version or no target");
    };
    // ISA 7.x came with CUDA 11.x, and so on.
    if (version * 100.0).round() as u64
        > (SETTINGS.driver_version / 1000 - 4) * 100 + SETTINGS.driver_version % 1000
    {
        return Err(Failure::Refused(status::UNSUPPORTED_PTX_VERSION));
    }
    if target > SETTINGS.capability {
        return misuse(INVALID_PTX, format!("sm_{target} code on an sm_{} card", SETTINGS.capability));
    }
    let name = after(".entry");
    let Some(kernel) = kernels().find(|kernel| kernel.name == name) else {
        return misuse(INVALID_PTX, format!("this build of the kernels has no `{name}`"));
    };
    let max_shared_bytes = DEFAULT_SHARED_BYTES.min(SETTINGS.shared_bytes).into();
    Ok(handles::insert(Module { context, kernel, target, max_shared_bytes }))
}

fn get(handle: Handle) -> Outcome<Arc<Module>> {
    let module = handles::get::<Module>(handle)?;
    module.context.check_current("the module")?;
    Ok(module)
}

impl Module {
    fn check_launch(&self, grid: [u32; 3], block: [u32; 3], shared_bytes: u32) -> Outcome {
        let Kernel { name, max_threads, .. } = *self.kernel;
        let max_shared_bytes = self.max_shared_bytes.load(Relaxed);
        if !matches!(grid, [1..0x8000_0000, 1, 1]) {
            misuse(INVALID_VALUE, format!("{name} on a grid of {grid:?}"))
        } else if !matches!(block, [1..=1024, 1, 1]) || block[0] > max_threads {
            misuse(
                INVALID_VALUE,
                format!("{name} with blocks of {block:?}; its launch bound is {max_threads}"),
            )
        } else if u64::from(shared_bytes) > max_shared_bytes {
            misuse(INVALID_VALUE, format!("{name} with {shared_bytes} shared bytes, past {max_shared_bytes}"))
        } else {
            Ok(())
        }
    }

    fn run(&self, memory: &Scope, argument: &[u8], blocks: u32, threads: u32, shared_bytes: u32) {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let launch = Launch {
            kernel: self.kernel,
            argument,
            blocks,
            threads,
            shared_bytes,
            hopper: self.target >= 90,
            capability: SETTINGS.capability,
            strict: SETTINGS.strict,
            seed: (SETTINGS.seed << 32 | LAUNCHES.fetch_add(1, Relaxed)).wrapping_mul(0x9e37_79b9_7f4a_7c15),
            memory,
        };
        // SAFETY: the argument came from the caller of `cuLaunchKernel`.
        if let Err(fault) = unsafe { launch.run() } {
            record::problem(&format!(
                "{fault} (sm_{}, {blocks} blocks of {threads} threads, {shared_bytes} shared bytes)",
                self.target
            ));
            self.context.poison.get_or_init(|| match fault.kind {
                FaultKind::OutOfBounds => status::ILLEGAL_ADDRESS,
                FaultKind::Misaligned => status::MISALIGNED_ADDRESS,
                FaultKind::IllegalInstruction => status::ILLEGAL_INSTRUCTION,
                _ => status::LAUNCH_FAILED,
            });
        }
    }
}

driver_api! {
    fn cuModuleLoadData(module: *mut Handle, ptx: *const c_char) {
        give(module, load(CStr::from_ptr(ptx))?)
    }

    fn cuModuleLoadDataEx(module: *mut Handle, ptx: *const c_char, _: u32, _: *const u32, _: *const c_void) {
        give(module, load(CStr::from_ptr(ptx))?)
    }

    fn cuModuleGetLoadingMode(mode: *mut u32) {
        give(mode, if SETTINGS.driver_version < 12_020 { EAGER } else { LAZY })
    }

    fn cuLibraryLoadData(
        library: *mut Handle, ptx: *const c_char, _: *const u32, _: *const c_void, _: u32, _: *const u32, _: *const c_void, _: u32,
    ) {
        give(library, handles::insert(Library(CStr::from_ptr(ptx).into())))
    }

    fn cuLibraryGetModule(module: *mut Handle, library: Handle) {
        give(module, load(&handles::get::<Library>(library)?.0)?)
    }

    fn cuLibraryUnload(library: Handle) {
        handles::remove::<Library>(library)
    }

    fn cuModuleUnload(module: Handle) {
        get(module)?;
        handles::remove::<Module>(module)
    }

    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) {
        if CStr::from_ptr(name).to_bytes() != get(module)?.kernel.name.as_bytes() {
            return Err(Failure::Refused(status::NOT_FOUND));
        }
        give(function, module)
    }

    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32) {
        const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
        const PREFERRED_SHARED_MEMORY_CARVEOUT: u32 = 9;
        let module = get(function)?;
        match attribute {
            MAX_DYNAMIC_SHARED_SIZE_BYTES if value as u64 <= SETTINGS.shared_bytes => {
                module.max_shared_bytes.store(value as u64, Relaxed);
                Ok(())
            }
            PREFERRED_SHARED_MEMORY_CARVEOUT => Ok(()),
            _ => misuse(INVALID_VALUE, format!("attribute {attribute} cannot be {value}")),
        }
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: Handle, threads: i32, shared: u64) {
        get(function)?;
        let by_memory = device::shared_bytes_per_multiprocessor() / shared.max(1);
        give(blocks, by_memory.min(MAX_THREADS / threads.max(1) as u64) as i32)
    }

    fn cuLaunchKernel(
        function: Handle,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: *const *const u8,
        _extra: *const c_void,
    ) {
        let module = get(function)?;
        let stream = stream::get(stream)?;
        module.check_launch([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes)?;
        record::launch(module.kernel.name, module.target);
        let argument = std::slice::from_raw_parts(*arguments, module.kernel.argument_bytes).to_vec();
        let scope = stream.scope();
        stream.enqueue(move || module.run(&scope, &argument, grid_x, block_x, shared_bytes));
        Ok(())
    }
}
