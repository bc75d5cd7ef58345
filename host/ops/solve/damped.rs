//! The damped normal equations, summed over any other processes that hold a part of them, and scaled to order one.

use num_complex::Complex;
use rustnufft_shared::formula::vector::{Pick, Weigh};
use rustnufft_shared::iteration::UNCHANGED;

use super::rows::{Rows, Vector, in_complex, subtract};
use super::{Data, Equations, Job, Outline, exponent_of, to_order_one};
use crate::backend::{Array, Executor, Numbers, Sink, UNUSED};
use crate::error::{Error, Result};
use crate::ops::Precise;

/// Other processes, each with some rows of `E`. All of them make the same calls, and get the same results.
pub struct Peers<'a, T> {
    /// Replaces each number by the greatest that any has.
    pub greatest: &'a mut dyn FnMut(&mut [f64]) -> Result<()>,
    /// Replaces the vector by the sum of all of theirs.
    pub sum: &'a mut dyn FnMut(Sink<Complex<T>>) -> Result<()>,
}

/// `Eᴴ W E + Λ`, divided by two to the `exponent`.
pub struct Damped<'a, 'p, T> {
    equations: &'a mut dyn Equations<T>,
    pub rows: Rows<'a, T>,
    peers: Option<Peers<'p, T>>,
    pub exponent: f64,
    pub noise: f64,
    /// The factors of the undamped operator and of the damping, once both are divided by two to the `exponent`.
    shares: [f64; 2],
    /// The factors of the damping, and room for their products.
    factors: Option<(Array<T>, Vector<T>)>,
}

impl<'a, 'p, T: Precise> Damped<'a, 'p, T> {
    pub fn new(
        exec: &'a Executor<T>,
        equations: &'a mut dyn Equations<T>,
        job: &mut Job<'p, T>,
        len: usize,
    ) -> Result<Self> {
        let Outline { unknowns, exponent: own, noise } = equations.outline();
        let mut factors = None;
        let mut of_factors = 0.0;
        if let Some(given) = job.factors {
            let mut scaled = exec.queue.array(given.len())?;
            of_factors = exec.queue.reading(given, |given| {
                let bounds = exec.bounds(given, 1, 0.0)?[0];
                if let Some(index) = bounds.first_invalid {
                    let requirement = "finite, and zero or more";
                    return Err(Error::InvalidWeight { name: "the array of damping", index, requirement });
                }
                exec.map(scaled.sink(), Pick::<T, T>::new(0, 1, to_order_one(bounds.peak())), given)?;
                Ok(bounds.peak().log2().floor().min(1000.0))
            })?;
            factors = Some((scaled, exec.queue.array(len)?));
        }
        let of_damping = job.damping.log2().floor() + of_factors;
        let mut agreed = [own.max(of_damping), noise];
        let mut peers = job.peers.take();
        peers.iter_mut().try_for_each(|peers| (peers.greatest)(&mut agreed))?;
        let exponent = if agreed[0].is_finite() { agreed[0] } else { 0.0 };
        let damping = job.damping * to_order_one(job.damping);
        let shares = [
            (own - exponent).exp2(),
            damping * (exponent_of(job.damping) + of_factors.max(-1000.0) - exponent).min(1000.0).exp2(),
        ];
        let rows = Rows { exec, count: len / unknowns };
        Ok(Self { equations, rows, peers, exponent, noise: agreed[1], shares, factors })
    }

    /// About how long it takes to [`apply`](Self::apply), or infinity if every call of that shows.
    pub fn seconds(&self) -> f64 {
        match self.peers {
            Some(_) => f64::INFINITY,
            None => self.rows.count as f64 * self.equations.seconds_per_problem(self.rows.exec),
        }
    }

    /// Overwrites the output with a Hermitian matrix, which is not negative, times the input.
    pub fn apply(&mut self, input: &Vector<T>, output: &mut Vector<T>) -> Result<()> {
        let shares = self.begin_product(input, output)?;
        self.rows.combine(output, input, |_| shares)
    }

