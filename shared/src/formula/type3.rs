//! Type 3's rescaling and phases, and the direct sum. Coordinates are `[axis][point]`.

use core::marker::PhantomData;

use super::correction::Spectrum;
use super::{Formula, Inputs, Loop, Place, Shape, Unused, by_precision, past};
use crate::float::Float;
use crate::fold::remainder;
use crate::index::scattered_place;
use crate::phase::{NEAR, TURN, cis, exact_product, exact_sum, turns, turns_of};

/// The coordinates of some points, spread over the whole array without a period. A row is an axis.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sample {
    pub points: usize,
    pub samples: usize,
}

impl Sample {
    /// The point that is this sample.
    #[inline(always)]
    pub fn point(&self, sample: usize) -> usize {
        if self.samples == self.points { sample } else { scattered_place(sample as u32, self.points) }
    }
}

// SAFETY: it reads within the row's `points`, since `point` is below that count for each of the `samples`.
unsafe impl Formula for Sample {
    type First = f64;
    type Second = Unused;
    type Output = f64;

    const KERNEL: &'static str = "sample_points";

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.columns == self.samples && self.points > 0);
        [output.rows().saturating_mul(self.points), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, Unused, f64>) -> f64 {
        inputs.first(place.row * self.points + self.point(place.column))
    }
}

/// `(x - centre) · scale`, with each of them but `x` as the sum of two doubles.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rescale {
    centre: [f64; 2],
    scale: [f64; 2],
    /// Larger coordinates first lose their whole periods.
    wraps_from: f64,
    period: f64,
}

impl Rescale {
    /// Adds half a period. That of `TAU` is exactly π.
    pub fn half_period(period: f64) -> Self {
        let low = if period == TURN[0] { TURN[1] } else { 0.0 };
        Self { centre: [-0.5 * period, -0.5 * low], scale: [1.0, 0.0], wraps_from: 160.0 * period, period }
    }

    pub fn linear(centre: f64, scale: [f64; 2]) -> Self {
        Self { centre: [centre, 0.0], scale, wraps_from: f64::INFINITY, period: 0.0 }
    }
}

/// Maps each row of coordinates by its axis's [`Rescale`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RescaleAxes(pub [Rescale; 3]);

// SAFETY: it reads `first` only at the element's own index.
unsafe impl Formula for RescaleAxes {
    type First = f64;
    type Second = Unused;
    type Output = [f64; 2];

    const KERNEL: &'static str = "rescale_points";

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, Unused, [f64; 2]>) -> [f64; 2] {
        // An index that is not a constant would move a GPU's copy of the maps out of its registers.
        let [first, second, third] = self.0;
        let map = if place.row == 0 {
            first
        } else if place.row == 1 {
            second
        } else {
            third
        };
        let x = inputs.first(place.index);
        let x = match x.abs() > map.wraps_from {
            true if map.period == TURN[0] => TURN[0] * turns(x, 1.0),
            true => remainder(x, map.period),
            false => x,
        };
        let [high, low] = exact_sum(x, -map.centre[0]);
        let [leading, error] = exact_product(high, map.scale[0]);
        [leading, high.fma(map.scale[1], (low - map.centre[1]).fma(map.scale[0], error))]
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        let linear = |axis: usize| Rescale { wraps_from: f64::INFINITY, ..self.0[axis] };
        match self.0.iter().all(|map| map.wraps_from == f64::INFINITY) {
            true => run.over(Self([linear(0), linear(1), linear(2)])),
            false => run.over(self),
        }
    }
}

/// `exp(i (x - centre)·slope)`, over the product along the axes of a kernel's spectrum at
/// `(x - centre) · to_band`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Twiddle<T> {
    pub points: usize,
    pub dimensions: usize,
    pub centre: [f64; 3],
    pub slope: [f64; 3],
    pub to_band: [f64; 3],
    pub spectrum: Spectrum,
    /// Whether every phase is within [`NEAR`].
    pub is_near: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads at most `dimensions - 1` rows of `points` past the element's own index.
unsafe impl<T: Float> Formula for Twiddle<T> {
    type First = f64;
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("twiddle_f32", "twiddle_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [past(self.dimensions.saturating_sub(1), self.points, output.len), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, Unused, [T; 2]>) -> [T; 2] {
        let mut phase = 0.0;
        let mut divisor = 1.0;
        for axis in 0..3 {
            if axis < self.dimensions {
                let [high, low] =
                    exact_sum(inputs.first(axis * self.points + place.index), -self.centre[axis]);
                phase += turns_of(high, self.slope[axis], self.is_near)
                    + turns_of(low, self.slope[axis], self.is_near);
                divisor *= self.spectrum.at(high * self.to_band[axis]);
            }
        }
        let [cos, sin] = cis::<T>(phase);
        let gain = 1.0 / divisor;
        [T::narrow(gain * cos), T::narrow(gain * sin)]
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        match (self.is_near, self.dimensions) {
            (true, 1) => run.over(Self { is_near: true, dimensions: 1, ..self }),
            (true, 2) => run.over(Self { is_near: true, dimensions: 2, ..self }),
            (true, 3) => run.over(Self { is_near: true, dimensions: 3, ..self }),
            _ => run.over(self),
        }
    }

    fn work(&self) -> usize {
        8 * self.dimensions
    }
}

