//! The window of planes as a ring: plane `z` stays in slot `z % W`, so no register ever moves.
//!
//! A point's weights along z are rotated to match when they are written to shared memory.

use rustnufft_shared::float::Float;

use crate::intrinsics::{Shared, opaque, shared};

/// Swaps `plane` with the ring's `slot`, which must be the same in all lanes and below `depth`.
///
/// Registers cannot be indexed, so this is a jump to one of `depth` copies of the swap.
#[inline(always)]
pub fn exchange<P: Copy, const W: usize>(ring: &mut [P; W], depth: usize, slot: u32, mut plane: P) -> P {
    macro_rules! jump {
        ($($slot:literal)*) => {
            match slot {
                $($slot if $slot < depth => {
                    (ring[$slot % W], plane) = (plane, ring[$slot % W]);
                    opaque($slot);
                })*
                _ => (ring[0], plane) = (plane, ring[0]),
            }
        };
    }
    jump!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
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
