//! What the operators ask of a device, and the two devices' answers.
//!
//! Every array that reaches a stage is on that stage's device, and has had its length checked.
//! A method that fails on its input, or for lack of memory, leaves its stage as it was.

mod arrays;
mod coordinates;
pub mod cpu;
mod executor;
mod formulas;
#[cfg(gpu)]
pub mod gpu;
mod iteration;
mod numbers;
mod planes;
mod queue;

use num_complex::Complex;
use rustnufft_shared::iteration::Pass;
use rustnufft_shared::kernel::Polynomials;

pub use self::arrays::{Array, Plain, Sink, Source, Span};
pub use self::coordinates::{Axes, Axis, Coordinates};
pub use self::executor::{Executor, StageTimes};
pub use self::formulas::{Evaluate, Formulas, Operands, UNUSED};
pub use self::iteration::{PassArrays, Update};
pub use self::numbers::{Numbers, NumbersMut, OwnedNumbers};
pub use self::planes::{Bins, Geometry, Layers, Planes};
pub use self::queue::{Queue, release_memory};
use crate::error::Result;
use crate::spec::wide_field::{PlaneCosts, WideFieldSpec};
use crate::spec::{Spec, Storage};

/// Work that is about to run. Told of it ahead, a GPU's driver compiles all its kernels at once, and not in turn.
#[cfg_attr(not(gpu), allow(dead_code))]
pub enum Expected<'a> {
    /// The vector operations of every solve.
    Solves,
    Transforms(&'a Spec),
    /// The calls of [`Fourier::convolve`] on this spec's stage.
    Convolutions(&'a Spec),
}

/// Makes a device's stages, and evaluates the array formulas on it.
pub trait Backend<T>: Formulas<T> + Send + Sync {
    /// Checks, folds and sorts the points.
    fn gridder(&self, spec: &Spec, points: &Coordinates) -> Result<Box<dyn Gridder<T>>>;

    fn fourier(&self, spec: &Spec, factors: Factors) -> Result<Box<dyn Fourier<T>>>;

    /// The stage that sums term by term, for a spec whose footprint is direct.
    fn direct_sum(&self, spec: &Spec, points: &Coordinates) -> Result<Box<dyn DirectSum<T>>>;

    fn planes(&self, spec: &WideFieldSpec) -> Result<Box<dyn Planes<T>>>;

    fn plane_costs(&self) -> &dyn PlaneCosts;

    /// Starts to load the kernels of work that is to come, beside whatever else this call loads.
    fn expect(&self, _work: Expected) -> Result<()> {
        Ok(())
    }

    /// Runs a pass of conjugate gradients.
    fn iterate(&self, pass: Pass, arrays: PassArrays<T>) -> Result<()>;

    /// The time of one term of type 3's direct sum, on the scale of the device's cost model.
    fn seconds_per_term(&self, dimensions: usize) -> f64;
}

/// Between values, `[vector][point]`, and periodic grids, `[vector][set][cell]`. A call takes from one
/// vector to the spec's vectors in flight. With packed grids, the values and their weights are real.
pub trait Gridder<T>: Send + Sync {
    /// Another handle on the same sorted points, which works on `queue`.
    fn share(&self, queue: &Queue) -> Result<Box<dyn Gridder<T>>>;

    /// `spec` has the same grid and kernel. Other handles keep the old points.
    fn set_points(&mut self, spec: &Spec, points: &Coordinates) -> Result<()>;

    /// One weight for each point, in the order that the next two methods take them in.
    fn sort_weights(&self, weights: Numbers<T>) -> Result<OwnedNumbers<T>>;

    /// Overwrites the grids. The values are multiplied by the conjugates of the weights.
    fn spread<'a>(
        &'a mut self,
        values: Numbers<T>,
        weights: Option<Numbers<T>>,
        grids: (Sink<'a, Complex<T>>, Storage),
    ) -> Result<Sums<'a, T>>;

    fn interpolate(
        &self,
        grids: (Source<Complex<T>>, Storage),
        weights: Option<Numbers<T>>,
        values: NumbersMut<T>,
    ) -> Result<()>;

    /// Whether it can [`differentiate`](Self::differentiate).
    fn can_differentiate(&self) -> bool;

    /// Writes `[vector][point][axis]`: the real part of the conjugate of each value, times the derivative by each
    /// coordinate of what whole grids would interpolate to.
    fn differentiate(
        &self,
        grids: (Source<Complex<T>>, &Polynomials<f64>),
        weights: Option<Numbers<T>>,
        values: Source<Complex<T>>,
        gradients: Sink<T>,
    ) -> Result<()>;

    /// Where in their cells a sample of the points lie, `[point][axis]`.
    fn sample_offsets(&self) -> Result<Array<f64>>;

    /// The index of each sorted point's value.
    fn order(&self) -> Result<Array<u32>>;

    /// From now on the values are in sorted order. No other handle has these points.
    fn renumber(&mut self) -> Result<()>;
}

/// Between a whole batch's modes, `[vector / maps][set][mode]`, and the grids of some of its vectors:
/// the FFT, with the padding or cropping, the factors and the mode weights.
pub trait Fourier<T>: Send + Sync {
    /// Another handle on the same tables, which works on `queue`.
    fn share(&self, queue: &Queue) -> Result<Box<dyn Fourier<T>>>;

    /// Makes what a storage other than the spec's needs, and tells whether calls may now use it.
    fn prepare(&mut self, storage: Storage) -> Result<bool>;

    /// Starts to load what batches with weights run, so that the first of them need not.
    fn expect_weights(&self) -> Result<()> {
        Ok(())
    }

    /// Uses the sums up. It adds over the maps, so a batch's vectors must come in order.
    fn write_modes(&mut self, sums: Sums<T>, batch: Batch<T>, modes: NumbersMut<T>) -> Result<()>;

    fn write_grids(&mut self, modes: Numbers<T>, batch: Batch<T>, grids: Sink<Complex<T>>) -> Result<()>;

    /// Writes the grids from the first modes, multiplies them by a spectrum, `[set][cell]`, and writes the second
    /// modes, in fewer passes than the three steps take. A stage that cannot fuse them does nothing, and returns
    /// `false`.
    fn convolve(
        &mut self,
        _modes: (Numbers<T>, NumbersMut<T>),
        _spectrum: Source<T>,
        _batch: Batch<T>,
        _grids: Sink<Complex<T>>,
    ) -> Result<bool> {
        Ok(false)
    }
}

/// Types 1 and 2 term by term, for a whole batch at once.
pub trait DirectSum<T>: Send + Sync {
    fn share(&self, queue: &Queue) -> Result<Box<dyn DirectSum<T>>>;

    /// The weights are those of the points, in the user's order, and those of the modes.
    fn type1(&self, values: Numbers<T>, weights: [Option<Numbers<T>>; 2], modes: NumbersMut<T>)
    -> Result<()>;

    fn type2(&self, modes: Numbers<T>, weights: [Option<Numbers<T>>; 2], values: NumbersMut<T>)
    -> Result<()>;
}

/// What a [`Fourier`] multiplies each mode by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factors {
    /// The factors that undo the spec's kernel.
    Corrections,
    Ones,
}

