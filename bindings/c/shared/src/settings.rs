//! The arguments of `makeplan`, checked and put in rustnufft's terms.

use std::ffi::c_int;
use std::fmt::Display;
use std::slice;

use rustnufft::{Coordinate, Device, ModeOrder, Real, Sign, limits};

use crate::status::{Code, Outcome};

const UPSAMPLING_RANGE: (f64, f64) = (1.25, 3.0);
/// FINUFFT takes any tolerance, and rustnufft those between 0 and 1.
const TOLERANCE_RANGE: (f64, f64) = (f64::MIN_POSITIVE, 0.5);

/// `f32` or `f64`.
pub trait Precision: Real + Coordinate + Display {
    /// The tolerance that `PlanBuilder::tolerance` promises for every shape.
    const ALWAYS_MET: f64;
    /// FINUFFT 2.6 refuses a smaller tolerance, for all but a handful of modes.
    const NEVER_MET: f64;
}

impl Precision for f32 {
    const ALWAYS_MET: f64 = 1e-6;
    const NEVER_MET: f64 = 2.4e-7;
}

impl Precision for f64 {
    const ALWAYS_MET: f64 = 1e-13;
    const NEVER_MET: f64 = 2e-15;
}

/// One library's options structure, and the ways in which that library differs from the other.
pub trait Options: Copy + Default {
    const DESTROYED_NULL: Code;
    const FEWEST_MODES: i64;

    /// A stream among the options must outlive the plan.
    unsafe fn choices(&self) -> Outcome<Choices>;
}

/// What a call does, besides giving a message, when its tolerance cannot be met.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shortfall {
    ReturnWarning,
    Succeed,
    Refuse,
}

/// The options that have an effect.
pub struct Choices {
    pub device: Device,
    pub fft_order: bool,
    pub spread_only: bool,
    /// The upsampling factor. Zero leaves it to the planner.
    pub upsampling: f64,
    /// The most vectors in flight. Zero or less sets no limit.
    pub max_batch: c_int,
    pub shortfall: Shortfall,
    pub print_warnings: bool,
    pub print_plan: bool,
}

/// What to transform, as C states it.
pub struct Problem<T> {
    pub kind: c_int,
    pub dimensions: c_int,
    /// The mode counts, fastest axis first. Type 3 does not read them.
    pub modes: *const i64,
    pub sign: c_int,
    pub batch: c_int,
    pub tolerance: T,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Uniform,
    Spread,
    Type3,
}

pub(crate) struct Settings {
    pub operation: Operation,
    pub is_type2: bool,
    pub dimensions: usize,
    /// The mode counts, slowest axis first. Type 3 has none.
    pub modes: Vec<usize>,
    /// The sign of the transform that starts at the points.
    pub sign: Sign,
    pub order: ModeOrder,
    pub batch: usize,
    pub max_batch: usize,
    pub tolerance: f64,
    pub upsampling: Option<f64>,
    pub shortfall: Shortfall,
    pub device: Device,
    pub print_warnings: bool,
    pub print_plan: bool,
}

impl Settings {
    pub unsafe fn new<T: Precision, O: Options>(problem: &Problem<T>, options: &O) -> Outcome<Self> {
        let Problem { kind, dimensions, batch, .. } = *problem;
        if !(1..=3).contains(&kind) {
            return Err(Code::InvalidType.because(format_args!("invalid type {kind}: use 1, 2 or 3")));
        }
        if !(1..=3).contains(&dimensions) {
            return Err(
                Code::InvalidDimensions.because(format_args!("invalid dim {dimensions}: use 1, 2 or 3"))
            );
        }
        if batch < 1 {
            return Err(Code::InvalidBatch.because(format_args!("invalid ntrans {batch}: use at least 1")));
        }
        let dimensions = dimensions as usize;
        let is_type2 = kind == 2;
        let modes = match kind {
            3 => Vec::new(),
            // SAFETY: the C header requires a mode count for each dimension.
            _ => unsafe { read_modes(problem.modes, dimensions, O::FEWEST_MODES) }?,
        };
        // SAFETY: the C header requires a stream among the options to outlive the plan.
        let choices = unsafe { options.choices() }?;
        Ok(Self {
            operation: match kind {
                3 => Operation::Type3,
                _ if choices.spread_only => Operation::Spread,
                _ => Operation::Uniform,
            },
            is_type2,
            dimensions,
            modes,
            sign: if (problem.sign >= 0) != is_type2 { Sign::Positive } else { Sign::Negative },
            order: if choices.fft_order { ModeOrder::Fft } else { ModeOrder::Centered },
            batch: batch as usize,
            max_batch: if choices.max_batch > 0 { choices.max_batch.min(batch) } else { batch } as usize,
            tolerance: tolerance(problem.tolerance)?,
            upsampling: upsampling(choices.upsampling)?,
            shortfall: choices.shortfall,
            device: choices.device,
            print_warnings: choices.print_warnings,
            print_plan: choices.print_plan,
        })
    }

    /// Whether the planner is known to accept these settings, so that it need not be run to find out.
    pub fn is_routine<T: Precision>(&self) -> bool {
        self.operation == Operation::Uniform
            && self.upsampling.is_none()
            && self.tolerance >= T::ALWAYS_MET
            && self.modes.iter().all(|&count| count <= limits::MAX_MODES_PER_AXIS)
    }
}

unsafe fn read_modes(modes: *const i64, dimensions: usize, fewest: i64) -> Outcome<Vec<usize>> {
    crate::arrays::check_pointer("n_modes", modes)?;
    // SAFETY: the pointer is not null, and the C header requires a mode count there for each dimension.
    let modes = unsafe { slice::from_raw_parts(modes, dimensions) };
    if modes.iter().any(|&count| count < fewest) {
        let message = format!("invalid n_modes {modes:?}: every axis needs at least {fewest}");
        return Err(Code::InvalidModes.because(message));
    }
    Ok(modes.iter().rev().map(|&count| usize::try_from(count).unwrap_or(usize::MAX)).collect())
}

/// Converts a tolerance through its decimal form: whoever writes `1e-6f` means 1e-6, and not the float just below it.
fn tolerance(given: impl Display) -> Outcome<f64> {
    match given.to_string().parse::<f64>() {
        Ok(tolerance) if !tolerance.is_nan() => Ok(tolerance.clamp(TOLERANCE_RANGE.0, TOLERANCE_RANGE.1)),
        _ => Err(Code::InvalidArgument
            .because(format_args!("invalid tolerance {given}: use a number such as 1e-6"))),
    }
}

fn upsampling(given: f64) -> Outcome<Option<f64>> {
    if given == 0.0 {
        Ok(None)
    } else if given > 1.0 {
        Ok(Some(given.clamp(UPSAMPLING_RANGE.0, UPSAMPLING_RANGE.1)))
    } else {
        let message =
            format!("invalid upsampfac {given}: use a factor above 1, or 0 to leave it to the planner");
        Err(Code::InvalidUpsampling.because(message))
    }
}
