//! Defines the driver's functions as forwarders through `dlopen`, so that the linker drops `cust`'s
//! reference to libcuda and the binary starts where there is no driver.
#![allow(non_snake_case)]

use std::ffi::c_char;

use super::driver::Handle;

macro_rules! forwarders {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        // Hidden, so that a shared library of ours never stands in for the driver in other libraries.
        #[cfg(unix)]
        std::arch::global_asm!($(concat!(".hidden ", stringify!($name))),*);

        $(const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
                use std::ffi::c_void;
                use std::sync::atomic::AtomicPtr;
                static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                let address = $crate::backend::gpu::cuda::loader::resolve(&ADDRESS, stringify!($name));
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
    cuCtxSynchronize();
    cuCtxSetCurrent(context: Handle);
    cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
    cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize);
    cuMemcpyDtoD_v2(to: u64, from: u64, bytes: usize);
    cuMemsetD8_v2(address: u64, value: u8, bytes: usize);
}
