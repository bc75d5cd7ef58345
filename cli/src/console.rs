//! Printing that cannot panic, as `println!` does on a full disk.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

/// A line on standard output.
macro_rules! say {
    ($($words:tt)*) => { $crate::console::print(format_args!($($words)*)) };
}

/// A line on standard error. If that fails, there is nowhere left to say so.
macro_rules! remark {
    ($($words:tt)*) => { $crate::console::print_aside(format_args!($($words)*)) };
}
pub(crate) use {remark, say};

pub fn print(line: impl Display) -> Result<()> {
    printed(writeln!(anstream::stdout(), "{line}"))
}

pub fn print_aside(line: impl Display) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Ignores a broken pipe: a reader that has had enough, such as `head`, is no fault.
pub fn printed(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}
