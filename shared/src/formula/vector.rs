//! The element-wise steps of the iterative operators.

use core::marker::PhantomData;

use super::{Formula, Inputs, Loop, Place, Shape, Unused, by_precision, past};
use crate::float::Float;

/// `factor · first[offset + row + column · stride]`, so that several rows take interleaved arrays apart.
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

// SAFETY: the index that it reads grows with the row and the column, and `reach` is past that of the last of both.
unsafe impl<I: Float, O: Float> Formula for Pick<I, O> {
    type First = I;
    type Second = Unused;
    type Output = O;

    const KERNEL: &'static str = by_precision::<I>(
        by_precision::<O>("pick_f32_f32", "pick_f32_f64"),
        by_precision::<O>("pick_f64_f32", "pick_f64_f64"),
    );

    fn reach(&self, output: Shape) -> [usize; 2] {
        [past(output.columns.min(output.len) - 1, self.stride, self.offset).saturating_add(output.rows()), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<I, Unused, O>) -> O {
        O::narrow(self.factor * inputs.first(self.offset + place.row + place.column * self.stride).widen())
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        match self.stride {
            1 => run.over(Self { stride: 1, ..self }),
            _ => run.over(self),
        }
    }
}

/// Multiplies each row of complex numbers, in place, by the real weights in `first`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Weigh<T>(PhantomData<T>);

// SAFETY: it reads `first` only at the element's column.
unsafe impl<T: Float> Formula for Weigh<T> {
    type First = T;
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("weigh_f32", "weigh_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.columns.min(output.len), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, [T; 2]>) -> [T; 2] {
        let [re, im] = inputs.previous();
        let weight = inputs.first(place.column);
        // A weight of zero drops its value even if that is NaN.
        if weight == T::ZERO { [T::ZERO; 2] } else { [re * weight, im * weight] }
    }
}

/// `kept · old + added · new`. A factor of zero drops its term even if that is NaN.
#[inline(always)]
pub fn combine<T: Float>([kept, added]: [f64; 2], old: T, new: T) -> T {
    let term = |factor: f64, value: T| if factor == 0.0 { 0.0 } else { factor * value.widen() };
    T::narrow(term(kept, old) + term(added, new))
}

/// [`combine`] for `previous` and `first`, with the factors of each row in `second`, or the same for all.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Combine<T> {
    common: [f64; 2],
    is_common: bool,
    element: PhantomData<T>,
}

impl<T> Combine<T> {
    pub fn new(common: Option<[f64; 2]>) -> Self {
        Self { common: common.unwrap_or_default(), is_common: common.is_some(), element: PhantomData }
    }
}

// SAFETY: it reads `first` at the element's own index, and `second` at its row unless the factors are common.
unsafe impl<T: Float> Formula for Combine<T> {
    type First = [T; 2];
    type Second = [f64; 2];
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("combine_f32", "combine_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, if self.is_common { 0 } else { output.rows() }]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], [f64; 2], [T; 2]>) -> [T; 2] {
        let factors = if self.is_common { self.common } else { inputs.second(place.row) };
        // What is dropped may never have been written.
        let old = if factors[0] == 0.0 { [T::ZERO; 2] } else { inputs.previous() };
        let new = if factors[1] == 0.0 { [T::ZERO; 2] } else { inputs.first(place.index) };
        [combine(factors, old[0], new[0]), combine(factors, old[1], new[1])]
    }
}

/// The real numbers in `first`, as complex ones.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Promote<T>(PhantomData<T>);

// SAFETY: it reads `first` only at the element's own index.
unsafe impl<T: Float> Formula for Promote<T> {
    type First = T;
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("promote_f32", "promote_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, [T; 2]>) -> [T; 2] {
        [inputs.first(place.index), T::ZERO]
    }
}

/// `kept · previous + added · first`, with complex factors. Without `added` it reads no input.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Blend<T> {
    pub kept: [T; 2],
    pub added: [T; 2],
    pub adds: bool,
}

// SAFETY: it reads `first` at the element's own index, and only if it `adds`.
unsafe impl<T: Float> Formula for Blend<T> {
    type First = [T; 2];
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("blend_f32", "blend_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [if self.adds { output.len } else { 0 }, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], Unused, [T; 2]>) -> [T; 2] {
        let times = |[a, b]: [T; 2], [c, d]: [T; 2]| [a * c - b * d, a * d + b * c];
        let old = times(self.kept, inputs.previous());
        let new = if self.adds { times(self.added, inputs.first(place.index)) } else { [T::ZERO; 2] };
        [old[0] + new[0], old[1] + new[1]]
    }
}

/// One number everywhere.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Constant<T>(f64, PhantomData<T>);

impl<T> Constant<T> {
    pub fn new(value: f64) -> Self {
        Self(value, PhantomData)
    }
}

// SAFETY: it reads no input.
unsafe impl<T: Float> Formula for Constant<T> {
    type First = Unused;
    type Second = Unused;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("constant_f32", "constant_f64");

    fn reach(&self, _: Shape) -> [usize; 2] {
        [0, 0]
    }

    #[inline(always)]
    fn evaluate(&self, _: Place, _: &impl Inputs<Unused, Unused, T>) -> T {
        T::narrow(self.0)
    }
}

/// Divides weights, in place, by the densities in `first`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Flatten<T>(PhantomData<T>);

// SAFETY: it reads `first` only at the element's own index.
unsafe impl<T: Float> Formula for Flatten<T> {
    type First = T;
    type Second = Unused;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("flatten_f32", "flatten_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, T>) -> T {
        let density = inputs.first(place.index).widen();
        T::narrow(if density > 0.0 { inputs.previous().widen() / density } else { 0.0 })
    }
}

/// The weights in `second`, or ones, times the squared magnitudes of the numbers in `first`, which have so many `parts`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Power<T> {
    pub parts: usize,
    pub has_weights: bool,
    /// Whether any magnitude but zero counts as one.
    pub only_zeros: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads the parts of the element's own number in `first`, and its own weight if it has any.
unsafe impl<T: Float> Formula for Power<T> {
    type First = T;
    type Second = T;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("power_f32", "power_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [past(output.len, self.parts, 0), if self.has_weights { output.len } else { 0 }]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, T, T>) -> T {
        let weight = if self.has_weights { inputs.second(place.index).widen() } else { 1.0 };
        let mut power = 0.0;
        let mut is_zero = true;
        for part in 0..self.parts {
            let part = inputs.first(place.index * self.parts + part).widen();
            (power, is_zero) = (power + weight * part * part, is_zero && part == 0.0);
        }
        T::narrow(if self.only_zeros && !is_zero { weight } else { power })
    }
}
