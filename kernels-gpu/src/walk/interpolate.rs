//! Interpolation with a sliding window of registers: the adjoint of [`crate::walk::spread`].
//!
//! One warp takes one job: points of one column of the grid, sorted along z. Its lanes hold the column's cells in the
//! `W` planes under the current point. For each round of 32 points:
//!
//! 1. Each lane writes one point's kernel weights along y and z to shared memory.
//! 2. For one point after another, the window slides to the point's plane, and each lane sums its own cells along z and
//!    y into shared memory.
//! 3. Each lane sums its own point's partial sums along x, and stores the value.

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::tile::{Form, MAX_ROWS, Tile, Verb, WARP};
use rustnufft_shared::float::Float;

use crate::complex::{add, scale, scale_add, scale_parts_add};
use crate::intrinsics::{shared, warp};
use crate::lanes::{for_each_slot, lane};
use crate::walk::pencil::{NO_PLANE, Pencil};
use crate::walk::window::Window;
use crate::walk::{ring, row};

#[inline(always)]
pub fn interpolate<T: Float, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    args: &GriddingArgs<T>,
) {
    let tile = const { Tile::new(size_of::<T>(), D, W, Form::ALL[FORM]).packed_if(PACKED) };
    let layout = tile.record(Verb::Interpolate);
    let record = |slot: u32| shared::base::<T>().at(slot * layout.pitch as u32);
    let sums = |slot: u32, index: u32| {
        record(WARP as u32).at((slot * tile.partial_sums() as u32 + index) * if PACKED { 1 } else { 2 })
    };
    let pencil = Pencil::<T, D, PACKED>::of_block(args);
    let lane_row = lane() / tile.x as u32 % tile.lanes_y as u32 * tile.rows as u32;
    let mut window =
        Window::<T, W, PACKED>::new(&pencil, tile.rows, |row| [lane() % tile.x as u32, lane_row + row]);

    let mut next = pencil.point(pencil.job.start + lane());
    for first in (pencil.job.start..pencil.job.end).step_by(WARP) {
        let point = next.unpack::<T>();
        let weight = pencil.weight(first + lane());
        next = pencil.point(first + 32 + lane());
        let count = (pencil.job.end - first).min(32);
        let own_plane = if lane() < count { Pencil::<T, D, PACKED>::plane(&point) } else { NO_PLANE };
        let along_z = args.polynomials.weights::<W>(point.offset[2]);
        if D == 3 {
            row::store(record(lane()), layout.z, |_| T::ZERO);
            row::scatter(record(lane()).at(point.cell[1]), args.polynomials.weights::<W>(point.offset[1]));
        }
        ring::store_weights(record(lane()).at(layout.z as u32), (point.cell[2], tile.real_planes()), along_z);
        warp::sync_warp();

        let mut done = 0;
        while done < count {
            let plane = warp::shuffle(own_plane, done);
            let run_end = warp::ballot(own_plane <= plane).count_ones();
            window.move_to(&pencil, plane);
            for_each_slot(tile, done, run_end, |slot| {
                let along_z = ring::load_weights::<T, W, PACKED>(record(slot).at(layout.z as u32));
                let column = |row: usize| {
                    dot_planes::<T, PACKED>(&along_z[..tile.depth()], |plane| window.planes[plane][row])
                };
                let mut along_y = [T::ZERO; MAX_ROWS];
                row::load(
                    record(slot).at(lane_row),
                    tile.rows,
                    &mut along_y[..if D == 3 { tile.rows } else { 0 }],
                );
                let sum = if D == 3 { dot(&along_y[..tile.rows], column) } else { column(0) };
                let at = sums(slot, lane() % (WARP / tile.points_at_once()) as u32);
                if PACKED { shared::store(at, sum[0]) } else { shared::store(at.cast(), sum) }
            });
            done = run_end;
        }
        warp::sync_warp();

        if lane() < count {
            let column = |x: usize| {
                let part = |group: usize| {
                    let at = sums(lane(), point.cell[0] + (group * tile.x + x) as u32);
                    if PACKED { [shared::load(at), T::ZERO] } else { shared::load(at.cast()) }
                };
                let mut sum = part(0);
                for group in 1..tile.lanes_y {
                    sum = add(sum, part(group));
                }
                sum
            };
            pencil.store_value(
                pencil.pass,
                &point,
                dot(&args.polynomials.weights::<W>(point.offset[0]), column),
                weight,
            );
        }
    }
}

/// `Σ weights[i] · term(i)`.
#[inline(always)]
pub fn dot<T: Float>(weights: &[T], term: impl Fn(usize) -> [T; 2]) -> [T; 2] {
    let mut sum = scale(term(0), weights[0]);
    for (index, &weight) in weights[1..].iter().enumerate() {
        sum = scale_add(term(index + 1), weight, sum);
    }
    sum
}

/// [`dot`] with separate weights for the real and the imaginary parts. With `PACKED` the parts are two real planes, and
/// their total is returned as the real part.
#[inline(always)]
pub fn dot_planes<T: Float, const PACKED: bool>(
    weights: &[[T; 2]],
    plane: impl Fn(usize) -> [T; 2],
) -> [T; 2] {
    let first = plane(0);
    let mut sum = [first[0] * weights[0][0], first[1] * weights[0][1]];
    for (index, &weights) in weights[1..].iter().enumerate() {
        sum = scale_parts_add(plane(index + 1), weights, sum);
    }
    if PACKED { [sum[0] + sum[1], T::ZERO] } else { sum }
}
