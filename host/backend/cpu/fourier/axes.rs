//! The pruned FFT in two and three dimensions, one axis after another. The first axis has the longest strides, so it is
//! the pass that touches the modes, where the fewest lines are not padding. The later axes are transformed slice by
//! slice, while a slice is in cache.
#![allow(unsafe_code)]

use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::index::ModeAxis;

use super::modes::{occupied, padding};
use super::panel::{Matrix, Panel, ROWS_AHEAD};
use super::{Job, Way};
use crate::backend::cpu::memory::{Scratch, prefetch_run};
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::backend::cpu::threads::{Workers, chunk};
use crate::spec::Storage;

/// Whole rows are handed out in tasks of about this many cells.
const CELLS_PER_TASK: usize = 1 << 13;
/// With this many planes for each thread, a plane is not worth sharing.
const PLANES_PER_THREAD: usize = 4;

/// The bins of the last axis that hold modes, cut into panels that each lie within one half of the spectrum.
struct Panels {
    halves: [Range<usize>; 2],
    width: usize,
}

impl Panels {
    fn count(&self) -> usize {
        self.halves.iter().map(|half| half.len().div_ceil(self.width)).sum()
    }

    fn bins(&self, panel: usize) -> Range<usize> {
        let (half, panel) = match panel.checked_sub(self.halves[0].len().div_ceil(self.width)) {
            Some(panel) => (&self.halves[1], panel),
            None => (&self.halves[0], panel),
        };
        let bins = chunk(panel, self.width, half.len());
        half.start + bins.start..half.start + bins.end
    }
}

/// Rows that go through the later axes together: one plane in 3D, and all the grids in 2D.
struct Section<'a> {
    workers: Workers<'a>,
    grids: Range<usize>,
    rows: Range<usize>,
}

