//! Sums, bounds and digests of each row of an array.
//!
//! A row is cut into pieces by its length alone, so its total has the same bits in any batch. One pass gives the
//! total of each piece, and whoever needs the row's merges those few.

use core::marker::PhantomData;
use core::ops::Range;

use super::{Formula, Inputs, Place, Shape, THREADS, Unused, by_precision};
use crate::float::Float;

/// Enough blocks to fill a GPU.
const MOST_PIECES: usize = 512;
/// The loads that a GPU's thread has in flight.
pub const TERMS_AT_ONCE: usize = 8;
/// A CPU keeps this many totals going, which it vectorises. A GPU's block has as many at the middle of its tree.
pub const LANES: usize = 16;

/// What a reduction accumulates.
pub trait Total: Copy + Send + Sync + 'static {
    const EMPTY: Self;

    fn merge(self, other: Self) -> Self;

    /// The total of the terms at these indices, on a CPU.
    #[inline(always)]
    fn over(indices: Range<usize>, term: impl Fn(usize) -> Self) -> Self {
        let mut lanes = [Self::EMPTY; LANES];
        let groups = indices.len() / LANES;
        for group in 0..groups {
            for (step, lane) in lanes.iter_mut().enumerate() {
                *lane = lane.merge(term(indices.start + group * LANES + step));
            }
        }
        let mut total = Self::of(&lanes);
        for index in indices.start + groups * LANES..indices.end {
            total = total.merge(term(index));
        }
        total
    }

    #[inline(always)]
    fn of(parts: &[Self]) -> Self {
        parts.iter().fold(Self::EMPTY, |total, &part| total.merge(part))
    }
}

impl Total for f64 {
    const EMPTY: Self = 0.0;

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        self + other
    }
}

/// The least value, minus the greatest, the index of the first invalid one, and padding.
pub type Minima = [f64; 4];

impl Total for Minima {
    const EMPTY: Self = [f64::INFINITY; 4];

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let least = |i: usize| if other[i] < self[i] { other[i] } else { self[i] };
        [least(0), least(1), least(2), least(3)]
    }
}

/// The halves of a digest.
impl Total for [u64; 2] {
    const EMPTY: Self = [0; 2];

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        [self[0].wrapping_add(other[0]), self[1].wrapping_add(other[1])]
    }
}

/// How rows of `terms` are cut.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pieces {
    terms: usize,
    len: usize,
    count: usize,
}

impl Pieces {
    /// Where the row is long enough, each thread of a GPU gets a multiple of `per_thread` terms.
    pub fn new(terms: usize, per_thread: usize) -> Self {
        let len = terms.div_ceil(MOST_PIECES).max(1).next_multiple_of(per_thread * THREADS as usize);
        Self { terms, len, count: terms.div_ceil(len).max(1) }
    }

    #[inline(always)]
    pub fn terms(self) -> usize {
        self.terms
    }

    /// The number of pieces in each row, which is at least one.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    /// The terms in the longest piece.
    pub fn longest(self) -> usize {
        self.len.min(self.terms)
    }

    /// The columns of a piece, which are all below `terms`.
    #[inline(always)]
    pub fn columns(self, piece: usize) -> Range<usize> {
        let first = piece * self.len;
        first..self.terms.min(first + self.len)
    }

    /// The size of the block that works on a piece: whole warps, and a multiple of [`LANES`].
    pub fn threads(self) -> usize {
        self.terms.clamp(1, THREADS as usize).next_multiple_of(32)
    }

    /// What that block needs to merge its threads' totals.
    pub fn shared_bytes<O>(self) -> usize {
        (LANES + self.threads()) * size_of::<O>()
    }
}

/// The total of a formula's values over each piece. A row of the output has a column for each piece.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Totals<F> {
    pub pieces: Pieces,
    pub term: F,
}

impl<F> Totals<F> {
    pub fn new(terms: usize, term: F) -> Self {
        Self { pieces: Pieces::new(terms, TERMS_AT_ONCE), term }
    }

