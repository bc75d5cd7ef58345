//! The Lomb–Scargle periodogram's work on the observations and on the frequencies.
//!
//! A *segment* is a range of one curve's frequencies. Its power needs three sums over the observations, each of which
//! is a set of a stacked type 1: the weighted values and the weights at each frequency, and the weights at twice it.

use super::{Formula, Inputs, Loop, Place, Shape, Unused, past};
use crate::phase::{TURN, cis, exact_product, fraction};

/// The sums that a segment needs.
pub const SUMS: usize = 3;
/// Frequencies in a *run*, which the search for peaks takes or leaves as a whole.
pub const RUN: usize = 62;
/// A run with the neighbour on either side.
pub const WINDOW: usize = RUN + 2;
/// The power of a frequency that is not on the curve's grid.
pub const ABSENT: f64 = f64::NEG_INFINITY;

/// A segment's row of the table that the formulas read.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The index of the segment's first point among those of all the segments.
    pub start: usize,
    /// The index of the first observation of the segment's curve.
    pub source: usize,
    pub step: f64,
    /// The frequency of mode 0.
    pub centre: f64,
    /// The first of its columns that is on the grid, the first that the sums may serve, and the first past the grid.
    pub columns: [usize; 3],
}

impl Entry {
    const LEN: usize = 7;

    pub fn numbers(&self) -> [f64; Self::LEN] {
        let [first, served, end] = self.columns.map(|column| column as f64);
        [self.start as f64, self.source as f64, self.step, self.centre, first, served, end]
    }
}

/// The layout of `first`, which has the times, the weights and the weighted values of all `observations`, and of
/// `second`, which has the [`Entry`] of each segment. The output has a row of all their points for each sum.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Segments {
    pub observations: usize,
    pub count: usize,
}

impl Segments {
    fn reach(self) -> [usize; 2] {
        assert!(self.observations > 0 && self.count > 0);
        [past(3, self.observations, 0), past(self.count, Entry::LEN, 0)]
    }

    /// Where the entry of a point's segment starts, and the point's observation.
    #[inline(always)]
    fn find<O>(self, point: usize, inputs: &impl Inputs<f64, f64, O>) -> (usize, usize) {
        let mut segment = 0;
        let mut left = self.count;
        while left > 1 {
            let half = left / 2;
            if inputs.second((segment + half) * Entry::LEN) <= point as f64 {
                segment += half;
            }
            left -= half;
        }
        let entry = segment * Entry::LEN;
        let start = inputs.second(entry) as usize;
        let source = inputs.second(entry + 1) as usize;
        (entry, point.wrapping_sub(start).wrapping_add(source).min(self.observations - 1))
    }

    #[inline(always)]
    fn specialise<F>(self, formula: fn(Self) -> F, run: &mut impl Loop<F>) {
        match self.count {
            1 => run.over(formula(Self { count: 1, ..self })),
            _ => run.over(formula(self)),
        }
    }
}

/// The phase of a time in the row of one sum, in turns.
#[inline(always)]
fn turns(frequency: f64, time: f64, row: usize) -> f64 {
    let [high, low] = exact_product(frequency * if row == SUMS - 1 { 2.0 } else { 1.0 }, time);
    fraction(high) + low
}

/// Each point's coordinate, in radians for each step of frequency.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Angle(pub Segments);

// SAFETY: `find` stays within the table, and brings any observation within the observations.
unsafe impl Formula for Angle {
    type First = f64;
    type Second = f64;
    type Output = f64;

    const KERNEL: &'static str = "periodogram_angles";

    fn reach(&self, _: Shape) -> [usize; 2] {
        self.0.reach()
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, f64, f64>) -> f64 {
        let (entry, observation) = self.0.find(place.column, inputs);
        TURN[0] * turns(inputs.second(entry + 2), inputs.first(observation), place.row)
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        self.0.specialise(Self, run);
    }

    fn work(&self) -> usize {
        3
    }
}

/// Each point's value, turned so that mode 0 is the centre of its segment.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Heterodyne(pub Segments);

// SAFETY: `find` stays within the table, and brings any observation within the observations.
unsafe impl Formula for Heterodyne {
    type First = f64;
    type Second = f64;
    type Output = [f64; 2];

    const KERNEL: &'static str = "periodogram_values";

    fn reach(&self, _: Shape) -> [usize; 2] {
        self.0.reach()
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, f64, [f64; 2]>) -> [f64; 2] {
        let (entry, observation) = self.0.find(place.column, inputs);
        let [cos, sin] = cis::<f64>(turns(inputs.second(entry + 3), inputs.first(observation), place.row));
        let size = inputs.first(if place.row == 0 { 2 } else { 1 } * self.0.observations + observation);
        [size * cos, size * sin]
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        self.0.specialise(Self, run);
    }

