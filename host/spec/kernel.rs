//! A spreading kernel: its polynomials, and the *correction* (the deconvolution by its Fourier transform) that undoes
//! it.

use rustnufft_shared::kernel::Polynomials;

use super::catalog::Design;
use super::numerics::Chebyshev;

#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub(super) design: Design,
    pub width: usize,
    pub polynomials: Polynomials<f64>,
    /// The highest frequency served, in radians per cell.
    band: f64,
    /// The kernel's Fourier transform, as a series in `2 (frequency / band)² - 1`.
    spectrum: Chebyshev,
    /// The l2 norm of the weights under a point.
    norm: f64,
}

impl Kernel {
    pub(super) fn new(design: Design, polynomials: Polynomials<f64>, band: f64, spectrum: Chebyshev) -> Self {
        let norm = design.tabulated_error().edge_amplification * spectrum.at([1.0])[0];
        Self { design, width: design.width, polynomials, band, spectrum, norm }
    }

    /// The catalogue's kernel of this width for upsampling 2.
    #[cfg(test)]
    pub fn of_width(width: usize) -> std::sync::Arc<Self> {
        Design::new(2.0, width).kernel()
    }

    /// The factors by which white noise on the grid grows, relative to waves of these frequencies.
    pub(super) fn amplifications<const N: usize>(&self, frequencies: [f64; N]) -> [f64; N] {
        self.corrections(frequencies).map(|correction| self.norm * correction)
    }

    /// The weights of the cells under a point at offset `t`.
    pub fn weights(&self, t: f64) -> Vec<f64> {
        let mut weights = vec![0.0; self.width];
        for cell in 0..self.width.div_ceil(2) {
            [weights[cell], weights[self.width - 1 - cell]] =
                self.polynomials.mirror_pair(self.width, cell, t);
        }
        weights
    }

    /// The highest frequency served, and the Chebyshev series of the transform in `2 (frequency / that)² - 1`.
    pub fn spectrum(&self) -> (f64, &[f64]) {
        (self.band, &self.spectrum.0)
    }

    /// One over the kernel's Fourier transform, at a frequency inside the band in radians per cell.
    pub fn correction(&self, frequency: f64) -> f64 {
        self.corrections([frequency])[0]
    }

    /// [`correction`](Self::correction) at each of these frequencies.
    pub fn all_corrections(&self, frequencies: impl Iterator<Item = f64>) -> Vec<f64> {
        const AT_ONCE: usize = 8;
        let mut values: Vec<_> = frequencies.collect();
        let len = values.len();
        values.resize(len.next_multiple_of(AT_ONCE), 0.0);
        values.as_chunks_mut::<AT_ONCE>().0.iter_mut().for_each(|some| *some = self.corrections(*some));
        values.truncate(len);
        values
    }

    /// [`correction`](Self::correction) at `N` frequencies, for little more than the cost of one.
    #[inline(always)]
    pub fn corrections<const N: usize>(&self, mut frequencies: [f64; N]) -> [f64; N] {
        let scale = 2.0 / (self.band * self.band);
        // These are loops because an array's `map` is not inlined into a caller that is compiled for wider SIMD
        // vectors.
        for frequency in &mut frequencies {
            *frequency = scale * *frequency * *frequency - 1.0;
        }
        let mut values = self.spectrum.at(frequencies);
        for value in &mut values {
            *value = value.recip();
        }
        values
    }
}

/// The distance in cells from a point at offset `t` to the `cell`th cell under it.
pub fn distance(width: usize, cell: usize, t: f64) -> f64 {
    cell as f64 - 0.5 * (width as f64 - 1.0 - t)
}