    /// Where a term is evaluated.
    #[inline(always)]
    pub fn place(&self, row: usize, column: usize) -> Place {
        Place { index: row * self.pieces.terms + column, row, column }
    }
}

// SAFETY: it evaluates the term only at places within rows of `terms` columns, and `reach` asks the term
// about that very shape. The kernel of the term's name evaluates this type, with a block for each element.
unsafe impl<F: Formula<Output: Total>> Formula for Totals<F> {
    type First = F::First;
    type Second = F::Second;
    type Output = F::Output;

    const KERNEL: &'static str = F::KERNEL;

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.columns == self.pieces.count);
        match self.pieces.terms {
            0 => [0, 0],
            columns => self.term.reach(Shape { len: output.rows().saturating_mul(columns), columns }),
        }
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<F::First, F::Second, F::Output>) -> F::Output {
        F::Output::over(
            self.pieces.columns(place.column),
            #[inline(always)]
            |column| self.term.evaluate(self.place(place.row, column), inputs),
        )
    }

    fn work(&self) -> usize {
        self.pieces.longest().div_ceil(2).max(1)
    }

    fn pieces(&self) -> Option<Pieces> {
        Some(self.pieces)
    }
}

/// The terms of a dot product.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Product<T>(PhantomData<T>);

// SAFETY: it reads both inputs only at the element's own index.
unsafe impl<T: Float> Formula for Product<T> {
    type First = T;
    type Second = T;
    type Output = f64;

    const KERNEL: &'static str = by_precision::<T>("dot_f32", "dot_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, output.len]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, T, f64>) -> f64 {
        inputs.first(place.index).widen() * inputs.second(place.index).widen()
    }
}

/// The terms of the imaginary part of `Σ conj(first) · second`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cross<T>(PhantomData<T>);

// SAFETY: it reads both inputs only at the element's own index.
unsafe impl<T: Float> Formula for Cross<T> {
    type First = [T; 2];
    type Second = [T; 2];
    type Output = f64;

    const KERNEL: &'static str = by_precision::<T>("cross_f32", "cross_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, output.len]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], [T; 2], f64>) -> f64 {
        let [a, b] = inputs.first(place.index);
        let [c, d] = inputs.second(place.index);
        a.widen() * d.widen() - b.widen() * c.widen()
    }
}

/// The terms of the bounds of an array. A value is valid if it is finite and at least `floor`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bound<T> {
    pub floor: f64,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `first` only at the element's own index.
unsafe impl<T: Float> Formula for Bound<T> {
    type First = T;
    type Second = Unused;
    type Output = Minima;

    const KERNEL: &'static str = by_precision::<T>("bounds_f32", "bounds_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, Minima>) -> Minima {
        let value = inputs.first(place.index).widen();
        let is_valid = value >= self.floor && value <= f64::MAX;
        [value, -value, if is_valid { f64::INFINITY } else { place.column as f64 }, 0.0]
    }
}

/// The terms of a 128-bit digest: each word, scrambled with its place.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Scramble {
    /// A kernel's argument must have a field.
    _empty: [u8; 0],
}

// SAFETY: it reads `first` only at the element's own index.
unsafe impl Formula for Scramble {
    type First = u32;
    type Second = Unused;
    type Output = [u64; 2];

    const KERNEL: &'static str = "digest_words";

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<u32, Unused, [u64; 2]>) -> [u64; 2] {
        // The low half of the place tells the words of one piece apart.
        let placed = (place.column as u64) << 32 | u64::from(inputs.first(place.index));
        // Odd multipliers make it one to one, so a change in a single word always shows.
        let scramble = |first: u64, second: u64| {
            let word = (placed ^ placed >> 32).wrapping_mul(first);
            let word = (word ^ word >> 32).wrapping_mul(second);
            word ^ word >> 32
        };
        [
            scramble(0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb),
            scramble(0xff51_afd7_ed55_8ccd, 0xc4ce_b9fe_1a85_ec53),
        ]
    }
}
