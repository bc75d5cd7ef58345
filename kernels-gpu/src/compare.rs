//! Tells whether two arrays have the same bits.

use rustnufft_shared::device::{BLOCK, COMPARED_PER_THREAD, CompareArgs};

use crate::intrinsics::{atomic, global, thread, warp};
use crate::lanes::lane;

kernels! {
    "compare_words"(CompareArgs) => compare, BLOCK, 1;
}

#[inline(always)]
fn compare(args: &CompareArgs) {
    let first =
        thread::block_idx_x() as usize * BLOCK * COMPARED_PER_THREAD + thread::thread_idx_x() as usize;
    let mut difference = 0;
    for step in 0..COMPARED_PER_THREAD {
        let index = (first + step * BLOCK).min(args.len as usize - 1);
        difference |=
            global::load_constant(args.left.at(index)) ^ global::load_constant(args.right.at(index));
    }
    if warp::ballot(difference != 0) != 0 && lane() == 0 {
        atomic::max_u64(args.differs, 1);
    }
}
