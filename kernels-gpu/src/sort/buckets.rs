//! Folds the points and sorts them by bin: a radix sort in one to three levels, most significant digit first.
//!
//! A level splits each *bucket* of the level before into its children. A block takes a *piece* of one bucket, and
//!
//! 1. copies its points to shared memory, where an atomic sum gives each its rank in its child;
//! 2. scans the children's counts, which gives each point a slot in the piece and each child its places in the bucket;
//! 3. writes the points out by slot, so that neighbouring lanes write neighbouring places;
//! 4. if the piece is the bucket's first, lists the children's pieces, or on the last level the jobs.
//!
//! A bucket of several pieces is *crowded*. An earlier launch has counted its children, and its pieces reserve their
//! places with one atomic sum for each child. The first level reads the coordinates, as one crowded bucket.

use core::mem::{offset_of, replace};

use rustnufft_shared::device::Global;
use rustnufft_shared::device::sort::{
    CHILDREN_PER_THREAD, LevelArgs, POINTS_PER_THREAD, Piece, Progress, SORT_BLOCK,
};
use rustnufft_shared::float::Float;

use crate::intrinsics::{Shared, atomic, global, opaque, opaque_address, shared, thread};
use crate::lanes::{block_prefix_sum, in_block};
use crate::sort::binning::{is_refused, load, locate};
use crate::sort::listing::{Part, Tables, list, list_jobs};
use crate::sort::point::{key, with_key};

kernels! {
    "sort_count_first" + "_f32"(LevelArgs) => count::<f32, true>, SORT_BLOCK, 1;
    "sort_count_first" + "_f64"(LevelArgs) => count::<f64, true>, SORT_BLOCK, 1;
    "sort_count" + "_f32"(LevelArgs) => count::<f32, false>, SORT_BLOCK, 1;
    "sort_count" + "_f64"(LevelArgs) => count::<f64, false>, SORT_BLOCK, 1;
    "sort_place_first" + "_f32"(LevelArgs) => place::<f32, true>, SORT_BLOCK, 1;
    "sort_place_first" + "_f64"(LevelArgs) => place::<f64, true>, SORT_BLOCK, 1;
    "sort_place" + "_f32"(LevelArgs) => place::<f32, false>, SORT_BLOCK, 1;
    "sort_place" + "_f64"(LevelArgs) => place::<f64, false>, SORT_BLOCK, 1;
}

const SECTOR_BYTES: u32 = 32;

/// A word of this level's progress, or with `level` one, of the next's.
#[inline(always)]
fn progress(args: &LevelArgs, level: usize, offset: usize) -> Global<u32> {
    args.progress.at(level).cast::<u8>().at(offset).cast()
}

/// A point is stored in `1 << quads_log2` runs of four words.
#[inline(always)]
fn quads_log2<T: Float>(args: &LevelArgs) -> u32 {
    u32::from(T::IS_DOUBLE && args.sort.binning.dim > 1)
}

#[inline(always)]
fn piece_count<const FIRST: bool>(args: &LevelArgs) -> u32 {
    match FIRST {
        true => args.sort.point_count.div_ceil(args.piece_len),
        false => global::load_constant(progress(args, 0, offset_of!(Progress, pieces))),
    }
}

/// The piece with this number, or an empty one past the last.
#[inline(always)]
fn piece_at<const FIRST: bool>(args: &LevelArgs, number: u32, count: u32) -> Piece {
    if number >= count {
        Piece::default()
    } else if FIRST {
        let start = number * args.piece_len;
        let end = args.sort.point_count.min(start + args.piece_len);
        Piece { start, end, bucket: Piece::CROWDED, bucket_start: 0 }
    } else {
        global::load_constant(args.pieces.at(number as usize))
    }
}

#[inline(always)]
fn is_crowded(piece: Piece) -> bool {
    piece.bucket & Piece::CROWDED != 0
}

#[inline(always)]
fn counters(args: &LevelArgs, piece: Piece) -> Global<u32> {
    args.counters.at((piece.bucket_start / args.piece_len) as usize * 2 * args.children as usize)
}

/// Keeps the memory busy while a block works in shared memory, since no other block fits beside it.
#[inline(always)]
fn prefetch<T: Float, const FIRST: bool>(args: &LevelArgs, piece: Piece) {
    let fetch = |array: Global<u8>, pitch: usize| {
        let start = array.at(piece.start as usize * pitch);
        let step = pitch.max(SECTOR_BYTES as usize);
        for sector in
            in_block((piece.end - piece.start) * pitch.min(SECTOR_BYTES as usize) as u32 / SECTOR_BYTES)
        {
            global::prefetch(start.at(sector as usize * step));
        }
    };
    if !FIRST {
        return fetch(args.source.cast(), 16 << quads_log2::<T>(args));
    }
    let axes = &args.sort.axes;
    for (number, axis) in axes.iter().enumerate() {
        let pitch = opaque(axis.stride) as usize * if args.sort.doubles_per_coordinate == 0 { 4 } else { 8 };
        let address = opaque_address(Global::new(axis.address));
        // Interleaved axes come along with the first.
        if number == 0 || address.address.abs_diff(axes[0].address) >= u64::from(SECTOR_BYTES) {
            fetch(address, pitch);
        }
    }
}

