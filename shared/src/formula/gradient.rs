//! The steps round the interpolations that give a gradient with respect to the points.

use core::marker::PhantomData;

use super::{Formula, Inputs, Place, Shape, Unused, by_precision, past};
use crate::float::Float;
use crate::index::ModeAxis;

/// Multiplies modes by `i · sign · frequency` along one axis. A row is a line along the last axis.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Differentiate<T> {
    /// Rows between neighbours along the axis, or zero for the last axis.
    pub rows_apart: usize,
    pub axis: ModeAxis,
    pub sign: i32,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `first` only at the element's own index.
unsafe impl<T: Float> Formula for Differentiate<T> {
    type First = [T; 2];
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("differentiate_f32", "differentiate_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], Unused, [T; 2]>) -> [T; 2] {
        let position = match place.row.checked_div(self.rows_apart) {
            Some(lines) => lines % self.axis.modes.max(1) as usize,
            None => place.column,
        };
        let factor = T::narrow((self.sign * self.axis.frequency(position as u32)).into());
        let [re, im] = inputs.first(place.index);
        [-factor * im, factor * re]
    }
}

/// Adds up the gradients of some vectors, each as long as the output.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Total<T> {
    pub len: usize,
    pub vectors: usize,
    /// Whether the sum goes on from the previous value.
    pub continues: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads at most `vectors - 1` vectors past the element's own index.
unsafe impl<T: Float> Formula for Total<T> {
    type First = T;
    type Second = Unused;
    type Output = f64;

    const KERNEL: &'static str = by_precision::<T>("total_f32", "total_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [past(self.vectors, self.len, output.len.saturating_sub(self.len)), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, Unused, f64>) -> f64 {
        let mut sum = if self.continues { inputs.previous() } else { 0.0 };
        for vector in 0..self.vectors {
            sum += inputs.first(vector * self.len + place.index).widen();
        }
        sum
    }

    fn work(&self) -> usize {
        self.vectors.max(1)
    }
}

/// Adds up `Re(conj(first) · second)` over the vectors. A row is a point, and a column an axis;
/// `first` is `[vector][point]` and `second` is `[axis][vector][point]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Contract<T> {
    pub points: usize,
    pub vectors: usize,
    /// Whether the sum goes on from the previous value.
    pub continues: bool,
    /// Whether `second` is first multiplied by `i`.
    pub is_turned: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads at the row, within each of the `vectors` of `first`, and of the column's part of `second`.
unsafe impl<T: Float> Formula for Contract<T> {
    type First = [T; 2];
    type Second = [T; 2];
    type Output = f64;

    const KERNEL: &'static str = by_precision::<T>("contract_f32", "contract_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        let values = self.vectors.saturating_mul(self.points);
        let beyond = output.rows().saturating_sub(self.points);
        [values.saturating_add(beyond), past(output.columns, values, beyond)]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], [T; 2], f64>) -> f64 {
        let mut sum = if self.continues { inputs.previous() } else { 0.0 };
        for vector in 0..self.vectors {
            let at = vector * self.points + place.row;
            let value = inputs.first(at);
            let slope = inputs.second(place.column * self.vectors * self.points + at);
            let slope = if self.is_turned { [-slope[1], slope[0]] } else { slope };
            sum += value[0].widen() * slope[0].widen() + value[1].widen() * slope[1].widen();
        }
        sum
    }

    fn work(&self) -> usize {
        self.vectors.max(1)
    }
}

/// Multiplies a gradient, in place, by a factor for each axis. A row is a point.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stretch<T> {
    pub factors: [f64; 3],
    pub element: PhantomData<T>,
}

// SAFETY: it reads no input.
unsafe impl<T: Float> Formula for Stretch<T> {
    type First = Unused;
    type Second = Unused;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("stretch_f32", "stretch_f64");

    fn reach(&self, _: Shape) -> [usize; 2] {
        [0, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<Unused, Unused, T>) -> T {
        let [first, second, third] = self.factors;
        let factor = if place.column == 0 {
            first
        } else if place.column == 1 {
            second
        } else {
            third
        };
        T::narrow(factor * inputs.previous().widen())
    }
}
