//! Stands in for `libcuda.so.1` in tests. `tools/emulate` runs a command against it.
//!
//! It is stricter than the real driver. A call in the wrong context, or on another context's memory,
//! stream or module, fails and is logged. Queued work runs only once something waits for it, so a
//! missing wait shows. A call from a forked child aborts. [`settings`] lists what can be varied.
//!
//! Every exported function trusts its pointers as CUDA's function of the same name does.
#![allow(non_snake_case)]

use rustnufft_kernels as _;

/// Exports functions whose bodies give a `status::Outcome`, and which need `cuInit` to have run.
macro_rules! driver_api {
    ($(fn $name:ident($($argument:tt: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unsafe_op_in_unsafe_fn)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            crate::status::call(stringify!($name), || $body)
        }
    )*};
}

mod births;
mod context;
mod copy;
mod device;
mod event;
mod graph;
mod handles;
mod memory;
mod module;
mod pool;
mod record;
mod settings;
mod status;
mod stream;
