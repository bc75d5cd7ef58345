//! The algebra of many independent vectors, each a row of the same arrays.

use num_complex::Complex;
use rustnufft_shared::formula::vector::{Combine, Pick, Promote};
use rustnufft_shared::iteration::UNCHANGED;

use super::{Size, exponent_of};
use crate::backend::{Array, Executor, Numbers, NumbersMut, Sink, Source};
use crate::error::{Error, Result};
use crate::ops::Precise;
use crate::ops::reduce::Bounds;

/// Values past this share of the largest number are scaled down by it, so that their sums stay finite.
const HEADROOM: f64 = 1.0 / (1u64 << 34) as f64;

pub type Vector<T> = Array<Complex<T>>;

#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub exec: &'a Executor<T>,
    pub count: usize,
}

impl<T: Precise> Rows<'_, T> {
    pub fn dots(&self, a: &Vector<T>, b: &Vector<T>) -> Result<Vec<f64>> {
        self.exec.real_dots([a.source(), b.source()], self.count)
    }

    /// `target = kept · target + added · other`, with `[kept, added]` for each row.
    pub fn combine(
        &self,
        target: &mut Vector<T>,
        other: &Vector<T>,
        factors: impl Fn(usize) -> [f64; 2],
    ) -> Result<()> {
        self.combine_parts(target.sink(), other.source(), factors)
    }

    /// Multiplies each row by its factor.
    pub fn scale(
        &self,
        target: &mut Vector<T>,
        spare: &Vector<T>,
        factor: impl Fn(usize) -> f64,
    ) -> Result<()> {
        self.combine(target, spare, |row| [factor(row), 0.0])
    }

    pub fn combine_parts(
        &self,
        target: Sink<Complex<T>>,
        other: Source<Complex<T>>,
        factors: impl Fn(usize) -> [f64; 2],
    ) -> Result<()> {
        let factors: Vec<_> = (0..self.count).map(factors).collect();
        let common = factors.iter().all(|&own| own == factors[0]).then(|| factors[0]);
        if common == Some(UNCHANGED) {
            return Ok(());
        }
        let table = self.exec.queue.table(if common.is_some() { &[] } else { &factors })?;
        let len = (target.len() / self.count).max(1);
        self.exec.fill((target.pairs(), len), Combine::<T>::new(common), (other.pairs(), table.source()))
    }

    /// Each row's largest magnitude, or NaN if one of its numbers is not finite.
    pub fn magnitudes(&self, vector: &Vector<T>) -> Result<Vec<f64>> {
        let bounds = self.exec.bounds(vector.source().cast::<T>(), self.count, f64::MIN)?;
        Ok(bounds.iter().map(|row| row.first_invalid.map_or(row.peak(), |_| f64::NAN)).collect())
    }

    /// Each row's largest magnitude. If one is not finite, the error names the array and gives the remedy.
    pub fn peaks(&self, vector: &Vector<T>, [name, remedy]: [&'static str; 2]) -> Result<Vec<f64>> {
        let peaks = self.magnitudes(vector)?;
        match peaks.iter().position(|peak| peak.is_nan()) {
            Some(row) => Err(Error::invalid(name, format_args!("in problem {row} of the batch"), remedy)),
            None => Ok(peaks),
        }
    }
}

