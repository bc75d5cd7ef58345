//! Passes over whole arrays.

mod digest;
mod formula;
