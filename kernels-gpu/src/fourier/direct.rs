//! Types 1 and 2 as plain sums, in one launch, for problems so small that launches are all they cost.

use core::hint::select_unpredictable;

use rustnufft_shared::device::BLOCK;
use rustnufft_shared::device::direct::{
    DIRECT_BLOCK, DirectArgs, DirectPoint, PrepareArgs, RUN, TURN_CELLS_LOG2,
};
use rustnufft_shared::device::tile::WARP;
use rustnufft_shared::float::Float;
use rustnufft_shared::phase::cis;

use crate::complex::{add, conjugate, load_weight, multiply, store_number, weigh};
use crate::fourier::modes::Modes;
use crate::intrinsics::{global, round_to_word, shared, thread, warp};
use crate::lanes::{lane, thread_in_launch, trade};
use crate::sort::coordinates::{Loaded, fold_point, set_of};

kernels! {
    "direct_prepare"(PrepareArgs) => prepare, BLOCK, 1;
    "direct_type1_f32"(DirectArgs<f32>) => type1, DIRECT_BLOCK, 4;
    "direct_type1_f64"(DirectArgs<f64>) => type1, DIRECT_BLOCK, 4;
    "direct_type2_f32"(DirectArgs<f32>) => type2, DIRECT_BLOCK, 4;
    "direct_type2_f64"(DirectArgs<f64>) => type2, DIRECT_BLOCK, 4;
}

#[inline(always)]
fn wave<T: Float>(turns: u64) -> [T; 2] {
    let [re, im] = cis::<T>(turns as i64 as f64 / (1u128 << 64) as f64);
    [T::narrow(re), T::narrow(im)]
}

#[inline(always)]
fn prepare(args: &PrepareArgs) {
    let index = thread_in_launch() as u32;
    if index >= args.point_count {
        return;
    }
    let loaded = Loaded::new(&args.axes, args.doubles_per_coordinate, index);
    let (cell, offset) =
        fold_point::<false>(&args.axes, args.dim, args.doubles_per_coordinate, loaded, args.first_bad);
    let turn = |axis: usize| {
        // With a kernel of no width, the point lies `(offset + 1) / 2` cells before its cell.
        let before = round_to_word((offset[axis] + 1.0) * (1u64 << (63 - TURN_CELLS_LOG2)) as f64);
        let turns = (u64::from(cell[axis]) << (64 - TURN_CELLS_LOG2)).wrapping_sub(before);
        if args.positive_exponent != 0 { turns } else { turns.wrapping_neg() }
    };
    let set = set_of(args.set_bounds, args.sets, index).into();
    let step = wave(turn(0).wrapping_mul(args.runs_per_row.into()));
    global::store(
        args.points.at(index as usize),
        DirectPoint { turns: [turn(0), turn(1), turn(2)], set, step },
    );
}

/// Up to [`RUN`] modes of evenly spaced frequencies along x. The runs of a row interleave, so that neighbouring
/// threads read neighbouring modes.
struct Run {
    /// Of the first mode, along x, y and z, counted from the lowest frequency.
    from_lowest: [u32; 3],
}

impl Run {
    /// Also the spacing of a run's frequencies.
    #[inline(always)]
    fn per_row<T>(args: &DirectArgs<T>) -> u32 {
        args.axes[0].modes.div_ceil(RUN as u32)
    }

    #[inline(always)]
    fn count<T>(args: &DirectArgs<T>) -> u32 {
        Self::per_row(args) * args.axes[1].modes * args.axes[2].modes
    }

    #[inline(always)]
    fn new<T>(args: &DirectArgs<T>, index: u32) -> Self {
        let first = index % Self::per_row(args);
        let row = index / Self::per_row(args);
        Self { from_lowest: [first, row % args.axes[1].modes, row / args.axes[1].modes] }
    }

    /// Where its `member`th mode is in the user's array, or its row's last if it has fewer; and whether it has.
    #[inline(always)]
    fn mode<T>(&self, args: &DirectArgs<T>, member: u32) -> (usize, bool) {
        let [x, y, z] = args.axes;
        let [along_x, along_y, along_z] = self.from_lowest;
        let row = z.place_from_lowest(along_z) * y.modes + y.place_from_lowest(along_y);
        let along_x = along_x + member * Self::per_row(args);
        ((row * x.modes + x.place_from_lowest(along_x.min(x.modes - 1))) as usize, along_x < x.modes)
    }

    #[inline(always)]
    fn first_wave<T: Float>(&self, args: &DirectArgs<T>, point: &DirectPoint) -> [T; 2] {
        let phase = |axis: usize| {
            let frequency = i64::from(self.from_lowest[axis]) - i64::from(args.axes[axis].negative);
            point.turns[axis].wrapping_mul(frequency as u64)
        };
        wave(phase(0).wrapping_add(phase(1)).wrapping_add(phase(2)))
    }
}

