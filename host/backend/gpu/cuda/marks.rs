//! Finds where in stream order memory may be freed, without waiting and without touching a stream
//! that its owner may have destroyed.
//!
//! Memory is freed on the stream that it was allocated on, if that is known to be alive and no other
//! has used it. Otherwise every call ends by recording a *mark*, and the pool's reaper waits for the marks.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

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
    /// A graph may run at any time and on any stream, so only a wait for the whole GPU comes after it.
    is_in_graph: AtomicBool,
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

    pub fn note_graph(&self) {
        self.family.is_in_graph.store(true, Ordering::SeqCst);
    }

    fn is_shared(&self) -> bool {
        self.family.is_shared.load(Ordering::SeqCst)
    }
}

/// The others' memory must outlast this one's work.
impl Drop for Member {
    fn drop(&mut self) {
        let Some(mark) = self.mark.as_ref().filter(|_| self.is_shared()) else { return };
        let _ = mark.gpu.enter(|| {
            let mut marks = lock(&self.family.marks);
            if let Some(Some(pool)) = mark.gpu.pool.get() {
                mark.hold_back(&pool.reaper)?;
            }
            marks.retain(|other| !Arc::ptr_eq(other, mark));
            Ok(())
        });
    }
}

/// While it lives, its stream does.
pub struct Call<'a> {
    stream: &'a Stream,
    is_captured: bool,
    outer: Option<Stream>,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.is_captured && (self.stream.member().is_shared() || !self.stream.is_kept_alive()) {
            // It fails only if the context is lost, and its memory with it.
            let _ = self.stream.mark();
        }
        let _ = CALLING.try_with(|calling| calling.set(self.outer.take()));
    }
}

impl Stream {
    pub fn begin_call(&self) -> Result<Call<'_>> {
        let is_captured = self.is_capturing()?;
        if is_captured {
            self.member().note_graph();
        }
        let outer = CALLING.try_with(|calling| calling.replace(Some(self.clone()))).ok().flatten();
        Ok(Call { stream: self, is_captured, outer })
    }

    /// Whether another handle's stream has ever been given this one's memory.
    pub fn is_shared(&self) -> bool {
        self.member().is_shared()
    }

    /// Whether there is a safe place for every free of memory that is allocated here.
    pub(super) fn can_order_frees(&self) -> bool {
        self.member().mark.is_some() || self.is_kept_alive()
    }

    fn mark(&self) -> Result<()> {
        self.member().mark.as_ref().map_or(Ok(()), |mark| mark.record(self))
    }

    /// # Safety
    /// The allocation is the pool's, and was used only by this stream's family.
    pub(super) unsafe fn free_in_order(&self, pool: &Pool, address: u64, bytes: usize) -> Result<()> {
        let (member, family) = (self.member(), &self.member().family);
        let calling = CALLING.try_with(|calling| {
            let stream = calling.take();
            calling.set(stream.clone());
            stream
        });
        let calling = calling.ok().flatten().filter(|stream| Arc::ptr_eq(&stream.member().family, family));
        let alive = calling.as_ref().or((!member.is_shared() && self.is_kept_alive()).then_some(self));
        let is_capturing = alive.map_or(Ok(false), Stream::is_capturing)?;
        // SAFETY: each way orders the free after the family's work.
        unsafe {
            if is_capturing || family.is_in_graph.load(Ordering::SeqCst) {
                pool.defer(address, bytes);
                return if is_capturing { Ok(()) } else { pool.drain() };
            }
            if let Some(stream) = alive.filter(|_| !member.is_shared()) {
                return pool.free(stream, address, bytes);
            }
            alive.map_or(Ok(()), Stream::mark)?;
            lock(&family.marks).iter().try_for_each(|mark| mark.hold_back(&pool.reaper))?;
            pool.free(&pool.reaper, address, bytes)
        }
    }
}
