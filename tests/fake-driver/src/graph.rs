//! Capturing one stream's work, and replaying it.

use std::cell::Cell;

use crate::handles::{self, Handle};
use crate::record::{self, Counter};
use crate::status::{INVALID_VALUE, Outcome, STREAM_CAPTURE_UNSUPPORTED, give, misuse};
use crate::stream::{self, Work};

struct Graph(Vec<Work>);

thread_local! {
    static CAPTURING: Cell<bool> = const { Cell::new(false) };
}

/// Counts an allocation or a wait, neither of which a capture allows.
pub fn refuse_while_capturing(counter: Counter) -> Outcome {
    record::count(counter);
    if CAPTURING.get() { misuse(STREAM_CAPTURE_UNSUPPORTED, "a capture is under way") } else { Ok(()) }
}

driver_api! {
    fn cuStreamBeginCapture_v2(stream: Handle, _mode: u32) {
        *stream::get(stream)?.captured.lock().unwrap() = Some(Vec::new());
        CAPTURING.set(true);
        Ok(())
    }

    fn cuStreamIsCapturing(stream: Handle, status: *mut u32) {
        give(status, stream::get(stream)?.captured.lock().unwrap().is_some().into())
    }

    fn cuStreamEndCapture(stream: Handle, graph: *mut Handle) {
        CAPTURING.set(false);
        match stream::get(stream)?.captured.lock().unwrap().take() {
            Some(work) => give(graph, handles::insert(Graph(work))),
            None => misuse(INVALID_VALUE, "the stream is not being captured"),
        }
    }

    fn cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, _flags: u64) {
        give(executable, handles::insert(Graph(handles::get::<Graph>(graph)?.0.clone())))
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        let stream = stream::get(stream)?;
        for work in &handles::get::<Graph>(executable)?.0 {
            stream.enqueue_after(Vec::new(), work.clone());
        }
        Ok(())
    }

    fn cuGraphExecDestroy(executable: Handle) {
        handles::remove::<Graph>(executable)
    }

    fn cuGraphDestroy(graph: Handle) {
        handles::remove::<Graph>(graph)
    }
}
