//! The FFT for real modes, whose grid is Hermitian, so that only a *slab* is stored: half of the first axis, with a
//! margin for the kernel on each side.
//!
//! With several axes, the margins' planes are copied from their mirror images, or added to them. With one axis, the
//! real modes are packed in pairs, and their half-length FFT is untangled into the slab.
#![allow(unsafe_code)]

use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::symmetry::{Slab, opposite, tangle, untangle};

use super::line::{FINE_TWIDDLES, Roots};
use super::{Job, Way};
use crate::backend::cpu::memory::Disjoint;
use crate::backend::cpu::numbers::on_pairs;
use crate::backend::cpu::simd::{Isa, Scalar, vectorized};
use crate::backend::cpu::threads::chunk;
use crate::spec::Storage;

const PAIRS_PER_TASK: usize = 1 << 12;

/// Writes the mirror image of `cells` to `image` if `writes`, and otherwise adds `image`, mirrored, to the cells.
#[inline(always)]
fn mirror<T: Scalar>(writes: bool, cells: &mut [Complex<T>], image: &mut [Complex<T>]) {
    if writes {
        image.iter_mut().zip(cells.iter().rev()).for_each(|(image, cell)| *image = cell.conj());
    } else {
        cells.iter_mut().zip(image.iter().rev()).for_each(|(cell, image)| *cell += image.conj());
    }
}

impl<T: Scalar> Job<'_, T> {
    /// Writes or collects the mirror images of `cells`, which are the rows of a grid from `first` on.
    ///
    /// # Safety
    /// No other task may be using their mirror images.
    pub(super) unsafe fn mirror_rows(
        &self,
        grid: Disjoint<Complex<T>>,
        first: usize,
        cells: &mut [Complex<T>],
    ) {
        let Storage::Slab(slab) = self.storage else { return };
        let (rows, len) =
            if let [_, rows, len] = self.fourier.grid[..] { (rows, len) } else { (1, self.fourier.grid[1]) };
        vectorized!(self.fourier.isa, _ => for (row, cells) in (first..).zip(cells.chunks_exact_mut(len)) {
            if let (true, plane) = slab.mirror((row / rows) as u32) {
                let row = plane as usize * rows + opposite((row % rows) as u32, rows as u32) as usize;
                // SAFETY: this function's caller ensures that no other task uses the mirror images of these rows.
                let image = unsafe { grid.part(row * len, len) };
                mirror(self.way == Way::ToGrids, &mut cells[..1], &mut image[..1]);
                mirror(self.way == Way::ToGrids, &mut cells[1..], &mut image[1..]);
            }
        });
    }

    pub(super) fn slab_of_line(&self) {
        let (Storage::Slab(slab), Some(roots)) = (self.storage, self.halved) else { return };
        let line = Untangling { isa: self.fourier.isa, slab, roots, way: Way::ToGrids };
        let tasks = line.pairs().div_ceil(PAIRS_PER_TASK);
        self.workers.for_each(self.count * tasks, &|task| {
            // SAFETY: each task has its own range of pairs, and no two pairs share a mirror image.
            unsafe {
                line.run(self.way, self.grid(task / tasks), chunk(task % tasks, PAIRS_PER_TASK, line.pairs()))
            };
        });
    }
}

/// Turns the FFT of a packed line, at the start of a slab, into that of the real line.
pub struct Untangling<'a> {
    pub isa: Isa,
    pub slab: Slab,
    pub roots: &'a Roots,
    /// The direction of the FFT. In the opposite direction, this step applies its adjoint.
    pub way: Way,
}

