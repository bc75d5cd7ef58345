//! Roots of unity, each within about one rounding and with no table.
//!
//! The whole quarter turns are taken out in integers, which is exact. That leaves at most an eighth of a turn for
//! the Taylor series.

use core::f64::consts::FRAC_PI_2;
use core::hint::select_unpredictable;

use crate::float::Float;

/// Binary places in [`Roots::quarters_per_step`].
const PLACES: u32 = 60;

/// The Taylor coefficients of the cosine and the sine, alternately.
const SERIES: [f64; 18] = {
    let mut series = [1.0; 18];
    let mut power = 1;
    while power < series.len() {
        series[power] = series[power - 1] * if power % 2 == 0 { -1.0 } else { 1.0 } / power as f64;
        power += 1;
    }
    series
};

/// The powers of `exp(-2πi / order)`, for an order of up to 2³⁰.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Roots<T> {
    quarters_per_step: u64,
    /// The angle of a quarter of a step.
    radians: T,
    pub order: u32,
}

impl<T: Float> Roots<T> {
    pub fn new(order: u32) -> Self {
        let quarters_per_step = (4 << PLACES) / u64::from(order);
        Self { quarters_per_step, radians: T::narrow(FRAC_PI_2 / f64::from(order)), order }
    }

    /// The root to this power, which is below the order.
    #[inline(always)]
    pub fn power(&self, exponent: u32) -> [T; 2] {
        let quarters =
            ((u64::from(exponent) * self.quarters_per_step + (1 << (PLACES - 1))) >> PLACES) as u32;
        let rest = exponent.wrapping_mul(4).wrapping_sub(quarters.wrapping_mul(self.order)) as i32;
        let angle = T::narrow(rest.into()) * self.radians;
        let square = angle * angle;
        let last = if T::IS_DOUBLE { 8 } else { 5 };
        let [mut cos, mut sin] = [T::narrow(SERIES[2 * last]), T::narrow(SERIES[2 * last + 1])];
        for term in (1..last).rev() {
            cos = cos.fma(square, T::narrow(SERIES[2 * term]));
            sin = sin.fma(square, T::narrow(SERIES[2 * term + 1]));
        }
        let [cos, sin] = [cos.fma(square, T::ONE), (sin * square).fma(angle, angle)];
        let is_odd = quarters & 1 != 0;
        let root = [select_unpredictable(is_odd, -sin, cos), select_unpredictable(is_odd, -cos, -sin)];
        root.map(|part| select_unpredictable(quarters & 2 != 0, -part, part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::phase::cis;

    #[test]
    fn powers_are_right_all_round_the_circle() {
        for order in [1, 2, 3, 20, 7200, 1_000_000, 3u32.pow(18), 1 << 30] {
            for exponent in (0..=400).map(|step| (u64::from(order - 1) * step / 400) as u32) {
                let exact = cis::<f64>(-f64::from(exponent) / f64::from(order));
                let error = |found: [f64; 2]| (found[0] - exact[0]).hypot(found[1] - exact[1]);
                assert!(error(Roots::<f64>::new(order).power(exponent)) < 3e-15, "{exponent} of {order}");
                assert!(error(Roots::<f32>::new(order).power(exponent).map(f64::from)) < 1.5e-7);
            }
        }
    }
}
