//! The few unsafe steps that every stage takes.
//!
//! A kernel has the type of its argument. An address in that lies in a stage's own memory, which was sized
//! from the same layout as the launch, or in an array whose length the stage has asserted.
#![allow(unsafe_code)]

use bytemuck::Pod;
use rustnufft_shared::device::{self, BLOCK, Global};
use rustnufft_shared::float::Float;

use super::cuda::{Fft, Kernel, Launch, Memory, Stream};
use crate::backend::Numbers;
use crate::error::Result;

/// A precision that the kernels are built for.
pub trait Real: Float + Pod {
    const NAME: &str = if Self::IS_DOUBLE { "f64" } else { "f32" };
}

impl<T: Float + Pod> Real for T {}

pub fn launch<A>(
    stream: &Stream,
    kernel: Kernel<A>,
    blocks: usize,
    threads: usize,
    shared_bytes: usize,
    args: &A,
) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { stream.launch(kernel, Launch { blocks, threads: threads as u32, shared_bytes }, args) }
}

/// Launches a thread for each of `elements`.
pub fn launch_each<A>(stream: &Stream, kernel: Kernel<A>, elements: usize, args: &A) -> Result<()> {
    launch(stream, kernel, elements.div_ceil(BLOCK), BLOCK, 0, args)
}

pub fn run_fft<E>(
    stream: &Stream,
    plan: &Fft,
    grids: Global<E>,
    work: &mut Memory<u8>,
    positive_exponent: bool,
) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { plan.run(stream, grids.address, work, positive_exponent) }
}

pub fn clear<E>(stream: &Stream, array: Global<E>, len: usize) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { stream.zero(array.address, len * size_of::<E>()) }
}

pub fn copy<E>(stream: &Stream, to: Global<E>, from: Global<E>, len: usize) -> Result<()> {
    // SAFETY: see the module's comment.
    unsafe { stream.copy(to.address, from.address, len * size_of::<E>()) }
}

pub fn upload<E: Pod>(stream: &Stream, data: &[E]) -> Result<Memory<E>> {
    let memory = stream.alloc(data.len())?;
    // SAFETY: the memory has just this size.
    unsafe { stream.upload(memory.span().address, bytemuck::cast_slice(data)) }?;
    Ok(memory)
}

/// Waits for the stream, and reads one value.
pub fn read_back<E: Pod>(stream: &Stream, from: Global<E>) -> Result<E> {
    let mut value = E::zeroed();
    // SAFETY: see the module's comment.
    unsafe { stream.download(bytemuck::bytes_of_mut(&mut value), from.address) }?;
    Ok(value)
}

/// As kernels take them.
pub fn numbers<T: Real>(given: Numbers<T>) -> Result<device::Numbers<T>> {
    Ok(device::Numbers { data: given.reals().global()?, parts: given.parts() as u32 })
}

pub fn multipliers<T: Real>(weights: Option<Numbers<T>>) -> Result<device::Numbers<T>> {
    weights.filter(|weights| weights.len() > 0).map_or(Ok(device::Numbers::NONE), numbers)
}
