//! Interpolation, of grids or of their derivatives. Every piece of every tile is a task of its own.
#![allow(unsafe_code)]

use std::f64::consts::TAU;
use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::kernel::Polynomials;

use super::block::{BLOCK, Block, UserValues};
use super::tiling::Tiling;
use super::{Form, Tiles};
use crate::backend::cpu::memory::{Disjoint, Scratch, prefetch};
use crate::backend::cpu::numbers::{Number, Slice, Target, either};
use crate::backend::cpu::simd::{Scalar, vectorized};
use crate::backend::cpu::threads::chunk;
use crate::error::Result;

/// It gets some points, and for each vector of a team that vector's number and the buffer of the points' tile.
type PieceTask<'a, T> = dyn Fn(Range<usize>, &[(usize, Scratch<T>)]) + Sync + 'a;

impl<T: Scalar> Tiles<T> {
    /// Sets each point's value to the sum of its grid under its kernel.
    pub(super) fn interpolate_slices(
        &self,
        form: &Form<T>,
        grids: (&[Complex<T>], usize),
        weights: Option<Slice<T>>,
        values: Target<T>,
    ) -> Result<()> {
        let all_values: UserValues = either!(Target, values, values => values.as_ptr().cast_const().into());
        self.for_each_loaded_piece(&form.tiling, grids, &|piece, buffers| {
            let mut sums = [Complex::default(); BLOCK];
            self.for_each_block(&form.tiling, piece, all_values, weights, &mut |first, block| {
                for (vector, buffer) in buffers {
                    let start = vector * self.points();
                    form.window.interpolate(&Block { all_values: all_values.after(start), ..*block }, buffer, &mut sums);
                    let sums = &mut sums[..block.places.len()];
                    self.conjugate_reflected(first, sums);
                    if let Some(weights) = &weights {
                        vectorized!(self.isa, simd => weights.apply(simd, first, false, sums));
                    }
                    either!(Target, values.part(start, self.points()), values => for (&sum, place) in sums.iter().zip(block.places) {
                        // SAFETY: each point is in one piece alone.
                        unsafe { values.write(place.index as usize, Number::from_complex(sum)) };
                    });
                }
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
        let (Form { tiling, window }, all_values) = (&self.whole, UserValues::from(values.as_ptr()));
        let cells_per_radian: Vec<_> =
            tiling.grid().iter().map(|&cells| T::narrow(cells as f64 / TAU)).collect();
        let (axes, vectors) = (cells_per_radian.len(), self.count_vectors(tiling, values.len(), grids.len()));
        self.for_each_loaded_piece(tiling, (grids, vectors), &|piece, buffers| {
            let (mut sums, mut cotangents) = ([[Complex::default(); BLOCK]; 3], [Complex::default(); BLOCK]);
            let mut visit = |first: usize, block: &Block<T>, slopes: &Block<T>| {
                for (vector, buffer) in buffers {
                    let (start, cotangents) = (vector * self.points(), &mut cotangents[..block.places.len()]);
                    for (cotangent, place) in cotangents.iter_mut().zip(block.places) {
                        *cotangent = values[start + place.index as usize].conj();
                        prefetch(gradients.as_ptr().wrapping_add((start + place.index as usize) * axes));
                    }
                    if let Some(weights) = &weights {
                        vectorized!(self.isa, simd => weights.apply(simd, first, false, cotangents));
                    }
                    window.differentiate(
                        &Block { all_values: all_values.after(start), ..*block },
                        slopes,
                        buffer,
                        &mut sums,
                    );
                    for (point, (cotangent, place)) in cotangents.iter().zip(block.places).enumerate() {
                        // SAFETY: each point is in one piece alone.
                        let gradient = unsafe { gradients.part((start + place.index as usize) * axes, axes) };
                        for ((slope, sums), &scale) in gradient.iter_mut().zip(&sums).zip(&cells_per_radian) {
                            *slope = (sums[point] * cotangent).re * scale;
                        }
                    }
                }
            };
            self.for_each_block(tiling, piece, all_values, weights, &mut |first, block| {
                let same = (first..first + block.places.len(), Some(polynomials));
                self.for_each_block_of(tiling, same, all_values, None, &mut |_, slopes| {
                    visit(first, block, slopes)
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
        let (sets, tiles) = (self.sorted.sets, self.sorted.sets * tiling.tiles);
        self.threads.run(self.seconds(tiling) * vectors as f64, |workers| {
            let size = self.team_size(vectors, workers);
            workers.for_each_until_interrupted(vectors.div_ceil(size) * tiles, &|task| {
                let (team, tile) = (chunk(task / tiles, size, vectors), task % tiles);
                let load = |vector: usize| {
                    let mut buffer = Scratch::new(tiling.layout.reals());
                    let grid = &grids[(vector * sets + tile / tiling.tiles) * tiling.cells..][..tiling.cells];
                    self.read_tile(tiling, tile % tiling.tiles, grid, &mut buffer);
                    (vector, buffer)
                };
                tiling.for_each_piece(workers, self.sorted.tile(tile), &|piece| match team.len() {
                    1 => visit(piece, &[load(team.start)]),
                    _ => visit(piece, &team.clone().map(load).collect::<Vec<_>>()),
                });
            })
        })
    }
}
