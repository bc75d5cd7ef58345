//! Copies and fills. Only pinned host memory is read or written after the call has returned.

use std::sync::Arc;

use crate::handles::Handle;
use crate::memory::{self, Allocation};
use crate::status::{INVALID_VALUE, Outcome, misuse};
use crate::stream::{self, Stream};

const DEFAULT_STREAM: Handle = 0;

/// An address in an allocation, which it keeps alive.
pub struct Place(Arc<Allocation>, u64);

impl Place {
    pub fn on_device(stream: &Arc<Stream>, address: u64, bytes: usize) -> Outcome<Self> {
        let found = stream.scope().reach(address, bytes as u64);
        found.map(|found| Self(found, address)).or_else(|why| misuse(INVALID_VALUE, why))
    }

    fn pinned(address: u64, bytes: usize) -> Outcome<Option<Self>> {
        match memory::holding(address, 1) {
            Err(_) => Ok(None),
            Ok(found) if !found.is_pinned() => {
                misuse(INVALID_VALUE, format!("{address:#x} is not on the host"))
            }
            Ok(_) => match memory::holding(address, bytes as u64) {
                Ok(found) => Ok(Some(Self(found, address))),
                Err(why) => misuse(INVALID_VALUE, why),
            },
        }
    }

    pub fn host(&self) -> *mut u8 {
        self.0.host(self.1)
    }
}

fn enqueue_copy(stream: &Arc<Stream>, to: Place, from: Place, bytes: usize) {
    // SAFETY: both places were checked for this many bytes.
    stream.enqueue(move || unsafe { to.host().copy_from(from.host(), bytes) });
}

unsafe fn upload(to: u64, from: *const u8, bytes: usize, stream: Handle) -> Outcome {
    let stream = stream::get(stream)?;
    if bytes == 0 {
        return Ok(());
    }
    let to = Place::on_device(&stream, to, bytes)?;
    if let Some(from) = Place::pinned(from as u64, bytes)? {
        enqueue_copy(&stream, to, from, bytes);
    } else {
        // SAFETY: CUDA requires the host pointer to hold this many bytes.
        let staged = unsafe { std::slice::from_raw_parts(from, bytes) }.to_vec();
        // SAFETY: the place was checked for this many bytes.
        stream.enqueue(move || unsafe { to.host().copy_from(staged.as_ptr(), bytes) });
    }
    Ok(())
}

unsafe fn download(to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Outcome {
    let stream = stream::get(stream)?;
    if bytes == 0 {
        return Ok(());
    }
    let from = Place::on_device(&stream, from, bytes)?;
    if let Some(to) = Place::pinned(to as u64, bytes)? {
        enqueue_copy(&stream, to, from, bytes);
    } else {
        stream.wait()?;
        // SAFETY: CUDA requires the host pointer to have room for this many bytes, and the device's place was checked
        // for as many.
        unsafe { to.copy_from(from.host(), bytes) };
    }
    Ok(())
}

fn copy_within(to: u64, from: u64, bytes: usize, stream: Handle) -> Outcome {
    let stream = stream::get(stream)?;
    if bytes > 0 {
        let place = |address| Place::on_device(&stream, address, bytes);
        enqueue_copy(&stream, place(to)?, place(from)?, bytes);
    }
    Ok(())
}

fn fill<V: Copy + Send + Sync + 'static>(to: u64, value: V, count: usize, stream: Handle) -> Outcome {
    let stream = stream::get(stream)?;
    if !to.is_multiple_of(size_of::<V>() as u64) {
        return misuse(INVALID_VALUE, format!("{to:#x} is misaligned"));
    }
    if count > 0 {
        let to = Place::on_device(&stream, to, count.saturating_mul(size_of::<V>()))?;
        // SAFETY: the place was checked for this many aligned values.
        stream
            .enqueue(move || unsafe { std::slice::from_raw_parts_mut(to.host().cast(), count) }.fill(value));
    }
    Ok(())
}

driver_api! {
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle) {
        upload(to, from, bytes, stream)
    }

    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize) {
        upload(to, from, bytes, DEFAULT_STREAM)?;
        stream::get(DEFAULT_STREAM)?.wait()
    }

    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle) {
        download(to, from, bytes, stream)
    }

    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize) {
        download(to, from, bytes, DEFAULT_STREAM)?;
        stream::get(DEFAULT_STREAM)?.wait()
    }

    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) {
        copy_within(to, from, bytes, stream)
    }

    fn cuMemcpyDtoD_v2(to: u64, from: u64, bytes: usize) {
        copy_within(to, from, bytes, DEFAULT_STREAM)
    }

    fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: Handle) {
        fill(to, value, count, stream)
    }

    fn cuMemsetD8_v2(to: u64, value: u8, count: usize) {
        fill(to, value, count, DEFAULT_STREAM)
    }

    fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) {
        fill(to, value, count, stream)
    }
}
