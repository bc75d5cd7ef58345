//! Tells whether an array has changed.

#[cfg(feature = "cuda")]
use super::device::Backend;
use super::{Device, Element, View};
use crate::engine::Source;
use crate::error::Result;
#[cfg(feature = "cuda")]
use crate::gpu;
use crate::host_memory;

const NAME: &str = "the array of a snapshot";

/// A copy of an array, kept where the array is, that tells whether it has changed since.
///
/// Comparing costs far less than setting points, so a program that does not own its points can keep
/// a plan for as long as they match. On a GPU both calls wait for the device's stream. The default
/// snapshot matches nothing.
///
/// ```
/// use rustnufft::{Device, __bindings::Snapshot};
///
/// let (device, mut x) = (Device::cpu(), vec![0.1, 0.2]);
/// let mut snapshot = Snapshot::default();
/// snapshot.take(&device, &x)?;
/// assert!(snapshot.matches(&device, &x)?);
/// x[1] = 0.3;
/// assert!(!snapshot.matches(&device, &x)?);
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Snapshot(Kept);

#[derive(Debug, Default)]
enum Kept {
    #[default]
    Nothing,
    Host(Vec<u32>),
    #[cfg(feature = "cuda")]
    Gpu(gpu::Snapshot),
}

impl Snapshot {
    /// Copies `array`, in place of what was kept. After an error it matches nothing.
    pub fn take<'a, E: Element>(&mut self, device: &Device, array: impl Into<View<'a, E>>) -> Result<()> {
        let old = std::mem::take(&mut self.0);
        self.0 = match (device.admit(NAME, array.into())?, &device.backend) {
            (Source::Host(elements), _) => {
                let words: &[u32] = bytemuck::cast_slice(elements);
                let mut kept = match old {
                    Kept::Host(kept) if kept.len() == words.len() => kept,
                    _ => host_memory::zeroed(words.len())?,
                };
                kept.copy_from_slice(words);
                Kept::Host(kept)
            }
            #[cfg(feature = "cuda")]
            (Source::Device(span), Backend::Cuda(stream)) => {
                let old = if let Kept::Gpu(old) = old { old } else { gpu::Snapshot::default() };
                Kept::Gpu(old.retake(stream, span.address, span.len * size_of::<E>() / size_of::<u32>())?)
            }
            // The CPU admits only host arrays.
            _ => Kept::Nothing,
        };
        Ok(())
    }

    /// Whether `array` has the bits that were kept, and is on the host or the same GPU as they are.
    pub fn matches<'a, E: Element>(
        &mut self,
        device: &Device,
        array: impl Into<View<'a, E>>,
    ) -> Result<bool> {
        match (&mut self.0, device.admit(NAME, array.into())?, &device.backend) {
            (Kept::Host(kept), Source::Host(elements), _) => {
                Ok(kept == bytemuck::cast_slice::<E, u32>(elements))
            }
            #[cfg(feature = "cuda")]
            (Kept::Gpu(kept), Source::Device(span), Backend::Cuda(stream)) => {
                kept.matches(stream, span.address, span.len * size_of::<E>() / size_of::<u32>())
            }
            _ => Ok(false),
        }
    }
}
