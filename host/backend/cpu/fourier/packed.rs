//! The FFT for real values, whose grid is *packed*: each complex cell holds two real cells that are neighbours along
//! the first axis.
//!
//! Once the other axes are transformed, two lines at opposite frequencies unpack into one line of the real grid's
//! spectrum. That spectrum is Hermitian, so the line gives its own modes and the opposite ones, and half the lines
//! suffice.
#![allow(unsafe_code)]

use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::index::ModeAxis;
use rustnufft_shared::symmetry::{Slab, opposite, pack, unpack};

use super::modes::{occupied, padding};
use super::panel::{Panel, ROWS_AHEAD};
use super::slab::Untangling;
use super::{Job, Way};
use crate::backend::cpu::memory::{Disjoint, Scratch, prefetch_run};
use crate::backend::cpu::numbers::on_pairs;
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::backend::cpu::threads::chunk;

/// The most columns in a panel.
const LONGEST_RUN: usize = 32;

/// The lines of one panel. The lines from 1 to `last` come in panels of `width`, and line zero last, on its own.
fn lines_of_panel(panel: usize, width: usize, last: usize) -> Range<usize> {
    match panel < last.div_ceil(width) {
        true => chunk(panel, width, last).start + 1..chunk(panel, width, last).end + 1,
        false => 0..1,
    }
}

/// Converts between two packed cells at opposite frequencies and the cells of the even and the odd real plane.
#[inline(always)]
fn exchange_cells<T: Scalar>(way: Way, [near, far]: [&mut Complex<T>; 2], [even, odd]: [&mut Complex<T>; 2]) {
    match way {
        Way::ToModes => [*even, *odd] = on_pairs([*near, *far], unpack),
        Way::ToGrids => [*near, *far] = on_pairs([*even, *odd], pack),
    }
}

/// As [`exchange_cells`], for a cell whose frequency is its own opposite.
#[inline(always)]
fn exchange_lone_cell<T: Scalar>(way: Way, cell: &mut Complex<T>, lines: [&mut Complex<T>; 2]) {
    let mut far = *cell;
    exchange_cells(way, [cell, &mut far], lines);
    if way == Way::ToGrids {
        *cell += far;
    }
}

/// Compiles `$body` once for each direction, with `$way` a constant.
macro_rules! for_the_way {
    ($given:expr, $way:ident => $body:expr) => {
        if $given == Way::ToModes {
            let $way = Way::ToModes;
            $body
        } else {
            let $way = Way::ToGrids;
            $body
        }
    };
}

