//! Carries a batch of host arrays through the GPU in chunks.

use std::time::{Duration, Instant};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::cuda::{Event, Memory, Stream};
use crate::engine::{DeviceSpan, Sink, Source, StageTimes};
use crate::error::Result;

/// What a chunk of a batch aims to copy: enough to hide the latency of its launches and waits.
const CHUNK_BYTES: usize = 8 << 20;
const ALIGNMENT: usize = 256;

/// With two slots, the host fills or empties one while the GPU works in the other.
pub struct Conveyor {
    pub stream: Stream,
    /// What the memory limit leaves for the slots.
    spare_bytes: usize,
    slots: Memory,
    overlap: Option<Overlap>,
}

struct Overlap {
    copier: Stream,
    /// The end of the latest work in each slot.
    worked: [Event; 2],
}

/// How a batch is cut. A group is one vector of modes with all its vectors of values.
#[derive(Debug, PartialEq, Eq)]
struct Cut {
    groups_per_chunk: usize,
    slots: usize,
}

impl Cut {
    /// One group must be on the GPU whatever the limit.
    fn new(groups: usize, group_bytes: usize, spare_bytes: usize, may_overlap: bool) -> Self {
        let fitting = spare_bytes.saturating_sub(4 * ALIGNMENT) / group_bytes.max(1);
        let wanted = (CHUNK_BYTES / group_bytes.max(1)).clamp(1, groups);
        let slots = if may_overlap && fitting >= 2 && wanted.min(fitting) < groups { 2 } else { 1 };
        Self { groups_per_chunk: wanted.min(fitting / slots).max(1), slots }
    }
}

impl Conveyor {
    pub fn new(stream: Stream, spare_bytes: usize) -> Self {
        Self { stream, spare_bytes, slots: Memory::default(), overlap: None }
    }

    pub fn set_spare_bytes(&mut self, bytes: usize) {
        self.spare_bytes = bytes;
        self.keep_within_limit();
    }

    /// Calls `work` on arrays of the GPU, with the number of groups in them.
    pub fn run<E: Pod>(
        &mut self,
        input: Source<E>,
        output: Sink<E>,
        groups: usize,
        times: Option<&mut StageTimes>,
        mut work: impl FnMut(DeviceSpan, DeviceSpan, usize, Option<&mut StageTimes>) -> Result<()>,
    ) -> Result<()> {
        if let (&Source::Device(input), &Sink::Device(output)) = (&input, &output) {
            return work(input, output, groups, times);
        }
        let outcome = self.run_in_chunks(input, output, groups, times, work).and(self.stream.synchronize());
        self.keep_within_limit();
        outcome
    }

    fn run_in_chunks<E: Pod>(
        &mut self,
        input: Source<E>,
        mut output: Sink<E>,
        groups: usize,
        mut times: Option<&mut StageTimes>,
        mut work: impl FnMut(DeviceSpan, DeviceSpan, usize, Option<&mut StageTimes>) -> Result<()>,
    ) -> Result<()> {
        let (input_len, output_len) = (input.len() / groups, output.len() / groups);
        let input_bytes = if matches!(input, Source::Host(_)) { input_len * size_of::<E>() } else { 0 };
        let output_bytes = if matches!(output, Sink::Host(_)) { output_len * size_of::<E>() } else { 0 };
        let Cut { groups_per_chunk, slots } =
            Cut::new(groups, input_bytes + output_bytes, self.spare_bytes, times.is_none());
        let [input_room, output_room] =
            [input_bytes, output_bytes].map(|bytes| (bytes * groups_per_chunk).next_multiple_of(ALIGNMENT));
        self.prepare(slots, input_room + output_room)?;

        let overlap = self.overlap.as_ref().filter(|_| slots == 2);
        let copier = overlap.map_or(&self.stream, |overlap| &overlap.copier);
        let await_slot =
            |chunk: usize| overlap.map_or(Ok(()), |overlap| overlap.worked[chunk % 2].hold_back(copier));
        let slot = |chunk: usize| self.slots.address() + (chunk % slots * (input_room + output_room)) as u64;
        let part = |chunk: usize, len: usize| {
            chunk * groups_per_chunk * len..groups.min((chunk + 1) * groups_per_chunk) * len
        };
        let chunks = groups.div_ceil(groups_per_chunk);
        let mut transfer = Duration::ZERO;
        for chunk in 0..chunks + slots - 1 {
            if chunk < chunks {
                let from = match input.part(part(chunk, input_len)) {
                    Source::Device(span) => span,
                    Source::Host(slice) => {
                        await_slot(chunk)?;
                        // SAFETY: the slot has room for a chunk, and its last reader comes first.
                        timed(&mut transfer, || unsafe { copier.upload(slot(chunk), cast_slice(slice)) })?;
                        DeviceSpan { address: slot(chunk), len: slice.len() }
                    }
                };
                let to = match output.part(part(chunk, output_len)) {
                    Sink::Device(span) => span,
                    Sink::Host(slice) => {
                        DeviceSpan { address: slot(chunk) + input_room as u64, len: slice.len() }
                    }
                };
                work(from, to, part(chunk, 1).len(), times.as_deref_mut())?;
                overlap.map_or(Ok(()), |overlap| overlap.worked[chunk % 2].record(&self.stream))?;
            }
            if let Some(earlier) = chunk.checked_sub(slots - 1)
                && let Sink::Host(slice) = output.part(part(earlier, output_len))
            {
                await_slot(earlier)?;
                let from = slot(earlier) + input_room as u64;
                // SAFETY: the slot holds this chunk's output.
                timed(&mut transfer, || unsafe { copier.download(cast_slice_mut(slice), from) })?;
            }
        }
        if let Some(times) = times {
            times.transfer += transfer;
        }
        Ok(())
    }

    fn prepare(&mut self, slots: usize, slot_bytes: usize) -> Result<()> {
        if self.slots.bytes() < slots * slot_bytes {
            // Freed first, so that the old and the new never coexist.
            self.slots = Memory::default();
            self.slots = self.stream.alloc(slots * slot_bytes)?;
        }
        if slots == 2 && self.overlap.is_none() {
            let worked = [Event::new(&self.stream)?, Event::new(&self.stream)?];
            self.overlap = Some(Overlap { copier: self.stream.side_stream()?, worked });
        }
        Ok(())
    }

    fn keep_within_limit(&mut self) {
        if self.slots.bytes() > self.spare_bytes {
            self.slots = Memory::default();
        }
    }
}

fn timed(total: &mut Duration, copy: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    copy().map(|()| *total += start.elapsed())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_overlap_where_the_limit_allows() {
        const MB: usize = 1 << 20;
        let cut = |groups, group_bytes, spare| {
            let Cut { groups_per_chunk, slots } = Cut::new(groups, group_bytes, spare, true);
            (groups_per_chunk, slots)
        };
        assert_eq!(cut(3, MB, usize::MAX), (3, 1));
        assert_eq!(cut(100, MB, usize::MAX), (8, 2));
        assert_eq!(cut(2, 50 * MB, usize::MAX), (1, 2));
        assert_eq!(cut(100, MB, 7 * MB), (3, 2));
        assert_eq!(cut(100, MB, 0), (1, 1));
        assert_eq!(cut(5, 0, usize::MAX), (5, 1));
    }
}
