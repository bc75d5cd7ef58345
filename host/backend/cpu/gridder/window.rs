//! The innermost loops of spreading and interpolation: a block of points against a tile's buffer, compiled for each
//! kernel width. Plain counted loops unroll completely, and compile faster than chains of iterators.
// Plain counted loops unroll completely, and compile faster than chains of iterators.
#![allow(clippy::needless_range_loop)]

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat};
use num_complex::Complex;
use rustnufft_shared::kernel::MAX_WIDTH;
use rustnufft_shared::symmetry::packed_width;

use super::block::{BLOCK, Block, LEAD, Row, UserValues, is_by_point};
use super::sort::Place;
use super::tiling::{Layout, columns_under};
use crate::backend::cpu::simd::{Isa, Scalar, Vector, cells_per_vector, load, splat, store};

pub type Values<T> = [Complex<T>; BLOCK];

pub trait Window<T>: Send + Sync {
    /// Adds the block's values, times their kernels, to the tile. For a packed tile, both parts of a value hold the
    /// same real number.
    fn spread(&self, block: &Block<T>, values: &Values<T>, tile: &mut [T]);

    /// Sets each of the block's values to the sum of the tile under its kernel. For a packed tile, the sum is the real
    /// part.
    fn interpolate(&self, block: &Block<T>, tile: &[T], values: &mut Values<T>);

    /// For each axis, the sums under the kernel's derivative on that axis and the kernel on the others. The grid is
    /// unpacked, and has two or three axes.
    fn differentiate(&self, block: &Block<T>, derivatives: &Block<T>, tile: &[T], sums: &mut [Values<T>; 3]);
}

