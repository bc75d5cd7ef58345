//! Small exchanges with the GPU, whose cost is all latency.

use bytemuck::Pod;

use super::Stream;
use super::driver::{self, Handle, output};
use super::gpu::Gpu;
use super::pointer::is_pageable;
use crate::backend::{Sink, Span};
use crate::error::Result;
use crate::fork_safe::lock;
use crate::host_memory;

const MAILBOX_BYTES: usize = 128 << 10;
/// The driver takes a copy of up to this size into its queue, without a wait.
const SENT_BYTES: usize = 64 << 10;

/// Pinned memory that kernels write their results to, which saves an allocation and a copy.
pub struct Mailbox(&'static Gpu, Handle);

impl Stream {
    /// Has `work` queue the writing of so many elements, and waits for them.
    pub fn fetch<E: Pod>(&self, len: usize, work: impl FnOnce(Sink<E>) -> Result<()>) -> Result<Vec<E>> {
        self.refuse_capture()?;
        let mut found = host_memory::zeroed::<E>(len)?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut found);
        let Some(mailbox) = (bytes.len() <= MAILBOX_BYTES).then(|| Mailbox::take(self.gpu)).flatten() else {
            let room = self.alloc::<E>(len)?;
            work(Sink::Gpu(room.span()))?;
            // SAFETY: the allocation has just this size.
            return unsafe { self.download(bytes, room.span().address) }.map(|()| found);
        };
        // Pinned memory has the same address on the GPU. Even work that fails may have queued some writes.
        let worked = work(Sink::Gpu(Span { address: mailbox.1.0.expose_provenance() as u64, len }));
        self.synchronize()?;
        // SAFETY: the mailbox has at least these bytes, and nothing writes them any more.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(mailbox.1.0.cast(), bytes.len()) };
        lock(&self.gpu.idle_mailboxes).push(mailbox);
        worked.map(|()| found)
    }

    /// [`upload`](Self::upload) for this stream's later work alone, which a small copy need not wait for.
    ///
    /// # Safety
    /// As for `upload`.
    pub unsafe fn send(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: this function's caller vouches that the bytes at `to` may be written. The driver has read pageable
        // memory by the time that it returns.
        self.gpu.enter(|| unsafe {
            match (1..=SENT_BYTES).contains(&from.len()) && is_pageable(from)? {
                true => self.refuse_capture().and_then(|()| {
                    driver::cuMemcpyHtoDAsync_v2(to, from.as_ptr(), from.len(), self.handle())
                }),
                false => self.upload(to, from),
            }
        })
    }
}

impl Mailbox {
    /// `None` if no pinned memory is to be had.
    fn take(gpu: &'static Gpu) -> Option<Self> {
        let idle = lock(&gpu.idle_mailboxes).pop();
        // SAFETY: writes one pointer.
        let allocate = || output(|start| unsafe { driver::cuMemHostAlloc(start, MAILBOX_BYTES, 0) });
        idle.or_else(|| Some(Self(gpu, Handle(gpu.enter(allocate).ok()?.cast()))))
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and the driver waits for any work on it.
        let _ = self.0.enter(|| unsafe { driver::cuMemFreeHost(self.1.0.cast()) });
    }
}
