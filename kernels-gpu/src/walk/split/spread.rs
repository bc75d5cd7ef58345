//! Spreading in 3D `f32`, on the tensor cores.
//!
//! 1. Each lane scales one point's value, and writes it and the kernel's weights, split into `f16`, to a record in
//!    shared memory.
//! 2. The planes before the next pass leave the window, and are added to the grid.
//! 3. A pass adds up to 16 points to the window, as the matrix product `Σₚ (φₚ(z) φₚ(y)) · (φₚ(x) valueₚ)`.

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::split::{OCTETS, Record};
use rustnufft_shared::device::tile::{Form, MAX_ROWS, Tile, Verb};
use rustnufft_shared::float::Float;

use super::cells::{Cells, Plane};
use super::numbers::{self, Octet, Split, power_of_two, product};
use super::waiting::Waiting;
use crate::complex::scale;
use crate::intrinsics::{Shared, hold_back, opaque, shared, warp};
use crate::lanes::lane;
use crate::sort::point::Point;
use crate::walk::pencil::{NO_PLANE, Pencil};
use crate::walk::ring;

/// The scale brings a round's largest value to this power of two. The scale is kept while later rounds stay within the
/// next two bounds, beyond which `f16` would overflow or lose digits.
const SCALED_LOG2: u32 = 4;
const MOST_GROWTH_LOG2: u32 = 3;
const MOST_DECLINE_LOG2: u32 = 7;
/// The kernel's weights are multiplied by this power of two, which keeps their low halves clear of the subnormals.
const GAIN_LOG2: u32 = 7;
const GAIN: f32 = (1 << GAIN_LOG2) as f32;
const DEEPEST: usize = 8;

struct Walk<'a, const W: usize, const PACKED: bool> {
    cells: Cells<'a, W, PACKED>,
    /// The biased exponent that the waiting values are scaled by.
    exponent: u32,
    /// This lane's sums in each plane, as a [`ring`].
    window: [Plane; DEEPEST],
}

#[inline(always)]
pub fn spread<const W: usize, const PACKED: bool>(args: &GriddingArgs<f32>) {
    let tile = Walk::<W, PACKED>::TILE;
    let cells = Cells::new(Pencil::of_block(args));
    let mut walk = Walk::<W, PACKED> { cells, exponent: 127, window: [[[0.0; 2]; MAX_ROWS]; DEEPEST] };
    let mut waiting = Waiting::new(Walk::<W, PACKED>::LAYOUT);
    let (mut first, end) = (walk.cells.pencil.job.start, walk.cells.pencil.job.end);
    let vectors = (walk.cells.pencil.pass, 1);
    // Values are loaded one round ahead of their use, and their indices two.
    let mut next = walk.cells.pencil.load(vectors, walk.cells.pencil.index(first + lane()), first + lane());
    let mut after_next = walk.cells.pencil.index(first + 32 + lane());
    let mut z = warp::shuffle(Pencil::<f32, 3, PACKED>::plane(&next.point.unpack()), 0);
    loop {
        if waiting.has_room() && first < end {
            let pencil = &walk.cells.pencil;
            let point = next.point.unpack();
            let value = pencil.strengths(vectors, &point, &next)[0];
            let exponent = walk.exponent_for(value);
            // The waiting points go first if the scale has to change.
            if waiting.count == 0 || exponent == walk.exponent {
                walk.exponent = exponent;
                waiting.add(end - first, |record| walk.write_record(record, &point, value));
                first += 32;
                // `opaque` keeps the optimiser from hoisting sums with `lane()` out of the loop, where each would take
                // a register.
                let place = opaque(first) + opaque(lane());
                next = walk.cells.pencil.load(vectors, after_next, place);
                after_next = walk.cells.pencil.index(place + 32);
            }
        }
        let (plane, count) = waiting.next_pass(tile);
        for step in 0..opaque((plane - z).min(tile.depth() as u32)) {
            let slot = (z + step) % tile.depth() as u32;
            let sums = ring::exchange(&mut walk.window, tile.depth(), slot, [[0.0; 2]; MAX_ROWS]);
            walk.cells.add(z + step, sums);
        }
        if plane == NO_PLANE {
            return;
        }
        z = plane;
        walk.pass(waiting.matrix_row(count));
        waiting.remove(count);
    }
}

