//! Reading arrays, fitting them together, and writing results.

mod npy;
mod output;
mod points;

pub use npy::{Array, encode};
pub use output::{Output, write_all};
pub use points::Cloud;
