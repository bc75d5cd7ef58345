//! Spreading and interpolation in 3D `f64`, as matrix products on sm_90's tensor cores.
//!
//! A block walks one job along z as in [`super::spread`], and each of its warps holds 64 cells of every plane in the
//! window. In each round, every thread writes one point's kernel weights to shared memory. The points that start on one
//! plane are then applied together, by one product for each plane of the window:
//!
//! - Spreading takes four points: `plane[x, y] += Σₚ (valueₚ φₚ(x)) · (φₚ(y) φₚ(z))`.
//! - Interpolation takes eight: `column[x, p] += Σ_y plane[x, y] · (φₚ(y) φₚ(z))`. Shuffles then sum along x, and the
//!   warps' partial sums meet in shared memory.

use core::hint::select_unpredictable;

use rustnufft_shared::device::gridding::GriddingArgs;
use rustnufft_shared::device::tile::{Form, Tile, Verb};

use crate::complex::add;
use crate::intrinsics::{Shared, atomic, hold_back, opaque, opaque_address, shared, thread, warp};
use crate::lanes::{lane, trade};
use crate::sort::point::{Packed, Point};
use crate::walk::pencil::{NO_PLANE, Pencil};
use crate::walk::window::Window;
use crate::walk::{fixed_point, ring, row};

/// The layout of the block's shared memory in one round: each point's record of weights, then its partial sums, then
/// its first plane.
struct Round<const W: usize, const FORM: usize, const PACKED: bool, const SPREAD: bool>;

impl<const W: usize, const FORM: usize, const PACKED: bool, const SPREAD: bool>
    Round<W, FORM, PACKED, SPREAD>
{
    const VERB: Verb = if SPREAD { Verb::Spread } else { Verb::Interpolate };
    const TILE: Tile = Tile::new(8, 3, W, Form::ALL[FORM]).packed_if(PACKED);
    const POINTS: u32 = Self::TILE.threads() as u32;

    #[inline(always)]
    fn record(slot: u32) -> Shared<f64> {
        shared::base().at(slot * Self::TILE.record(Self::VERB).pitch as u32)
    }

    #[inline(always)]
    fn partial_sum(warp: u32, slot: u32) -> Shared<[f64; 2]> {
        Self::record(Self::POINTS).cast().at(warp * Self::POINTS + slot)
    }

    #[inline(always)]
    fn plane(slot: u32) -> Shared<u32> {
        Self::partial_sum(if SPREAD { 0 } else { Self::TILE.slices as u32 }, 0).cast().at(slot)
    }

    /// Writes this thread's record: the point's kernel weights along each axis, padded with zeros to the tile.
    #[inline(always)]
    fn write(args: &GriddingArgs<f64>, point: &Point<f64>) {
        let layout = Self::TILE.record(Self::VERB);
        let record = Self::record(thread::thread_idx_x());
        // Every other group of four lanes clears its pairs in swapped order, which keeps the stores on different banks.
        let flip = lane() / 4 % 2;
        // Interpolation, and the widest windows, leave no registers for an unrolled loop's addresses.
        for pair in 0..if SPREAD && W < 14 { layout.z as u32 / 2 } else { opaque(layout.z as u32 / 2) } {
            shared::store(record.cast().at(pair ^ flip), [0.0f64; 2]);
        }
        row::scatter(record.at(point.cell[0]), args.polynomials.weights::<W>(point.offset[0]));
        row::scatter(
            record.at(layout.y as u32 + point.cell[1]),
            args.polynomials.weights::<W>(point.offset[1]),
        );
        // At these widths and packings, evaluating the kernel on all three axes at once would spill registers.
        if if SPREAD { W == 14 && !PACKED } else { PACKED } {
            hold_back();
        }
        let along_z = args.polynomials.weights::<W>(point.offset[2]);
        ring::store_weights(record.at(layout.z as u32), (point.cell[2], Self::TILE.real_planes()), along_z);
        shared::store(Self::plane(thread::thread_idx_x()), Pencil::<f64, 3, PACKED>::plane(point));
    }

    /// The plane of the point in slot `first`, and the end of the run of points on that plane. A run is cut at 32
    /// points.
    #[inline(always)]
    fn run(first: u32, count: u32) -> (u32, u32) {
        let own = if first + lane() < count { shared::load(Self::plane(first + lane())) } else { NO_PLANE };
        let plane = warp::shuffle(own, 0);
        (plane, first + warp::ballot(own == plane).count_ones())
    }

    #[inline(always)]
    fn along_z(record: Shared<f64>) -> [[f64; 2]; W] {
        ring::load_weights::<f64, W, PACKED>(record.at(Self::TILE.record(Self::VERB).z as u32))
    }
}

