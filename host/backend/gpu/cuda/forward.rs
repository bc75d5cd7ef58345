//! Defines the driver's functions as forwarders through `dlopen`, so that the linker drops its
//! reference to libcuda and the binary starts where there is no driver.
//!
//! Nothing here takes a lock, which a fork could leave held.
#![allow(non_snake_case)]

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use libloading::os::unix::Library;

use super::driver::Handle;

/// The address of a function of the driver, or null. `cache` keeps it.
pub fn resolve(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    static NO_DRIVER: AtomicBool = AtomicBool::new(false);

    let cached = cache.load(Ordering::Acquire);
    if !cached.is_null() || NO_DRIVER.load(Ordering::Relaxed) {
        return cached;
    }
    // SAFETY: the driver's initialisers have no precondition. It is never unloaded.
    let Ok(library) = unsafe { Library::new("libcuda.so.1") }.map(ManuallyDrop::new) else {
        NO_DRIVER.store(true, Ordering::Relaxed);
        return ptr::null_mut();
    };
    // SAFETY: only the address is taken.
    let address = unsafe { library.get::<*mut c_void>(name) }.map_or(ptr::null_mut(), |symbol| *symbol);
    cache.store(address, Ordering::Release);
    address
}

macro_rules! forwarders {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        // Hidden, so that a shared library of ours never stands in for the driver in other libraries.
        std::arch::global_asm!($(concat!(".hidden ", stringify!($name))),*);

        $(const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
                use std::sync::atomic::AtomicPtr;
                static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
                let address = $crate::backend::gpu::cuda::forward::resolve(&ADDRESS, stringify!($name));
                if address.is_null() {
                    return $crate::backend::gpu::cuda::driver::status::STUB_LIBRARY;
                }
                // SAFETY: the driver's function of this name has this signature.
                unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> i32>(address)($($argument),*) }
            }
        };)*
    };
}
pub(super) use forwarders;

// Besides those of `driver`: what cust's own contexts, streams and buffers call.
forwarders! {
    cuGetErrorName(status: i32, name: *mut *const c_char);
    cuGetErrorString(status: i32, text: *mut *const c_char);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
    cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize);
    cuMemcpyDtoD_v2(to: u64, from: u64, bytes: usize);
    cuMemsetD8_v2(address: u64, value: u8, bytes: usize);
}
