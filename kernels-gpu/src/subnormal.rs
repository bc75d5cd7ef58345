//! Atomic sums of `f32` numbers so small that the hardware, which flushes subnormals, would lose them.

use rustnufft_shared::device::Global;
use rustnufft_shared::float::Float;

use crate::intrinsics::atomic;

/// 2⁻¹⁰⁰. Beside a term of this size, a flushed subnormal is less than its rounding error.
const FAINT: f32 = f32::from_bits(27 << 23);

#[inline(always)]
fn single<T: Float>(number: T) -> f32 {
    number.widen() as f32
}

/// Whether the hardware's sum is not for this term. That holds for zero, which needs no adding.
#[inline(always)]
pub fn is_faint<T: Float>(term: T) -> bool {
    if T::IS_DOUBLE { term == T::ZERO } else { single(term).abs() < FAINT }
}

#[inline(always)]
pub fn is_faint_pair<T: Float>(term: [T; 2]) -> bool {
    is_faint(term[0]) & is_faint(term[1])
}

/// Some bit of this is set, besides the sign, unless the term is zero.
#[inline(always)]
pub fn bits<T: Float>(term: [T; 2]) -> u32 {
    if T::IS_DOUBLE { 0 } else { single(term[0]).to_bits() | single(term[1]).to_bits() }
}

/// Adds a term that [`is_faint`], slowly.
#[inline(always)]
pub fn add<T: Float>(at: Global<T>, term: T) {
    if T::IS_DOUBLE || term == T::ZERO {
        return;
    }
    let mut expected = 0;
    loop {
        let found = atomic::compare_exchange(
            at.cast(),
            expected,
            (f32::from_bits(expected) + single(term)).to_bits(),
        );
        if found == expected {
            return;
        }
        expected = found;
    }
}

/// Adds a term of any size.
#[inline(always)]
pub fn add_any<T: Float>(at: Global<[T; 2]>, term: [T; 2]) {
    if is_faint_pair(term) {
        add(at.cast(), term[0]);
        add(at.cast().at(1), term[1]);
    } else {
        atomic::add_pair(at, term);
    }
}
