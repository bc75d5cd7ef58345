//! Copies between the host and the GPU, staged through pinned memory.
//!
//! The GPU reaches only pinned memory, and one core moves a fraction of what the bus can. So a large
//! array is cut into pieces, which many threads stage, each through a little pinned memory of its own.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use super::driver::{self, output};
use super::pointer::is_pinned;
use super::{Event, Stream};
use crate::backend::cpu::Threads;
use crate::backend::cpu::memory::Disjoint;
use crate::backend::cpu::threads::chunk;
use crate::error::Result;
use crate::fork_safe::lock;

/// Smaller copies are left to the driver.
const STAGED_FROM: usize = 256 << 10;
/// Large enough to hide a copy's latency, and small enough to stay in the CPU's cache.
const LARGEST_PIECE: usize = 1 << 20;
const SMALLEST_PIECE: usize = 128 << 10;
const MOST_THREADS: usize = 16;
const SECONDS_PER_BYTE: f64 = 1e-10;

pub static COPIERS: LazyLock<Threads> = LazyLock::new(|| Threads::for_copies(MOST_THREADS));

/// Two pinned pieces: a thread fills or empties one while the GPU copies the other.
pub struct PinnedBuffer {
    stream: Stream,
    memory: driver::Handle,
    copied: [Event; 2],
}

/// The ranges of an array that are still to be copied.
struct Pieces {
    next: AtomicUsize,
    piece_bytes: usize,
    bytes: usize,
}

impl Pieces {
    fn take(&self) -> Option<Range<usize>> {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        Some(chunk(index, self.piece_bytes, self.bytes)).filter(|range| !range.is_empty())
    }
}

/// Copies these ranges by way of a pinned buffer.
type Carry<'a> = dyn Fn(&PinnedBuffer, &mut dyn Iterator<Item = Range<usize>>) -> Result<()> + Sync + 'a;

