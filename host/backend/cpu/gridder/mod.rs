//! Spreading onto a periodic grid and interpolating from it.
//!
//! Points are sorted into tiles. A tile is worked on in a private buffer whose last axis is cut into
//! *columns* one SIMD vector wide, laid out `[column][plane][row]`. A point's kernel is shifted to
//! start on a column, so every load and store is aligned, and the rows under it are contiguous.

mod block;
mod crowding;
mod interpolate;
mod locate;
mod sort;
mod spread;
#[cfg(test)]
mod tests;
mod tiling;
mod transfer;
mod window;

use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use bytemuck::Pod;
use num_complex::Complex;
use rustnufft_shared::fold::Fold;
use rustnufft_shared::index::{SAMPLED_POINTS, sampled_place};
use rustnufft_shared::kernel::Polynomials;
use rustnufft_shared::symmetry::Slab;

use super::memory::{Array, Disjoint};
use super::numbers::{Slice, Target};
use super::simd::{Isa, Scalar};
use super::{Threads, cost};
use crate::backend::{
    self, Coordinates, Gridder, Numbers, NumbersMut, OwnedNumbers, Queue, Sink, Source, Sums,
};
use crate::error::Result;
use crate::host_memory;
use crate::spec::{Kernel, LongestSums, Precision, Spec, Storage};
pub use crowding::POINTS_PER_VERDICT;
use locate::Locator;
use sort::Sorted;
use tiling::Tiling;
use window::Window;

/// Points on a grid of one to three axes, each at least as long as the kernel is wide.
pub struct Tiles<T> {
    threads: Threads,
    isa: Isa,
    /// The tiles of an unpacked grid. The points are sorted by these.
    whole: Form<T>,
    packed: Form<T>,
    /// For real modes, the slab that the points are reflected into.
    slab: Option<Slab>,
    folds: Vec<Fold>,
    polynomials: Polynomials<T>,
    sorted: Sorted<T>,
    /// The most terms that are added one by one into a cell of a tile's buffer.
    longest_sums: LongestSums,
    /// What [`has_short_sums`](Self::has_short_sums) has found of these points.
    verdicts: Vec<AtomicU8>,
}

/// The tiles for one storage of the grid, and the innermost loops that are compiled for them.
struct Form<T> {
    tiling: Tiling,
    window: Box<dyn Window<T>>,
}

impl<T: Scalar> Tiles<T> {
    /// A gridder with one set, which has no points yet.
    pub fn new(threads: &Threads, spec: &Spec) -> Self {
        let folds = (0..spec.grid.len()).map(|axis| spec.fold(axis)).collect();
        Self { folds, ..Self::with_isa(Isa::best(), threads, (&spec.grid, spec.storage()), &spec.kernel) }
    }

    /// A gridder that uses this instruction set, for coordinates in radians.
    pub fn with_isa(
        isa: Isa,
        threads: &Threads,
        (grid, storage): (&[usize], Storage),
        kernel: &Kernel,
    ) -> Self {
        let folds = grid.iter().map(|&len| Fold::new(len as u32, kernel.width as u32)).collect();
        let grid = storage.sorted_shape(grid);
        let cells_per_vector = isa.cells_per_vector::<T>();
        let tiling = Tiling::new(&grid, kernel.width, cells_per_vector, Precision::of::<T>());
        let form = |tiling: Tiling| Form { window: window::select(isa, tiling.layout), tiling };
        Self {
            threads: threads.clone(),
            isa,
            packed: form(tiling.packed()),
            whole: form(tiling),
            slab: storage.reflecting(),
            folds,
            polynomials: kernel.polynomials.narrow(),
            sorted: Sorted::empty(),
            verdicts: Vec::new(),
            longest_sums: LongestSums { of_random_terms: usize::MAX, of_equal_terms: usize::MAX },
        }
    }

    fn form(&self, storage: Storage) -> &Form<T> {
        if storage == Storage::Packed { &self.packed } else { &self.whole }
    }

    /// Checks, folds and sorts the points. An error changes nothing.
    pub fn sort(&mut self, points: &Coordinates, longest: LongestSums) -> Result<()> {
        let locator = Locator {
            isa: self.isa,
            tiling: &self.whole.tiling,
            slab: self.slab,
            folds: &self.folds,
            coordinates: points,
        };
        let verdicts = host_memory::zeroed(points.count().div_ceil(POINTS_PER_VERDICT))?;
        self.sorted.replace(&self.threads, &locator)?;
        self.verdicts = verdicts;
        // A crowded tile's buffers are merged as a tree, which rounds so little that the error allowed for merging can
        // go to the sums within each buffer. That allows those √2 times the error: twice as many random terms, or about
        // 3/2 times as many equal ones.
        self.longest_sums = LongestSums {
            of_random_terms: longest.of_random_terms.saturating_mul(2),
            of_equal_terms: longest.of_equal_terms.saturating_mul(3) / 2,
        };
        Ok(())
    }

