//! Reading arrays, and writing results.

mod array;
mod cfl;
mod contents;
mod element;
mod npy;
mod npz;
mod output;
mod points;
mod staging;

pub use array::{Array, Role, Selection};
pub use npy::{Deliver, Stored, encode, write};
pub use output::{Output, review, write_all};
pub use points::{Arrangement, Cloud, check_weights};
