//! Folds the caller's coordinates into a tile, a place in it, and the kernel's offsets.

use std::ops::Range;

use rustnufft_shared::float::Float;
use rustnufft_shared::fold::Fold;
use rustnufft_shared::symmetry::Slab;

use super::sort::REFLECTED;
use super::tiling::Tiling;
use crate::backend::cpu::memory::prefetch_run;
use crate::backend::cpu::simd::{Isa, vectorized};
use crate::backend::{Axes, Axis, Coordinates};
use crate::error::{Error, Result};

/// Points folded at a time.
const RUN: usize = 128;
/// Adding this to a smaller whole number leaves that number in the low bits of the sum.
const LOW_BITS: f64 = (1u64 << 52) as f64;

/// Consecutive points of one set, folded.
#[repr(C, align(64))]
pub struct Located {
    /// Each point's tile, counted over all sets.
    tiles: [f64; RUN],
    /// Where each kernel starts: the row of the tile's buffer, plus 65536 times the cell in that row.
    cells: [f64; RUN],
    pub offsets: [[f64; RUN]; 3],
    /// For the axis in hand, the first cell under each kernel.
    firsts: [f64; RUN],
    /// One for each point that is reflected into the slab, and zero for the others.
    reflected: [f64; RUN],
    pub points: Range<usize>,
}

impl Located {
    #[inline(always)]
    pub fn tile(&self, point: usize) -> usize {
        (self.tiles[point].to_bits() - LOW_BITS.to_bits()) as usize
    }

    #[inline(always)]
    pub fn row_and_cell(&self, point: usize) -> (u16, u16) {
        let bits = self.cells[point].to_bits();
        (bits as u16, (bits >> 16) as u16)
    }
}

pub struct Locator<'a> {
    pub isa: Isa,
    pub tiling: &'a Tiling,
    pub slab: Option<Slab>,
    /// The fold of each axis, on the whole grid.
    pub folds: &'a [Fold],
    pub coordinates: &'a Coordinates<'a>,
}

impl Locator<'_> {
    /// Folds `points`, and hands them to `visit` in order, a run at a time. Fails at the first point that is not
    /// finite.
    pub fn for_each_run(&self, points: Range<usize>, visit: &mut dyn FnMut(&Located)) -> Result<()> {
        let bounds = &self.coordinates.set_bounds;
        let mut located = Located {
            points: 0..points.start,
            tiles: [0.0; RUN],
            cells: [0.0; RUN],
            offsets: [[0.0; RUN]; 3],
            firsts: [0.0; RUN],
            reflected: [0.0; RUN],
        };
        let mut set = bounds.partition_point(|&bound| bound <= points.start).saturating_sub(1);
        while located.points.end < points.end {
            let first = located.points.end;
            while bounds[set + 1] <= first {
                set += 1;
            }
            located.points = first..points.end.min(bounds[set + 1]).min(first + RUN);
            vectorized!(self.isa, _ => self.fold(set, &mut located))?;
            visit(&located);
        }
        Ok(())
    }

    #[inline(always)]
    fn fold(&self, set: usize, located: &mut Located) -> Result<()> {
        let Located { points, tiles, cells, offsets, firsts, reflected } = located;
        let len = points.len().min(RUN);
        let layout = &self.tiling.layout;
        let mut all_near = true;
        for (axis, coordinates) in offsets[..layout.dimensions].iter_mut().enumerate() {
            match &self.coordinates.axes {
                Axes::Single(axes) => read(&axes[axis], points.start, &mut coordinates[..len])?,
                Axes::Double(axes) | Axes::Extended(axes) => {
                    read(&axes[axis], points.start, &mut coordinates[..len])?
                }
            }
            let near = self.folds[axis].near;
            for x in &coordinates[..len] {
                all_near &= x.abs() <= near;
            }
        }
        if !all_near {
            check_finite(points.clone(), &offsets[..layout.dimensions])?;
        }
        tiles[..len].fill(LOW_BITS + (set * self.tiling.tiles) as f64);
        cells[..len].fill(LOW_BITS);
        let mut tile_stride = self.tiling.tiles;
        for (axis, offsets) in (3 - layout.dimensions..3).zip(offsets) {
            let cuts = &self.tiling.axes[axis];
            let slab = self.slab.filter(|_| axis + layout.dimensions == 3);
            let fold = self.folds[axis + layout.dimensions - 3];
            if all_near {
                for point in 0..len {
                    (firsts[point], offsets[point]) = fold.fold_near_in_floats(offsets[point]);
                }
            } else {
                fold_anywhere(&fold, &mut firsts[..len], offsets);
            }
            if let Axes::Extended(axes) = &self.coordinates.axes {
                let given = axes[axis + layout.dimensions - 3];
                let mut lows = [0.0; RUN];
                read(&Axis { first: given.first + 1, ..given }, points.start, &mut lows[..len])?;
                offsets
                    .iter_mut()
                    .zip(&lows[..len])
                    .for_each(|(offset, &low)| *offset = fold.refine(*offset, low));
            }
            if let Some(slab) = slab {
                move_into_slab(slab, &fold, &mut firsts[..len], offsets, reflected);
                cells
                    .iter_mut()
                    .zip(&reflected[..len])
                    .for_each(|(cell, reflected)| *cell += reflected * f64::from(REFLECTED));
            } else if self.slab.is_some() {
                reflect(&fold, &mut firsts[..len], offsets, reflected);
            }
            tile_stride /= cuts.tiles;
            let locate = cuts.locator();
            let cell_stride = [layout.plane_stride, 1, 1 << 16][axis];
            for point in 0..len {
                let (tile, cell) = locate(firsts[point]);
                tiles[point] += tile * tile_stride as f64;
                cells[point] += cell * cell_stride as f64;
            }
        }
        Ok(())
    }
}

