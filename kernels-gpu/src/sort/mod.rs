//! What setting the points runs.

pub mod coordinates;
mod counting;
mod dealing;
pub mod point;
mod stable;
mod weights;
