//! Small discrete Fourier transforms in registers, with a negative exponent.

use rustnufft_shared::float::Float;

use crate::complex::{add, multiply, scale, scale_add, subtract};

/// Every radix divides this.
const TURN: usize = 7200;

/// `cos(2π step / TURN)` for the first quarter turn.
const COSINES: [f64; TURN / 4 + 1] = {
    let mut cosines = [0.0; TURN / 4 + 1];
    let mut step = 0;
    while step <= TURN / 4 {
        // Past an eighth of a turn, the sine of the complement converges faster.
        let as_sine = step > TURN / 8;
        let angle =
            core::f64::consts::TAU * (if as_sine { TURN / 4 - step } else { step }) as f64 / TURN as f64;
        let mut series = 1.0;
        let mut power = 24 + as_sine as usize;
        while power >= 2 {
            series = 1.0 - series * angle * angle / (power * (power - 1)) as f64;
            power -= 2;
        }
        cosines[step] = if as_sine { angle * series } else { series };
        step += 1;
    }
    cosines
};

#[inline(always)]
fn times_minus_i<T: Float>(value: [T; 2]) -> [T; 2] {
    [value[1], -value[0]]
}

/// `value · exp(-2πi step / TURN)`, for a `step` that is known when compiling.
#[inline(always)]
fn rotate<T: Float>(value: [T; 2], step: usize) -> [T; 2] {
    let value = match step / (TURN / 4) {
        0 => value,
        1 => times_minus_i(value),
        2 => [-value[0], -value[1]],
        _ => [-value[1], value[0]],
    };
    match step % (TURN / 4) {
        0 => value,
        rest => multiply(value, [T::narrow(COSINES[rest]), -T::narrow(COSINES[TURN / 4 - rest])]),
    }
}

/// The transform of two to five values.
#[inline(always)]
fn prime_or_four<T: Float>(x: &mut [[T; 2]]) {
    let cosine = |step: usize| T::narrow(COSINES[step]);
    match *x {
        [a, b] => [x[0], x[1]] = [add(a, b), subtract(a, b)],
        [a, b, c] => {
            let sum = add(b, c);
            let turned = times_minus_i(subtract(b, c));
            let middle = scale_add(sum, T::narrow(-0.5), a);
            let sine = cosine(TURN / 12);
            [x[0], x[1], x[2]] =
                [add(a, sum), scale_add(turned, sine, middle), scale_add(turned, -sine, middle)];
        }
        [a, b, c, d] => {
            let (even, odd) = ([add(a, c), subtract(a, c)], [add(b, d), times_minus_i(subtract(b, d))]);
            [x[0], x[1], x[2], x[3]] = [
                add(even[0], odd[0]),
                add(even[1], odd[1]),
                subtract(even[0], odd[0]),
                subtract(even[1], odd[1]),
            ];
        }
        [a, b, c, d, e] => {
            let sums = [add(b, e), add(c, d)];
            let turned = [times_minus_i(subtract(b, e)), times_minus_i(subtract(c, d))];
            let (cosines, sines) =
                ([cosine(TURN / 5), -cosine(TURN / 10)], [cosine(TURN / 20), cosine(3 * TURN / 20)]);
            let real =
                |first: usize| scale_add(sums[1], cosines[1 - first], scale_add(sums[0], cosines[first], a));
            let imaginary = [
                scale_add(turned[1], sines[1], scale(turned[0], sines[0])),
                scale_add(turned[1], -sines[0], scale(turned[0], sines[1])),
            ];
            x[0] = add(a, add(sums[0], sums[1]));
            [x[1], x[4]] = [add(real(0), imaginary[0]), subtract(real(0), imaginary[0])];
            [x[2], x[3]] = [add(real(1), imaginary[1]), subtract(real(1), imaginary[1])];
        }
        _ => {}
    }
}

const LARGEST: usize = 32;

/// The transform of any radix, from those of `rows` values and of the rest by `transform_row`.
///
/// Coprime lengths take the index maps of Good and Thomas, and need no twiddle factors. Others take those of Cooley
/// and Tukey.
#[inline(always)]
fn composite<T: Float>(x: &mut [[T; 2]], rows: usize, transform_row: impl Fn(&mut [[T; 2]])) {
    let len = x.len();
    let columns = x.len() / rows;
    let are_coprime = !columns.is_multiple_of(if rows == 4 { 2 } else { rows });
    let mut halfway = [[T::ZERO; 2]; LARGEST];
    for column in 0..columns {
        let mut line = [[T::ZERO; 2]; 5];
        for row in 0..rows {
            line[row] = x[(row * columns + column * if are_coprime { rows } else { 1 }) % len];
        }
        prime_or_four(&mut line[..rows]);
        for row in 0..rows {
            let step = if are_coprime { 0 } else { row * column * TURN / len };
            halfway[row * columns + column] = rotate(line[row], step);
        }
    }
    for row in 0..rows {
        transform_row(&mut halfway[row * columns..][..columns]);
    }
    for (bin, value) in x.iter_mut().enumerate() {
        *value = halfway[bin % rows * columns + if are_coprime { bin % columns } else { bin / rows }];
    }
}

/// The length that [`composite`] takes out of a radix first.
const fn rows_of(radix: usize) -> usize {
    match radix {
        ..=5 => radix,
        9 | 24 => 3,
        25 | 30 => 5,
        _ if radix.is_multiple_of(4) => 4,
        _ => 2,
    }
}

/// The transform of `R` values, for each of the FFT's radices.
#[inline(always)]
pub fn butterfly<T: Float, const R: usize>(mut x: [[T; 2]; R]) -> [[T; 2]; R] {
    let (rows, columns) = const { (rows_of(R), R / rows_of(R)) };
    if const { R <= 5 } {
        prime_or_four(&mut x);
    } else if const { R / rows_of(R) <= 5 } {
        composite(&mut x, rows, prime_or_four);
    } else {
        composite(
            &mut x,
            rows,
            #[inline(always)]
            |row| composite(&mut row[..columns], const { rows_of(R / rows_of(R)) }, prime_or_four),
        );
    }
    x
}
