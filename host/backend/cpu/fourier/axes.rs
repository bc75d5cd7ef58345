//! Two and three dimensions. The first axis, whose strides are longest, has the fewest lines and
//! meets the modes. The later ones are done slice by slice, while a slice is in cache.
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

/// The occupied bins of the last axis, in panels that keep to one half.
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
        let (fourier, panels) = (self.fourier, self.panels(0));
        let (axis, last) = (fourier.axes[0], fourier.axes[fourier.axes.len() - 1]);
        let middle = if let [_, middle, _] = fourier.axes[..] { middle } else { ModeAxis::new(1, 1, false) };
        let (len, stride) = (axis.grid as usize, middle.grid as usize * last.grid as usize);
        self.for_each_part(middle.modes as usize * panels.count(), &|grid, part| {
            let (place, bins) = ((part / panels.count()) as u32, panels.bins(part % panels.count()));
            let (start, width) = (middle.bin(place) as usize * last.grid as usize + bins.start, bins.len());
            // SAFETY: each part has its own columns.
            let columns = unsafe { Matrix::within(self.grid(grid), 0..self.planes(), start..start + width, stride) };
            let frequency = middle.frequency(place).unsigned_abs() as usize;
            let factor = if fourier.axes.len() == 3 { fourier.factors[1][frequency] } else { T::ONE };
            let (modes, factors) = (self.exchange.of_grid(grid), &*fourier.factors[0]);
            let exchange = |first_bin: usize, staged: &mut [Complex<T>]| {
                let first = axis.place(first_bin as u32).unwrap_or(0) as usize;
                let row = |index: usize| (first + index) * middle.modes as usize + place as usize;
                vectorized!(fourier.isa, simd => for (index, cells) in staged.chunks_exact_mut(width).enumerate() {
                    let factor = factor * factors[(first_bin + index).min(len - first_bin - index)];
                    modes.prefetch(row(index + ROWS_AHEAD), bins.start, width);
                    // SAFETY: each part has its own modes.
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

    /// The stored ones that are transformed. A slab's others are their mirror images.
    fn planes(&self) -> usize {
        match self.storage {
            Storage::Whole => self.fourier.grid[0],
            Storage::Packed => self.fourier.grid[0] / 2,
            Storage::Slab(slab) => slab.middle() as usize + 1,
        }
    }

    pub(super) fn later_axes(&self) {
        let (planes, slices) = (self.planes(), self.count * self.planes());
        let [_, rows, len] = self.fourier.grid[..] else {
            return self.last_axis(self.workers, 0..self.count, 0..planes);
        };
        let workers =
            if slices >= PLANES_PER_THREAD * self.workers.count() { Workers::ALONE } else { self.workers };
        self.workers.for_each(slices, &|slice| {
            let (grid, first_row) = (slice / planes, slice % planes * rows);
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
        let (fourier, panels) = (self.fourier, self.panels(1));
        let (axis, stride) = (self.band(1), fourier.axes[2].grid as usize);
        let all = [0..axis.grid as usize, 0..0];
        let (inputs, zeros, outputs) = match self.way {
            Way::ToModes => (all, 0..0, occupied(axis)),
            Way::ToGrids => (occupied(axis), padding(axis), all),
        };
        workers.for_each(panels.count(), &|part| {
            let bins = panels.bins(part);
            // SAFETY: each part has its own columns, and uses one matrix at a time.
            let matrix =
                |rows: &Range<usize>| unsafe { Matrix::within(plane, rows.clone(), bins.clone(), stride) };
            let mut panel = Panel::new(fourier.isa, &self.plans.transforms[1], self.way, bins.len());
            inputs.iter().for_each(|rows| panel.read(rows.start, matrix(rows)));
            panel.transform(zeros.clone());
            outputs.iter().for_each(|rows| panel.write(rows.start, matrix(rows)));
        });
    }

    /// These rows of each of these grids.
    fn last_axis(&self, workers: Workers, grids: Range<usize>, rows: Range<usize>) {
        let last = self.fourier.axes.len() - 1;
        let (transform, zeros) = (&self.plans.transforms[last], padding(self.band(last)));
        let rows_per_task = CELLS_PER_TASK.div_ceil(transform.len);
        let tasks = rows.len().div_ceil(rows_per_task);
        workers.for_each(grids.len() * tasks, &|task| {
            let (grid, own) =
                (self.grid(grids.start + task / tasks), chunk(task % tasks, rows_per_task, rows.len()));
            let (first, mut lines) = (rows.start + own.start, transform.lines(self.way));
            // SAFETY: each task has its own rows.
            let cells = unsafe { grid.part(first * transform.len, own.len() * transform.len) };
            if self.way == Way::ToGrids {
                cells
                    .chunks_exact_mut(transform.len)
                    .for_each(|row| row[zeros.clone()].fill(Complex::default()));
                lines.transform(cells);
            }
            // SAFETY: each row has its own mirror image.
            unsafe { self.mirror_rows(grid, first, cells) };
            if self.way == Way::ToModes {
                lines.transform(cells);
            }
        });
    }
}
