//! The stage of wide-field imaging.

use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::formula::wide_field::Baselines;

use super::{Array, Sink, Source};
use crate::error::Result;
use crate::spec::wide_field::Plane;

/// Between the visibilities, in the layers' order, and the image, by way of one plane.
pub trait Planes<T>: Send + Sync {
    /// Adds one plane's share of the visibilities to the image. Unless it `adds`, it overwrites the image.
    fn project(
        &mut self,
        sorted: (&Geometry<T>, &Layers),
        plane: &Plane,
        values: Source<Complex<T>>,
        image: Sink<T>,
        adds: bool,
    ) -> Result<()>;

    /// Adds one plane's share of the image to the visibilities.
    fn predict(
        &mut self,
        sorted: (&Geometry<T>, &Layers),
        plane: &Plane,
        image: Source<T>,
        values: Sink<Complex<T>>,
    ) -> Result<()>;
}

/// What every method needs of the baselines and of the sky.
pub struct Geometry<T> {
    pub baselines: Baselines,
    /// The baselines and the channels' scales, laid out as `baselines` says.
    pub coordinates: Array<f64>,
    /// The factors that undo the kernels, for the entries of the sky's axes.
    pub gains: Array<T>,
}

/// The visibilities that are not flagged, sorted by slab and then by strip.
pub struct Layers {
    /// The user's index of each visibility.
    pub order: Array<u32>,
    pub bins: Bins,
}

/// Where each strip of each slab starts, and where the last one ends.
pub struct Bins {
    pub starts: Vec<u32>,
    pub strips: usize,
}

impl Bins {
    pub fn slab(&self, slab: usize) -> Range<usize> {
        self.starts[slab * self.strips] as usize..self.starts[(slab + 1) * self.strips] as usize
    }

    pub fn strip(&self, slab: usize, strip: usize) -> Range<usize> {
        let bin = slab * self.strips + strip;
        self.starts[bin] as usize..self.starts[bin + 1] as usize
    }

    /// The visibilities on a plane.
    pub fn count(&self, plane: &Plane) -> usize {
        plane.parts.iter().map(|part| self.slab(part.slab).len()).sum()
    }
}
