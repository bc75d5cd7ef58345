//! The FFT of whole grids with an axis that is too long to prune: a launch for each factor of each axis.

use std::sync::Arc;

use rustnufft_shared::device::fourier::{
    DeconvolveArgs, DigitReversal, FftArgs, LineStrides, MAX_FACTORS, STRIP_ROWS,
};
use rustnufft_shared::index::Divisor;
use rustnufft_shared::roots::Roots;

use super::axis::{CACHE_LINE, Stages, Tables, radices};
use super::{Call, slowest_last};
use crate::backend::gpu::cuda::{KernelName, Memory, Properties, Stream};
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, upload};
use crate::error::Result;
use crate::limits;
use crate::spec::memo::Memo;

/// The results of [`factors`], by the bytes of shared memory and of a real, and an axis's length and contiguity.
static FACTORS: Memo<(usize, usize, (usize, bool)), Vec<usize>> = Memo::new();

#[derive(Clone)]
pub struct Factored {
    /// The passes, in the order that they run towards the modes.
    passes: Vec<Pass>,
    /// The order of each axis's bins, the slowest axis first.
    orders: Vec<DigitReversal>,
    cells: usize,
    tables: Arc<Memory<u8>>,
}

#[derive(Clone)]
struct Pass {
    stages: Stages,
    /// The product of the axis's later factors.
    later: usize,
    /// The cells from one of the axis's elements to the next.
    axis_stride: usize,
}

/// The longest strided and contiguous lines of which several blocks, each a few sectors wide, fit a multiprocessor.
fn longest_lines(shared_bytes: usize, real_bytes: usize) -> [usize; 2] {
    [shared_bytes / 2 / (CACHE_LINE / 2 + 4), shared_bytes / 3 / (2 * real_bytes)]
}

/// How many passes an axis takes, unless its factors fall badly.
pub fn fewest_factors(shared_bytes: usize, real_bytes: usize, (len, contiguous): (usize, bool)) -> usize {
    let longest = longest_lines(shared_bytes, real_bytes);
    let reaches =
        std::iter::successors(Some(longest[usize::from(contiguous)]), |reach| reach.checked_mul(longest[0]));
    1 + reaches.take_while(|&reach| reach < len).count()
}

/// The factors of an axis in the order of their passes: few, of few stages, and with strides of whole cache lines.
fn factors(shared_bytes: usize, real_bytes: usize, (mut len, contiguous): (usize, bool)) -> Vec<usize> {
    let mut factors = Vec::new();
    while let count @ 2.. = fewest_factors(shared_bytes, real_bytes, (len, contiguous))
        && factors.len() + 1 < MAX_FACTORS
    {
        let even = (len as f64).powf(1.0 / count as f64);
        let rank = |&factor: &usize| {
            let rest = len / factor;
            let is_aligned = !contiguous || (rest * 2 * real_bytes).is_multiple_of(CACHE_LINE);
            let stages = radices(factor).len() + if count == 2 { radices(rest).len() } else { 0 };
            // Contiguous lines cost less than strided ones of their length.
            let unevenness = (factor as f64 / even * if contiguous { 1.5 } else { 1.0 }).log2().abs();
            let rank = stages as f64 + 1.5 * unevenness + if is_aligned { 0.0 } else { 1.0 };
            (fewest_factors(shared_bytes, real_bytes, (rest, contiguous)), (16.0 * rank) as u32)
        };
        let candidates =
            (2..=longest_lines(shared_bytes, real_bytes)[0]).filter(|factor| len.is_multiple_of(*factor));
        let factor = candidates.min_by_key(rank).expect("a grid's lengths have small factors");
        factors.push(factor);
        len /= factor;
    }
    factors.push(len);
    factors
}

