//! Between the modes and the fine grid, or for a tiny problem straight to the points.

#[macro_use]
mod stage;

mod butterfly;
mod convolve;
mod deconvolve;
mod direct;
mod factor_line;
mod line;
mod modes;
mod packed_line;
mod pairs;
mod pass;
mod whole_line;
