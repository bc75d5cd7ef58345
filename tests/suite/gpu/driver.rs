//! The driver, called behind the library's back.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

pub type Handle = *mut c_void;

pub fn symbol(name: &str) -> *mut c_void {
    let c_name = CString::new(name).unwrap();
    // SAFETY: the driver's initialisers have no precondition.
    let address = unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "there is no driver");
        libc::dlsym(library, c_name.as_ptr())
    };
    assert!(!address.is_null(), "this driver has no {name}");
    address
}

/// Calls a driver function, whose arguments must have its parameters' types, and asserts success.
/// After `@status`, it gives the status instead.
macro_rules! driver {
    (@inferred $argument:expr) => { _ };
    (@status $name:ident($($argument:expr),*)) => {{
        let address = $crate::gpu::driver::symbol(stringify!($name));
        // SAFETY: each use follows the driver's manual.
        unsafe {
            std::mem::transmute::<*mut std::ffi::c_void, unsafe extern "C" fn($(driver!(@inferred $argument)),*) -> i32>(address)($($argument),*)
        }
    }};
    ($name:ident($($argument:expr),*)) => {
        assert_eq!(driver!(@status $name($($argument),*)), 0, stringify!($name))
    };
}

/// What a driver function writes through the pointer that it is given.
pub fn handle_from(call: impl FnOnce(*mut Handle)) -> Handle {
    let mut handle = null_mut();
    call(&raw mut handle);
    handle
}

pub fn current_context() -> Handle {
    handle_from(|context| driver!(cuCtxGetCurrent(context)))
}

/// Makes a GPU's primary context current, as the CUDA runtime does.
pub fn use_primary_context(ordinal: i32) -> Handle {
    driver!(cuInit(0u32));
    let context = handle_from(|context| driver!(cuDevicePrimaryCtxRetain(context, ordinal)));
    driver!(cuCtxSetCurrent(context));
    context
}

/// A stream of the current context that the default stream does not order.
pub fn non_blocking_stream() -> Handle {
    handle_from(|stream| driver!(cuStreamCreate(stream, 1u32)))
}

/// Memory of the current context, which is never freed.
pub fn allocate(bytes: usize) -> u64 {
    let mut address = 0u64;
    driver!(cuMemAlloc_v2(&raw mut address, bytes));
    address
}

/// On the GPU of the current context.
pub fn free_bytes() -> usize {
    let (mut free, mut total) = (0usize, 0usize);
    driver!(cuMemGetInfo_v2(&raw mut free, &raw mut total));
    free
}

/// One of the fake driver's records.
pub fn figure(name: &CStr) -> u64 {
    type Figure = unsafe extern "C" fn(*const c_char) -> u64;
    // SAFETY: this is its signature.
    unsafe { std::mem::transmute::<*mut c_void, Figure>(symbol("fake_cuda_figure"))(name.as_ptr()) }
}
