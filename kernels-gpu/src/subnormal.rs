//! Atomic sums that keep subnormal `f32` numbers.
//!
//! The hardware's atomic addition flushes subnormals to zero, which would lose the digits of very small data. Terms
//! below 2⁻¹⁰⁰ are therefore added by a compare-and-swap loop.

use rustnufft_shared::device::Global;
use rustnufft_shared::float::Float;

use crate::intrinsics::atomic;

/// 2⁻¹⁰⁰. Beside a term of this size, a flushed subnormal is less than its rounding error.
const LEAST_SAFE: f32 = f32::from_bits(27 << 23);

#[inline(always)]
fn single<T: Float>(number: T) -> f32 {
    number.widen() as f32
}

/// Whether the hardware's atomic addition must not be used for this term. That includes zero, which needs no adding.
#[inline(always)]
pub fn is_at_risk<T: Float>(term: T) -> bool {
    if T::IS_DOUBLE { term == T::ZERO } else { single(term).abs() < LEAST_SAFE }
}

#[inline(always)]
pub fn is_at_risk_pair<T: Float>(term: [T; 2]) -> bool {
    is_at_risk(term[0]) & is_at_risk(term[1])
}

/// The bits of both parts, combined by `or`. Some bit besides the sign is set unless the term is zero.
#[inline(always)]
pub fn bits<T: Float>(term: [T; 2]) -> u32 {
    if T::IS_DOUBLE { 0 } else { single(term[0]).to_bits() | single(term[1]).to_bits() }
}

/// Adds a term that [`is_at_risk`], by compare-and-swap.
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
    if is_at_risk_pair(term) {
        add(at.cast(), term[0]);
        add(at.cast().at(1), term[1]);
    } else {
        atomic::add_pair(at, term);
    }
}
