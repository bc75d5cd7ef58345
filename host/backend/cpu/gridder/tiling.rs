//! How the grid is cut into tiles, and how a tile's buffer is laid out.

use std::ops::Range;

use crate::backend::cpu::threads::{Workers, halves};
use crate::spec::Precision;

/// One axis, cut into one tile or an even number of nearly equal ones. A tile's halo then reaches
/// only the next tile, so tiles of the same parity never overlap.
#[derive(Clone, Copy, Debug)]
pub struct Cuts {
    pub len: usize,
    pub tiles: usize,
    /// Cells past a tile's end that its buffer holds.
    pub halo: usize,
    /// Tiles start at multiples of `1 << grain` cells.
    grain: u32,
    /// The first `long_tiles` tiles have `short + 1` grains, and the others `short`.
    short: usize,
    long_tiles: usize,
}

impl Cuts {
    /// Tiles start at multiples of `grain`, and their halos are multiples of `vector`.
    fn new(len: usize, wanted: usize, width: usize, [grain, vector]: [usize; 2]) -> Self {
        let grains = len / grain;
        let most_pairs = grains / (width - 1).div_ceil(grain).max(1) / 2;
        let pairs = if 2 * len <= 3 * wanted { 0 } else { ((len + wanted) / (2 * wanted)).min(most_pairs) };
        let tiles = (2 * pairs).max(1);
        let halo = (width - 1).next_multiple_of(if tiles == 1 { 1 } else { vector });
        Self { len, tiles, halo, grain: grain.ilog2(), short: grains / tiles, long_tiles: grains % tiles }
    }

    /// The same tiles on a packed axis, where each stored cell holds two.
    fn packed(self, vector: usize) -> Self {
        let halo = self.halo.div_ceil(2).next_multiple_of(if self.tiles == 1 { 1 } else { vector });
        Self { len: self.len / 2, halo, grain: self.grain - 1, ..self }
    }

    #[inline(always)]
    fn start(&self, tile: usize) -> usize {
        (tile * self.short + tile.min(self.long_tiles)) << self.grain
    }

    /// The cells where the kernels of a tile's points may start.
    pub fn cells(&self, tile: usize) -> Range<usize> {
        self.start(tile)..if tile + 1 == self.tiles { self.len } else { self.start(tile + 1) }
    }

    fn longest(&self) -> usize {
        self.cells(0).len().max(self.cells(self.tiles - 1).len())
    }

    /// Maps a cell to its tile and its place in it, in floats, so that a loop over it vectorises.
    #[inline(always)]
    pub fn locator(&self) -> impl Fn(f64) -> (f64, f64) + use<> {
        let grain = f64::from(1 << self.grain);
        let short = self.short as f64 * grain;
        let extra = self.long_tiles as f64 * grain;
        let long = short + grain;
        let last = (self.tiles - 1) as f64;
        let per_short = 1.0 / short.max(1.0);
        let per_long = 1.0 / long;
        let (least, most) = (|a: f64, b| if a < b { a } else { b }, |a: f64, b| if a > b { a } else { b });
        #[inline(always)]
        move |cell| {
            // Adding a half keeps the quotients clear of the integers, where their rounding would matter.
            let tile = least(most((cell + 0.5) * per_long, (cell + 0.5 - extra) * per_short).floor(), last);
            (tile, cell - least(tile * long, tile * short + extra))
        }
    }
}

/// The layout of a tile's buffer. Strides count SIMD vectors.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub dimensions: usize,
    pub width: usize,
    pub cells_per_vector: usize,
    pub plane_stride: usize,
    pub column_stride: usize,
    pub columns: usize,
    /// Whether the values are real, and the grid [packed](rustnufft_shared::symmetry).
    pub packed: bool,
}

impl Layout {
    fn new(axes: &[Cuts; 3], dimensions: usize, width: usize, cells_per_vector: usize, packed: bool) -> Self {
        let [planes, rows] = [0, 1].map(|axis| axes[axis].longest() + axes[axis].halo);
        Self {
            dimensions,
            width,
            cells_per_vector,
            plane_stride: rows,
            // An odd stride sends the columns of one row to different cache sets.
            column_stride: (planes * rows) | 1,
            columns: axes[2].longest().div_ceil(cells_per_vector) + columns_under(width, cells_per_vector)
                - 1,
            packed,
        }
    }

    pub fn reals(&self) -> usize {
        self.columns * self.column_stride * 2 * self.cells_per_vector
    }
}

