//! A stable counting sort of the points by tile. It folds each point twice, to count it and to place it, and so keeps
//! no keys.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Mutex;

use bytemuck::{Pod, Zeroable};

use super::locate::Locator;
use super::tiling::Tiling;
use crate::backend::cpu::Threads;
use crate::backend::cpu::memory::{Array, Disjoint, prefetch};
use crate::backend::cpu::simd::Scalar;
use crate::backend::cpu::threads::{Workers, chunk};
use crate::error::{Error, Result};

const SECONDS_PER_POINT: f64 = 1e-8;
/// Each thread's share has at least this many points, and at least twice as many as there are tiles.
const SMALLEST_SHARE: usize = 4096;
/// Places are prefetched this far ahead, since there are too many tiles for the hardware to follow the writes to each.
const RANKS_AHEAD: usize = 8;
/// Tiles whose counts one task adds up.
const TILES_PER_TASK: usize = 1024;

/// Where a point came from, and where in its tile's buffer its kernel starts.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Place {
    pub index: u32,
    /// The row of the buffer, counted over all its planes. It may have the bit [`REFLECTED`].
    pub row: u16,
    pub cell: u16,
}

/// Marks a point that stands for the one at `-x`, whose value is the conjugate.
pub const REFLECTED: u16 = 1 << 15;

// SAFETY: `Place` is three integers, for which zero is valid.
unsafe impl Zeroable for Place {}
// SAFETY: `Place` is three integers, with no padding between or after them.
unsafe impl Pod for Place {}

pub struct Sorted<T> {
    pub sets: usize,
    /// Where each tile of each set starts, and where the last one ends.
    starts: Array<u32>,
    pub places: Array<Place>,
    /// The kernel's offset within its cell, `[point][axis]`.
    pub offsets: Array<T>,
}

impl<T: Scalar> Sorted<T> {
    pub fn empty() -> Self {
        Self { sets: 1, starts: Array::default(), places: Array::default(), offsets: Array::default() }
    }

    /// The points of a tile, which is counted over all sets.
    pub fn tile(&self, tile: usize) -> Range<usize> {
        self.starts.get(tile..tile + 2).map_or(0..0, |bounds| bounds[0] as usize..bounds[1] as usize)
    }

    /// Sorts new points in place of the old. Everything that can fail comes before the first change.
    pub fn replace(&mut self, threads: &Threads, locator: &Locator) -> Result<()> {
        let tiling = locator.tiling;
        let points = locator.coordinates;
        let sets = points.set_bounds.len() - 1;
        let len = points.set_bounds[sets];
        let tiles = sets.saturating_mul(tiling.tiles);
        threads.run(SECONDS_PER_POINT * len as f64, |workers| {
            let mut census = Census::take(workers, locator, len, tiles)?;
            let starts = census.rank(workers)?;
            if len != self.places.len() {
                (self.places, self.offsets) = (Array::new(len)?, Array::new(len * tiling.layout.dimensions)?);
            }
            (self.sets, self.starts) = (sets, starts);
            let places = Disjoint::new(&mut self.places);
            let offsets = Disjoint::new(&mut self.offsets);
            census.for_each_share(workers, &|points, next| match tiling.layout.dimensions {
                1 => scatter::<T, 1>(locator, points, next, places, offsets),
                2 => scatter::<T, 2>(locator, points, next, places, offsets),
                _ => scatter::<T, 3>(locator, points, next, places, offsets),
            })?;
            if tiling.layout.dimensions == 3 {
                self.order_pieces(workers, tiling);
            }
            Ok(())
        })
    }

    /// Orders each piece along the last axis, so that a 3D tile can be worked on a column at a time.
    fn order_pieces(&mut self, workers: Workers, tiling: &Tiling) {
        let starts = &*self.starts;
        let places = Disjoint::new(&mut self.places);
        let offsets = Disjoint::new(self.offsets.as_chunks_mut::<3>().0);
        let cells = tiling.layout.columns * tiling.layout.cells_per_vector;
        workers.for_each(starts.len() - 1, &|tile| {
            tiling.for_each_piece(workers, starts[tile] as usize..starts[tile + 1] as usize, &|piece| {
                // SAFETY: the pieces do not overlap.
                let (places, offsets) = unsafe {
                    (places.part(piece.start, piece.len()), offsets.part(piece.start, piece.len()))
                };
                order_by_cell(cells, places, offsets);
            });
        });
    }
}

