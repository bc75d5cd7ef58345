//! Fits the spreading kernel's polynomials, and gives the correction that undoes it.
//!
//! The exponential of a semicircle fixes the correction. The weights at each offset then start
//! from that function's values and move to whatever reproduces the wanted modes best, in the least
//! squares sense, under that correction.

use std::array::from_fn;
use std::f64::consts::PI;

use rustnufft_shared::kernel::{MAX_TERMS, MAX_WIDTH, Polynomials, exponential_of_semicircle, terms};

use super::numerics::{Chebyshev, LeastSquares, gauss_legendre, interpolating_polynomial};

/// Keeps the weights near their start where the band is too narrow to determine them.
const DAMPING: f64 = 1e-13;

#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub width: usize,
    pub polynomials: Polynomials<f64>,
    /// The highest frequency served, in radians per cell.
    band: f64,
    /// The Fourier transform, in `2 (frequency / band)² - 1`.
    spectrum: Chebyshev,
}

impl Kernel {
    pub fn fit(width: usize, upsampling: f64, beta: f64, exponent: f64) -> Self {
        let band = PI / upsampling;
        let offsets = gauss_legendre(terms(width));
        let shape = |cell: usize, t: f64| {
            exponential_of_semicircle(2.0 * distance(width, cell, t) / width as f64, beta, exponent)
        };
        let weights: Vec<Vec<f64>> =
            offsets.iter().map(|&(t, _)| (0..width).map(|cell| shape(cell, t)).collect()).collect();
        let spectrum = Chebyshev::interpolate(width + 6, |y| {
            transform(&offsets, &weights, band * (0.5 + 0.5 * y).sqrt())
        });
        Self::refined(band, spectrum, weights)
    }

    /// The kernel, one cell narrower, whose differences interpolate the derivative under this one's correction.
    ///
    /// Differences give a constant no slope, and keep the error of each frequency in proportion to its own derivative.
    pub fn for_differences(&self) -> Self {
        let spectrum = Chebyshev::interpolate(self.width + 6, |y| {
            let half = 0.5 * self.band * (0.5 + 0.5 * y).sqrt();
            self.spectrum.at([y])[0] * half / half.sin()
        });
        let running_sums = |&(t, _): &(f64, f64)| {
            let slope = |cell: usize| {
                let coefficient =
                    |power| power as f64 * self.polynomials.coefficient(self.width, power, cell);
                2.0 * (1..terms(self.width)).rfold(0.0, |sum, power| sum * t + coefficient(power))
            };
            (1..self.width).map(|cells| (0..cells).map(slope).sum()).collect()
        };
        Self::refined(
            self.band,
            spectrum,
            gauss_legendre(terms(self.width - 1)).iter().map(running_sums).collect(),
        )
    }

    /// The polynomials of the differences between its neighbouring cells: the derivative by a point's place in cells.
    pub fn differences(&self) -> Polynomials<f64> {
        let own = |power, cell| {
            if cell < self.width { self.polynomials.coefficient(self.width, power, cell) } else { 0.0 }
        };
        let difference = |power, cell: usize| own(power, cell.wrapping_sub(1)) - own(power, cell);
        Polynomials { coefficients: from_fn(|power| from_fn(|cell| difference(power, cell))) }
    }

    /// From first guesses of the `weights[offset][cell]`, at the offsets of a Gauss rule.
    fn refined(band: f64, spectrum: Chebyshev, mut weights: Vec<Vec<f64>>) -> Self {
        let (width, polynomials) =
            (weights[0].len(), Polynomials { coefficients: [[0.0; MAX_WIDTH / 2]; MAX_TERMS] });
        let mut kernel = Self { width, polynomials, band, spectrum };
        let nodes: Vec<f64> = gauss_legendre(weights.len()).iter().map(|&(t, _)| t).collect();
        kernel.refine(&nodes, &mut weights);
        for cell in 0..width.div_ceil(2) {
            let values = weights.iter().map(|row| row[cell]).collect();
            for (power, coefficient) in interpolating_polynomial(&nodes, values).into_iter().enumerate() {
                let odd_part_of_middle = 2 * cell + 1 == width && power % 2 == 1;
                kernel.polynomials.coefficients[power][cell] =
                    if odd_part_of_middle { 0.0 } else { coefficient };
            }
        }
        kernel
    }

    fn refine(&self, offsets: &[f64], weights: &mut [Vec<f64>]) {
        let width = self.width;
        let rule = gauss_legendre(2 * width + 12);
        let band: Vec<_> =
            rule[rule.len() / 2..].iter().map(|&(x, weight)| (x * self.band, weight.sqrt())).collect();
        let column = |cell: usize| -> Vec<f64> {
            let waves = band.iter().flat_map(|&(frequency, weight)| {
                let (sin, cos) = (frequency * distance(width, cell, 0.0)).sin_cos();
                let scale = weight * self.correction(frequency);
                [scale * cos, scale * sin]
            });
            waves.chain((0..width).map(|row| if row == cell { DAMPING } else { 0.0 })).collect()
        };
        let columns: Vec<Vec<f64>> = (0..width).map(column).collect();
        let solver = LeastSquares::new(columns.iter().cloned());

        // The second half of the offsets mirrors the first.
        for index in 0..offsets.len().div_ceil(2) {
            let wanted = band.iter().flat_map(|&(frequency, weight)| {
                let (sin, cos) = (0.5 * frequency * offsets[index]).sin_cos();
                [weight * cos, -weight * sin]
            });
            let reached = |row: usize| {
                columns.iter().zip(&weights[index]).map(|(column, weight)| column[row] * weight).sum::<f64>()
            };
            let misfit = wanted.enumerate().map(|(row, wanted)| wanted - reached(row));
            let steps = solver.solve(misfit.chain((0..width).map(|_| 0.0)).collect());
            weights[index].iter_mut().zip(steps).for_each(|(weight, step)| *weight += step);
            let mirror = offsets.len() - 1 - index;
            let mirrored = weights[index].iter().rev();
            weights[mirror] = if mirror == index {
                mirrored.zip(&weights[index]).map(|(left, right)| 0.5 * (left + right)).collect()
            } else {
                mirrored.copied().collect()
            };
        }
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
        // Loops, because an array's `map` is not inlined into a caller that has wider vectors.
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

/// From a point at offset `t` to the `cell`th cell under it, in cells.
pub fn distance(width: usize, cell: usize, t: f64) -> f64 {
    cell as f64 - 0.5 * (width as f64 - 1.0 - t)
}

/// The Fourier transform of an even function, from its `values[offset][cell]` at a rule's offsets.
fn transform(rule: &[(f64, f64)], values: &[Vec<f64>], frequency: f64) -> f64 {
    let at_offset = |(&(t, weight), row): (&(f64, f64), &Vec<f64>)| {
        let width = row.len();
        let share = |cell: usize| if 2 * cell + 1 == width { 0.5 } else { 1.0 };
        let waves = (0..width.div_ceil(2))
            .map(|cell| share(cell) * row[cell] * (frequency * distance(width, cell, t)).cos());
        weight * waves.sum::<f64>()
    };
    rule.iter().zip(values).map(at_offset).sum()
}
