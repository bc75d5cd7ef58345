//! Runs a batch of host arrays on the GPU in chunks, copying one chunk while another is transformed.

use super::copy;
use crate::backend::gpu::cuda::{Event, Memory, Stream};
use crate::backend::{Executor, Plain, Sink, Source};
use crate::error::Result;
use crate::interrupt;

/// The bytes that a chunk aims to copy. Starting and draining a staged copy takes about as long as moving 10 MB does,
/// so smaller chunks would lose more than their overlap gains.
const CHUNK_BYTES: usize = 64 << 20;
const ALIGNMENT: usize = 256;

type Work<'a, I, O> = dyn FnMut(Source<I>, Sink<O>, usize) -> Result<()> + 'a;

/// With two slots, the host fills or empties one while the GPU works in the other.
#[derive(Default)]
pub struct Pipeline {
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

impl Pipeline {
    /// Calls `work` on arrays of the GPU, with the number of groups in them, and waits for it. The copies
    /// stay within `spare_bytes` if one group does.
    pub fn run<T, I: Plain, O: Plain>(
        &mut self,
        (exec, stream): (&Executor<T>, &Stream),
        (input, mut output): (Source<I>, Sink<O>),
        (groups, spare_bytes): (usize, usize),
        work: &mut Work<I, O>,
    ) -> Result<()> {
        let input_len = input.len() / groups;
        let output_len = output.len() / groups;
        let staged_input = if matches!(input, Source::Host(_)) { input_len } else { 0 };
        let staged_output = if matches!(output, Sink::Host(_)) { output_len } else { 0 };
        let group_bytes = staged_input * size_of::<I>() + staged_output * size_of::<O>();
        let Cut { groups_per_chunk, slots } =
            Cut::new(groups, group_bytes, spare_bytes, exec.times.is_none());
        let inputs: Memory<I> = stream.alloc(slots * groups_per_chunk * staged_input)?;
        let outputs: Memory<O> = stream.alloc(slots * groups_per_chunk * staged_output)?;

        let overlap = (slots == 2).then(|| self.overlap(stream)).transpose()?;
        let copier = overlap.map_or(stream, |overlap| &overlap.copier);
        let await_slot =
            |chunk: usize| overlap.map_or(Ok(()), |overlap| overlap.worked[chunk % 2].hold_back(copier));
        let part = |chunk: usize, len: usize| {
            chunk * groups_per_chunk * len..groups.min((chunk + 1) * groups_per_chunk) * len
        };
        let in_slot = |chunk: usize, len: usize| {
            let first = chunk % slots * groups_per_chunk * len;
            first..first + part(chunk, len).len()
        };
        let input_slot = |chunk| Sink::<I>::Gpu(inputs.span()).into_part(in_slot(chunk, input_len));
        let output_slot = |chunk| Sink::<O>::Gpu(outputs.span()).into_part(in_slot(chunk, output_len));

        let chunks = groups.div_ceil(groups_per_chunk);
        for chunk in 0..chunks + slots - 1 {
            if chunk < chunks {
                interrupt::check()?;
                let given = input.part(part(chunk, input_len));
                let wanted = output.part(part(chunk, output_len));
                let staged = (staged_input > 0).then(|| input_slot(chunk));
                if staged.is_some() {
                    await_slot(chunk)?;
                    exec.timed(
                        |times| &mut times.transfer,
                        || copy(copier, given.cast(), input_slot(chunk).cast()),
                    )?;
                }
                let from = staged.as_ref().map_or(given, Sink::as_source);
                work(
                    from,
                    if staged_output > 0 { output_slot(chunk) } else { wanted },
                    part(chunk, 1).len(),
                )?;
                overlap.map_or(Ok(()), |overlap| overlap.worked[chunk % 2].record(stream))?;
            }
            if let Some(earlier) = chunk.checked_sub(slots - 1).filter(|_| staged_output > 0) {
                await_slot(earlier)?;
                let from = output_slot(earlier);
                let to = output.part(part(earlier, output_len));
                exec.timed(|times| &mut times.transfer, || copy(copier, from.as_source().cast(), to.cast()))?;
            }
        }
        stream.synchronize()
    }

    fn overlap(&mut self, stream: &Stream) -> Result<&Overlap> {
        let overlap = match self.overlap.take() {
            Some(overlap) => overlap,
            None => {
                Overlap { copier: stream.side_stream()?, worked: [Event::new(stream)?, Event::new(stream)?] }
            }
        };
        // The slots exist only from this place in the stream on.
        overlap.worked.iter().try_for_each(|worked| worked.record(stream))?;
        Ok(self.overlap.insert(overlap))
    }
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
        assert_eq!(cut(100, MB, usize::MAX), (64, 2));
        assert_eq!(cut(2, 50 * MB, usize::MAX), (1, 2));
        assert_eq!(cut(100, MB, 7 * MB), (3, 2));
        assert_eq!(cut(100, MB, 0), (1, 1));
        assert_eq!(cut(5, 0, usize::MAX), (5, 1));
    }
}
