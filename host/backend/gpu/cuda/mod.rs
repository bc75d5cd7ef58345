//! Contexts, streams, memory and kernels. Nothing here knows of NUFFTs.
//!
//! Every call into the driver runs with its GPU's primary context current, and leaves the thread's
//! context and capture mode as they were. In a forked child, and after a reset of the GPU, every operation
//! on an old handle fails before it takes a lock, and the handle is leaked.

#[cfg(not(any(target_os = "linux", windows)))]
compile_error!("the GPU needs Linux or Windows");

mod attributes;
mod capture;
mod driver;
mod event;
#[cfg(feature = "dlopen")]
mod forward;
mod gpu;
#[cfg(any(feature = "cuda", feature = "cudarc"))]
mod keeper;
mod kernel;
mod loader;
mod mailbox;
mod marks;
mod memory;
#[allow(dead_code, reason = "the build writes what the library reads")]
#[path = "../../../../build/pack.rs"]
mod pack;
mod pointer;
mod pool;
mod process;
mod staging;
mod stream;

pub use event::Event;
#[cfg(feature = "cudarc")]
pub use event::ForeignEvent;
pub use gpu::{Properties, release_memory};
pub use kernel::{Kernel, KernelName, Launch};
pub use memory::Memory;
pub use pointer::Place;
pub use process::{driver_version, gpu_count};
pub use staging::COPIERS;
pub use stream::Stream;