/// Visits each four words of the piece's points, with their place in the piece. A point's first four come with its
/// bin's place in the bucket.
#[inline(always)]
fn for_each_quad<T: Float, const FIRST: bool>(
    args: &LevelArgs,
    piece: Piece,
    mut visit: impl FnMut(u32, [u32; 4], Option<u32>),
) {
    const IN_FLIGHT: usize = POINTS_PER_THREAD / 2;
    let log2 = quads_log2::<T>(args);
    let threads = thread::block_dim_x();
    if const { FIRST } {
        let load_at = |at: u32| load(&args.sort, opaque((piece.start + at).min(piece.end - 1)));
        let mut next = load_at(thread::thread_idx_x());
        for at in in_block(piece.end - piece.start) {
            let (bin, point) = locate::<T>(&args.sort, replace(&mut next, load_at(at + threads)));
            visit(at << log2, point.quads()[0], Some(bin));
            if log2 > 0 {
                visit(2 * at + 1, point.quads()[1], None);
            }
        }
        return;
    }
    let source = args.source.at((piece.start as usize) << log2);
    let quads = (piece.end - piece.start) << log2;
    let mut first = opaque(thread::thread_idx_x());
    while first < quads {
        let at = |turn: usize| first + turn as u32 * threads;
        let mut held = [[0; 4]; IN_FLIGHT];
        for (turn, quad) in held.iter_mut().enumerate() {
            *quad = global::load_constant(source.at(at(turn).min(quads - 1) as usize));
        }
        for (turn, &quad) in held.iter().enumerate() {
            if at(turn) < quads {
                visit(at(turn), quad, (at(turn) & log2 == 0).then_some(key::<T>(quad)));
            }
        }
        first = at(IN_FLIGHT);
    }
}

/// Totals the children of the crowded buckets. It goes backwards, to leave in the cache what [`place`] reads first.
#[inline(always)]
fn count<T: Float, const FIRST: bool>(args: &LevelArgs) {
    if !FIRST && global::load_constant(progress(args, 0, offset_of!(Progress, has_crowds))) == 0 {
        return;
    }
    let counts = shared::base::<u32>();
    let pieces = piece_count::<FIRST>(args);
    for child in in_block(args.children) {
        shared::store(counts.at(child), 0);
    }
    thread::sync_threads();
    let mut number = pieces.wrapping_sub(1 + thread::block_idx_x());
    let mut next = piece_at::<FIRST>(args, number, pieces);
    while next.end > 0 {
        let piece = next;
        number = number.wrapping_sub(thread::grid_dim_x());
        next = piece_at::<FIRST>(args, number, pieces);
        if is_crowded(next) {
            prefetch::<T, FIRST>(args, next);
        }
        if !is_crowded(piece) {
            continue;
        }
        for_each_quad::<T, FIRST>(
            args,
            piece,
            #[inline(always)]
            |_, _, key| {
                if let Some(key) = key {
                    atomic::shared_fetch_add(counts.at(args.span.divide_small(key).0), 1);
                }
            },
        );
        if next.bucket != piece.bucket {
            thread::sync_threads();
            for child in in_block(args.children) {
                if let count @ 1.. = shared::load(counts.at(child)) {
                    atomic::fetch_add(counters(args, piece).at(child as usize), count);
                    shared::store(counts.at(child), 0);
                }
            }
            thread::sync_threads();
        }
    }
}

