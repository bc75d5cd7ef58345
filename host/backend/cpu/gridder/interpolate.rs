//! Interpolation of the grids, or of their derivatives, at the points. A task copies one tile of a grid into a buffer,
//! and sums the buffer under the kernels of one piece of that tile's points.
#![allow(unsafe_code)]

use std::f64::consts::TAU;
use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::kernel::Polynomials;

use super::block::{BLOCK, Block};
use super::tiling::Tiling;
use super::{Form, Tiles};
use crate::backend::cpu::memory::{Disjoint, Scratch, prefetch};
use crate::backend::cpu::numbers::{Number, Slice, Target, either};
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::error::Result;

/// The work on one piece. It gets a vector's number, a range of sorted points, and the buffer of their tile.
type PieceTask<'a, T> = dyn Fn(usize, Range<usize>, &[T]) + Sync + 'a;

impl<T: Scalar> Tiles<T> {
    /// Sets each point's value to the sum of its grid under its kernel.
    pub(super) fn interpolate_slices(
        &self,
        form: &Form<T>,
        grids: (&[Complex<T>], usize),
        weights: Option<Slice<T>>,
        values: Target<T>,
    ) -> Result<()> {
        self.for_each_loaded_piece(&form.tiling, grids, &|vector, piece, buffer| {
            let values = values.part(vector * self.points(), self.points());
            let all_values = either!(Target, values, values => values.as_ptr().cast_const().into());
            let mut sums = [Complex::default(); BLOCK];
            self.for_each_block(&form.tiling, piece, all_values, weights, &mut |first, block| {
                form.window.interpolate(block, buffer, &mut sums);
                let sums = &mut sums[..block.places.len()];
                self.conjugate_reflected(first, sums);
                if let Some(weights) = &weights {
                    vectorized!(self.isa, simd => weights.apply(simd, first, false, sums));
                }
                either!(Target, values, values => for (&sum, place) in sums.iter().zip(block.places) {
                    // SAFETY: each point is in one piece alone, so no other task writes its value.
                    unsafe { values.write(place.index as usize, Number::from_complex(sum)) };
                });
            });
        })
    }

    /// See [`Gridder::differentiate`](crate::backend::Gridder::differentiate).
    pub(super) fn differentiate_slices(
        &self,
        (grids, polynomials): (&[Complex<T>], &Polynomials<T>),
        weights: Option<Slice<T>>,
        values: &[Complex<T>],
        gradients: Disjoint<T>,
    ) -> Result<()> {
        let Form { tiling, window } = &self.whole;
        let points = self.points();
        let cells_per_radian: Vec<_> =
            tiling.grid().iter().map(|&cells| T::narrow(cells as f64 / TAU)).collect();
        let axes = cells_per_radian.len();
        let vectors = self.count_vectors(tiling, values.len(), grids.len());
        self.for_each_loaded_piece(tiling, (grids, vectors), &|vector, piece, buffer| {
            let values = &values[vector * points..];
            let gradients = gradients.narrow(vector * points * axes, points * axes);
            let mut sums = [[Complex::default(); BLOCK]; 3];
            let mut cotangents = [Complex::default(); BLOCK];
            let mut visit = |first: usize, block: &Block<T>, derivatives: &Block<T>| {
                let cotangents = &mut cotangents[..block.places.len()];
                for (cotangent, place) in cotangents.iter_mut().zip(block.places) {
                    *cotangent = values[place.index as usize].conj();
                    prefetch(gradients.as_ptr().wrapping_add(place.index as usize * axes));
                }
                if let Some(weights) = &weights {
                    vectorized!(self.isa, simd => weights.apply(simd, first, false, cotangents));
                }
                window.differentiate(block, derivatives, buffer, &mut sums);
                for (point, (cotangent, place)) in cotangents.iter().zip(block.places).enumerate() {
                    // SAFETY: each point is in one piece alone, so no other task writes its gradient.
                    let gradient = unsafe { gradients.part(place.index as usize * axes, axes) };
                    for ((derivative, sums), &scale) in gradient.iter_mut().zip(&sums).zip(&cells_per_radian)
                    {
                        *derivative = (sums[point] * cotangent).re * scale;
                    }
                }
            };
            self.for_each_block(tiling, piece, values.as_ptr().into(), weights, &mut |first, block| {
                let same = (first..first + block.places.len(), Some(polynomials));
                self.for_each_block_of(tiling, same, block.all_values, None, &mut |_, derivatives| {
                    visit(first, block, derivatives)
                });
            });
        })
    }

    fn for_each_loaded_piece(
        &self,
        tiling: &Tiling,
        (grids, vectors): (&[Complex<T>], usize),
        visit: &PieceTask<T>,
    ) -> Result<()> {
        let tiles = self.sorted.sets * tiling.tiles;
        self.threads.run(self.seconds(tiling) * vectors as f64, |workers| {
            workers.for_each_until_interrupted(vectors * tiles, &|task| {
                let grid = &grids[task / tiling.tiles * tiling.cells..][..tiling.cells];
                tiling.for_each_piece(workers, self.sorted.tile(task % tiles), &|piece| {
                    let mut buffer = Scratch::new(tiling.layout.reals());
                    self.read_tile(tiling, task % tiling.tiles, grid, &mut buffer);
                    visit(task / tiles, piece, &buffer);
                });
            })
        })
    }
}
