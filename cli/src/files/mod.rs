//! Reading arrays, and writing results.

mod array;
mod cfl;
mod element;
mod npy;
mod npz;
mod output;
mod points;
mod staging;

pub use array::{Array, Role};
pub use npy::encode;
pub use output::{Output, review, write_all};
pub use points::{Arrangement, Cloud};
