//! A line of a grid that is not packed.

use core::hint::select_unpredictable;

use rustnufft_shared::device::fourier::FftArgs;
use rustnufft_shared::device::{Global, Numbers};
use rustnufft_shared::float::Float;
use rustnufft_shared::symmetry::opposite;

use crate::complex::{add, conjugate, multiply};
use crate::fourier::line::{Line, along, cells, correct, locate, offset};
use crate::fourier::modes::Modes;
use crate::intrinsics::{atomic, global, opaque, opaque_address};
use crate::subnormal;

/// With `REAL` the user's modes are real, and the grid may be a slab. Otherwise neither is.
/// Only with `WEIGHTS` may they have weights, whose code is half of a kernel's time to compile.
pub struct WholeLine<T, const REAL: bool, const WEIGHTS: bool> {
    cells: Global<[T; 2]>,
    /// The line's image in a slab's margin, or null.
    mirror: Global<[T; 2]>,
    modes: Modes<T>,
}

impl<T: Float, const REAL: bool, const WEIGHTS: bool> Line<T> for WholeLine<T, REAL, WEIGHTS> {
    #[inline(always)]
    fn new(args: &FftArgs<T>, index: u32) -> Self {
        let (place @ [fast, slow], grid) = locate(args, index);
        let modes = if args.array.modes.data.is_null() {
            Modes {
                modes: Numbers { data: cells(args, grid, place).cast(), parts: 2 },
                weights: Numbers::NONE,
                summed: false,
            }
        } else {
            Modes::of_grid(&args.array, grid, offset(args.mode_strides.across, place))
        };
        let (is_mirrored, plane) = args.slab.mirror(slow);
        Self {
            cells: opaque_address(cells(args, grid, place)),
            mirror: if REAL && is_mirrored {
                cells(args, grid, [opposite(fast, args.across[0]), plane])
            } else {
                Global::NULL
            },
            modes: Modes {
                modes: Numbers { data: opaque_address(modes.modes.data), ..modes.modes },
                ..modes
            },
        }
    }

    #[inline(always)]
    fn load_cells<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R] {
        let mut values = [[T::ZERO; 2]; R];
        for (element, value) in values.iter_mut().enumerate() {
            let (is_stored, at) = self.cell(args, bin(element));
            *value = if REAL { global::load_pair_if(is_stored, at) } else { global::load(at) };
        }
        if !self.mirror.is_null() {
            for (element, value) in values.iter_mut().enumerate() {
                *value = add(*value, conjugate(global::load(self.image(args, bin(element)))));
            }
        }
        values
    }

    #[inline(always)]
    fn store_cells(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32, values: &[[T; 2]]) {
        for (element, &value) in values.iter().enumerate() {
            let (is_stored, at) = self.cell(args, bin(element));
            let at = if REAL { opaque_address(at) } else { at };
            if is_stored {
                global::store(at, value);
            }
        }
        if !self.mirror.is_null() {
            for (element, &value) in values.iter().enumerate() {
                global::store(self.image(args, bin(element)), conjugate(value));
            }
        }
    }

    #[inline(always)]
    fn load_modes<const R: usize>(&self, args: &FftArgs<T>, bin: impl Fn(usize) -> u32) -> [[T; 2]; R] {
        let mut values = [[T::ZERO; 2]; R];
        if self.has_real_modes() {
            for (element, value) in values.iter_mut().enumerate() {
                let (is_mode, at) = self.mode(args, bin(element));
                let mode = global::load_constant(select_unpredictable(is_mode, at, self.modes.modes.data));
                value[0] = select_unpredictable(is_mode, mode, T::ZERO);
            }
        } else {
            for (element, value) in values.iter_mut().enumerate() {
                let (is_mode, at) = self.mode(args, bin(element));
                *value = global::load_pair_if(is_mode, at);
            }
        }
        values = correct(args, &bin, values);
        if const { WEIGHTS } && self.modes.is_weighted() {
            for (element, value) in values.iter_mut().enumerate() {
                *value = multiply(*value, self.weight(args, bin(element)));
            }
        }
        values
    }

    #[inline(always)]
    fn store_modes<const R: usize>(
        &self,
        args: &FftArgs<T>,
        bin: impl Fn(usize) -> u32,
        values: [[T; 2]; R],
    ) {
        let mut values = correct(args, &bin, values);
        if const { WEIGHTS } && self.modes.is_weighted() {
            for (element, value) in values.iter_mut().enumerate() {
                *value = multiply(*value, conjugate(self.weight(args, bin(element))));
            }
        }
        if const { WEIGHTS } && self.modes.is_weighted() && self.modes.summed {
            self.add_to_modes(args, bin, values);
        } else if self.has_real_modes() {
            self.write_modes(args, bin, &values, |at, value| global::store(at, value[0]));
        } else {
            self.write_modes(args, bin, &values, global::store);
        }
    }
}

