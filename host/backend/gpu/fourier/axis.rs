//! One pass of an FFT: its stages, its tables, and the shape of its blocks.

use std::sync::Arc;

use bytemuck::Pod;
use rustnufft_shared::device::fourier::{
    FftArgs, LineStrides, ModeArray, RADICES, fft_block, large_radices, largest_second_radix,
};
use rustnufft_shared::device::gridding::FixedPoint;
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::device::{Global, Numbers};
use rustnufft_shared::index::{Divisor, ModeAxis};
use rustnufft_shared::roots::Roots;
use rustnufft_shared::symmetry::Slab;

use super::Call;
use crate::backend::gpu::cuda::{Launch, Properties};
use crate::backend::gpu::launch::Real;
use crate::error::Result;
use crate::limits;
use crate::spec::memo::Memo;

/// A block's lines should span a cache line across, and must span a sector.
pub const CACHE_LINE: usize = 128;
const SECTOR: usize = 32;
/// Shared memory moves this much in one cycle.
const BANK_BYTES: usize = 128;
/// The lines of a block of large radices, whose threads have too many registers for more.
const LARGE_LINES: usize = 8;
/// The kernel's argument has a byte for each stage.
const MAX_STAGES: usize = 8;

/// The fewest radices whose product is `len`, as even as may be; empty if there are none. A power of
/// two starts with the largest, which keeps more loads in flight and leaves no thread idle later.
pub fn radices(len: usize) -> Vec<usize> {
    static FOUND: Memo<usize, Vec<usize>> = Memo::new();
    let without = |rest: usize, prime: usize| {
        std::iter::successors(Some(rest), |rest| (rest % prime == 0).then(|| rest / prime))
            .last()
            .unwrap_or(rest)
    };
    match [2, 3, 5].into_iter().fold(len.max(1), without) {
        1 => FOUND.get(len, || find_radices(len)),
        _ => Vec::new(),
    }
}

fn find_radices(len: usize) -> Vec<usize> {
    fn search(len: usize, stages: usize, largest: usize) -> Option<Vec<usize>> {
        if stages == 0 {
            return (len == 1).then(Vec::new);
        }
        let possible = |radix: &usize| {
            *radix <= largest && len.is_multiple_of(*radix) && radix.pow(stages as u32) >= len
        };
        RADICES
            .into_iter()
            .rev()
            .filter(possible)
            .find_map(|radix| Some([vec![radix], search(len / radix, stages - 1, radix)?].concat()))
    }
    let from =
        |first: usize, stages: usize| Some([vec![first], search(len / first, stages - 1, first)?].concat());
    if !len.is_power_of_two() {
        return (1..=MAX_STAGES).find_map(|stages| search(len, stages, RADICES[0])).unwrap_or_default();
    }
    let firsts = RADICES.into_iter().filter(|&first| len.is_multiple_of(first));
    (1..=MAX_STAGES)
        .find_map(|stages| firsts.clone().find_map(|first| from(first, stages)))
        .unwrap_or_default()
}

/// The two large radices whose product is `len`, as even as may be. The larger keeps more loads in flight, so it is
/// first.
pub fn two_radices(len: usize, real_bytes: usize) -> Option<[usize; 2]> {
    let radices = large_radices(real_bytes);
    let is_first = |&first: &usize| len.is_multiple_of(first) && len <= first * first;
    radices
        .iter()
        .copied()
        .filter(is_first)
        .map(|first| [first, len / first])
        .find(|[_, second]| radices.contains(second) && *second <= largest_second_radix(real_bytes))
}

/// The tables of some passes, which go to the GPU in one copy.
#[derive(Default)]
pub struct Tables(pub Vec<u8>);

impl Tables {
    /// The offset at which the entries start.
    pub fn append<E: Pod>(&mut self, entries: &[E]) -> usize {
        let offset = self.0.len().next_multiple_of(16);
        self.0.resize(offset, 0);
        self.0.extend_from_slice(bytemuck::cast_slice(entries));
        offset
    }
}