impl<T: Scalar> Job<'_, T> {
    pub(super) fn packed_first_axis(&self) {
        let fourier = self.fourier;
        let transform = &self.plans.transforms[0];
        let last = self.fourier.axes.len() - 1;
        let (middle, middle_band) = if last == 2 {
            (fourier.axes[1], self.band(1))
        } else {
            (ModeAxis::whole(1), ModeAxis::whole(1))
        };
        let axis = fourier.axes[0];
        let len = fourier.grid[last];
        let highest = fourier.axes[last].highest() as usize;
        let width = transform
            .panel_width(self.count * middle.modes as usize * highest, self.workers)
            .min(LONGEST_RUN);
        let panels = highest.div_ceil(width) + 1;
        let stride = middle.grid as usize * len;
        self.for_each_part(middle_band.modes as usize * panels, &|grid, part| {
            let place = (part / panels) as u32;
            let bins = lines_of_panel(part % panels, width, highest);
            let frequency = middle_band.frequency(place);
            let bin = middle_band.bin(place);
            let width = bins.len();
            if bins.start == 0 && frequency < 0 {
                return;
            }
            let cells = self.grid(grid);
            let modes = self.exchange.of_grid(grid);
            let is_lone = bins.start == 0 && frequency == 0;
            let far_bin = modes.opposite_run(bins.start, width);
            let starts = [bin as usize * len + bins.start, opposite(bin, middle.grid) as usize * len + far_bin];
            // SAFETY: each task has its own columns, and the columns at the opposite frequencies.
            let with_grid = |first: usize, staged: &mut [Complex<T>]| unsafe {
                self.exchange_planes(cells, starts.map(|start| first / 2 * stride + start), [width, stride], staged);
            };
            let factor = if last == 2 { fourier.factors[1][frequency.unsigned_abs() as usize] } else { T::ONE };
            let own_line = middle.find(frequency);
            let far_line = middle.find(-frequency);
            let rows = |along: i32| {
                let row = |(is_plane, plane): (bool, u32), (is_line, line): (bool, u32)| {
                    (is_plane && is_line).then(|| plane as usize * middle.modes as usize + line as usize)
                };
                [row(axis.find(along), own_line), row(axis.find(-along), far_line).filter(|_| !is_lone)]
            };
            let with_modes = |first_bin: usize, staged: &mut [Complex<T>]| {
                let first = ModeAxis::whole(axis.grid).frequency(first_bin as u32);
                let mut spare = [Complex::default(); LONGEST_RUN];
                vectorized!(fourier.isa, simd => for (along, bins_of_row) in (first..).zip(staged.chunks_exact_mut(width)) {
                    for (row, bin) in rows(along + ROWS_AHEAD as i32).into_iter().zip([bins.start, far_bin + 1]) {
                        row.inspect(|&row| modes.prefetch(row, bin, width));
                    }
                    let factor = factor * fourier.factors[0][along.unsigned_abs() as usize];
                    // SAFETY: each task has its own modes, and the modes at the opposite frequencies.
                    unsafe { modes.exchange_with_opposites(simd, (rows(along), bins.start), factor, [bins_of_row, &mut spare[..width]]) };
                });
            };
            let mut panel = Panel::new(fourier.isa, transform, self.way, width);
            if self.way == Way::ToModes {
                panel.stage_cells(&with_grid);
                panel.transform(0..0);
                occupied(self.band(0)).into_iter().for_each(|half| panel.stage(half, &with_modes));
            } else {
                occupied(self.band(0)).into_iter().for_each(|half| panel.stage(half, &with_modes));
                panel.transform(padding(self.band(0)));
                panel.stage_cells(&with_grid);
            }
        });
    }

    /// Packs or unpacks between `staged`, which has two rows of `width` for each packed plane, and the two runs of
    /// cells at opposite frequencies that begin at `starts`.
    ///
    /// # Safety
    /// No other task may be using those cells.
    unsafe fn exchange_planes(
        &self,
        cells: Disjoint<Complex<T>>,
        starts: [usize; 2],
        [width, stride]: [usize; 2],
        staged: &mut [Complex<T>],
    ) {
        vectorized!(self.fourier.isa, _ => for (plane, rows) in staged.chunks_exact_mut(2 * width).enumerate() {
            let (even, odd) = rows.split_at_mut(width);
            let [near, far] = starts.map(|start| start + plane * stride);
            for start in [near, far] {
                prefetch_run(cells.as_ptr().wrapping_add(start + ROWS_AHEAD / 2 * stride), width);
            }
            // SAFETY: this function's caller keeps other tasks from these cells. The two runs do not overlap, unless
            // both are the same single cell.
            unsafe {
                if near == far {
                    exchange_lone_cell(self.way, &mut cells.part(near, 1)[0], [&mut even[0], &mut odd[0]]);
                    continue;
                }
                let near = cells.part(near, width);
                let far = cells.part(far, width);
                let odd = &mut odd[..width];
                for_the_way!(self.way, way => for index in 0..width {
                    exchange_cells(way, [&mut near[index], &mut far[width - 1 - index]], [&mut even[index], &mut odd[index]]);
                });
            }
        });
    }

    /// As [`long_line_rows`](Self::long_line_rows), for a matrix that is packed along its rows.
    pub(super) fn long_packed_line_rows(&self) {
        let isa = self.fourier.isa;
        let rows = self.plans.transforms[0].len;
        let transform = &self.plans.transforms[1];
        let (Some(roots), columns) = (&self.plans.roots, transform.len) else { return };
        let last = (rows - 1) / 2;
        let width = transform.panel_width(self.count * rows / 2, self.workers).min(LONGEST_RUN);
        let panels = last.div_ceil(width) + 1;
        self.for_each_part(panels + (rows + 1) % 2, &|grid, part| {
            let part = if part < panels { lines_of_panel(part, width, last) } else { rows / 2..rows / 2 + 1 };
            let cells = self.grid(grid);
            let modes = self.exchange.of_grid(grid);
            let height = part.len();
            let is_lone = 2 * part.start % rows == 0;
            let with_modes = |column: usize, staged: &mut [Complex<T>]| {
                let mut spare = [Complex::default(); LONGEST_RUN];
                vectorized!(isa, simd => for (column, bins) in (column..).zip(staged.chunks_exact_mut(height)) {
                    let first = part.start + column * rows;
                    let ahead = part.start + (column + ROWS_AHEAD) * rows;
                    modes.prefetch(0, ahead, height);
                    modes.prefetch(0, modes.opposite_run(ahead, height), height);
                    let run = ([Some(0), (!is_lone).then_some(0)], first);
                    // SAFETY: each task has its own bins and their opposites, and so its own modes.
                    unsafe { modes.exchange_with_opposites(simd, run, T::ONE, [bins, &mut spare[..height]]) };
                });
            };
            let with_grid = |row: usize, real: &mut [Complex<T>]| {
                let real = real.as_chunks_mut::<2>().0;
                let half = columns / 2;
                // SAFETY: each task has its own rows and their opposites. A row and its opposite differ unless the row
                // is its own opposite.
                vectorized!(isa, _ => unsafe {
                    let near = cells.part(row * half, half);
                    if is_lone {
                        near.iter_mut().zip(real).for_each(|(cell, real)| exchange_lone_cell(self.way, cell, real.each_mut()));
                    } else {
                        let far = cells.part((rows - row) * half, half);
                        for_the_way!(self.way, way => for ((near, far), real) in near.iter_mut().zip(far).zip(real) {
                            exchange_cells(way, [near, far], real.each_mut());
                        });
                    }
                });
            };
            let mut panel = Panel::new(isa, transform, self.way, height);
            let mut real = Scratch::new(columns);
            if self.way == Way::ToGrids {
                panel.stage(0..columns, &with_modes);
            }
            panel.for_each_column(|index, line, lines| {
                let row = part.start + index;
                if self.way == Way::ToModes {
                    with_grid(row, &mut real);
                    vectorized!(isa, _ => roots.twiddle(row, self.way, &real, line));
                    lines.transform(line);
                } else {
                    lines.transform(line);
                    vectorized!(isa, _ => roots.twiddle(row, self.way, line, &mut real));
                    with_grid(row, &mut real);
                }
            });
            if self.way == Way::ToModes {
                panel.stage(0..columns, &with_modes);
            }
        });
    }

    /// The 1D transform of a packed line whose whole spectrum fits the cache.
    pub(super) fn short_packed_line(&self) {
        let (Some(roots), transform, len) = (self.halved, &self.plans.transforms[0], self.fourier.grid[0])
        else {
            return;
        };
        let line =
            Untangling { isa: self.fourier.isa, slab: Slab::whole(len as u32), roots, way: Way::ToModes };
        self.for_each_part(1, &|grid, _| {
            let mut spectrum = Scratch::new(len);
            let modes = self.exchange.of_grid(grid);
            // SAFETY: each task has its own grid and its own modes.
            unsafe {
                let cells = self.grid(grid).part(0, len / 2);
                if self.way == Way::ToModes {
                    transform.lines(self.way).transform(cells);
                    spectrum[..len / 2].copy_from_slice(cells);
                    line.run(self.way, Disjoint::new(&mut spectrum), 0..line.pairs());
                }
                self.exchange_runs(&modes, 0, len, len, &mut spectrum);
                if self.way == Way::ToGrids {
                    line.run(self.way, Disjoint::new(&mut spectrum), 0..line.pairs());
                    cells.copy_from_slice(&spectrum[..len / 2]);
                    transform.lines(self.way).transform(cells);
                }
            }
        });
    }
}
