//! Interpolation: every piece of every tile is a task of its own.
#![allow(unsafe_code)]

use num_complex::Complex;

use super::block::BLOCK;
use super::{Form, Tiles};
use crate::backend::cpu::memory::Scratch;
use crate::backend::cpu::numbers::{Number, Slice, Target, either};
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::error::Result;

impl<T: Scalar> Tiles<T> {
    /// Sets each point's value to the sum of its grid under its kernel.
    pub(super) fn interpolate_slices(
        &self,
        form: &Form<T>,
        (grids, vectors): (&[Complex<T>], usize),
        weights: Option<Slice<T>>,
        values: Target<T>,
    ) -> Result<()> {
        let (tiling, tiles) = (&form.tiling, self.sorted.sets * form.tiling.tiles);
        self.threads.run(self.seconds(tiling) * vectors as f64, |workers| {
            workers.for_each_until_interrupted(vectors * tiles, &|task| {
                let grid = &grids[task / tiling.tiles * tiling.cells..][..tiling.cells];
                let values = values.part(task / tiles * self.points(), self.points());
                tiling.for_each_piece(workers, self.sorted.tile(task % tiles), &|piece| {
                    let mut scratch = Scratch::new(tiling.layout.reals());
                    let buffer = &mut *scratch;
                    self.read_tile(tiling, task % tiling.tiles, grid, buffer);
                    let all_values = either!(Target, values, values => values.as_ptr().cast_const().into());
                    let mut sums = [Complex::default(); BLOCK];
                    self.for_each_block(tiling, piece, all_values, weights, &mut |first, block| {
                        form.window.interpolate(block, buffer, &mut sums);
                        let sums = &mut sums[..block.places.len()];
                        self.conjugate_reflected(first, sums);
                        if let Some(weights) = &weights {
                            vectorized!(self.isa, simd => weights.apply(simd, first, false, sums));
                        }
                        either!(Target, values, values => for (&sum, place) in sums.iter().zip(block.places) {
                            // SAFETY: each point is in one piece alone.
                            unsafe { values.write(place.index as usize, Number::from_complex(sum)) };
                        });
                    });
                });
            })
        })
    }
}
