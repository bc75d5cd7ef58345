//! Copies between the host and the GPU, the large ones through a little pinned memory.

use super::driver::{self, output};
use super::gpu::lock;
use super::{Event, Stream};
use crate::error::Result;

/// Smaller copies gain nothing from pinned memory.
const RELAYED_FROM: usize = 256 << 10;
/// Large enough to hide a copy's latency, and small enough to stay in the CPU's cache.
const PIECE_BYTES: usize = 1 << 20;
const PIECES: usize = 3;

/// Pinned pieces that the host fills or empties while the GPU copies the others.
///
/// A GPU keeps one for each transfer that it has had under way at once, and never frees them.
pub struct Relay {
    pieces: Vec<Piece>,
}

struct Piece {
    memory: &'static mut [u8],
    copied: Event,
}

impl Stream {
    /// Copies after what is queued, and waits until it is done.
    ///
    /// # Safety
    /// `from.len()` bytes at `to` are memory of this GPU that may be written.
    pub unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        let queue = |offset: usize, from: &[u8]| {
            // SAFETY: the caller's promise; `from` stays as it is until the copy has been waited for.
            unsafe {
                driver::cuMemcpyHtoDAsync_v2(to + offset as u64, from.as_ptr(), from.len(), self.handle())
            }
        };
        self.transfer(from.len(), |relay| {
            let Some(relay) = relay else { return queue(0, from) };
            for (index, part) in from.chunks(PIECE_BYTES).enumerate() {
                let piece = &mut relay.pieces[index % PIECES];
                piece.copied.synchronize()?;
                piece.memory[..part.len()].copy_from_slice(part);
                queue(index * PIECE_BYTES, &piece.memory[..part.len()])?;
                piece.copied.record(self)?;
            }
            Ok(())
        })
    }

    /// Copies after what is queued, and waits until it is done.
    ///
    /// # Safety
    /// `to.len()` bytes at `from` are memory of this GPU.
    pub unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        let queue = |to: &mut [u8], offset: usize| {
            // SAFETY: the caller's promise; `to` is left alone until the copy has been waited for.
            unsafe {
                driver::cuMemcpyDtoHAsync_v2(to.as_mut_ptr(), from + offset as u64, to.len(), self.handle())
            }
        };
        let bytes = to.len();
        self.transfer(bytes, |relay| {
            let Some(relay) = relay else { return queue(to, 0) };
            let request = |piece: &mut Piece, offset: usize| {
                if offset < bytes {
                    queue(&mut piece.memory[..PIECE_BYTES.min(bytes - offset)], offset)?;
                    piece.copied.record(self)?;
                }
                Result::<()>::Ok(())
            };
            for (index, piece) in relay.pieces.iter_mut().enumerate() {
                request(piece, index * PIECE_BYTES)?;
            }
            for (index, part) in to.chunks_mut(PIECE_BYTES).enumerate() {
                let piece = &mut relay.pieces[index % PIECES];
                piece.copied.synchronize()?;
                part.copy_from_slice(&piece.memory[..part.len()]);
                request(piece, (index + PIECES) * PIECE_BYTES)?;
            }
            Ok(())
        })
    }

    /// Lends `copy` a relay if that pays and one can be had, and waits for the stream even if it fails.
    fn transfer(&self, bytes: usize, copy: impl FnOnce(Option<&mut Relay>) -> Result<()>) -> Result<()> {
        self.gpu.enter(|| {
            if bytes == 0 {
                return Ok(());
            }
            let mut relay = (bytes >= RELAYED_FROM).then(|| self.take_relay().ok()).flatten();
            let outcome = copy(relay.as_mut()).and(self.synchronize());
            lock(&self.gpu.idle_relays).extend(relay);
            outcome
        })
    }

    fn take_relay(&self) -> Result<Relay> {
        if let Some(relay) = lock(&self.gpu.idle_relays).pop() {
            return Ok(relay);
        }
        let events = (0..PIECES).map(|_| Event::new(self)).collect::<Result<Vec<_>>>()?;
        let bytes = PIECES * PIECE_BYTES;
        // SAFETY: the allocation has this size, is initialised here, and is never freed.
        let memory = unsafe {
            let start = output(|start| driver::cuMemHostAlloc(start, bytes, 0))?;
            start.write_bytes(0, bytes);
            std::slice::from_raw_parts_mut(start, bytes)
        };
        let pieces =
            memory.chunks_mut(PIECE_BYTES).zip(events).map(|(memory, copied)| Piece { memory, copied });
        Ok(Relay { pieces: pieces.collect() })
    }
}
