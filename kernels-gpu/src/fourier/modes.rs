//! Reads and writes the user's modes, with their weights and maps.

use rustnufft_shared::device::fourier::ModeArray;
use rustnufft_shared::device::{Global, Multipliers};
use rustnufft_shared::float::Float;

use crate::complex::load_weight;

/// The modes and weights that go with one grid, from some mode on.
#[derive(Clone, Copy)]
pub struct Modes<T> {
    pub modes: Global<[T; 2]>,
    pub weights: Multipliers<T>,
    /// Whether several grids add up into these modes, which were cleared.
    pub summed: bool,
}

impl<T: Float> Modes<T> {
    #[inline(always)]
    pub fn of_grid(array: &ModeArray<T>, grid: u32, first_mode: usize) -> Self {
        let (vector, set) = (grid / array.sets + array.first_map, grid % array.sets);
        let len = array.modes_per_set as usize;
        let modes = array
            .modes
            .at(((vector / array.maps) as usize * array.sets as usize + set as usize) * len + first_mode);
        let mut weights = array.weights;
        if !weights.data.is_null() {
            weights.data =
                weights.data.at(((vector % array.maps) as usize * len + first_mode) * weights.parts as usize);
        }
        Self { modes, weights, summed: array.maps > 1 }
    }

    #[inline(always)]
    pub fn is_weighted(&self) -> bool {
        !self.weights.data.is_null()
    }

    #[inline(always)]
    pub fn weight(&self, mode: usize) -> [T; 2] {
        load_weight(&self.weights, mode)
    }
}
