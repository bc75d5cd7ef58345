//! What setting the points runs.

mod binning;
mod buckets;
pub mod coordinates;
mod listing;
mod order;
pub mod point;
mod stable;
