//! The grid cells that one lane of a split walk holds in each plane: how they are addressed, loaded and added to.

use rustnufft_shared::device::Global;
use rustnufft_shared::device::split::OCTETS;
use rustnufft_shared::device::tile::MAX_ROWS;

use crate::intrinsics::{Shared, atomic, opaque, opaque_address, shared};
use crate::lanes::lane;
use crate::subnormal;
use crate::walk::deposit::{goes_to_grid, is_zero, set_aside};
use crate::walk::pencil::Pencil;

/// A lane's cells of one plane: a pair of neighbours out of each eight cells along x.
pub type Plane = [[f32; 2]; MAX_ROWS];

pub struct Cells<'a, const W: usize, const PACKED: bool> {
    pub pencil: Pencil<'a, f32, 3, PACKED>,
    grid: Global<[f32; 2]>,
    /// The index within a plane of each pair's first cell.
    columns: [u32; OCTETS],
    /// One bit for each pair, set if the pair wraps round the end of the periodic row.
    straddling: u32,
    /// Whether each pair is one aligned piece of 16 bytes.
    in_twos: bool,
}

impl<'a, const W: usize, const PACKED: bool> Cells<'a, W, PACKED> {
    #[inline(always)]
    pub fn new(pencil: Pencil<'a, f32, 3, PACKED>) -> Self {
        let grids = &pencil.args.grids;
        let in_twos = (grids.size[0] | pencil.job.corner[0]).is_multiple_of(2)
            && grids.cells.address.is_multiple_of(16);
        let grid = opaque_address(grids.cells.at(pencil.grid_start(pencil.pass)));
        let mut columns = [0; OCTETS];
        let mut straddling = 0;
        for (octet, column) in columns.iter_mut().enumerate() {
            let [x, y] = Self::position(2 * octet as u32);
            *column = opaque(pencil.column(x, y));
            straddling |= u32::from(pencil.column(x + 1, y) < *column) << octet;
        }
        Self { pencil, grid, columns, straddling, in_twos }
    }

    /// The tile coordinates (x, y) of the lane's cell number `cell`.
    #[inline(always)]
    fn position(cell: u32) -> [u32; 2] {
        [8 * (cell / 2) + 2 * (lane() % 4) + cell % 2, lane() / 4]
    }

    #[inline(always)]
    fn column(&self, cell: u32) -> usize {
        let first = if cell < 2 { self.columns[0] } else { self.columns[1] };
        let straddles = opaque(self.straddling) >> (cell / 2) & cell & 1;
        (first + cell % 2 - straddles * self.pencil.args.grids.size[0]) as usize
    }

    /// Starts an asynchronous copy of the lane's cells of plane `z` to shared memory. The pairs land `step` pairs
    /// apart.
    #[inline(always)]
    pub fn start_loading(&self, z: u32, to: Shared<[[f32; 2]; 2]>, step: u32) {
        let plane = opaque_address(self.grid.at(self.pencil.plane_start(z)));
        for (octet, &column) in self.columns.iter().enumerate() {
            let from = plane.at(column as usize);
            let to = to.at(octet as u32 * step);
            if self.in_twos {
                shared::start_copy(to, from.cast());
            } else {
                shared::start_copy(to.cast(), from);
                shared::start_copy(to.cast().at(1), plane.at(self.column(2 * octet as u32 + 1)));
            }
        }
        shared::end_group();
    }

    /// Adds the sums of the job's plane `z` to the grid, or to wherever [`set_aside`] sends them.
    #[inline(always)]
    pub fn add(&self, z: u32, mut sums: Plane) {
        let pencil = &self.pencil;
        let start = self.pencil.plane_start(z);
        if goes_to_grid(pencil) {
            let plane = opaque_address(self.grid.at(start));
            let mut left_over = 0;
            for (octet, &column) in self.columns.iter().enumerate() {
                let two = [sums[2 * octet], sums[2 * octet + 1]];
                if subnormal::is_at_risk_pair(two[0]) & subnormal::is_at_risk_pair(two[1]) {
                    left_over |= subnormal::bits(two[0]) | subnormal::bits(two[1]);
                } else if self.in_twos {
                    atomic::add_two_pairs(plane.at(column as usize), two);
                } else {
                    atomic::add_pair(plane.at(column as usize), two[0]);
                    atomic::add_pair(plane.at(self.column(2 * octet as u32 + 1)), two[1]);
                }
            }
            if left_over << 1 == 0 {
                return;
            }
        }
        // This branch is rare, so its loop stays rolled to spare code and registers. Registers cannot be indexed, so
        // each turn shifts the next cell to the front.
        let pencil = &pencil.reloaded();
        for octet in 0..opaque(OCTETS as u32) {
            let is_added = goes_to_grid(pencil)
                && !(subnormal::is_at_risk_pair(sums[0]) & subnormal::is_at_risk_pair(sums[1]));
            for cell in 2 * octet..2 * octet + opaque(2) {
                let [x, y] = Self::position(cell);
                let sum = sums[0];
                if !is_added & !is_zero(sum) {
                    let place = start + self.column(cell);
                    set_aside(pencil, pencil.pass, place, [x, y, z], 0, sum[0]);
                    set_aside(pencil, pencil.pass, place, [x, y, z], 1, sum[1]);
                }
                for later in 1..2 * OCTETS {
                    sums[later - 1] = sums[later];
                }
            }
        }
    }
}
