//! Non-uniform Fourier sums, term by term in `f64`, sharing no code with rustnufft.
//!
//! Phases are exact for any finite coordinate and any frequency, so each term is right to a few
//! units of rounding. Arrays of the wrong length panic.
//!
//! This is an implementation detail of `rustnufft-cli`, which pins its exact version.
#![warn(missing_docs)]

mod angle;

use angle::Angle;
use num_complex::Complex64;

/// Types 1 and 2 between some points and one shape of modes, one vector at a time.
#[derive(Clone, Debug)]
pub struct DirectSum {
    shape: Vec<usize>,
    /// The coordinates, point by point, with type 1's sign folded in.
    angles: Vec<Angle>,
    fft_order: bool,
}

impl DirectSum {
    /// `sign` is that of type 1's exponent, 1 or -1. Modes are row-major and centred.
    pub fn new(axes: &[impl AsRef<[f64]>], shape: &[usize], sign: i64) -> Self {
        assert_eq!(axes.len(), shape.len());
        let point = |j| axes.iter().map(move |axis| Angle::from_radians(axis.as_ref()[j]) * sign);
        let angles = (0..axes[0].as_ref().len()).flat_map(point).collect();
        Self { shape: shape.to_vec(), angles, fft_order: false }
    }

    /// Puts frequency 0 first on each axis.
    #[must_use]
    pub fn fft_order(self, fft_order: bool) -> Self {
        Self { fft_order, ..self }
    }

    /// Type 1 at every mode.
    pub fn type1(&self, values: &[Complex64]) -> Vec<Complex64> {
        assert_eq!(values.len(), self.points().len());
        let mut modes = vec![Complex64::ZERO; self.shape.iter().product()];
        // Sums of √M sums of √M terms keep the rounding near one unit.
        let block = values.len().isqrt().max(16);
        let mut part = modes.clone();
        for (index, (point, value)) in self.points().zip(values).enumerate() {
            let (rows, columns) = self.waves(point);
            for (row, wave) in part.chunks_mut(columns.len()).zip(rows) {
                let factor = value * wave;
                row.iter_mut().zip(&columns).for_each(|(mode, wave)| *mode += factor * wave);
            }
            if (values.len() - 1 - index).is_multiple_of(block) {
                modes.iter_mut().zip(&mut part).for_each(|(mode, part)| *mode += std::mem::take(part));
            }
        }
        modes
    }

    /// The mode at this flat index.
    pub fn type1_at(&self, values: &[Complex64], mut index: usize) -> Complex64 {
        assert_eq!(values.len(), self.points().len());
        let mut frequencies = vec![0; self.shape.len()];
        for (frequency, &modes) in frequencies.iter_mut().zip(&self.shape).rev() {
            let centred = if self.fft_order { index % modes + modes / 2 } else { index } % modes;
            *frequency = centred as i64 - (modes / 2) as i64;
            index /= modes;
        }
        let phase = |point: &[Angle]| {
            point.iter().zip(&frequencies).fold(Angle::default(), |sum, (&x, &k)| sum + x * k)
        };
        compensated_sum(self.points().zip(values).map(|(point, value)| value * phase(point).wave()))
    }

    /// The value at every point.
    pub fn type2(&self, modes: &[Complex64]) -> Vec<Complex64> {
        (0..self.points().len()).map(|point| self.type2_at(modes, point)).collect()
    }

    /// The value at one point.
    pub fn type2_at(&self, modes: &[Complex64], point: usize) -> Complex64 {
        const BLOCK: usize = 256;
        assert_eq!(modes.len(), self.shape.iter().product());
        let (rows, columns) = self.waves(&self.angles[point * self.shape.len()..][..self.shape.len()]);
        let dot = |(modes, waves): (&[Complex64], &[Complex64])| -> Complex64 {
            modes.iter().zip(waves).map(|(mode, wave)| mode * wave.conj()).sum()
        };
        compensated_sum(modes.chunks(columns.len()).zip(rows).flat_map(|(row, wave)| {
            row.chunks(BLOCK).zip(columns.chunks(BLOCK)).map(move |block| dot(block) * wave.conj())
        }))
    }

