//! What the driver knows of an address that a user hands over.

use super::Stream;
use super::attributes::*;
use super::driver::{self, Handle};
use crate::error::Result;

const PINNED_MEMORY: u32 = 1;
const DEVICE_MEMORY: u32 = 2;

/// Where a range of bytes lies, seen from one GPU.
#[derive(Debug, PartialEq, Eq)]
pub enum Place {
    /// That GPU can use all of it.
    Here,
    /// It starts on that GPU, but its allocation ends before it does.
    CutShort,
    /// It is in the place with this name.
    Elsewhere(String),
}

#[derive(Default)]
struct Attributes {
    context: Handle,
    memory_type: u32,
    is_managed: u32,
    ordinal: i32,
    start: u64,
    bytes: usize,
}

impl Stream {
    /// Where a range lies. `bytes` must not be zero.
    pub fn locate(&self, address: u64, bytes: usize) -> Result<Place> {
        self.gpu.enter(|| {
            let first = attributes(address)?;
            if let Some(place) = self.foreign_place(&first) {
                return Ok(Place::Elsewhere(place));
            }
            let room = first.start.saturating_add(first.bytes as u64).saturating_sub(address) as usize;
            // Pools and mapped virtual memory have no context, and an array may span their pieces.
            let may_span = first.context.0.is_null() || first.bytes == 0;
            let last = address.saturating_add(bytes as u64 - 1);
            let fits =
                if may_span { self.foreign_place(&attributes(last)?).is_none() } else { bytes <= room };
            Ok(if fits { Place::Here } else { Place::CutShort })
        })
    }

    fn foreign_place(&self, memory: &Attributes) -> Option<String> {
        if memory.is_managed != 0 {
            None
        } else if memory.memory_type != DEVICE_MEMORY {
            Some("the host (or is not allocated)".into())
        } else if memory.ordinal as usize != self.gpu.ordinal {
            Some(format!("cuda:{}", memory.ordinal))
        } else if !memory.context.0.is_null() && memory.context != self.gpu.context {
            Some(format!("a context other than the primary one of cuda:{}", memory.ordinal))
        } else {
            None
        }
    }
}

/// Whether the GPU can copy these bytes of the host without the CPU's help. A context is current.
pub(super) fn is_pinned(bytes: &[u8]) -> Result<bool> {
    let address = bytes.as_ptr().addr() as u64;
    let len = bytes.len() as u64;
    let found = attributes(address)?;
    Ok(found.memory_type == PINNED_MEMORY
        && found.start <= address
        && address + len <= found.start + found.bytes as u64)
}

/// Whether these bytes are ordinary memory of the host, which the driver knows nothing of. A context is current.
pub(super) fn is_pageable(bytes: &[u8]) -> Result<bool> {
    Ok(attributes(bytes.as_ptr().addr() as u64)?.memory_type == 0)
}

/// What the driver knows of an address. All fields are zero for one that it does not know.
fn attributes(address: u64) -> Result<Attributes> {
    let mut found = Attributes::default();
    let queries = [
        (CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut found.context).cast()),
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut found.memory_type).cast()),
        (CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut found.is_managed).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut found.ordinal).cast()),
        (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut found.start).cast()),
        (CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut found.bytes).cast()),
    ];
    let (names, values) = (queries.map(|(name, _)| name), queries.map(|(_, value)| value));
    // SAFETY: each value has its attribute's type.
    unsafe { driver::cuPointerGetAttributes(names.len() as u32, names.as_ptr(), values.as_ptr(), address) }?;
    Ok(found)
}
