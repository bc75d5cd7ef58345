//! The spreading kernel, as one polynomial per cell.
//!
//! A point at `u` cells touches `width` cells from `ceil(u - width / 2)` on. Its offset
//! `t = 2 (ceil(u - width / 2) - (u - width / 2)) - 1` lies in [-1, 1], and cell `i` gets the
//! weight `φ(i - (width - 1) / 2 + t / 2)`, a polynomial in `t`.

use crate::float::Float;

pub const MIN_WIDTH: usize = 2;
pub const MAX_WIDTH: usize = 16;
/// The widest kernel in `f32`, where rounding hides whatever a wider one would gain.
pub const MAX_SINGLE_WIDTH: usize = 10;
pub const MAX_TERMS: usize = terms(MAX_WIDTH);

/// The polynomials' degree plus one: the fewest that do not add to the kernel's own error.
pub const fn terms(width: usize) -> usize {
    match width {
        0..=7 => width + 1,
        8..=11 => width,
        12..=14 => width - 1,
        _ => width - 2,
    }
}

/// The polynomials of the kernel's first half. Cell `width - 1 - i` has that of cell `i` at `-t`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Polynomials<T> {
    /// `coefficients[power][cell]`.
    pub coefficients: [[T; MAX_WIDTH / 2]; MAX_TERMS],
}

impl<T: Float> Polynomials<T> {
    /// A cell's even part, or its odd part over `t`, from the square of `t`.
    #[inline(always)]
    fn part(&self, width: usize, cell: usize, parity: usize, square: T) -> T {
        let mut power = terms(width) - 1 - (terms(width) - 1 + parity) % 2;
        let mut sum = self.coefficients[power][cell];
        while power >= 2 {
            power -= 2;
            sum = sum.fma(square, self.coefficients[power][cell]);
        }
        sum
    }

    /// The weights of cell `cell` and of its mirror image, which share an even and an odd part.
    #[inline(always)]
    pub fn mirror_pair(&self, width: usize, cell: usize, t: T) -> [T; 2] {
        let part = |parity: usize| self.part(width, cell, parity, t * t);
        if 2 * cell + 1 == width {
            return [part(0); 2];
        }
        let (even, odd) = (part(0), part(1));
        [odd.fma(t, even), odd.fma(-t, even)]
    }

    /// The weights of all `W` cells under a point at offset `t`.
    #[inline(always)]
    pub fn weights<const W: usize>(&self, t: T) -> [T; W] {
        let mut weights = [T::ZERO; W];
        for cell in 0..W.div_ceil(2) {
            [weights[cell], weights[W - 1 - cell]] = self.mirror_pair(W, cell, t);
        }
        weights
    }

    /// As [`weights`](Self::weights), for the polynomials of the kernel's derivative, whose mirror images are negated.
    #[inline(always)]
    pub fn derivatives<const W: usize>(&self, t: T) -> [T; W] {
        let mut derivatives = [T::ZERO; W];
        for cell in 0..W / 2 {
            let [own, mirrored] = self.mirror_pair(W, cell, t);
            [derivatives[cell], derivatives[W - 1 - cell]] = [own, -mirrored];
        }
        if W % 2 == 1 {
            derivatives[W / 2] = t * self.part(W, W / 2, 1, t * t);
        }
        derivatives
    }

    /// The coefficient of `t^power` for any of the `width` cells.
    pub fn coefficient(&self, width: usize, power: usize, cell: usize) -> T {
        let mirror = width - 1 - cell;
        let value = self.coefficients[power][cell.min(mirror)];
        if cell > mirror && power % 2 == 1 { -value } else { value }
    }
}

impl Polynomials<f64> {
    /// The same polynomials in the working precision.
    pub fn narrow<T: Float>(&self) -> Polynomials<T> {
        Polynomials { coefficients: self.coefficients.map(|row| row.map(T::narrow)) }
    }
}
