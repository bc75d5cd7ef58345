//! Spreading, with no lock and no barrier. Each tile's points are summed in a private buffer, which is then added to
//! the grid with its halo.
//!
//! A tile's colour is its parity on each axis. A tile starts when the last of its neighbours of a
//! lower colour has finished, so every cell gets its terms in one order whatever the threads do.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};

use num_complex::Complex;

use super::block::BLOCK;
use super::{Form, Tiles};
use crate::backend::cpu::memory::{Disjoint, Scratch};
use crate::backend::cpu::numbers::Slice;
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::backend::cpu::threads::{Workers, halves};
use crate::error::Result;
use crate::fork_safe::lock;
use crate::host_memory;

/// The most crowded tiles that are summed [`Early`], for each thread.
const EARLY_PER_THREAD: usize = 8;

impl<T: Scalar> Tiles<T> {
    /// Overwrites the grids with the sum of each point's value times its kernel.
    pub(super) fn spread_slices(
        &self,
        form: &Form<T>,
        values: Slice<T>,
        weights: Option<Slice<T>>,
        grids: &mut [Complex<T>],
    ) -> Result<()> {
        let vectors = self.count_vectors(&form.tiling, values.len(), grids.len());
        let count = vectors * self.sorted.sets;
        let tiling = &form.tiling;
        let finished = host_memory::zeroed::<AtomicU8>(count * tiling.tiles)?;
        let [planes, rows, columns] = tiling.axes.map(|cuts| cuts.tiles.div_ceil(2));
        let roots = planes * rows * columns;
        let grids = Disjoint::new(grids);
        let steps = self.steps();
        let sets = self.sorted.sets;
        let early = Mutex::default();
        self.threads.run(self.seconds(tiling) * vectors as f64, |workers| {
            let crowded_from = (self.points() * vectors / (EARLY_PER_THREAD * workers.count())).max(BLOCK);
            let spreading = |grid: usize| Spreading {
                gridder: self,
                form,
                workers,
                steps: &steps,
                values: values.part(grid / sets * self.points(), self.points()),
                weights,
                first_tile: grid % sets * tiling.tiles,
                grid: grids.narrow(grid * tiling.cells, tiling.cells),
                finished: &finished[grid * tiling.tiles..][..tiling.tiles],
                early: Early { sums: &early, grid, crowded_from },
            };
            let tiles = if workers.count() > 1 { sets * tiling.tiles } else { 0 };
            let crowded: Vec<_> =
                (0..tiles).filter(|&tile| self.sorted.tile(tile).len() > crowded_from).collect();
            workers.for_each_until_interrupted(vectors * crowded.len(), &|task| {
                let vector = task / crowded.len();
                let tile = crowded[task % crowded.len()];
                let grid = vector * sets + tile / tiling.tiles;
                let sum = spreading(grid).sum(self.sorted.tile(tile));
                lock(&early).insert((grid, tile % tiling.tiles), sum);
            })?;
            workers.for_each_until_interrupted(count * roots, &|task| {
                let grid = task / roots;
                let root = task % roots;
                spreading(grid)
                    .run([root / columns / rows, root / columns % rows, root % columns].map(|half| 2 * half));
            })
        })
    }

    fn steps(&self) -> Steps {
        let tiles = self.whole.tiling.axes.map(|cuts| cuts.tiles);
        let mut steps = Steps { moves: Vec::new(), awaited: [0; 8] };
        for code in 1..27 {
            let digits = [code / 9, code / 3 % 3, code % 3];
            if (0..3).all(|axis| digits[axis] == 0 || tiles[axis] > 1) {
                let step = std::array::from_fn(|axis| [0, 1, tiles[axis] - 1][digits[axis]]);
                for (own, awaited) in steps.awaited.iter_mut().enumerate() {
                    *awaited += u8::from(own ^ colour(step) < own);
                }
                steps.moves.push(step);
            }
        }
        steps
    }
}

fn colour([plane, row, column]: [usize; 3]) -> usize {
    plane % 2 * 4 + row % 2 * 2 + column % 2
}

/// The moves from a tile to its neighbours. On an axis of two tiles, two moves lead to the same neighbour.
struct Steps {
    moves: Vec<[usize; 3]>,
    /// For each colour, how many of the moves lead to a lower colour.
    awaited: [u8; 8],
}