    /// Leaves the last step of [`apply`](Self::apply) to the caller, and returns the factors that combine the output
    /// with the input.
    pub fn begin_product(&mut self, input: &Vector<T>, output: &mut Vector<T>) -> Result<[f64; 2]> {
        let exec = self.rows.exec;
        let [mut kept, added] = self.shares;
        self.equations.apply(exec, input.source(), output.sink())?;
        if let Some(peers) = &mut self.peers {
            self.rows.scale(output, input, |_| kept)?;
            (peers.sum)(output.sink())?;
            kept = 1.0;
        }
        let Some((factors, weighted)) = &mut self.factors else { return Ok([kept, added]) };
        exec.queue.copy(input.source(), weighted.sink())?;
        exec.fill(
            (weighted.sink().pairs(), factors.len()),
            Weigh::<T>::default(),
            (factors.source(), UNUSED),
        )?;
        self.rows.combine(output, weighted, |_| [kept, added]).map(|()| UNCHANGED)
    }

    /// For each of some guesses, the largest weighted value that it leaves unexplained in this row's vector.
    pub fn misfits(
        &mut self,
        values: Numbers<T>,
        guesses: [Option<&Vector<T>>; 3],
        row: usize,
    ) -> Result<[f64; 3]> {
        let exec = self.rows.exec;
        let count = self.rows.count;
        let mut spare = exec.queue.array(count * self.equations.outline().unknowns)?;
        let mut misfits = [0.0; 3];
        for (guess, misfit) in guesses.into_iter().zip(&mut misfits) {
            let sizes = self.equations.project(exec, values, guess.map(Array::source), spare.sink())?;
            *misfit = sizes[row / (count / sizes.len())].peak;
        }
        self.peers.iter_mut().try_for_each(|peers| (peers.greatest)(&mut misfits)).map(|()| misfits)
    }

    /// The right side of the equations for `x - prior`, divided by two to the exponent that it returns for each row.
    pub fn right_side(
        &mut self,
        data: Data<Numbers<T>, Numbers<T>>,
        prior: Option<&Vector<T>>,
        len: usize,
    ) -> Result<(Vector<T>, Vec<f64>)> {
        let exec = self.rows.exec;
        let count = self.rows.count;
        let exponent = self.equations.outline().exponent;
        let values = match data {
            Data::Values(values) => values,
            Data::RightSide(given) => {
                let mut right = in_complex(exec, given)?;
                if let Some(prior) = prior {
                    subtract(exec, right.sink(), (prior.source(), count, exponent), |input, output| {
                        self.equations.apply(exec, input, output)
                    })?;
                }
                return Ok((right, vec![0.0; count]));
            }
        };
        let mut right = exec.queue.array(len)?;
        let of_vectors = self.equations.project(exec, values, prior.map(Array::source), right.sink())?;
        let own: Vec<_> =
            (0..count).map(|row| of_vectors[row / (count / of_vectors.len())].exponent).collect();
        let Some(peers) = &mut self.peers else { return Ok((right, own)) };

        let peaks = self.rows.magnitudes(&right)?;
        let mut agreed: Vec<_> =
            peaks.iter().zip(&own).map(|(peak, own)| own + peak.log2().floor()).collect();
        agreed.iter_mut().filter(|exponent| exponent.is_nan()).for_each(|exponent| *exponent = 0.0);
        (peers.greatest)(&mut agreed)?;
        agreed.iter_mut().filter(|exponent| exponent.is_infinite()).for_each(|exponent| *exponent = 0.0);
        let factor = |row: usize| if peaks[row] == 0.0 { 0.0 } else { (own[row] - agreed[row]).exp2() };
        self.rows.scale(&mut right, &exec.queue.array(len)?, factor)?;
        (peers.sum)(right.sink()).map(|()| (right, agreed))
    }
}