    fn work(&self) -> usize {
        8
    }
}

/// The share of the variance that a sinusoid explains, from the sums in `first`, `[sum][segment][mode]`, of
/// weights that add up to one and values of mean zero and variance one. A row is a segment.
///
/// It is NaN where the sums' errors would be amplified too much: if the smaller eigenvalue of the fit's normal
/// equations, or the share that is left unexplained, is below `floor`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Explain {
    pub segments: usize,
    pub modes: usize,
    pub floor: f64,
}

// SAFETY: it reads the row's entry, and the column of the row's modes for each sum. `reach` asserts both to exist.
unsafe impl Formula for Explain {
    type First = [f64; 2];
    type Second = f64;
    type Output = f64;

    const KERNEL: &'static str = "periodogram_power";

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.rows() == self.segments && output.columns <= self.modes);
        [past(self.segments.saturating_mul(SUMS), self.modes, 0), past(self.segments, Entry::LEN, 0)]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[f64; 2], f64, f64>) -> f64 {
        let sum = |sum: usize| inputs.first((sum * self.segments + place.row) * self.modes + place.column);
        let ([a, b], [c, s], [c2, s2]) = (sum(0), sum(1), sum(2));
        // The 2×2 normal equations in complex form. Their eigenvalues are `(spread ± |skew|) / 2`.
        let spread = 1.0 - (c * c + s * s);
        let skew = [c2 - (c * c - s * s), s2 - 2.0 * c * s];
        let skew_squared = skew[0] * skew[0] + skew[1] * skew[1];
        let explained = spread * (a * a + b * b) - (skew[0] * (a * a - b * b) + skew[1] * (2.0 * a * b));
        let power = 2.0 * explained / (spread * spread - skew_squared);

        let bound = |which: usize| inputs.second(place.row * Entry::LEN + 4 + which);
        let column = f64::from(place.column as i32);
        let room = spread - 2.0 * self.floor;
        let is_sure =
            (room > 0.0) & (room * room > skew_squared) & (power < 1.0 - self.floor) & (column >= bound(1));
        let power = if is_sure { power } else { f64::NAN };
        if (column >= bound(0)) & (column < bound(2)) { power } else { ABSENT }
    }

    fn work(&self) -> usize {
        3
    }
}

/// The first frequency of a plateau counts as its peak.
#[inline(always)]
pub fn is_peak(before: f64, power: f64, after: f64) -> bool {
    (power > before) & (power >= after)
}

/// The highest peak in each run of each row of powers, or infinity if its window has a NaN.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Crest {
    /// The powers in a row.
    pub columns: usize,
}

// SAFETY: it reads the window of the element's run, which `reach` asserts to lie within the row.
unsafe impl Formula for Crest {
    type First = f64;
    type Second = Unused;
    type Output = f64;

    const KERNEL: &'static str = "periodogram_crests";

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(past(output.columns, RUN, 2) <= self.columns);
        [past(output.rows(), self.columns, 0), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, Unused, f64>) -> f64 {
        let power = |step: usize| inputs.first(place.row * self.columns + place.column * RUN + step);
        // The bits of numbers from zero up are in their order, and a maximum of integers is vectorised.
        let mut highest = -1;
        let mut is_unsure = power(0).is_nan() | power(WINDOW - 1).is_nan();
        for step in 1..RUN + 1 {
            let own = power(step);
            let height =
                if is_peak(power(step - 1), own, power(step + 1)) { own.to_bits() as i64 } else { -1 };
            (highest, is_unsure) = (height.max(highest), is_unsure | own.is_nan());
        }
        match (is_unsure, highest) {
            (true, _) => f64::INFINITY,
            (_, -1) => ABSENT,
            _ => f64::from_bits(highest as u64),
        }
    }

    fn work(&self) -> usize {
        RUN
    }
}

/// Each row is the part of `first`, which has `len` numbers, that starts where `second` says.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Excerpt {
    pub len: usize,
}

// SAFETY: it reads `second` at the row, and brings any index within `len`.
unsafe impl Formula for Excerpt {
    type First = f64;
    type Second = u32;
    type Output = f64;

    const KERNEL: &'static str = "periodogram_excerpts";

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(self.len > 0);
        [self.len, output.rows()]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, u32, f64>) -> f64 {
        inputs.first((inputs.second(place.row) as usize).wrapping_add(place.column).min(self.len - 1))
    }
}
