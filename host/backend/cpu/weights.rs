//! Applies the weights of points or modes.

use fearless_simd::{Simd, SimdBase, SimdFloat};
use num_complex::Complex;

use super::numbers::{Number, Slice};
use super::simd::{Scalar, Vector, cells_per_vector, load, pick_parts, store};

impl<T: Scalar> Slice<'_, T> {
    /// Multiplies `values` by the weights from `first` on, or by their conjugates. Real values need real weights.
    #[inline(always)]
    pub fn apply<S: Simd, E: Number<T>>(&self, simd: S, first: usize, conjugate: bool, values: &mut [E]) {
        match self {
            Self::Real(weights) => {
                for (value, &weight) in values.iter_mut().zip(&weights[first..]) {
                    *value = E::from_complex(value.complex().scale(weight));
                }
            }
            Self::Complex(weights) => {
                multiply(
                    simd,
                    &weights[first..][..values.len()],
                    bytemuck::cast_slice_mut(values),
                    if conjugate { -T::ONE } else { T::ONE },
                );
            }
        }
    }
}

/// Multiplies by weights whose imaginary parts are first multiplied by `sign`. Each product is rounded, so a
/// value's bits do not depend on whether it falls in a whole vector.
#[inline(always)]
fn multiply<T: Scalar, S: Simd>(simd: S, weights: &[Complex<T>], values: &mut [Complex<T>], sign: T) {
    let cells = cells_per_vector::<T, S>(simd);
    let signs = Vector::<T, S>::from_fn(simd, |lane| if lane % 2 == 0 { -sign } else { sign });
    let mut values = values.chunks_exact_mut(cells);
    let mut weights = weights.chunks_exact(cells);
    for (values, weights) in values.by_ref().zip(weights.by_ref()) {
        let values: &mut [T] = bytemuck::cast_slice_mut(values);
        let value = load(simd, values);
        let weight = load::<T, S>(simd, bytemuck::cast_slice(weights));
        let straight = value * pick_parts::<T, S>(simd, weight, [0, 0]);
        let crossed = pick_parts::<T, S>(simd, value, [1, 0]) * pick_parts::<T, S>(simd, weight, [1, 1]);
        store::<T, S>(crossed.mul_add(signs, straight), values);
    }
    for (value, weight) in values.into_remainder().iter_mut().zip(weights.remainder()) {
        *value *= Complex::new(weight.re, weight.im * sign);
    }
}
