//! Finds the driver's functions on first use. Nothing here takes a lock, which a fork could leave held.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use libloading::os::unix::Library;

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
