//! Where work runs, on the CPU's threads or on a GPU's stream, and what can be done there in any precision.
#![cfg_attr(not(gpu), allow(unused_variables))]

use std::ffi::c_void;
use std::fmt;

use super::cpu::threads::StandardFloats;
use super::cpu::{self, Threads};
#[cfg(gpu)]
use super::gpu::{self, cuda::Stream};
use super::{Array, Plain, Sink, Source};
use crate::error::Result;
use crate::host_memory;
use crate::spec::CostModel;

#[derive(Clone, Debug)]
pub enum Queue {
    Cpu(Threads),
    #[cfg(gpu)]
    Gpu(Stream),
}

/// Gives back the memory that is kept for reuse: idle blocks on the host, and on each GPU the idle
/// part of the pool and the pinned memory for copies.
///
/// Plans and buffers are not affected. It waits for the work that is queued on dropped memory.
pub fn release_memory() -> Result<()> {
    host_memory::release_idle();
    #[cfg(gpu)]
    gpu::cuda::release_memory()?;
    Ok(())
}

impl Queue {
    /// The same queue for one handle of an operator, which may [`move_to`](Self::move_to) another.
    pub fn private(&self) -> Result<Self> {
        match self {
            Self::Cpu(_) => Ok(self.clone()),
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.private().map(Self::Gpu),
        }
    }

    /// For a second handle on what this private queue made: a new stream, and the handle's private queue on it.
    pub fn branch(&self) -> Result<[Self; 2]> {
        match self {
            Self::Cpu(_) => Ok([self.clone(), self.clone()]),
            #[cfg(gpu)]
            Self::Gpu(stream) => Ok(stream.branch()?.map(Self::Gpu)),
        }
    }

    /// A queue for copies from the host that do not wait for this one's work.
    pub fn beside(&self) -> Result<Self> {
        match self {
            Self::Cpu(_) => Ok(self.clone()),
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.side_stream().map(Self::Gpu),
        }
    }

    /// Makes this private queue and its clones stand for `target`, which is in the same place.
    pub fn move_to(&self, target: &Self) -> Result<()> {
        #[cfg(gpu)]
        if let (Self::Gpu(own), Self::Gpu(target)) = (self, target) {
            own.redirect(target)?;
        }
        Ok(())
    }

