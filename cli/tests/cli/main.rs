//! The `nufft` binary, run as a user would, in a folder of its own.

mod folder;
mod operators;
mod reports;
mod transforms;
mod unusable_files;
