//! Taking a problem apart, and putting its pieces' results together.

use core::marker::PhantomData;

use super::{Formula, Inputs, Place, Shape, Unused, by_precision};
use crate::float::Float;

/// Adds `first` to totals in `f64`, or starts them with it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Accumulate<T> {
    adds: bool,
    element: PhantomData<T>,
}

impl<T> Accumulate<T> {
    pub fn new(adds: bool) -> Self {
        Self { adds, element: PhantomData }
    }
}

// SAFETY: it reads `first` only at the element's own index.
unsafe impl<T: Float> Formula for Accumulate<T> {
    type First = T;
    type Second = Unused;
    type Output = f64;

    const KERNEL: &'static str = by_precision::<T>("accumulate_f32", "accumulate_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, f64>) -> f64 {
        inputs.first(place.index).widen() + if self.adds { inputs.previous() } else { 0.0 }
    }
}

/// `first[row][second[column]]`, where the rows of `first` have `len` complex numbers, and zero past them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reorder<I, O> {
    len: usize,
    elements: PhantomData<(I, O)>,
}

impl<I, O> Reorder<I, O> {
    pub fn new(len: usize) -> Self {
        Self { len, elements: PhantomData }
    }
}

// SAFETY: it reads `second` at the column, and `first` within the row, since it compares the index with `len`.
unsafe impl<I: Float, O: Float> Formula for Reorder<I, O> {
    type First = [I; 2];
    type Second = u32;
    type Output = [O; 2];

    /// There is no kernel from `f32` to `f64`, since no caller widens.
    const KERNEL: &'static str =
        by_precision::<I>("reorder_f32_f32", by_precision::<O>("reorder_f64_f32", "reorder_f64_f64"));

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(I::IS_DOUBLE || !O::IS_DOUBLE);
        [output.rows().saturating_mul(self.len), output.columns.min(output.len)]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[I; 2], u32, [O; 2]>) -> [O; 2] {
        let index = inputs.second(place.column) as usize;
        let [re, im] =
            if index < self.len { inputs.first(place.row * self.len + index) } else { [I::ZERO; 2] };
        [O::narrow(re.widen()), O::narrow(im.widen())]
    }

    fn work(&self) -> usize {
        2
    }
}
