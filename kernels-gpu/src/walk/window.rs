//! Interpolation's sliding window: the grid's planes under the current point, held in the warp's registers.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::tile::MAX_ROWS;
use rustnufft_shared::float::Float;

use crate::intrinsics::{global, opaque, opaque_address};
use crate::walk::pencil::{NO_PLANE, Pencil};
use crate::walk::ring;

type Plane<T> = [[T; 2]; MAX_ROWS];

pub struct Window<T, const W: usize, const PACKED: bool> {
    /// This lane's cells of each plane, as a [`ring`].
    pub planes: [Plane<T>; W],
    /// The next plane along z. It is loaded early, so that work on the window hides the load's latency.
    upcoming: Plane<T>,
    grid: Global<[T; 2]>,
    columns: [u32; MAX_ROWS],
    cells: usize,
    z: u32,
}

impl<T: Float, const W: usize, const PACKED: bool> Window<T, W, PACKED> {
    pub const DEPTH: usize = ring::depth(W, PACKED);

    /// A window in which this lane holds `cells` cells of each plane, at `position(cell)` in the tile.
    #[inline(always)]
    pub fn new<const D: usize>(
        pencil: &Pencil<T, D, PACKED>,
        cells: usize,
        position: impl Fn(u32) -> [u32; 2],
    ) -> Self {
        let mut columns = [0; MAX_ROWS];
        for (cell, column) in columns[..cells].iter_mut().enumerate() {
            let [x, y] = position(cell as u32);
            *column = pencil.column(x, y);
        }
        let grid = pencil.args.grids.cells.at(pencil.grid_start(pencil.pass));
        let empty = [[T::ZERO; 2]; MAX_ROWS];
        Self { planes: [empty; W], upcoming: empty, grid, columns, cells, z: NO_PLANE }
    }

    /// Slides the window forward to start at plane `z`. After a long jump it reloads every plane.
    #[inline(always)]
    pub fn move_to<const D: usize>(&mut self, pencil: &Pencil<T, D, PACKED>, z: u32) {
        let depth = Self::DEPTH as u32;
        if self.z == NO_PLANE || z - self.z > depth {
            self.z = z;
            for slot in 0..Self::DEPTH {
                self.planes[slot] = self.load(pencil, z + (slot as u32 + depth - z % depth) % depth);
            }
            self.upcoming = self.load(pencil, z + depth);
        }
        while self.z != z {
            ring::exchange(&mut self.planes, Self::DEPTH, self.z % depth, self.upcoming);
            self.z += 1;
            self.upcoming = self.load(pencil, self.z + depth);
        }
    }

    #[inline(always)]
    fn load<const D: usize>(&self, pencil: &Pencil<T, D, PACKED>, z: u32) -> Plane<T> {
        let start = opaque_address(self.grid.at(pencil.plane_start(z)));
        let mut plane = [[T::ZERO; 2]; MAX_ROWS];
        for (cell, &column) in plane.iter_mut().zip(&self.columns[..self.cells]) {
            *cell = global::load_constant(start.at(opaque(column) as usize));
        }
        plane
    }
}
