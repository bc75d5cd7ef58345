//! Grey images, one pixel for each mode.

use anyhow::Result;
use png::{ColorType, Encoder};

use crate::memory::collected;

/// This share of the pixels may be brighter than white, so that a few cannot darken the rest.
const CLIPPED: f64 = 0.002;

pub struct Image {
    width: usize,
    pixels: Vec<u8>,
}

impl Image {
    pub fn of_magnitudes(width: usize, magnitudes: &[f64]) -> Result<Self> {
        let mut sorted = collected(magnitudes.iter().copied())?;
        sorted.retain(|x| x.is_finite());
        sorted.sort_unstable_by(|a, b| b.total_cmp(a));
        let at = |share: f64| sorted.get((share * sorted.len() as f64) as usize).copied().unwrap_or(0.0);
        // Where a few peaks are the whole picture, clipping them would show only rounding noise.
        let white = at(CLIPPED).max(0.01 * at(0.0));
        // This leaves room for the pixels and their encoding.
        drop(sorted);
        Ok(Self::with_white(width, magnitudes, white))
    }

    pub fn with_white(width: usize, values: &[f64], white: f64) -> Self {
        Self { width, pixels: values.iter().map(|value| (255.0 * value / white).round() as u8).collect() }
    }

    /// Images of one height, from left to right.
    pub fn side_by_side(images: &[Self]) -> Self {
        let height = images[0].pixels.len() / images[0].width;
        let row =
            |y: usize| images.iter().flat_map(move |image| &image.pixels[y * image.width..][..image.width]);
        Self {
            width: images.iter().map(|image| image.width).sum(),
            pixels: (0..height).flat_map(row).copied().collect(),
        }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let size = (self.width.try_into()?, (self.pixels.len() / self.width).try_into()?);
        encode_png(size, ColorType::Grayscale, &self.pixels)
    }
}

pub fn encode_png((width, height): (u32, u32), colours: ColorType, pixels: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, width, height);
    encoder.set_color(colours);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(bytes)
}