#[derive(Clone, Debug)]
pub struct Stages {
    pub len: usize,
    radices: Vec<usize>,
    /// Whether they are for the kernels of two large radices.
    is_large: bool,
    real_bytes: usize,
    contiguous: bool,
    /// Of the twiddles and the positions, once they are [in some tables](Self::tabulate).
    offsets: [usize; 2],
}

impl Stages {
    /// `None` if the lines that a block needs do not fit its shared memory.
    pub fn new(gpu: &Properties, len: usize, real_bytes: usize, contiguous: bool) -> Option<Self> {
        if len * 2 * real_bytes > gpu.shared_bytes {
            return None;
        }
        let stages =
            Self { len, radices: radices(len), is_large: false, real_bytes, contiguous, offsets: [0; 2] };
        (!stages.radices.is_empty() && stages.shared_bytes(stages.fewest_lines()) <= gpu.shared_bytes)
            .then_some(stages)
    }

    pub fn count(&self) -> usize {
        self.radices.len()
    }

    /// The same pass in two large radices, if its length has them.
    pub fn in_two(&self) -> Option<Self> {
        Some(Self { radices: two_radices(self.len, self.real_bytes)?.to_vec(), is_large: true, ..*self })
    }

    pub fn tabulate<T: Real>(mut self, tables: &mut Tables) -> Self {
        /// The radices and the precision, and the bytes of the twiddles and the positions.
        type Known = Memo<(Vec<usize>, usize), Arc<[Vec<u8>; 2]>>;
        static KNOWN: Known = Memo::new();
        let made = KNOWN.get((self.radices.clone(), self.real_bytes), || {
            let twiddles: Vec<T> = self.twiddles().into_iter().flatten().map(T::narrow).collect();
            Arc::new([
                bytemuck::cast_slice(&twiddles).to_vec(),
                bytemuck::cast_slice(&self.positions()).to_vec(),
            ])
        });
        self.offsets = made.each_ref().map(|table| tables.append(table));
        self
    }

    /// The launch over whole lines of the call's grids, with `across` of them along the two other axes.
    pub fn launch<T: Real>(
        &self,
        call: &Call<T>,
        tables: Global<u8>,
        (across, strides): ([u32; 2], LineStrides),
    ) -> Result<(Launch, FftArgs<T>)> {
        let line_count = call.args.grid_count as usize * across[0] as usize * across[1] as usize;
        limits::check("the number of lines in one pass of the FFT", line_count, i32::MAX as usize)?;
        let (lines, threads) = self.block(call.stream.properties(), line_count);
        let whole = ModeAxis::whole(self.len as u32);
        let args = FftArgs {
            grids: call.args.grids,
            fixed: FixedPoint::UNUSED,
            cells_per_grid: call.args.cells_per_grid,
            grid_strides: strides,
            array: ModeArray { modes: Numbers::NONE, ..call.args.array },
            mode_strides: strides,
            axis: whole,
            cells: whole,
            slab: Slab::NONE,
            bands: [ModeAxis::ABSENT; 2],
            modes: [ModeAxis::ABSENT; 2],
            corrections: Global::NULL,
            roots: Roots::new(1),
            axis_stride: Divisor::ONE,
            twiddles: tables.at(self.offsets[0]).cast(),
            positions: tables.at(self.offsets[1]).cast(),
            radices: self.radices.iter().rev().fold(0, |packed, &radix| packed << 8 | radix as u64),
            first_pitch: self.first_pitch() as u32,
            line_pitch: self.line_pitch(lines) as u32,
            across,
            line_count: line_count as u32,
            lines_per_block_log2: lines.ilog2(),
            positive_exponent: call.positive_exponent.into(),
        };
        let blocks = line_count.div_ceil(lines);
        Ok((Launch { blocks, threads: threads as u32, shared_bytes: self.shared_bytes(lines) }, args))
    }

    /// It is odd, so that the last stage's reads, which step by it, fall on different banks.
    fn first_pitch(&self) -> usize {
        (self.len / self.radices[0]) | 1
    }

