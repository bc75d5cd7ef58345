//! Interpolation in 3D `f32`, on the tensor cores.
//!
//! 1. Each lane writes one point's kernel weights to a record in shared memory, where the points wait.
//! 2. The window slides to the next pass: up to 16 waiting points whose kernels all fit in it.
//! 3. The tensor cores sum each plane along x for all those points. The sums along z and y follow in `f32`, and one
//!    lane stores each value.

use rustnufft_shared::device::gridding::GriddingArgs;

use super::cells::Cells;
use super::waiting::{PLANE_MASK, Waiting};
use super::window::{Window, delivered, over_lanes};
use crate::intrinsics::{opaque, shared};
use crate::lanes::lane;
use crate::sort::point::Point;
use crate::walk::pencil::{NO_PLANE, Pencil};

const REFLECTED: u32 = PLANE_MASK + 1;

type Planes<'a, const D: usize, const W: usize, const FORM: usize, const PACKED: bool> =
    Window<'a, D, W, FORM, PACKED, false>;

#[inline(always)]
pub fn interpolate<T, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    args: &GriddingArgs<f32>,
) {
    let (tile, layout) = (Planes::<D, W, FORM, PACKED>::TILE, Planes::<D, W, FORM, PACKED>::LAYOUT);
    let cells = Cells::new(Pencil::of_block(args));
    let (mut first, end) = (cells.pencil.job.start, cells.pencil.job.end);
    let mut next = (cells.pencil.point(first + lane()), cells.pencil.weight(first + lane()));
    let mut waiting = Waiting::new(layout);
    let mut window = Planes::<D, W, FORM, PACKED>::new(cells, &next.0.unpack());
    loop {
        if waiting.has_room() && first < end {
            waiting.add(end - first, |record| {
                let point = next.0.unpack();
                let [re, im] = next.1.map(f32::to_bits);
                Planes::<D, W, FORM, PACKED>::write_weights(record, &point, |t| args.polynomials.weights(t));
                let plane = point.cell[2] | (u32::from(point.is_reflected) * REFLECTED);
                shared::store(record.at(layout.tail as u32), [plane, point.index, re, im]);
            });
            first += 32;
            next = (window.cells.pencil.point(first + lane()), window.cells.pencil.weight(first + lane()));
        }
        let (plane, count) = waiting.next_pass(tile);
        if plane == NO_PLANE {
            return shared::await_groups::<0>();
        }
        window.move_to(plane);
        pass(&window, &waiting, count);
        waiting.remove(count);
    }
}

#[inline(always)]
fn pass<const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    window: &Planes<D, W, FORM, PACKED>,
    waiting: &Waiting,
    count: u32,
) {
    let records = Planes::<D, W, FORM, PACKED>::own_records(waiting, count);
    let [sums] = window.sums(waiting, count, (0, [0]));
    let shares = Planes::<D, W, FORM, PACKED>::along_y(records, 0, sums);
    let part = |part: usize| over_lanes([shares[0][part], shares[1][part]]);
    let sum = [part(0), if PACKED { 0.0 } else { part(1) }];
    if let Some(record) = delivered(records, count) {
        let [plane, index, re, im] =
            shared::load(record.at(Planes::<D, W, FORM, PACKED>::LAYOUT.tail as u32));
        let point = Point { cell: [0; 3], offset: [0.0; 3], index, is_reflected: plane & REFLECTED != 0 };
        let pencil = &window.cells.pencil;
        // A wide window leaves no registers for the vector's address, so there it is worked out each time.
        let vector = if Planes::<D, W, FORM, PACKED>::TILE.x > 8 { opaque(pencil.pass) } else { pencil.pass };
        pencil.store_value(vector, &point, sum, [re, im].map(f32::from_bits));
    }
}
