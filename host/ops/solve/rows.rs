//! The algebra of many independent vectors, each a row of the same arrays.

use num_complex::Complex;
use rustnufft_shared::formula::vector::Combine;

use super::scale_to_one;
use crate::backend::{Array, Executor, Sink, Source};
use crate::error::{Error, Result};
use crate::ops::Precise;

/// Values past this share of the largest number are scaled down by it, so that their sums stay finite.
const HEADROOM: f64 = 1.0 / (1u64 << 34) as f64;

pub type Vector<T> = Array<Complex<T>>;

pub struct Rows<'a, T> {
    pub exec: &'a Executor<T>,
    factors: Array<[f64; 2]>,
}

impl<'a, T: Precise> Rows<'a, T> {
    pub fn new(exec: &'a Executor<T>, count: usize) -> Result<Self> {
        Ok(Self { exec, factors: exec.queue.array(count)? })
    }

    pub fn dots(&self, a: &Vector<T>, b: &Vector<T>) -> Result<Vec<f64>> {
        self.exec.real_dots([a.source(), b.source()], self.factors.len())
    }

    /// `target = kept · target + added · other`, with `[kept, added]` for each row.
    pub fn combine(
        &mut self,
        target: &mut Vector<T>,
        other: &Vector<T>,
        factors: impl Fn(usize) -> [f64; 2],
    ) -> Result<()> {
        self.combine_parts(target.sink(), other.source(), factors)
    }

    fn combine_parts(
        &mut self,
        target: Sink<Complex<T>>,
        other: Source<Complex<T>>,
        factors: impl Fn(usize) -> [f64; 2],
    ) -> Result<()> {
        let factors: Vec<_> = (0..self.factors.len()).map(factors).collect();
        self.exec.queue.copy(Source::Host(&factors), self.factors.sink())?;
        let len = target.len() / factors.len();
        self.exec.fill((target.pairs(), len), Combine::<T>::default(), (other.pairs(), self.factors.source()))
    }

    /// Each row's largest magnitude. If one is not finite, the error names the array and gives the remedy.
    pub fn peaks(&self, vector: &Vector<T>, [name, remedy]: [&'static str; 2]) -> Result<Vec<f64>> {
        let bounds = self.exec.bounds(vector.source().cast::<T>(), self.factors.len(), f64::MIN)?;
        match bounds.iter().position(|row| row.first_invalid.is_some()) {
            Some(row) => Err(Error::invalid(name, format_args!("in problem {row} of the batch"), remedy)),
            None => Ok(bounds.iter().map(|row| row.peak()).collect()),
        }
    }
}

/// Scales each of the `vectors` in `values` by a power of two that keeps its transform clear of underflow
/// and overflow, and returns those factors. An error names a value by the `users_index`.
pub fn normalise_values<T: Precise>(
    exec: &Executor<T>,
    mut values: Sink<Complex<T>>,
    vectors: usize,
    users_index: &dyn Fn(usize) -> Result<usize>,
) -> Result<Vec<f64>> {
    let (len, largest) =
        (values.len() / vectors, if size_of::<T>() == 4 { f32::MAX.into() } else { f64::MAX });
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
            peak if peak > 0.0 && peak < HEADROOM => scale_to_one(peak),
            _ => 1.0,
        });
    }
    if scales.iter().any(|&scale| scale != 1.0) {
        let unread = exec.queue.array(values.len())?;
        Rows::new(exec, vectors)?
            .combine_parts(values.reborrow(), unread.source(), |row| [scales[row], 0.0])?;
    }
    Ok(scales)
}
