//! Everything that is particular to the GPU, named as `cuda_std` names it.

#[cfg(target_arch = "nvptx64")]
#[macro_use]
mod ptx;
#[cfg(target_arch = "nvptx64")]
pub use ptx::*;

#[cfg(not(target_arch = "nvptx64"))]
#[macro_use]
mod emulated;
#[cfg(not(target_arch = "nvptx64"))]
pub use emulated::*;

use core::marker::PhantomData;

/// Two `f16`, the first in the low bits.
pub type Halves = u32;

/// The address of an array in the block's shared memory.
pub struct Shared<T> {
    address: u32,
    element: PhantomData<T>,
}

impl<T> Shared<T> {
    #[inline(always)]
    const fn new(address: u32) -> Self {
        Self { address, element: PhantomData }
    }

    /// The address of element `index`.
    #[inline(always)]
    pub const fn at(self, index: u32) -> Self {
        Self::new(self.address.wrapping_add(index.wrapping_mul(size_of::<T>() as u32)))
    }

    #[inline(always)]
    pub const fn cast<U>(self) -> Shared<U> {
        Shared::new(self.address)
    }
}

impl<T> Clone for Shared<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}