impl<const W: usize, const PACKED: bool> Walk<'_, W, PACKED> {
    const TILE: Tile = Tile::new(4, 3, W, Form::Split).packed_if(PACKED);
    const LAYOUT: Record = Record::new(Self::TILE, Verb::Spread);

    /// The biased exponent by which to scale a round with these values: the current one, if it still serves.
    #[inline(always)]
    fn exponent_for(&self, value: [f32; 2]) -> u32 {
        let largest = warp::largest(numbers::exponent(&value[..if PACKED { 1 } else { 2 }]));
        let largest = largest.clamp(SCALED_LOG2, 254);
        let is_kept =
            largest <= self.exponent + MOST_GROWTH_LOG2 && largest + MOST_DECLINE_LOG2 >= self.exponent;
        if is_kept { self.exponent } else { largest }
    }

    #[inline(always)]
    fn write_record(&self, record: Shared<Octet>, point: &Point<f32>, value: [f32; 2]) {
        let tile = Self::TILE;
        let layout = Self::LAYOUT;
        let at = |octet: usize| [record.at(octet as u32), record.at((octet + layout.low) as u32)];
        let weights = |axis: usize| self.cells.pencil.args.polynomials.weights::<W>(point.offset[axis]);
        let own_scale = power_of_two(254 + SCALED_LOG2 - self.exponent);
        if PACKED {
            numbers::store_row(at(0), point.cell[0], tile.x, weights(0), value[0] * own_scale * GAIN);
        } else {
            let value = scale(scale(value, own_scale), GAIN);
            numbers::clear(at(0), layout.y);
            // The even cells come first, so that a lane's two are neighbours.
            let place = |cell: u32| cell % 2 * (tile.x as u32 / 2) + cell / 2;
            let places = [place(point.cell[0]), place(point.cell[0] + 1)];
            for (index, &weight) in weights(0).iter().enumerate() {
                numbers::store_word(
                    at(0),
                    places[index % 2] + index as u32 / 2,
                    Split::new(scale(value, weight)),
                );
            }
        }
        numbers::store_row(at(layout.y), point.cell[1], 8, weights(1), GAIN);
        let planes = tile.real_planes();
        numbers::store_ring(
            at(layout.z),
            (point.cell[2] % planes as u32, planes - 1, planes),
            weights(2),
            GAIN,
        );
        shared::store(record.at(layout.tail as u32).cast(), point.cell[2]);
    }

    /// Adds one pass's points to the window. `row` is this lane's address for the matrix loads.
    #[inline(always)]
    fn pass(&mut self, row: Shared<Octet>) {
        let tile = Self::TILE;
        let layout = Self::LAYOUT;
        let matrices = |octet: usize| warp::load_matrices::<true>(row.at(octet as u32));
        // The matrix load gives a lane the weights of one plane, but it needs every plane's. The lanes exchange them
        // through shared memory.
        let by_plane = shared::base::<Octet>().at(layout.end() as u32);
        let own_plane = matrices(layout.z);
        warp::sync_warp();
        shared::store(by_plane.at(lane()), own_plane);
        warp::sync_warp();
        let along_z =
            |plane: usize| Split::of_matrices(shared::load(by_plane.at(lane() % 4 + 4 * plane as u32)));

        let mut columns = [[Split::ZERO; 2]; 4];
        for (octet, columns) in columns[..layout.y].iter_mut().enumerate() {
            *columns = Split::of_matrices(matrices(octet));
        }
        let along_y = Split::of_matrices(matrices(layout.y));
        let gain_log2 = SCALED_LOG2 + 3 * GAIN_LOG2;
        let unscale = power_of_two(self.exponent) * power_of_two(127 - gain_log2);

        // The rows of a product span two planes. Its columns are the cells' parts, or on a packed grid the cells.
        for index in 0..tile.real_planes() / 2 {
            if index > 0 {
                hold_back();
            }
            let [first, last] = [along_z(2 * index), along_z(2 * index + 1)];
            let rows = [
                along_y[0].times(first[0]),
                along_y[0].times(last[0]),
                along_y[1].times(first[1]),
                along_y[1].times(last[1]),
            ];
            for (octet, &columns) in columns[..layout.y].iter().enumerate() {
                for (half, sums) in product(rows, columns).iter().enumerate() {
                    for (column, &sum) in sums.iter().enumerate() {
                        let held = match PACKED {
                            true => &mut self.window[index][2 * octet + column][half],
                            false => {
                                &mut self.window[2 * index + half][2 * (octet % OCTETS) + octet / OCTETS]
                                    [column]
                            }
                        };
                        *held = Float::fma(sum, unscale, *held);
                    }
                }
            }
        }
    }
}
