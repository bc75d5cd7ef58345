//! The stages as launches. Every array here is on the GPU; `staging` serves those on the host.
//!
//! Axes are named x (fastest), y and z (slowest). 2D problems have x and z; 1D problems have x alone.

mod coordinates;
mod cost;
mod deconvolve;
mod direct;
mod fft;
pub mod formula;
mod fourier;
mod gridder;
mod interpolate;
mod launch;
mod layout;
mod pruned;
mod snapshot;
mod sort;
mod spread;
pub mod stages;
pub mod staging;
mod transform;
mod weights;

pub use snapshot::Snapshot;
pub use transform::engine;

/// The user's axes, slowest first, as x, y and z.
fn as_xyz<A: Copy>(axes: &[A], absent: A) -> [A; 3] {
    match *axes {
        [x] => [x, absent, absent],
        [z, x] => [x, absent, z],
        [z, y, x] => [x, y, z],
        _ => [absent; 3],
    }
}
