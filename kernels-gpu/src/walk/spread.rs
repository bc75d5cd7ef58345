//! Spreading with a sliding window of registers: `grid[x, y, z] += value · φ(x) φ(y) φ(z)` for each point.
//!
//! One warp takes one job: points of one column of the grid, sorted along z. Its lanes are laid over the column's
//! cross-section, and each holds its cells of the `W` planes under the current point. For each round of 32 points:
//!
//! 1. Each lane evaluates the kernel for one point, and writes the weights to that point's *record* in shared memory.
//! 2. The planes that lie before the next point are *retired*: added to the grid with atomics, and cleared.
//! 3. All lanes add the points that start on the current plane to their cells, one point after another. Steps 2 and 3
//!    repeat until the round is used up.
//!
//! A point thus costs multiply-adds and broadcast loads, and no atomic.

use core::hint::select_unpredictable;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::tile::{Form, MAX_ROWS, MAX_VECTORS, Tile, Verb};
use rustnufft_shared::float::Float;

use crate::complex::{scale, scale_parts_add};
use crate::intrinsics::{Shared, atomic, opaque, opaque_address, shared, warp};
use crate::lanes::{for_each_slot, lane, trade};
use crate::sort::point::Point;
use crate::subnormal;
use crate::walk::deposit::{goes_to_grid, is_zero, set_aside};
use crate::walk::pencil::{NO_PLANE, Pencil};
use crate::walk::{fixed_point, ring, row};

struct Walk<'a, T, const D: usize, const W: usize, const FORM: usize, const PACKED: bool> {
    pencil: Pencil<'a, T, D, PACKED>,
    first_vector: u32,
    /// The first of the tile's rows along y that this warp holds.
    first_row: u32,
    lane_x: u32,
    /// The first of the warp's rows that this lane holds. In 1D and 2D a row is a vector of the batch.
    lane_row: u32,
    /// The grid that this lane's first row belongs to.
    grid: Global<[T; 2]>,
    /// The index within a plane of this lane's cell in each row.
    columns: [u32; MAX_ROWS],
    /// This lane's sums, `[plane][row]`, with the planes as a [`ring`].
    window: [[[T; 2]; MAX_ROWS]; W],
}

#[inline(always)]
pub fn spread<T: Float, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    args: &GriddingArgs<T>,
) {
    // A tile of 16 lanes takes two points at once, and so sums in another order than a batch's tile does. A
    // deterministic plan needs the same bits from both, so there the halves of the warp share one point (`BY_PARTS`):
    // one half takes its real part, and the other its imaginary part.
    if const { Walk::<T, D, W, FORM, PACKED>::TILE.points_at_once() == 2 } && args.fixed.is_used() {
        walk::<T, D, W, FORM, PACKED, true>(args);
    } else {
        walk::<T, D, W, FORM, PACKED, false>(args);
    }
}

#[inline(always)]
fn walk<
    T: Float,
    const D: usize,
    const W: usize,
    const FORM: usize,
    const PACKED: bool,
    const BY_PARTS: bool,
>(
    args: &GriddingArgs<T>,
) {
    let tile = Walk::<T, D, W, FORM, PACKED>::TILE;
    let mut walk = Walk::<T, D, W, FORM, PACKED>::new(args);
    let (mut first, end) = (walk.pencil.job.start, walk.pencil.job.end);
    let vectors = (walk.first_vector, tile.vectors());
    // Values are loaded one round ahead of their use, and their indices two.
    let mut next = walk.pencil.load(vectors, walk.pencil.index(first + lane()), first + lane());
    let mut after_next = walk.pencil.index(first + 32 + lane());
    let mut z = warp::shuffle(Pencil::<T, D, PACKED>::plane(&next.point.unpack()), 0);
    let mut own_plane = NO_PLANE;
    let mut done = 0;
    let mut count = 0;
    loop {
        if done == count && first < end {
            let point = next.point.unpack();
            (done, count) = (0, (end - first).min(32));
            own_plane = if lane() < count { Pencil::<T, D, PACKED>::plane(&point) } else { NO_PLANE };
            warp::sync_warp();
            walk.write_record(&point, &walk.pencil.strengths(vectors, &point, &next));
            warp::sync_warp();
            // The next round's load starts only now that its registers are free. Started earlier, it would have to be
            // copied, and so waited for.
            first += 32;
            next = walk.pencil.load(vectors, after_next, first + lane());
            after_next = walk.pencil.index(first + 32 + lane());
        }
        let plane = if done == count { NO_PLANE } else { warp::shuffle(own_plane, done) };
        for step in 0..opaque((plane - z).min(tile.depth() as u32)) {
            walk.retire::<BY_PARTS>(z + step);
        }
        if plane == NO_PLANE {
            return;
        }
        z = plane;
        let run_end = warp::ballot(own_plane <= plane).count_ones();
        if BY_PARTS {
            for slot in done..run_end {
                walk.add_part(slot);
            }
        } else {
            for_each_slot(tile, done, run_end, |slot| walk.add_point(slot));
        }
        done = run_end;
    }
}

