//! FINUFFT's plan interface on rustnufft's public API. Each library supplies its [`Options`] and
//! exports the functions of [`calls`] under its own names.
//!
//! # Safety
//!
//! Every unsafe function here asks what the C headers ask: a pointer is null, or a plan that
//! `makeplan` made and `destroy` has not freed, or a live array of the documented length.
#![allow(clippy::missing_safety_doc, reason = "one promise for the whole interface")]

#[allow(unsafe_code)]
mod arrays;
#[allow(unsafe_code)]
pub mod calls;
mod leniency;
mod one_call;
#[allow(unsafe_code)]
mod plan;
#[allow(unsafe_code)]
mod settings;
mod status;
mod transform;

pub use plan::{Direction, RawPoints};
pub use settings::{Choices, Options, Precision, Problem, Shortfall};
pub use status::{Code, Failure, Outcome, last_error};
