//! Exact range reduction: folds a periodic coordinate into a cell of the fine grid and an offset.
//!
//! A coordinate of moderate size is multiplied by the cells per unit in double-double arithmetic. A larger one takes
//! the reduction of Payne and Hanek (1983) or, if its period is not 2π, an exact remainder.

use core::f64::consts::TAU;

use crate::float::Float;

/// 1 / 2π as the sum of two doubles.
pub(crate) const TURNS_PER_RADIAN: [f64; 2] = [0.15915494309189535, -9.839338337591243e-18];

/// The first 1216 binary places of 1 / 2π, after one word for the places before the point.
static TURNS_PER_RADIAN_BITS: [u64; 20] = [
    0,
    0x28be60db9391054a,
    0x7f09d5f47d4d3770,
    0x36d8a5664f10e410,
    0x7f9458eaf7aef158,
    0x6dc91b8e909374b8,
    0x01924bba82746487,
    0x3f877ac72c4a69cf,
    0xba208d7d4baed121,
    0x3a671c09ad17df90,
    0x4e64758e60d4ce7d,
    0x272117e2ef7e4a0e,
    0xc7fe25fff7816603,
    0xfbcbc462d6829b47,
    0xdb4d9fb3c9f2c26d,
    0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e,
    0xcf41ce7de294a4ba,
    0x9afed7ec47e35742,
    0x1580cc11bf1edaea,
];

/// Up to this many radians two doubles place a point to the last bit, on any grid of up to 2^30 cells.
const NEAR: f64 = (1 << 20) as f64;

/// Where a point's kernel lies on one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Folded {
    /// The first cell under the kernel; the others follow it, periodically.
    pub cell: u32,
    /// The argument of the kernel's polynomials, in [-1, 1].
    pub offset: f64,
}

/// The fold for one axis of the fine grid.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fold {
    /// Cells per unit of the coordinate, as the sum of two doubles.
    pub scale: [f64; 2],
    /// `TAU` stands for exactly 2π.
    pub period: f64,
    /// The largest magnitude that [`fold_near`](Self::fold_near) takes.
    pub near: f64,
    pub inverse_len: f64,
    pub len: u32,
    pub width: u32,
}

impl Fold {
    /// The fold of coordinates in radians.
    pub fn new(len: u32, width: u32) -> Self {
        let cells = f64::from(len);
        let [high, low] = TURNS_PER_RADIAN;
        let leading = cells * high;
        let scale = [leading, cells.fma(low, cells.fma(high, -leading))];
        Self { scale, period: TAU, near: NEAR, inverse_len: 1.0 / cells, len, width }
    }

    /// The same grid over another period, which is positive and far from the ends of the range of `f64`.
    pub fn with_period(self, period: f64) -> Self {
        if period == TAU {
            return self;
        }
        let cells = f64::from(self.len);
        let leading = cells / period;
        let scale = [leading, (-leading).fma(period, cells) / period];
        Self { scale, period, near: NEAR / TAU * period, ..self }
    }

    /// Folds any finite coordinate. The cell is on the grid even for NaN and infinity.
    #[inline(always)]
    pub fn fold(&self, x: f64) -> Folded {
        if x.abs() <= self.near {
            self.fold_near(x)
        } else if self.period == TAU {
            self.fold_far(x)
        } else {
            self.fold_near(remainder(x, self.period))
        }
    }

    /// [`fold`](Self::fold) for `|x| <= near`, with no branch, so that a loop over it vectorises.
    #[inline(always)]
    pub fn fold_near(&self, x: f64) -> Folded {
        let (cell, offset) = self.fold_near_in_floats(x);
        Folded { cell: cell as u32, offset }
    }

    /// As [`fold_near`](Self::fold_near), with the cell as a float. Converting to an integer saturates, which x86
    /// cannot vectorise.
    #[inline(always)]
    pub fn fold_near_in_floats(&self, x: f64) -> (f64, f64) {
        let leading = x * self.scale[0];
        let rest = x.fma(self.scale[1], x.fma(self.scale[0], -leading));
        let whole = leading.round_down();
        self.place(whole, (leading - whole) + rest)
    }

    /// For a width of 2: where `x` lies in its cell, less one, from -1 to 0.
    #[inline(always)]
    pub fn fraction(&self, x: f64) -> f64 {
        // The offset falls from 1 to -1 over a cell.
        -0.5 * (self.fold(x).offset + 1.0)
    }

    /// Moves a folded offset by the low part of a coordinate that is the sum of two doubles. It may
    /// leave [-1, 1] by as little as that part is, which the polynomials allow.
    #[inline(always)]
    pub fn refine(&self, offset: f64, low: f64) -> f64 {
        low.fma(-2.0 * self.scale[0], offset)
    }

