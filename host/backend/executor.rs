//! A queue with its backend in one precision: all that an operator needs of a device.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustnufft_shared::formula::Unused;

use super::cpu::simd::Scalar;
use super::{Backend, Evaluate, Operands, Queue, Sink, Source, UNUSED};
use crate::error::Result;
use crate::fork_safe::lock;

/// Where the time of one transform went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageTimes {
    /// Clearing the fine grid and spreading onto it, or interpolating from it.
    pub gridding: Duration,
    /// The FFT, with the padding or cropping and the deconvolution that are folded into it.
    pub fourier: Duration,
    /// Copies between the host and the GPU.
    pub transfer: Duration,
}

pub struct Executor<T> {
    pub queue: Queue,
    pub backend: Box<dyn Backend<T>>,
    /// The stages' times so far, while they are being timed.
    pub times: Option<Mutex<StageTimes>>,
}

impl<T: Scalar> Executor<T> {
    pub fn new(queue: Queue) -> Self {
        let backend: Box<dyn Backend<T>> = match &queue {
            Queue::Cpu(threads) => Box::new(threads.clone()),
            #[cfg(gpu)]
            Queue::Gpu(stream) => Box::new(stream.clone()),
        };
        Self { queue, backend, times: None }
    }
}

impl<T> Executor<T> {
    /// Fills `output`, which has rows of `columns` elements, by a formula.
    pub fn fill<F, A, B, O>(
        &self,
        (output, columns): (Sink<O>, usize),
        formula: F,
        (first, second): (Source<A>, Source<B>),
    ) -> Result<()>
    where
        dyn Backend<T>: Evaluate<F, A, B, O>,
    {
        match output.len() {
            0 => Ok(()),
            _ => Evaluate::evaluate(&*self.backend, &formula, Operands { first, second, output, columns }),
        }
    }

    /// [`fill`](Self::fill) for a formula that has one input and knows no rows.
    pub fn map<F, A, O>(&self, output: Sink<O>, formula: F, input: Source<A>) -> Result<()>
    where
        dyn Backend<T>: Evaluate<F, A, Unused, O>,
    {
        self.fill((output, usize::MAX), formula, (input, UNUSED))
    }

    /// Runs a stage. If its time is wanted, this waits for the queue on either side of it.
    pub fn timed<R>(
        &self,
        total: fn(&mut StageTimes) -> &mut Duration,
        stage: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let Some(times) = &self.times else { return stage() };
        self.queue.synchronize()?;
        let start = Instant::now();
        let outcome = stage()?;
        self.queue.synchronize()?;
        *total(&mut lock(times)) += start.elapsed();
        Ok(outcome)
    }
}
