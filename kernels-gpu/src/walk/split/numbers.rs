//! Split-precision arithmetic: an `f32` as the sum of a high and a low `f16`, which together keep 22 bits.

use core::hint::select_unpredictable;

use crate::intrinsics::{Halves, Shared, halves, shared, warp};

/// Eight `f16` in shared memory.
pub type Octet = [Halves; 4];

/// Two split numbers: their high halves in one word, and their low halves in another.
#[derive(Clone, Copy)]
pub struct Split {
    pub high: Halves,
    pub low: Halves,
}

impl Split {
    pub const ZERO: Self = Self { high: 0, low: 0 };

    #[inline(always)]
    pub fn new(numbers: [f32; 2]) -> Self {
        let high = halves::round(numbers);
        let rounded = halves::widen(high);
        Self { high, low: halves::round([numbers[0] - rounded[0], numbers[1] - rounded[1]]) }
    }

    /// The elementwise product. A fused multiply-add recovers the rounding error of the high halves' product exactly.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        let high = halves::multiply(self.high, other.high);
        let error = halves::fma::<true>(self.high, other.high, high);
        let low = halves::fma::<false>(self.high, other.low, error);
        Self { high, low: halves::fma::<false>(self.low, other.high, low) }
    }

    /// Regroups the four matrices of [`warp::load_matrices`] into the numbers of a pass's first eight points and of its
    /// last eight.
    #[inline(always)]
    pub fn of_matrices([first, last, first_low, last_low]: Octet) -> [Self; 2] {
        [Self { high: first, low: first_low }, Self { high: last, low: last_low }]
    }
}

/// `a · b`, laid out as for [`warp::mma_m16n8k16`]. The small products come first, so that less is truncated.
#[inline(always)]
pub fn product(a: [Split; 4], b: [Split; 2]) -> [[f32; 2]; 2] {
    let high = a.map(|a| a.high);
    let b_high = b.map(|b| b.high);
    let sums = warp::mma_m16n8k16(high, b.map(|b| b.low), [[0.0; 2]; 2]);
    let sums = warp::mma_m16n8k16(a.map(|a| a.low), b_high, sums);
    warp::mma_m16n8k16(high, b_high, sums)
}

/// The biased exponent of the largest magnitude. A NaN need not count, since it stays a NaN at any scale.
#[inline(always)]
pub fn exponent(parts: &[f32]) -> u32 {
    parts.iter().fold(0f32, |most, part| most.max(part.abs())).to_bits() >> 23
}

/// The power of two with this biased exponent, from 1 to 254.
#[inline(always)]
pub fn power_of_two(exponent: u32) -> f32 {
    f32::from_bits(exponent << 23)
}

/// Splits `factor` times the kernel's weights into pairs that start on even cells, padded with zeros. `first` is the
/// kernel's first cell.
#[inline(always)]
fn in_words<const W: usize>(first: u32, weights: [f32; W], factor: f32) -> [Split; 4] {
    let mut words = [Split::ZERO; 4];
    let mut earlier = Split::ZERO;
    let shift = 16 * (first % 2);
    let shifted =
        |earlier: u32, own: u32| ((u64::from(own) << 32 | u64::from(earlier)) << shift >> 32) as u32;
    let weight = |cell: usize| if cell < W { factor * weights[cell % W] } else { 0.0 };
    for (index, word) in words[..=W / 2].iter_mut().enumerate() {
        let own =
            if 2 * index < W { Split::new([weight(2 * index), weight(2 * index + 1)]) } else { Split::ZERO };
        *word = Split { high: shifted(earlier.high, own.high), low: shifted(earlier.low, own.low) };
        earlier = own;
    }
    words
}

/// Stores `factor` times the weights of the cells from `first` on, in a ring of `len` cells within one octet.
/// `last_start` bounds `first`.
#[inline(always)]
pub fn store_ring<const W: usize>(
    [high, low]: [Shared<Octet>; 2],
    (first, last_start, len): (u32, usize, usize),
    weights: [f32; W],
    factor: f32,
) {
    let mut words = in_words(first, weights, factor);
    for step in [1, 2] {
        let old = words;
        let turns = 2 * step <= last_start && first & (2 * step as u32) != 0;
        for (index, word) in words[..len / 2].iter_mut().enumerate() {
            let turned = old[(index + len / 2 - step) % (len / 2)];
            word.high = select_unpredictable(turns, turned.high, word.high);
            word.low = select_unpredictable(turns, turned.low, word.low);
        }
    }
    shared::store(high, words.map(|word| word.high));
    shared::store(low, words.map(|word| word.low));
}

/// As [`store_ring`], but in a plain row of `len` cells, which holds the whole kernel.
#[inline(always)]
pub fn store_row<const W: usize>(
    halves: [Shared<Octet>; 2],
    first: u32,
    len: usize,
    weights: [f32; W],
    factor: f32,
) {
    if len == 8 {
        return store_ring(halves, (first, len - W, len), weights, factor);
    }
    clear(halves, len / 8);
    for (index, word) in in_words(first, weights, factor)[..=W / 2].iter().enumerate() {
        // An even kernel's last word may be zeros past the end.
        let place = first / 2 + index as u32;
        let place = if 2 * index == W { place % (len as u32 / 2) } else { place };
        store_word(halves, place, *word);
    }
}

#[inline(always)]
pub fn store_word([high, low]: [Shared<Octet>; 2], place: u32, word: Split) {
    shared::store(high.cast().at(place), word.high);
    shared::store(low.cast().at(place), word.low);
}

#[inline(always)]
pub fn clear([high, low]: [Shared<Octet>; 2], octets: usize) {
    for octet in 0..octets as u32 {
        shared::store(high.at(octet), [0; 4]);
        shared::store(low.at(octet), [0; 4]);
    }
}