impl<T: Scalar> Job<'_, T> {
    fn panels(&self, axis: usize) -> Panels {
        let last = self.band(self.fourier.axes.len() - 1);
        let lines = self.count * self.fourier.modes / self.fourier.axes[0].modes as usize;
        Panels { halves: occupied(last), width: self.plans.transforms[axis].panel_width(lines, self.workers) }
    }

    pub(super) fn first_axis(&self) {
        let fourier = self.fourier;
        let panels = self.panels(0);
        let axis = fourier.axes[0];
        let last = fourier.axes[fourier.axes.len() - 1];
        let middle = if let [_, middle, _] = fourier.axes[..] { middle } else { ModeAxis::new(1, 1, false) };
        let len = axis.grid as usize;
        let stride = middle.grid as usize * last.grid as usize;
        self.for_each_part(middle.modes as usize * panels.count(), &|grid, part| {
            let place = (part / panels.count()) as u32;
            let bins = panels.bins(part % panels.count());
            let start = middle.bin(place) as usize * last.grid as usize + bins.start;
            let width = bins.len();
            // SAFETY: each task has its own range of columns, so no two of these matrices overlap.
            let columns = unsafe { Matrix::within(self.grid(grid), 0..self.planes(), start..start + width, stride) };
            let frequency = middle.frequency(place).unsigned_abs() as usize;
            let factor = if fourier.axes.len() == 3 { fourier.factors[1][frequency] } else { T::ONE };
            let modes = self.exchange.of_grid(grid);
            let factors = &*fourier.factors[0];
            let exchange = |first_bin: usize, staged: &mut [Complex<T>]| {
                let first = axis.place(first_bin as u32).unwrap_or(0) as usize;
                let row = |index: usize| (first + index) * middle.modes as usize + place as usize;
                vectorized!(fourier.isa, simd => for (index, cells) in staged.chunks_exact_mut(width).enumerate() {
                    let factor = factor * factors[(first_bin + index).min(len - first_bin - index)];
                    modes.prefetch(row(index + ROWS_AHEAD), bins.start, width);
                    // SAFETY: each task has its own columns, and so its own modes.
                    unsafe { modes.exchange(simd, row(index), bins.start, factor, cells) };
                });
            };
            let mut panel = Panel::new(fourier.isa, &self.plans.transforms[0], self.way, width);
            if self.way == Way::ToModes {
                panel.read(0, columns);
                panel.transform(self.planes()..len);
                occupied(axis).into_iter().for_each(|half| panel.stage(half, &exchange));
            } else {
                occupied(axis).into_iter().for_each(|half| panel.stage(half, &exchange));
                panel.transform(padding(axis));
                panel.write(0, columns);
            }
        });
    }

    /// The stored planes that are transformed. A slab's other planes are mirror images of these.
    fn planes(&self) -> usize {
        match self.storage {
            Storage::Whole => self.fourier.grid[0],
            Storage::Packed => self.fourier.grid[0] / 2,
            Storage::Slab(slab) => slab.middle() as usize + 1,
        }
    }

    pub(super) fn later_axes(&self) {
        self.for_each_section(&|section| {
            if self.way == Way::ToModes {
                self.last_axis(section);
                self.middle_axis(section);
            } else {
                self.middle_axis(section);
                self.last_axis(section);
            }
        });
    }

    /// The later axes of this job, the product with the spectrum, and those of the job that leads `back` to the modes.
    pub(super) fn convolve_later_axes(&self, back: &Job<T>, spectrum: &[T]) {
        self.for_each_section(&|section| {
            self.middle_axis(section);
            self.convolve_rows(section, spectrum);
            back.middle_axis(section);
        });
    }

    fn for_each_section(&self, task: &(dyn Fn(&Section) + Sync)) {
        let planes = self.planes();
        let [_, rows, _] = self.fourier.grid[..] else {
            return task(&Section { workers: self.workers, grids: 0..self.count, rows: 0..planes });
        };
        let sections = self.count * planes;
        let workers =
            if sections >= PLANES_PER_THREAD * self.workers.count() { Workers::ALONE } else { self.workers };
        self.workers.for_each(sections, &|section| {
            let grid = section / planes;
            let first_row = section % planes * rows;
            task(&Section { workers, grids: grid..grid + 1, rows: first_row..first_row + rows });
        });
    }

    fn middle_axis(&self, Section { workers, grids, rows }: &Section) {
        let fourier = self.fourier;
        let [_, _, stride] = fourier.grid[..] else { return };
        let plane = self.grid(grids.start).narrow(rows.start * stride, rows.len() * stride);
        let panels = self.panels(1);
        let axis = self.band(1);
        let all = [0..axis.grid as usize, 0..0];
        let (inputs, zeros, outputs) = match self.way {
            Way::ToModes => (all, 0..0, occupied(axis)),
            Way::ToGrids => (occupied(axis), padding(axis), all),
        };
        workers.for_each(panels.count(), &|part| {
            let bins = panels.bins(part);
            // SAFETY: each task has its own columns, and uses one matrix at a time.
            let matrix =
                |rows: &Range<usize>| unsafe { Matrix::within(plane, rows.clone(), bins.clone(), stride) };
            let mut panel = Panel::new(fourier.isa, &self.plans.transforms[1], self.way, bins.len());
            inputs.iter().for_each(|rows| panel.read(rows.start, matrix(rows)));
            panel.transform(zeros.clone());
            outputs.iter().for_each(|rows| panel.write(rows.start, matrix(rows)));
        });
    }

    fn last_axis(&self, section: &Section) {
        let last = self.fourier.axes.len() - 1;
        let transform = &self.plans.transforms[last];
        let zeros = padding(self.band(last));
        self.for_each_run_of_rows(section, &|grid, first, cells| {
            let mut lines = transform.lines(self.way);
            if self.way == Way::ToGrids {
                cells
                    .chunks_exact_mut(transform.len)
                    .for_each(|row| row[zeros.clone()].fill(Complex::default()));
                lines.transform(cells);
            }
            // SAFETY: this task alone has these rows, and no two rows share a mirror image.
            unsafe { self.mirror_rows(self.grid(grid), first, cells) };
            if self.way == Way::ToModes {
                lines.transform(cells);
            }
        });
    }

    /// Each row is padded, transformed, multiplied and transformed back in a line of scratch, so the grid's padding is
    /// never touched. A slab needs no mirror images, since its spectrum counts each plane for both.
    fn convolve_rows(&self, section: &Section, spectrum: &[T]) {
        let last = self.fourier.axes.len() - 1;
        let transform = &self.plans.transforms[last];
        let len = transform.len;
        let axis = self.band(last);
        self.for_each_run_of_rows(section, &|grid, first, cells| {
            let spectrum = &spectrum[grid % self.fourier.sets * self.cells + first * len..];
            let mut there = transform.lines(Way::ToGrids);
            let mut back = transform.lines(Way::ToModes);
            let line = &mut *Scratch::new(len);
            for (row, factors) in cells.chunks_exact_mut(len).zip(spectrum.chunks_exact(len)) {
                prefetch_run(factors.as_ptr(), len);
                occupied(axis).into_iter().for_each(|bins| line[bins.clone()].copy_from_slice(&row[bins]));
                line[padding(axis)].fill(Complex::default());
                there.transform(line);
                vectorized!(self.fourier.isa, _ => for (cell, &factor) in line.iter_mut().zip(factors) {
                    *cell *= factor;
                });
                back.transform(line);
                occupied(axis).into_iter().for_each(|bins| row[bins.clone()].copy_from_slice(&line[bins]));
            }
        });
    }

    /// Shares a section's rows among tasks. Each gets its grid's number, its first row's, and its cells.
    fn for_each_run_of_rows(&self, Section { workers, grids, rows }: &Section, task: &RowsTask<T>) {
        let len = self.fourier.grid[self.fourier.grid.len() - 1];
        let rows_per_task = CELLS_PER_TASK.div_ceil(len);
        let tasks = rows.len().div_ceil(rows_per_task);
        workers.for_each(grids.len() * tasks, &|index| {
            let grid = grids.start + index / tasks;
            let own = chunk(index % tasks, rows_per_task, rows.len());
            let first = rows.start + own.start;
            // SAFETY: each task has its own rows.
            task(grid, first, unsafe { self.grid(grid).part(first * len, own.len() * len) });
        });
    }
}

type RowsTask<'a, T> = dyn Fn(usize, usize, &mut [Complex<T>]) + Sync + 'a;
