//! The w-gridding pass between the halfway array and the image (see [`super`]): the FFT along `v`, and the plane's
//! phase screen. It takes a block of image rows at a time.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex;
use rustnufft_shared::formula::wide_field::{lift, project};

use super::{Job, SLOTS};
use crate::backend::cpu::fourier::Way;
use crate::backend::cpu::fourier::panel::{Matrix, transpose};
use crate::backend::cpu::memory::{Disjoint, Scratch};
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::error::Result;

/// A block's rows, each contiguous, and one row of the screen.
struct Rows<T> {
    cells: Scratch<Complex<T>>,
    pitch: usize,
    screen: Scratch<[T; 2]>,
    /// The entry, along the first axis, for which the screen was last computed.
    screened: Option<usize>,
}

impl<T: Scalar> Job<'_, T> {
    pub(super) fn project_rows(&self, image: &mut [T], adds: bool) -> Result<()> {
        let image = Disjoint::new(image);
        let len = self.len();
        let pixels = self.plane.screen.sky[1].pixels;
        self.for_each_block(&|block, lines, rows| {
            for line in (len * SLOTS..lines.len()).rev() {
                let wrapped = lines[line];
                lines[line - len * SLOTS] += wrapped;
            }
            let [(_, first), (_, second)] = self.exchange(Way::ToModes, lines, rows);
            let mut fft = self.tables.transforms[1].lines(Way::ToModes);
            for (slot, row) in self.slots(block) {
                let Some(row) = row else { continue };
                self.screen(row, rows);
                let cells = &mut rows.cells[slot * rows.pitch..][..len];
                cells[second.end..first.start].fill(Complex::default());
                cells[first.end..].fill(Complex::default());
                fft.transform(cells);
                // SAFETY: each image row is in one block, and each block in one task.
                let row = unsafe { image.part(row * pixels, pixels) };
                if !adds {
                    row.fill(T::ZERO);
                }
                vectorized!(self.tables.isa, _ => for (first, pixels) in self.halves() {
                    let modes = cast_slice::<_, [T; 2]>(&cells[first..]).iter().zip(&rows.screen[pixels.clone()]);
                    for (pixel, (&mode, &screen)) in row[pixels].iter_mut().zip(modes) {
                        *pixel += project(mode, screen);
                    }
                });
            }
        })
    }

    pub(super) fn lift_rows(&self, image: &[T]) -> Result<()> {
        let len = self.len();
        let pixels = self.plane.screen.sky[1].pixels;
        self.for_each_block(&|block, lines, rows| {
            let mut fft = self.tables.transforms[1].lines(Way::ToGrids);
            for (slot, row) in self.slots(block) {
                let Some(row) = row else {
                    rows.cells[slot * rows.pitch..][..len].fill(Complex::default());
                    continue;
                };
                self.screen(row, rows);
                let cells = &mut rows.cells[slot * rows.pitch..][..len];
                let row = &image[row * pixels..];
                cells[pixels.div_ceil(2)..len - pixels / 2].fill(Complex::default());
                vectorized!(self.tables.isa, _ => for (first, pixels) in self.halves() {
                    let given = row[pixels.clone()].iter().zip(&rows.screen[pixels]);
                    for (mode, (&pixel, &screen)) in cast_slice_mut::<_, [T; 2]>(&mut cells[first..]).iter_mut().zip(given) {
                        *mode = lift(pixel, screen);
                    }
                });
                fft.transform(cells);
            }
            self.exchange(Way::ToGrids, lines, rows);
            (len * SLOTS..lines.len()).for_each(|line| lines[line] = lines[line - len * SLOTS]);
        })
    }

    /// The cells along `v`.
    fn len(&self) -> usize {
        self.tables.spec.plane.grid[1]
    }

    /// Calls `task` with each block, and with that block's part of the halfway array.
    fn for_each_block(&self, task: &BlockTask<T>) -> Result<()> {
        let layout = self.tables.layout;
        let pitch = (self.len().div_ceil(layout.group) | 1) * layout.group;
        self.workers.for_each_until_interrupted(layout.blocks, &|block| {
            let first = block * layout.lines + self.groups.start * layout.group;
            // SAFETY: each task has its own block.
            let lines = unsafe { self.halfway.part(first * SLOTS, self.groups.len() * layout.group * SLOTS) };
            let screen = Scratch::new(self.plane.screen.sky[1].pixels + 1);
            task(
                block,
                lines,
                &mut Rows { cells: Scratch::new(SLOTS * pitch), pitch, screen, screened: None },
            );
        })
    }

    /// Transposes between the rows and at most one period of the lines. Returns the two runs of lines, each as its
    /// first line and its cells along `v`. The second run has wrapped, and starts at cell 0.
    fn exchange(&self, way: Way, lines: &mut [Complex<T>], rows: &mut Rows<T>) -> [(usize, Range<usize>); 2] {
        let len = self.len();
        let group = self.tables.layout.group;
        let width = self.tables.spec.plane.kernel.width;
        let at_zero = self.bins.strips / 2 * group + width.div_ceil(2) - 1;
        let start = (self.groups.start * group + at_zero.next_multiple_of(len) - at_zero) % len;
        let end = start + len.min(lines.len() / SLOTS);
        let runs = [(0, start..end.min(len)), (len - start, 0..end.saturating_sub(len))];
        for (line, cells) in runs.iter().filter(|(_, cells)| !cells.is_empty()) {
            let tall = Matrix::new(&mut lines[line * SLOTS..], cells.len(), SLOTS, SLOTS);
            let wide = Matrix::new(&mut rows.cells[cells.start..], SLOTS, cells.len(), rows.pitch);
            let (from, to) = if way == Way::ToModes { (tall, wide) } else { (wide, tall) };
            transpose(self.tables.isa, from, to);
        }
        runs
    }

    /// Each slot of a block, next to its mirror image, with its image row if the image has one there.
    fn slots(&self, block: usize) -> impl Iterator<Item = (usize, Option<usize>)> {
        let rows = self.plane.screen.sky[0].pixels;
        (0..SLOTS / 2).flat_map(move |slot| {
            let away = block * SLOTS / 2 + slot;
            let above = rows / 2 + away;
            let below = (rows / 2).checked_sub(away);
            [(slot, (above < rows).then_some(above)), (SLOTS - 1 - slot, below.filter(|_| away > 0))]
        })
    }

    /// For the negative frequencies and then the others: their first cell, and their pixels.
    #[inline(always)]
    fn halves(&self) -> [(usize, Range<usize>); 2] {
        let pixels = self.plane.screen.sky[1].pixels;
        [(self.len() - pixels / 2, 0..pixels / 2), (0, pixels / 2..pixels)]
    }

    /// Computes the phase screen of this image row, unless `rows` already holds it.
    fn screen(&self, row: usize, rows: &mut Rows<T>) {
        let screen = self.plane.screen;
        let squares = &*self.tables.squares;
        let entry = screen.sky[0].entry(row);
        let columns = screen.sky[1];
        if rows.screened.replace(entry) == Some(entry) {
            return;
        }
        let square = screen.sky[0].square(entry);
        let gains = &self.gains[entry * squares.len()..];
        let tilt = screen.sky[0].tilt(entry);
        let tilts = &*self.tables.tilts;
        let (mirrored, own) = rows.screen.split_at_mut(columns.entry(0));
        vectorized!(self.tables.isa, _ => {
            for ((factor, (&across, &tilt_across)), &gain) in own.iter_mut().zip(squares.iter().zip(tilts)).zip(gains) {
                *factor = screen.at(square + across, tilt + tilt_across, gain);
            }
            for (factor, &twin) in mirrored.iter_mut().rev().zip(&own[1..]) {
                *factor = twin;
            }
        });
    }
}

type BlockTask<'a, T> = dyn Fn(usize, &mut [Complex<T>], &mut Rows<T>) + Sync + 'a;
