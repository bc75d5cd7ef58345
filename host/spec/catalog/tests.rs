//! The catalogue's errors are measured again, on other samples than the fit's.

use num_complex::Complex64;

use super::*;
use crate::spec::kernel::distance;

const SAMPLES: usize = 97;

fn designs() -> impl Iterator<Item = Design> {
    UPSAMPLINGS
        .into_iter()
        .flat_map(|factor| (MIN_WIDTH..=MAX_WIDTH).map(move |width| Design::new(factor, width)))
}

fn midpoints() -> impl Iterator<Item = f64> {
    (0..SAMPLES).map(|step| (step as f64 + 0.5) / SAMPLES as f64)
}

/// What these weights and the kernel's correction make of a wave that should come out as one.
fn response(kernel: &Kernel, weights: &[f64], frequency: f64, t: f64) -> Complex64 {
    let wave = |cell: usize| Complex64::cis(frequency * distance(kernel.width, cell, t));
    kernel.correction(frequency) * (0..kernel.width).map(|cell| weights[cell] * wave(cell)).sum::<Complex64>()
}

/// How far this test's own sums may be off.
fn rounding(design: Design) -> f64 {
    2e-15 * design.tabulated_error().edge_amplification
}

#[test]
fn no_frequency_or_offset_is_worse_than_listed() {
    for design in designs() {
        let kernel = design.kernel();
        let listed = design.tabulated_error();
        let band = kernel.spectrum().0;
        let mut worst = 0f64;
        let mut square = 0.0;
        for t in midpoints().map(|share| 2.0 * share - 1.0).chain([-1.0, 1.0]) {
            let weights = kernel.weights(t);
            assert!(weights.iter().all(|weight| weight.abs() < 1.0001), "{design:?}: {weights:?}");
            let error = |share: f64| (response(&kernel, &weights, share * band, t) - 1.0).norm();
            worst = midpoints().chain([0.0, 1.0]).map(error).fold(worst, f64::max);
            square += midpoints().map(|share| error(share).powi(2)).sum::<f64>();
        }
        let typical = (square / (SAMPLES * (SAMPLES + 2)) as f64).sqrt();
        assert!(worst < 1.005 * listed.worst + rounding(design), "{design:?}: {worst:e}, {listed:?}");
        assert!(
            (typical - listed.typical).abs() < 0.03 * typical + rounding(design),
            "{design:?}: {typical:e}"
        );
    }
}

#[test]
fn no_derivative_is_worse_than_listed() {
    for design in designs().filter(|design| design.width > MIN_WIDTH) {
        let kernel = design.kernel();
        let derivatives = design.derivatives();
        let width = design.width;
        for t in midpoints().map(|share| 2.0 * share - 1.0).step_by(4).chain([1.0]) {
            // The second half of a derivative is the first half mirrored and negated.
            let derivative = |cell: usize| {
                let (own, sign) = if 2 * cell < width { (cell, 1.0) } else { (width - 1 - cell, -1.0) };
                sign * (0..terms(width))
                    .rfold(0.0, |sum, power| sum * sign * t + derivatives.coefficients[power][own])
            };
            let weights: Vec<_> = (0..width).map(derivative).collect();
            for frequency in midpoints().step_by(3).chain([1.0]).map(|share| share * kernel.spectrum().0) {
                let error =
                    (response(&kernel, &weights, frequency, t) / Complex64::new(0.0, frequency) - 1.0).norm();
                let bound = 1.01 * design.derivative_error(t) + rounding(design) / frequency;
                assert!(error < bound, "{design:?} at {frequency}, {t}: {error:e}");
            }
        }
    }
}

#[test]
fn the_worst_mode_is_no_worse_than_the_plain_kernel_s_average() {
    // The least root mean square that an exponential of a semicircle reaches at upsampling 2.
    for (width, plain) in [(5, 3.9e-5), (7, 4.2e-7), (10, 4.8e-10), (13, 5.7e-13)] {
        assert!(Design::new(2.0, width).tabulated_error().worst < plain, "width {width}");
    }
}
