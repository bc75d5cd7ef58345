//! For rustnufft's own bindings, which pin its exact version. It is no part of the API.

use super::admit::Call;
pub use super::foreign::device_of_stream;
use super::scalar::sealed::Real as _;
use super::{Device, View};
use crate::backend::Source;
use crate::error::Result;
pub use crate::host_memory::Block;
pub use crate::interrupt::interruptible;
use crate::ops::selection;

/// 128 bits that tell these arrays and this mask from any others of their lengths, in one pass over each where it is.
/// Arrays on the host and on a GPU have different ones. It waits once for the device.
pub fn digest(device: &Device, arrays: &[View<f32>], mask: Option<View<u8>>) -> Result<u128> {
    Call::on(&device.queue, |call| {
        let host = if device.cuda_ordinal().is_some() { &Device::cpu() } else { device };
        let bits = mask.map(|mask| {
            let mask = call.admit("the mask", mask)?;
            selection::words(
                &f32::executor(if mask.address().is_some() { device } else { host }.queue.clone()),
                mask,
            )
        });
        let bits = bits.transpose()?;
        let words =
            arrays.iter().map(|&array| call.admit("an array of coordinates", array).map(Source::cast));
        let words = words.chain(bits.iter().map(|bits| Ok(bits.source())));
        let (on_gpu, on_host): (Vec<_>, Vec<_>) =
            words.collect::<Result<Vec<_>>>()?.into_iter().partition(|words| words.address().is_some());
        let digest = |device: &Device, words: &[Source<u32>]| {
            if words.is_empty() { Ok(0) } else { device.queue.digest(words) }
        };
        Ok(digest(device, &on_gpu)? ^ digest(host, &on_host)?)
    })
}

/// Makes `side` a device whose work follows what `device` has queued so far, but nothing that it queues later.
/// It is false while a graph is being captured, when nothing may be waited for.
pub fn fork(device: &Device, side: &mut Option<Device>) -> Result<bool> {
    #[cfg(gpu)]
    if device.queue.stream().map_or(Ok(false), |stream| stream.is_capturing())? {
        return Ok(false);
    }
    let kept = side.take().filter(|side| side.cuda_ordinal() == device.cuda_ordinal());
    let side = side.insert(kept.map_or_else(|| device.queue.beside().map(|queue| Device { queue }), Ok)?);
    side.queue.wait_for(&device.queue).map(|()| true)
}
