//! Finds the driver's functions on first use. Nothing here takes a lock, which a fork could leave held.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use libloading::Library;

/// The driver's file.
pub const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The address of a function of the driver, or null. `cache` keeps it.
pub fn resolve(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    static NO_DRIVER: AtomicBool = AtomicBool::new(false);

    let cached = cache.load(Ordering::Acquire);
    if !cached.is_null() || NO_DRIVER.load(Ordering::Relaxed) {
        return cached;
    }
    // The driver is never unloaded, so the address stays valid.
    let Ok(library) = open().map(ManuallyDrop::new) else {
        NO_DRIVER.store(true, Ordering::Relaxed);
        return ptr::null_mut();
    };
    // SAFETY: only the address is taken.
    let address = unsafe { library.get::<*mut c_void>(name) }.map_or(ptr::null_mut(), |symbol| *symbol);
    cache.store(address, Ordering::Release);
    address
}

#[cfg(unix)]
fn open() -> Result<Library, libloading::Error> {
    // SAFETY: the driver's initialisers have no precondition.
    unsafe { Library::new(DRIVER) }
}

/// Looks only in System32, where the driver is installed. The default search would also run a file of that name in
/// the working folder.
#[cfg(windows)]
fn open() -> Result<Library, libloading::Error> {
    use libloading::os::windows::{self, LOAD_LIBRARY_SEARCH_SYSTEM32};
    // SAFETY: the driver's initialisers have no precondition.
    unsafe { windows::Library::load_with_flags(DRIVER, LOAD_LIBRARY_SEARCH_SYSTEM32) }.map(Library::from)
}
