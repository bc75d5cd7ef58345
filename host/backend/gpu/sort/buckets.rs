//! The levels of the bucket sort, and their launches.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{
    CHILDREN_PER_THREAD, KEY_BITS, LevelArgs, POINTS_PER_THREAD, Piece, Progress, SORT_BLOCK, SortArgs,
    Totals, point_bytes, sort_shared_bytes,
};
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::index::Divisor;

use super::Layout;
use crate::backend::gpu::cuda::{Properties, Stream};
use crate::backend::gpu::kernels;
use crate::backend::gpu::launch::{Real, clear, launch};
use crate::error::Result;

const MOST_LEVELS: usize = 3;
/// The totals, and the progress of each level.
const HEADER_BYTES: usize = size_of::<Totals>() + MOST_LEVELS * size_of::<Progress>();
/// A piece of fewer points would spend most of its time on its tables.
const SHORTEST_PIECE: usize = 256;
/// The share of a piece that a bucket of average density should fill, in percent.
const AVERAGE_FILL: usize = 75;
/// What the driver sets aside of the shared memory for each block.
const RESERVED_SHARED_BYTES: usize = 1024;

pub struct Buckets {
    levels: Vec<Level>,
    point_bytes: usize,
    /// The start of the workings, up to here, must be zeros.
    zeroed_bytes: usize,
    /// The offset of a second copy of the points, between which and their own memory the levels move them.
    spare: usize,
    /// The size of all the workings.
    pub bytes: usize,
}

struct Level {
    children: usize,
    /// The bins in a child.
    span: usize,
    piece_len: usize,
    most_pieces: usize,
    threads: usize,
    /// The offsets of the level's counters and pieces in the workings.
    counters: usize,
    pieces: usize,
}

/// The bins in a child of each level, the first level's first. `None` if a point has no room for such keys.
fn spans(layout: &Layout, most_children: usize, wanted_buckets: usize) -> Option<Vec<usize>> {
    let bins = layout.bins();
    let depth = 1 << layout.binning.depth_log2;
    if bins <= most_children {
        return Some(vec![1]);
    }
    // The last level lists jobs, so its buckets are whole groups.
    let least = bins.div_ceil(most_children).next_multiple_of(depth);
    let span = (bins / wanted_buckets / depth * depth).max(least).min(most_children);
    match bins.div_ceil(span).div_ceil(most_children) {
        1 => Some(vec![span, 1]),
        middle => (middle <= (1 << KEY_BITS) / span).then(|| vec![middle * span, span, 1]),
    }
}

impl Buckets {
    /// `None` if the bins are too many.
    pub fn new(gpu: &Properties, layout: &Layout) -> Option<Self> {
        let points = layout.points;
        let point_bytes = point_bytes(layout.tile.real_bytes, layout.tile.dim);
        // The tables take about an eighth of the shared memory, which leaves a child a few points of each piece.
        let most_children = 1 << (gpu.shared_bytes / 100).ilog2().clamp(9, 11);
        let longest_piece = |children: usize| {
            let room = (gpu.shared_bytes - sort_shared_bytes(children, 0, 0)) / (point_bytes + 4);
            room.min(POINTS_PER_THREAD * SORT_BLOCK) / WARP * WARP
        };
        let to_fit = points / (longest_piece(most_children) * AVERAGE_FILL / 100);
        let spans = spans(
            layout,
            most_children,
            to_fit.max(gpu.multiprocessors.min(points / SHORTEST_PIECE)).max(1),
        )?;

        let mut levels = Vec::new();
        let mut bucket_bins = layout.bins();
        for span in spans {
            let children = bucket_bins.div_ceil(span);
            let buckets = layout.bins().div_ceil(bucket_bins);
            let longest = longest_piece(children);
            let (piece_len, usual_len) = if levels.is_empty() {
                // Every multiprocessor gets equally many pieces.
                let pieces = points.div_ceil(longest).next_multiple_of(gpu.multiprocessors).max(1);
                let even = points.div_ceil(pieces).max(SHORTEST_PIECE).next_multiple_of(WARP);
                (even, even)
            } else {
                let average = (points / buckets).max(SHORTEST_PIECE);
                ((3 * average).next_multiple_of(WARP).min(longest), average)
            };
            let threads =
                usual_len.max(children.div_ceil(CHILDREN_PER_THREAD)).next_power_of_two().min(SORT_BLOCK);
            let most_pieces = buckets.min(points) + points / piece_len;
            levels.push(Level { children, span, piece_len, most_pieces, threads, counters: 0, pieces: 0 });
            bucket_bins = span;
        }

        let mut bytes = HEADER_BYTES;
        let mut take = |len: usize| {
            let start = bytes.next_multiple_of(256);
            bytes = start + len;
            start
        };
        for (number, level) in levels.iter_mut().enumerate() {
            let rows = if number == 0 { 1 } else { points / level.piece_len };
            level.counters = take(rows * 2 * level.children * size_of::<u32>());
        }
        let zeroed_bytes = take(0);
        for level in &mut levels[1..] {
            level.pieces = take(level.most_pieces * size_of::<Piece>());
        }
        let spare = take(if levels.len() > 1 { layout.point_bytes() } else { 0 });
        Some(Self { levels, point_bytes, zeroed_bytes, spare, bytes })
    }