/// The spreading of one vector's values in one set onto their grid.
struct Spreading<'a, T> {
    gridder: &'a Tiles<T>,
    form: &'a Form<T>,
    workers: Workers<'a>,
    steps: &'a Steps,
    values: Slice<'a, T>,
    weights: Option<Slice<'a, T>>,
    first_tile: usize,
    grid: Disjoint<'a, Complex<T>>,
    /// For each tile, how many of the neighbours that it waits for are done.
    finished: &'a [AtomicU8],
    early: Early<'a, T>,
}

/// Crowded tiles are often neighbours, which would wait for each other. So they are all summed first.
struct Early<'a, T> {
    /// The tiles' sums, keyed by grid and tile.
    sums: &'a Mutex<BTreeMap<(usize, usize), Scratch<T>>>,
    grid: usize,
    crowded_from: usize,
}

impl<T> Early<'_, T> {
    fn take(&self, tile: usize, points: usize) -> Option<Scratch<T>> {
        (points > self.crowded_from).then(|| lock(self.sums).remove(&(self.grid, tile)))?
    }
}

impl<T: Scalar> Spreading<'_, T> {
    /// Spreads a tile, and then the tiles that were waiting for it alone.
    fn run(&self, position: [usize; 3]) {
        let tiling = &self.form.tiling;
        let tile = tiling.tile_at(position);
        let points = self.gridder.sorted.tile(self.first_tile + tile);
        let buffer =
            self.early.take(tile, points.len()).or_else(|| (!points.is_empty()).then(|| self.sum(points)));
        // SAFETY: neighbours of lower colours are done, and those of higher ones wait for this tile.
        unsafe { self.gridder.write_tile(tiling, tile, buffer.as_deref(), self.grid) };
        drop(buffer);

        let mut ready = [[0; 3]; 26];
        let mut count = 0;
        for step in
            self.steps.moves.iter().filter(|&&step| colour(position) ^ colour(step) > colour(position))
        {
            let next = std::array::from_fn(|axis| (position[axis] + step[axis]) % tiling.axes[axis].tiles);
            let finished = self.finished[tiling.tile_at(next)].fetch_add(1, Ordering::AcqRel) + 1;
            if finished == self.steps.awaited[colour(next)] {
                ready[count] = next;
                count += 1;
            }
        }
        self.workers.for_each(count, &|index| self.run(ready[index]));
    }

    /// Spreads these points of one tile into a buffer. A crowded tile is summed as a fixed tree, which shares the work
    /// and keeps rounding small.
    fn sum(&self, points: Range<usize>) -> Scratch<T> {
        let is_piece = points.len() <= self.form.tiling.piece;
        if is_piece && self.gridder.has_short_sums(points.clone()) {
            return self.sum_in_order(points);
        }
        let workers = if is_piece { Workers::ALONE } else { self.workers };
        let [low, high] = halves(points);
        let mut first = None;
        let mut second = None;
        workers
            .join(&mut || first = Some(self.sum(low.clone())), &mut || second = Some(self.sum(high.clone())));
        let (mut sum, terms) = first.zip(second).expect("both halves have run");
        vectorized!(self.gridder.isa, _ => for (sum, &term) in sum.iter_mut().zip(&*terms) {
            *sum += term;
        });
        sum
    }

    fn sum_in_order(&self, points: Range<usize>) -> Scratch<T> {
        match self.values {
            // Each part of a packed cell has its own weight.
            Slice::Real(given) if self.form.tiling.layout.packed => {
                self.sum_values(points, given, |re| Complex::new(re, re))
            }
            Slice::Real(given) => self.sum_values(points, given, |re| Complex::new(re, T::ZERO)),
            Slice::Complex(given) => self.sum_values(points, given, |value| value),
        }
    }

    fn sum_values<E: Copy>(
        &self,
        points: Range<usize>,
        given: &[E],
        complex: impl Fn(E) -> Complex<T>,
    ) -> Scratch<T> {
        let gridder = self.gridder;
        let mut scratch = Scratch::new(self.form.tiling.layout.reals());
        let buffer = &mut *scratch;
        buffer.fill(T::ZERO);
        let mut values = [Complex::default(); BLOCK];
        gridder.for_each_block(&self.form.tiling, points, given.as_ptr().into(), self.weights, &mut |first, block| {
            for (value, place) in values.iter_mut().zip(block.places) {
                *value = complex(given[place.index as usize]);
            }
            if let Some(weights) = &self.weights {
                vectorized!(gridder.isa, simd => weights.apply(simd, first, true, &mut values[..block.places.len()]));
            }
            gridder.conjugate_reflected(first, &mut values[..block.places.len()]);
            self.form.window.spread(block, &values, buffer);
        });
        scratch
    }
}
