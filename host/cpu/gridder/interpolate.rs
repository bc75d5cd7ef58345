//! Interpolation: every piece of every tile is a task of its own.
#![allow(unsafe_code)]

use num_complex::Complex;

use super::Gridder;
use super::block::BLOCK;
use crate::cpu::memory::{Disjoint, Scratch};
use crate::cpu::simd::{Scalar, vectorized};

impl<T: Scalar> Gridder<T> {
    /// Sets each point's value to the sum of its grid under its kernel.
    pub fn interpolate(&self, grids: &[Complex<T>], values: &mut [Complex<T>]) {
        let (vectors, tiling) = (self.count_vectors(values.len(), grids.len()), &self.tiling);
        let (tiles, values) = (self.sorted.sets * tiling.tiles, Disjoint::new(values));
        self.threads.run(self.seconds() * vectors as f64, |workers| {
            workers.for_each(vectors * tiles, &|task| {
                let grid = &grids[task / tiling.tiles * tiling.cells..][..tiling.cells];
                let values = values.narrow(task / tiles * self.points(), self.points());
                tiling.for_each_piece(workers, self.sorted.tile(task % tiles), &|piece| {
                    let mut scratch = Scratch::new(tiling.layout.reals());
                    let buffer = &mut *scratch;
                    self.read_tile(task % tiling.tiles, grid, buffer);
                    let mut sums = [Complex::default(); BLOCK];
                    self.for_each_block(piece, values.as_ptr(), &mut |first, block| {
                        self.window.interpolate(block, buffer, &mut sums);
                        if let Some(weights) = &self.weights {
                            vectorized!(self.isa, simd => weights.apply(simd, first, false, &mut sums[..block.places.len()]));
                        }
                        for (&sum, place) in sums.iter().zip(block.places) {
                            // SAFETY: each point is in one piece alone.
                            unsafe { values.write(place.index as usize, sum) };
                        }
                    });
                });
            });
        });
    }
}