    fn in_sorted_order<E: Pod + Send + Sync>(&self, given: Source<E>) -> Result<backend::Array<E>> {
        let given = given.host()?;
        let places = &*self.sorted.places;
        let mut sorted = Array::new(self.points())?;
        self.threads.for_each_piece(&mut sorted, (1 << 14, 2e-9), &|first, piece| {
            piece
                .iter_mut()
                .zip(&places[first..])
                .for_each(|(kept, place)| *kept = given[place.index as usize]);
        })?;
        Ok(backend::Array::Host(sorted))
    }

    pub fn points(&self) -> usize {
        self.sorted.places.len()
    }

    /// About how long one thread takes over one vector.
    fn seconds(&self, tiling: &Tiling) -> f64 {
        let storage = if tiling.layout.packed { Storage::Packed } else { Storage::Whole };
        let widths = [tiling.layout.width, storage.depth(tiling.layout.width)];
        cost::gridding_seconds(Precision::of::<T>(), &tiling.grid(), self.sorted.sets, widths, self.points())
    }

    fn count_vectors(&self, tiling: &Tiling, values: usize, cells: usize) -> usize {
        let per_vector = self.sorted.sets * tiling.cells;
        let vectors = cells / per_vector;
        assert!(cells == vectors * per_vector && values == vectors * self.points());
        vectors
    }
}

impl<T: Scalar> Gridder<T> for Arc<Tiles<T>> {
    fn share(&self, _: &Queue) -> Result<Box<dyn Gridder<T>>> {
        Ok(Box::new(self.clone()))
    }

    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()> {
        if let Some(tiles) = Arc::get_mut(self) {
            return tiles.sort(points, spec.longest_sums);
        }
        let mut own = Tiles::new(&self.threads, spec);
        own.sort(points, spec.longest_sums).map(|()| *self = Arc::new(own))
    }

    fn sort_weights(&self, weights: Numbers<T>) -> Result<OwnedNumbers<T>> {
        match weights {
            Numbers::Real(weights) => self.in_sorted_order(weights).map(OwnedNumbers::Real),
            Numbers::Complex(weights) => self.in_sorted_order(weights).map(OwnedNumbers::Complex),
        }
    }

    fn spread<'a>(
        &'a mut self,
        values: Numbers<T>,
        weights: Option<Numbers<T>>,
        (mut grids, storage): (Sink<'a, Complex<T>>, Storage),
    ) -> Result<Sums<'a, T>> {
        let values = Slice::of(values)?;
        let weights = weights.map(Slice::of).transpose()?;
        self.spread_slices(self.form(storage), values, weights, grids.reborrow().host()?)?;
        Ok(grids.into())
    }

    fn interpolate(
        &self,
        (grids, storage): (Source<Complex<T>>, Storage),
        weights: Option<Numbers<T>>,
        values: NumbersMut<T>,
    ) -> Result<()> {
        let form = self.form(storage);
        let grids = grids.host()?;
        let vectors = self.count_vectors(&form.tiling, values.len(), grids.len());
        self.interpolate_slices(
            form,
            (grids, vectors),
            weights.map(Slice::of).transpose()?,
            Target::of(values)?,
        )
    }

    fn can_differentiate(&self) -> bool {
        self.whole.tiling.layout.dimensions > 1
    }

    fn differentiate(
        &self,
        (grids, derivatives): (Source<Complex<T>>, &Polynomials<f64>),
        weights: Option<Numbers<T>>,
        values: Source<Complex<T>>,
        gradients: Sink<T>,
    ) -> Result<()> {
        let weights = weights.map(Slice::of).transpose()?;
        let gradients = Disjoint::new(gradients.host()?);
        self.differentiate_slices((grids.host()?, &derivatives.narrow()), weights, values.host()?, gradients)
    }

    fn sample_offsets(&self) -> Result<backend::Array<f64>> {
        let axes = self.whole.tiling.layout.dimensions;
        let points = self.points();
        let mut offsets = Array::new(points.min(SAMPLED_POINTS) * axes)?;
        for (own, sample) in offsets.chunks_mut(axes).zip(0..) {
            let sorted = &self.sorted.offsets[sampled_place(sample, points as u32) as usize * axes..];
            own.iter_mut().zip(sorted).for_each(|(offset, sorted)| *offset = sorted.widen());
        }
        Ok(backend::Array::Host(offsets))
    }

    fn order(&self) -> Result<backend::Array<u32>> {
        let mut order = Array::new(self.points())?;
        order.iter_mut().zip(&*self.sorted.places).for_each(|(index, place)| *index = place.index);
        Ok(backend::Array::Host(order))
    }

    fn renumber(&mut self) -> Result<()> {
        let tiles = Arc::get_mut(self).expect("no other handle has the points");
        tiles.sorted.places.iter_mut().zip(0..).for_each(|(place, rank)| place.index = rank);
        Ok(())
    }
}
