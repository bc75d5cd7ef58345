//! Transforms with either side real, on arrays that are held as complex.

use rustnufft::{Complex, Number, Plan};

use super::{Float, poison};

/// Whether the values are real, and whether the modes are.
pub type Sides = [bool; 2];

pub const REAL_VALUES: Sides = [true, false];
pub const REAL_MODES: Sides = [false, true];

pub fn real_parts<T: Copy>(array: &[Complex<T>]) -> Vec<T> {
    array.iter().map(|z| z.re).collect()
}

pub fn promoted<T: Copy + Default>(array: &[T]) -> Vec<Complex<T>> {
    array.iter().map(|&re| Complex::new(re, T::default())).collect()
}

/// What a side holds of these numbers.
pub fn held<T: Copy + Default>(is_real: bool, array: &[Complex<T>]) -> Vec<Complex<T>> {
    if is_real { promoted(&real_parts(array)) } else { array.to_vec() }
}

/// Type 1 or type 2, whose output has `len` elements.
#[track_caller]
pub fn transform_with<T: Float>(
    plan: &mut Plan<T>,
    (kind, sides): (usize, Sides),
    input: &[Complex<T>],
    len: usize,
) -> Vec<Complex<T>> {
    fn run<T: Float, I: Number<T>>(
        plan: &mut Plan<T>,
        adjoint: bool,
        input: &[I],
        (len, is_real): (usize, bool),
    ) -> Vec<Complex<T>> {
        let mut complex = poison(len);
        let mut real = real_parts(&poison::<T>(len));
        match is_real {
            true => transform(plan, adjoint, input.into(), (&mut real).into()).map(|()| promoted(&real)),
            false => transform::<T, I, Complex<T>>(plan, adjoint, input.into(), (&mut complex).into())
                .map(|()| complex),
        }
        .unwrap()
    }
    let output = (len, sides[2 - kind]);
    if sides[kind - 1] {
        run(plan, kind == 2, &real_parts(input), output)
    } else {
        run(plan, kind == 2, input, output)
    }
}

fn transform<T: Float, I: Number<T>, O: Number<T>>(
    plan: &mut Plan<T>,
    is_type2: bool,
    input: rustnufft::View<I>,
    output: rustnufft::ViewMut<O>,
) -> rustnufft::Result<()> {
    if is_type2 { plan.type2_mixed(input, output) } else { plan.type1_mixed(input, output) }
}