impl Stream {
    /// Copies after what is queued, and waits until it is done.
    ///
    /// # Safety
    /// `from.len()` bytes at `to` are memory of this GPU that may be written.
    pub unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        self.refuse_capture()?;
        let carry = |buffer: &PinnedBuffer, pieces: &mut dyn Iterator<Item = Range<usize>>| {
            for (turn, range) in pieces.enumerate() {
                let (piece, copied) = buffer.piece(turn);
                copied.synchronize()?;
                // SAFETY: this function's caller vouches that the bytes at `to` may be written. The piece is large
                // enough, and its last copy is done.
                unsafe {
                    piece.copy_from_nonoverlapping(from[range.clone()].as_ptr(), range.len());
                    driver::cuMemcpyHtoDAsync_v2(
                        to + range.start as u64,
                        piece,
                        range.len(),
                        buffer.stream.handle(),
                    )?;
                }
                copied.record(&buffer.stream)?;
            }
            Ok(())
        };
        self.gpu.enter(|| {
            if from.is_empty() || self.pays_to_stage(from)? && self.stage(from.len(), &carry)? {
                return Ok(());
            }
            // SAFETY: this function's caller vouches that the bytes at `to` may be written. `from` stays as it is until
            // the copy has been waited for.
            unsafe { driver::cuMemcpyHtoDAsync_v2(to, from.as_ptr(), from.len(), self.handle()) }
                .and(self.synchronize())
        })
    }

    /// Copies after what is queued, and waits until it is done.
    ///
    /// # Safety
    /// `to.len()` bytes at `from` are memory of this GPU.
    pub unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        self.refuse_capture()?;
        let bytes = to.len();
        let pays = self.gpu.enter(|| self.pays_to_stage(to))?;
        let to = Disjoint::new(to);
        let carry = |buffer: &PinnedBuffer, pieces: &mut dyn Iterator<Item = Range<usize>>| {
            let mut arriving: Option<Range<usize>> = None;
            for (turn, next) in pieces.map(Some).chain([None]).enumerate() {
                if let Some(range) = &next {
                    let (piece, copied) = buffer.piece(turn);
                    // SAFETY: this function's caller vouches that the bytes at `from` are the GPU's. The piece is large
                    // enough, and has been emptied.
                    unsafe {
                        driver::cuMemcpyDtoHAsync_v2(
                            piece,
                            from + range.start as u64,
                            range.len(),
                            buffer.stream.handle(),
                        )
                    }?;
                    copied.record(&buffer.stream)?;
                }
                if let Some(range) = std::mem::replace(&mut arriving, next) {
                    let (piece, copied) = buffer.piece(turn - 1);
                    copied.synchronize()?;
                    // SAFETY: the piece has arrived, and no other thread has this range.
                    unsafe {
                        to.narrow(range.start, range.len())
                            .as_ptr()
                            .copy_from_nonoverlapping(piece, range.len())
                    };
                }
            }
            Ok(())
        };
        self.gpu.enter(|| {
            if bytes == 0 || pays && self.stage(bytes, &carry)? {
                return Ok(());
            }
            // SAFETY: this function's caller vouches that the bytes at `from` are the GPU's. `to` is left alone until
            // the copy has been waited for.
            unsafe { driver::cuMemcpyDtoHAsync_v2(to.as_ptr(), from, bytes, self.handle()) }
                .and(self.synchronize())
        })
    }

    fn pays_to_stage(&self, host: &[u8]) -> Result<bool> {
        Ok(host.len() >= STAGED_FROM && !is_pinned(host)?)
    }

    /// Stages a copy on many threads, and returns whether it could. It cannot if no pinned memory is to be had.
    fn stage(&self, bytes: usize, carry: &Carry) -> Result<bool> {
        self.synchronize()?;
        let piece_bytes =
            (bytes / (2 * MOST_THREADS)).next_power_of_two().clamp(SMALLEST_PIECE, LARGEST_PIECE);
        let pieces = Pieces { next: AtomicUsize::new(0), piece_bytes, bytes };
        let outcome = Mutex::new(Ok(()));
        let is_done = || pieces.next.load(Ordering::Relaxed) >= bytes.div_ceil(piece_bytes);
        let help = || {
            let idle = lock(&self.gpu.idle_pinned_buffers).pop();
            let Ok(buffer) = idle.map_or_else(|| PinnedBuffer::new(self), Ok) else { return Ok(()) };
            let carried =
                carry(&buffer, &mut std::iter::from_fn(|| pieces.take())).and(buffer.stream.synchronize());
            lock(&self.gpu.idle_pinned_buffers).push(buffer);
            carried
        };
        COPIERS.run(SECONDS_PER_BYTE * bytes as f64, |workers| {
            workers.for_each(COPIERS.count().min(bytes.div_ceil(2 * piece_bytes)), &|_| {
                if !is_done()
                    && let Err(error) = self.gpu.enter(help)
                {
                    *lock(&outcome) = Err(error);
                }
            });
            lock(&outcome).clone()
        })?;
        Ok(is_done())
    }
}

impl PinnedBuffer {
    fn new(beside: &Stream) -> Result<Self> {
        let stream = beside.side_stream()?;
        let copied = [Event::new(beside)?, Event::new(beside)?];
        // The host has waited for `beside`, but compute-sanitizer does not count that for a later stream.
        copied[0].record(beside).and_then(|()| copied[0].hold_back(&stream))?;
        // SAFETY: writes one pointer.
        let memory = output(|start| unsafe { driver::cuMemHostAlloc(start, 2 * LARGEST_PIECE, 0) })?;
        Ok(Self { stream, memory: driver::Handle(memory.cast()), copied })
    }

    fn piece(&self, turn: usize) -> (*mut u8, &Event) {
        (self.memory.0.cast::<u8>().wrapping_add(turn % 2 * LARGEST_PIECE), &self.copied[turn % 2])
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and a buffer is idle only once its copies are done.
        let _ = self.stream.gpu.enter(|| unsafe { driver::cuMemFreeHost(self.memory.0.cast()) });
    }
}
