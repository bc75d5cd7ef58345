//! Pictures of results. The font is built in, so nothing is asked of the system.

mod chart;
mod image;

use anyhow::Result;
pub use chart::{Chart, Format, Mark, Series};
pub use image::Image;
use rustnufft::{Complex, ModeOrder};

use crate::memory::{append, collected, zeros};
use crate::precision::{Float, widen};

/// The root sum of squares over the batch, which is how coil images are combined.
pub fn magnitudes<T: Float>(batch: &[Complex<T>], len: usize) -> Result<Vec<f64>> {
    let mut magnitudes = zeros(&[len])?;
    for vector in batch.chunks(len.max(1)) {
        magnitudes.iter_mut().zip(vector).for_each(|(sum, z)| *sum = widen(z).norm().hypot(*sum));
    }
    Ok(magnitudes)
}

/// A PNG with frequency zero in the middle: a curve in 1D, an image in 2D, the middle slice in 3D.
pub fn modes<T: Float>(batch: &[Complex<T>], shape: &[usize], order: ModeOrder) -> Result<Vec<u8>> {
    let magnitudes = magnitudes(batch, shape.iter().product())?;
    let stored = |centred: usize, n: usize| {
        if order == ModeOrder::Fft { (centred + n.div_ceil(2)) % n } else { centred }
    };
    let (slice, height, width) = match *shape {
        [depth, height, width] => (stored(depth / 2, depth), height, width),
        [height, width] => (0, height, width),
        _ => {
            let n = magnitudes.len();
            return chart::curve("k", (0..n).map(|i| (i as f64 - (n / 2) as f64, magnitudes[stored(i, n)])));
        }
    };
    let pixel = |i: usize| {
        magnitudes[(slice * height + stored(i / width, height)) * width + stored(i % width, width)]
    };
    Image::of_magnitudes(width, &collected((0..height * width).map(pixel))?)?.png()
}

/// A PNG: a curve in 1D, or else the points over their last two axes, coloured by magnitude.
/// The axes have the points of each frame in turn.
pub fn points<T: Float>(batch: &[Complex<T>], axes: &[Vec<f64>], frames: usize) -> Result<Vec<u8>> {
    let mut sizes = Vec::new();
    let len = batch.len() / frames;
    for frame in 0..frames {
        append(&mut sizes, magnitudes(&batch[frame * len..][..len], axes[0].len() / frames)?, frames)?;
    }
    if let [.., down, across] = axes {
        return chart::scatter(axes.len() - 1, across, down, &sizes);
    }
    chart::curve("x", axes[0].iter().copied().zip(sizes.iter().copied()))
}