impl Factored {
    /// The FFT of arrays with these lengths, the slowest axis first.
    pub fn new<T: Real>(stream: &Stream, lengths: &[usize]) -> Result<Self> {
        let gpu: &Properties = stream.properties();
        let mut passes = Vec::new();
        let mut orders = Vec::new();
        let mut tables = Tables::default();
        for (axis, &len) in lengths.iter().enumerate() {
            limits::check("the length of an axis of the fine grid", len, 1 << 30)?;
            let axis_stride: usize = lengths[axis + 1..].iter().product();
            let key = (gpu.shared_bytes, size_of::<T>(), (len, axis_stride == 1));
            let factors = FACTORS.get(key, || factors(key.0, key.1, key.2));
            for (number, &factor) in factors.iter().enumerate() {
                let later: usize = factors[number + 1..].iter().product();
                let stages = Stages::new(gpu, factor, size_of::<T>(), later * axis_stride == 1);
                let stages = stages.expect("a factor fits shared memory").tabulate::<T>(&mut tables);
                passes.push(Pass { stages, later, axis_stride });
            }
            orders.push(DigitReversal::new(&factors));
        }
        Ok(Self {
            passes,
            orders,
            cells: lengths.iter().product(),
            tables: Arc::new(upload(stream, &tables.0)?),
        })
    }

    /// The same call, for kernels that find the bins where this FFT has them.
    pub fn reorder<'a, T: Real>(&self, call: &Call<'a, T>) -> Call<'a, T> {
        let columns = self.orders[self.orders.len() - 1].neighbours();
        let strip = Divisor::new(if columns > 1 { STRIP_ROWS * columns } else { 1 });
        let orders = slowest_last(&self.orders, DigitReversal::NONE);
        Call { args: DeconvolveArgs { orders, strip, ..call.args }, ..*call }
    }

    /// Transforms the cells to bins.
    pub fn analyse<T: Real>(&self, call: &Call<T>) -> Result<()> {
        self.passes.iter().try_for_each(|pass| self.launch(call, kernels::fft_factor_to_modes(), pass))
    }

    /// Transforms the bins to cells.
    pub fn synthesise<T: Real>(&self, call: &Call<T>) -> Result<()> {
        self.passes.iter().rev().try_for_each(|pass| self.launch(call, kernels::fft_factor_to_grid(), pass))
    }

    fn launch<T: Real>(&self, call: &Call<T>, kernel: KernelName<FftArgs<T>>, pass: &Pass) -> Result<()> {
        let len = pass.stages.len;
        let inner = pass.later * pass.axis_stride;
        limits::check("the number of lines in one pass of the FFT", self.cells / len, i32::MAX as usize)?;
        let along_bytes = u32::try_from(inner * size_of::<[T; 2]>()).unwrap_or(u32::MAX);
        let strides = LineStrides { across: [1, (len * inner) as u64], along_bytes };
        let across = [inner as u32, (self.cells / len / inner) as u32];
        let (launch, args) = pass.stages.launch(call, self.tables.global(), (across, strides))?;
        let roots = Roots::new((len * pass.later) as u32);
        let axis_stride = Divisor::new(pass.axis_stride as u32);
        // SAFETY: the lines cover the first `cells` of each of the call's grids, which its storage has, and the tables
        // and the blocks' shared memory were sized for this factor.
        unsafe {
            call.stream.launch(call.stream.kernel(kernel)?, launch, &FftArgs { roots, axis_stride, ..args })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factors_of_every_length_fit_shared_memory() {
        let powers = |first: usize, base: usize| {
            std::iter::successors(Some(first), move |len| Some(len * base)).take_while(|&len| len <= 1 << 30)
        };
        let lengths = powers(1, 5).flat_map(|len| powers(len, 3)).flat_map(|len| powers(len, 2));
        for (len, shared_bytes) in lengths.flat_map(|len| [(len, 48 << 10), (len, 227 << 10)]) {
            let factors = factors(shared_bytes, 8, (len, false));
            assert_eq!(factors.iter().product::<usize>(), len);
            assert!(factors.iter().all(|factor| 36 * factor <= shared_bytes), "{factors:?}");
        }
    }
}