/// Where one end's coordinates lie in an array that holds both ends'.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct End {
    pub start: usize,
    pub points: usize,
}

impl End {
    #[inline(always)]
    fn coordinate<B, O>(self, inputs: &impl Inputs<f64, B, O>, axis: usize, point: usize) -> f64 {
        inputs.first(self.start + axis * self.points + point)
    }
}

const TERMS_AT_ONCE: usize = 32;
const FEWEST_TERMS_AT_ONCE: usize = 4;

/// One run of terms of `Σⱼ second[vector][j] exp(i · sign · from[j]·to[k])`.
/// A row is a vector's run, and the column is `k`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SumRun<T> {
    pub from: End,
    pub to: End,
    pub dimensions: usize,
    pub runs: usize,
    pub run_length: usize,
    pub sign: f64,
    pub element: PhantomData<T>,
}

impl<T: Float> SumRun<T> {
    /// The term of one point of a vector, and whether its phases are within [`NEAR`]. With `assumes_near`, the term
    /// is right only if they are.
    #[inline(always)]
    fn term(
        &self,
        inputs: &impl Inputs<f64, [T; 2], [f64; 2]>,
        target: [f64; 3],
        [vector, point]: [usize; 2],
        assumes_near: bool,
    ) -> ([f64; 2], bool) {
        let mut phase = 0.0;
        let mut is_near = true;
        for (axis, &target) in target.iter().enumerate() {
            if axis < self.dimensions {
                let source = self.from.coordinate(inputs, axis, point);
                phase += turns_of(target, source, assumes_near);
                is_near &= (target * source).abs() <= NEAR;
            }
        }
        let [cos, sin] = cis::<T>(phase);
        let [re, im] = inputs.second(vector * self.from.points + point);
        let re = re.widen();
        let im = im.widen();
        ([re.fma(cos, -im * sin), re.fma(sin, im * cos)], is_near)
    }
}

// SAFETY: it reads each end's `dimensions` rows below that end's count of points, which `reach` asserts of the
// column, and `second` within the row's vector.
unsafe impl<T: Float> Formula for SumRun<T> {
    type First = f64;
    type Second = [T; 2];
    type Output = [f64; 2];

    const KERNEL: &'static str = by_precision::<T>("sum_run_f32", "sum_run_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.columns == self.to.points);
        let end = |end: End| past(self.dimensions, end.points, end.start);
        [end(self.from).max(end(self.to)), output.rows().div_ceil(self.runs).saturating_mul(self.from.points)]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, [T; 2], [f64; 2]>) -> [f64; 2] {
        let along = |axis: usize| {
            if axis < self.dimensions {
                self.sign * self.to.coordinate(inputs, axis, place.column)
            } else {
                0.0
            }
        };
        let target = [along(0), along(1), along(2)];
        let vector = place.row / self.runs.max(1);
        let first = (place.row - vector * self.runs) * self.run_length;
        let mut rest = first..self.from.points.min(first + self.run_length);
        let mut sum = [0.0; 2];
        let add = |sum: [f64; 2], [re, im]: [f64; 2]| [sum[0] + re, sum[1] + im];
        // A CPU finds many terms before it adds them, in a loop with no branch, which is vectorised.
        while cfg!(not(target_arch = "nvptx64")) && rest.len() >= FEWEST_TERMS_AT_ONCE {
            let mut terms = [[0.0; 2]; TERMS_AT_ONCE];
            let mut are_near = true;
            let terms = &mut terms[..rest.len().min(TERMS_AT_ONCE)];
            for (step, term) in terms.iter_mut().enumerate() {
                let is_near;
                (*term, is_near) = self.term(inputs, target, [vector, rest.start + step], true);
                are_near &= is_near;
            }
            if !are_near {
                break;
            }
            (sum, rest.start) = (terms.iter().copied().fold(sum, add), rest.start + terms.len());
        }
        for point in rest {
            sum = add(sum, self.term(inputs, target, [vector, point], false).0);
        }
        sum
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        match self.dimensions {
            1 => run.over(Self { dimensions: 1, ..self }),
            2 => run.over(Self { dimensions: 2, ..self }),
            3 => run.over(Self { dimensions: 3, ..self }),
            _ => run.over(self),
        }
    }

    fn work(&self) -> usize {
        8 * self.run_length.max(1)
    }
}

/// Adds up the runs of [`SumRun`]. A row is a vector.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JoinRuns<T> {
    pub runs: usize,
    pub points: usize,
    pub element: PhantomData<T>,
}

// SAFETY: it reads the `runs` rows that belong to its own, at a column that `reach` asserts to be below `points`.
unsafe impl<T: Float> Formula for JoinRuns<T> {
    type First = [f64; 2];
    type Second = Unused;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("join_runs_f32", "join_runs_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        assert!(output.columns == self.points);
        [output.rows().saturating_mul(self.runs).saturating_mul(self.points), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[f64; 2], Unused, [T; 2]>) -> [T; 2] {
        let mut sum = [0.0; 2];
        for run in 0..self.runs {
            let [re, im] = inputs.first((place.row * self.runs + run) * self.points + place.column);
            sum = [sum[0] + re, sum[1] + im];
        }
        [T::narrow(sum[0]), T::narrow(sum[1])]
    }

    fn work(&self) -> usize {
        self.runs.max(1)
    }
}
