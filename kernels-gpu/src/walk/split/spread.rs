//! Spreading in `f32`, on the tensor cores.
//!
//! 1. Each lane scales one point's value, and writes it and the kernel's weights, split into `f16`, to a record in
//!    shared memory.
//! 2. The planes before the next pass leave the window, and are added to the grid.
//! 3. A pass adds up to 16 points to the window, as the matrix product `Σₚ (φₚ(z) φₚ(y)) · (φₚ(x) valueₚ)`.
//!
//! In 2D, the values of eight vectors take the place of the weights along y.

use core::array::from_fn;

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::split::Record;
use rustnufft_shared::device::tile::{Form, MAX_ROWS, MAX_VECTORS, Tile, Verb};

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

struct Walk<'a, const D: usize, const W: usize, const FORM: usize, const PACKED: bool> {
    cells: Cells<'a, D, W, FORM, PACKED>,
    /// The biased exponent that the waiting values of this lane's vector are scaled by.
    exponent: u32,
    /// This lane's sums in each plane, as a [`ring`].
    window: [Plane; DEEPEST],
}

#[inline(always)]
pub fn spread<T, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    args: &GriddingArgs<f32>,
) {
    let tile = Walk::<D, W, FORM, PACKED>::TILE;
    let cells = Cells::new(Pencil::of_block(args));
    let mut walk =
        Walk::<D, W, FORM, PACKED> { cells, exponent: 127, window: [[[0.0; 2]; MAX_ROWS]; DEEPEST] };
    let mut waiting = Waiting::new(Walk::<D, W, FORM, PACKED>::LAYOUT);
    let (mut first, end) = (walk.cells.pencil.job.start, walk.cells.pencil.job.end);
    let vectors = (walk.cells.pencil.pass * tile.vectors() as u32, tile.vectors());
    // Values are loaded one round ahead of their use, and their indices two.
    let mut next = walk.cells.pencil.load(vectors, walk.cells.pencil.index(first + lane()), first + lane());
    let mut after_next = walk.cells.pencil.index(first + 32 + lane());
    let mut z = warp::shuffle(Pencil::<f32, D, PACKED>::plane(&next.point.unpack()), 0);
    loop {
        if waiting.has_room() && first < end {
            let pencil = &walk.cells.pencil;
            let point = next.point.unpack();
            let values = pencil.strengths(vectors, &point, &next);
            let exponent = walk.exponent_for(&values);
            // The waiting points go first if the scale has to change.
            if waiting.count == 0 || warp::ballot(exponent != walk.exponent) == 0 {
                walk.exponent = exponent;
                waiting.add(end - first, |record| walk.write_record(record, &point, &values));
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

impl<const D: usize, const W: usize, const FORM: usize, const PACKED: bool> Walk<'_, D, W, FORM, PACKED> {
    const TILE: Tile = Tile::new(4, D, W, Form::ALL[FORM]).packed_if(PACKED);
    const LAYOUT: Record = Record::new(Self::TILE, Verb::Spread);
    /// Whether the real and imaginary parts of a cell are columns of the product, whose rows then span two planes.
    /// Otherwise the parts are rows.
    const HAS_COMPLEX_COLUMNS: bool = D == 3 && !PACKED;

    /// The biased exponent by which to scale a round with these values: the current one, if it still serves.
    #[inline(always)]
    fn exponent_for(&self, values: &[[f32; 2]; MAX_VECTORS]) -> u32 {
        let mut largest = 0;
        for (member, value) in values[..Self::TILE.vectors()].iter().enumerate() {
            let of_vector = warp::largest(numbers::exponent(&value[..if PACKED { 1 } else { 2 }]));
            largest = if D == 3 || lane() / 4 == member as u32 { of_vector } else { largest };
        }
        let largest = largest.clamp(SCALED_LOG2, 254);
        let is_kept =
            largest <= self.exponent + MOST_GROWTH_LOG2 && largest + MOST_DECLINE_LOG2 >= self.exponent;
        if is_kept { self.exponent } else { largest }
    }

    #[inline(always)]
    fn write_record(&self, record: Shared<Octet>, point: &Point<f32>, values: &[[f32; 2]; MAX_VECTORS]) {
        let tile = Self::TILE;
        let layout = Self::LAYOUT;
        let at = |octet: usize| [record.at(octet as u32), record.at((octet + layout.low) as u32)];
        let weights = |axis: usize| self.cells.pencil.args.polynomials.weights::<W>(point.offset[axis]);
        let own_scale = power_of_two(254 + SCALED_LOG2 - self.exponent);
        if Self::HAS_COMPLEX_COLUMNS {
            let value = scale(scale(values[0], own_scale), GAIN);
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
        } else {
            let factor = if D == 3 { values[0][0] * own_scale * GAIN } else { GAIN };
            numbers::store_row(at(0), point.cell[0], tile.x, weights(0), factor);
        }
        if D == 3 {
            numbers::store_row(at(layout.y), point.cell[1], 8, weights(1), GAIN);
        } else {
            let scales: [f32; MAX_VECTORS] = from_fn(|member| warp::shuffle(own_scale, 4 * member as u32));
            let scaled = |member: usize, part: usize| values[member][part] * scales[member];
            for part in 0..layout.z - layout.y {
                let words: [Split; 4] =
                    from_fn(|word| Split::new(from_fn(|half| scaled(2 * word + half, part))));
                shared::store(at(layout.y + part)[0], words.map(|word| word.high));
                shared::store(at(layout.y + part)[1], words.map(|word| word.low));
            }
        }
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
        let has_complex_rows = layout.z - layout.y == 2;
        let first_rows = Split::of_matrices(matrices(layout.y));
        let last_rows =
            if has_complex_rows { Split::of_matrices(matrices(layout.y + 1)) } else { first_rows };
        let gain_log2 = SCALED_LOG2 + GAIN_LOG2 * D as u32;
        let unscale = power_of_two(self.exponent) * power_of_two(127 - gain_log2);

        for index in 0..if has_complex_rows { tile.real_planes() } else { tile.real_planes() / 2 } {
            if index > 0 {
                hold_back();
            }
            let [first, last] = if has_complex_rows {
                [along_z(index); 2]
            } else {
                [along_z(2 * index), along_z(2 * index + 1)]
            };
            let rows = [
                first_rows[0].times(first[0]),
                last_rows[0].times(last[0]),
                first_rows[1].times(first[1]),
                last_rows[1].times(last[1]),
            ];
            for (octet, &columns) in columns[..layout.y].iter().enumerate() {
                for (half, sums) in product(rows, columns).iter().enumerate() {
                    for (column, &sum) in sums.iter().enumerate() {
                        let held = match Self::HAS_COMPLEX_COLUMNS {
                            true => {
                                &mut self.window[2 * index + half]
                                    [2 * (octet % (tile.x / 8)) + octet / (tile.x / 8)][column]
                            }
                            false => &mut self.window[index][2 * octet + column][half],
                        };
                        *held = Float::fma(sum, unscale, *held);
                    }
                }
            }
        }
    }
}
