//! The sliding window of split-precision interpolation: the grid's planes under a pass's points, each scaled and split
//! into `f16`.
//!
//! Planes arrive in shared memory a few steps ahead, by asynchronous copies. The tensor cores sum each plane along x,
//! and the sums along z and y follow in `f32`.

use core::array::from_fn;
use core::hint::select_unpredictable;

use rustnufft_shared::device::split::{OCTETS, PASS, PLANES_AHEAD, Record};
use rustnufft_shared::device::tile::{Form, Tile, Verb, WARP};
use rustnufft_shared::float::Float;

use super::cells::Cells;
use super::numbers::{self, Octet, Split, power_of_two, product};
use super::waiting::Waiting;
use crate::complex::{scale, scale_add};
use crate::intrinsics::{Shared, hold_back, opaque, shared, warp};
use crate::lanes::{lane, trade};
use crate::sort::point::Point;
use crate::walk::pencil::Pencil;
use crate::walk::{ring, row};

/// A plane's scale brings its largest number to this power of two. The factor that undoes this and the gain is
/// multiplied into the weights along z, so larger ones would make tiny data underflow.
const SCALED_LOG2: u32 = 4;
const GAIN: f32 = 8.0;
const DEEPEST: usize = 8;

/// A lane's part of a plane, as the tensor cores take it. Its `f32` hold the bits of the halves.
///
/// For each part of the cells, the high halves of each eight along x, and then the low ones. Last comes the factor
/// that undoes the plane's scale.
type Plane = [[f32; 2]; 5];

/// A lane's complex sums along x and z, `[point][row]`: for two points, and two rows along y.
pub type Sums = [[[f32; 2]; 2]; 2];

/// With `DERIVATIVES`, each point's record also holds the kernel's derivative.
pub struct Window<'a, const W: usize, const PACKED: bool, const DERIVATIVES: bool> {
    pub cells: Cells<'a, W, PACKED>,
    /// This lane's part of each plane, as a [`ring`].
    window: [Plane; DEEPEST],
    /// The first plane past the window.
    end: u32,
}

impl<'a, const W: usize, const PACKED: bool, const DERIVATIVES: bool> Window<'a, W, PACKED, DERIVATIVES> {
    pub const TILE: Tile = Tile::new(4, 3, W, Form::Split).packed_if(PACKED);
    pub const LAYOUT: Record =
        Record::new(Self::TILE, if DERIVATIVES { Verb::Differentiate } else { Verb::Interpolate });

    /// `point` is this lane's first point. The window starts on the plane of lane 0's.
    #[inline(always)]
    pub fn new(cells: Cells<'a, W, PACKED>, point: &Point<f32>) -> Self {
        let mut window = Self { cells, window: [[[0.0; 2]; 5]; DEEPEST], end: 0 };
        window.restart(warp::shuffle(Pencil::<f32, 3, PACKED>::plane(point), 0));
        window
    }

    #[inline(always)]
    pub fn move_to(&mut self, plane: u32) {
        if plane >= self.end + PLANES_AHEAD as u32 {
            self.restart(plane);
        }
        while self.end < plane + Self::TILE.depth() as u32 {
            self.take_plane();
        }
    }

    /// Where this lane's cells of plane `z` arrive in shared memory. No other lane reads them, so no barrier is needed.
    #[inline(always)]
    fn arrival(z: u32) -> Shared<[[f32; 2]; 2]> {
        shared::base()
            .at(Self::LAYOUT.end() as u32 + z % PLANES_AHEAD as u32 * (OCTETS * WARP) as u32 + lane())
    }

    #[inline(always)]
    fn restart(&mut self, z: u32) {
        shared::await_groups::<0>();
        self.end = z;
        for ahead in z..z + opaque(PLANES_AHEAD as u32) {
            self.cells.start_loading(ahead, Self::arrival(ahead), WARP as u32);
        }
    }

    /// Moves the next plane from shared memory into the window, scaled and split, and starts the copy of a later one.
    #[inline(always)]
    fn take_plane(&mut self) {
        let arrival = Self::arrival(self.end);
        let mut cells = [[[0.0; 2]; 2]; OCTETS];
        shared::await_groups::<{ PLANES_AHEAD - 1 }>();
        for (octet, cells) in cells.iter_mut().enumerate() {
            *cells = shared::load(arrival.at((octet * WARP) as u32));
        }
        let exponent = numbers::exponent(cells.as_flattened().as_flattened());
        let exponent = warp::largest(exponent).clamp(SCALED_LOG2, 254);
        let own_scale = power_of_two(254 + SCALED_LOG2 - exponent);
        let mut plane = [[0.0; 2]; 5];
        for part in 0..2 {
            for (octet, cells) in cells.iter().enumerate() {
                let split = Split::new(scale([cells[0][part], cells[1][part]], own_scale));
                (plane[2 * part][octet], plane[2 * part + 1][octet]) =
                    (f32::from_bits(split.high), f32::from_bits(split.low));
            }
        }
        plane[4][0] = power_of_two(exponent) * power_of_two(127 - SCALED_LOG2);
        ring::exchange(&mut self.window, Self::TILE.depth(), self.end % Self::TILE.depth() as u32, plane);
        self.cells.start_loading(self.end + PLANES_AHEAD as u32, arrival, WARP as u32);
        self.end += 1;
    }

