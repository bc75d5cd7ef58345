//! Interpolation: the tensor cores sum each plane of the window along x for a pass's points. The sums along z and y
//! follow in `f32`.

use core::array::from_fn;
use core::hint::select_unpredictable;

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::split::{PASS, PLANES_AHEAD, Record};
use rustnufft_shared::device::tile::{Form, Tile, Verb, WARP};
use rustnufft_shared::float::Float;

use super::cells::Cells;
use super::numbers::{self, Octet, Split, power_of_two, product, short_product};
use super::waiting::{PLANE_MASK, Waiting};
use crate::complex::{scale, scale_add};
use crate::intrinsics::{Shared, hold_back, opaque, shared, warp};
use crate::lanes::{lane, trade};
use crate::sort::point::Point;
use crate::walk::pencil::{NO_PLANE, Pencil};
use crate::walk::{ring, row};

/// A plane's scale brings its largest number to this power of two. The factor that undoes this and the gain is
/// multiplied into the weights along z, so larger ones would make tiny data underflow.
const SCALED_LOG2: u32 = 4;
const GAIN: f32 = 8.0;
const DEEPEST: usize = 8;
const REFLECTED: u32 = PLANE_MASK + 1;

/// A lane's part of a plane, as the tensor cores take it. Its `f32` hold the bits of the halves.
///
/// For each part of the cells, the high halves of each eight along x, and then the low ones. Last comes the factor
/// that undoes the plane's scale.
type Plane = [[f32; 2]; 5];

struct Walk<'a, const D: usize, const W: usize, const FORM: usize, const PACKED: bool> {
    cells: Cells<'a, D, W, FORM, PACKED>,
    /// A [`ring`].
    window: [Plane; DEEPEST],
    /// The plane after those.
    end: u32,
}

#[inline(always)]
pub fn interpolate<T, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    args: &GriddingArgs<f32>,
) {
    let tile = Walk::<D, W, FORM, PACKED>::TILE;
    let cells = Cells::new(Pencil::of_block(args));
    let (mut first, end) = (cells.pencil.job.start, cells.pencil.job.end);
    let mut next = (cells.pencil.point(first + lane()), cells.pencil.weight(first + lane()));
    let mut walk = Walk::<D, W, FORM, PACKED> { cells, window: [[[0.0; 2]; 5]; DEEPEST], end: 0 };
    let mut waiting = Waiting::new(Walk::<D, W, FORM, PACKED>::LAYOUT);
    walk.restart(warp::shuffle(Pencil::<f32, D, PACKED>::plane(&next.0.unpack()), 0));
    loop {
        if waiting.has_room() && first < end {
            waiting.add(end - first, |record| walk.write_record(record, &next.0.unpack(), next.1));
            first += 32;
            next = (walk.cells.pencil.point(first + lane()), walk.cells.pencil.weight(first + lane()));
        }
        let (plane, count) = waiting.next_pass(tile);
        if plane == NO_PLANE {
            return shared::await_groups::<0>();
        }
        if plane >= walk.end + PLANES_AHEAD as u32 {
            walk.restart(plane);
        }
        while walk.end < plane + tile.depth() as u32 {
            walk.take_plane();
        }
        walk.pass(&waiting, count);
        waiting.remove(count);
    }
}

