//! Streams. Work runs as late as it may: when the host, or work that is being run, waits for it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::births::{self, Births};
use crate::context::{self, Context};
use crate::graph::{self, Capture};
use crate::handles::{self, Handle};
use crate::memory::Scope;
use crate::record::{self, Counter};
use crate::status::{Outcome, STREAM_CAPTURE_IMPLICIT, STREAM_CAPTURE_UNSUPPORTED, give};

/// Past this many, the oldest work is run to keep the queue's memory flat.
const MAX_QUEUED: u64 = 1024;
const NON_BLOCKING: u32 = 1;
/// This handle and null name the legacy default stream.
pub const LEGACY: Handle = 1;

pub type Work = Arc<dyn Fn() + Send + Sync>;

pub struct Stream {
    pub context: Arc<Context>,
    /// Whether it takes turns with the default stream.
    blocking: bool,
    queue: Mutex<Queue>,
    running: Mutex<()>,
    pub capture: Mutex<Option<Arc<Capture>>>,
}

#[derive(Default)]
struct Queue {
    done: u64,
    pending: VecDeque<(Vec<Mark>, Work)>,
    /// The allocations that the queue's end is ordered after.
    births: Arc<Births>,
}

/// All that had been queued on a stream at some moment.
#[derive(Clone)]
pub struct Mark(Arc<Stream>, u64, Arc<Births>);

impl Mark {
    pub fn reach(&self) {
        self.0.run_until(self.1);
    }

    /// Makes the host wait.
    pub fn wait(&self) -> Outcome {
        graph::refuse_while_capturing(Counter::Waits)?;
        self.reach();
        births::settle(|address, _| self.2.contains(&address));
        self.0.context.check_alive()
    }
}

impl Stream {
    fn new(context: Arc<Context>, blocking: bool) -> Self {
        Self { context, blocking, queue: Mutex::default(), running: Mutex::default(), capture: None.into() }
    }

    pub fn capture(&self) -> Option<Arc<Capture>> {
        self.capture.lock().unwrap().clone()
    }

    /// The streams whose captures forbid work on this one, if it goes by this handle.
    pub fn excluded_by(&self, handle: Handle) -> impl Iterator<Item = Arc<Self>> {
        let all = (handle <= LEGACY).then(|| created_in(&self.context));
        all.into_iter().flatten().filter(|stream| stream.blocking)
    }

    /// Fails if it is being captured.
    pub fn refuse_capture(self: &Arc<Self>) -> Outcome {
        graph::spoil([self.clone()], |_| true, STREAM_CAPTURE_UNSUPPORTED)
    }

    pub fn end(self: &Arc<Self>) -> Mark {
        let queue = self.queue.lock().unwrap();
        Mark(self.clone(), queue.done + queue.pending.len() as u64, queue.births.clone())
    }

    pub fn enqueue(self: &Arc<Self>, work: impl Fn() + Send + Sync + 'static) {
        self.enqueue_after(Vec::new(), Arc::new(work));
    }

    pub fn enqueue_after(self: &Arc<Self>, mut after: Vec<Mark>, work: Work) {
        if let Some(capture) = self.capture() {
            return capture.add(work);
        }
        after.extend(self.implied());
        let mut queue = self.queue.lock().unwrap();
        queue.births = Arc::new(births::pending(|address| {
            queue.births.contains(&address) || after.iter().any(|mark| mark.2.contains(&address))
        }));
        queue.pending.push_back((after, work));
        drop(queue);
        self.run_until(self.end().1.saturating_sub(MAX_QUEUED));
    }

    /// Runs its work, and what that waits for, until `count` pieces are done.
    fn run_until(&self, count: u64) {
        loop {
            let (position, (after, work)) = {
                let queue = self.queue.lock().unwrap();
                if queue.done >= count {
                    return;
                }
                (queue.done, queue.pending[0].clone())
            };
            after.iter().for_each(Mark::reach);
            let _running = self.running.lock().unwrap();
            if self.queue.lock().unwrap().done == position {
                if self.context.poison.get().is_none() {
                    work();
                }
                let mut queue = self.queue.lock().unwrap();
                queue.pending.pop_front();
                queue.done += 1;
            }
        }
    }

