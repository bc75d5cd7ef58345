//! The element-wise steps of the iterative operators.

use core::marker::PhantomData;

use super::{Formula, Inputs, Place, Unused, by_precision};
use crate::float::Float;

/// `factor · first[offset + index · stride]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pick<I, O> {
    offset: usize,
    stride: usize,
    factor: f64,
    elements: PhantomData<(I, O)>,
}

impl<I, O> Pick<I, O> {
    pub fn new(offset: usize, stride: usize, factor: f64) -> Self {
        Self { offset, stride, factor, elements: PhantomData }
    }
}

impl<I: Float, O: Float> Formula for Pick<I, O> {
    type First = I;
    type Second = Unused;
    type Output = O;

    const KERNEL: &'static str = by_precision::<I>(
        by_precision::<O>("pick_f32_f32", "pick_f32_f64"),
        by_precision::<O>("pick_f64_f32", "pick_f64_f64"),
    );

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<I, Unused, O>) -> O {
        O::narrow(self.factor * inputs.first(self.offset + place.index * self.stride).widen())
    }
}

/// Multiplies each row of complex numbers, in place, by the real weights in `first`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Weigh<T>(PhantomData<T>);

impl<T: Float> Formula for Weigh<T> {
    type First = T;
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("weigh_f32", "weigh_f64");

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, [T; 2]>) -> [T; 2] {
        let ([re, im], weight) = (inputs.previous(), inputs.first(place.column));
        [re * weight, im * weight]
    }
}

/// `kept · previous + added · first`, where `second[row]` is `[kept, added]`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Combine<T>(PhantomData<T>);

impl<T: Float> Formula for Combine<T> {
    type First = [T; 2];
    type Second = [f64; 2];
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("combine_f32", "combine_f64");

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], [f64; 2], [T; 2]>) -> [T; 2] {
        let [kept, added] = inputs.second(place.row);
        // A factor of zero drops its term even if that is NaN.
        let old = if kept == 0.0 { [T::ZERO; 2] } else { inputs.previous() };
        let new = if added == 0.0 { [T::ZERO; 2] } else { inputs.first(place.index) };
        let part = |i: usize| T::narrow(kept * old[i].widen() + added * new[i].widen());
        [part(0), part(1)]
    }
}

/// The complex number one.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct One<T>(PhantomData<T>);

impl<T: Float> Formula for One<T> {
    type First = Unused;
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("one_f32", "one_f64");

    #[inline(always)]
    fn evaluate(&self, _: Place, _: &impl Inputs<Unused, Unused, [T; 2]>) -> [T; 2] {
        [T::ONE, T::ZERO]
    }
}

/// Divides real weights, in place, by the real densities in `first`. Both are held as complex numbers.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Flatten<T>(PhantomData<T>);

impl<T: Float> Formula for Flatten<T> {
    type First = [T; 2];
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("flatten_f32", "flatten_f64");

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], Unused, [T; 2]>) -> [T; 2] {
        let density = inputs.first(place.index)[0].widen();
        let weight = if density > 0.0 { inputs.previous()[0].widen() / density } else { 0.0 };
        [T::narrow(weight), T::ZERO]
    }
}
