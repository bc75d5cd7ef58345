//! The maps whose products add up to `exp(-(2πi · field + rate) · time)`. They are made on the host.

use std::f64::consts::TAU;

use num_complex::{Complex, Complex64};
use rustnufft_shared::phase::exact_product;

use crate::backend::cpu::Threads;
use crate::error::Result;
use crate::host_memory;
use crate::ops::Precise;
use crate::spec::off_resonance::{Basis, Series};

/// The most that any one factor may err, as a share of the tolerance. On average they err a few times less, which
/// leaves the tolerance to the transforms.
const LARGEST_ERROR: f64 = 0.5;
const ELEMENTS_PER_TASK: usize = 1 << 10;
const SECONDS_PER_PRODUCT: f64 = 1e-9;

/// Finite numbers, all within `reach` of `centre`.
pub struct Variable<'a> {
    pub values: &'a [f64],
    pub centre: f64,
    pub reach: f64,
}

impl<'a> Variable<'a> {
    pub fn new(values: &'a [f64]) -> Self {
        let extreme = |pick: fn(f64, f64) -> f64| 0.5 * values.iter().copied().reduce(pick).unwrap_or(0.0);
        let (least, greatest) = (extreme(f64::min), extreme(f64::max));
        Self { values, centre: least + greatest, reach: greatest - least }
    }

    /// A value's distance from the centre, as a share of the reach: from -1 to 1.
    fn scaled(&self, index: usize) -> f64 {
        if self.reach > 0.0 {
            ((self.values[index] - self.centre) / self.reach).clamp(-1.0, 1.0)
        } else {
            0.0
        }
    }
}

/// `exp(-2πi · hertz · seconds - decay)`.
fn factor(hertz: f64, seconds: f64, decay: f64) -> Complex64 {
    let [turns, low] = exact_product(hertz, seconds);
    Complex64::from_polar((-decay).exp(), -TAU * (turns.fract() + low.fract()))
}

/// `[term][element]`, from a function that gives all the terms of an element in so many seconds.
fn maps<T: Precise, I: Iterator<Item = Complex64>>(
    ([terms, len], seconds): ([usize; 2], f64),
    narrow: fn(f64) -> T,
    of_element: impl Fn(usize) -> I + Sync,
) -> Result<Vec<Complex<T>>> {
    let mut maps = host_memory::zeroed(terms.saturating_mul(len))?;
    let mut pieces: Vec<Vec<_>> = (0..len.div_ceil(ELEMENTS_PER_TASK)).map(|_| Vec::new()).collect();
    for map in maps.chunks_mut(len.max(1)) {
        pieces.iter_mut().zip(map.chunks_mut(ELEMENTS_PER_TASK)).for_each(|(parts, part)| parts.push(part));
    }
    Threads::all().for_each_piece(
        &mut pieces,
        (1, seconds * ELEMENTS_PER_TASK as f64),
        &|piece, parts| {
            for at in 0..parts[0][0].len() {
                for (part, exact) in parts[0].iter_mut().zip(of_element(piece * ELEMENTS_PER_TASK + at)) {
                    part[at] = Complex::new(narrow(exact.re), narrow(exact.im));
                }
            }
        },
    )?;
    Ok(maps)
}

/// The number of terms, their maps on the modes, and those on the points. The rates of decay are for each second.
pub fn segments<T: Precise>(
    [field, rates, times]: [&Variable; 3],
    tolerance: f64,
    narrow: fn(f64) -> T,
) -> Result<(usize, [Vec<Complex<T>>; 2])> {
    // f t = f t₀ + f₀ (t - t₀) + (f - f₀) (t - t₀), and only the last needs several terms. The decay splits alike,
    // but about the least rate and the first time, so that what is left of it starts from one.
    let least_rate = rates.centre - rates.reach;
    let first_time = times.centre - times.reach;
    let [phase, decay] = [TAU * (field.reach * times.reach), 2.0 * (rates.reach * times.reach)];
    let basis = &Basis::new(phase, decay, LARGEST_ERROR * tolerance);
    let terms = basis.series.len();
    let coefficients = basis.series.iter().map(Series::len).sum::<usize>();

    let seconds = SECONDS_PER_PRODUCT * basis.work() as f64;
    let mode_maps = maps(([terms, field.values.len()], seconds), narrow, |mode| {
        let own = factor(field.values[mode], times.centre, rates.values[mode] * first_time);
        let rate = if rates.reach > 0.0 { 0.5 + 0.5 * rates.scaled(mode) } else { 0.0 };
        basis.shares([field.scaled(mode), rate]).map(move |share| own * share)
    })?;
    let seconds = 3.0 * SECONDS_PER_PRODUCT * coefficients as f64;
    let point_maps = maps(([terms, times.values.len()], seconds), narrow, |point| {
        let time = times.values[point];
        let scaled = times.scaled(point);
        let own = factor(field.centre, time - times.centre, least_rate * (time - first_time));
        basis.series.iter().map(move |series| own * series.at(scaled))
    })?;
    Ok((terms, [mode_maps, point_maps]))
}
