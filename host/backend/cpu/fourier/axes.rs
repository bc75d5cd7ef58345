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
use crate::backend::cpu::memory::Disjoint;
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
        let planes = self.planes();
        let slices = self.count * self.planes();
        let [_, rows, len] = self.fourier.grid[..] else {
            return self.last_axis(self.workers, 0..self.count, 0..planes);
        };
        let workers =
            if slices >= PLANES_PER_THREAD * self.workers.count() { Workers::ALONE } else { self.workers };
        self.workers.for_each(slices, &|slice| {
            let grid = slice / planes;
            let first_row = slice % planes * rows;
            let plane = self.grid(grid).narrow(first_row * len, rows * len);
            if self.way == Way::ToModes {
                self.last_axis(workers, grid..grid + 1, first_row..first_row + rows);
                self.middle_axis(workers, plane);
            } else {
                self.middle_axis(workers, plane);
                self.last_axis(workers, grid..grid + 1, first_row..first_row + rows);
            }
        });
    }

    fn middle_axis(&self, workers: Workers, plane: Disjoint<Complex<T>>) {
        let fourier = self.fourier;
        let panels = self.panels(1);
        let axis = self.band(1);
        let stride = fourier.axes[2].grid as usize;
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

    /// Transforms these rows of each of these grids along the last axis.
    fn last_axis(&self, workers: Workers, grids: Range<usize>, rows: Range<usize>) {
        let last = self.fourier.axes.len() - 1;
        let transform = &self.plans.transforms[last];
        let zeros = padding(self.band(last));
        let rows_per_task = CELLS_PER_TASK.div_ceil(transform.len);
        let tasks = rows.len().div_ceil(rows_per_task);
        workers.for_each(grids.len() * tasks, &|task| {
            let grid = self.grid(grids.start + task / tasks);
            let own = chunk(task % tasks, rows_per_task, rows.len());
            let first = rows.start + own.start;
            let mut lines = transform.lines(self.way);
            // SAFETY: each task has its own rows.
            let cells = unsafe { grid.part(first * transform.len, own.len() * transform.len) };
            if self.way == Way::ToGrids {
                cells
                    .chunks_exact_mut(transform.len)
                    .for_each(|row| row[zeros.clone()].fill(Complex::default()));
                lines.transform(cells);
            }
            // SAFETY: this task alone has these rows, and no two rows share a mirror image.
            unsafe { self.mirror_rows(grid, first, cells) };
            if self.way == Way::ToModes {
                lines.transform(cells);
            }
        });
    }
}
