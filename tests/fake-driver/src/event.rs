//! Events, which order streams and time them.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::context::{self, Context};
use crate::graph::{self, Capture};
use crate::handles::{self, Handle};
use crate::status::{INVALID_HANDLE, Outcome, STREAM_CAPTURE_ISOLATION, give, misuse};
use crate::stream::{self, Mark};

struct Event {
    context: Arc<Context>,
    mark: Mutex<Option<Mark>>,
    /// The id of the capture that it was last recorded in.
    capture: Mutex<Option<Handle>>,
    passed: Mutex<Option<Instant>>,
}

impl Event {
    fn mark(&self) -> Option<Mark> {
        self.mark.lock().unwrap().clone()
    }

    fn wait(&self) -> Outcome {
        self.mark().as_ref().map_or(Ok(()), Mark::wait)
    }
}

fn get(handle: Handle) -> Outcome<Arc<Event>> {
    let event = handles::get::<Event>(handle)?;
    event.context.check_current("the event")?;
    Ok(event)
}

driver_api! {
    fn cuEventCreate(event: *mut Handle, _flags: u32) {
        let (mark, capture, passed) = Default::default();
        give(event, handles::insert(Event { context: context::current()?, mark, capture, passed }))
    }

    fn cuEventDestroy_v2(event: Handle) {
        get(event)?;
        handles::remove::<Event>(event)
    }

    fn cuEventRecord(event: Handle, stream: Handle) {
        let event = get(event)?;
        let stream = stream::get(stream)?;
        let passing = event.clone();
        stream.enqueue(move || *passing.passed.lock().unwrap() = Some(Instant::now()));
        *event.mark.lock().unwrap() = Some(stream.end());
        *event.capture.lock().unwrap() = stream.capture().map(|capture| capture.graph);
        Ok(())
    }

    fn cuEventSynchronize(event: Handle) {
        get(event)?.wait()
    }

    fn cuEventQuery(event: Handle) {
        get(event)?.wait()
    }

    fn cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle) {
        let passed = |event| get(event).map(|event| *event.passed.lock().unwrap());
        match (passed(start)?, passed(end)?) {
            (Some(start), Some(end)) => give(milliseconds, (end - start).as_secs_f32() * 1e3),
            _ => misuse(INVALID_HANDLE, "an event was not waited for"),
        }
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) {
        let event = handles::get::<Event>(event)?;
        let stream = stream::get(stream)?;
        let ids = [*event.capture.lock().unwrap(), stream.capture().map(|capture| capture.graph)];
        if event.mark().is_some() && ids[0] != ids[1] {
            let is_crossed = |capture: &Capture| ids.contains(&Some(capture.graph));
            graph::spoil(stream::created_in(&stream.context), is_crossed, STREAM_CAPTURE_ISOLATION)?;
        }
        stream.enqueue_after(Vec::from_iter(event.mark()), Arc::new(|| ()));
        Ok(())
    }
}
