//! Capturing one stream's work and replaying it, and what spoils a capture, as an H200 with driver 580 has it.
//!
//! | Call | Spoils |
//! |---|---|
//! | An allocation, a free, a wait, or a call on a pool | This thread's captures unless they are relaxed, and all global ones. None if the thread's mode is relaxed |
//! | A wait for the context | Every capture in it |
//! | A wait for a stream, or for an event from across its capture's bounds | That stream's |
//! | Any work on the legacy stream | Those of blocking streams |

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use crate::handles::{self, Handle};
use crate::record::{self, Counter};
use crate::status::{
    Failure, INVALID_VALUE, Outcome, STREAM_CAPTURE_IMPLICIT, STREAM_CAPTURE_INVALIDATED,
    STREAM_CAPTURE_UNSUPPORTED, give, misuse,
};
use crate::stream::{self, Stream, Work};

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

/// An executable is a copy of its graph.
#[derive(Clone, Default)]
struct Contents {
    work: Vec<Work>,
    objects: Vec<Arc<UserObject>>,
}

struct Graph(Mutex<Contents>);

struct UserObject {
    data: usize,
    destroy: unsafe extern "C" fn(*mut c_void),
}

impl Drop for UserObject {
    fn drop(&mut self) {
        // SAFETY: its creator gave this function for this pointer.
        unsafe { (self.destroy)(self.data as *mut c_void) }
    }
}

pub struct Capture {
    /// It also serves as the capture's id.
    pub graph: Handle,
    mode: u32,
    thread: ThreadId,
    is_spoilt: AtomicBool,
}

impl Capture {
    pub fn add(&self, work: Work) {
        if let Ok(graph) = handles::get::<Graph>(self.graph) {
            graph.0.lock().unwrap().work.push(work);
        }
    }
}

thread_local! {
    static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

/// Fails, and spoils the captures, if any of the streams has one that is picked.
pub fn spoil(
    streams: impl IntoIterator<Item = Arc<Stream>>,
    is_picked: impl Fn(&Capture) -> bool,
    code: i32,
) -> Outcome {
    let picked: Vec<_> = streams
        .into_iter()
        .filter_map(|stream| stream.capture())
        .filter(|capture| is_picked(capture))
        .collect();
    picked.iter().for_each(|capture| capture.is_spoilt.store(true, SeqCst));
    if picked.is_empty() { Ok(()) } else { misuse(code, "it spoils a capture") }
}

/// Comes before a call that only a relaxed thread may make beside a capture.
pub fn require_relaxed() -> Outcome {
    let minds = |capture: &Capture| match MODE.get() {
        RELAXED => false,
        GLOBAL if capture.mode == GLOBAL => true,
        _ => capture.mode != RELAXED && capture.thread == thread::current().id(),
    };
    spoil(handles::all::<Stream>(), minds, STREAM_CAPTURE_UNSUPPORTED)
}

/// Counts an allocation or a wait, both of which are such calls.
pub fn refuse_while_capturing(counter: Counter) -> Outcome {
    record::count(counter);
    require_relaxed()
}

driver_api! {
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) {
        give(mode, MODE.replace(*mode))
    }

    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) {
        let (stream, graph) = (stream::get(stream)?, handles::insert(Graph(Mutex::default())));
        let capture = Capture { graph, mode, thread: thread::current().id(), is_spoilt: false.into() };
        *stream.capture.lock().unwrap() = Some(Arc::new(capture));
        Ok(())
    }

    fn cuStreamGetCaptureInfo_v2(handle: Handle, state: *mut u32, id: *mut u64, graph: *mut Handle, _: usize, _: usize) {
        // Asking spoils nothing.
        let stream = stream::peek(handle)?;
        if stream.excluded_by(handle).any(|other| other.capture().is_some()) {
            return Err(Failure::Refused(STREAM_CAPTURE_IMPLICIT));
        }
        match stream.capture() {
            None => give(state, 0),
            Some(capture) if capture.is_spoilt.load(SeqCst) => give(state, 2),
            Some(capture) => give(state, 1).and(give(id, capture.graph as u64)).and(give(graph, capture.graph)),
        }
    }

    fn cuStreamEndCapture(stream: Handle, graph: *mut Handle) {
        let capture = stream::get(stream)?.capture.lock().unwrap().take();
        match capture {
            None => misuse(INVALID_VALUE, "the stream is not being captured"),
            Some(capture) if capture.is_spoilt.load(SeqCst) => {
                handles::remove::<Graph>(capture.graph).and(Err(Failure::Refused(STREAM_CAPTURE_INVALIDATED)))
            }
            Some(capture) => give(graph, capture.graph),
        }
    }

    fn cuUserObjectCreate(object: *mut Handle, data: usize, destroy: unsafe extern "C" fn(*mut c_void), _: u32, _: u32) {
        give(object, handles::insert(UserObject { data, destroy }))
    }

    fn cuGraphRetainUserObject(graph: Handle, object: Handle, references: u32, flags: u32) {
        const MOVE: u32 = 1;
        if (references, flags) != (1, MOVE) {
            return misuse(INVALID_VALUE, "only the moving of an object's one reference is imitated");
        }
        handles::get::<Graph>(graph)?.0.lock().unwrap().objects.push(handles::get(object)?);
        handles::remove::<UserObject>(object)
    }

    fn cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, _flags: u64) {
        let contents = handles::get::<Graph>(graph)?.0.lock().unwrap().clone();
        give(executable, handles::insert(Graph(contents.into())))
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        // The queued copy keeps the user objects until it has run.
        let contents = Arc::new(handles::get::<Graph>(executable)?.0.lock().unwrap().clone());
        stream::get(stream)?.enqueue(move || contents.work.iter().for_each(|work| work()));
        Ok(())
    }

    fn cuGraphExecDestroy(executable: Handle) {
        handles::remove::<Graph>(executable)
    }

    fn cuGraphDestroy(graph: Handle) {
        handles::remove::<Graph>(graph)
    }
}
