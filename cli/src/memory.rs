//! Arrays as large as the user's. Too large a one is an error, where `vec!` and `collect` would abort.

use rustnufft::{Device, Element, Result};

pub fn zeros<E: Element>(shape: &[usize]) -> Result<Vec<E>> {
    Device::cpu().zeros(shape.iter().fold(1usize, |len, &axis| len.saturating_mul(axis)))?.to_vec()
}

pub fn collected<E: Element>(elements: impl ExactSizeIterator<Item = E>) -> Result<Vec<E>> {
    let mut array = zeros(&[elements.len()])?;
    array.iter_mut().zip(elements).for_each(|(slot, element)| *slot = element);
    Ok(array)
}

/// Goes before code that would abort without room for this many bytes.
pub fn check_room(bytes: usize) -> Result<()> {
    drop(Device::cpu().zeros::<f64>(bytes.div_ceil(size_of::<f64>()))?);
    // The library would keep that room for itself.
    rustnufft::release_memory()
}
