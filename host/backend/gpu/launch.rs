//! The steps that every stage takes: launches, and the clearing, copying and reading of its arrays.

use bytemuck::Pod;
use rustnufft_shared::device::{self, BLOCK, Global};
use rustnufft_shared::float::Float;

use super::cuda::{Kernel, Launch, Memory, Stream};
use crate::backend::Numbers;
use crate::error::Result;

/// A precision that the kernels are built for.
pub trait Real: Float + Pod {
    const NAME: &str = if Self::IS_DOUBLE { "f64" } else { "f32" };
}

impl<T: Float + Pod> Real for T {}

/// # Safety
/// The kernel is of the stream's GPU. Every address that it derives from `args` and the launch's shape is memory
/// of that GPU which it may use so, and which is not freed before the launch is queued.
pub unsafe fn launch<A>(
    stream: &Stream,
    kernel: Kernel<A>,
    blocks: usize,
    threads: usize,
    shared_bytes: usize,
    args: &A,
) -> Result<()> {
    // SAFETY: this function's caller vouches for the kernel's GPU, and for every address that the kernel derives.
    unsafe { stream.launch(kernel, Launch { blocks, threads: threads as u32, shared_bytes }, args) }
}

/// Launches a thread for each of `elements`.
///
/// # Safety
/// As for [`launch`].
pub unsafe fn launch_each<A>(stream: &Stream, kernel: Kernel<A>, elements: usize, args: &A) -> Result<()> {
    // SAFETY: this function's caller vouches for the kernel's GPU, and for every address that these threads derive.
    unsafe { launch(stream, kernel, elements.div_ceil(BLOCK), BLOCK, 0, args) }
}

/// # Safety
/// The `len` elements are memory of the stream's GPU that may be written.
pub unsafe fn clear<E>(stream: &Stream, array: Global<E>, len: usize) -> Result<()> {
    // SAFETY: these are the bytes of the elements that the caller vouches for.
    unsafe { stream.zero(array.address, len * size_of::<E>()) }
}

/// Work on this stream may use the copy at once. If it is small, nothing is waited for.
pub fn upload<E: Pod>(stream: &Stream, data: &[E]) -> Result<Memory<E>> {
    let memory = stream.alloc(data.len())?;
    // SAFETY: the memory has just this size.
    unsafe { stream.send(memory.span().address, bytemuck::cast_slice(data)) }?;
    Ok(memory)
}

/// Waits for the stream, and reads one value.
///
/// # Safety
/// The value is in memory of the stream's GPU.
pub unsafe fn read_back<E: Pod>(stream: &Stream, from: Global<E>) -> Result<E> {
    let mut value = E::zeroed();
    // SAFETY: the copy has the size of the one value that the caller vouches for.
    unsafe { stream.download(bytemuck::bytes_of_mut(&mut value), from.address) }?;
    Ok(value)
}

/// An array of numbers, as the kernels take it.
pub fn numbers<T: Real>(given: Numbers<T>) -> Result<device::Numbers<T>> {
    Ok(device::Numbers { data: given.reals().global()?, parts: given.parts() as u32 })
}

pub fn multipliers<T: Real>(weights: Option<Numbers<T>>) -> Result<device::Numbers<T>> {
    weights.filter(|weights| weights.len() > 0).map_or(Ok(device::Numbers::NONE), numbers)
}
