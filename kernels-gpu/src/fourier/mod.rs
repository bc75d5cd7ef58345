//! Between the modes and the fine grid, or for a tiny problem straight to the points.

mod butterfly;
mod deconvolve;
mod direct;
mod line;
mod modes;
mod packed_line;
mod pairs;
mod pass;
mod whole_line;
