//! An iteration of conjugate gradients on many independent systems at once, each a row of the same arrays.
//!
//! Beside the operator it takes three passes over the vectors. Each first advances its row's scalars by the sum that
//! the pass before it has left, so a device runs any number of iterations without the host. A row that has finished
//! stays as it is, so its result ignores the rest of the batch, and how soon the host notices.

use crate::device::Global;
use crate::float::Float;
use crate::formula::reduce::Pieces;

/// Below this many unit roundoffs, the residual that the iteration carries means nothing.
const RESIDUAL_FLOOR: f64 = 2.0;
/// A residual within this many times the operator's noise is mostly that noise, part of which lies in
/// the null space. A step along it would be huge and wrong, so steps then need `NOISY_CURVATURE`.
const NOISY_RESIDUAL: f64 = 4.0;
/// The curvature that counts as noise, as a share of the largest one seen.
const NOISY_CURVATURE: f64 = 0.02;
/// Within this many times the noise the best iterate is kept, and a residual that grows so many times
/// past the best has diverged.
pub const WATCHED: f64 = 100.0;
/// The complex numbers that a GPU's thread takes at once from each vector.
pub const ELEMENTS_AT_ONCE: usize = 2;

/// The factors that leave a vector as it is.
pub const UNCHANGED: [f64; 2] = [1.0, 0.0];

/// The scalars of one system. Norms are squared.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub right_norm: f64,
    /// The norm of the residual.
    pub norm: f64,
    direction_norm: f64,
    largest_curvature: f64,
    /// The share of the last direction in this one.
    pub carried: f64,
    /// How far the last step went along its direction. That is zero for a row that had finished.
    pub length: f64,
    /// The [`squared_residual`](Self::squared_residual) of the iterate that is kept, or infinity.
    pub best: f64,
    /// The iterations that it has taken part in.
    pub iterations: f64,
    pub is_active: bool,
}

/// A [`Row`] in an array.
pub type StoredRow = [f64; 10];

impl Row {
    /// A row whose solution is all zeros.
    pub fn new(right_norm: f64) -> Self {
        Self { right_norm, ..Self::load([0.0; 10]) }.restarted(right_norm)
    }

    /// This row with no direction yet, at a residual of this norm.
    pub fn restarted(self, norm: f64) -> Self {
        Self {
            norm,
            direction_norm: 0.0,
            carried: 0.0,
            length: 0.0,
            best: f64::INFINITY,
            is_active: true,
            ..self
        }
    }

    /// The square of the relative residual. It is never NaN.
    #[inline(always)]
    pub fn squared_residual(&self) -> f64 {
        match self.norm {
            0.0 => 0.0,
            norm if norm.is_nan() => f64::INFINITY,
            norm => norm / self.right_norm,
        }
    }

    #[inline(always)]
    pub fn load(stored: StoredRow) -> Self {
        let [
            right_norm,
            norm,
            direction_norm,
            largest_curvature,
            carried,
            length,
            best,
            iterations,
            active,
            _,
        ] = stored;
        Self {
            right_norm,
            norm,
            direction_norm,
            largest_curvature,
            carried,
            length,
            best,
            iterations,
            is_active: active != 0.0,
        }
    }

    #[inline(always)]
    pub fn store(self) -> StoredRow {
        let Self {
            right_norm,
            norm,
            direction_norm,
            largest_curvature,
            carried,
            length,
            best,
            iterations,
            is_active,
        } = self;
        let active = if is_active { 1.0 } else { 0.0 };
        [right_norm, norm, direction_norm, largest_curvature, carried, length, best, iterations, active, 0.0]
    }
}

/// Each makes one or two updates, `target = kept · target + added · other`, and sums a product over the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stage {
    /// Judges the residual. It updates the direction by the residual, and the best iterate by the solution.
    Turn,
    /// Updates the operator's output by the direction, which makes it the image, and sums the product of the two.
    Measure,
    /// Updates the residual by the image, and the solution by the direction. It sums the residual's square.
    Step,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    pub stage: Stage,
    /// The relative residual to stop at.
    pub target: f64,
    /// The relative error that rounding leaves in the operator's output.
    pub noise: f64,
    /// The vectors' unit roundoff.
    pub roundoff: f64,
    /// The factors of [`Stage::Measure`].
    pub shares: [f64; 2],
}

impl Pass {
    /// Whether the row needs the sum of the pass before. If not, that may not exist.
    #[inline(always)]
    pub fn needs_sum(&self, row: &Row) -> bool {
        match self.stage {
            Stage::Turn => row.length > 0.0,
            Stage::Measure => false,
            Stage::Step => row.is_active,
        }
    }

    /// The row's next scalars, and the factors of its two updates.
    #[inline(always)]
    pub fn advance(&self, row: Row, sum: f64) -> (Row, [[f64; 2]; 2]) {
        match self.stage {
            Stage::Turn => self.turn(row, sum),
            Stage::Measure => (row, [self.shares, UNCHANGED]),
            Stage::Step => self.step(row, sum),
        }
    }

    /// What is summed, for one number of the first update's target, as that leaves it, and of its other vector.
    #[inline(always)]
    pub fn term<T: Float>(&self, target: T, other: T) -> f64 {
        target.widen() * if self.stage == Stage::Measure { other } else { target }.widen()
    }

    #[inline(always)]
    fn turn(&self, mut row: Row, norm: f64) -> (Row, [[f64; 2]; 2]) {
        if self.needs_sum(&row) {
            (row.carried, row.norm) = (norm / row.norm, norm);
        }
        let residual = row.squared_residual();
        row.is_active &= residual > square(self.target.max(RESIDUAL_FLOOR * self.roundoff))
            && residual <= square(WATCHED) * row.best;
        let is_record = row.is_active && residual < row.best.min(square(WATCHED * self.noise));
        if is_record {
            row.best = residual;
        }
        let of_direction = if row.is_active { [row.carried, 1.0] } else { [0.0; 2] };
        (row, [of_direction, if is_record { [0.0, 1.0] } else { UNCHANGED }])
    }

    /// `product` is that of the direction and its image.
    #[inline(always)]
    fn step(&self, mut row: Row, product: f64) -> (Row, [[f64; 2]; 2]) {
        if row.is_active {
            // The residual is orthogonal to the last direction.
            row.direction_norm = row.norm + square(row.carried) * row.direction_norm;
            let curvature = product / row.direction_norm;
            row.largest_curvature = row.largest_curvature.max(curvature);
            let is_noisy = row.squared_residual() <= square(NOISY_RESIDUAL * self.noise);
            let least = row.largest_curvature * if is_noisy { NOISY_CURVATURE } else { self.roundoff };
            row.is_active = curvature > least && (row.norm / product).is_finite();
        }
        row.length = if row.is_active { row.norm / product } else { 0.0 };
        row.iterations += if row.is_active { 1.0 } else { 0.0 };
        (row, [[1.0, -row.length], [1.0, row.length]])
    }
}

#[inline(always)]
fn square(x: f64) -> f64 {
    x * x
}

/// The argument of a pass's GPU kernel, which has a block for each piece of each row.
#[repr(C)]
pub struct PassArgs<T> {
    pub pass: Pass,
    pub pieces: Pieces,
    /// Each update's target and other vector.
    pub updates: [[Global<[T; 2]>; 2]; 2],
    /// The rows that the pass reads, and those that it writes.
    pub rows: [Global<StoredRow>; 2],
    /// The same, `[row][piece]`.
    pub sums: [Global<f64>; 2],
}
