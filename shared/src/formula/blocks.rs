//! The way of values into the blocks of a split type 3, and of their sums out of them.

use core::marker::PhantomData;

use super::{Formula, Inputs, Loop, Place, Shape, Unused, by_precision};
use crate::float::Float;

/// `first[row][second[column]]`, where the rows of `first` have `len` complex numbers.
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

impl<I: Float, O: Float> Formula for Reorder<I, O> {
    type First = [I; 2];
    type Second = u32;
    type Output = [O; 2];

    /// Nothing is widened.
    const KERNEL: &'static str =
        by_precision::<I>("reorder_f32_f32", by_precision::<O>("reorder_f64_f32", "reorder_f64_f64"));

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(self.len > 0 && (I::IS_DOUBLE || !O::IS_DOUBLE));
        [output.rows() * self.len, output.columns]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[I; 2], u32, [O; 2]>) -> [O; 2] {
        // The reach must hold whatever the indices are.
        let index = (inputs.second(place.column) as usize).min(self.len - 1);
        let [re, im] = inputs.first(place.row * self.len + index);
        [O::narrow(re.widen()), O::narrow(im.widen())]
    }

    fn work(&self) -> usize {
        2
    }
}

/// Adds `first` to sums in double precision, or with `clears` sets them to zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Accumulate<T> {
    pub clears: bool,
    pub element: PhantomData<T>,
}

impl<T: Float> Formula for Accumulate<T> {
    type First = [T; 2];
    type Second = Unused;
    type Output = [f64; 2];

    const KERNEL: &'static str = by_precision::<T>("accumulate_f32", "accumulate_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [if self.clears { 0 } else { output.len }, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], Unused, [f64; 2]>) -> [f64; 2] {
        if self.clears {
            return [0.0; 2];
        }
        let (sum, [re, im]) = (inputs.previous(), inputs.first(place.index));
        [sum[0] + re.widen(), sum[1] + im.widen()]
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        match self.clears {
            true => run.over(Self { clears: true, ..self }),
            false => run.over(Self { clears: false, ..self }),
        }
    }
}
