//! Non-uniform FFTs on NVIDIA GPUs and on the CPU, to the tolerance that you ask for.
//!
//! For points `x[j]` anywhere and integer frequencies `k`, in one to three dimensions:
//!
//! - type 1, from points to modes: `f[k] = Σⱼ c[j] exp(+i k·x[j])`;
//! - type 2, its adjoint: `c[j] = Σₖ f[k] exp(-i k·x[j])`.
//!
//! # One call
//!
//! [`type1`] and [`type2`] run on the best device. This finds a tone in unevenly spaced samples:
//!
//! ```
//! use rustnufft::Complex64;
//!
//! let times: Vec<f64> = (0..200).map(|j| f64::from(j).sqrt()).collect();
//! let samples: Vec<_> = times.iter().map(|t| Complex64::cis(-7.0 * t)).collect();
//!
//! let spectrum = rustnufft::type1(&[&times], &samples, &[64], 1e-9)?;
//! assert!((spectrum[32 + 7] - 200.0).norm() < 1e-6); // k = 0 is at index 32
//! # Ok::<(), rustnufft::Error>(())
//! ```
//!
//! # Plans, devices and batches
//!
//! A [`Plan`] sorts its points once and keeps the workspace of both types. The same program runs on
//! either [`Device`]. With host slices a transform is done when it returns. With [`Buffer`]s on a GPU
//! it is queued, and neither allocates nor waits.
//!
//! ```
//! use rustnufft::{Complex32, Device, Plan};
//!
//! let x: Vec<f32> = (0..500).map(|j| 3.0 * (j as f32).sin()).collect();
//! let y: Vec<f32> = (0..500).map(|j| 3.0 * (j as f32).cos()).collect();
//!
//! let device = Device::best(); // or Device::cpu(), or Device::cuda(1)?
//! let builder = Plan::<f32>::builder(&[64, 48]).tolerance(1e-5).device(&device).max_batch(8);
//! let mut plan = builder.build(&[&x, &y])?;
//! println!("{}", plan.info()); // width, grid, expected error and bytes
//!
//! // Eight images, each with one bright pixel at k = (0, 0). The batch follows from the lengths.
//! let mut images = vec![Complex32::ZERO; 8 * 64 * 48];
//! images.chunks_mut(64 * 48).for_each(|image| image[32 * 48 + 24] = Complex32::ONE);
//! let mut images = device.upload(&images)?;
//! let mut samples = device.zeros(8 * x.len())?;
//!
//! plan.type2(&images, &mut samples)?;
//! assert!(samples.to_vec()?.iter().all(|sample| (sample - 1.0).norm() < 1e-4));
//! plan.type1(&samples, &mut images)?;
//! plan.set_points(&[&y, &x])?; // reuses the plan's memory
//! # Ok::<(), rustnufft::Error>(())
//! ```
//!
//! [`Points`] takes interleaved coordinates, stacked sets and a mask. A [`Model`] adds weights, maps and
//! terms, and gives a plan, a normal operator and a solver. [`View`] and [`ViewMut`] take GPU memory of your own without a copy. Code that
//! is generic over precision needs only the bound [`Scalar`].
//!
//! # Built on these
//!
//! | For | Use |
//! |---|---|
//! | Real values or modes, at about half the cost | [`PlanBuilder::real_values`], [`PlanBuilder::real_modes`] |
//! | Frequencies that are not integers | [`type3`], [`Type3Plan`] |
//! | More points than fit in memory | [`Accumulator`], [`Evaluator`] |
//! | Periodograms of light curves | [`LombScargle`] |
//! | Radio images of wide fields | [`WideField`] |
//! | Derivatives with respect to the points | [`Plan::point_gradient`] |
//! | Reconstruction | [`Model::solver`], [`Problem`], [`DensityCompensation`], [`Model::normal_operator`] |
//! | Off-resonance and subspaces in MRI | [`Model::terms`], [`OffResonance`] |
//! | Spreading or interpolating alone | [`Spreader`] |
//! | One set of points on many threads or streams | [`Plan::share`] |
//! | Solvers and operators of your own | [`LinearOperator`], [`LeastSquares::over`], [`Device::dot`], [`Device::axpy`] |
//!
//! # Conventions
//!
//! - Nothing is normalised, and the [`Sign`] can be flipped.
//! - Coordinates are in radians, unless they have other [`periods`](PlanBuilder::periods). Any finite `f32` or `f64` will do, whatever the
//!   precision of the data.
//! - On an axis of `N` modes, `k` runs from `-⌊N/2⌋` to `⌈N/2⌉ - 1`, unless the [`ModeOrder`] is the FFT's.
//! - Arrays are row-major, coordinate `i` pairs with axis `i`, and the batch is outermost.
//!
//! # Accuracy and errors
//!
//! The relative l2 error against the exact sum is at most the tolerance, from 1e-1 down to 1e-6 in `f32`
//! and 1e-13 in `f64`. That holds for random data and for any single mode, tone or target. No function
//! panics or prints: what cannot be done is an [`Error`] that says why.
//!
//! ```
//! use rustnufft::{Error, Plan};
//!
//! let refusal = Plan::<f32>::builder(&[100]).tolerance(1e-12).estimate(1000);
//! assert!(matches!(refusal, Err(Error::UnreachableTolerance { best, .. }) if best <= 1e-6));
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `gpu`, a default | The GPU, on 64-bit Linux or Windows. Building needs no toolkit. The driver is loaded on first use |
//! | `cuda` | That, and `cust`'s streams and buffers. Building needs libcuda or its stub, and starting needs the driver |
//! | `dlopen` | As `cuda`, but the program also starts without a driver |
//! | `cudarc` | The GPU, with `cudarc`'s streams as devices and its slices as arrays |
//! | `ndarray` | `ndarray`'s arrays as points, arrays and results, with their shapes checked |
//!
//! # Compatibility
//!
//! A program written against one release works with every later one. That covers what is documented
//! here, with `num-complex` 0.4, `num-traits` 0.2, `rayon` 1, `cust` 0.3, `cudarc` 0.19 and `ndarray` 0.17. It does not cover hidden items, the supertraits that seal
//! [`Real`], [`Element`], [`Number`] and [`Coordinate`], the words of a message, or what the planner chooses.
#![warn(missing_docs)]

mod api;
mod backend;
mod error;
mod fork_safe;
mod host_memory;
mod interrupt;
pub mod limits;
mod ops;
mod spec;

#[doc(hidden)]
pub use api::bindings as __bindings;
pub use api::{
    Accumulator, Arithmetic, Buffer, Coordinate, DensityCompensation, Device, Element, Evaluator,
    LeastSquares, LeastSquaresBuilder, LightCurve, LinearOperator, LombScargle, LowRankPlan,
    LowRankPlanBuilder, Model, NormalOperator, NormalOperatorBuilder, Number, OffResonance,
    OperatorLeastSquares, Peak, Periodogram, Plan, PlanBuilder, PlanInfo, Points, Problem, Ranks, Real,
    Scalar, Spreader, SpreaderBuilder, SpreadingKernel, Stop, Terms, Type3Plan, Type3PlanBuilder, View,
    ViewMut, Weights, WideField, WideFieldBuilder, type1, type2, type3,
};
pub use backend::{StageTimes, release_memory};
#[cfg(feature = "cudarc")]
pub use cudarc;
#[cfg(feature = "cuda")]
pub use cust;
pub use error::{Error, Result};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::{Complex, Complex32, Complex64};
pub use ops::periodogram::{Frequencies, Normalization};
pub use ops::solve::{Advice, Outcome, SolveReport};
pub use spec::{ModeOrder, Sign};
