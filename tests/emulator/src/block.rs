//! Schedules the threads of a block, and checks that they meet where they must.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::ptr;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::copies::Copies;
use crate::order::Orders;
use crate::thread::{LANES, Operands};
use crate::{Fault, FaultKind, Launch, global, shared};

/// Enough for the FFT, whose frame is huge where `tools/plant-faults` builds it unoptimised.
const STACK_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    BlockBarrier,
    WarpBarrier,
    /// Passes registers between lanes, and does not order memory.
    Exchange,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub meeting: Meeting,
    pub site: &'static Location<'static>,
}

impl PartialEq for Wait {
    fn eq(&self, other: &Self) -> bool {
        self.meeting == other.meeting && (ptr::eq(self.site, other.site) || self.site == other.site)
    }
}

/// What the running thread sees.
pub struct Block<'a> {
    pub launch: &'a Launch<'a>,
    pub index: Cell<u32>,
    pub thread: Cell<u32>,
    pub yielder: Cell<*const Yielder<(), Wait>>,
    pub shared: shared::Space,
    pub global: global::Space<'a>,
    pub(crate) copies: RefCell<BTreeMap<u32, Copies>>,
    /// Warps run one at a time from barrier to barrier, so one pair of these serves them all.
    pub offered: [Cell<Operands>; LANES],
    pub exchanged: [Cell<Operands>; LANES],
}

thread_local! {
    static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// The block of the calling kernel thread. The reference must not outlive the intrinsic that asks.
#[inline(always)]
pub fn current<'a>() -> &'a Block<'a> {
    // SAFETY: the pointer is null except while `run_all` keeps the block alive.
    unsafe { CURRENT.get().cast::<Block>().as_ref() }.expect("an intrinsic was called outside a kernel")
}

pub fn run_all(launch: &Launch) -> Result<(), Fault> {
    let mut argument = vec![0u128; launch.argument.len().div_ceil(16)];
    // SAFETY: the destination is new, and at least as long.
    unsafe { ptr::copy(launch.argument.as_ptr(), argument.as_mut_ptr().cast(), launch.argument.len()) };
    let block = Block {
        launch,
        index: Cell::new(0),
        thread: Cell::new(0),
        yielder: Cell::new(ptr::null()),
        shared: shared::Space::new(launch.shared_bytes),
        global: global::Space::new(launch.memory),
        copies: Default::default(),
        offered: Default::default(),
        exchanged: Default::default(),
    };
    let mut scheduler = Scheduler {
        block: &block,
        argument: argument.as_ptr().cast(),
        threads: (0..launch.threads).map(|_| Thread::default()).collect(),
        stacks: SPARE_STACKS.try_with(RefCell::take).unwrap_or_default(),
        orders: Orders(launch.seed),
    };
    CURRENT.set((&raw const block).cast());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        scheduler.orders.next(launch.blocks).try_for_each(|index| scheduler.run_block(index))
    }));
    CURRENT.set(ptr::null());
    let _ = SPARE_STACKS.try_with(|spare| spare.replace(scheduler.stacks));
    outcome.unwrap_or_else(|payload| Err(unwound(payload, block.thread.get()))).map_err(|fault| Fault {
        message: format!("{}, block {}, {}", launch.kernel.name, block.index.get(), fault.message),
        ..fault
    })
}

fn unwound(payload: Box<dyn Any + Send>, thread: u32) -> Fault {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    let (kind, message) = match payload.downcast_ref::<Fault>() {
        Some(fault) => (fault.kind, fault.message.as_str()),
        None => (FaultKind::Panic, text.unwrap_or("a panic")),
    };
    Fault { kind, message: format!("thread {thread}: {message}") }
}

#[derive(Default)]
struct Thread {
    coroutine: Option<Coroutine<(), Wait, ()>>,
    /// What the thread waits at, or `None` once it has returned.
    wait: Option<Wait>,
}

struct Scheduler<'a> {
    block: &'a Block<'a>,
    argument: *const u8,
    threads: Vec<Thread>,
    stacks: Vec<DefaultStack>,
    orders: Orders,
}

impl Scheduler<'_> {
    fn run_block(&mut self, index: u32) -> Result<(), Fault> {
        self.block.index.set(index);
        self.block.shared.start_block();
        let count = self.threads.len();
        let mut starting = true;
        loop {
            let mut first_waiting = None;
            for warp in self.orders.next(count.div_ceil(LANES) as u32) {
                let first = warp as usize * LANES;
                if starting || self.threads[first].wait.is_some() {
                    self.run_warp(first..count.min(first + LANES))?;
                }
                if self.threads[first].wait.is_some() {
                    self.check_together(*first_waiting.get_or_insert(first), first)?;
                }
            }
            if first_waiting.is_none() {
                return Ok(());
            }
            self.block.shared.pass_block_barrier();
            starting = false;
        }
    }

    /// Runs a warp until it returns or reaches a block barrier.
    fn run_warp(&mut self, lanes: Range<usize>) -> Result<(), Fault> {
        loop {
            for lane in self.orders.next(lanes.len() as u32) {
                self.resume(lanes.start + lane as usize);
            }
            lanes.clone().try_for_each(|thread| self.check_together(lanes.start, thread))?;
            let Some(Wait { meeting, site }) = self.threads[lanes.start].wait else { return Ok(()) };
            match meeting {
                Meeting::BlockBarrier => return Ok(()),
                _ if lanes.len() < LANES => {
                    let message = format!("a warp of only {} lanes reached {site}", lanes.len());
                    return Err(Fault { kind: FaultKind::Divergence, message });
                }
                Meeting::WarpBarrier => self.block.shared.pass_warp_barrier(lanes.start / LANES),
                Meeting::Exchange => {
                    for (exchanged, offered) in self.block.exchanged.iter().zip(&self.block.offered) {
                        exchanged.set(offered.get());
                    }
                }
            }
        }
    }

    fn resume(&mut self, index: usize) {
        self.block.thread.set(index as u32);
        let thread = &mut self.threads[index];
        let coroutine = thread.coroutine.get_or_insert_with(|| {
            let stack = self.stacks.pop().unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a stack"));
            let entry = self.block.launch.kernel.entry;
            let argument = self.argument;
            Coroutine::with_stack(stack, move |yielder, ()| {
                current().yielder.set(yielder);
                // SAFETY: `Launch::run` checked the processor, and its caller vouches for the argument.
                unsafe { entry(argument) }
            })
        });
        thread.wait = match coroutine.resume(()) {
            CoroutineResult::Yield(wait) => Some(wait),
            CoroutineResult::Return(()) => {
                self.stacks.extend(thread.coroutine.take().map(Coroutine::into_stack));
                None
            }
        };
    }

    #[inline(always)]
    fn check_together(&self, one: usize, other: usize) -> Result<(), Fault> {
        if self.threads[one].wait == self.threads[other].wait {
            return Ok(());
        }
        let describe = |index: usize| match self.threads[index].wait {
            Some(Wait { meeting, site }) => format!("thread {index} waits at the {meeting:?} at {site}"),
            None => format!("thread {index} has returned"),
        };
        Err(Fault {
            kind: FaultKind::Divergence,
            message: format!("{}, but {}", describe(one), describe(other)),
        })
    }
}
