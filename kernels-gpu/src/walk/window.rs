//! The planes of a grid under the current point, in registers, for interpolation.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::tile::MAX_ROWS;
use rustnufft_shared::float::Float;

use crate::intrinsics::{global, opaque, opaque_address};
use crate::walk::pencil::{NO_PLANE, Pencil};
use crate::walk::ring;

type Plane<T> = [[T; 2]; MAX_ROWS];

pub struct Window<T, const W: usize> {
    /// A [`ring`].
    pub planes: [Plane<T>; W],
    /// The plane after those, whose load runs behind the work on them.
    upcoming: Plane<T>,
    grid: Global<[T; 2]>,
    columns: [u32; MAX_ROWS],
    cells: usize,
    z: u32,
}

impl<T: Float, const W: usize> Window<T, W> {
    /// A window in which this lane holds `cells` cells of each plane, at `position(cell)` in the tile.
    #[inline(always)]
    pub fn new<const D: usize>(
        pencil: &Pencil<T, D>,
        cells: usize,
        position: impl Fn(u32) -> [u32; 2],
    ) -> Self {
        let mut columns = [0; MAX_ROWS];
        for (cell, column) in columns[..cells].iter_mut().enumerate() {
            let [x, y] = position(cell as u32);
            *column = pencil.column(x, y);
        }
        let (grid, empty) =
            (pencil.args.grids.cells.at(pencil.grid_start(pencil.pass)), [[T::ZERO; 2]; MAX_ROWS]);
        Self { planes: [empty; W], upcoming: empty, grid, columns, cells, z: NO_PLANE }
    }

    #[inline(always)]
    pub fn move_to<const D: usize>(&mut self, pencil: &Pencil<T, D>, z: u32) {
        if self.z == NO_PLANE || z - self.z > W as u32 {
            self.z = z;
            for slot in 0..W {
                self.planes[slot] = self.load(pencil, z + (slot as u32 + W as u32 - z % W as u32) % W as u32);
            }
            self.upcoming = self.load(pencil, z + W as u32);
        }
        while self.z != z {
            ring::exchange(&mut self.planes, W, self.z % W as u32, self.upcoming);
            self.z += 1;
            self.upcoming = self.load(pencil, self.z + W as u32);
        }
    }

    #[inline(always)]
    fn load<const D: usize>(&self, pencil: &Pencil<T, D>, z: u32) -> Plane<T> {
        let start = opaque_address(self.grid.at(pencil.plane_start(z)));
        let mut plane = [[T::ZERO; 2]; MAX_ROWS];
        for (cell, &column) in plane.iter_mut().zip(&self.columns[..self.cells]) {
            *cell = global::load_constant(start.at(opaque(column) as usize));
        }
        plane
    }
}