    /// Writes a point's weights on all three axes to its record. `weights` evaluates the kernel, or its derivative, at
    /// an offset.
    #[inline(always)]
    pub fn write_weights(record: Shared<Octet>, point: &Point<f32>, weights: impl Fn(f32) -> [f32; W]) {
        let tile = Self::TILE;
        let layout = Self::LAYOUT;
        let weights = |axis: usize| weights(point.offset[axis]);
        numbers::store_row([record, record.at(layout.low as u32)], point.cell[0], tile.x, weights(0), GAIN);
        let along_y = record.at(layout.y as u32).cast();
        row::store(along_y, 8, |_| 0.0);
        row::scatter(along_y.at(point.cell[1]), weights(1));
        let along_z = weights(2).map(|weight| weight / GAIN);
        ring::store_weights(record.at(layout.z as u32).cast(), (point.cell[2], tile.real_planes()), along_z);
    }

    /// The records of the two points that this lane gets sums for.
    #[inline(always)]
    pub fn own_records(waiting: &Waiting, count: u32) -> [Shared<Octet>; 2] {
        [0, 8].map(|first| waiting.record(first + lane() / 4, count))
    }

    /// Sums the window along x and z for a pass of `count` points. The weights along x start `x` octets into each
    /// record. There is one result for each entry of `z`, which is the offset of a set of weights along z.
    #[inline(always)]
    pub fn sums<const N: usize>(&self, waiting: &Waiting, count: u32, (x, z): (u32, [u32; N])) -> [Sums; N] {
        // Each load fills the four registers of one operand, which would otherwise be copied for every product.
        let tile = Self::TILE;
        let layout = Self::LAYOUT;
        let row = waiting.record(lane() % PASS as u32, count).at(x + lane() / PASS as u32 % OCTETS as u32);
        let high = warp::load_matrices::<false>(row);
        let low = warp::load_matrices::<false>(row.at(layout.low as u32));
        let along_x: [Split; 4] = from_fn(|index| Split { high: high[index], low: low[index] });
        let mut along_z = [[[0.0; DEEPEST]; 2]; N];
        for (along_z, &z) in along_z.iter_mut().zip(&z) {
            for (weights, record) in along_z.iter_mut().zip(&Self::own_records(waiting, count)) {
                row::load(record.at(z + layout.z as u32).cast(), 4, &mut weights[..tile.real_planes()]);
            }
        }
        let mut sums = [[[[0.0f32; 2]; 2]; 2]; N];
        for (slot, plane) in self.window[..tile.depth()].iter().enumerate() {
            if slot == tile.depth().div_ceil(2) {
                hold_back();
            }
            for part in 0..2 {
                let cells: [Split; OCTETS] = from_fn(|octet| Split {
                    high: plane[2 * part][octet].to_bits(),
                    low: plane[2 * part + 1][octet].to_bits(),
                });
                let terms = product(along_x, cells);
                for (sums, along_z) in sums.iter_mut().zip(&along_z) {
                    for (point, terms) in terms.iter().enumerate() {
                        let weight = along_z[point][if PACKED { 2 * slot + part } else { slot }];
                        for (row, &term) in terms.iter().enumerate() {
                            let sum = &mut sums[point][row][if PACKED { 0 } else { part }];
                            *sum = term.fma(weight * plane[4][0], *sum);
                        }
                    }
                }
            }
        }
        sums
    }

    /// A lane's share of each point's sum along y, under the weights that start `y` octets into the records.
    #[inline(always)]
    pub fn along_y(records: [Shared<Octet>; 2], y: u32, sums: Sums) -> [[f32; 2]; 2] {
        from_fn(|point| {
            let along_y: [f32; 2] =
                shared::load(records[point].at(y + Self::LAYOUT.y as u32).cast().at(lane() % 4));
            scale_add(sums[point][1], along_y[1], scale(sums[point][0], along_y[0]))
        })
    }
}

/// Adds up four lanes' shares of their two points. Even lanes get the first point's sum, and odd ones the second's.
#[inline(always)]
pub fn over_lanes(shares: [f32; 2]) -> f32 {
    let sum = trade(shares, 1);
    sum + warp::shuffle(sum, lane() ^ 2)
}

/// The record of the point whose sum this lane is to store, if any.
#[inline(always)]
pub fn delivered(records: [Shared<Octet>; 2], count: u32) -> Option<Shared<Octet>> {
    let record = select_unpredictable(lane().is_multiple_of(2), records[0], records[1]);
    (lane() & 2 == 0 && lane() / 4 + 8 * (lane() % 2) < count).then_some(record)
}
