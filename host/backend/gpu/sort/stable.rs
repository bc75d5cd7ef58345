//! The launches of the stable sort, which needs little memory beside that of the sorted points.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{
    DIGITS, LISTED_BINS, RADIX_RUN, RADIX_SHARED_BYTES, RadixArgs, SortArgs, StableArgs, Totals,
    sort_shared_bytes,
};
use rustnufft_shared::device::tile::WARP;

use super::Layout;
use crate::backend::gpu::cuda::Stream;
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, clear, launch, launch_each};
use crate::error::Result;

/// The totals, a word for each point, and the histogram.
pub fn bytes(points: usize) -> usize {
    size_of::<Totals>() + 4 * (points + DIGITS * (points.div_ceil(RADIX_RUN) + 1))
}

pub fn kernel_names<T: Real>() -> [String; 4] {
    let [keys, jobs, collect] =
        [kernels::radix_keys::<T>(), kernels::radix_jobs(), kernels::radix_collect::<T>()];
    [keys.into(), kernels::radix_move().into(), jobs.into(), collect.into()]
}

/// The pairs move between the halves of the memory of the sorted points, which are written last.
///
/// # Safety
/// `sort` is for this layout, and its totals start workings of [`bytes`].
pub unsafe fn run<T: Real>(stream: &Stream, layout: &Layout, sort: SortArgs) -> Result<()> {
    // Whatever may fail comes before the first launch that overwrites the old points.
    let [count, scan, move_pairs] = [kernels::radix_count(), kernels::radix_scan(), kernels::radix_move()]
        .map(|name| stream.kernel(name));
    let [keys, jobs, collect] =
        [kernels::radix_keys::<T>(), kernels::radix_jobs(), kernels::radix_collect::<T>()]
            .map(|name| stream.kernel(name));
    let [count, scan, move_pairs] = [count?, scan?, move_pairs?];
    let [keys, jobs, collect] = [keys?, jobs?, collect?];

    let len = layout.points;
    let runs = layout.points.div_ceil(RADIX_RUN);
    let words = sort.totals.at(1).cast::<u32>();
    let pairs = sort.points.cast::<[u32; 2]>();
    // The last pass overwrites the keys that the first reads, so there are at least two.
    let last = ((layout.bins() - 1).ilog2() / DIGITS.ilog2()).max(1);
    let half = |pass: u32| pairs.at(pass as usize % 2 * len);
    let args = StableArgs { sort, words, pairs: half(last) };
    // SAFETY: a sorted point has the size of two pairs or more. The workings hold a word for each point, and then the
    // histogram of so many runs. The keys are below the number of bins.
    unsafe {
        clear(stream, sort.totals, 1)?;
        launch_each(stream, keys, len, &args)?;
        for pass in 0..=last {
            let args = RadixArgs {
                source: pass.checked_sub(1).map_or(Global::NULL, half),
                target: half(pass),
                keys: words,
                indices: if pass == last { words } else { Global::NULL },
                histogram: words.at(len),
                totals: sort.totals,
                len: len as u32,
                runs: runs as u32,
                shift: pass * DIGITS.ilog2(),
            };
            if runs > 1 {
                launch(stream, count, runs, DIGITS, 4 * DIGITS, &args)?;
                launch(stream, scan, DIGITS, DIGITS, 4 * DIGITS / WARP, &args)?;
            }
            launch(stream, move_pairs, runs, DIGITS, RADIX_SHARED_BYTES, &args)?;
        }
        let blocks = layout.bins().div_ceil(LISTED_BINS);
        let shared_bytes = sort_shared_bytes(LISTED_BINS, 0, 0);
        launch(stream, jobs, blocks, LISTED_BINS + WARP, shared_bytes, &args)?;
        launch_each(stream, collect, len, &args)
    }
}