/// Where some grids stand in their batch.
#[derive(Clone, Copy)]
pub struct Batch<'a, T> {
    /// The vector of the first grid.
    pub first: usize,
    /// One or more maps, each of [`map_len`](crate::spec::Request::map_len) weights. Vector `v` takes map `v % maps`.
    pub weights: Option<Numbers<'a, T>>,
    /// With a slab, the modes and their weights are real.
    pub storage: Storage,
}

/// What a spreading leaves.
pub struct Sums<'a, T> {
    grids: Sink<'a, Complex<T>>,
    /// A deterministic GPU's sums are not in the grids yet, since its FFT can convert them as it reads.
    #[cfg(gpu)]
    pending: Option<gpu::FixedSums<'a, T>>,
}

impl<'a, T> Sums<'a, T> {
    /// The grids, with the sums in them.
    pub fn settle(self) -> Result<Sink<'a, Complex<T>>> {
        #[cfg(gpu)]
        self.pending.map_or(Ok(()), gpu::FixedSums::convert)?;
        Ok(self.grids)
    }
}

impl<'a, T> From<Sink<'a, Complex<T>>> for Sums<'a, T> {
    fn from(grids: Sink<'a, Complex<T>>) -> Self {
        Self {
            grids,
            #[cfg(gpu)]
            pending: None,
        }
    }
}
