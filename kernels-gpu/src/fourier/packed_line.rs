//! A line of a packed grid of several axes, whose modes are complex and have no weights.
//!
//! The pass along z transforms real planes, at the frequencies along x from zero up, and reaches both their modes and
//! the opposite ones. Planes are packed or unpacked as they are loaded, which needs no other thread:
//!
//! - Towards the modes, the pass along z unpacks each line with the opposite one.
//! - Towards the grid, it leaves even planes at the start of each row, and odd ones backwards after them. The pass
//!   along x packs those.

use core::hint::select_unpredictable;

use rustnufft_shared::device::Global;
use rustnufft_shared::device::fourier::FftArgs;
use rustnufft_shared::float::Float;
use rustnufft_shared::symmetry::{opposite, pack, unpack};

use crate::complex::{add, conjugate, conjugate_if};
use crate::fourier::line::{Line, along, cells, correct, locate, offset};
use crate::intrinsics::{global, opaque, opaque_address};

pub struct PackedLine<T, const TO_MODES: bool> {
    /// The cells of this line, and those of the opposite line or of the odd planes.
    cells: [Global<[T; 2]>; 2],
    /// The modes of this line and of the opposite line. Either may be null.
    modes: [Global<[T; 2]>; 2],
}

impl<T: Float, const TO_MODES: bool> Line<T> for PackedLine<T, TO_MODES> {
    #[inline(always)]
    fn new(args: &FftArgs<T>, index: u32) -> Self {
        let (place @ [x, y], grid) = locate(args, index);
        let [along_x, along_y] = args.bands;
        let other = if TO_MODES {
            [opposite(x, along_x.modes), opposite(y, along_y.modes)]
        } else {
            [along_x.modes.wrapping_sub(x), y]
        };
        let modes = |sign: i32| {
            let (x, y) =
                (args.modes[0].find(sign * x as i32), args.modes[1].find(sign * along_y.frequency(y)));
            let start = grid as usize * args.array.modes_per_set as usize
                + offset(args.mode_strides.across, [x.1, y.1]);
            let is_reached = x.0 & y.0 & (sign > 0 || place[0] > 0);
            opaque_address(if is_reached { args.array.modes.data.cast().at(start) } else { Global::NULL })
        };
        Self {
            cells: [place, other].map(|place| opaque_address(cells(args, grid, place))),
            modes: [modes(1), modes(-1)],
        }
    }

    #[inline(always)]
    fn load_cells<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R] {
        let mut values = [[T::ZERO; 2]; R];
        for (element, value) in values.iter_mut().enumerate() {
            let load = |side: usize| {
                global::load_constant(along(
                    self.cells[side],
                    bin(element) / 2,
                    args.grid_strides.along_bytes,
                ))
            };
            *value = choose(bin(element) % 2 == 1, unpack([load(0), load(1)]));
        }
        values
    }

    #[inline(always)]
    fn store_cells(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32, values: &[[T; 2]]) {
        let shift = u32::from(!is_along_x(args));
        for (element, &value) in values.iter().enumerate() {
            let line = select_unpredictable(bin(element) & shift == 0, self.cells[0], self.cells[1]);
            global::store(along(line, bin(element) >> shift, args.grid_strides.along_bytes), value);
        }
    }

    #[inline(always)]
    fn load_modes<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R] {
        let mut values = [[T::ZERO; 2]; R];
        if is_along_x(args) {
            for (element, value) in values.iter_mut().enumerate() {
                let bin = opaque(bin(element));
                let band = args.bands[0];
                let frequency = bin.min(band.grid - bin);
                let load = |place: u32| {
                    global::load_pair_if(frequency <= band.negative, self.cells[0].at(place as usize))
                };
                let both = pack([load(frequency), load(band.modes.wrapping_sub(frequency))]);
                *value = select_pair(bin == 0, add(both[0], both[1]), choose(frequency != bin, both));
            }
        } else {
            for (element, value) in values.iter_mut().enumerate() {
                let [own, other] = [0, 1].map(|side| {
                    let (is_mode, at) = self.mode(args, side, bin(element));
                    global::load_pair_if(is_mode, at)
                });
                *value = add(own, conjugate(other));
            }
        }
        correct(args, bin, values)
    }

    #[inline(always)]
    fn store_modes<const R: usize>(
        &self,
        args: &FftArgs<T>,
        bin: impl Fn(usize) -> u32,
        values: [[T; 2]; R],
    ) {
        for (element, &value) in correct(args, &bin, values).iter().enumerate() {
            for side in 0..2 {
                let (is_mode, at) = self.mode(args, side, bin(element));
                let at = opaque_address(at);
                if is_mode {
                    global::store(at, conjugate_if(side == 1, value));
                }
            }
        }
    }
}

impl<T: Float, const TO_MODES: bool> PackedLine<T, TO_MODES> {
    #[inline(always)]
    fn mode(&self, args: &FftArgs<T>, side: usize, bin: u32) -> (bool, Global<[T; 2]>) {
        let (is_mode, place) = args.axis.locate(if side == 0 { bin } else { opposite(bin, args.axis.grid) });
        (is_mode & !self.modes[side].is_null(), along(self.modes[side], place, args.mode_strides.along_bytes))
    }
}

#[inline(always)]
fn is_along_x<T>(args: &FftArgs<T>) -> bool {
    args.array.modes.data.is_null()
}

#[inline(always)]
fn select_pair<T: Float>(wanted: bool, yes: [T; 2], no: [T; 2]) -> [T; 2] {
    [select_unpredictable(wanted, yes[0], no[0]), select_unpredictable(wanted, yes[1], no[1])]
}

#[inline(always)]
fn choose<T: Float>(is_second: bool, [first, second]: [[T; 2]; 2]) -> [T; 2] {
    select_pair(is_second, second, first)
}
