//! Reads and writes the user's modes, with their weights and maps.

use rustnufft_shared::device::Numbers;
use rustnufft_shared::device::fourier::ModeArray;
use rustnufft_shared::float::Float;

use crate::complex::{add, conjugate, load_weight, store_number, weigh};
use crate::intrinsics::global;

/// The modes and weights that go with one grid, from some mode on.
#[derive(Clone, Copy)]
pub struct Modes<T> {
    pub modes: Numbers<T>,
    pub weights: Numbers<T>,
    /// Whether several grids add up into these modes, which were cleared.
    pub summed: bool,
}

impl<T: Float> Modes<T> {
    #[inline(always)]
    pub fn of_grid(array: &ModeArray<T>, grid: u32, first_mode: usize) -> Self {
        let (in_flight, set) = array.sets.divide(grid);
        let (sum, map) = array.maps.divide(in_flight + array.first_map);
        let len = array.modes_per_set as usize;
        let modes =
            array.modes.at((sum as usize * array.sets.value as usize + set as usize) * len + first_mode);
        let mut weights = array.weights;
        if !weights.data.is_null() {
            let (sets, set) = if array.has_stacked_maps != 0 { (array.sets.value, set) } else { (1, 0) };
            weights = weights.at((map as usize * sets as usize + set as usize) * len + first_mode);
        }
        Self { modes, weights, summed: array.maps.value > 1 }
    }

    #[inline(always)]
    pub fn is_weighted(&self) -> bool {
        !self.weights.data.is_null()
    }

    #[inline(always)]
    pub fn weight(&self, mode: usize) -> [T; 2] {
        load_weight(&self.weights, mode)
    }

    /// The first mode, times its weight.
    #[inline(always)]
    pub fn weighted(&self) -> [T; 2] {
        weigh(&self.weights, global::load_number::<T, false>(self.modes), self.weight(0))
    }
}

/// The grids in flight that add up into one array of modes.
pub struct Summands<'a, T> {
    array: &'a ModeArray<T>,
    set: u32,
    /// Vectors, counted from the first map of the first sum.
    first: u32,
    end: u32,
}

impl<'a, T: Float> Summands<'a, T> {
    /// `None` past the last `output`.
    #[inline(always)]
    pub fn new(array: &'a ModeArray<T>, grid_count: u64, output: usize) -> Option<Self> {
        let (sum, set) = array.sets.divide(output as u32);
        let first = (sum * array.maps.value).max(array.first_map);
        let end =
            ((sum + 1) * array.maps.value).min(array.first_map + array.sets.divide(grid_count as u32).0);
        (first < end).then_some(Self { array, set, first, end })
    }

    /// Writes those of the `modes` that exist, given their `terms` for each grid. The maps add up in order, so any
    /// chunking gives the same bits.
    #[inline(always)]
    pub fn write<const N: usize>(&self, modes: [Option<usize>; N], terms: impl Fn(u32) -> [[T; 2]; N]) {
        let grid = |vector: u32| (vector - self.array.first_map) * self.array.sets.value + self.set;
        let output = Modes::of_grid(self.array, grid(self.first), 0).modes;
        let mut sums = [[T::ZERO; 2]; N];
        if self.array.maps.divide(self.first).1 != 0 {
            for index in 0..N {
                if let Some(mode) = modes[index] {
                    let at = output.at(mode);
                    sums[index] = if at.is_real() {
                        [global::load(at.data), T::ZERO]
                    } else {
                        global::load(at.data.cast())
                    };
                }
            }
        }
        for vector in self.first..self.end {
            let own = Modes::of_grid(self.array, grid(vector), 0);
            let terms = terms(grid(vector));
            for index in 0..N {
                let weight = conjugate(own.weight(modes[index].unwrap_or(0)));
                sums[index] = add(sums[index], weigh(&own.weights, terms[index], weight));
            }
        }
        for index in 0..N {
            if let Some(mode) = modes[index] {
                store_number(output.at(mode), sums[index]);
            }
        }
    }
}
