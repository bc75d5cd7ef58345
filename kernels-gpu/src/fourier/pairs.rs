//! Makes the FFT of a packed array serve as that of the real one.
//!
//! With real values the packed array is the grid, and these kernels meet the modes. With real modes it is the
//! modes' spectrum, and they work in place on the slab.

use rustnufft_shared::device::fourier::{DeconvolveArgs, PairArgs};
use rustnufft_shared::device::{BLOCK, Global};
use rustnufft_shared::float::Float;
use rustnufft_shared::index::ModeAxis;
use rustnufft_shared::phase::cis;
use rustnufft_shared::symmetry::{opposite, tangle, untangle};

use crate::complex::{add, conjugate, scale};
use crate::fourier::deconvolve::{cell, correction, ravel, specialised, unravel};
use crate::fourier::modes::{Modes, Summands};
use crate::intrinsics::global;

kernels! {
    "untangle_modes_f32"(PairArgs<f32>) => untangle_modes, BLOCK, 1;
    "untangle_modes_f64"(PairArgs<f64>) => untangle_modes, BLOCK, 1;
    "tangle_modes_f32"(PairArgs<f32>) => tangle_modes, BLOCK, 1;
    "tangle_modes_f64"(PairArgs<f64>) => tangle_modes, BLOCK, 1;
    "untangle_slab_f32"(PairArgs<f32>) => untangle_slab, BLOCK, 1;
    "untangle_slab_f64"(PairArgs<f64>) => untangle_slab, BLOCK, 1;
    "tangle_slab_f32"(PairArgs<f32>) => tangle_slab, BLOCK, 1;
    "tangle_slab_f64"(PairArgs<f64>) => tangle_slab, BLOCK, 1;
}

/// A stored bin in the first half of the planes, and the opposite one.
struct Pair<T> {
    places: [[u32; 3]; 2],
    /// The index of the pair's grid, or of its array of modes.
    array: usize,
    root: [T; 2],
}

impl<T: Float> Pair<T> {
    #[inline(always)]
    fn of_thread(args: &PairArgs<T>) -> Self {
        let [x, y, z] = args.stored.map(|axis| axis.modes);
        let (own, array) = unravel(&args.arrays);
        let other = [opposite(own[0], x), opposite(own[1], y), opposite(own[2], z)];
        Self { places: [own, other], array, root: cis::<T>(args.turns * f64::from(own[2])).map(T::narrow) }
    }

    /// Then the thread of the opposite bin has the same pair.
    #[inline(always)]
    fn is_in_one_plane(&self) -> bool {
        self.places[0][2] == self.places[1][2]
    }

    #[inline(always)]
    fn load(&self, args: &PairArgs<T>, grid: usize) -> [[T; 2]; 2] {
        self.places.map(|place| global::load(cell(&args.arrays, grid, place)))
    }

    /// The frequencies of the two bins that [`untangle`] gives.
    #[inline(always)]
    fn frequencies(&self, args: &PairArgs<T>) -> [[i32; 3]; 2] {
        let [x, y, z] = self.places[0];
        let (x, y) = (args.stored[0].frequency(x), args.stored[1].frequency(y));
        [[x, y, z as i32], [-x, -y, (args.stored[2].grid - z) as i32]]
    }
}

#[inline(always)]
fn find_mode<T>(args: &DeconvolveArgs<T>, frequency: [i32; 3]) -> Option<usize> {
    let [x, y, z]: [_; 3] = core::array::from_fn(|axis| args.axes[axis].find(frequency[axis]));
    (x.0 & y.0 & z.0).then(|| ravel([x.1, y.1, z.1], args.axes.map(|axis| axis.modes)))
}

#[inline(always)]
fn negated(frequency: [i32; 3]) -> [i32; 3] {
    frequency.map(|along| -along)
}

/// Calls `work` as [`specialised`] does, with constants for the absent axes of the stored bins too.
#[inline(always)]
fn specialised_pairs<T: Float>(args: &PairArgs<T>, work: impl Fn(&PairArgs<T>)) {
    specialised(
        &args.arrays,
        #[inline(always)]
        |&arrays, is_one_axis| {
            let stored =
                if is_one_axis { [ModeAxis::ABSENT, ModeAxis::ABSENT, args.stored[2]] } else { args.stored };
            work(&PairArgs { arrays, stored, ..*args })
        },
    )
}

#[inline(always)]
fn untangle_modes<T: Float>(args: &PairArgs<T>) {
    specialised_pairs(
        args,
        #[inline(always)]
        |args| untangle_pair(args),
    )
}

#[inline(always)]
fn tangle_modes<T: Float>(args: &PairArgs<T>) {
    specialised_pairs(
        args,
        #[inline(always)]
        |args| tangle_pair(args),
    )
}

