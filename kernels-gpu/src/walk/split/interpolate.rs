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

type Planes<'a, const W: usize, const PACKED: bool> = Window<'a, W, PACKED, false>;

#[inline(always)]
pub fn interpolate<const W: usize, const PACKED: bool>(args: &GriddingArgs<f32>) {
    let (tile, layout) = (Planes::<W, PACKED>::TILE, Planes::<W, PACKED>::LAYOUT);
    let cells = Cells::new(Pencil::of_block(args));
    let (mut first, end) = (cells.pencil.job.start, cells.pencil.job.end);
    let mut next = (cells.pencil.point(first + lane()), cells.pencil.weight(first + lane()));
    let mut waiting = Waiting::new(layout);
    let mut window = Planes::<W, PACKED>::new(cells, &next.0.unpack());
    loop {
        if waiting.has_room() && first < end {
            waiting.add(end - first, |record| {
                let point = next.0.unpack();
                let [re, im] = next.1.map(f32::to_bits);
                Planes::<W, PACKED>::write_weights(record, &point, |t| args.polynomials.weights(t));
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
fn pass<const W: usize, const PACKED: bool>(window: &Planes<W, PACKED>, waiting: &Waiting, count: u32) {
    let records = Planes::<W, PACKED>::own_records(waiting, count);
    let [sums] = window.sums(waiting, count, (0, [0]));
    let shares = Planes::<W, PACKED>::along_y(records, 0, sums);
    let part = |part: usize| over_lanes([shares[0][part], shares[1][part]]);
    let sum = [part(0), if PACKED { 0.0 } else { part(1) }];
    if let Some(record) = delivered(records, count) {
        let [plane, index, re, im] = shared::load(record.at(Planes::<W, PACKED>::LAYOUT.tail as u32));
        let point = Point { cell: [0; 3], offset: [0.0; 3], index, is_reflected: plane & REFLECTED != 0 };
        let pencil = &window.cells.pencil;
        // The window leaves no registers for the vector's address, so it is worked out each time.
        pencil.store_value(opaque(pencil.pass), &point, sum, [re, im].map(f32::from_bits));
    }
}
