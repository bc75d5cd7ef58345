//! Leaves out the points that a mask does not keep. A *word* holds 32 points' bits, and a kept point's *place* is the
//! number of kept points before it.

use core::marker::PhantomData;

use super::{Formula, Inputs, Loop, Place, Shape, Unused, by_precision};
use crate::float::Float;

/// The points in a word.
pub const WORD: usize = 32;

/// The words of a mask that has a byte for each of so many points.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bits {
    pub points: usize,
}

// SAFETY: it reads `first` only below `points`.
unsafe impl Formula for Bits {
    type First = u8;
    type Second = Unused;
    type Output = u32;

    const KERNEL: &'static str = "mask_bits";

    fn reach(&self, _: Shape) -> [usize; 2] {
        [self.points, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<u8, Unused, u32>) -> u32 {
        let first = place.index * WORD;
        let add = |word: u32, bit: usize| word | u32::from(inputs.first(first + bit) != 0) << bit;
        match self.points.saturating_sub(first) {
            WORD.. => (0..WORD).fold(0, add),
            rest => (0..rest).fold(0, add),
        }
    }

    fn work(&self) -> usize {
        8
    }
}

/// Each point's place. `first` has each word, and the kept points before that word.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rank {
    /// The rank that a point gets if it is left out.
    pub absent: u32,
}

// SAFETY: it reads only the word of the element's own index.
unsafe impl Formula for Rank {
    type First = [u32; 2];
    type Second = Unused;
    type Output = u32;

    const KERNEL: &'static str = "mask_rank";

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len.div_ceil(WORD), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[u32; 2], Unused, u32>) -> u32 {
        let [word, before] = inputs.first(place.index / WORD);
        let bit = place.index % WORD;
        if word >> bit & 1 == 1 { before + (word & ((1 << bit) - 1)).count_ones() } else { self.absent }
    }
}

/// The point in each place: the inverse of [`Rank`], from the same `first`. `second[n]` is the word of place `32 n`,
/// and it ends with the last word.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Select {
    pub words: usize,
}

// SAFETY: it reads two neighbours in `second`, and `first` between two indices that it holds below `words`.
unsafe impl Formula for Select {
    type First = [u32; 2];
    type Second = u32;
    type Output = u32;

    const KERNEL: &'static str = "mask_select";

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(self.words > 0);
        [self.words, output.len.div_ceil(WORD) + 1]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[u32; 2], u32, u32>) -> u32 {
        let bound = |step: usize| (inputs.second(place.index / WORD + step) as usize).min(self.words - 1);
        let (mut low, mut high) = (bound(0), bound(1));
        while low < high {
            let middle = (low + high).div_ceil(2);
            let is_later = inputs.first(middle)[1] as usize > place.index;
            (low, high) = if is_later { (low, middle - 1) } else { (middle, high) };
        }
        let [word, before] = inputs.first(low);
        let skipped = (place.index as u32).wrapping_sub(before);
        let mut bit = 0;
        for step in [16, 8, 4, 2, 1] {
            bit += if (word & ((1 << (bit + step)) - 1)).count_ones() <= skipped { step } else { 0 };
        }
        (low * WORD) as u32 + bit
    }

    fn work(&self) -> usize {
        6
    }
}

/// In each row, `width` reals from each point that `second` names, and zeros for an index past the `points`.
/// A point of `first` has `stride` reals, of which these start at `offset`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather<T> {
    pub points: usize,
    pub stride: usize,
    pub offset: usize,
    pub width: usize,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `second` at the column's point, and `first` within a point of the row, since it compares the index
// with `points` and `reach` asserts that the reals lie within the stride.
unsafe impl<T: Float> Formula for Gather<T> {
    type First = T;
    type Second = u32;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("gather_reals_f32", "gather_reals_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(self.width > 0 && self.offset.saturating_add(self.width) <= self.stride);
        let row = self.points.saturating_mul(self.stride);
        [output.rows().saturating_mul(row), output.columns.min(output.len).div_ceil(self.width)]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, u32, T>) -> T {
        let point = if self.width > 1 { place.column / self.width } else { place.column };
        let index = inputs.second(point) as usize;
        let part = self.offset + place.column - point * self.width;
        if index < self.points {
            inputs.first((place.row * self.points + index) * self.stride + part)
        } else {
            T::ZERO
        }
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        match self.width {
            1 => run.over(Self { width: 1, ..self }),
            _ => run.over(self),
        }
    }

    fn work(&self) -> usize {
        2
    }
}
