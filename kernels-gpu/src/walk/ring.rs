//! A walk's window of grid planes, as a ring buffer in registers: plane `z` stays in slot `z % W`, so moving the window
//! moves no register.
//!
//! A point's kernel weights along z are rotated to match when they are written to shared memory.

use rustnufft_shared::float::Float;
use rustnufft_shared::symmetry::packed_width;

use crate::intrinsics::{Shared, copy, opaque, shared};
use crate::walk::row;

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

/// The number of slots that a kernel of this width needs.
#[inline(always)]
pub const fn depth(width: usize, packed: bool) -> usize {
    if packed { packed_width(width) } else { width }
}

/// Stores the kernel's weights for the planes from `z` on, each at its plane's place in a ring of `len` planes. A
/// packed slot holds two planes.
#[inline(always)]
pub fn store_weights<T: Float, const W: usize>(at: Shared<T>, (z, len): (u32, usize), weights: [T; W]) {
    let first = z % len as u32;
    let ahead = at.at(first);
    let wrapped = at.at(first.wrapping_sub(len as u32));
    for index in 0..len {
        let weight = if index < W { weights[index % W] } else { T::ZERO };
        shared::store(if first < (len - index) as u32 { ahead } else { wrapped }.at(index as u32), weight);
    }
}

/// For each slot, the weights of its cells' real and imaginary parts. The two differ only with `PACKED`, where the
/// parts are two real planes.
#[inline(always)]
pub fn load_weights<T: Float, const W: usize, const PACKED: bool>(at: Shared<T>) -> [[T; 2]; W] {
    let mut weights = [[T::ZERO; 2]; W];
    if PACKED {
        row::load(at, 4, weights[..packed_width(W)].as_flattened_mut());
    } else {
        for (pair, &weight) in weights.iter_mut().zip(&row::load_padded::<T, W>(at)) {
            *pair = [weight; 2];
        }
    }
    weights
}
