//! Checks that a device can use an array, and orders the streams that share a buffer.

use super::device::Backend;
use super::{Device, Element, View, ViewMut};
use crate::engine::{DeviceSpan, Sink, Source};
use crate::error::{Error, Result};

impl Device {
    /// Checks that this device can read the array, and orders its queue after the array's producer.
    pub(crate) fn admit<'a, E: Element>(
        &self,
        name: &'static str,
        view: View<'a, E>,
    ) -> Result<Source<'a, E>> {
        match (view.source, view.owner) {
            (Source::Host(_), _) => {}
            (Source::Device(_), Some(owner)) => {
                self.ensure_same_place(name, owner)?;
                self.wait_for(owner)?;
            }
            (Source::Device(span), None) => self.check_foreign(name, span, size_of::<E>())?,
        }
        Ok(view.source)
    }

    /// Orders the queue of an admitted array's owner after the work that has been queued on the array.
    pub(crate) fn release(&self, owner: Option<&Device>) -> Result<()> {
        owner.map_or(Ok(()), |owner| owner.wait_for(self))
    }

    /// Admits an input and an output, queues `work` on them, and releases them.
    pub(crate) fn run<I: Element, O: Element>(
        &self,
        (input_name, input): (&'static str, View<I>),
        (output_name, output): (&'static str, ViewMut<O>),
        work: impl FnOnce(Source<I>, Sink<O>) -> Result<()>,
    ) -> Result<()> {
        let source = self.admit(input_name, input)?;
        if let (Source::Device(from), Source::Device(to)) =
            (source, self.admit(output_name, output.as_view())?)
        {
            let end = |span: DeviceSpan, size: usize| span.address + (span.len * size) as u64;
            if from.address.max(to.address) < end(from, size_of::<I>()).min(end(to, size_of::<O>())) {
                let remedy = format!("{output_name} overlaps {input_name}; give it memory of its own");
                return Err(invalid_address(to, remedy));
            }
        }
        work(source, output.sink).and(self.release(input.owner)).and(self.release(output.owner))
    }

    /// Checks that `other` differs from this device in its stream at most.
    pub(crate) fn ensure_can_move_to(&self, other: &Device) -> Result<()> {
        match (&self.backend, &other.backend) {
            (Backend::Cpu(own), Backend::Cpu(other)) if own.fixed_count() != other.fixed_count() => {
                Err(Error::invalid(
                    "thread count",
                    other.count(),
                    "a plan keeps the threads that it was built with; build another",
                ))
            }
            _ => self.ensure_same_place("the stream", other),
        }
    }

    /// Checks that both devices are the CPU, or both the same GPU.
    fn ensure_same_place(&self, name: &'static str, other: &Device) -> Result<()> {
        if self.cuda_ordinal() == other.cuda_ordinal() {
            return Ok(());
        }
        Err(Error::WrongDevice { name, found: other.to_string(), expected: self.to_string() })
    }

    fn wait_for(&self, other: &Device) -> Result<()> {
        match (&self.backend, &other.backend) {
            #[cfg(feature = "cuda")]
            (Backend::Cuda(stream), Backend::Cuda(other)) => stream.wait_for(other),
            _ => Ok(()),
        }
    }

    /// Checks memory that is not a buffer of ours.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    fn check_foreign(&self, name: &'static str, span: DeviceSpan, element_bytes: usize) -> Result<()> {
        let found = match &self.backend {
            Backend::Cpu(_) => "a GPU".into(),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => {
                use crate::cuda::Place;
                let bytes = span.len.saturating_mul(element_bytes);
                let invalid = |remedy| Err(invalid_address(span, remedy));
                if bytes == 0 {
                    return Ok(());
                }
                match stream.locate(span.address, bytes)? {
                    Place::Elsewhere(place) => place,
                    Place::CutShort => {
                        return invalid(format!(
                            "the {bytes} bytes of {name} run past its allocation; check its length"
                        ));
                    }
                    // The kernels move a complex number as one piece.
                    Place::Here if !span.address.is_multiple_of(element_bytes as u64) => {
                        return invalid(format!(
                            "{name} must be aligned to its elements' size, {element_bytes} bytes"
                        ));
                    }
                    Place::Here => return Ok(()),
                }
            }
        };
        Err(Error::WrongDevice { name, found, expected: self.to_string() })
    }
}

fn invalid_address(span: DeviceSpan, remedy: String) -> Error {
    Error::invalid("address", format_args!("{:#x}", span.address), remedy)
}
