//! What every operator's handle has: a device, and a queue of its own on it.

use std::sync::Mutex;

use super::admit::{Call, Named, ensure_same_place};
use super::mask::Mask;
use super::{Device, Element, Real, View, ViewMut};
#[cfg(gpu)]
use crate::backend::gpu::transfer::Pipeline;
use crate::backend::{Executor, Queue, Sink, Source, StageTimes};
use crate::error::{Error, Result};
use crate::fork_safe::lock;

pub struct Runner<T> {
    /// The device as the user knows it.
    pub device: Device,
    /// Its queue stands for the device's, and can be exchanged under the stages that hold it.
    pub exec: Executor<T>,
    pub(super) mask: Option<Mask<T>>,
    #[cfg(gpu)]
    pipeline: Pipeline,
}

impl<T: Real> Runner<T> {
    pub fn new(device: Device) -> Result<Self> {
        let private = device.queue.private()?;
        Ok(Self::on(device, private))
    }

    fn on(device: Device, private: Queue) -> Self {
        Self {
            device,
            exec: T::executor(private),
            mask: None,
            #[cfg(gpu)]
            pipeline: Pipeline::default(),
        }
    }

    pub fn call<R>(&self, work: impl FnOnce(&mut Call, &Executor<T>) -> Result<R>) -> Result<R> {
        Call::on(&self.exec.queue, |call| work(call, &self.exec))
    }

    /// The runner of a second handle, and what `share` makes on it.
    pub fn share<S>(&self, share: impl FnOnce(&Executor<T>) -> Result<S>) -> Result<(Self, S)> {
        let [queue, private] = self.exec.queue.branch()?;
        let mut runner = Self::on(Device { queue }, private);
        let selection = self.mask.as_ref().map(|mask| mask.selection.clone());
        let (mask, shared) = runner
            .call(|_, exec| Ok((selection.map(|kept| Mask::new(exec, kept)).transpose()?, share(exec)?)))?;
        runner.mask = mask;
        Ok((runner, shared))
    }

    pub fn set_stream(&mut self, device: &Device) -> Result<()> {
        ensure_same_place("the stream", &device.queue, &self.device.queue)?;
        match device.queue.threads() {
            Some(threads) if Some(threads) != self.device.queue.threads() => Err(Error::invalid(
                "thread count",
                threads.count(),
                "a plan keeps the threads that it was built with; build another",
            )),
            Some(_) => Ok(()),
            None => self.exec.queue.move_to(&device.queue).map(|()| self.device = device.clone()),
        }
    }

    /// Admits the arrays, and calls `work` on some of their `vectors` at a time, on the device. Copies of host
    /// arrays stay within `spare_bytes` if one vector does.
    pub fn batch<I: Element, O: Element>(
        &mut self,
        arrays: (Named<View<I>>, Named<ViewMut<O>>),
        size: (usize, usize),
        mut work: impl FnMut(&Executor<T>, (Source<I>, Sink<O>), usize) -> Result<()>,
    ) -> Result<()> {
        self.batch_with_mask(arrays, size, |exec, _, arrays, vectors| work(exec, arrays, vectors))
    }

    #[cfg_attr(not(gpu), allow(unused_variables))]
    pub(super) fn batch_with_mask<I: Element, O: Element>(
        &mut self,
        (input, output): (Named<View<I>>, Named<ViewMut<O>>),
        (vectors, spare_bytes): (usize, usize),
        mut work: impl FnMut(&Executor<T>, Option<&mut Mask<T>>, (Source<I>, Sink<O>), usize) -> Result<()>,
    ) -> Result<()> {
        let exec = &self.exec;
        let mask = &mut self.mask;
        Call::on(&exec.queue, |call| {
            let (input, output) = call.admit_both(input, output)?;
            if vectors == 0 {
                return Ok(());
            }
            #[cfg(gpu)]
            if let Some(stream) = exec.queue.stream()
                && !(exec.queue.reaches(&input) && exec.queue.reaches(&output.as_source()))
            {
                let work = &mut |input: Source<I>, output: Sink<O>, vectors| {
                    work(exec, mask.as_mut(), (input, output), vectors)
                };
                return self.pipeline.run((exec, stream), (input, output), (vectors, spare_bytes), work);
            }
            work(exec, mask.as_mut(), (input, output), vectors)
        })
    }
}

/// How long each stage of an operator took, over all the `transforms`.
pub fn time_stages<O, T>(
    operator: &mut O,
    runner: fn(&mut O) -> &mut Runner<T>,
    transforms: impl FnOnce(&mut O) -> Result<()>,
) -> Result<StageTimes> {
    let outer = runner(operator).exec.times.replace(Mutex::default());
    let outcome = transforms(operator);
    let times = std::mem::replace(&mut runner(operator).exec.times, outer);
    outcome.map(|()| times.map(|times| *lock(&times)).unwrap_or_default())
}
