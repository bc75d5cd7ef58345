//! RustFFT for `f32` and `f64`. It is generic, so it is compiled in whichever crate names a type.
//! Naming them here keeps half of `rustnufft`'s machine code out of each rebuild.
//!
//! This is an implementation detail of `rustnufft`, which pins its exact version.

use std::sync::Arc;

use rustfft::num_traits::NumAssign;
pub use rustfft::{Fft, FftDirection};
use rustfft::{FftNum, FftPlanner};

pub trait FftFloat: FftNum + NumAssign {
    /// The FFT of this length in `direction` and the one in the other direction.
    fn plan_both_ways(len: usize, direction: FftDirection) -> [Arc<dyn Fft<Self>>; 2];
}

macro_rules! impl_fft_float {
    ($($float:ty),*) => {$(
        impl FftFloat for $float {
            #[inline(never)]
            fn plan_both_ways(len: usize, direction: FftDirection) -> [Arc<dyn Fft<Self>>; 2] {
                let mut planner = FftPlanner::new();
                [direction, direction.opposite_direction()].map(|way| planner.plan_fft(len, way))
            }
        }
    )*};
}

impl_fft_float!(f32, f64);