/// The most columns that a kernel can lie across.
#[inline(always)]
pub const fn columns_under(width: usize, cells_per_vector: usize) -> usize {
    (width + cells_per_vector - 1).div_ceil(cells_per_vector)
}

#[derive(Clone, Debug)]
pub struct Tiling {
    /// Planes, rows and cells in a row. A grid of fewer axes has leading ones of length 1.
    pub axes: [Cuts; 3],
    pub layout: Layout,
    pub cells: usize,
    pub tiles: usize,
    /// A tile with more points than this is halved until its pieces have no more.
    pub piece: usize,
}

impl Tiling {
    pub fn new(grid: &[usize], width: usize, cells_per_vector: usize, precision: Precision) -> Self {
        let dimensions = grid.len();
        let (wanted, piece) = match (dimensions, precision) {
            (1, Precision::Single) => ([1, 1, 4096], 16384),
            (1, Precision::Double) => ([1, 1, 2048], 16384),
            (2, Precision::Single) => ([1, 32, 64], 8192),
            (2, Precision::Double) => ([1, 32, 32], 8192),
            (_, Precision::Single) => ([16, 16, 32], 8192),
            (_, Precision::Double) => ([16, 16, 16], 8192),
        };
        let mut shape = [1; 3];
        shape[3 - dimensions..].copy_from_slice(grid);
        let axes: [Cuts; 3] = std::array::from_fn(|axis| {
            let width = if axis + dimensions < 3 { 1 } else { width };
            let vector = if axis == 2 { cells_per_vector } else { 1 };
            // The slowest axis has twice the grain, so that the same tiles serve a packed grid.
            let grain = if axis + dimensions == 3 { 2 * vector } else { vector };
            Cuts::new(shape[axis], wanted[axis], width, [grain, vector])
        });
        let layout = Layout::new(&axes, dimensions, width, cells_per_vector, false);
        let tiles = axes.iter().map(|cuts| cuts.tiles).product();
        Self { axes, layout, cells: grid.iter().product(), tiles, piece }
    }

    pub fn packed(&self) -> Self {
        let Layout { dimensions, width, cells_per_vector, .. } = self.layout;
        let mut axes = self.axes;
        axes[3 - dimensions] =
            axes[3 - dimensions].packed(if dimensions == 1 { cells_per_vector } else { 1 });
        let layout = Layout::new(&axes, dimensions, width, cells_per_vector, true);
        Self { axes, layout, cells: self.cells / 2, ..*self }
    }

    pub fn grid(&self) -> Vec<usize> {
        self.axes[3 - self.layout.dimensions..].iter().map(|cuts| cuts.len).collect()
    }

    pub fn position(&self, tile: usize) -> [usize; 3] {
        let [_, rows, columns] = self.axes.map(|cuts| cuts.tiles);
        [tile / columns / rows, tile / columns % rows, tile % columns]
    }

    pub fn tile_at(&self, [plane, row, column]: [usize; 3]) -> usize {
        (plane * self.axes[1].tiles + row) * self.axes[2].tiles + column
    }

    /// Calls `task` on each piece of a tile's points.
    pub fn for_each_piece(
        &self,
        workers: Workers,
        points: Range<usize>,
        task: &(dyn Fn(Range<usize>) + Sync),
    ) {
        if points.len() > self.piece {
            let [low, high] = halves(points);
            workers.join(&mut || self.for_each_piece(workers, low.clone(), task), &mut || {
                self.for_each_piece(workers, high.clone(), task)
            });
        } else if !points.is_empty() {
            task(points);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_the_axis_and_hold_their_neighbours_halo() {
        for (width, grain) in [(2, 1), (2, 8), (7, 4), (10, 8), (16, 1), (16, 2)] {
            for len in width..300 {
                let cuts = Cuts::new(len, 16, width, [grain; 2]);
                let locate = cuts.locator();
                let mut next = 0;
                for tile in 0..cuts.tiles {
                    let cells = cuts.cells(tile);
                    assert!(cells.start == next && (cuts.halo..=cuts.longest()).contains(&cells.len()));
                    for cell in cells.clone() {
                        assert_eq!(
                            locate(cell as f64),
                            (tile as f64, (cell - cells.start) as f64),
                            "{cuts:?}"
                        );
                    }
                    next = cells.end;
                }
                assert!(next == len && (cuts.tiles == 1 || cuts.tiles.is_multiple_of(2)));
            }
        }
    }
}
