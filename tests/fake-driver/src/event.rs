//! Events, which order streams and time them.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::context::{self, Context};
use crate::handles::{self, Handle};
use crate::status::{INVALID_HANDLE, Outcome, give, misuse};
use crate::stream::{self, Mark};

struct Event {
    context: Arc<Context>,
    mark: Mutex<Option<Mark>>,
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
        give(event, handles::insert(Event { context: context::current()?, mark: None.into(), passed: None.into() }))
    }

    fn cuEventDestroy_v2(event: Handle) {
        get(event)?;
        handles::remove::<Event>(event)
    }

    fn cuEventRecord(event: Handle, stream: Handle) {
        let (event, stream) = (get(event)?, stream::get(stream)?);
        let passing = event.clone();
        stream.enqueue(move || *passing.passed.lock().unwrap() = Some(Instant::now()));
        *event.mark.lock().unwrap() = Some(stream.end());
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
        let after = handles::get::<Event>(event)?.mark();
        stream::get(stream)?.enqueue_after(Vec::from_iter(after), Arc::new(|| ()));
        Ok(())
    }
}
