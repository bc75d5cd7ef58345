//! A 128-bit digest of an array: the sum of its words, each scrambled with its place.

use rustnufft_shared::device::{BLOCK, DIGEST_SUMS, DIGESTED_PER_THREAD, DigestArgs};

use crate::intrinsics::{atomic, global, thread, warp};
use crate::lanes::lane;

kernels! {
    "digest_words"(DigestArgs) => digest, BLOCK, 1;
}

/// Odd numbers with no pattern in their bits: two for each half of the digest.
const MULTIPLIERS: [[u64; 2]; 2] =
    [[0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb], [0xff51_afd7_ed55_8ccd, 0xc4ce_b9fe_1a85_ec53]];

/// This mixing function is one to one, so a change in a single word always changes the digest.
#[inline(always)]
fn scramble(mut word: u64, multipliers: [u64; 2]) -> u64 {
    word = (word ^ word >> 32).wrapping_mul(multipliers[0]);
    word = (word ^ word >> 32).wrapping_mul(multipliers[1]);
    word ^ word >> 32
}

#[inline(always)]
fn digest(args: &DigestArgs) {
    let first =
        thread::block_idx_x() as usize * BLOCK * DIGESTED_PER_THREAD + thread::thread_idx_x() as usize;
    let mut words = [0; DIGESTED_PER_THREAD];
    for (step, word) in words.iter_mut().enumerate() {
        *word = global::load_constant(args.words.at((first + step * BLOCK).min(args.len as usize - 1)));
    }
    let mut sums = [0u64; 2];
    for (step, &word) in words.iter().enumerate() {
        let placed = ((first + step * BLOCK) as u64) << 32 | u64::from(word);
        sums[0] = sums[0].wrapping_add(scramble(placed, MULTIPLIERS[0]));
        sums[1] = sums[1].wrapping_add(scramble(placed, MULTIPLIERS[1]));
    }
    for (half, &(mut sum)) in sums.iter().enumerate() {
        for step in 0..5 {
            sum = sum.wrapping_add(warp::shuffle(sum, lane() ^ 1 << step));
        }
        if lane() == 0 {
            atomic::add_u64(args.sums.at(thread::block_idx_x() as usize % DIGEST_SUMS).cast().at(half), sum);
        }
    }
}
