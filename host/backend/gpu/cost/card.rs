//! What one multiprocessor does in a cycle. The shares of the peaks were fitted to timings of an H100 and an H200.

use crate::backend::gpu::cuda::Properties;

const SHARE_OF_CLOCK: f64 = 0.88;
const SHARE_OF_MEMORY: f64 = 0.7;

pub struct Card {
    pub cycles_per_second: f64,
    pub memory_bytes: f64,
    pub atomic_bytes: f64,
    pub cache_bytes: f64,
    /// Cycles for a warp's multiply-add in `f32` and in `f64`, with its share of the instructions round it.
    multiply_add: [f64; 2],
    /// Cycles for one product of `f16` on the tensor cores, if the card can run the split walks.
    pub half_product: Option<f64>,
    pub has_slow_f64: bool,
}

impl Card {
    pub fn new(gpu: &Properties) -> Self {
        let cycles_per_second = SHARE_OF_CLOCK * gpu.cycles_per_second;
        // Cards up to sm_80 have 64 lanes of `f32`, and later ones 128.
        let single = if gpu.architecture <= 80 { 0.6 } else { 0.36 };
        Self {
            cycles_per_second,
            memory_bytes: SHARE_OF_MEMORY * gpu.bytes_per_second
                / cycles_per_second
                / gpu.multiprocessors as f64,
            // Before sm_90 each part of a complex number is an atomic of its own.
            atomic_bytes: if gpu.hopper { 20.0 } else { 12.0 },
            cache_bytes: 30.0,
            multiply_add: [single, if gpu.fast_f64 { 2.5 * single } else { 16.0 }],
            // The cards with slow `f64` also sum `f16` into `f32` at a quarter of the A100's rate, or at half.
            half_product: (gpu.architecture >= 80).then_some(match (gpu.fast_f64, gpu.architecture) {
                (true, 90..) => 1.5,
                (true, _) => 2.0,
                (false, _) => 8.0,
            }),
            has_slow_f64: !gpu.fast_f64,
        }
    }

    pub fn multiply_add(&self, real_bytes: usize) -> f64 {
        self.multiply_add[real_bytes / 8]
    }
}
