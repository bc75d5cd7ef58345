//! A queue of work on one GPU.

use std::any::Any;
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::Event;
use super::driver::{self, Handle, output};
use super::gpu::{Gpu, Properties, in_context};
use super::marks::Member;
use crate::error::{Error, Result};
use crate::fork_safe::lock;

/// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` mean a default stream of the current context.
const LAST_DEFAULT_HANDLE: usize = 2;
/// The handles up to this one mean the same stream on every thread, which `CU_STREAM_PER_THREAD` does not.
const LEGACY_HANDLE: usize = 1;
const NON_BLOCKING: u32 = 1;

/// Whatever keeps a stream alive.
type Owner = Arc<dyn Any + Send + Sync>;

/// A stream of our own or of the user's. Clones share it, and follow it in [`Stream::redirect`].
#[derive(Clone, Debug)]
pub struct Stream {
    pub(super) gpu: &'static Gpu,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    handle: AtomicPtr<c_void>,
    owner: Mutex<Option<Owner>>,
    /// The event by which other streams wait for this one. It is only ever recorded here, so threads that race to
    /// record it lose nothing.
    progress: OnceLock<Event>,
    member: Member,
}

struct Owned(&'static Gpu, Handle);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle. The driver lets queued work finish.
        let _ = self.0.enter(|| unsafe { driver::cuStreamDestroy_v2(self.1) });
    }
}

impl Stream {
    /// A new stream. It is a blocking one, so work on the default stream is ordered with it.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::create(Gpu::get(ordinal)?, 0)
    }

    /// A new stream of the same GPU, which waits for nothing unless told to.
    pub fn side_stream(&self) -> Result<Self> {
        Self::create(self.gpu, NON_BLOCKING)
    }

    pub(super) fn create(gpu: &'static Gpu, flags: u32) -> Result<Self> {
        // SAFETY: writes one handle.
        let handle = gpu.enter(|| output(|stream| unsafe { driver::cuStreamCreate(stream, flags) }))?;
        Ok(Self::wrap(gpu, handle, Some(Arc::new(Owned(gpu, handle)))))
    }

    /// Someone else's stream, which must be on the GPU `ordinal` if that is given.
    ///
    /// # Safety
    /// `handle` is a default stream, or stays valid as long as the result is in use.
    pub unsafe fn foreign(ordinal: Option<usize>, handle: *mut c_void) -> Result<Self> {
        let handle = Handle(handle);
        let asked_for = ordinal.map(Gpu::get).transpose()?;
        if let Some(gpu) = asked_for.filter(|_| handle.0.addr() <= LAST_DEFAULT_HANDLE) {
            return Ok(Self::wrap(gpu, handle, None));
        }
        super::process::start()?;
        // SAFETY: this function's caller vouches that the handle is a default stream or a live one.
        let its_context = || output(|context| unsafe { driver::cuStreamGetCtx(handle, context) });
        let context = asked_for.map_or_else(its_context, |gpu| gpu.enter(its_context))?;
        // SAFETY: writes one integer.
        let found =
            in_context(context, || output(|device| unsafe { driver::cuCtxGetDevice(device) }))? as usize;
        let gpu = asked_for.map_or_else(|| Gpu::get(found), Ok)?;
        if context == gpu.context {
            return Ok(Self::wrap(gpu, handle, None));
        }
        let place = if found == gpu.ordinal { "a context other than the primary one of " } else { "" };
        Err(Error::WrongDevice {
            name: "the stream",
            found: format!("{place}cuda:{found}"),
            expected: format!("{gpu:?}"),
        })
    }

    pub(super) fn wrap(gpu: &'static Gpu, handle: Handle, owner: Option<Owner>) -> Self {
        Self::wrap_member(gpu, handle, owner, Member::default())
    }

    fn wrap_member(gpu: &'static Gpu, handle: Handle, owner: Option<Owner>, member: Member) -> Self {
        let shared =
            Shared { handle: handle.0.into(), owner: Mutex::new(owner), progress: OnceLock::new(), member };
        Self { gpu, shared: Arc::new(shared) }
    }

    fn with_member(&self, member: Member) -> Self {
        Self::wrap_member(self.gpu, self.handle(), lock(&self.shared.owner).clone(), member)
    }

    /// The same stream, for one handle to [`redirect`](Self::redirect) without moving the others.
    pub fn private(&self) -> Result<Self> {
        Ok(self.with_member(Member::first(self)?))
    }

    /// A new stream that starts after what is queued on this private one, and a private stream on it
    /// that may use this one's memory.
    pub fn branch(&self) -> Result<[Self; 2]> {
        let fresh = Self::create(self.gpu, 0)?;
        self.hand_over(&fresh)?;
        let private = fresh.with_member(self.member().sibling(self)?);
        Ok([fresh, private])
    }

    /// Makes this private stream and its clones stand for `target`, a stream of the same GPU, whose later
    /// work waits for what was queued here.
    pub fn redirect(&self, target: &Self) -> Result<()> {
        if self.handle() != target.handle() {
            self.hand_over(target)?;
            let owner = lock(&target.shared.owner).clone();
            self.shared.handle.store(target.handle().0, Ordering::Release);
            *lock(&self.shared.owner) = owner;
        }
        Ok(())
    }

    pub(super) fn member(&self) -> &Member {
        &self.shared.member
    }

    /// Whether it may be used outside a call. Someone else's stream may be destroyed before we are dropped.
    pub(super) fn is_kept_alive(&self) -> bool {
        self.raw().addr() <= LEGACY_HANDLE || lock(&self.shared.owner).is_some()
    }

    pub fn ordinal(&self) -> usize {
        self.gpu.ordinal
    }

    /// The GPU's model and architecture.
    pub fn description(&self) -> &str {
        &self.gpu.description
    }

    pub fn properties(&self) -> &Properties {
        &self.gpu.properties
    }

    /// The `CUstream`.
    pub fn raw(&self) -> *mut c_void {
        self.shared.handle.load(Ordering::Acquire)
    }

    pub(super) fn handle(&self) -> Handle {
        Handle(self.raw())
    }

    /// Waits until all that is queued is done.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.gpu.enter(|| {
            self.refuse_capture().and_then(|()| unsafe { driver::cuStreamSynchronize(self.handle()) })
        })
    }

    /// Makes later work here wait for what is now queued on `other`, a stream of the same GPU.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        let [(waiter, capture), (awaited, other_capture)] = [self.for_ordering()?, other.for_ordering()?];
        other.member().graphs().note(self, capture)?;
        // A graph runs when it is launched, not now, so it cannot be ordered with work outside it.
        if self.handle() == other.handle() || capture != other_capture {
            return Ok(());
        }
        let progress = match awaited.shared.progress.get() {
            Some(event) => event,
            None => {
                let event = Event::new(awaited)?;
                awaited.shared.progress.get_or_init(|| event)
            }
        };
        progress.record(awaited)?;
        progress.hold_back(waiter)
    }
}
