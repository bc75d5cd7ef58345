//! Passes over whole arrays.

mod formula;
mod iteration;
mod reduce;
