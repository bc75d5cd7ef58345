//! Copies to, from and within the GPU.

mod pipeline;

pub use self::pipeline::Pipeline;
use super::cuda::Stream;
use crate::backend::{Sink, Source};
use crate::error::Result;

/// With an array on the host, this waits for the copy.
pub fn copy(stream: &Stream, from: Source<u8>, to: Sink<u8>) -> Result<()> {
    assert_eq!(from.len(), to.len());
    // SAFETY: a span is of this GPU's memory, and a sink overlaps no source.
    unsafe {
        match (from, to) {
            (Source::Host(from), Sink::Host(to)) => {
                to.copy_from_slice(from);
                Ok(())
            }
            (Source::Host(from), Sink::Gpu(to)) => stream.upload(to.address, from),
            (Source::Gpu(from), Sink::Host(to)) => stream.download(to, from.address),
            (Source::Gpu(from), Sink::Gpu(to)) => stream.copy(to.address, from.address, from.len),
        }
    }
}