#[inline(always)]
fn step<T: Float>(point: &DirectPoint) -> [T; 2] {
    [T::narrow(point.step[0]), T::narrow(point.step[1])]
}

/// The sums of `N` complex numbers over the block; thread `i` below `N` gets the `i`th.
#[inline(always)]
fn block_sums<T: Float, const N: usize>(mut sums: [[T; 2]; N]) -> [T; 2] {
    let parts = sums.as_flattened_mut();
    let halvings = (2 * N).ilog2();
    for halving in 0..halvings {
        let half = N >> halving;
        for index in 0..half {
            parts[index] = trade([parts[index], parts[index + half]], 16 >> halving);
        }
    }
    let mut part = parts[0];
    for halving in halvings..5 {
        part += warp::shuffle(part, lane() ^ 16 >> halving);
    }
    let of_warps = shared::base::<T>();
    let own = thread::thread_idx_x();
    thread::sync_threads();
    if lane().is_multiple_of(32 >> halvings) {
        shared::store(of_warps.at(own >> (5 - halvings)), part);
    }
    thread::sync_threads();
    let mut sum = [T::ZERO; 2];
    for warp in 0..(DIRECT_BLOCK / WARP) as u32 {
        sum = add(sum, shared::load(of_warps.cast().at(warp * N as u32 + own % N as u32)));
    }
    sum
}

/// A block for each run of each array of modes, with its threads over the points.
#[inline(always)]
fn type1<T: Float>(args: &DirectArgs<T>) {
    let run = Run::new(args, thread::block_idx_x() % Run::count(args));
    let array = thread::block_idx_x() / Run::count(args);
    let first_vector = array / args.array.sets.value * args.array.maps.value;
    let set = array % args.array.sets.value;
    let own = thread::thread_idx_x();
    let bound = |set: u32| global::load_constant(args.set_bounds.at(set as usize));
    let (start, end) =
        if args.array.sets.value == 1 { (0, args.point_count) } else { (bound(set), bound(set + 1)) };
    let (mode, is_mode) = run.mode(args, own % RUN as u32);
    let modes_of = |vector: u32| Modes::of_grid(&args.array, vector * args.array.sets.value + set, mode);
    let mut total = [T::ZERO; 2];
    for vector in first_vector..first_vector + args.array.maps.value {
        let mut sums = [[T::ZERO; 2]; RUN];
        for index in (start + own..end).step_by(DIRECT_BLOCK) {
            let point = global::load_constant(args.points.at(index as usize));
            let value = global::load_number::<T, false>(
                args.values.at(vector as usize * args.point_count as usize + index as usize),
            );
            let value = weigh(
                &args.point_weights,
                value,
                conjugate(load_weight(&args.point_weights, index as usize)),
            );
            let mut term = multiply(value, run.first_wave(args, &point));
            for sum in &mut sums {
                (*sum, term) = (add(*sum, term), multiply(term, step(&point)));
            }
        }
        let modes = modes_of(vector);
        total = add(total, weigh(&modes.weights, block_sums(sums), conjugate(modes.weight(0))));
    }
    if own < RUN as u32 && is_mode {
        store_number(modes_of(first_vector).modes, total);
    }
}

/// A block for each point of each vector, with its threads over the runs.
#[inline(always)]
fn type2<T: Float>(args: &DirectArgs<T>) {
    let index = thread::block_idx_x() % args.point_count;
    let vector = thread::block_idx_x() / args.point_count;
    let point = global::load_constant(args.points.at(index as usize));
    let set = if args.array.sets.value == 1 { 0 } else { point.set as u32 };
    let modes = Modes::of_grid(&args.array, vector * args.array.sets.value + set, 0);
    let mut sum = [T::ZERO; 2];
    for run in (thread::thread_idx_x()..Run::count(args)).step_by(DIRECT_BLOCK) {
        let run = Run::new(args, run);
        let mut terms = [[T::ZERO; 2]; RUN];
        for (member, term) in terms.iter_mut().enumerate() {
            let (mode, is_mode) = run.mode(args, member as u32);
            *term = global::load_number::<T, false>(modes.modes.at(mode))
                .map(|part| select_unpredictable(is_mode, part, T::ZERO));
        }
        if modes.is_weighted() {
            for (member, term) in terms.iter_mut().enumerate() {
                *term = multiply(*term, modes.weight(run.mode(args, member as u32).0));
            }
        }
        let mut of_run = terms[RUN - 1];
        for member in (0..RUN - 1).rev() {
            of_run = add(multiply(of_run, conjugate(step(&point))), terms[member]);
        }
        sum = add(sum, multiply(of_run, conjugate(run.first_wave(args, &point))));
    }
    let sum = weigh(&args.point_weights, block_sums([sum]), load_weight(&args.point_weights, index as usize));
    if thread::thread_idx_x() == 0 {
        store_number(args.values.at(thread::block_idx_x() as usize), sum);
    }
}
