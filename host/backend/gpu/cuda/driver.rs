//! The driver functions that we call, with their statuses turned into errors.
//!
//! `cust::sys` lacks the newer functions. It also returns an enum that lacks the newer statuses, and receiving
//! one of those would be undefined behaviour. So each function is looked up by name, and returns an integer.
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::{mem, ptr};

use crate::error::{Error, Result};

/// A context, stream, event, pool, module or function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: the driver's handles may be used from any thread, and we never dereference them.
unsafe impl Send for Handle {}
// SAFETY: the driver's handles may be used from several threads at once, and we never dereference them.
unsafe impl Sync for Handle {}

impl Default for Handle {
    fn default() -> Self {
        Self(ptr::null_mut())
    }
}

pub mod status {
    pub const OUT_OF_MEMORY: i32 = 2;
    pub const NOT_INITIALIZED: i32 = 3;
    pub const STUB_LIBRARY: i32 = 34;
    pub const NO_DEVICE: i32 = 100;
    pub const UNSUPPORTED_PTX_VERSION: i32 = 222;
    pub const CONTEXT_IS_DESTROYED: i32 = 709;
    pub const CAPTURE_IMPLICIT: i32 = 906;

    /// Whether every later call in the context will fail too.
    pub fn poisons(status: i32) -> bool {
        matches!(status, 214 | 220 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721)
    }
}

/// The address of a function of the driver, or null.
macro_rules! address {
    ($name:ident) => {{
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
        super::loader::resolve(&ADDRESS, stringify!($name)).cast_const().cast::<()>()
    }};
}

macro_rules! driver_functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(
            /// # Safety
            /// As for the driver's function of this name.
            pub unsafe fn $name($($argument: $type),*) -> Result<()> {
                // SAFETY: the same C signature, with integers in place of enums.
                let status = unsafe {
                    mem::transmute::<*const (), Option<unsafe extern "C" fn($($type),*) -> i32>>(address!($name))
                        .map_or(status::STUB_LIBRARY, |function| function($($argument),*))
                };
                if status == 0 { Ok(()) } else { Err(failure(stringify!($name), status)) }
            }
        )*

        #[cfg(feature = "dlopen")]
        super::forward::forwarders! { $($name($($argument: $type),*);)* }
    };
}

driver_functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetName(name: *mut c_char, capacity: i32, device: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuCtxGetDevice(device: *mut i32);
    cuCtxGetId(context: Handle, id: *mut u64);
    cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    cuStreamCreate(stream: *mut Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamGetCtx(stream: Handle, context: *mut Handle);
    cuStreamGetCaptureInfo_v2(
        stream: Handle, state: *mut u32, id: *mut u64, graph: *mut Handle, nodes: *mut *const Handle, count: *mut usize
    );
    cuUserObjectCreate(
        object: *mut Handle, data: *mut c_void, destroy: unsafe extern "C" fn(*mut c_void), references: u32, flags: u32
    );
    cuGraphRetainUserObject(graph: Handle, object: Handle, references: u32, flags: u32);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventDestroy_v2(event: Handle);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventSynchronize(event: Handle);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(pointer: *mut *mut u8, bytes: usize, flags: u32);
    cuMemFreeHost(pointer: *mut u8);
    cuMemPoolCreate(pool: *mut Handle, properties: *const c_void);
    cuMemPoolDestroy(pool: Handle);
    cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const u64);
    cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut u64);
    cuMemPoolTrimTo(pool: Handle, kept_bytes: usize);
    cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle);
    cuMemFreeAsync(address: u64, stream: Handle);
    cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle);
    cuPointerGetAttributes(count: u32, attributes: *const u32, values: *const *mut c_void, address: u64);
    cuModuleLoadDataEx(module: *mut Handle, image: *const c_char, count: u32, options: *const u32, values: *mut *mut c_void);
    cuModuleGetLoadingMode(mode: *mut u32);
    cuLibraryLoadData(
        library: *mut Handle, image: *const c_char, jit_options: *const u32, jit_values: *mut *mut c_void, jit_count: u32,
        options: *const u32, values: *mut *mut c_void, count: u32
    );
    cuLibraryGetModule(module: *mut Handle, library: Handle);
    cuLibraryUnload(library: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuLaunchKernel(
        function: Handle, blocks_x: u32, blocks_y: u32, blocks_z: u32, threads_x: u32, threads_y: u32, threads_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
}

/// What a driver function writes through its output pointer.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

#[cold]
fn failure(call: &'static str, code: i32) -> Error {
    let mut name: *const c_char = ptr::null();
    // SAFETY: the same C signature, with integers in place of enums. A name is a static C string.
    let name = unsafe {
        type GetName = unsafe extern "C" fn(i32, *mut *const c_char) -> i32;
        if let Some(get_name) = mem::transmute::<*const (), Option<GetName>>(address!(cuGetErrorName)) {
            get_name(code, &mut name);
        }
        if name.is_null() { c"an unknown status" } else { CStr::from_ptr(name) }
    };
    Error::Gpu { call, code, name: name.to_string_lossy().into(), poisoned: status::poisons(code) }
}
