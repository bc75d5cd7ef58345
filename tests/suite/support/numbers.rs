//! Arrays in either precision.

use std::f64::consts::TAU;

use rustnufft::{Complex, Complex64, Real};

use super::random_stream;

pub trait Float: Real + Into<f64> {
    const NAME: &str;
    /// The smallest tolerance that is promised.
    const TIGHTEST: f64;
    const MAX: f64;

    fn narrow(value: f64) -> Self;

    /// The numbers of this precision just below, nearest to, and just above `value`.
    fn around(value: f64) -> [f64; 3];

    fn round_trip(value: f64) -> f64 {
        Self::narrow(value).into()
    }

    /// Every power of ten that is promised, loosest first.
    fn tolerances() -> Vec<f64> {
        let powers = (1..).map(|digits| format!("1e-{digits}").parse().unwrap());
        powers.take_while(|&tolerance| tolerance >= Self::TIGHTEST).collect()
    }
}

macro_rules! impl_float {
    ($float:ident, $tightest:literal) => {
        impl Float for $float {
            const NAME: &str = stringify!($float);
            const TIGHTEST: f64 = $tightest;
            const MAX: f64 = $float::MAX as f64;

            fn narrow(value: f64) -> Self {
                value as Self
            }

            fn around(value: f64) -> [f64; 3] {
                let nearest = Self::narrow(value);
                [nearest.next_down(), nearest, nearest.next_up()].map(Into::into)
            }
        }
    };
}

impl_float!(f32, 1e-6);
impl_float!(f64, 1e-13);

/// Complex normal numbers of mean square 1.
pub fn noise<T: Float>(len: usize, seed: u64) -> Vec<Complex<T>> {
    // Streams of equal or nearby seeds correlate, and phases that follow the points make a tone.
    let mut random = random_stream(seed).fork();
    let draw = |_| Complex64::from_polar((-(1.0 - random.f64()).ln()).sqrt(), TAU * random.f64());
    narrow(&(0..len).map(draw).collect::<Vec<_>>())
}

/// Zeros, but for a one at `place`.
pub fn unit(len: usize, place: usize) -> Vec<Complex64> {
    (0..len).map(|index| Complex64::from(f64::from(index == place))).collect()
}

/// An output in which any element that is left alone, or added to, shows.
pub fn poison<T: Float>(len: usize) -> Vec<Complex<T>> {
    vec![Complex::new(T::narrow(f64::NAN), T::narrow(f64::NAN)); len]
}

pub fn widen<T: Float>(array: &[Complex<T>]) -> Vec<Complex64> {
    array.iter().map(|z| Complex::new(z.re.into(), z.im.into())).collect()
}

pub fn narrow<T: Float>(array: &[Complex64]) -> Vec<Complex<T>> {
    array.iter().map(|z| Complex::new(T::narrow(z.re), T::narrow(z.im))).collect()
}

#[track_caller]
pub fn assert_close<T: Float>(found: &[Complex<T>], exact: &[Complex64], tolerance: f64, what: &str) {
    let error = rustnufft_oracle::relative_error(&widen(found), exact);
    assert!(error <= tolerance, "{what}, {}: error {error:.2e} is over {tolerance:.1e}", T::NAME);
}

#[track_caller]
pub fn assert_same_bits<T: Float>(found: &[Complex<T>], first: &[Complex<T>], what: &str) {
    let bits = |z: &Complex<T>| [z.re, z.im].map(|part| part.into().to_bits());
    assert_eq!(found.len(), first.len(), "{what}");
    let differs = |(a, b): &(&Complex<T>, &Complex<T>)| bits(a) != bits(b) || a != b;
    assert_eq!(found.iter().zip(first).enumerate().find(|(_, pair)| differs(pair)), None, "{what}");
}
