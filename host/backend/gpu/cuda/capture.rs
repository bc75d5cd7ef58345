//! Graph capture, whether it takes in our work or only goes on beside it.
//!
//! Three things spoil a capture on any thread, even in the relaxed mode that [`Gpu::enter`](super::gpu::Gpu::enter)
//! sets: a wait for the whole context, a wait for the capturing stream, and any use of the legacy default stream
//! while a blocking stream captures. The library never does the first, and asks here before the other two.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::Stream;
use super::driver::{self, Handle, output, status};
use crate::error::{Error, Result};
use crate::fork_safe::lock;

/// A capture that is under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Capture {
    id: u64,
    /// The graph being captured, which is null once the capture has been spoilt.
    graph: Handle,
}

impl Stream {
    fn ask_for_capture(&self) -> Result<Option<Capture>> {
        let mut state = 0;
        let mut id = 0;
        let mut graph = Handle::default();
        // SAFETY: the stream is alive, and the driver writes only through the three pointers that are not null.
        self.gpu.enter(|| unsafe {
            driver::cuStreamGetCaptureInfo_v2(
                self.handle(),
                &mut state,
                &mut id,
                &mut graph,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok((state != 0).then_some(Capture { id, graph }))
    }

    /// The capture that work on this stream would join. It is an error if the stream can take no work now.
    pub(super) fn capture(&self) -> Result<Option<Capture>> {
        self.ask_for_capture().map_err(|error| match error {
            Error::Gpu { code: status::CAPTURE_IMPLICIT, .. } => Error::invalid(
                "use",
                format_args!("of the default stream"),
                "CUDA forbids it while a blocking stream captures a graph; use another stream, or capture on a \
                 non-blocking one",
            ),
            other => other,
        })
    }

    /// The stream that takes this one's events and frees, and the capture that they would join.
    ///
    /// While the default stream can take no work, a blocking stream stands in for it. Work there follows the
    /// default stream's earlier work, and precedes its later work.
    pub(super) fn for_ordering(&self) -> Result<(&Self, Option<Capture>)> {
        match self.ask_for_capture() {
            Err(Error::Gpu { code: status::CAPTURE_IMPLICIT, .. }) => Ok((self.gpu.deputy()?, None)),
            capture => Ok((self, capture?)),
        }
    }

    pub fn is_capturing(&self) -> Result<bool> {
        Ok(self.capture()?.is_some())
    }

    /// Fails if this stream is being captured, and leaves the capture as it was. It comes before an allocation or a
    /// wait, which no graph of ours may hold.
    pub fn refuse_capture(&self) -> Result<()> {
        let remedy = "a graph can hold only transforms between arrays on the GPU; build plans, set their points \
                      and copy host arrays before the capture, or on another stream";
        match self.capture()? {
            Some(_) => Err(Error::invalid("use", format_args!("of a stream that is being captured"), remedy)),
            None => Ok(()),
        }
    }
}

/// The graphs that have captured work on some resources. A graph may be launched at any time, so whatever
/// existed when it captured that work must outlive it.
#[derive(Debug, Default)]
pub struct Graphs(Mutex<Vec<Graph>>);

#[derive(Debug)]
struct Graph {
    id: u64,
    last_captured: Instant,
    /// The driver holds the strong reference until the graph and its executables are destroyed and have finished.
    life: Weak<()>,
}

impl Graphs {
    /// Records that work on the resources joins this capture, if there is one.
    pub(super) fn note(&self, stream: &Stream, capture: Option<Capture>) -> Result<()> {
        let Some(Capture { id, graph }) = capture.filter(|capture| !capture.graph.0.is_null()) else {
            return Ok(());
        };
        let mut graphs = lock(&self.0);
        let known = graphs.extract_if(.., |known| known.id == id).next();
        let life = known.map_or_else(|| stream.gpu.enter(|| watch(graph)), |known| Ok(known.life))?;
        graphs.push(Graph { id, last_captured: Instant::now(), life });
        Ok(())
    }

    /// Whether a graph may still use a resource that was made at this moment.
    pub(super) fn may_use(&self, made: Instant) -> bool {
        let mut graphs = lock(&self.0);
        graphs.retain(|graph| graph.life.strong_count() > 0);
        graphs.iter().any(|graph| made <= graph.last_captured)
    }
}

/// Gives the graph a user object, whose destruction the result shows. A context is current.
fn watch(graph: Handle) -> Result<Weak<()>> {
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    const MOVE: u32 = 1;

    /// It runs on a thread of the driver, where no call into the driver is allowed.
    unsafe extern "C" fn destroy(life: *mut c_void) {
        // SAFETY: the driver passes the pointer from `into_raw` below, once.
        drop(unsafe { Arc::<()>::from_raw(life.cast()) });
    }

    let life = Arc::new(());
    let watcher = Arc::downgrade(&life);
    let life = Arc::into_raw(life).cast_mut().cast();
    // SAFETY: `destroy` matches the pointer, the graph lives while it is being captured, and the object's one
    // reference moves to it.
    unsafe {
        let object =
            output(|object| driver::cuUserObjectCreate(object, life, destroy, 1, NO_DESTRUCTOR_SYNC))?;
        driver::cuGraphRetainUserObject(graph, object, 1, MOVE).map(|()| watcher)
    }
}