#[inline(always)]
fn place<T: Float, const FIRST: bool>(args: &LevelArgs) {
    if is_refused(args.sort.totals) {
        return;
    }
    let log2 = quads_log2::<T>(args);
    let own = thread::thread_idx_x();
    let pieces = piece_count::<FIRST>(args);
    let quads = shared::base::<[u32; 4]>();
    // A tag is a child over 16 more bits: at first each point's rank in the child, and then the point of each slot.
    let tags = quads.at(args.piece_len << log2).cast::<u32>();
    let tables = Tables::new(tags.at(args.piece_len).cast(), args.children);
    // After the last level, the key is just the plane that the walks expect in its place.
    let planes = if args.next_pieces.is_null() { (1 << args.sort.binning.depth_log2) - 1 } else { 0 };

    let mut piece = piece_at::<FIRST>(args, thread::block_idx_x(), pieces);
    while piece.end > 0 {
        for child in in_block(args.children) {
            shared::store(tables.counts.at(child), 0);
        }
        thread::sync_threads();
        // The last thread has the fewest points, and so the time to ask for the next piece.
        if opaque(own) == thread::block_dim_x() - 1 {
            let taken = progress(args, 0, offset_of!(Progress, taken));
            shared::store(
                tables.mail,
                if pieces > thread::grid_dim_x() { atomic::fetch_add(taken, 1) } else { 0 },
            );
        }
        for_each_quad::<T, FIRST>(
            args,
            piece,
            #[inline(always)]
            |at, mut quad, key| {
                if let Some(key) = key {
                    let (child, in_child) = args.span.divide_small(key);
                    quad = with_key::<T>(quad, in_child | key & planes);
                    shared::store(
                        tags.at(at >> log2),
                        child << 16 | atomic::shared_fetch_add(tables.counts.at(child), 1),
                    );
                }
                shared::store(quads.at(at), quad);
            },
        );
        thread::sync_threads();

        let next = piece_at::<FIRST>(args, thread::grid_dim_x() + shared::load(tables.mail), pieces);
        order(
            args,
            &tables,
            (piece, tags),
            #[inline(always)]
            || prefetch::<T, FIRST>(args, next),
        );
        for at in in_block((piece.end - piece.start) << log2) {
            let (slot, quad) = (at >> log2, at & log2);
            let tag = shared::load(tags.at(slot));
            let place = shared::load(tables.offsets.at(tag >> 16)).wrapping_add(slot);
            let words = shared::load(quads.at((tag & 0xffff) << log2 | quad));
            global::store(args.target.at((place as usize) << log2 | quad as usize), words);
        }
        if piece.start == piece.bucket_start {
            list_children(args, &tables, piece.bucket & !Piece::CROWDED);
        }
        piece = next;
    }
}

/// Turns the tags of the points into those of the slots, and fills the tables: each child's start in the sorted order,
/// and the offset from its slots to its places. Once it has no load left to wait for, it calls `meanwhile`.
#[inline(always)]
fn order(args: &LevelArgs, tables: &Tables, (piece, tags): (Piece, Shared<u32>), meanwhile: impl FnOnce()) {
    let own = opaque(thread::thread_idx_x());
    let threads = thread::block_dim_x();
    let len = piece.end - piece.start;
    let share = args.children.div_ceil(threads);
    let child = |turn: usize| own * share + turn as u32;
    let is_own = |turn: usize| (turn as u32) < share && child(turn) < args.children;

    let [mut in_piece, mut in_bucket, mut reserved] = [[0; CHILDREN_PER_THREAD]; 3];
    for turn in 0..CHILDREN_PER_THREAD {
        if is_own(turn) {
            in_piece[turn] = shared::load(tables.counts.at(child(turn)));
            in_bucket[turn] = in_piece[turn];
        }
        if is_own(turn) && is_crowded(piece) {
            let total = counters(args, piece).at(child(turn) as usize);
            in_bucket[turn] = global::load_constant(total);
            if in_piece[turn] > 0 {
                reserved[turn] = atomic::fetch_add(total.at(args.children as usize), in_piece[turn]);
            }
        }
    }
    let mut held = [0; POINTS_PER_THREAD];
    for (turn, tag) in held.iter_mut().enumerate() {
        *tag = shared::load(tags.at((own + turn as u32 * threads).min(len - 1)));
    }

    let sums = [in_piece.iter().sum(), in_bucket.iter().sum()];
    let ([mut slot, before], [_, bucket_len]) = block_prefix_sum(tables.warp_sums, sums);
    let mut start = piece.bucket_start + before;
    for turn in 0..CHILDREN_PER_THREAD {
        if is_own(turn) {
            shared::store(tables.counts.at(child(turn)), slot);
            shared::store(tables.starts.at(child(turn)), start);
            shared::store(tables.offsets.at(child(turn)), (start + reserved[turn]).wrapping_sub(slot));
        }
        slot += in_piece[turn];
        start += in_bucket[turn];
    }
    if own == 0 {
        shared::store(tables.starts.at(args.children), piece.bucket_start + bucket_len);
    }
    meanwhile();
    thread::sync_threads();

    for (turn, &tag) in held.iter().enumerate() {
        let at = own + turn as u32 * threads;
        if at < len {
            let slot = shared::load(tables.counts.at(tag >> 16)) + (tag & 0xffff);
            shared::store(tags.at(slot), tag & !0xffff | at);
        }
    }
    thread::sync_threads();
}

#[inline(always)]
fn list_children(args: &LevelArgs, tables: &Tables, bucket: u32) {
    if args.next_pieces.is_null() {
        return list_jobs(&args.sort, tables, bucket * (args.children >> args.sort.binning.depth_log2));
    }
    list(
        tables,
        0,
        progress(args, 1, offset_of!(Progress, pieces)),
        |_| args.next_piece_len,
        #[inline(always)]
        |place, Part { run, run_start, count, start, end, .. }| {
            let mut child = bucket * args.children + run;
            if count > 1 {
                child |= Piece::CROWDED;
                global::store(progress(args, 1, offset_of!(Progress, has_crowds)), 1);
            }
            global::store(
                args.next_pieces.at(place),
                Piece { start, end, bucket: child, bucket_start: run_start },
            );
        },
    );
}
