//! One call's use of the user's arrays: checks that its device can use them, and orders the streams
//! that share a buffer.

use super::view::Origin;
use super::{Element, View, ViewMut};
use crate::backend::{Array, Plain, Queue, Sink, Source, Span};
use crate::error::{Error, Result};

/// An array and what to call it in an error.
pub type Named<A> = (&'static str, A);

pub struct Call<'a> {
    queue: &'a Queue,
    /// The queues of the buffers that are in use.
    owners: Vec<Queue>,
    copies: Vec<Array<u8>>,
    /// The events that mark the end of the work for other libraries.
    #[cfg(feature = "cudarc")]
    events: Vec<crate::backend::gpu::cuda::ForeignEvent>,
}

impl Call<'_> {
    /// When `work` ends, the owners of the arrays that it admitted wait for what it queued.
    pub fn on<R>(queue: &Queue, work: impl FnOnce(&mut Call) -> Result<R>) -> Result<R> {
        queue.call(|| {
            let mut call = Call {
                queue,
                owners: Vec::new(),
                copies: Vec::new(),
                #[cfg(feature = "cudarc")]
                events: Vec::new(),
            };
            let outcome = work(&mut call);
            let released = call.owners.iter().try_for_each(|owner| owner.wait_for(queue));
            #[cfg(feature = "cudarc")]
            let released = released.and_then(|()| {
                queue
                    .stream()
                    .map_or(Ok(()), |stream| call.events.iter().try_for_each(|event| event.record(stream)))
            });
            outcome.and_then(|result| released.map(|()| result))
        })
    }

    /// Checks that the array is on the host or on this GPU, and orders the queue after its producer.
    pub fn admit<'v, E: Element>(&mut self, name: &'static str, view: View<'v, E>) -> Result<Source<'v, E>> {
        match (view.source, view.origin) {
            (Source::Host(_), _) => {}
            (Source::Gpu(_), Origin::Buffer(device)) => self.follow(name, &device.queue)?,
            #[cfg(feature = "ndarray")]
            (_, Origin::Strided) => {
                let remedy = "it must be row-major and contiguous; copy an input with `as_standard_layout`";
                return Err(Error::invalid("layout", format_args!("of {name}"), remedy));
            }
            #[cfg(feature = "cudarc")]
            (Source::Gpu(span), Origin::Cudarc(tracking)) => {
                self.check_foreign(name, span, size_of::<E>())?;
                let (owner, event) = tracking.handles()?;
                self.follow(name, &owner)?;
                self.events.extend(event);
            }
            (Source::Gpu(span), _) => self.check_foreign(name, span, size_of::<E>())?,
        }
        Ok(view.source)
    }

    /// Orders the queue after an array's owner, and the owner after this call.
    fn follow(&mut self, name: &'static str, owner: &Queue) -> Result<()> {
        ensure_same_place(name, owner, self.queue)?;
        self.queue.wait_for(owner)?;
        if owner.raw_stream() != self.queue.raw_stream() {
            self.owners.push(owner.clone());
        }
        Ok(())
    }

    /// Admits an input and an output, which must not overlap.
    pub fn admit_both<'v, I: Element, O: Element>(
        &mut self,
        (input_name, input): Named<View<'v, I>>,
        (output_name, output): Named<ViewMut<'v, O>>,
    ) -> Result<(Source<'v, I>, Sink<'v, O>)> {
        let source = self.admit(input_name, input)?;
        if let (Source::Gpu(from), Source::Gpu(to)) = (source, self.admit(output_name, output.as_view())?) {
            let end = |span: Span, size: usize| span.address + (span.len * size) as u64;
            if from.address.max(to.address) < end(from, size_of::<I>()).min(end(to, size_of::<O>())) {
                return Err(invalid_address(
                    to,
                    format!("{output_name} overlaps {input_name}; give it memory of its own"),
                ));
            }
        }
        Ok((source, output.sink))
    }

    /// An admitted array where the stages can read it, until the call ends.
    pub fn stage<'v, E: Plain>(&mut self, array: Source<'v, E>) -> Result<Source<'v, E>> {
        if self.queue.reaches(&array) {
            return Ok(array);
        }
        let copy = self.queue.duplicate(array.cast::<u8>())?;
        let address = copy.source().address().unwrap_or(0);
        self.copies.push(copy);
        Ok(Source::Gpu(Span { address, len: array.len() }))
    }

    /// Checks memory that is not a buffer of ours.
    #[cfg_attr(not(gpu), allow(unused_variables))]
    fn check_foreign(&self, name: &'static str, span: Span, element_bytes: usize) -> Result<()> {
        let elsewhere = |found| Err(Error::WrongDevice { name, found, expected: self.queue.to_string() });
        #[cfg(gpu)]
        if let Some(stream) = self.queue.stream() {
            use crate::backend::gpu::cuda::Place;
            let bytes = span.len.saturating_mul(element_bytes);
            let invalid = |remedy| Err(invalid_address(span, remedy));
            if bytes == 0 {
                return Ok(());
            }
            return match stream.locate(span.address, bytes)? {
                Place::Elsewhere(place) => elsewhere(place),
                Place::CutShort => {
                    invalid(format!("the {bytes} bytes of {name} run past its allocation; check its length"))
                }
                // The kernels move a complex number as one piece.
                Place::Here if !span.address.is_multiple_of(element_bytes as u64) => {
                    invalid(format!("{name} must be aligned to its elements' size, {element_bytes} bytes"))
                }
                Place::Here => Ok(()),
            };
        }
        elsewhere("a GPU".into())
    }
}

/// Checks that both are the CPU, or both the same GPU.
pub fn ensure_same_place(name: &'static str, found: &Queue, expected: &Queue) -> Result<()> {
    if found.ordinal() == expected.ordinal() {
        return Ok(());
    }
    Err(Error::WrongDevice { name, found: found.to_string(), expected: expected.to_string() })
}

fn invalid_address(span: Span, remedy: String) -> Error {
    Error::invalid("address", format_args!("{:#x}", span.address), remedy)
}

/// An array's name, its length, and the elements that it needs for each vector.
pub type Batched = (&'static str, usize, usize);

/// The size of the batch that two arrays hold. It follows from the first, unless its vectors are empty.
pub fn count_vectors(arrays: [Batched; 2]) -> Result<usize> {
    let leader = arrays.iter().find(|(_, _, each)| *each > 0);
    let vectors = leader.map_or(0, |(_, len, each)| len / each);
    for (name, found, each) in arrays {
        if Some(found) != vectors.checked_mul(each) {
            let needed = match leader {
                Some(&(leader, len, leader_each)) if leader != name => {
                    let mut needed = format!(
                        "{}, since {leader} has {len}, a batch of {vectors}",
                        vectors.saturating_mul(each)
                    );
                    if each > 0 && found.is_multiple_of(each) {
                        needed += &format!(
                            "; for a batch of {}, that needs {}",
                            found / each,
                            (found / each).saturating_mul(leader_each)
                        );
                    }
                    needed
                }
                _ => format!("{each} for each vector of the batch"),
            };
            return Err(Error::LengthMismatch { name, found, needed });
        }
    }
    Ok(vectors)
}