impl<const D: usize, const W: usize, const FORM: usize, const PACKED: bool> Walk<'_, D, W, FORM, PACKED> {
    const TILE: Tile = Tile::new(4, D, W, Form::ALL[FORM]).packed_if(PACKED);
    const LAYOUT: Record = Record::new(Self::TILE, Verb::Interpolate);
    const OCTETS: usize = Self::TILE.x / 8;

    /// Where this lane's cells of a plane arrive. It reads back only those.
    #[inline(always)]
    fn arrival(z: u32) -> Shared<[[f32; 2]; 2]> {
        shared::base()
            .at(Self::LAYOUT.end() as u32 + z % PLANES_AHEAD as u32 * (Self::OCTETS * WARP) as u32 + lane())
    }

    #[inline(always)]
    fn restart(&mut self, z: u32) {
        shared::await_groups::<0>();
        self.end = z;
        for ahead in z..z + opaque(PLANES_AHEAD as u32) {
            self.cells.start_loading(ahead, Self::arrival(ahead), WARP as u32);
        }
    }

    #[inline(always)]
    fn take_plane(&mut self) {
        let (arrival, mut cells) = (Self::arrival(self.end), [[[0.0; 2]; 2]; 2]);
        shared::await_groups::<{ PLANES_AHEAD - 1 }>();
        for (octet, cells) in cells[..Self::OCTETS].iter_mut().enumerate() {
            *cells = shared::load(arrival.at((octet * WARP) as u32));
        }
        let exponent = numbers::exponent(cells[..Self::OCTETS].as_flattened().as_flattened());
        let exponent = warp::largest(exponent).clamp(SCALED_LOG2, 254);
        let (own_scale, mut plane) = (power_of_two(254 + SCALED_LOG2 - exponent), [[0.0; 2]; 5]);
        for part in 0..2 {
            for (octet, cells) in cells[..Self::OCTETS].iter().enumerate() {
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

    #[inline(always)]
    fn write_record(&self, record: Shared<Octet>, point: &Point<f32>, weight: [f32; 2]) {
        let (tile, layout) = (Self::TILE, Self::LAYOUT);
        let weights = |axis: usize| self.cells.pencil.args.polynomials.weights::<W>(point.offset[axis]);
        numbers::store_row([record, record.at(layout.low as u32)], point.cell[0], tile.x, weights(0), GAIN);
        let along_y = record.at(layout.y as u32).cast();
        row::store(along_y, 8, |_| 0.0);
        row::scatter(along_y.at(point.cell[1]), weights(1));
        let along_z = weights(2).map(|weight| weight / GAIN);
        ring::store_weights(record.at(layout.z as u32).cast(), (point.cell[2], tile.real_planes()), along_z);
        let plane = point.cell[2] | (u32::from(point.is_reflected) * REFLECTED);
        shared::store(
            record.at(layout.tail as u32),
            [plane, point.index, weight[0].to_bits(), weight[1].to_bits()],
        );
    }

    #[inline(always)]
    fn pass(&self, waiting: &Waiting, count: u32) {
        // Each load fills the four registers of one operand, which would otherwise be copied for every product.
        let (tile, layout) = (Self::TILE, Self::LAYOUT);
        let row = waiting.record(lane() % PASS as u32, count).at(lane() / PASS as u32 % Self::OCTETS as u32);
        let (high, low) =
            (warp::load_matrices::<false>(row), warp::load_matrices::<false>(row.at(layout.low as u32)));
        let along_x: [Split; 4] = from_fn(|index| Split { high: high[index], low: low[index] });
        // The lane gets sums for two points, and for two rows of each.
        let records = [0, 8].map(|first| waiting.record(first + lane() / 4, count));
        let mut along_z = [[0.0; DEEPEST]; 2];
        for (weights, record) in along_z.iter_mut().zip(&records) {
            row::load(record.at(layout.z as u32).cast(), 4, &mut weights[..tile.real_planes()]);
        }
        let mut sums = [[[0.0f32; 2]; 2]; 2];
        for (slot, plane) in self.window[..tile.depth()].iter().enumerate() {
            if slot == tile.depth().div_ceil(2) {
                hold_back();
            }
            for part in 0..2 {
                let cells: [Split; 2] = from_fn(|octet| Split {
                    high: plane[2 * part][octet].to_bits(),
                    low: plane[2 * part + 1][octet].to_bits(),
                });
                let terms = if Self::OCTETS == 1 {
                    short_product(along_x, cells[0])
                } else {
                    product(along_x, cells)
                };
                for (point, terms) in terms.iter().enumerate() {
                    let weight = along_z[point][if PACKED { 2 * slot + part } else { slot }];
                    for (row, &term) in terms.iter().enumerate() {
                        let sum = &mut sums[point][row][if PACKED { 0 } else { part }];
                        *sum = term.fma(weight * plane[4][0], *sum);
                    }
                }
            }
        }
        self.deliver(records, sums, count);
    }

    #[inline(always)]
    fn deliver(&self, records: [Shared<Octet>; 2], sums: [[[f32; 2]; 2]; 2], count: u32) {
        let of_points: [[f32; 2]; 2] = from_fn(|point| {
            let along_y: [f32; 2] =
                shared::load(records[point].at(Self::LAYOUT.y as u32).cast().at(lane() % 4));
            scale_add(sums[point][1], along_y[1], scale(sums[point][0], along_y[0]))
        });
        let mut sum = [0.0; 2];
        for (part, sum) in sum[..if PACKED { 1 } else { 2 }].iter_mut().enumerate() {
            *sum = trade([of_points[0][part], of_points[1][part]], 1);
            *sum += warp::shuffle(*sum, lane() ^ 2);
        }
        if lane() & 2 == 0 && lane() / 4 + 8 * (lane() % 2) < count {
            let record = select_unpredictable(lane().is_multiple_of(2), records[0], records[1]);
            let ([plane, index, re, im], pencil) =
                (shared::load(record.at(Self::LAYOUT.tail as u32)), &self.cells.pencil);
            let point = Point { cell: [0; 3], offset: [0.0; 3], index, is_reflected: plane & REFLECTED != 0 };
            pencil.store_value(pencil.pass, &point, sum, [re, im].map(f32::from_bits));
        }
    }
}
