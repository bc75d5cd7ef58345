//! One module for each command, and what the three transforms share.

pub mod bench;
mod chunked;
pub mod compare;
pub mod demo;
pub mod doctor;
pub mod invert;
mod job;
pub mod transform;
pub mod type3;
