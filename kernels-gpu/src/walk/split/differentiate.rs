//! The gradient of type 2 with respect to the points, in 3D `f32`, on the tensor cores.
//!
//! The walk is that of [`super::interpolate`], but each point's record also holds the kernel's derivative. A pass sums
//! the window along x twice: under the kernel, for the derivatives along z and y, and under its derivative, for the one
//! along x.

use rustnufft_shared::device::gridding::DerivativeArgs;

use super::cells::Cells;
use super::waiting::Waiting;
use super::window::{Sums, Window, delivered, over_lanes};
use crate::complex::real_part_of_product;
use crate::intrinsics::{global, hold_back, shared};
use crate::lanes::lane;
use crate::walk::pencil::{NO_PLANE, Pencil};

type Planes<'a, const W: usize> = Window<'a, W, false, true>;

#[inline(always)]
pub fn differentiate<const W: usize>(args: &DerivativeArgs<f32>) {
    let tile = Planes::<W>::TILE;
    let layout = Planes::<W>::LAYOUT;
    let cells = Cells::new(Pencil::of_block(&args.gridding));
    let load = |pencil: &Pencil<f32, 3, false>, index: u32, first: u32| {
        (pencil.point(first + lane()), pencil.load_value(pencil.pass, index), pencil.weight(first + lane()))
    };
    let (mut first, end) = (cells.pencil.job.start, cells.pencil.job.end);
    let mut next = load(&cells.pencil, cells.pencil.index(first + lane()), first);
    let mut after_next = cells.pencil.index(first + 32 + lane());
    let mut waiting = Waiting::new(layout);
    let mut window = Planes::<W>::new(cells, &next.0.unpack());
    loop {
        if waiting.has_room() && first < end {
            let pencil = &window.cells.pencil;
            waiting.add(end - first, |record| {
                let point = next.0.unpack();
                let [re, im] = pencil.cotangent(next.1, next.2).map(f32::to_bits);
                Planes::<W>::write_weights(record, &point, |t| args.gridding.polynomials.weights(t));
                Planes::<W>::write_weights(record.at(layout.tail as u32 / 2), &point, |t| {
                    args.derivatives.derivatives(t)
                });
                shared::store(record.at(layout.tail as u32), [point.cell[2], point.index, re, im]);
            });
            first += 32;
            next = load(pencil, after_next, first);
            after_next = pencil.index(first + 32 + lane());
        }
        let (plane, count) = waiting.next_pass(tile);
        if plane == NO_PLANE {
            return shared::await_groups::<0>();
        }
        window.move_to(plane);
        pass(args, &window, &waiting, count);
        waiting.remove(count);
    }
}

#[inline(always)]
fn pass<const W: usize>(args: &DerivativeArgs<f32>, window: &Planes<W>, waiting: &Waiting, count: u32) {
    let records = Planes::<W>::own_records(waiting, count);
    let tail = Planes::<W>::LAYOUT.tail as u32;
    let derivatives = tail / 2;
    let finish = |sums: Sums, y: u32| {
        let shares = Planes::<W>::along_y(records, y, sums);
        let product = |point: usize| {
            real_part_of_product(shares[point], shared::load(records[point].at(tail).cast().at(1)))
        };
        over_lanes([product(0), product(1)])
    };
    let [plain, differentiated] = window.sums(waiting, count, (0, [0, derivatives]));
    let (by_z, by_y) = (finish(differentiated, 0), finish(plain, derivatives));
    hold_back();
    let [differentiated] = window.sums(waiting, count, (derivatives, [0]));
    let by_x = finish(differentiated, 0);
    if let Some(record) = delivered(records, count) {
        let pencil = &window.cells.pencil;
        let index = shared::load(record.at(tail).cast().at(1));
        let gradient = args.gradients.at(3 * pencil.place_of_value(pencil.pass, index));
        global::store(gradient, by_z * args.cells_per_radian[2]);
        global::store(gradient.at(1), by_y * args.cells_per_radian[1]);
        global::store(gradient.at(2), by_x * args.cells_per_radian[0]);
    }
}
