//! Arguments of the kernels that fold and sort the points.
//!
//! A bin is one plane of one pencil. A group is `1 << depth_log2` consecutive bins of a pencil, and
//! a job is a run of sorted points inside one group.

use super::tile::WARP;
use super::{Global, Numbers};
use crate::fold::Fold;
use crate::index::Divisor;
use crate::symmetry::Slab;

/// The most threads in a block of the bucket sort.
pub const SORT_BLOCK: usize = 1024;
/// The most children and points that each of them looks after.
pub const CHILDREN_PER_THREAD: usize = 4;
pub const POINTS_PER_THREAD: usize = 10;
/// Between levels, a point keeps its bin's place in its bucket in this many bits that it has no other use for.
pub const KEY_BITS: u32 = 18;
/// The bins whose jobs one block lists after the stable sort. It has a thread for each, and a warp more.
pub const LISTED_BINS: usize = 3 << MAX_DEPTH_LOG2;
/// A point stores its plane in eight bits.
pub const MAX_DEPTH_LOG2: u32 = 8;
/// The most heavy tiles that one group's jobs take turns at, so that fewer add to one address.
pub const HEAVY_COPIES: u32 = 8;
/// Digits in one pass of the stable sort.
pub const DIGITS: usize = 256;
/// The pairs that one of its blocks moves.
pub const RADIX_RUN: usize = 16 * DIGITS;
/// Those pairs, a word for each digit and warp, another for each digit, and one for each warp.
pub const RADIX_SHARED_BYTES: usize = 8 * RADIX_RUN + 4 * (DIGITS * (DIGITS / WARP + 1) + DIGITS / WARP);

/// The size of a sorted point.
pub const fn point_bytes(real_bytes: usize, dim: usize) -> usize {
    if real_bytes == 8 && dim > 1 { 32 } else { 16 }
}

/// The shared memory of a block that orders so many points into so many children, or lists the jobs of as many bins.
pub const fn sort_shared_bytes(children: usize, points: usize, point_bytes: usize) -> usize {
    points * (point_bytes + 4) + 4 * (2 * WARP + 4 + 3 * children + children / 4)
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Job {
    pub start: u32,
    pub end: u32,
    pub set: u32,
    /// Which `f64` tile collects a crowded group's sums, or [`Job::LIGHT`].
    pub heavy_tile: u32,
    /// The group's first cell along x, y and z.
    pub corner: [u32; 3],
    pub padding: u32,
}

impl Job {
    pub const LIGHT: u32 = u32::MAX;
}

/// How bins are numbered: by segment, then chunk along z, pencil along y and x, and plane.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Binning {
    pub dim: u32,
    /// Cells per bin along x and y. In 1D, consecutive bins along x stand in for planes.
    pub bin: [Divisor; 2],
    pub pencils: [u32; 2],
    pub chunks: u32,
    pub depth_log2: u32,
    /// Each set is a segment. A single set is cut into segments of this many points, so that the
    /// values that a segment reaches through the permutation stay in the cache.
    pub segment_len: Divisor,
    pub sets: u32,
}

/// What the host reads back from a sort.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Totals {
    /// The complement of `4 * index + axis` for the first coordinate that is not finite, or zero.
    pub first_bad: u64,
    pub jobs: u32,
    pub heavy_tiles: u32,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CoordinateAxis {
    pub address: u64,
    pub stride: u32,
    /// The axis's place among the user's axes.
    pub user_axis: u32,
    pub fold: Fold,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortArgs {
    /// Along x, y and z; those that the dimension lacks are not read.
    pub axes: [CoordinateAxis; 3],
    /// None means one `f32`; two means a high and a low part.
    pub doubles_per_coordinate: u32,
    pub point_count: u32,
    /// The planes of the slowest axis that are stored.
    pub slab: Slab,
    pub binning: Binning,
    /// The most points in a job.
    pub job_len: u32,
    /// Groups of more points than this get heavy tiles.
    pub heavy_from: u32,
    /// A bin of more points than this may hold one point repeated, whose equal terms would round with a bias. The
    /// jobs of its group then have up to this many points.
    pub crowded_job_len: u32,
    /// A group with a bin of more points than this gets a heavy tile too.
    pub heavy_bin_from: u32,
    pub set_bounds: Global<u32>,
    pub totals: Global<Totals>,
    pub jobs: Global<Job>,
    /// One job of each heavy tile's group.
    pub heavy_jobs: Global<Job>,
    pub points: Global<u8>,
}

/// Some of a bucket's points, which one block orders.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Piece {
    pub start: u32,
    pub end: u32,
    /// Its top bit, [`Piece::CROWDED`], tells that the bucket has other pieces.
    pub bucket: u32,
    pub bucket_start: u32,
}

