//! The one error type.

/// The result of every fallible function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. Each message names the cause, the offending value and the remedy.
///
/// A call that is refused changes nothing: its plan and its outputs are as they were. Fields that
/// hold words are meant for people and may be reworded, unless their values are listed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument has a value that makes no sense.
    #[error("invalid {name} {value}: {remedy}")]
    #[non_exhaustive]
    InvalidArgument {
        /// Which one.
        name: &'static str,
        /// What it was.
        value: String,
        /// What it should be.
        remedy: String,
    },

    /// An array's length does not fit the plan or the other arrays.
    #[error("{name} has {found} elements, but needs {needed}")]
    #[non_exhaustive]
    LengthMismatch {
        /// Which array.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The length that would fit, and why.
        needed: String,
    },

    /// A coordinate is NaN or infinite.
    #[error("point {index} is NaN or infinite on axis {axis}: every coordinate must be finite")]
    #[non_exhaustive]
    NonFinitePoint {
        /// The first such point.
        index: usize,
        /// Its first such axis.
        axis: usize,
    },

    /// A coordinate of one of type 3's targets is NaN or infinite.
    #[error("target {index} is NaN or infinite on axis {axis}: every coordinate must be finite")]
    #[non_exhaustive]
    NonFiniteTarget {
        /// The first such target.
        index: usize,
        /// Its first such axis.
        axis: usize,
    },

    /// A weight is NaN or infinite, or negative where that is not allowed.
    #[error("weight {index} of {name} is invalid: every weight must be {requirement}")]
    #[non_exhaustive]
    InvalidWeight {
        /// Which array.
        name: &'static str,
        /// The first such weight.
        index: usize,
        /// What is asked of it.
        requirement: &'static str,
    },

    /// A light curve has no periodogram.
    #[error("light curve {index} cannot be used: {reason}")]
    #[non_exhaustive]
    InvalidCurve {
        /// The first such curve.
        index: usize,
        /// What is wrong with it.
        reason: String,
    },

    /// No kernel meets the tolerance in this precision, or at the forced upsampling.
    #[error(
        "a tolerance of {requested:e} cannot be met; the best for this precision and upsampling is \
         {best:e}: ask for that{}",
        other_remedy(*best)
    )]
    #[non_exhaustive]
    UnreachableTolerance {
        /// What was asked for.
        requested: f64,
        /// The smallest tolerance that the same settings accept.
        best: f64,
    },

    /// A size is past one of the library's stated limits.
    #[error("{name} is {found}, past the limit of {limit}: split the problem")]
    #[non_exhaustive]
    TooLarge {
        /// Which size.
        name: &'static str,
        /// Its value, saturated.
        found: u128,
        /// The largest allowed.
        limit: u128,
    },

    /// Even one vector at a time does not fit the memory limit that was set.
    #[error("the plan needs at least {needed} bytes, but its memory limit is {limit}: raise the limit")]
    #[non_exhaustive]
    MemoryLimit {
        /// The fewest bytes that meet the tolerance.
        needed: usize,
        /// The limit.
        limit: usize,
    },

    /// The host or the GPU has too little memory.
    #[error("{} bytes of {place} memory are needed, but {available} are available: {remedy}", bytes(*needed))]
    #[non_exhaustive]
    OutOfMemory {
        /// `"host"` or `"GPU"`.
        place: &'static str,
        /// Bytes asked for, saturated.
        needed: usize,
        /// Bytes free.
        available: usize,
        /// What would need fewer.
        remedy: &'static str,
    },

    /// An array or a stream belongs to one device and the plan to another.
    #[error("{name} is on {found}, but the plan is on {expected}: move it there, or plan on its device")]
    #[non_exhaustive]
    WrongDevice {
        /// Which argument.
        name: &'static str,
        /// Where it is.
        found: String,
        /// Where the plan is.
        expected: String,
    },

    /// The GPU cannot be used: the feature, the driver or the card is missing or too old, or the GPU was
    /// reset after the plan was made.
    #[error("the GPU cannot be used: {reason}")]
    #[non_exhaustive]
    GpuUnavailable {
        /// What was found, what is needed, and how to get it.
        reason: String,
    },

    /// The GPU was used in a process forked from one that had already started CUDA.
    #[error(
        "CUDA cannot be used after a fork from a process that had started it: start workers with \
         `spawn` or `forkserver`, or use the CPU in them"
    )]
    Forked,

    /// Only a binding can ask for this.
    #[doc(hidden)]
    #[error("the call was interrupted")]
    Interrupted,

    /// The CUDA driver reported a failure.
    #[error("{call} failed with {name} ({code}){}", if *.poisoned { ": the GPU's context is lost, and only a new process can use it again" } else { "" })]
    #[non_exhaustive]
    Gpu {
        /// The function that failed.
        call: &'static str,
        /// The status code.
        code: i32,
        /// The status code's name.
        name: String,
        /// Whether every later call on this GPU will fail too.
        poisoned: bool,
    },
}

fn bytes(count: usize) -> String {
    if count == usize::MAX { format!("over {:.1e}", count as f64) } else { count.to_string() }
}

/// No upsampling reaches below the first bound, and `f32` reaches below neither.
fn other_remedy(best: f64) -> &'static str {
    match best {
        ..3e-14 => "",
        ..1e-7 => ", or leave the upsampling to the planner",
        _ => ", or use f64 and leave the upsampling to the planner",
    }
}

impl Error {
    pub(crate) fn out_of_memory(place: &'static str, needed: usize, available: usize) -> Self {
        let remedy = "free some, or use fewer modes, a smaller batch or a memory limit";
        Self::OutOfMemory { place, needed, available, remedy }
    }

    /// Restates a refusal of what was left of a memory `limit` after so many `bytes`, as one of the whole limit.
    pub(crate) fn beside(self, bytes: usize, limit: usize) -> Self {
        match self {
            Self::MemoryLimit { needed, .. } => {
                Self::MemoryLimit { needed: needed.saturating_add(bytes), limit }
            }
            other => other,
        }
    }

    /// Whether the problem is too large for the method, so that one that needs less memory may succeed.
    pub(crate) fn is_about_size(&self) -> bool {
        matches!(self, Self::MemoryLimit { .. } | Self::OutOfMemory { .. } | Self::TooLarge { .. })
    }

    pub(crate) fn invalid(
        name: &'static str,
        value: impl std::fmt::Debug,
        remedy: impl Into<String>,
    ) -> Self {
        Self::InvalidArgument { name, value: format!("{value:?}"), remedy: remedy.into() }
    }
}
