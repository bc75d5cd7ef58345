//! Type 3 term by term.

use std::marker::PhantomData;
use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::type3::{End, JoinRuns, SumRun};

use super::Way;
use crate::backend::{Array, Executor, Sink, Source, UNUSED};
use crate::error::{Error, Result};
use crate::ops::{Precise, chunks, elements};
use crate::spec::type3::direct::{count_partial_sums, count_runs};
use crate::spec::{Request, Sign};

/// More partial sums in flight than this save no time.
const USEFUL_PARTIAL_SUMS: usize = 1 << 20;

pub struct TermByTerm {
    /// The sources' coordinates, and then the targets'.
    coordinates: Arc<Array<f64>>,
    pub ends: [End; 2],
    dimensions: usize,
    sign: f64,
    partial_sums: Array<[f64; 2]>,
    pub vectors_in_flight: usize,
}

impl TermByTerm {
    pub fn new<T>(
        exec: &Executor<T>,
        request: &Request,
        coordinates: Array<f64>,
        [sources, targets]: [usize; 2],
    ) -> Result<Self> {
        let dimensions = request.modes.len();
        let ends = [End { start: 0, points: sources }, End { start: dimensions * sources, points: targets }];
        let per_vector = count_partial_sums([sources, targets]);
        let fixed = size_of::<f64>() * coordinates.len();
        let each = size_of::<[f64; 2]>() * per_vector;
        let fitting = request.memory_limit.saturating_sub(fixed) / each;
        if fitting == 0 {
            return Err(Error::MemoryLimit { needed: fixed + each, limit: request.memory_limit });
        }
        let vectors_in_flight =
            (USEFUL_PARTIAL_SUMS / per_vector).clamp(1, request.most_in_flight().min(fitting));
        let partial_sums = exec.queue.array(vectors_in_flight * per_vector)?;
        let sign = if request.sign == Sign::Positive { 1.0 } else { -1.0 };
        Ok(Self {
            coordinates: Arc::new(coordinates),
            ends,
            dimensions,
            sign,
            partial_sums,
            vectors_in_flight,
        })
    }

    pub fn share<T>(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self {
            coordinates: self.coordinates.clone(),
            partial_sums: exec.queue.array(self.partial_sums.len())?,
            ..*self
        })
    }

    pub fn bytes(&self) -> usize {
        size_of::<f64>() * (self.coordinates.len() + 2 * self.partial_sums.len())
    }

    pub fn run<T: Precise>(
        &mut self,
        exec: &Executor<T>,
        way: Way,
        (input, mut output): (Source<Complex<T>>, Sink<Complex<T>>),
        vectors: usize,
    ) -> Result<()> {
        let [from, to] = way.order(self.ends);
        let runs = count_runs(from.points, to.points);
        let element = PhantomData::<T>;
        let sum = SumRun {
            from,
            to,
            dimensions: self.dimensions,
            runs,
            run_length: from.points.div_ceil(runs),
            sign: if way == Way::Forward { self.sign } else { -self.sign },
            element,
        };
        chunks(vectors, self.vectors_in_flight).try_for_each(|chunk| {
            let partial_sums = self.partial_sums.start_mut(chunk.len() * runs * to.points);
            let values = input.part(elements(&chunk, from.points)).pairs();
            exec.timed(
                |times| &mut times.gridding,
                || exec.fill((partial_sums, to.points), sum, (self.coordinates.source(), values)),
            )?;
            let join = JoinRuns { runs, points: to.points, element };
            let sums = output.part(elements(&chunk, to.points)).pairs();
            exec.fill((sums, to.points), join, (self.partial_sums.source(), UNUSED))
        })
    }
}