pub fn select<T: Scalar>(isa: Isa, layout: Layout) -> Box<dyn Window<T>> {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(simd) => with_fixed_width(simd, layout),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(simd) => with_fixed_width(simd, layout),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon(simd) => with_fixed_width(simd, layout),
        Isa::Portable(simd) => loops::<_, _, ANY_WIDTH>(simd, layout),
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn with_fixed_width<T: Scalar, S: Simd>(simd: S, layout: Layout) -> Box<dyn Window<T>> {
    macro_rules! try_widths {
        ($($width:literal)*) => {$(
            if const { T::IS_DOUBLE || $width <= rustnufft_shared::kernel::MAX_SINGLE_WIDTH } {
                if layout.width == $width {
                    return loops::<T, S, $width>(simd, layout);
                }
            }
        )*};
    }
    try_widths!(2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    loops::<T, S, ANY_WIDTH>(simd, layout)
}

fn loops<T: Scalar, S: Simd, const W: usize>(simd: S, layout: Layout) -> Box<dyn Window<T>> {
    match layout.packed {
        true => Box::new(Loops::<S, W, true> { simd, layout }),
        false => Box::new(Loops::<S, W, false> { simd, layout }),
    }
}

/// Stands in for a constant width, to say that the width is taken from the layout at run time.
const ANY_WIDTH: usize = 0;

#[derive(Clone, Copy)]
struct Loops<S, const W: usize, const PACKED: bool> {
    simd: S,
    layout: Layout,
}

impl<T: Scalar, S: Simd, const W: usize, const PACKED: bool> Window<T> for Loops<S, W, PACKED> {
    fn spread(&self, block: &Block<T>, values: &Values<T>, tile: &mut [T]) {
        self.simd.vectorize(
            #[inline(always)]
            || {
                // These copies stay in registers, since the compiler can see that stores to the tile do not change
                // them.
                let loops = *self;
                let block = &{ *block };
                match loops.layout.dimensions {
                    1 => loops.spread_line(block, values, bytemuck::cast_slice_mut(tile)),
                    2 => loops.spread_plane(block, values, tile),
                    _ => loops.spread_volume(block, values, tile),
                }
            },
        );
    }

    fn interpolate(&self, block: &Block<T>, tile: &[T], values: &mut Values<T>) {
        self.simd.vectorize(
            #[inline(always)]
            || {
                let loops = *self;
                let block = &{ *block };
                if loops.layout.dimensions == 1 {
                    return loops.interpolate_line(block, bytemuck::cast_slice(tile), values);
                }
                let mut sums = [splat(loops.simd, T::ZERO); BLOCK];
                match loops.layout.dimensions {
                    2 => loops.interpolate_plane(block, tile, &mut sums),
                    _ => loops.interpolate_volume(block, tile, &mut sums),
                }
                for point in 0..block.places.len().min(BLOCK) {
                    values[point] = loops.total(sums[point]);
                }
            },
        );
    }

    fn differentiate(&self, block: &Block<T>, derivatives: &Block<T>, tile: &[T], sums: &mut [Values<T>; 3]) {
        if self.layout.dimensions == 2 {
            self.interpolate(&Block { across_rows: derivatives.across_rows, ..*block }, tile, &mut sums[0]);
            self.interpolate(&Block { across_rows: block.across_rows, ..*derivatives }, tile, &mut sums[1]);
        } else if const { !PACKED } {
            self.simd.vectorize(
                #[inline(always)]
                || (*self).differentiate_volume([&{ *block }, &{ *derivatives }], tile, sums),
            );
        }
    }
}

/// Loops over a block's points, and meanwhile fetches the values of the next block's.
macro_rules! for_each_point {
    ($block:ident, |$point:ident, $place:ident| $body:block) => {
        let len = $block.places.len().min(BLOCK);
        let places = &$block.places[..len];
        let upcoming = &$block.upcoming[..len];
        let all_values = $block.all_values;
        for $point in 0..len {
            all_values.prefetch(&upcoming[$point]);
            let $place = places[$point];
            $body
        }
    };
}

impl<S: Simd, const W: usize, const PACKED: bool> Loops<S, W, PACKED> {
    #[inline(always)]
    fn width(self) -> usize {
        if W == ANY_WIDTH { self.layout.width.min(MAX_WIDTH) } else { W }
    }

    /// The stored cells under a point along the slowest axis.
    #[inline(always)]
    fn depth(self, width: usize) -> usize {
        if PACKED { packed_width(width) } else { width }
    }

    /// The weights of the two parts of a cell along the slowest axis.
    #[inline(always)]
    fn parts<T: Scalar>(self, block: &Block<T>, slowest: &[Row<T>], cell: usize, point: usize) -> Complex<T> {
        if PACKED {
            block.packed[cell][point]
        } else {
            Complex::new(slowest[cell][point], slowest[cell][point])
        }
    }

    /// The weights of [`parts`](Self::parts), repeated for each cell of a SIMD vector.
    #[inline(always)]
    fn slowest<T: Scalar>(
        self,
        block: &Block<T>,
        slowest: &[Row<T>],
        cell: usize,
        point: usize,
    ) -> Vector<T, S> {
        if PACKED { self.repeated(block.packed[cell][point]) } else { splat(self.simd, slowest[cell][point]) }
    }

    #[inline(always)]
    fn spread_line<T: Scalar>(self, block: &Block<T>, values: &Values<T>, tile: &mut [Complex<T>]) {
        let weights = &block.along_row[LEAD..];
        let depth = self.depth(self.width());
        for_each_point!(block, |point, place| {
            let cells = &mut tile[usize::from(place.cell)..][..depth];
            let value = values[point];
            for cell in 0..depth {
                cells[cell] += by_parts(value, self.parts(block, weights, cell, point));
            }
        });
    }

    #[inline(always)]
    fn interpolate_line<T: Scalar>(self, block: &Block<T>, tile: &[Complex<T>], values: &mut Values<T>) {
        let weights = &block.along_row[LEAD..];
        let depth = self.depth(self.width());
        for_each_point!(block, |point, place| {
            let cells = &tile[usize::from(place.cell)..][..depth];
            let mut sum = by_parts(cells[0], self.parts(block, weights, 0, point));
            for cell in 1..depth {
                sum += by_parts(cells[cell], self.parts(block, weights, cell, point));
            }
            values[point] = self.value(sum);
        });
    }

    #[inline(always)]
    fn value<T: Scalar>(self, sum: Complex<T>) -> Complex<T> {
        if PACKED { Complex::new(sum.re + sum.im, T::ZERO) } else { sum }
    }

    /// Spreading in 2D. Every point takes the most columns that any can, since a mispredicted branch would cost more.
    #[inline(always)]
    fn spread_plane<T: Scalar>(self, block: &Block<T>, values: &Values<T>, tile: &mut [T]) {
        for_each_point!(block, |point, place| {
            let across = self.across_plane(block, point);
            let value = self.repeated(values[point]);
            for (column, lead) in self.widest_span::<T>(place) {
                let along = self.along_row(block, point, lead) * value;
                self.add_to_rows(
                    &across[..self.depth(self.width())],
                    along,
                    &mut tile[self.start::<T>(place, column)..],
                );
            }
        });
    }

    #[inline(always)]
    fn interpolate_plane<T: Scalar>(self, block: &Block<T>, tile: &[T], sums: &mut [Vector<T, S>; BLOCK]) {
        for_each_point!(block, |point, place| {
            let across = self.across_plane(block, point);
            let mut sum = splat(self.simd, T::ZERO);
            for (column, lead) in self.widest_span::<T>(place) {
                let rows = self.sum_of_rows(
                    &across[..self.depth(self.width())],
                    &tile[self.start::<T>(place, column)..],
                );
                sum = rows.mul_add(self.along_row(block, point, lead), sum);
            }
            sums[point] = sum;
        });
    }

    /// Spreading in 3D, a column at a time, because one column of a tile fits the first-level cache.
    #[inline(always)]
    fn spread_volume<T: Scalar>(self, block: &Block<T>, values: &Values<T>, tile: &mut [T]) {
        let plane_stride = self.layout.plane_stride * Vector::<T, S>::LEN;
        let across_planes = block.across_planes;
        let mut sweep = self.sweep(block);
        while let Some((column, points)) = sweep.next_column() {
            for point in points.start..points.end.min(BLOCK) {
                let place = sweep.visit(point);
                let across = self.across_rows(block, point);
                let along = self.along_row(block, point, self.lead::<T>(place, column))
                    * self.repeated(values[point]);
                let mut start = self.start::<T>(place, column);
                for plane in 0..self.depth(self.layout.width.min(MAX_WIDTH)) {
                    let along = along * self.slowest(block, across_planes, plane, point);
                    self.add_to_rows(&across[..self.width()], along, &mut tile[start..]);
                    start += plane_stride;
                }
            }
        }
    }

    #[inline(always)]
    fn interpolate_volume<T: Scalar>(self, block: &Block<T>, tile: &[T], sums: &mut [Vector<T, S>; BLOCK]) {
        let lanes = Vector::<T, S>::LEN;
        let zero = splat(self.simd, T::ZERO);
        let mut sweep = self.sweep(block);
        while let Some((column, points)) = sweep.next_column() {
            for point in points.start..points.end.min(BLOCK) {
                let place = sweep.visit(point);
                // Summing over the planes first gives each row an independent chain of multiply-adds.
                let mut rows = [zero; MAX_WIDTH];
                let mut start = self.start::<T>(place, column);
                for plane in 0..self.depth(self.layout.width.min(MAX_WIDTH)) {
                    let cells = &tile[start..][..self.width() * lanes];
                    let weight = self.slowest(block, block.across_planes, plane, point);
                    for row in 0..self.width() {
                        rows[row] = weight.mul_add(load(self.simd, &cells[row * lanes..]), rows[row]);
                    }
                    start += self.layout.plane_stride * lanes;
                }
                let across = self.across_rows(block, point);
                let mut halves = [zero; 2];
                for row in 0..self.width() {
                    halves[row % 2] = across[row].mul_add(rows[row], halves[row % 2]);
                }
                let along = self.along_row(block, point, self.lead::<T>(place, column));
                sums[point] = (halves[0] + halves[1]).mul_add(along, sums[point]);
            }
        }
    }

    #[inline(always)]
    fn differentiate_volume<T: Scalar>(
        self,
        blocks: [&Block<T>; 2],
        tile: &[T],
        totals: &mut [Values<T>; 3],
    ) {
        let zero = splat(self.simd, T::ZERO);
        let [block, derivatives] = blocks;
        let mut sweep = self.sweep(block);
        let mut sums = [[zero; 3]; BLOCK];
        while let Some((column, points)) = sweep.next_column() {
            for point in points.start..points.end.min(BLOCK) {
                let place = sweep.visit(point);
                let mut own = [zero; 3];
                let cells = &tile[self.start::<T>(place, column)..];
                let lead = self.lead::<T>(place, column);
                // A loop would stay rolled, and keep the sums in memory.
                self.add_derivatives_of_rows(0, (blocks, point), cells, &mut own);
                self.add_derivatives_of_rows(1, (blocks, point), cells, &mut own);
                self.add_derivatives_of_rows(2, (blocks, point), cells, &mut own);
                let along = self.along_row(block, point, lead);
                let sums = &mut sums[point];
                sums[0] = own[0].mul_add(along, sums[0]);
                sums[1] = own[1].mul_add(along, sums[1]);
                sums[2] = own[2].mul_add(self.along_row(derivatives, point, lead), sums[2]);
            }
        }
        for point in 0..block.places.len().min(BLOCK) {
            for axis in 0..3 {
                totals[axis][point] = self.total(sums[point][axis]);
            }
        }
    }

    /// For one of the equal runs of a point's rows, adds to three sums: with the derivative across planes, with the
    /// derivative across rows, and with neither.
    #[inline(always)]
    fn add_derivatives_of_rows<T: Scalar>(
        self,
        run: usize,
        ([block, derivatives], point): ([&Block<T>; 2], usize),
        cells: &[T],
        sums: &mut [Vector<T, S>; 3],
    ) {
        /// Two sums for each row must fit sixteen registers.
        const MOST_ROWS: usize = 6;
        let lanes = Vector::<T, S>::LEN;
        let zero = splat(self.simd, T::ZERO);
        let width = self.width();
        let longest = width.div_ceil(width.div_ceil(MOST_ROWS));
        let first = run * longest;
        let len = width.saturating_sub(run * longest).min(longest).min(MOST_ROWS);
        if len == 0 {
            return;
        }
        let mut plain = [zero; MOST_ROWS];
        let mut differentiated = [zero; MOST_ROWS];
        let mut start = first * lanes;
        for plane in 0..self.layout.width.min(MAX_WIDTH) {
            let weight = block.across_planes[plane][point];
            let derivative = derivatives.across_planes[plane][point];
            let cells = &cells[start..][..len * lanes];
            for row in 0..len {
                let cell = load(self.simd, &cells[row * lanes..]);
                plain[row] = cell.mul_add(splat(self.simd, weight), plain[row]);
                differentiated[row] = cell.mul_add(splat(self.simd, derivative), differentiated[row]);
            }
            start += self.layout.plane_stride * lanes;
        }
        for row in 0..len {
            let weight = splat(self.simd, block.across_rows[first + row][point]);
            sums[0] = differentiated[row].mul_add(weight, sums[0]);
            sums[1] =
                plain[row].mul_add(splat(self.simd, derivatives.across_rows[first + row][point]), sums[1]);
            sums[2] = plain[row].mul_add(weight, sums[2]);
        }
    }

    #[inline(always)]
    fn sweep<'a, T: Scalar>(self, block: &Block<'a, T>) -> Sweep<'a> {
        let places = block.places;
        let cells = cells_per_vector::<T, S>(self.simd);
        let upcoming = &block.upcoming[..places.len()];
        let all_values = block.all_values;
        Sweep { places, upcoming, all_values, cells, width: self.width(), column: 0, points: 0..0 }
    }

    /// Each column that a kernel may reach, with its [`lead`](Self::lead) in a form that needs no
    /// bounds check.
    #[inline(always)]
    fn widest_span<T: Scalar>(self, place: Place) -> impl Iterator<Item = (usize, usize)> {
        let cell = usize::from(place.cell);
        let cells = cells_per_vector::<T, S>(self.simd);
        (0..columns_under(self.width(), cells))
            .map(move |step| (cell / cells + step, LEAD + step * cells - cell % cells))
    }

    /// The row of a block's padded weights that belongs to the first cell of `column`.
    #[inline(always)]
    fn lead<T: Scalar>(self, place: Place, column: usize) -> usize {
        LEAD + column * cells_per_vector::<T, S>(self.simd) - usize::from(place.cell)
    }

    /// The index in the buffer of a point's first row in `column`.
    #[inline(always)]
    fn start<T: Scalar>(self, place: Place, column: usize) -> usize {
        (column * self.layout.column_stride + usize::from(place.row)) * Vector::<T, S>::LEN
    }

    #[inline(always)]
    fn across_rows<T: Scalar>(self, block: &Block<T>, point: usize) -> [Vector<T, S>; MAX_WIDTH] {
        let mut weights = [splat(self.simd, T::ZERO); MAX_WIDTH];
        for row in 0..self.width() {
            weights[row] = splat(self.simd, block.across_rows[row][point]);
        }
        weights
    }

    /// A point's weights across the rows of a 2D tile, where the rows are the slowest axis.
    #[inline(always)]
    fn across_plane<T: Scalar>(self, block: &Block<T>, point: usize) -> [Vector<T, S>; MAX_WIDTH] {
        let mut weights = [splat(self.simd, T::ZERO); MAX_WIDTH];
        for row in 0..self.depth(self.width()) {
            weights[row] = self.slowest(block, block.across_rows, row, point);
        }
        weights
    }

    /// A point's weights for the cells of one column, each twice: for the real and the imaginary part.
    #[inline(always)]
    fn along_row<T: Scalar>(self, block: &Block<T>, point: usize, lead: usize) -> Vector<T, S> {
        if is_by_point(cells_per_vector::<T, S>(self.simd), self.width()) {
            let weights = &block.by_point[2 * LEAD * point + lead..][..LEAD];
            return Vector::<T, S>::from_fn(
                self.simd,
                #[inline(always)]
                |lane| weights[lane / 2],
            );
        }
        let weights = &block.along_row[lead..][..cells_per_vector::<T, S>(self.simd)];
        Vector::<T, S>::from_fn(
            self.simd,
            #[inline(always)]
            |lane| weights[lane / 2][point],
        )
    }

    #[inline(always)]
    fn repeated<T: Scalar>(self, value: Complex<T>) -> Vector<T, S> {
        Vector::<T, S>::from_fn(
            self.simd,
            #[inline(always)]
            |lane| if lane % 2 == 0 { value.re } else { value.im },
        )
    }

    /// The sum of the complex numbers in a vector.
    #[inline(always)]
    fn total<T: Scalar>(self, mut sum: Vector<T, S>) -> Complex<T> {
        if const { Vector::<T, S>::LEN > 8 } {
            sum += sum.slide::<8>(sum);
        }
        if const { Vector::<T, S>::LEN > 4 } {
            sum += sum.slide::<4>(sum);
        }
        if const { Vector::<T, S>::LEN > 2 } {
            sum += sum.slide::<2>(sum);
        }
        self.value(Complex::new(sum[0], sum[1]))
    }

    #[inline(always)]
    fn add_to_rows<T: Scalar>(self, weights: &[Vector<T, S>], along: Vector<T, S>, rows: &mut [T]) {
        let lanes = Vector::<T, S>::LEN;
        let rows = &mut rows[..weights.len() * lanes];
        for row in 0..weights.len() {
            let cells = &mut rows[row * lanes..];
            store::<T, S>(weights[row].mul_add(along, load(self.simd, cells)), cells);
        }
    }

    #[inline(always)]
    fn sum_of_rows<T: Scalar>(self, weights: &[Vector<T, S>], rows: &[T]) -> Vector<T, S> {
        let lanes = Vector::<T, S>::LEN;
        let rows = &rows[..weights.len() * lanes];
        let mut sum = weights[0] * load(self.simd, rows);
        for row in 1..weights.len() {
            sum = weights[row].mul_add(load(self.simd, &rows[row * lanes..]), sum);
        }
        sum
    }
}