    /// Runs one call of the API. All work on a private queue is inside one.
    pub fn call<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let _floats = StandardFloats::enter();
        #[cfg(gpu)]
        let _call = match self {
            Self::Cpu(_) => None,
            Self::Gpu(stream) => Some(stream.begin_call()?),
        };
        work()
    }

    /// Makes later work here wait for what is now queued on `other`, which is in the same place.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        #[cfg(gpu)]
        if let (Self::Gpu(own), Self::Gpu(other)) = (self, other) {
            own.wait_for(other)?;
        }
        Ok(())
    }

    pub fn synchronize(&self) -> Result<()> {
        match self {
            Self::Cpu(_) => Ok(()),
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.synchronize(),
        }
    }

    pub fn cost_model(&self) -> &dyn CostModel {
        match self {
            Self::Cpu(threads) => threads,
            #[cfg(gpu)]
            Self::Gpu(stream) => stream,
        }
    }

    #[cfg(gpu)]
    pub fn stream(&self) -> Option<&Stream> {
        match self {
            Self::Cpu(_) => None,
            Self::Gpu(stream) => Some(stream),
        }
    }

    pub fn ordinal(&self) -> Option<usize> {
        match self {
            Self::Cpu(_) => None,
            #[cfg(gpu)]
            Self::Gpu(stream) => Some(stream.ordinal()),
        }
    }

    pub fn raw_stream(&self) -> Option<*mut c_void> {
        match self {
            Self::Cpu(_) => None,
            #[cfg(gpu)]
            Self::Gpu(stream) => Some(stream.raw()),
        }
    }

    pub fn threads(&self) -> Option<&Threads> {
        match self {
            Self::Cpu(threads) => Some(threads),
            #[cfg(gpu)]
            Self::Gpu(_) => None,
        }
    }

    pub fn description(&self) -> String {
        match self {
            Self::Cpu(threads) => threads.description(),
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.description().into(),
        }
    }

    /// Whether the stages can use the array where it is.
    pub fn reaches<E>(&self, array: &Source<E>) -> bool {
        matches!(self, Self::Cpu(_)) == matches!(array, Source::Host(_))
    }

    /// Refuses early what many allocations together would not fit.
    pub fn ensure_available(&self, bytes: usize) -> Result<()> {
        match self {
            Self::Cpu(_) => host_memory::ensure_available(bytes),
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.ensure_available(bytes),
        }
    }

    pub fn array<E: Plain>(&self, len: usize) -> Result<Array<E>> {
        match self {
            Self::Cpu(_) => cpu::memory::Array::new(len).map(Array::Host),
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.alloc(len).map(Array::Gpu),
        }
    }

    pub fn zeros<E: Plain>(&self, len: usize) -> Result<Array<E>> {
        match self {
            Self::Cpu(_) => cpu::memory::Array::zeroed(len).map(Array::Host),
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.zeros(len).map(Array::Gpu),
        }
    }

    /// Either array may be on the host, and then this waits for the copy.
    pub fn copy<E: Plain>(&self, from: Source<E>, to: Sink<E>) -> Result<()> {
        self.copy_bytes(from.cast(), to.cast())
    }

    fn copy_bytes(&self, from: Source<u8>, to: Sink<u8>) -> Result<()> {
        assert_eq!(from.len(), to.len());
        match self {
            Self::Cpu(threads) => threads.copy(from.host()?, to.host()?),
            #[cfg(gpu)]
            Self::Gpu(stream) => gpu::transfer::copy(stream, from, to),
        }
    }

    pub fn duplicate<E: Plain>(&self, source: Source<E>) -> Result<Array<E>> {
        let mut array = self.array(source.len())?;
        self.copy(source, array.sink()).map(|()| array)
    }

    /// A new array on the host for a result of this queue's work. It is all zeros.
    pub fn host_result<E: Plain>(&self, len: usize) -> Result<Vec<E>> {
        match self {
            Self::Cpu(threads) => threads.zeros(len),
            #[cfg(gpu)]
            Self::Gpu(_) => gpu::cuda::COPIERS.zeros(len),
        }
    }

    pub fn download<E: Plain>(&self, source: Source<E>) -> Result<Vec<E>> {
        let mut copy = host_memory::zeroed(source.len())?;
        self.copy(source, Sink::Host(&mut copy)).map(|()| copy)
    }

    /// A copy of a few numbers for this queue's work. Unlike [`duplicate`](Self::duplicate), it waits for nothing.
    pub fn table<E: Plain>(&self, numbers: &[E]) -> Result<Array<E>> {
        match self {
            Self::Cpu(_) => self.duplicate(Source::Host(numbers)),
            #[cfg(gpu)]
            Self::Gpu(stream) => gpu::upload(stream, numbers).map(Array::Gpu),
        }
    }

    /// Has `work` write so many elements, which it does not read, and waits until they are on the host.
    pub fn fetch<E: Plain>(&self, len: usize, work: impl FnOnce(Sink<E>) -> Result<()>) -> Result<Vec<E>> {
        match self {
            Self::Cpu(_) => {
                let mut found = host_memory::zeroed(len)?;
                work(Sink::Host(&mut found)).map(|()| found)
            }
            #[cfg(gpu)]
            Self::Gpu(stream) => stream.fetch(len, work),
        }
    }

    /// About how long the device idles if the host waits for it, and only then queues more work.
    pub fn idle_seconds_per_wait(&self) -> f64 {
        if self.ordinal().is_some() { 2e-5 } else { 0.0 }
    }

    /// Calls `work` on the array, or on a copy if the stages cannot read it where it is.
    pub fn reading<E: Plain, R>(
        &self,
        array: Source<E>,
        work: impl FnOnce(Source<E>) -> Result<R>,
    ) -> Result<R> {
        if self.reaches(&array) { work(array) } else { work(self.duplicate(array)?.source()) }
    }

    /// Has `work` fill the array, by way of a copy if the stages cannot write it where it is.
    pub fn writing<E: Plain>(&self, array: Sink<E>, work: impl FnOnce(Sink<E>) -> Result<()>) -> Result<()> {
        if self.reaches(&array.as_source()) {
            return work(array);
        }
        let mut copy = self.array(array.len())?;
        work(copy.sink())?;
        self.copy(copy.source(), array)
    }

    /// 128 bits that tell lists of arrays of the same lengths apart. The host and a GPU give different ones. It waits
    /// for the queue.
    pub fn digest(&self, arrays: &[Source<u32>]) -> Result<u128> {
        match self {
            Self::Cpu(threads) => {
                threads.digest(&arrays.iter().map(|words| words.cast().host()).collect::<Result<Vec<_>>>()?)
            }
            #[cfg(gpu)]
            Self::Gpu(stream) => gpu::digest(stream, arrays),
        }
    }
}

/// `cpu`, or `cuda:N`.
impl fmt::Display for Queue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.ordinal() {
            Some(ordinal) => write!(formatter, "cuda:{ordinal}"),
            None => formatter.write_str("cpu"),
        }
    }
}