    /// Multiplies the mantissa by just those bits of 1 / 2π that reach the fraction of a turn.
    #[cold]
    #[inline(always)]
    fn fold_far(&self, x: f64) -> Folded {
        let bits = x.to_bits();
        let mantissa = u128::from(bits & ((1 << 52) - 1) | 1 << 52);
        let first_bit = ((bits >> 52 & 0x7ff) as usize + 64).saturating_sub(1075);
        let word = |index: usize| {
            let at = first_bit / 64 + index;
            let pair =
                u128::from(TURNS_PER_RADIAN_BITS[at]) << 64 | u128::from(TURNS_PER_RADIAN_BITS[at + 1]);
            pair << (first_bit % 64) >> 64
        };
        let turn = ((mantissa * word(0)) << 64)
            .wrapping_add(mantissa * word(1))
            .wrapping_add((mantissa * word(2)) >> 64);
        let turn = if x < 0.0 { turn.wrapping_neg() } else { turn };
        let cells = (turn >> 32) * u128::from(self.len);
        let fraction = (cells >> 32) as u64 as f64 / (1u128 << 64) as f64;
        let (cell, offset) = self.place((cells >> 96) as u32 as f64, fraction);
        Folded { cell: cell as u32, offset }
    }

    #[inline(always)]
    fn place(&self, whole: f64, fraction: f64) -> (f64, f64) {
        let len = f64::from(self.len);
        let half_width = 0.5 * f64::from(self.width);
        let whole_width = half_width.round_down();
        let behind = (half_width - whole_width) - fraction;
        let steps = behind.round_down();
        let first = whole - steps - whole_width;
        // Adding a half keeps the quotient clear of the integers, where its rounding would matter.
        let periods = ((first + 0.5) * self.inverse_len).round_down();
        (periods.fma(-len, first), (behind - steps).fma(2.0, -1.0))
    }
}

/// `x % period` for `|x| >= period`, by long division of the mantissas. The GPU's own remainder is not exact.
#[cold]
#[inline(always)]
pub fn remainder(x: f64, period: f64) -> f64 {
    let split = |bits: u64| (bits & ((1 << 52) - 1) | 1 << 52, (bits >> 52 & 0x7ff) as u32);
    let (mut rest, high) = split(x.to_bits());
    let (divisor, low) = split(period.to_bits());
    let mut places = high.saturating_sub(low);
    loop {
        // A mantissa leaves eleven bits of a word free.
        let step = places.min(11);
        (rest, places) = ((rest << step) % divisor, places - step);
        if places == 0 {
            return rest as f64 * (if x < 0.0 { -period } else { period } / divisor as f64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use core::f64::consts::PI;

    #[test]
    fn matches_2000_bit_arithmetic() {
        let expected = [
            (1.0, 159152, 0.11381620932846223),
            (-3.0, 522532, -0.3414486279853867),
            (1000000.0, 943089, 0.20932846223247326),
            (2000000.0, 886181, 0.4186569244649465),
            (-1e+30, 501482, -0.34192221060628414),
            (f64::MAX, 499207, -0.5542545061055111),
        ];
        for (x, cell, offset) in expected {
            let folded = Fold::new(1_000_000, 7).fold(x);
            assert_eq!(folded.cell, cell, "x = {x}");
            assert!((folded.offset - offset).abs() < 1e-15, "x = {x}: {folded:?}");
        }
    }

    #[test]
    fn any_period_folds_as_integers_do() {
        // A period of 7/8 on 1,000 cells puts the whole number `x` at `8000 x / 7` cells.
        let fold = Fold::new(1000, 2).with_period(0.875);
        for x in [1i128, -3, 99_999, 146_026, -12_345_678_901, 1 << 60, -(5 << 100)] {
            let sevenths = (8000 * x).rem_euclid(7000);
            let folded = fold.fold(x as f64);
            let found = f64::from(folded.cell) + 0.5 - 0.5 * folded.offset;
            let error = (found - sevenths as f64 / 7.0 + 500.0).rem_euclid(1000.0) - 500.0;
            assert!(error.abs() < 2e-13, "x = {x}: {folded:?}");
        }
        for (x, period) in [(1e300, 0.1), (-7.3e22, 86_400.0), (f64::MAX, 1e-100), (3.0, 3.0)] {
            assert_eq!(remainder(x, period), x % period);
        }
    }

    #[test]
    fn stays_on_the_grid() {
        let ends = [-PI, 0.0, PI, 2.0 * PI, NEAR, -NEAR, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
        for len in (1..=1000).chain([1 << 30]) {
            for x in ends.into_iter().flat_map(|x| [x.next_down(), x, x.next_up()]) {
                for width in [2, 7, 16] {
                    let folded = Fold::new(len, width).fold(x);
                    assert!(folded.cell < len && folded.offset.abs() <= 1.0, "{x} on {len}: {folded:?}");
                }
            }
        }
    }
}
