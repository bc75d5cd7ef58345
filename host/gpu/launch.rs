//! The few unsafe steps that every stage takes, and the conversions into kernel arguments.
//!
//! Each is safe for the same reason: an address given here lies in an engine's own memory, which was
//! sized from the same layout as the launch, or in an array whose length and device the API checked.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use bytemuck::Pod;
use rustnufft_shared::device::{BLOCK, Global};
use rustnufft_shared::float::Float;

use crate::cuda::{Fft, Kernel, Launch, Memory, Stream};
use crate::engine::{Sink, Source};
use crate::error::{Error, Result};

/// A precision that the kernels are built for.
pub trait Real: Float + Pod {
    const NAME: &str = if Self::IS_DOUBLE { "f64" } else { "f32" };
}

impl<T: Float + Pod> Real for T {}

/// Loads the kernel `{stem}_f32` or `{stem}_f64`.
pub fn kernel_of<T: Real>(stream: &Stream, stem: &str) -> Result<Kernel> {
    stream.kernel(&format!("{stem}_{}", T::NAME))
}

pub fn launch<A>(
    stream: &Stream,
    kernel: &Kernel,
    blocks: usize,
    threads: usize,
    shared_bytes: usize,
    args: &A,
) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { stream.launch(kernel, Launch { blocks, threads: threads as u32, shared_bytes }, args) }
}

/// Launches a thread for each of `elements`.
pub fn launch_each<A>(stream: &Stream, kernel: &Kernel, elements: usize, args: &A) -> Result<()> {
    launch(stream, kernel, elements.div_ceil(BLOCK), BLOCK, 0, args)
}

/// Queues a stage, and if its time is wanted waits for the stream on either side of it.
pub fn timed<R>(
    stream: &Stream,
    total: Option<&mut Duration>,
    stage: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let Some(total) = total else { return stage() };
    stream.synchronize()?;
    let start = Instant::now();
    let outcome = stage()?;
    stream.synchronize()?;
    *total += start.elapsed();
    Ok(outcome)
}

pub fn run_fft<E>(stream: &Stream, plan: &Fft, grids: Global<E>, positive_exponent: bool) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { plan.run(stream, grids.address, positive_exponent) }
}

pub fn clear<E>(stream: &Stream, array: Global<E>, len: usize) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { stream.zero(array.address, len * size_of::<E>()) }
}

pub fn copy<E>(stream: &Stream, to: Global<E>, from: Global<E>, len: usize) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { stream.copy(to.address, from.address, len * size_of::<E>()) }
}

pub fn upload<E: Pod>(stream: &Stream, data: &[E]) -> Result<Memory> {
    let memory = stream.alloc(size_of_val(data))?;
    // SAFETY: the memory has just this size.
    unsafe { stream.upload(memory.address(), bytemuck::cast_slice(data)) }?;
    Ok(memory)
}

/// Waits for the stream, and reads one value.
pub fn read_back<E: Pod>(stream: &Stream, from: Global<E>) -> Result<E> {
    let mut value = E::zeroed();
    // SAFETY: see the module's comment.
    unsafe { stream.download(bytemuck::bytes_of_mut(&mut value), from.address) }?;
    Ok(value)
}

pub fn global<E>(memory: &Memory) -> Global<E> {
    Global::new(memory.address())
}

/// The address and length of an array that staging has put on the GPU.
pub fn source<E, G>(array: Source<E>) -> Result<(Global<G>, usize)> {
    match array {
        Source::Device(span) => Ok((Global::new(span.address), span.len)),
        Source::Host(_) => Err(unstaged()),
    }
}

pub fn sink<E, G>(array: Sink<E>) -> Result<(Global<G>, usize)> {
    match array {
        Sink::Device(span) => Ok((Global::new(span.address), span.len)),
        Sink::Host(_) => Err(unstaged()),
    }
}

fn unstaged() -> Error {
    Error::WrongDevice { name: "an array", found: "the host".into(), expected: "a GPU".into() }
}