impl<'a, T: Float, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>
    Walk<'a, T, D, W, FORM, PACKED>
{
    const TILE: Tile = Tile::new(size_of::<T>(), D, W, Form::ALL[FORM]).packed_if(PACKED);

    #[inline(always)]
    fn new(args: &'a GriddingArgs<T>) -> Self {
        let tile = Self::TILE;
        let pencil = Pencil::of_block(args);
        let first_vector = pencil.pass / tile.slices as u32 * tile.vectors() as u32;
        let first_row = pencil.pass % tile.slices as u32 * tile.warp_rows() as u32;
        let lane_x = lane() % tile.x as u32;
        let lane_row = lane() / tile.x as u32 % tile.lanes_y as u32 * tile.rows as u32;
        let mut columns = [0; MAX_ROWS];
        for (row, column) in columns[..if D > 1 { tile.rows } else { 0 }].iter_mut().enumerate() {
            *column = pencil.column(lane_x, first_row + lane_row + row as u32);
        }
        let grid = args.grids.cells.at(pencil.grid_start(first_vector + if D == 3 { 0 } else { lane_row }));
        Self {
            pencil,
            first_vector,
            first_row,
            lane_x,
            lane_row,
            grid,
            columns,
            window: [[[T::ZERO; 2]; MAX_ROWS]; W],
        }
    }

    #[inline(always)]
    fn record(slot: u32) -> Shared<T> {
        shared::base().at(slot * Self::TILE.record(Verb::Spread).pitch as u32)
    }

    /// Writes the point's kernel weights to this lane's record, at their cells' places in the tile, with zeros where
    /// the kernel does not reach. The value is multiplied into the weights along y.
    #[inline(always)]
    fn write_record(&self, point: &Point<T>, values: &[[T; 2]; MAX_VECTORS]) {
        let tile = Self::TILE;
        let layout = Self::TILE.record(Verb::Spread);
        let args = self.pencil.args;
        let record = Self::record(lane());
        row::store(record, if D == 3 { layout.z } else { layout.y }, |_| T::ZERO);
        let is_odd_bin = D == 1 && PACKED && point.cell[2] * tile.bin()[0] as u32 % 2 == 1;
        row::scatter(
            record.at(point.cell[0] + u32::from(is_odd_bin)),
            args.polynomials.weights::<W>(point.offset[0]),
        );
        let rows = record.at(layout.y as u32);
        if D == 3 {
            for (index, &along_y) in args.polynomials.weights::<W>(point.offset[1]).iter().enumerate() {
                let row = (point.cell[1] + index as u32).wrapping_sub(self.first_row);
                let is_held = tile.slices == 1 || row < tile.warp_rows() as u32;
                if is_held && PACKED {
                    let padding = row / tile.rows as u32 * (tile.row_pitch() - tile.rows) as u32;
                    shared::store(rows.at(row + padding), values[0][0] * along_y);
                } else if is_held {
                    shared::store(rows.cast().at(row), scale(values[0], along_y));
                }
            }
        } else if PACKED {
            row::store(rows, tile.vectors(), |index| values[index][0]);
        } else {
            row::store(rows, 2 * tile.vectors(), |index| values[index / 2][index % 2]);
        }
        if D > 1 {
            let along_z = args.polynomials.weights::<W>(point.offset[2]);
            ring::store_weights(record.at(layout.z as u32), (point.cell[2], tile.real_planes()), along_z);
        }
    }

    /// This lane's kernel weight along x, and the weights along z of each slot's two parts. In 1D the weight along x is
    /// returned in place of those along z.
    #[inline(always)]
    fn weights(&self, record: Shared<T>) -> (T, [[T; 2]; W]) {
        if D == 1 && PACKED {
            let pair = self.lane_x.min(Self::TILE.x as u32 / 2 + 1);
            return (T::ONE, [shared::load(record.cast().at(pair)); W]);
        }
        let along_x = shared::load(record.at(self.lane_x));
        if D == 1 {
            return (T::ONE, [[along_x; 2]; W]);
        }
        (along_x, ring::load_weights::<T, W, PACKED>(record.at(Self::TILE.record(Verb::Spread).z as u32)))
    }

    /// Adds the point whose record is in `slot` to the window.
    #[inline(always)]
    fn add_point(&mut self, slot: u32) {
        let tile = Self::TILE;
        let layout = Self::TILE.record(Verb::Spread);
        let record = Self::record(slot);
        let (along_x, along_z) = self.weights(record);
        let mut numbers = [T::ZERO; 2 * MAX_ROWS];
        let pitch = tile.row_pitch();
        let first = if PACKED { self.lane_row / tile.rows as u32 * pitch as u32 } else { 2 * self.lane_row };
        row::load(record.at(layout.y as u32 + first), pitch, &mut numbers[..pitch]);
        for row in 0..tile.rows {
            let value = if PACKED { [numbers[row]; 2] } else { [numbers[2 * row], numbers[2 * row + 1]] };
            let value = if D == 1 { value } else { scale(value, along_x) };
            for (plane, &weights) in self.window.iter_mut().zip(&along_z[..tile.depth()]) {
                plane[row] = scale_parts_add(value, weights, plane[row]);
            }
        }
    }

    /// As `add_point`, but the lower half of the warp adds the real part and the upper half the imaginary part.
    #[inline(always)]
    fn add_part(&mut self, slot: u32) {
        let tile = Self::TILE;
        let layout = Self::TILE.record(Verb::Spread);
        let record = Self::record(slot);
        let (along_x, along_z) = self.weights(record);
        let part = shared::load(record.at(layout.y as u32 + if PACKED { 0 } else { lane() / 16 }));
        let part = if D == 1 { part } else { part * along_x };
        for (plane, weights) in self.window.iter_mut().zip(&along_z[..tile.depth()]) {
            plane[0][0] = part.fma(select_unpredictable(lane() < 16, weights[0], weights[1]), plane[0][0]);
        }
    }

    /// Adds the window's plane `z` to memory, and clears its slot.
    #[inline(always)]
    fn retire<const BY_PARTS: bool>(&mut self, z: u32) {
        let tile = Self::TILE;
        let pencil = &self.pencil;
        let plane = if D == 1 {
            pencil.column(self.lane_x + ((z * tile.bin()[0] as u32) >> u32::from(PACKED)), 0) as usize
        } else {
            pencil.plane_start(z)
        };
        let holds_cells = lane() < (tile.x * tile.lanes_y * tile.points_at_once()) as u32;
        let mut sums =
            ring::exchange(&mut self.window, tile.depth(), z % tile.depth() as u32, [[T::ZERO; 2]; MAX_ROWS]);
        let mut columns = self.columns;
        if tile.points_at_once() == 2 {
            // The two halves of the warp hold the same cells: one adds the real parts, one the imaginary.
            let sum = if BY_PARTS { sums[0][0] } else { trade(sums[0], 16) };
            let part = lane() / 16;
            let cell = plane + columns[0] as usize;
            if !subnormal::is_at_risk(sum) && !BY_PARTS && goes_to_grid(pencil) {
                atomic::add(self.grid.at(cell).cast().at(part as usize), sum);
            } else if sum != T::ZERO {
                set_aside(pencil, opaque(self.first_vector), cell, [self.lane_x, 0, z], opaque(part), sum);
            }
            return;
        }
        if goes_to_grid(pencil) {
            let mut start = opaque_address(self.grid.at(plane));
            let mut left_over = 0;
            for (&sum, &column) in sums[..tile.rows].iter().zip(&columns) {
                let at = opaque_address(start.at(opaque(column) as usize));
                if subnormal::is_at_risk_pair(sum) {
                    left_over |= subnormal::bits(sum);
                } else if holds_cells {
                    atomic::add_pair(at, sum);
                }
                if D < 3 {
                    start = start.at(pencil.args.grids.cells_per_vector as usize);
                }
            }
            if left_over << 1 == 0 {
                return;
            }
        }
        if D < 3 && pencil.args.fixed.is_used() {
            let mut cell =
                pencil.grid_start(opaque(self.first_vector) + self.lane_row) + plane + columns[0] as usize;
            for &sum in &sums[..tile.rows] {
                if !is_zero(sum) {
                    fixed_point::add(&pencil.args.fixed, cell, 0, sum[0]);
                    fixed_point::add(&pencil.args.fixed, cell, 1, sum[1]);
                }
                cell += pencil.args.grids.cells_per_vector as usize;
            }
        } else if D == 3 || !T::IS_DOUBLE {
            // This branch is rare, so its loop stays rolled to spare code and registers. Registers cannot be indexed,
            // so each turn shifts the next row to the front.
            let pencil = &pencil.reloaded();
            for row in self.lane_row..self.lane_row + opaque(tile.rows as u32) {
                let (vector, y) = if D == 3 {
                    (self.first_vector, self.first_row + row)
                } else {
                    (self.first_vector + row, 0)
                };
                let is_added = goes_to_grid(pencil) && !subnormal::is_at_risk_pair(sums[0]);
                if holds_cells & !is_zero(sums[0]) & !is_added {
                    let vector = opaque(vector);
                    let cell = plane + columns[0] as usize;
                    for part in 0..if T::IS_DOUBLE { 2 } else { opaque(2) } {
                        set_aside(pencil, vector, cell, [self.lane_x, y, z], part, sums[0][0]);
                        sums[0][0] = sums[0][1];
                    }
                }
                for later in 1..tile.rows {
                    (sums[later - 1], columns[later - 1]) = (sums[later], columns[later]);
                }
            }
        }
    }
}