impl<T: Float, const REAL: bool, const WEIGHTS: bool> WholeLine<T, REAL, WEIGHTS> {
    #[inline(always)]
    fn cell(&self, args: &FftArgs<T>, bin: u32) -> (bool, Global<[T; 2]>) {
        let (is_stored, place) = if REAL { args.cells.locate(bin) } else { (true, bin) };
        (is_stored, along(self.cells, place, args.grid_strides.along_bytes))
    }

    #[inline(always)]
    fn image(&self, args: &FftArgs<T>, bin: u32) -> Global<[T; 2]> {
        self.mirror.at(opposite(opaque(bin), args.axis.grid) as usize)
    }

    #[inline(always)]
    fn has_real_modes(&self) -> bool {
        REAL && self.modes.modes.is_real()
    }

    /// A bin's mode, as a real or a complex `V`.
    #[inline(always)]
    fn mode<V>(&self, args: &FftArgs<T>, bin: u32) -> (bool, Global<V>) {
        let (is_mode, place) = args.axis.locate(bin);
        let stride = args.mode_strides.along_bytes / (size_of::<[T; 2]>() / size_of::<V>()) as u32;
        (is_mode, along(self.modes.modes.data.cast(), place, stride))
    }

    /// The padding gets the first mode's, so that no load waits behind a branch.
    #[inline(always)]
    fn weight(&self, args: &FftArgs<T>, bin: u32) -> [T; 2] {
        let (is_mode, place) = args.axis.locate(opaque(bin));
        let weights = self.modes.weights;
        let at = along(
            weights.data,
            weights.parts * place * u32::from(is_mode),
            args.mode_strides.along_bytes / 2,
        );
        let imaginary = global::load_constant(at.at(weights.parts as usize - 1));
        [global::load_constant(at), if weights.is_real() { T::ZERO } else { imaginary }]
    }

    #[inline(always)]
    fn add_to_modes<const R: usize>(
        &self,
        args: &FftArgs<T>,
        bin: impl Fn(usize) -> u32,
        mut values: [[T; 2]; R],
    ) {
        let mut left_over = 0;
        if REAL {
            values = values.map(|value| [value[0], T::ZERO]);
            self.write_modes(args, &bin, &values, |at, value| match subnormal::is_at_risk_pair(value) {
                true => left_over |= subnormal::bits(value),
                false => atomic::add(at, value[0]),
            });
        } else {
            self.write_modes(args, &bin, &values, |at, value| match subnormal::is_at_risk_pair(value) {
                true => left_over |= subnormal::bits(value),
                false => atomic::add_pair(at, value),
            });
        }
        // The rare path rotates the values past a rolled loop, to spare code.
        for element in 0..if left_over << 1 == 0 { 0 } else { opaque(R as u32) } {
            let bin = bin(element as usize);
            if args.axis.locate(bin).0 && subnormal::is_at_risk_pair(values[0]) {
                match REAL {
                    true => subnormal::add(self.mode(args, bin).1, values[0][0]),
                    false => subnormal::add_any(self.mode(args, bin).1, values[0]),
                }
            }
            for later in 1..R {
                values[later - 1] = values[later];
            }
        }
    }

    #[inline(always)]
    fn write_modes<V>(
        &self,
        args: &FftArgs<T>,
        bin: impl Fn(usize) -> u32,
        values: &[[T; 2]],
        mut write: impl FnMut(Global<V>, [T; 2]),
    ) {
        for (element, &value) in values.iter().enumerate() {
            let (is_mode, at) = self.mode(args, bin(element));
            let at = opaque_address(at);
            if is_mode {
                write(at, value);
            }
        }
    }
}
