//! Spreading onto a periodic grid and interpolating from it.
//!
//! Points are sorted into tiles. A tile is worked on in a private buffer whose last axis is cut into
//! *columns* one SIMD vector wide, laid out `[column][plane][row]`. A point's kernel is shifted to
//! start on a column, so every load and store is aligned, and the rows under it are contiguous.

mod block;
mod interpolate;
mod locate;
mod sort;
mod spread;
#[cfg(test)]
mod tests;
mod tiling;
mod transfer;
mod window;

use rustnufft_shared::kernel::Polynomials;

use super::simd::{Isa, Scalar};
use super::weights::Weights;
use super::{Threads, cost};
use crate::engine::{Coordinates, Multipliers};
use crate::error::Result;
use crate::spec::{Kernel, Precision};
use sort::Sorted;
use tiling::Tiling;
use window::Window;

/// Points on a grid of one to three axes, each at least as long as the kernel is wide.
///
/// Values are laid out `[vector][point]` and grids `[vector][set][cell]`, row-major with no padding.
/// The number of vectors follows from the grids' length.
pub struct Gridder<T> {
    threads: Threads,
    isa: Isa,
    tiling: Tiling,
    polynomials: Polynomials<T>,
    window: Box<dyn Window<T>>,
    sorted: Sorted<T>,
    /// In sorted order.
    weights: Option<Weights<T>>,
    /// The most terms that are added one by one into a cell of a tile's buffer.
    longest_sum: usize,
}

impl<T: Scalar> Gridder<T> {
    /// Starts with one set of no points.
    pub fn new(threads: &Threads, grid: &[usize], kernel: &Kernel) -> Self {
        Self::with_isa(Isa::best(), threads, grid, kernel)
    }

    pub fn with_isa(isa: Isa, threads: &Threads, grid: &[usize], kernel: &Kernel) -> Self {
        let tiling = Tiling::new(grid, kernel.width, isa.cells_per_vector::<T>(), Precision::of::<T>());
        Self {
            threads: threads.clone(),
            isa,
            polynomials: kernel.polynomials.narrow(),
            window: window::select(isa, tiling.layout),
            tiling,
            sorted: Sorted::empty(),
            weights: None,
            longest_sum: usize::MAX,
        }
    }

    /// Checks, folds and sorts the points, and drops the weights. An error changes nothing.
    /// `longest_sum` is as in [`Spec`](crate::spec::Spec).
    pub fn set_points(&mut self, points: &Coordinates, longest_sum: usize) -> Result<()> {
        self.sorted.replace(&self.threads, self.isa, &self.tiling, points)?;
        self.weights = None;
        // Buffers merge as a tree, which leaves the second level's share of the error to the first.
        self.longest_sum = longest_sum.saturating_mul(2).max(1);
        Ok(())
    }

    /// One weight for each point: interpolation multiplies by it, and spreading by its conjugate.
    pub fn set_weights(&mut self, weights: Option<Multipliers<T>>) -> Result<()> {
        let places = &*self.sorted.places;
        let copy = |weights| Weights::copy(&self.threads, weights, |rank| places[rank].index as usize);
        self.weights = weights.map(copy).transpose()?;
        Ok(())
    }

    pub fn points(&self) -> usize {
        self.sorted.places.len()
    }

    /// About how long one thread takes over one vector.
    pub fn seconds(&self) -> f64 {
        let (grid, width) = (self.tiling.grid(), self.tiling.layout.width);
        cost::gridding_seconds(Precision::of::<T>(), grid, self.sorted.sets, width, self.points())
    }

    fn count_vectors(&self, values: usize, cells: usize) -> usize {
        let per_vector = self.sorted.sets * self.tiling.cells;
        let vectors = cells / per_vector;
        assert!(cells == vectors * per_vector && values == vectors * self.points());
        vectors
    }
}
