//! `nufft`: non-uniform FFTs of NumPy and BART files, on a GPU or the CPU.

mod arithmetic;
mod batch;
mod commands;
mod console;
mod delivery;
mod draw;
mod files;
mod geometry;
mod held;
mod inputs;
mod memory;
mod modes;
mod options;
mod outline;
mod phantom;
mod precision;
mod problem;
mod reference;
mod report;
mod shapes;
mod synthetic;
mod text;
mod threads;
mod timing;
mod weighing;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use commands::{bench, compare, demo, doctor, invert, transform, type3};
use console::remark;

/// Non-uniform FFTs of NumPy and BART files, on a GPU or the CPU.
#[derive(Parser)]
#[command(name = "nufft", version, after_help = "Start with `nufft demo`, which needs no files.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Reconstruct a phantom from radial samples, and draw it
    Demo(demo::Arguments),
    /// From points to modes: f[k] = Σⱼ c[j] exp(+i k·x[j])
    Type1(transform::Type1),
    /// From modes to points: c[j] = Σₖ f[k] exp(-i k·x[j])
    Type2(transform::Type2),
    /// From points to any frequencies: f[k] = Σⱼ c[j] exp(+i s[k]·x[j])
    Type3(type3::Arguments),
    /// Find the modes whose type 2 best fits the values, by conjugate gradients
    Invert(invert::Arguments),
    /// Run one problem on the CPU and on the GPU: time, error and difference
    Compare(compare::Arguments),
    /// Time each stage over sizes and tolerances
    Bench(bench::Arguments),
    /// Check the CPU, the driver and each GPU, and say how to fix what is missing
    Doctor(doctor::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => run(&arguments.command),
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        Err(help) => console::printed(help.print()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A file that is being rewritten looks damaged in many ways, but the change is the cause.
            remark!("error: {:#}", files::check_unchanged().err().unwrap_or(error));
            ExitCode::FAILURE
        }
    }
}

fn run(command: &Command) -> Result<()> {
    match command {
        Command::Demo(arguments) => demo::run(arguments),
        Command::Type1(arguments) => transform::type1(arguments),
        Command::Type2(arguments) => transform::type2(arguments),
        Command::Type3(arguments) => type3::run(arguments),
        Command::Invert(arguments) => invert::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Doctor(arguments) => doctor::run(arguments),
    }
}