fn scatter<T: Scalar, const AXES: usize>(
    locator: &Locator,
    points: Range<usize>,
    next: &mut [u32],
    places: Disjoint<Place>,
    offsets: Disjoint<T>,
) -> Result<()> {
    locator.for_each_run(points, &mut |located| {
        for (point, index) in located.points.clone().enumerate() {
            let tile = located.tile(point);
            let (row, cell) = located.row_and_cell(point);
            let rank = next[tile] as usize;
            next[tile] += 1;
            prefetch(places.as_ptr().wrapping_add(rank + RANKS_AHEAD));
            prefetch(offsets.as_ptr().wrapping_add((rank + RANKS_AHEAD) * AXES));
            // SAFETY: the census gave each share its own ranks in each tile.
            let kept = unsafe {
                places.write(rank, Place { index: index as u32, row, cell });
                offsets.part(rank * AXES, AXES)
            };
            for (offset, axis) in kept.iter_mut().zip(&located.offsets) {
                *offset = T::narrow(axis[point]);
            }
        }
    })
}

fn order_by_cell<T: Scalar>(cells: usize, places: &mut [Place], offsets: &mut [[T; 3]]) {
    // These copies are small. They are not `Scratch`, whose failure halfway would leave the plan with neither the old
    // points nor the new.
    let old_places = places.to_vec();
    let old_offsets = offsets.to_vec();
    let next = &mut vec![0; cells][..];
    places.iter().for_each(|place| next[usize::from(place.cell)] += 1);
    counts_to_starts(next);
    for (place, offset) in old_places.iter().zip(&old_offsets) {
        let rank = &mut next[usize::from(place.cell)];
        (places[*rank as usize], offsets[*rank as usize]) = (*place, *offset);
        *rank += 1;
    }
}

fn counts_to_starts(counts: &mut [u32]) {
    counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
}

/// The counting sort's histogram: for each of a few consecutive shares of the points, a count for each tile.
struct Census {
    points: usize,
    tiles: usize,
    shares: usize,
    /// `[share][tile]`, with each share on its own cache lines.
    table: Array<u32>,
}

impl Census {
    /// Counts the points of each share in each tile.
    fn take(workers: Workers, locator: &Locator, points: usize, tiles: usize) -> Result<Self> {
        let shares = (points / SMALLEST_SHARE.max(tiles.saturating_mul(2))).clamp(1, workers.count());
        let table = Array::new(shares.saturating_mul(tiles.saturating_add(16)))?;
        let mut census = Self { points, tiles, shares, table };
        census.for_each_share(workers, &|points, counts| {
            counts.fill(0);
            locator.for_each_run(points, &mut |located| {
                (0..located.points.len()).for_each(|point| counts[located.tile(point)] += 1);
            })
        })?;
        Ok(census)
    }

    /// Turns each count into the rank of the first of its points, and returns the tiles' starts.
    fn rank(&mut self, workers: Workers) -> Result<Array<u32>> {
        let mut starts = Array::<u32>::zeroed(self.tiles + 1)?;
        self.for_each_count(workers, &mut starts, |total, count| *total += *count);
        counts_to_starts(&mut starts);
        self.for_each_count(workers, &mut starts, |next, count| *next += std::mem::replace(count, *next));
        // Each tile's start has been advanced to its end, which is the next tile's start.
        starts.rotate_right(1);
        starts[0] = 0;
        Ok(starts)
    }

    /// Visits each tile's counts in the order of the shares, along with that tile's entry in `totals`.
    fn for_each_count(
        &mut self,
        workers: Workers,
        totals: &mut [u32],
        visit: impl Fn(&mut u32, &mut u32) + Sync,
    ) {
        let stride = self.table.len() / self.shares;
        let table = Disjoint::new(&mut self.table);
        let totals = Disjoint::new(totals);
        workers.for_each(self.tiles.div_ceil(TILES_PER_TASK), &|task| {
            let tiles = chunk(task, TILES_PER_TASK, self.tiles);
            for share in 0..self.shares {
                // SAFETY: each task has its own tiles.
                let (totals, counts) = unsafe {
                    (
                        totals.part(tiles.start, tiles.len()),
                        table.part(share * stride + tiles.start, tiles.len()),
                    )
                };
                totals.iter_mut().zip(counts).for_each(|(total, count)| visit(total, count));
            }
        });
    }

    /// Fails with the error of the earliest share that has one.
    fn for_each_share(&mut self, workers: Workers, task: &ShareTask) -> Result<()> {
        let stride = self.table.len() / self.shares;
        let table = Disjoint::new(&mut self.table);
        let failures = Mutex::new(Vec::<(usize, Error)>::new());
        workers.for_each(self.shares, &|share| {
            // SAFETY: each share has its own row of the table.
            let row = unsafe { table.part(share * stride, self.tiles) };
            if let Err(error) = task(chunk(share, self.points.div_ceil(self.shares), self.points), row)
                && let Ok(mut failures) = failures.lock()
            {
                failures.push((share, error));
            }
        });
        let earliest = failures.into_inner().into_iter().flatten().min_by_key(|failure| failure.0);
        earliest.map_or(Ok(()), |(_, error)| Err(error))
    }
}

type ShareTask<'a> = dyn Fn(Range<usize>, &mut [u32]) -> Result<()> + Sync + 'a;
