//! For rustnufft's own bindings, which pin its exact version. It is no part of the API.

use super::admit::Call;
pub use super::foreign::device_of_stream;
use super::scalar::sealed::Real as _;
use super::{Device, Element, View};
use crate::backend::Source;
use crate::error::Result;
pub use crate::host_memory::Block;
pub use crate::interrupt::interruptible;
use crate::ops::selection;

/// 128 bits that tell an array from any other, in one pass over it where it is. Arrays on the host and on a
/// GPU have different ones. It waits for the device.
pub fn digest<'a, E: Element>(device: &Device, array: impl Into<View<'a, E>>) -> Result<u128> {
    Call::on(&device.queue, |call| match call.admit("an array of coordinates", array.into())? {
        host @ Source::Host(_) if device.cuda_ordinal().is_some() => {
            Device::cpu().queue.digest(&[host.cast()])
        }
        source => device.queue.digest(&[source.cast()]),
    })
}

/// The same for a mask, of whose bytes it counts only whether they are zero.
pub fn digest_of_mask(device: &Device, mask: View<u8>) -> Result<u128> {
    Call::on(&device.queue, |call| {
        let mask = call.admit("the mask", mask)?;
        let queue = if mask.address().is_some() { device.queue.clone() } else { Device::cpu().queue };
        queue.digest(&[selection::words(&f32::executor(queue.clone()), mask)?.source()])
    })
}
