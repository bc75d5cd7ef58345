//! Arrays as large as the user's. Too large a one is an error, where `vec!` and `collect` would abort.

use rustnufft::{Device, Element, Result};

use crate::shapes::count;

pub fn zeros<E: Element>(shape: &[usize]) -> Result<Vec<E>> {
    Device::cpu().zeros(count(shape))?.to_vec()
}

pub fn collected<E: Element>(elements: impl ExactSizeIterator<Item = E>) -> Result<Vec<E>> {
    let mut array = zeros(&[elements.len()])?;
    array.iter_mut().zip(elements).for_each(|(slot, element)| *slot = element);
    Ok(array)
}

/// Appends one of `parts` arrays of equal length. The first is not copied, so a single part costs nothing.
pub fn append<E>(whole: &mut Vec<E>, part: Vec<E>, parts: usize) -> anyhow::Result<()> {
    if whole.is_empty() {
        *whole = part;
    } else {
        whole.try_reserve_exact(part.len().saturating_mul(parts) - whole.len())?;
        whole.extend(part);
    }
    Ok(())
}

/// Fails unless this many bytes can be allocated. It goes before code that would abort without them.
pub fn check_room(bytes: usize) -> Result<()> {
    drop(Device::cpu().zeros::<f64>(bytes.div_ceil(size_of::<f64>()))?);
    // The library would otherwise keep the freed probe for its own reuse.
    rustnufft::release_memory()
}
