//! One file for each command.

pub mod bench;
pub mod compare;
pub mod demo;
pub mod doctor;
pub mod invert;
pub mod transform;
pub mod type3;