#[inline(always)]
fn by_parts<T: Scalar>(number: Complex<T>, weights: Complex<T>) -> Complex<T> {
    Complex::new(number.re * weights.re, number.im * weights.im)
}

/// Walks the columns under a block whose points are in order along the last axis.
struct Sweep<'a> {
    places: &'a [Place],
    upcoming: &'a [Place],
    all_values: UserValues,
    cells: usize,
    width: usize,
    column: usize,
    points: Range<usize>,
}

impl Sweep<'_> {
    /// The next column, and the points whose kernels reach it.
    #[inline(always)]
    fn next_column(&mut self) -> Option<(usize, Range<usize>)> {
        let places = self.places;
        let Range { mut start, mut end } = self.points.clone();
        while usize::from(places.get(start)?.cell) + self.width <= self.column * self.cells {
            start += 1;
        }
        let column = self.column.max(usize::from(places[start].cell) / self.cells);
        while end < places.len() && usize::from(places[end].cell) < (column + 1) * self.cells {
            end += 1;
        }
        (self.column, self.points) = (column + 1, start..end);
        Some((column, start..end))
    }

    #[inline(always)]
    fn visit(&self, point: usize) -> Place {
        self.all_values.prefetch(&self.upcoming[point]);
        self.places[point]
    }
}
