//! Coil maps that differ between the stacked sets. The Fourier stage gives all sets the same maps, so these multiply
//! outside it, and the coils go through it as a batch.

use std::ops::Range;

use num_complex::Complex;

use super::{Maps, Side};
use crate::backend::{Array, Executor, Numbers, NumbersMut, Sink, Source};
use crate::error::Result;
use crate::ops::Precise;
use crate::ops::weights::{as_complex, through_complex};

pub struct Stacked<T> {
    maps: Maps<T>,
    /// One vector of modes for each coil.
    images: Array<Complex<T>>,
}

impl<T: Precise> Stacked<T> {
    /// The workspace for vectors of this many modes.
    pub fn new(exec: &Executor<T>, maps: &Maps<T>, modes: usize) -> Result<Self> {
        let images = exec.queue.array((maps.array.len() / maps.len).saturating_mul(modes))?;
        Ok(Self { maps: maps.clone(), images })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self { maps: self.maps.clone(), images: exec.queue.array(self.images.len())? })
    }

    pub fn coils(&self) -> Range<usize> {
        0..self.maps.array.len() / self.maps.len
    }

    /// The workspace's memory, without the maps.
    pub fn bytes(&self) -> usize {
        size_of::<Complex<T>>() * self.images.len()
    }

    /// One vector of modes, as each coil sees it.
    pub fn expand(&mut self, exec: &Executor<T>, modes: Numbers<T>) -> Result<Source<'_, Complex<T>>> {
        let coils = (&self.coils(), Side::Plain);
        as_complex(exec, modes, |modes| self.maps.expand(exec, coils, modes, self.images.sink()))?;
        Ok(self.images.source())
    }

    /// The adjoint of [`expand`](Self::expand), applied to the images that `fill` writes.
    pub fn collapse(
        &mut self,
        exec: &Executor<T>,
        modes: NumbersMut<T>,
        fill: impl FnOnce(Sink<Complex<T>>) -> Result<()>,
    ) -> Result<()> {
        fill(self.images.sink())?;
        let coils = (&self.coils(), Side::Conjugate);
        through_complex(exec, modes, |modes| self.maps.collapse(exec, coils, self.images.source(), modes))
    }
}
