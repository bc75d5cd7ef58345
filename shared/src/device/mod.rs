//! The layout of what the host hands to the GPU's kernels.

pub mod direct;
pub mod fourier;
pub mod gridding;
pub mod sort;
pub mod split;
pub mod tile;

use core::marker::PhantomData;

/// The address of an array in the GPU's global memory.
#[derive(Debug)]
#[repr(transparent)]
pub struct Global<T> {
    pub address: u64,
    element: PhantomData<T>,
}

impl<T> Global<T> {
    pub const NULL: Self = Self::new(0);

    #[inline(always)]
    pub const fn new(address: u64) -> Self {
        Self { address, element: PhantomData }
    }

    #[inline(always)]
    pub const fn is_null(self) -> bool {
        self.address == 0
    }

    /// The address of element `index`.
    #[inline(always)]
    pub const fn at(self, index: usize) -> Self {
        Self::new(self.address.wrapping_add((index as u64).wrapping_mul(size_of::<T>() as u64)))
    }

    #[inline(always)]
    pub const fn cast<U>(self) -> Global<U> {
        Global::new(self.address)
    }
}

impl<T> Clone for Global<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Global<T> {}

/// An array of real or of complex numbers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Numbers<T> {
    /// Null for weights that are not there.
    pub data: Global<T>,
    /// The real numbers in each element: 1 or 2, or 0 if there is no data.
    pub parts: u32,
}

impl<T> Numbers<T> {
    pub const NONE: Self = Self { data: Global::NULL, parts: 0 };

    /// The elements from `index` on.
    #[inline(always)]
    pub const fn at(self, index: usize) -> Self {
        Self { data: self.data.at(index << (self.parts / 2)), parts: self.parts }
    }

    #[inline(always)]
    pub const fn is_real(self) -> bool {
        self.parts == 1
    }
}

/// The size of a block in kernels that have one thread for each element.
pub const BLOCK: usize = 256;
