//! Array operations written once for both devices, as a formula for one element of the output.
//!
//! An element depends on nothing but the inputs and its own previous value, so the result has the same
//! bits however the elements are shared out among threads.
#![allow(unsafe_code, reason = "a formula promises how far it reads")]

pub mod correction;
pub mod gradient;
pub mod low_rank;
pub mod mask;
pub mod periodogram;
pub mod pieces;
pub mod planes;
pub mod reduce;
pub mod type3;
pub mod vector;
pub mod wide_field;

use self::reduce::Pieces;
use crate::device::Global;
use crate::float::Float;

/// Threads in a block of a formula's GPU kernel.
pub const THREADS: u32 = 256;

/// An element of an output that is laid out as rows of equal length.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub index: usize,
    pub row: usize,
    pub column: usize,
}

/// An output that is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub len: usize,
    pub columns: usize,
}

impl Shape {
    pub fn rows(self) -> usize {
        self.len.div_ceil(self.columns)
    }
}

/// The arrays that a formula reads.
pub trait Inputs<A, B, O> {
    fn first(&self, index: usize) -> A;
    fn second(&self, index: usize) -> B;
    /// What the element being computed holds now.
    fn previous(&self) -> O;
}

/// The implementer is `#[repr(C)]`, and holds the operation's constants.
///
/// # Safety
/// Neither device checks a formula's reads. So at every place of an output, and whatever the inputs hold,
/// `evaluate` reads only below the lengths that `reach` gives for that output, and so does every formula that
/// `specialise` passes on. A kernel named `KERNEL` evaluates this very type.
pub unsafe trait Formula: Copy + Send + Sync + 'static {
    type First: Copy;
    type Second: Copy;
    type Output: Copy;

    /// The GPU kernel that evaluates it.
    const KERNEL: &'static str;

    fn evaluate(
        &self,
        place: Place,
        inputs: &impl Inputs<Self::First, Self::Second, Self::Output>,
    ) -> Self::Output;

    /// How many elements of each input it reads, for an output of this shape. A length that would overflow
    /// saturates, and a shape that does not suit the constants panics.
    fn reach(&self, output: Shape) -> [usize; 2];

    /// Calls `run` with the formula itself. A common case may have a call of its own, with literal constants,
    /// so that a CPU's loop over it has no branch.
    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        run.over(self);
    }

    /// The cost of one element, in units of a few loads and multiplications.
    fn work(&self) -> usize {
        1
    }

    /// The pieces that it reduces, if it does. A GPU then gives each element a whole block.
    fn pieces(&self) -> Option<Pieces> {
        None
    }
}

/// Evaluates a formula for some elements. Unlike a closure, it can insist on being inlined.
pub trait Loop<F> {
    fn over(&mut self, formula: F);
}

/// The type of an input that a formula does not have.
pub type Unused = f32;

/// The argument of a formula's GPU kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FormulaArgs<F: Formula> {
    pub first: Global<F::First>,
    pub second: Global<F::Second>,
    pub output: Global<F::Output>,
    pub len: usize,
    pub columns: usize,
    pub formula: F,
}

/// The index `offset` elements past so many `rows` of `len`, saturated.
const fn past(rows: usize, len: usize, offset: usize) -> usize {
    rows.saturating_mul(len).saturating_add(offset)
}

const fn by_precision<T: Float>(single: &'static str, double: &'static str) -> &'static str {
    if T::IS_DOUBLE { double } else { single }
}
