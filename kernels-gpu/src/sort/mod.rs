//! What setting the points runs.

pub mod coordinates;
mod counting;
mod dealing;
mod order;
pub mod point;
mod stable;
