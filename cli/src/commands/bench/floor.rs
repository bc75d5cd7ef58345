//! A device's measured peaks, and the least time that they allow a transform.

use std::hint::black_box;

use anyhow::Result;
use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch};
use rayon::prelude::*;
use rustnufft::{Complex, Device, PlanInfo};
use serde_json::{Value, json};

use crate::memory::zeros;
use crate::options::Kind;
use crate::precision::Float;
use crate::problem::Problem;
use crate::text::significant;
use crate::threads;
use crate::timing::Times;

/// Two such arrays are larger than most caches.
const COPIED_BYTES: usize = 1 << 27;
const REPEATS: usize = 3;
/// Enough independent sums to keep every unit busy, and few enough to stay in registers.
const CHAINS: usize = 12;
const STEPS: usize = 1 << 20;

/// A device's peak rates, per second.
pub struct Peaks {
    /// The bytes that a copy reads and writes.
    bytes: f64,
    /// Multiply-adds in `f64`; `f32` has twice the lanes. They are not measured on a GPU.
    multiply_adds: Option<f64>,
    /// The CPU threads that the rates were measured on.
    threads: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Floor {
    pub seconds: f64,
    /// The peak that sets this floor.
    pub bound: &'static str,
}

impl Peaks {
    pub fn measure(device: &Device, threads: Option<usize>) -> Result<Self> {
        let copy_rate = |times: Times| 2.0 * COPIED_BYTES as f64 / times.least.as_secs_f64();
        let len = COPIED_BYTES / size_of::<f64>();
        if device.cuda_ordinal().is_some() {
            let source = device.zeros::<f64>(len)?;
            let mut copy = device.zeros::<f64>(len)?;
            let bytes = copy_rate(Times::of(device, REPEATS, || copy.copy_from(&source))?);
            return Ok(Self { bytes, multiply_adds: None, threads: None });
        }
        let pool = threads::pool(threads.unwrap_or_else(threads::usual_count))?;
        let mut source = zeros::<f64>(&[len])?;
        let mut copy = zeros::<f64>(&[len])?;
        // The source is filled, since pages that were never written all map to one page.
        source.fill(1.0);
        let share = len.div_ceil(pool.current_num_threads());
        let bytes = copy_rate(Times::of(device, REPEATS, || {
            let shares = copy.par_chunks_mut(share).zip(source.par_chunks(share));
            pool.install(|| shares.for_each(|(to, from)| black_box(to).copy_from_slice(from)));
            Ok(())
        })?);
        let mut count = 0.0;
        let times = Times::of(device, REPEATS, || {
            count = pool.broadcast(|_| dispatch!(Level::new(), simd => multiply_add(simd))).iter().sum();
            Ok(())
        })?;
        let multiply_adds = Some(count / times.least.as_secs_f64());
        Ok(Self { bytes, multiply_adds, threads: Some(pool.current_num_threads()) })
    }

    /// The coordinates, input and output move once, and the grid twice. A point makes two multiply-adds for
    /// each cell that it touches, or one if its value is real. A real side halves the grid. A direct sum has no floor.
    pub fn floor<T: Float>(&self, problem: &Problem<T>, info: &PlanInfo) -> Option<Floor> {
        let Problem { geometry, real, .. } = problem;
        let share = |is_real: bool| if is_real { 0.5 } else { 1.0 };
        let has_real_values = if geometry.kind() == Kind::Type2 { real.output } else { real.input };
        let size = |shape: &[usize]| shape.iter().map(|&axis| axis as f64).product::<f64>();
        let vectors = geometry.vectors() as f64;
        let dimensions = geometry.cloud.axes.len();
        let elements = share(real.input) * size(&geometry.input_shape())
            + share(real.output) * size(&geometry.output_shape())
            + share(real.input || real.output) * 2.0 * vectors * size(&info.grid);
        let coordinates = dimensions * (info.points + info.targets) * size_of::<T>();
        let seconds = (coordinates as f64 + elements * size_of::<Complex<T>>() as f64) / self.bytes;
        let memory = Floor { seconds, bound: "memory" };

        let needed =
            share(has_real_values) * 2.0 * vectors * info.points as f64 * size(&vec![info.width; dimensions]);
        let rate = self.multiply_adds.map(|rate| rate * (size_of::<f64>() / size_of::<T>()) as f64);
        let arithmetic = rate.map(|rate| Floor { seconds: needed / rate, bound: "arithmetic" });
        (info.width > 0).then(|| arithmetic.filter(|floor| floor.seconds > memory.seconds).unwrap_or(memory))
    }

    pub fn text(&self) -> String {
        let arithmetic =
            self.multiply_adds.map(|rate| format!(", {} G multiply-adds/s in f64", significant(1e-9 * rate)));
        format!("{} GB/s{}", significant(1e-9 * self.bytes), arithmetic.unwrap_or_default())
    }

    pub fn json(&self) -> Value {
        json!({
            "bytes_per_second": self.bytes,
            "f64_multiply_adds_per_second": self.multiply_adds,
            "threads": self.threads,
        })
    }
}

/// Makes many independent multiply-adds, and returns their number.
#[inline(always)]
fn multiply_add<S: Simd>(simd: S) -> f64 {
    let factor = S::f64s::splat(simd, black_box(0.5));
    // Written out, and with no iterator, so that the sums stay in registers in a debug build too.
    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h, mut i, mut j, mut k, mut l] =
        black_box([factor; CHAINS]);
    macro_rules! step {
        ($($sum:ident)*) => { $($sum = $sum.mul_add(factor, factor);)* };
    }
    let mut left = STEPS;
    while left > 0 {
        left -= 1;
        step!(a b c d e f g h i j k l);
    }
    black_box([a, b, c, d, e, f, g, h, i, j, k, l]);
    (STEPS * CHAINS * S::f64s::LEN) as f64
}
