//! Each block of Rust in the README and the manual, as a function.
//!
//! A comment on the line before a block, `<!-- given x: Vec<f32>, … -->`, declares the variables that it takes for
//! granted.
#![allow(unused, clippy::too_many_arguments)]

use rustnufft::*;

include!(concat!(env!("OUT_DIR"), "/blocks.rs"));