impl Piece {
    pub const CROWDED: u32 = 1 << 31;
}

/// How far one level has come. It starts as zeros.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Progress {
    /// The pieces that the level before has listed.
    pub pieces: u32,
    /// Not zero if any of the level's buckets is crowded.
    pub has_crowds: u32,
    /// The pieces that blocks have taken after their first.
    pub taken: u32,
}

/// One level of the bucket sort, which splits each bucket of the level before into its children.
#[repr(C)]
pub struct LevelArgs {
    pub sort: SortArgs,
    /// The first level has neither of these. Its one bucket is the user's coordinates.
    pub source: Global<[u32; 4]>,
    pub pieces: Global<Piece>,
    pub target: Global<[u32; 4]>,
    /// Null on the last level, whose children are the bins, and which lists jobs instead.
    pub next_pieces: Global<Piece>,
    /// This level's, which the next one's follows.
    pub progress: Global<Progress>,
    /// Zeros. A crowded bucket has the row that its start over `piece_len` gives: the total of each child, and then
    /// how many of each child's places are taken.
    pub counters: Global<u32>,
    pub children: u32,
    /// The bins in a child.
    pub span: Divisor,
    /// The most points in a piece of this level and of the next.
    pub piece_len: u32,
    pub next_piece_len: u32,
}

/// What comes before and after the passes of the stable sort.
#[repr(C)]
pub struct StableArgs {
    pub sort: SortArgs,
    /// Each point's bin, and after the passes the index of each sorted point.
    pub words: Global<u32>,
    /// The sorted (bin, point) pairs.
    pub pairs: Global<[u32; 2]>,
}

/// One pass of the stable sort of (bin, point) pairs, in which each block owns a run of them.
#[repr(C)]
pub struct RadixArgs {
    /// Null in the first pass, which reads `keys`.
    pub source: Global<[u32; 2]>,
    pub target: Global<[u32; 2]>,
    /// Each point's bin.
    pub keys: Global<u32>,
    /// Null but in the last pass, which also writes the pairs' points here.
    pub indices: Global<u32>,
    /// `[digit][run]`, and then a total for each digit. A single run needs none.
    pub histogram: Global<u32>,
    pub totals: Global<Totals>,
    pub len: u32,
    pub runs: u32,
    pub shift: u32,
}

/// Copies the points' weights into sorted order.
#[repr(C)]
pub struct PermuteArgs<T> {
    pub points: Global<u8>,
    pub source: Numbers<T>,
    pub target: Global<T>,
    pub point_count: u32,
    pub dim: u32,
}

/// Reads, or overwrites, each sorted point's place in the user's order.
#[repr(C)]
pub struct OrderArgs {
    pub points: Global<u8>,
    /// If it is null, the points get their own places instead.
    pub order: Global<u32>,
    pub point_count: u32,
    pub point_bytes: u32,
}

/// Copies the offsets of a [sample](crate::index::sampled_place) of the sorted points.
#[repr(C)]
pub struct SampleArgs {
    pub points: Global<u8>,
    /// `[sample][axis]`, with the slowest axis first.
    pub offsets: Global<f64>,
    pub point_count: u32,
    pub dim: u32,
}
