//! Runs each block of Rust in the manual.
//!
//! A comment on the line before a block declares the variables that the block takes for granted:
//! `<!-- given x: Vec<f32>, mut image: Vec<Complex32> = some(64 * 64) -->`. One with no value gets `some(POINTS)`.
#![allow(unused)]

use rustnufft::*;

const POINTS: usize = 1000;

/// Random elements. Their parts lie between 0.1 and 1, so they serve as coordinates, values and weights alike.
fn some<E: Random>(len: usize) -> Vec<E> {
    thread_local!(static DRAWS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
    let mut random = fastrand::Rng::with_seed(DRAWS.replace(DRAWS.get() + 1)).fork();
    (0..len).map(|_| E::draw(&mut || 0.1 + 0.9 * random.f64())).collect()
}

trait Random {
    fn draw(part: &mut dyn FnMut() -> f64) -> Self;
}

impl Random for f64 {
    fn draw(part: &mut dyn FnMut() -> f64) -> Self {
        part()
    }
}

impl Random for f32 {
    fn draw(part: &mut dyn FnMut() -> f64) -> Self {
        part() as f32
    }
}

impl<T: Random> Random for Complex<T> {
    fn draw(part: &mut dyn FnMut() -> f64) -> Self {
        Complex::new(T::draw(part), T::draw(part))
    }
}

impl<T: Random, const N: usize> Random for [T; N] {
    fn draw(part: &mut dyn FnMut() -> f64) -> Self {
        std::array::from_fn(|_| T::draw(part))
    }
}

macro_rules! given {
    (@value) => { some(POINTS) };
    (@value $value:expr) => { $value };
    ($($($word:ident)+: $type:ty $(= $value:expr)?),*) => {
        $(let $($word)+: $type = given!(@value $($value)?);)*
    };
}

include!(concat!(env!("OUT_DIR"), "/tests.rs"));