    fn points(&self) -> std::slice::ChunksExact<'_, Angle> {
        self.angles.chunks_exact(self.shape.len())
    }

    /// `exp(±i k·x)` as an outer product: of the slower axes together, and of the last.
    fn waves(&self, point: &[Angle]) -> (Vec<Complex64>, Vec<Complex64>) {
        let mut axes = point.iter().zip(&self.shape).map(|(&x, &modes)| self.axis_waves(x, modes));
        let last = axes.next_back().expect("at least one axis");
        (axes.fold(vec![Complex64::ONE], |slower, axis| outer(&slower, &axis)), last)
    }

    /// Products of a coarse and a fine wave, so only 2√N sines are taken.
    fn axis_waves(&self, x: Angle, modes: usize) -> Vec<Complex64> {
        let step = modes.isqrt();
        let lowest = -((modes / 2) as i64);
        let coarse: Vec<_> = (0..modes).step_by(step).map(|k| (x * (lowest + k as i64)).wave()).collect();
        let fine: Vec<_> = (0..step).map(|k| (x * k as i64).wave()).collect();
        let mut waves = outer(&coarse, &fine);
        waves.truncate(modes);
        waves.rotate_left(if self.fft_order { modes / 2 } else { 0 });
        waves
    }
}

/// `Σⱼ values[j] exp(sign · i target·x[j])` for one target of any real frequencies.
pub fn type3_at(axes: &[impl AsRef<[f64]>], values: &[Complex64], target: &[f64], sign: i64) -> Complex64 {
    assert_eq!(axes.len(), target.len());
    compensated_sum(values.iter().enumerate().map(|(j, value)| {
        let terms = axes.iter().zip(target).map(|(axis, &s)| Angle::from_product(s, axis.as_ref()[j]));
        value * (terms.fold(Angle::default(), |sum, term| sum + term) * sign).wave()
    }))
}

/// The l2 norm.
pub fn norm(array: &[Complex64]) -> f64 {
    array.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

/// The l2 norm of the difference. It is NaN, and so fails every bound, if any element is.
pub fn distance(found: &[Complex64], exact: &[Complex64]) -> f64 {
    assert_eq!(found.len(), exact.len());
    found.iter().zip(exact).map(|(found, exact)| (found - exact).norm_sqr()).sum::<f64>().sqrt()
}

/// The distance over the exact array's norm, or 0 if the two are equal.
pub fn relative_error(found: &[Complex64], exact: &[Complex64]) -> f64 {
    let distance = distance(found, exact);
    if distance == 0.0 { 0.0 } else { distance / norm(exact) }
}

/// `count` indices below `len`, or all if there are no more. They are spread evenly, in steps of the
/// golden ratio, so they fall in step with no axis.
pub fn sample_indices(len: usize, count: usize) -> Vec<usize> {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    if len <= count {
        return (0..len).collect();
    }
    (1..=count as u64).map(|i| ((u128::from(i.wrapping_mul(GOLDEN)) * len as u128) >> 64) as usize).collect()
}

fn outer(slow: &[Complex64], fast: &[Complex64]) -> Vec<Complex64> {
    let mut product = Vec::with_capacity(slow.len() * fast.len());
    slow.iter().for_each(|a| product.extend(fast.iter().map(|b| a * b)));
    product
}

fn compensated_sum(terms: impl Iterator<Item = Complex64>) -> Complex64 {
    let add = |(sum, excess): (Complex64, Complex64), term| {
        let next = sum + (term - excess);
        (next, (next - sum) - (term - excess))
    };
    terms.fold(Default::default(), add).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_equals_the_definition() {
        let axes = [[0.3, -2.9], [1.7, 0.4]];
        let values = [Complex64::new(1.0, 2.0), Complex64::new(-0.5, 0.25)];
        let centred: (&[f64], &[f64]) = (&[-1.0, 0.0, 1.0], &[-2.0, -1.0, 0.0, 1.0]);
        let fft: (&[f64], &[f64]) = (&[0.0, 1.0, -1.0], &[0.0, 1.0, -2.0, -1.0]);
        for (sign, fft_order, (slow, fast)) in [(1, false, centred), (-1, true, fft)] {
            let sum = DirectSum::new(&axes, &[3, 4], sign).fft_order(fft_order);
            let k = |index: usize| [slow[index / 4], fast[index % 4]];
            let wave =
                |i, j: usize| Complex64::cis(sign as f64 * (k(i)[0] * axes[0][j] + k(i)[1] * axes[1][j]));
            let modes: Vec<_> = (0..12).map(|i| values[0] * wave(i, 0) + values[1] * wave(i, 1)).collect();
            let back = [0, 1].map(|j| (0..12).map(|i| modes[i] * wave(i, j).conj()).sum());
            let sampled: Vec<_> = (0..12).map(|i| sum.type1_at(&values, i)).collect();
            let as_type3: Vec<_> = (0..12).map(|i| type3_at(&axes, &values, &k(i), sign)).collect();
            for found in [sum.type1(&values), sampled, as_type3] {
                assert!(relative_error(&found, &modes) < 2e-15);
            }
            assert!(relative_error(&sum.type2(&modes), &back) < 2e-15);
        }
    }
}
