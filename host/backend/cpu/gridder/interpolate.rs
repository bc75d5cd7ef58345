//! Interpolation: every piece of every tile is a task of its own.
#![allow(unsafe_code)]

use num_complex::Complex;

use super::Tiles;
use super::block::BLOCK;
use crate::backend::cpu::memory::{Disjoint, Scratch};
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::backend::cpu::weights::Slice;
use crate::error::Result;

impl<T: Scalar> Tiles<T> {
    /// Sets each point's value to the sum of its grid under its kernel.
    pub fn interpolate_slices(
        &self,
        grids: &[Complex<T>],
        weights: Option<Slice<T>>,
        values: &mut [Complex<T>],
    ) -> Result<()> {
        let (vectors, tiling) = (self.count_vectors(values.len(), grids.len()), &self.tiling);
        let (tiles, values) = (self.sorted.sets * tiling.tiles, Disjoint::new(values));
        self.threads.run(self.seconds() * vectors as f64, |workers| {
            workers.for_each_until_interrupted(vectors * tiles, &|task| {
                let grid = &grids[task / tiling.tiles * tiling.cells..][..tiling.cells];
                let values = values.narrow(task / tiles * self.points(), self.points());
                tiling.for_each_piece(workers, self.sorted.tile(task % tiles), &|piece| {
                    let mut scratch = Scratch::new(tiling.layout.reals());
                    let buffer = &mut *scratch;
                    self.read_tile(task % tiling.tiles, grid, buffer);
                    let mut sums = [Complex::default(); BLOCK];
                    self.for_each_block(piece, values.as_ptr(), weights, &mut |first, block| {
                        self.window.interpolate(block, buffer, &mut sums);
                        if let Some(weights) = &weights {
                            vectorized!(self.isa, simd => weights.apply(simd, first, false, &mut sums[..block.places.len()]));
                        }
                        for (&sum, place) in sums.iter().zip(block.places) {
                            // SAFETY: each point is in one piece alone.
                            unsafe { values.write(place.index as usize, sum) };
                        }
                    });
                });
            })
        })
    }
}
