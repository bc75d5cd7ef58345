//! Converts between a real grid and its [packed](crate::symmetry) form. A formula's row is a plane of the output.

use core::marker::PhantomData;

use super::{Formula, Inputs, Place, Shape, Unused, by_precision, past};
use crate::float::Float;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pack<T> {
    pub plane: usize,
    pub element: PhantomData<T>,
}

// SAFETY: it reads at most `row + 1` planes past the element's own index.
unsafe impl<T: Float> Formula for Pack<T> {
    type First = T;
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("pack_f32", "pack_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [past(output.rows(), self.plane, output.len), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, [T; 2]>) -> [T; 2] {
        let even = place.index + place.row * self.plane;
        [inputs.first(even), inputs.first(even + self.plane)]
    }
}

/// Unpacks a grid. `first` is the real and imaginary parts of the packed grid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Unpack<T> {
    pub plane: usize,
    pub element: PhantomData<T>,
}

// SAFETY: it reads within the first `2 * columns` parts of the pair of planes that holds the row.
unsafe impl<T: Float> Formula for Unpack<T> {
    type First = T;
    type Second = Unused;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("unpack_f32", "unpack_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [past((output.rows() - 1) / 2, self.plane, output.columns).saturating_mul(2), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, T>) -> T {
        inputs.first(2 * (place.row / 2 * self.plane + place.column) + place.row % 2)
    }
}