    /// What the stream's next work waits for without being told to.
    fn implied(self: &Arc<Self>) -> Vec<Mark> {
        let default = default_stream(&self.context);
        if Arc::ptr_eq(self, &default) {
            created_in(&self.context).filter(|stream| stream.blocking).map(|stream| stream.end()).collect()
        } else {
            self.blocking.then(|| default.end()).into_iter().collect()
        }
    }

    /// Places an allocation in this stream's order.
    pub fn give_birth(self: &Arc<Self>, address: u64) {
        births::announce(address, self.context.handle());
        Arc::make_mut(&mut self.queue.lock().unwrap().births).insert(address);
        self.enqueue(|| ());
    }

    /// The memory that the stream's next work may touch. A graph's work has no place in the order until it is launched.
    pub fn scope(self: &Arc<Self>) -> Scope {
        let before = [self.implied(), vec![self.end()]].concat();
        let is_captured = self.capture().is_some();
        let is_unborn = |address| !is_captured && !before.iter().any(|mark| mark.2.contains(&address));
        Scope { context: self.context.clone(), unborn: births::pending(is_unborn) }
    }

    pub fn wait(self: &Arc<Self>) -> Outcome {
        self.refuse_capture()?;
        // Queuing nothing takes in what this stream waits for implicitly.
        self.enqueue(|| ());
        self.end().wait()
    }
}

fn default_stream(context: &Arc<Context>) -> Arc<Stream> {
    context.default_stream.get_or_init(|| Arc::new(Stream::new(context.clone(), true))).clone()
}

pub fn created_in(context: &Arc<Context>) -> impl Iterator<Item = Arc<Stream>> {
    handles::all::<Stream>().into_iter().filter(|stream| Arc::ptr_eq(&stream.context, context))
}

fn find(handle: Handle) -> Outcome<Arc<Stream>> {
    if handle <= 2 { Ok(default_stream(&context::current()?)) } else { handles::get(handle) }
}

/// A stream of the current context, to ask about.
pub fn peek(handle: Handle) -> Outcome<Arc<Stream>> {
    let stream = find(handle)?;
    stream.context.check_current("the stream")?;
    Ok(stream)
}

/// A stream of the current context, to work on.
pub fn get(handle: Handle) -> Outcome<Arc<Stream>> {
    let stream = peek(handle)?;
    graph::spoil(stream.excluded_by(handle), |_| true, STREAM_CAPTURE_IMPLICIT)?;
    Ok(stream)
}

pub fn wait_for_all(context: &Arc<Context>) -> Outcome {
    created_in(context).chain([default_stream(context)]).try_for_each(|stream| stream.end().wait())?;
    // Destroyed streams are done too.
    births::settle(|_, its_context| its_context == context.handle());
    Ok(())
}

fn create(flags: u32) -> Outcome<Handle> {
    record::count(Counter::Allocations);
    Ok(handles::insert(Stream::new(context::current()?, flags & NON_BLOCKING == 0)))
}

driver_api! {
    fn cuStreamCreate(stream: *mut Handle, flags: u32) {
        give(stream, create(flags)?)
    }

    fn cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, _priority: i32) {
        give(stream, create(flags)?)
    }

    fn cuStreamDestroy_v2(stream: Handle) {
        get(stream)?.end().reach();
        handles::remove::<Stream>(stream)
    }

    fn cuStreamSynchronize(stream: Handle) {
        get(stream)?.wait()
    }

    fn cuStreamQuery(stream: Handle) {
        get(stream)?.wait()
    }

    fn cuStreamGetCtx(stream: Handle, context: *mut Handle) {
        give(context, find(stream)?.context.handle())
    }

    fn cuStreamGetFlags(stream: Handle, flags: *mut u32) {
        give(flags, if find(stream)?.blocking { 0 } else { NON_BLOCKING })
    }
}
