//! The w-gridding pass between the visibilities and the halfway array (see [`super`]): gridding, and the FFT along `u`.
//! A task walks along `v`, strip by strip, with the lines under the current strip in a ring buffer.
//!
//! A line gets its terms in the order of the strips wherever the tasks are cut, so its bits do not depend on the thread
//! count.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex;

use super::visits::{Piece, Starts, Window};
use super::{Job, Layout, SLOTS, line_seconds, visit_seconds};
use crate::backend::cpu::fourier::Way;
use crate::backend::cpu::memory::{Disjoint, Scratch, prefetch_run};
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::backend::cpu::threads::{chunk, halves};
use crate::error::Result;
use crate::spec::Precision;
use crate::spec::wide_field::LONGEST_PIECE;

/// Tasks are few, since each repeats the strips in its neighbour's halo.
const TASKS_PER_THREAD: usize = 3;
/// The halfway array is fetched this many blocks ahead.
const BLOCKS_AHEAD: usize = 4;
const HALF: usize = SLOTS / 2;

/// A ring buffer of the groups of lines that one strip touches.
struct Ring<T> {
    layout: Layout,
    cells: Scratch<Complex<T>>,
}

impl<T: Scalar> Ring<T> {
    fn new(layout: Layout) -> Self {
        Self { layout, cells: Scratch::new((layout.halo + 1) * layout.group * layout.pitch) }
    }

    fn group(&mut self, group: usize) -> &mut [Complex<T>] {
        let len = self.layout.group * self.layout.pitch;
        &mut self.cells[group % (self.layout.halo + 1) * len..][..len]
    }

    fn starts(&self, strip: usize) -> Starts {
        let Layout { group, halo, pitch, .. } = self.layout;
        std::array::from_fn(|line| 2 * pitch * ((strip * group + line) % ((halo + 1) * group)))
    }
}

