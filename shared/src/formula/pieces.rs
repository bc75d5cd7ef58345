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

impl<T: Float> Formula for Accumulate<T> {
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

/// `first[second[index]]`, or zero where that is past the `len` elements of `first`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Permute<T> {
    len: usize,
    element: PhantomData<T>,
}

impl<T> Permute<T> {
    pub fn new(len: usize) -> Self {
        Self { len, element: PhantomData }
    }
}

impl<T: Float> Formula for Permute<T> {
    type First = [T; 2];
    type Second = u32;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("permute_f32", "permute_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [self.len, output.len]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], u32, [T; 2]>) -> [T; 2] {
        let index = inputs.second(place.index) as usize;
        if index < self.len { inputs.first(index) } else { [T::ZERO; 2] }
    }

    fn work(&self) -> usize {
        4
    }
}