    pub fn kernel_names<T: Real>() -> [String; 4] {
        let first = [kernels::sort_count_first::<T>(), kernels::sort_place_first::<T>()];
        let later = [kernels::sort_count::<T>(), kernels::sort_place::<T>()];
        let [[a, b], [c, d]] = [first, later];
        [a, b, c, d].map(String::from)
    }

    /// # Safety
    /// `sort` is for the layout that these levels were made for, and its totals start workings of
    /// [`bytes`](Self::bytes).
    pub unsafe fn run<T: Real>(&self, stream: &Stream, sort: SortArgs) -> Result<()> {
        // Whatever may fail comes before the first launch that overwrites the old points.
        let first = [
            stream.kernel(kernels::sort_count_first::<T>())?,
            stream.kernel(kernels::sort_place_first::<T>())?,
        ];
        let later = [stream.kernel(kernels::sort_count::<T>())?, stream.kernel(kernels::sort_place::<T>())?];
        let gpu = stream.properties();
        let workings = sort.totals.cast::<u8>();
        // SAFETY: the workings are at least this long.
        unsafe { clear(stream, workings, self.zeroed_bytes) }?;
        for (number, level) in self.levels.iter().enumerate() {
            let next = self.levels.get(number + 1);
            let arrays = [sort.points, workings.at(self.spare)];
            let levels_left = self.levels.len() - number;
            let args = LevelArgs {
                sort,
                source: arrays[levels_left % 2].cast(),
                pieces: workings.at(level.pieces).cast(),
                target: arrays[(levels_left - 1) % 2].cast(),
                next_pieces: next.map_or(Global::NULL, |next| workings.at(next.pieces).cast()),
                progress: sort.totals.at(1).cast().at(number),
                counters: workings.at(level.counters).cast(),
                children: level.children as u32,
                span: Divisor::new(level.span as u32),
                piece_len: level.piece_len as u32,
                next_piece_len: next.map_or(0, |next| next.piece_len as u32),
            };
            let shared_bytes = sort_shared_bytes(level.children, level.piece_len, self.point_bytes);
            let resident = (gpu.shared_bytes / (shared_bytes + RESERVED_SHARED_BYTES))
                .clamp(1, SORT_BLOCK / level.threads);
            let blocks = level.most_pieces.min(resident * gpu.multiprocessors);
            let [count, place] = if number == 0 { first } else { later };
            // SAFETY: the counters, the pieces and the spare points lie in the workings, at the sizes that `new` counted
            // for this level. A block has the threads and the shared memory for its children and its longest piece.
            unsafe {
                launch(stream, count, blocks, level.threads, level.children * size_of::<u32>(), &args)?;
                launch(stream, place, blocks, level.threads, shared_bytes, &args)?;
            }
        }
        Ok(())
    }
}
