//! The window of planes as a ring: plane `z` stays in slot `z % W`, so no register ever moves.
//!
//! A point's weights along z are rotated to match when they are written to shared memory.

use rustnufft_shared::float::Float;

use crate::intrinsics::{Shared, copy, opaque, shared};

/// Swaps `plane` with the ring's `slot`, which must be the same in all lanes and below `depth`.
///
/// Registers cannot be indexed, so this is a jump to one of `depth` copies of the swap.
#[inline(always)]
pub fn exchange<T: Float, const N: usize, const W: usize>(
    ring: &mut [[[T; 2]; N]; W],
    depth: usize,
    slot: u32,
    plane: [[T; 2]; N],
) -> [[T; 2]; N] {
    macro_rules! jump {
        ($($slot:literal)*) => {
            match slot {
                $($slot if $slot < depth => swap(&mut ring[$slot % W], plane),)*
                _ => swap(&mut ring[0], plane),
            }
        };
    }
    jump!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
}

/// Left to itself, the optimiser would merge the jump's arms, and copy the whole ring for it.
#[inline(always)]
fn swap<T: Float, const N: usize>(slot: &mut [[T; 2]; N], mut plane: [[T; 2]; N]) -> [[T; 2]; N] {
    for (held, given) in slot.iter_mut().zip(&mut plane) {
        (*held, *given) = (*given, [copy(held[0]), copy(held[1])]);
    }
    opaque(0);
    plane
}

/// Stores the weights of the planes from `z` on, each at its plane's slot.
#[inline(always)]
pub fn store_weights<T: Float, const W: usize>(at: Shared<T>, z: u32, weights: [T; W]) {
    let first = z % W as u32;
    let (ahead, wrapped) = (at.at(first), at.at(first.wrapping_sub(W as u32)));
    for (index, &weight) in weights.iter().enumerate() {
        shared::store(if first < (W - index) as u32 { ahead } else { wrapped }.at(index as u32), weight);
    }
}