    fn fewest_lines(&self) -> usize {
        if self.contiguous { 1 } else { SECTOR / (2 * self.real_bytes) }
    }

    /// Staggers the lines so that they share the banks out evenly.
    fn line_pitch(&self, lines: usize) -> usize {
        let stagger = (BANK_BYTES / (2 * self.real_bytes) / lines).max(1);
        ((self.first_pitch() * self.radices[0]).div_ceil(stagger) | 1) * stagger
    }

    fn shared_bytes(&self, lines: usize) -> usize {
        lines * self.line_pitch(lines) * 2 * self.real_bytes
    }

    /// The lines and the threads of a block.
    fn block(&self, gpu: &Properties, line_count: usize) -> (usize, usize) {
        let butterflies = self.len / self.radices[0];
        let mut lines = match self.is_large {
            true => LARGE_LINES,
            false => (CACHE_LINE / (2 * self.real_bytes)).max((128 / butterflies).next_power_of_two()),
        };
        // Several blocks on a multiprocessor overlap their loads with each other's arithmetic.
        let share = gpu.shared_bytes / if self.contiguous { 6 } else { 2 };
        while lines > self.fewest_lines()
            && (self.shared_bytes(lines) > share || line_count < lines * gpu.multiprocessors)
        {
            lines /= 2;
        }
        let limit = fft_block(self.real_bytes, self.is_large);
        let resident = (gpu.shared_bytes / self.shared_bytes(lines)).clamp(1, 6);
        let most = if self.is_large { limit } else { (limit / resident).max(128) };
        let unit = WARP.max(lines);
        let rounds = (lines * butterflies).div_ceil((most / unit).max(1) * unit);
        (lines, (lines * butterflies.div_ceil(rounds)).next_multiple_of(unit).min(limit))
    }

    /// For each stage and butterfly, its column of the twiddles and where its first element lies in the line.
    ///
    /// The last stage takes its butterflies in the order of the frequencies that they give, so that
    /// neighbouring lanes write neighbouring bins.
    fn positions(&self) -> Vec<u32> {
        let first_span = self.len / self.radices[0];
        let mut positions = Vec::new();
        let mut span = self.len;
        for (stage, &radix) in self.radices.iter().enumerate() {
            let step = span / radix;
            let position = |butterfly: usize| {
                let unpadded = if step > 1 {
                    butterfly / step * span + butterfly % step
                } else {
                    self.digit_reversed(butterfly, stage)
                };
                ((butterfly % step) << 16
                    | (unpadded / first_span * self.first_pitch() + unpadded % first_span))
                    as u32
            };
            positions.extend((0..self.len / radix).map(position));
            span = step;
        }
        positions
    }

    fn digit_reversed(&self, mut frequency: usize, stages: usize) -> usize {
        let mut span = self.len;
        let mut position = 0;
        for &radix in &self.radices[..stages] {
            span /= radix;
            position += frequency % radix * span;
            frequency /= radix;
        }
        position
    }

    /// For each stage but the last, the factor of each output but the first, for each place in the next span.
    fn twiddles(&self) -> Vec<[f64; 2]> {
        let mut twiddles = Vec::new();
        let mut span = self.len;
        for &radix in &self.radices[..self.radices.len() - 1] {
            let roots = Roots::<f64>::new(span as u32);
            span /= radix;
            for output in 1..radix {
                twiddles.extend((0..span).map(|column| roots.power((column * output) as u32)));
            }
        }
        twiddles
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn radices_are_few_and_even() {
        assert_eq!(radices(16), [16]);
        assert_eq!(radices(256), [16, 16]);
        assert_eq!(radices(512), [16, 8, 4]);
        assert_eq!(radices(640), [10, 8, 8]);
        assert_eq!(radices(14), [0; 0]);
        assert_eq!([432, 600, 1024].map(|len| two_radices(len, 4)), [[24, 18], [25, 24], [32, 32]].map(Some));
        assert_eq!([240, 1024].map(|len| two_radices(len, 8)), [None; 2]);
    }
}