/// This thread's warp, and its coordinates in the tensor cores' matrix fragments: `lane / 4` and `lane % 4`.
#[inline(always)]
fn position() -> (u32, u32, u32) {
    (thread::thread_idx_x() / 32, lane() / 4, lane() % 4)
}

#[inline(always)]
pub fn spread<T, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    args: &GriddingArgs<f64>,
) {
    let layout = Round::<W, FORM, PACKED, true>::TILE.record(Verb::Spread);
    let points = Round::<W, FORM, PACKED, true>::POINTS;
    let pencil = Pencil::<f64, 3, PACKED>::of_block(args);
    let (own_warp, high, low) = position();
    // A warp holds 8 × 8 cells, with real and imaginary parts in neighbouring rows of the matrix, so
    // that one atomic instruction covers whole sectors.
    let x = 8 * (own_warp % 2) + high / 2;
    let y = 8 * (own_warp / 2);
    let part = high % 2;
    let column = |element: u32| pencil.column(x + 4 * (element / 2), y + 2 * low + element % 2);
    let columns = [column(0), column(1), column(2), column(3)];
    let mut window = [[[0.0; 2]; 2]; W];
    let depth = ring::depth(W, PACKED);

    let (mut first, end) = (pencil.job.start, pencil.job.end);
    let own = thread::thread_idx_x();
    let load = |index: u32, first: u32| {
        (pencil.point(first + own), pencil.load_value(pencil.pass, index), pencil.weight(first + own))
    };
    let mut next = load(pencil.index(first + own), first);
    let mut z = Pencil::<f64, 3, PACKED>::plane(&pencil.point(first).unpack());
    let mut after_next = pencil.index(first + points + own);
    let mut done = 0;
    let mut count = 0;
    loop {
        if done == count && first < end {
            let (point, value, weight) = next;
            (done, count) = (0, (end - first).min(points));
            thread::sync_threads();
            if own < count {
                Round::<W, FORM, PACKED, true>::write(args, &point.unpack());
                let at = Round::<W, FORM, PACKED, true>::record(own).at(layout.value as u32);
                shared::store(at.cast(), pencil.strength(&point.unpack(), value, weight));
            }
            first += points;
            next = load(after_next, first);
            after_next = pencil.index(first + points + own);
            thread::sync_threads();
        }
        let (plane, run_end) = Round::<W, FORM, PACKED, true>::run(done, count);
        for step in 0..opaque((plane - z).min(depth as u32)) {
            let start = pencil.grid_start(pencil.pass) + pencil.plane_start(z + step);
            let [near, far] = ring::exchange(&mut window, depth, (z + step) % depth as u32, [[0.0; 2]; 2]);
            let mut sums = [near[0], near[1], far[0], far[1]];
            if !args.fixed.is_used() {
                let start = opaque_address(args.grids.cells.at(start).cast::<f64>().at(part as usize))
                    .cast::<[f64; 2]>();
                for (&sum, &column) in sums.iter().zip(&columns) {
                    let at = opaque_address(start.at(opaque(column) as usize));
                    if sum != 0.0 {
                        atomic::add(at.cast(), sum);
                    }
                }
            } else {
                for element in 0..opaque(4) {
                    if sums[0] != 0.0 {
                        let cell = start + column(element) as usize;
                        // The sums are scaled here, since scaling the values would take registers that the window
                        // needs.
                        let sum = fixed_point::scaling(&args.fixed, opaque(pencil.pass))(sums[0]);
                        fixed_point::add(&args.fixed, cell, opaque(part) as usize, sum);
                    }
                    sums = [sums[1], sums[2], sums[3], 0.0];
                }
            }
        }
        if plane == NO_PLANE {
            return;
        }
        z = plane;
        while done < run_end {
            let record = Round::<W, FORM, PACKED, true>::record((done + low).min(run_end - 1));
            let field = |at: u32| shared::load(record.at(at));
            let value = select_unpredictable(done + low < run_end, field(layout.value as u32 + part), 0.0);
            let along_x = [field(x) * value, field(x + 4) * value];
            let along_y = field(layout.y as u32 + y + high);
            if PACKED {
                for (slot, plane) in window[..depth].iter_mut().enumerate() {
                    let along_z = field(layout.z as u32 + part + 2 * slot as u32);
                    warp::mma_m16n8k4(plane, [along_x[0] * along_z, along_x[1] * along_z], along_y);
                }
            } else {
                for (plane, along_z) in
                    window.iter_mut().zip(&Round::<W, FORM, PACKED, true>::along_z(record))
                {
                    warp::mma_m16n8k4(plane, along_x, along_y * along_z[0]);
                }
            }
            done += 4;
        }
        done = run_end;
    }
}

