//! Passes over whole arrays, at the speed of the memory.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rustnufft_shared::float::Float;
use twox_hash::XxHash3_128;

use super::Threads;
use super::memory::{Array, Disjoint};
use super::threads::chunk;
use crate::error::Result;
use crate::host_memory::{self, HUGE_PAGE};

const PIECE_BYTES: usize = 256 << 10;
const SECONDS_PER_BYTE: f64 = 1e-10;

impl Threads {
    /// Calls `task(first, piece)` on each piece of `len` elements of an array, each of which takes `seconds`.
    pub fn for_each_piece<E: Send>(
        &self,
        array: &mut [E],
        (len, seconds): (usize, f64),
        task: &(dyn Fn(usize, &mut [E]) + Sync),
    ) -> Result<()> {
        let whole = array.len();
        let array = Disjoint::new(array);
        self.run(seconds * whole as f64, |workers| {
            workers.for_each_until_interrupted(whole.div_ceil(len), &|index| {
                let piece = chunk(index, len, whole);
                // SAFETY: the pieces do not overlap.
                task(piece.start, unsafe { array.part(piece.start, piece.len()) });
            })
        })
    }

    /// A new vector of zeros. The allocator would clear old memory on one thread, and threads that write to new memory
    /// would race to fault in each huge page. Here each of those pages is one thread's.
    pub fn zeros<E: Pod>(&self, len: usize) -> Result<Vec<E>> {
        let mut zeros = host_memory::reserved::<E>(len)?;
        let start = zeros.as_mut_ptr().cast::<MaybeUninit<u8>>();
        // SAFETY: the vector has room for these bytes.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start, len * size_of::<E>()) };
        let (head, pages) = bytes.split_at_mut(bytes.len().min(start.addr().wrapping_neg() % HUGE_PAGE));
        let mut pieces: Vec<_> = [head].into_iter().chain(pages.chunks_mut(HUGE_PAGE)).collect();
        let seconds = SECONDS_PER_BYTE * (len * size_of::<E>()) as f64 / pieces.len() as f64;
        self.for_each_piece(&mut pieces, (1, seconds), &|_, piece| piece[0].fill(MaybeUninit::new(0)))?;
        // SAFETY: every byte is zero, and the elements are plain data.
        unsafe { zeros.set_len(len) };
        Ok(zeros)
    }

    pub fn copy<E: Pod>(&self, from: &[E], to: &mut [E]) -> Result<()> {
        let from: &[u8] = cast_slice(from);
        self.for_each_piece(cast_slice_mut::<E, u8>(to), (PIECE_BYTES, SECONDS_PER_BYTE), &|first, piece| {
            piece.copy_from_slice(&from[first..][..piece.len()]);
        })
    }

    /// `from[order[i]]` for each `i`.
    pub fn permute<E: Pod + Send + Sync>(&self, from: &[E], order: &[u32]) -> Result<Array<E>> {
        let mut to = Array::new(order.len())?;
        self.for_each_piece(&mut to, (1 << 14, 2e-9), &|first, piece| {
            piece.iter_mut().zip(&order[first..]).for_each(|(slot, &index)| *slot = from[index as usize]);
        })?;
        Ok(to)
    }

    /// The index of the first number that is NaN or infinite.
    pub fn first_non_finite<C: Float + Sync>(&self, numbers: &[C]) -> Result<Option<usize>> {
        let len = PIECE_BYTES / size_of::<C>();
        let mut are_finite = vec![true; numbers.len().div_ceil(len)];
        self.for_each_piece(
            &mut are_finite,
            (1, SECONDS_PER_BYTE * PIECE_BYTES as f64),
            &|index, verdict| {
                // A loop with no early exit is vectorised.
                verdict[0] = numbers[chunk(index, len, numbers.len())]
                    .iter()
                    .fold(true, |all, &x| all & (x * C::ZERO == C::ZERO));
            },
        )?;
        let piece = are_finite.iter().position(|&all| !all);
        Ok(piece.and_then(|piece| {
            (piece * len..numbers.len()).find(|&index| !numbers[index].widen().is_finite())
        }))
    }

    pub fn digest(&self, arrays: &[&[u8]]) -> Result<u128> {
        let pieces: Vec<_> = arrays.iter().flat_map(|bytes| bytes.chunks(PIECE_BYTES)).collect();
        let bytes: usize = arrays.iter().map(|bytes| bytes.len()).sum();
        let mut digests = vec![0; pieces.len()];
        let seconds = SECONDS_PER_BYTE * bytes as f64 / pieces.len().max(1) as f64;
        self.for_each_piece(&mut digests, (1, seconds), &|index, digest| {
            digest[0] = XxHash3_128::oneshot(pieces[index]);
        })?;
        Ok(XxHash3_128::oneshot(cast_slice::<u128, u8>(&digests)))
    }
}