impl<T: Scalar> Job<'_, T> {
    pub(super) fn spread_lines(&self, values: &[Complex<T>]) -> Result<()> {
        let halo = self.tables.layout.halo;
        self.for_each_share(self.groups.clone(), &|group| self.seconds(group), &|own| {
            let mut ring = Ring::new(self.tables.layout);
            let mut fresh_from = 0;
            for strip in own.start.saturating_sub(halo)..own.end {
                if self.count(strip) > 0 {
                    (fresh_from.max(strip)..=strip + halo)
                        .for_each(|group| ring.group(group).fill(Complex::default()));
                    fresh_from = strip + halo + 1;
                    self.add_strip(strip, values, &mut ring);
                }
                if strip >= own.start {
                    self.store_group(strip, (strip < fresh_from).then(|| ring.group(strip)));
                }
            }
        })
    }

    /// Degrids the plane. A task takes some strips together with their mirror images, since a mirrored part adds to the
    /// values of the opposite strip.
    pub(super) fn interpolate_lines(&self, values: &mut [Complex<T>]) -> Result<()> {
        let values = Disjoint::new(values);
        let halo = self.tables.layout.halo;
        let middle = self.bins.strips / 2;
        let seconds = |away: usize| self.seconds(middle + away) + self.seconds(middle - 1 - away);
        self.for_each_share(0..middle, &seconds, &|own| {
            let mut ring = Ring::new(self.tables.layout);
            let mut fresh_from = 0;
            let strips = (middle - own.end..middle - own.start).chain(middle + own.start..middle + own.end);
            for strip in strips.filter(|&strip| self.count(strip) > 0) {
                (fresh_from.max(strip)..=strip + halo)
                    .for_each(|group| self.load_group(group, ring.group(group)));
                fresh_from = strip + halo + 1;
                let lines = (cast_slice(&ring.cells), &ring.starts(strip));
                let count = self.count(strip);
                self.workers.for_each(count.div_ceil(LONGEST_PIECE), &|index| {
                    let piece = Piece { strip, points: chunk(index, LONGEST_PIECE, count) };
                    // SAFETY: no other task has this strip or its mirror image, and the pieces do not overlap.
                    unsafe { self.interpolate_piece(&piece, values, lines) };
                });
            }
        })
    }

    fn add_strip(&self, strip: usize, values: &[Complex<T>], ring: &mut Ring<T>) {
        let starts = ring.starts(strip);
        let piece = Piece { strip, points: 0..self.count(strip) };
        let lines = (cast_slice_mut::<_, T>(&mut ring.cells), &starts);
        if self.is_crowded(strip) {
            self.add_sums(&self.sum(piece, &self.tables.double_window, values), lines);
        } else if piece.points.len() > LONGEST_PIECE {
            self.add_sums(&self.sum(piece, &self.tables.window, values), lines);
        } else {
            self.spread_piece(&piece, &self.tables.window, values, lines);
        }
    }

    /// Spreads a piece of a strip onto lines of its own. A long piece is summed as a fixed tree, which shares the work
    /// and keeps rounding small.
    fn sum<A: Scalar>(&self, piece: Piece, window: &Window<A>, values: &[Complex<T>]) -> Scratch<A> {
        let reals = 2 * self.tables.layout.pitch;
        let group = self.tables.layout.group;
        if piece.points.len() <= LONGEST_PIECE {
            let mut sums = Scratch::new((group + self.tables.spec.plane.kernel.width) * reals);
            sums.fill(A::ZERO);
            self.spread_piece(&piece, window, values, (&mut sums, &std::array::from_fn(|line| line * reals)));
            return sums;
        }
        let [low, high] = halves(piece.points).map(|points| Piece { strip: piece.strip, points });
        let (mut first, mut second) = (None, None);
        let sum = |half: &Piece| Some(self.sum(half.clone(), window, values));
        self.workers.join(&mut || first = sum(&low), &mut || second = sum(&high));
        let (mut sums, terms) = first.zip(second).expect("both halves have run");
        self.add_sums(&terms, (&mut sums, &std::array::from_fn(|line| line * reals)));
        sums
    }

    fn add_sums<A: Scalar, B: Scalar>(&self, sums: &[A], (lines, starts): (&mut [B], &Starts)) {
        let reals = 2 * self.tables.layout.pitch;
        vectorized!(self.tables.isa, _ => for (sums, &start) in sums.chunks_exact(reals).zip(starts) {
            for (real, &sum) in lines[start..][..reals].iter_mut().zip(sums) {
                *real += B::narrow(sum.widen());
            }
        });
    }

    /// Transforms a group of lines along `u`, and stores the pixels' frequencies in the halfway array. With no `lines`
    /// it stores zeros.
    fn store_group(&self, group: usize, lines: Option<&mut [Complex<T>]>) {
        let pitch = self.tables.layout.pitch;
        let cells = self.tables.spec.plane.grid[0];
        // SAFETY: each group is stored by one task.
        let tile = |block| unsafe { self.tile(block, group) }.as_chunks_mut::<SLOTS>().0;
        let Some(lines) = lines else {
            return (0..self.tables.layout.blocks).for_each(|block| tile(block).fill(Default::default()));
        };
        let mut fft = self.tables.transforms[0].lines(Way::ToModes);
        for line in lines.chunks_exact_mut(pitch) {
            let (line, past) = line.split_at_mut(cells);
            line.iter_mut()
                .zip(&past[..self.tables.spec.plane.kernel.width])
                .for_each(|(cell, past)| *cell += past);
            fft.transform(line);
        }
        vectorized!(self.tables.isa, _ => for block in 0..self.tables.layout.blocks {
            self.fetch(block + BLOCKS_AHEAD, group);
            let [above, below] = first_cells(block, cells);
            for (slots, line) in tile(block).iter_mut().zip(lines.chunks_exact(pitch)) {
                slots[..HALF].copy_from_slice(&line[above..][..HALF]);
                slots[HALF..].copy_from_slice(&line[below..][..HALF]);
            }
        });
    }

    fn load_group(&self, group: usize, lines: &mut [Complex<T>]) {
        let layout = self.tables.layout;
        let cells = self.tables.spec.plane.grid[0];
        let [above, below] = first_cells(layout.blocks - 1, cells);
        lines
            .chunks_exact_mut(layout.pitch)
            .for_each(|line| line[above.min(below)..(above.max(below) + HALF)].fill(Complex::default()));
        vectorized!(self.tables.isa, _ => for block in 0..layout.blocks {
            self.fetch(block + BLOCKS_AHEAD, group);
            let [above, below] = first_cells(block, cells);
            // SAFETY: the tile lies inside the halfway array, which no task writes during this pass.
            let tile = unsafe { std::slice::from_raw_parts(self.start_of(block, group), layout.group * SLOTS) };
            for (slots, line) in tile.chunks_exact(SLOTS).zip(lines.chunks_exact_mut(layout.pitch)) {
                if block + 1 < layout.blocks {
                    line[above..][..HALF].copy_from_slice(&slots[..HALF]);
                    line[below..][..HALF].copy_from_slice(&slots[HALF..]);
                } else {
                    // On a short line, the slots past the image's edge may fall on cells that belong to other slots.
                    let places = (above..above + HALF).chain(below..below + HALF);
                    places.zip(slots).for_each(|(cell, slot)| line[cell] += slot);
                }
            }
        });
        let mut fft = self.tables.transforms[0].lines(Way::ToGrids);
        for line in lines.chunks_exact_mut(layout.pitch) {
            fft.transform(&mut line[..cells]);
            (cells..layout.pitch).for_each(|past| line[past] = line[past - cells]);
        }
    }

    #[inline(always)]
    fn start_of(&self, block: usize, group: usize) -> *mut Complex<T> {
        let layout = &self.tables.layout;
        self.halfway
            .narrow((block * layout.lines + group * layout.group) * SLOTS, layout.group * SLOTS)
            .as_ptr()
    }

    /// # Safety
    /// Nothing else may be using this group of this block.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    unsafe fn tile(&self, block: usize, group: usize) -> &mut [Complex<T>] {
        // SAFETY: the bounds are checked, and the caller vouches for the exclusive use.
        unsafe {
            std::slice::from_raw_parts_mut(self.start_of(block, group), self.tables.layout.group * SLOTS)
        }
    }

    #[inline(always)]
    fn fetch(&self, block: usize, group: usize) {
        if block < self.tables.layout.blocks {
            prefetch_run(self.start_of(block, group), self.tables.layout.group * SLOTS);
        }
    }

    fn count(&self, strip: usize) -> usize {
        self.counts.get(strip).copied().unwrap_or(0)
    }

    fn seconds(&self, strip: usize) -> f64 {
        let plane = &self.tables.spec.plane;
        let precision = Precision::of::<T>();
        let count = self.count(strip);
        let lines = self.tables.layout.group as f64 * if count > 0 { 1.0 } else { 0.2 };
        count as f64 * visit_seconds(precision, plane.kernel.width)
            + lines * line_seconds(precision, plane.grid[0])
    }

    /// Cuts `steps` into shares of about equal time, and runs the task on each.
    fn for_each_share(
        &self,
        steps: Range<usize>,
        seconds: &dyn Fn(usize) -> f64,
        task: &(dyn Fn(Range<usize>) + Sync),
    ) -> Result<()> {
        let tasks = if self.workers.count() > 1 { TASKS_PER_THREAD * self.workers.count() } else { 1 };
        let seconds: Vec<_> = steps.clone().map(seconds).collect();
        let share = seconds.iter().sum::<f64>() / tasks as f64;
        let mut spent = 0.0;
        let mut cuts = vec![steps.start];
        for (step, seconds) in steps.clone().zip(seconds) {
            spent += seconds;
            if spent >= share * cuts.len() as f64 && step + 1 < steps.end {
                cuts.push(step + 1);
            }
        }
        cuts.push(steps.end);
        self.workers.for_each_until_interrupted(cuts.len() - 1, &|index| task(cuts[index]..cuts[index + 1]))
    }
}

/// The first cells along `u` of a block's two halves. Block 0 has frequency 0 in both; its second copy lies past the
/// line's end, and is unused.
#[inline(always)]
fn first_cells(block: usize, cells: usize) -> [usize; 2] {
    [block * HALF, cells + 1 - (block + 1) * HALF]
}