impl Untangling<'_> {
    /// The number of pairs of cells. Pair `l` has the cells `l` and `middle - l`.
    pub fn pairs(&self) -> usize {
        self.slab.middle() as usize / 2 + 1
    }

    /// # Safety
    /// No other task may be using these pairs or their mirror images.
    pub unsafe fn run<T: Scalar>(&self, way: Way, cells: Disjoint<Complex<T>>, pairs: Range<usize>) {
        let middle = self.slab.middle() as usize;
        let untangles = way == self.way;
        let distinct = pairs.start.max(1)..pairs.end.min(middle.div_ceil(2));
        let mut fine = [[T::ZERO; FINE_TWIDDLES]; 2];
        let [reals, imaginaries] = &mut fine;
        for (step, (re, im)) in reals.iter_mut().zip(imaginaries).enumerate().take(middle) {
            Complex { re: *re, im: *im } = self.roots.power(step, self.way);
        }
        vectorized!(self.isa, _ => for first in distinct.clone().step_by(FINE_TWIDDLES) {
            let len = FINE_TWIDDLES.min(distinct.end - first);
            let coarse = self.roots.power::<T>(first, self.way);
            let starts = [first, middle + 1 - first - len];
            // SAFETY: this function's caller keeps other tasks from these pairs. The two runs lie on either side of
            // `middle / 2`, so they do not overlap.
            let [near, far] = unsafe { [cells.part(starts[0], len), cells.part(starts[1], len)] };
            let root = |step: usize| {
                let root = coarse * Complex::new(fine[0][step], fine[1][step]);
                [root.re, root.im]
            };
            let mirror = |near: &mut [Complex<T>], far: &mut [Complex<T>]| for (start, run) in starts.into_iter().zip([near, far]) {
                // SAFETY: this function's caller keeps other tasks from the mirror images of these pairs.
                unsafe { self.mirror_run(untangles, cells, start, run) };
            };
            if untangles {
                for step in 0..len {
                    [near[step], far[len - 1 - step]] = on_pairs([near[step], far[len - 1 - step]], |pair| untangle(pair, root(step)));
                }
                mirror(near, far);
            } else {
                mirror(near, far);
                for step in 0..len {
                    [near[step], far[len - 1 - step]] = on_pairs([near[step], far[len - 1 - step]], |pair| tangle(pair, root(step)));
                }
            }
        });
        // These bins of the packed FFT are their own opposites.
        for pair in [0, middle / 2].into_iter().filter(|pair| pairs.contains(pair) && 2 * pair % middle == 0)
        {
            let root = self.roots.power::<T>(pair, self.way);
            let mut unused = [Complex::default()];
            // SAFETY: this function's caller keeps other tasks from this pair and its mirror image.
            unsafe {
                let near = cells.part(pair, 1);
                let far = if pair == 0 { cells.part(middle, 1) } else { &mut unused[..] };
                if untangles {
                    [near[0], far[0]] = on_pairs([near[0]; 2], |pair| untangle(pair, [root.re, root.im]));
                }
                self.mirror_run(untangles, cells, pair, near);
                if !untangles {
                    near[0] = on_pairs([near[0], far[0]], |pair| tangle(pair, [root.re, root.im]))
                        .into_iter()
                        .sum();
                }
            }
        }
    }

    /// # Safety
    /// No other task may be using the mirror images of the `run` of cells from `start` on.
    #[inline(always)]
    unsafe fn mirror_run<T: Scalar>(
        &self,
        writes: bool,
        cells: Disjoint<Complex<T>>,
        start: usize,
        run: &mut [Complex<T>],
    ) {
        // A margin that overlaps a run includes one of the run's ends, so testing the ends is enough.
        let (has_first, _) = self.slab.mirror(start as u32);
        let (has_last, image) = self.slab.mirror((start + run.len() - 1) as u32);
        // SAFETY: this function's caller keeps other tasks from the mirror images of this run.
        unsafe {
            if has_first && has_last && !self.slab.reflects() {
                mirror(writes, run, cells.part(image as usize, run.len()));
            } else if has_first || has_last {
                for (plane, cell) in (start as u32..).zip(run.chunks_mut(1)) {
                    if let (true, image) = self.slab.mirror(plane) {
                        mirror(writes, cell, cells.part(image as usize, 1));
                    }
                }
            }
        }
    }
}
