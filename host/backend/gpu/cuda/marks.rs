//! Finds where in stream order memory may be freed, without waiting and without touching a stream
//! that its owner may have destroyed.
//!
//! Memory is freed on the stream that it was allocated on, if that is known to be alive and no other
//! has used it. Otherwise every call ends by recording a *mark*, and the pool's reaper waits for the marks.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::capture::Graphs;
use super::kernel::await_preloads;
use super::pool::Pool;
use super::{Event, Stream};
use crate::error::Result;
use crate::fork_safe::lock;

thread_local! {
    /// The stream of the innermost call that this thread is in.
    static CALLING: Cell<Option<Stream>> = const { Cell::new(None) };
}

/// The private streams of the handles that share one operator's memory.
#[derive(Debug, Default)]
pub struct Family {
    marks: Mutex<Vec<Arc<Event>>>,
    is_shared: AtomicBool,
    graphs: Graphs,
}

/// One stream's place in its family. Only a private stream has a mark.
#[derive(Debug, Default)]
pub struct Member {
    family: Arc<Family>,
    mark: Option<Arc<Event>>,
}

impl Member {
    pub fn first(stream: &Stream) -> Result<Self> {
        Self::join(Arc::default(), stream)
    }

    pub fn sibling(&self, stream: &Stream) -> Result<Self> {
        self.family.is_shared.store(true, Ordering::SeqCst);
        Self::join(self.family.clone(), stream)
    }

    fn join(family: Arc<Family>, stream: &Stream) -> Result<Self> {
        let mark = Arc::new(Event::new(stream)?);
        lock(&family.marks).push(mark.clone());
        Ok(Self { family, mark: Some(mark) })
    }

    /// The graphs that hold work on the family's memory.
    pub fn graphs(&self) -> &Graphs {
        &self.family.graphs
    }

    fn mark_on(&self, stream: &Stream) -> Result<()> {
        self.mark.as_ref().map_or(Ok(()), |mark| mark.record(stream))
    }

    /// Whether another handle's stream has ever been given the family's memory.
    pub fn is_shared(&self) -> bool {
        self.family.is_shared.load(Ordering::SeqCst)
    }
}

/// The other handles' memory must outlast this handle's work.
impl Drop for Member {
    fn drop(&mut self) {
        let Some(mark) = self.mark.as_ref().filter(|_| self.is_shared()) else { return };
        let _ = mark.gpu.enter(|| {
            let mut marks = lock(&self.family.marks);
            if let Some(pool) = mark.gpu.existing_pool() {
                mark.hold_back(&pool.reaper)?;
            }
            marks.retain(|other| !Arc::ptr_eq(other, mark));
            Ok(())
        });
    }
}

/// A call into the library, under way on a stream that stays alive for as long.
pub struct Call<'a> {
    stream: &'a Stream,
    is_captured: bool,
    outer: Option<Stream>,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.is_captured && (self.stream.member().is_shared() || !self.stream.is_kept_alive()) {
            // It fails only if the context is lost, and its memory with it.
            let _ = self.stream.member().mark_on(self.stream);
        }
        if self.outer.is_none() {
            await_preloads();
        }
        let _ = CALLING.try_with(|calling| calling.set(self.outer.take()));
    }
}

impl Stream {
    pub fn begin_call(&self) -> Result<Call<'_>> {
        let capture = self.capture()?;
        self.member().graphs().note(self, capture)?;
        let outer = CALLING.try_with(|calling| calling.replace(Some(self.clone()))).ok().flatten();
        Ok(Call { stream: self, is_captured: capture.is_some(), outer })
    }

    /// Whether there is a safe place for every free of memory that is allocated here.
    pub(super) fn can_order_frees(&self) -> bool {
        self.member().mark.is_some() || self.is_kept_alive()
    }

    /// Moves the mark to the end of the stream, unless that would only be captured.
    pub(super) fn mark(&self) -> Result<()> {
        match self.for_ordering()? {
            (stream, None) => self.member().mark_on(stream),
            (_, Some(_)) => Ok(()),
        }
    }

    /// Makes later work on `target` wait for all that this private stream has queued. If this stream is being
    /// captured, that is the work up to its last mark.
    pub(super) fn hand_over(&self, target: &Self) -> Result<()> {
        self.mark()?;
        match (target.for_ordering()?, &self.member().mark) {
            ((target, None), Some(mark)) => mark.hold_back(target),
            _ => target.wait_for(self),
        }
    }

    /// Queues the free, and tells whether it could. It cannot while the stream that it needs is being captured.
    ///
    /// # Safety
    /// The allocation is the pool's, and was used only by this stream's family, in no graph that is still alive.
    pub(super) unsafe fn free_in_order(&self, pool: &Pool, address: u64) -> Result<bool> {
        let member = self.member();
        let family = &self.member().family;
        let calling = CALLING.try_with(|calling| {
            let stream = calling.take();
            calling.set(stream.clone());
            stream
        });
        let calling = calling.ok().flatten().filter(|stream| Arc::ptr_eq(&stream.member().family, family));
        let alive = calling.as_ref().or((!member.is_shared() && self.is_kept_alive()).then_some(self));
        let stream = match alive.map(Stream::for_ordering).transpose()? {
            Some((_, Some(_))) => return Ok(false),
            Some((stream, None)) if !member.is_shared() => stream,
            _ => {
                alive.map_or(Ok(()), Stream::mark)?;
                lock(&family.marks).iter().try_for_each(|mark| mark.hold_back(&pool.reaper))?;
                &pool.reaper
            }
        };
        // SAFETY: the stream is the family's only one, or has waited for the marks of them all.
        unsafe { pool.free(stream, address) }.map(|()| true)
    }
}