/// Scales each of the `vectors` in `values` by a power of two that keeps its transform clear of underflow
/// and overflow, and returns their sizes. An error names a value by the `users_index`.
pub fn normalise_values<T: Precise>(
    exec: &Executor<T>,
    mut values: Sink<Complex<T>>,
    vectors: usize,
    users_index: &dyn Fn(usize) -> Result<usize>,
) -> Result<Vec<Size>> {
    let len = values.len() / vectors;
    let largest = if size_of::<T>() == 4 { f32::MAX.into() } else { f64::MAX };
    let bounds = exec.bounds(values.as_source().cast::<T>(), vectors, f64::MIN)?;
    let mut scales = Vec::with_capacity(vectors);
    for (vector, bounds) in bounds.iter().enumerate() {
        if let Some(part) = bounds.first_invalid {
            let index = users_index(vector * len + part / 2)?;
            return Err(Error::invalid(
                "values",
                format_args!("at index {index}"),
                "every value must be finite, or have a weight of zero",
            ));
        }
        // Stacked sets share the factor, so scaling down further could lose the weaker ones.
        scales.push(match bounds.peak() {
            peak if peak > HEADROOM * largest => HEADROOM,
            peak if peak > 0.0 && peak < HEADROOM => (-exponent_of(peak)).exp2(),
            _ => 1.0,
        });
    }
    if scales.iter().any(|&scale| scale != 1.0) {
        let unread = exec.queue.array(values.len())?;
        Rows { exec, count: vectors }
            .combine_parts(values.reborrow(), unread.source(), |row| [scales[row], 0.0])?;
    }
    let size =
        |(scale, bounds): (&f64, &Bounds)| Size { exponent: -scale.log2().round(), peak: bounds.peak() };
    Ok(scales.iter().zip(&bounds).map(size).collect())
}

/// A complex copy on the device. The numbers may be on the host.
pub fn in_complex<T: Precise>(exec: &Executor<T>, numbers: Numbers<T>) -> Result<Vector<T>> {
    match numbers {
        Numbers::Complex(source) => exec.queue.duplicate(source),
        Numbers::Real(source) => exec.queue.reading(source, |reals| {
            let mut promoted = exec.queue.array::<Complex<T>>(reals.len())?;
            exec.map(promoted.sink().pairs(), Promote::<T>::default(), reals).map(|()| promoted)
        }),
    }
}

/// Writes the vector, or its real part. The output may be on the host.
pub fn deliver<T: Precise>(
    exec: &Executor<T>,
    vector: Source<Complex<T>>,
    output: NumbersMut<T>,
) -> Result<()> {
    match output {
        NumbersMut::Complex(sink) => exec.queue.copy(vector, sink),
        NumbersMut::Real(sink) => {
            exec.queue.writing(sink, |sink| exec.map(sink, Pick::<T, T>::new(0, 2, 1.0), vector.cast::<T>()))
        }
    }
}

/// Calls `work` on a vector, or on its real part if it `is_real` and so has no other.
pub fn read_as<T: Precise>(
    exec: &Executor<T>,
    (vector, is_real): (Source<Complex<T>>, bool),
    work: impl FnOnce(Numbers<T>) -> Result<()>,
) -> Result<()> {
    if !is_real {
        return work(Numbers::Complex(vector));
    }
    let mut reals = exec.queue.array::<T>(vector.len())?;
    deliver(exec, vector, NumbersMut::Real(reals.sink()))?;
    work(Numbers::Real(reals.source()))
}

/// Has `work` fill a vector, or only its real part if it `is_real`.
pub fn write_as<T: Precise>(
    exec: &Executor<T>,
    (vector, is_real): (Sink<Complex<T>>, bool),
    work: impl FnOnce(NumbersMut<T>) -> Result<()>,
) -> Result<()> {
    if !is_real {
        return work(NumbersMut::Complex(vector));
    }
    let mut reals = exec.queue.array::<T>(vector.len())?;
    work(NumbersMut::Real(reals.sink()))?;
    exec.map(vector.pairs(), Promote::<T>::default(), reals.source())
}

/// Takes `2^exponent · E prior` from the values, where `predict` applies `E`.
pub fn subtract<T: Precise>(
    exec: &Executor<T>,
    values: Sink<Complex<T>>,
    (prior, vectors, exponent): (Source<Complex<T>>, usize, f64),
    predict: impl FnOnce(Source<Complex<T>>, Sink<Complex<T>>) -> Result<()>,
) -> Result<()> {
    let mut prior = exec.queue.duplicate(prior)?;
    let mut predicted = exec.queue.array(values.len())?;
    let sizes = normalise_values(exec, prior.sink(), vectors, &Ok)?;
    predict(prior.source(), predicted.sink())?;
    Rows { exec, count: vectors }.combine_parts(values, predicted.source(), |vector| {
        [1.0, -(exponent + sizes[vector].exponent).exp2()]
    })
}
