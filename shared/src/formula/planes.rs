//! Between a real grid and its [packed](crate::symmetry) form. A row is a plane of the output.

use core::marker::PhantomData;

use super::{Formula, Inputs, Place, Shape, Unused, by_precision};
use crate::float::Float;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pack<T> {
    pub plane: usize,
    pub element: PhantomData<T>,
}

impl<T: Float> Formula for Pack<T> {
    type First = T;
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("pack_f32", "pack_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len + output.rows() * self.plane, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, [T; 2]>) -> [T; 2] {
        let even = place.index + place.row * self.plane;
        [inputs.first(even), inputs.first(even + self.plane)]
    }
}

/// `first` is the packed grid's parts.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Unpack<T> {
    pub plane: usize,
    pub element: PhantomData<T>,
}

impl<T: Float> Formula for Unpack<T> {
    type First = T;
    type Second = Unused;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("unpack_f32", "unpack_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [(output.rows() - 1) / 2 * 2 * self.plane + 2 * output.columns, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, T>) -> T {
        inputs.first(2 * (place.row / 2 * self.plane + place.column) + place.row % 2)
    }
}