/// [`Slab::place`] in floats, so that it vectorises. `reflected` gets ones and zeros.
#[inline(always)]
fn move_into_slab(
    slab: Slab,
    fold: &Fold,
    firsts: &mut [f64],
    offsets: &mut [f64; RUN],
    reflected: &mut [f64; RUN],
) {
    let len = f64::from(fold.len);
    let planes = f64::from(slab.planes());
    let last_inside = f64::from(slab.0.non_negative() - fold.width);
    let lowest = len - f64::from(slab.0.negative);
    for (&first, reflected) in firsts.iter().zip(reflected.iter_mut()) {
        *reflected = if (first > last_inside) & (first < lowest) { 1.0 } else { 0.0 };
    }
    reflect(fold, firsts, offsets, reflected);
    firsts.iter_mut().for_each(|first| *first -= if *first >= lowest { len - planes } else { 0.0 });
}

#[inline(always)]
fn reflect(fold: &Fold, firsts: &mut [f64], offsets: &mut [f64; RUN], reflected: &[f64; RUN]) {
    let len = f64::from(fold.len);
    for ((first, offset), &reflected) in firsts.iter_mut().zip(offsets).zip(reflected) {
        let opposite = len + 1.0 - f64::from(fold.width) - *first;
        let opposite = opposite + if opposite < 0.0 { len } else { 0.0 };
        (*first, *offset) = if reflected > 0.0 { (opposite, -*offset) } else { (*first, *offset) };
    }
}

#[inline(always)]
fn read<C: Float>(axis: &Axis<C>, first: usize, coordinates: &mut [f64]) -> Result<()> {
    let data = &axis.data.host()?[axis.first + first * axis.stride..];
    // The hardware's own prefetching stops at each page, and idles while a run is folded.
    prefetch_run(data.as_ptr().wrapping_add(2 * RUN * axis.stride.min(3)), RUN * axis.stride.min(3));
    let data = &data[..(coordinates.len() - 1) * axis.stride + 1];
    match axis.stride {
        1 => read_every::<C, 1>(data, coordinates),
        2 => read_every::<C, 2>(data, coordinates),
        3 => read_every::<C, 3>(data, coordinates),
        stride => {
            coordinates.iter_mut().zip(data.iter().step_by(stride)).for_each(|(x, given)| *x = given.widen())
        }
    }
    Ok(())
}

/// A constant stride lets the loop vectorise. `data` ends with the last coordinate.
#[inline(always)]
fn read_every<C: Float, const STRIDE: usize>(data: &[C], coordinates: &mut [f64]) {
    for (x, point) in coordinates.iter_mut().zip(data.as_chunks::<STRIDE>().0) {
        *x = point[0].widen();
    }
    coordinates[coordinates.len() - 1] = data[data.len() - 1].widen();
}

#[cold]
fn check_finite(points: Range<usize>, coordinates: &[[f64; RUN]]) -> Result<()> {
    for (point, index) in points.enumerate() {
        if let Some(axis) = coordinates.iter().position(|axis| !axis[point].is_finite()) {
            return Err(Error::NonFinitePoint { index, axis });
        }
    }
    Ok(())
}

#[cold]
fn fold_anywhere(fold: &Fold, firsts: &mut [f64], coordinates: &mut [f64]) {
    for (first, x) in firsts.iter_mut().zip(coordinates) {
        let folded = fold.fold(*x);
        (*first, *x) = (f64::from(folded.cell), folded.offset);
    }
}