#[inline(always)]
pub fn interpolate<T, const D: usize, const W: usize, const FORM: usize, const PACKED: bool>(
    args: &GriddingArgs<f64>,
) {
    let (tile, points) = (Round::<W, FORM, PACKED, false>::TILE, Round::<W, FORM, PACKED, false>::POINTS);
    let pencil = Pencil::<f64, 3, PACKED>::of_block(args);
    let (own_warp, high, low) = position();
    let own = thread::thread_idx_x();
    let mut window = Window::<f64, W, PACKED>::new(&pencil, 2, |half| [high + 8 * half, 4 * own_warp + low]);

    // The window leaves no registers to load points ahead; other blocks cover the wait.
    let mut first = pencil.job.start;
    while first < pencil.job.end {
        let count = (pencil.job.end - first).min(points);
        if own < count {
            Round::<W, FORM, PACKED, false>::write(
                args,
                &Packed::load::<f64>(args.points, 3, first + opaque(own)).unpack(),
            );
        }
        thread::sync_threads();

        let mut done = 0;
        while done < count {
            let (plane, run_end) = Round::<W, FORM, PACKED, false>::run(done, count);
            window.move_to(&pencil, plane);
            let record = |slot: u32| Round::<W, FORM, PACKED, false>::record(slot.min(run_end - 1));
            while done < run_end {
                let along_y = shared::load(
                    record(done + high).at(tile.record(Verb::Interpolate).y as u32 + 4 * own_warp + low),
                );
                let mut columns = [[[0.0; 2]; 2]; 2];
                let along_z = Round::<W, FORM, PACKED, false>::along_z(record(done + high));
                for (cells, along_z) in window.planes.iter().zip(&along_z[..tile.depth()]) {
                    // A product has one weight for each point, so packed planes take one for each part.
                    for (index, sums) in columns.iter_mut().enumerate() {
                        let cells = if PACKED { [cells[0][index], cells[1][index]] } else { cells[index] };
                        warp::mma_m16n8k4(sums, cells, along_y * along_z[index]);
                    }
                }
                let mut sums = [[0.0; 2]; 2];
                for (which, sum) in sums.iter_mut().enumerate() {
                    let along_x = record(done + 2 * low + which as u32).at(high);
                    let near = shared::load(along_x);
                    let far = shared::load(along_x.at(8));
                    *sum = crate::walk::interpolate::dot(&[near, far], |half| match PACKED {
                        true => [columns[0][half][which], columns[1][half][which]],
                        false => [columns[half][0][which], columns[half][1][which]],
                    });
                }
                // Each exchange halves the numbers that a lane is still summing.
                let of_point = [trade([sums[0][0], sums[1][0]], 4), trade([sums[0][1], sums[1][1]], 4)];
                let of_part = trade(of_point, 8);
                let sum = of_part + warp::shuffle(of_part, lane() ^ 16);
                let slot = done + 2 * low + high % 2;
                if high < 4 && slot < run_end {
                    shared::store(
                        Round::<W, FORM, PACKED, false>::partial_sum(own_warp, slot).cast().at(high / 2),
                        sum,
                    );
                }
                done += 8;
            }
            done = run_end;
        }
        thread::sync_threads();

        if own < count {
            let mut sum = [0.0; 2];
            for warp in 0..tile.slices as u32 {
                sum = add(sum, shared::load(Round::<W, FORM, PACKED, false>::partial_sum(warp, opaque(own))));
            }
            let place = first + opaque(own);
            let sum = if PACKED { [sum[0] + sum[1], 0.0] } else { sum };
            pencil.store_value(
                pencil.reloaded().pass,
                &pencil.point(place).unpack(),
                sum,
                pencil.weight(place),
            );
        }
        first += points;
    }
}