/// A pair gives two bins and their conjugates, and so up to four modes.
#[inline(always)]
fn untangle_pair<T: Float>(args: &PairArgs<T>) {
    let arrays = &args.arrays;
    let pair = Pair::of_thread(args);
    let Some(summands) = Summands::new(&arrays.array, arrays.grid_count, pair.array) else { return };
    let [first, second] = pair.frequencies(args);
    let mode = |frequency: [i32; 3], is_own: bool| find_mode(arrays, frequency).filter(|_| is_own);
    let has_second = !pair.is_in_one_plane();
    let modes = [
        mode(first, true),
        mode(negated(first), pair.places[0][2] != 0),
        mode(second, has_second),
        mode(negated(second), has_second),
    ];
    let is_wanted = [modes[0].or(modes[1]).is_some(), modes[2].or(modes[3]).is_some()];
    if !(is_wanted[0] | is_wanted[1]) {
        return;
    }
    // The tables end at the highest frequency of a mode.
    let factor = |frequency: [i32; 3], is_wanted: bool| {
        if is_wanted { correction(arrays, frequency) } else { T::ZERO }
    };
    let factors = [factor(first, is_wanted[0]), factor(second, is_wanted[1])];
    summands.write(
        modes,
        #[inline(always)]
        |grid| {
            let [first, second] = untangle(pair.load(args, grid as usize), pair.root);
            let [first, second] = [scale(first, factors[0]), scale(second, factors[1])];
            [first, conjugate(first), second, conjugate(second)]
        },
    );
}

#[inline(always)]
fn tangle_pair<T: Float>(args: &PairArgs<T>) {
    let arrays = &args.arrays;
    let pair = Pair::of_thread(args);
    if pair.array as u64 >= arrays.grid_count {
        return;
    }
    let mode = |frequency: [i32; 3]| match find_mode(arrays, frequency) {
        Some(mode) => scale(
            Modes::of_grid(&arrays.array, pair.array as u32, mode).weighted(),
            correction(arrays, frequency),
        ),
        None => [T::ZERO; 2],
    };
    let [first, second] = pair.frequencies(args);
    let bins = [
        add(mode(first), conjugate(mode(negated(first)))),
        add(mode(second), conjugate(mode(negated(second)))),
    ];
    let [own, other] = tangle(bins, pair.root);
    global::store(cell(arrays, pair.array, pair.places[0]), own);
    if !pair.is_in_one_plane() {
        global::store(cell(arrays, pair.array, pair.places[1]), other);
    }
}

/// A cell of the slab, and its mirror image if that is stored too.
struct Cell<T> {
    own: Global<[T; 2]>,
    mirror: Option<Global<[T; 2]>>,
}

/// This thread's pair, unless another has it, and the two cells that [`untangle`] gives.
#[inline(always)]
fn pair_in_slab<T: Float>(args: &PairArgs<T>) -> Option<(Pair<T>, [Cell<T>; 2])> {
    let pair = Pair::of_thread(args);
    let [[x, y, z], [far_x, far_y, _]] = pair.places;
    let is_later = (y > far_y) | (y == far_y) & (x > far_x);
    if pair.array as u64 >= args.arrays.grid_count || pair.is_in_one_plane() && is_later {
        return None;
    }
    let at = |own: [u32; 2], far: [u32; 2], plane: u32| {
        let (is_mirrored, far_plane) =
            if z == 0 { ((x != far_x) | (y != far_y), plane) } else { args.slab.mirror(plane) };
        Cell {
            own: cell(&args.arrays, pair.array, [own[0], own[1], plane]),
            mirror: is_mirrored.then(|| cell(&args.arrays, pair.array, [far[0], far[1], far_plane])),
        }
    };
    let cells = [at([x, y], [far_x, far_y], z), at([far_x, far_y], [x, y], args.slab.middle() - z)];
    Some((pair, cells))
}

#[inline(always)]
fn untangle_slab<T: Float>(args: &PairArgs<T>) {
    let Some((pair, cells)) = pair_in_slab(args) else { return };
    for (cell, &value) in cells.iter().zip(&untangle(pair.load(args, pair.array), pair.root)) {
        global::store(cell.own, value);
        if let Some(mirror) = cell.mirror {
            global::store(mirror, conjugate(value));
        }
    }
}

#[inline(always)]
fn tangle_slab<T: Float>(args: &PairArgs<T>) {
    let Some((pair, [first, second])) = pair_in_slab(args) else { return };
    let load = |cell: &Cell<T>| {
        add(
            global::load(cell.own),
            cell.mirror.map_or([T::ZERO; 2], |mirror| conjugate(global::load(mirror))),
        )
    };
    let is_one_cell = first.own.address == second.own.address;
    let [own, other] =
        tangle([load(&first), if is_one_cell { [T::ZERO; 2] } else { load(&second) }], pair.root);
    let far = cell(&args.arrays, pair.array, pair.places[1]);
    if far.address == first.own.address {
        global::store(far, add(own, other));
    } else {
        global::store(first.own, own);
        global::store(far, other);
    }
}
