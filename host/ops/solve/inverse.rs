//! The normal equations of type 2 with its weights, maps and terms.

use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::vector::Pick;

use super::{Equations, Outline, Size, exponent_of, normalise_values, read_as, subtract, write_as};
use crate::backend::{Executor, Expected, Numbers, OwnedNumbers, Sink, Source};
use crate::error::Result;
use crate::ops::low_rank::{Encoding, Layout};
use crate::ops::model::Model;
use crate::ops::normal::Normal;
use crate::ops::round_trip::RoundTrip;
use crate::ops::{Precise, chunks, elements};
use crate::spec::{Request, Spec};

/// The Toeplitz form has to be built first, so it must save at least this share of one coil's iteration.
const WORTHWHILE_SAVING: f64 = 0.4;
/// It also takes memory, so however many coils share it, each must save this much.
const LEAST_SAVING: f64 = 0.1;
/// For the sake of the Toeplitz form a tolerance may be tightened as far as this, which both precisions reach.
const TIGHTEST_UNASKED: f64 = 1e-6;

pub struct Inverse<T> {
    is_real: bool,
    /// The maps with the terms, and the weights, have been divided by two to these powers.
    exponents: [f64; 2],
    pub transforms: RoundTrip<T>,
    pub toeplitz: Option<Normal<T>>,
}

impl<T: Precise> Inverse<T> {
    /// The Toeplitz form is only within the tolerance of positive, so it must not be driven that far.
    pub const RESIDUAL_PER_TOLERANCE: f64 = 10.0;

    /// `residual` is the least that it will be asked for.
    pub fn new(exec: &Executor<T>, mut model: Model<T>, residual: f64, is_real: bool) -> Result<Self> {
        exec.backend.expect(Expected::Solves)?;
        let exponents = normalise(exec, &mut model)?;
        let layout = Layout::new(exec, &model)?;
        let asked = model.request.tolerance;
        let needed = residual / Self::RESIDUAL_PER_TOLERANCE * (1.0 + 1e-9);
        model.request.tolerance = asked.min(needed);
        let is_allowed = needed >= asked.min(TIGHTEST_UNASKED) && !model.request.half_spectrum;
        let (transform, toeplitz) = match is_allowed.then(|| toeplitz_if_faster(exec, &model, &layout.spec)) {
            Some(Ok(Some((transform, toeplitz)))) => (transform, Some(toeplitz)),
            Some(Err(error)) if !Normal::<T>::is_out_of_reach(&error) => return Err(error),
            _ => (Encoding::new(exec, &model, layout)?, None),
        };
        let transforms = RoundTrip::new(exec, model, transform, toeplitz.is_none())?;
        Ok(Self { is_real, exponents, transforms, toeplitz })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self {
            transforms: self.transforms.share(exec)?,
            toeplitz: self.toeplitz.as_ref().map(|toeplitz| toeplitz.share(exec)).transpose()?,
            ..*self
        })
    }
}

impl<T: Precise> Equations<T> for Inverse<T> {
    fn outline(&self) -> Outline {
        let transform = &self.transforms.transform;
        let [of_maps, of_weights] = self.exponents;
        Outline {
            unknowns: transform.lengths()[0] / transform.spec().request.sets,
            exponent: 2.0 * of_maps + of_weights,
            noise: transform.spec().rounding_error(),
        }
    }

    /// The time of the two transforms, which the Toeplitz form only improves on.
    fn seconds_per_problem(&self, exec: &Executor<T>) -> f64 {
        let transform = &self.transforms.transform;
        let Spec { request, grid, kernel, .. } = transform.spec();
        let vectors = transform.lengths()[1] / request.points.max(1) * transform.terms().unwrap_or(1);
        2.0 * exec.queue.cost_model().seconds(request, grid, kernel.width) * vectors as f64
            / request.sets as f64
    }

    fn apply(
        &mut self,
        exec: &Executor<T>,
        input: Source<Complex<T>>,
        output: Sink<Complex<T>>,
    ) -> Result<()> {
        read_as(exec, (input, self.is_real), |input| {
            write_as(exec, (output, self.is_real), |output| match &mut self.toeplitz {
                Some(toeplitz) => toeplitz.apply(exec, input, output),
                None => self.transforms.apply(exec, input, output),
            })
        })
    }

    fn project(
        &mut self,
        exec: &Executor<T>,
        given: Numbers<T>,
        prior: Option<Source<Complex<T>>>,
        mut output: Sink<Complex<T>>,
    ) -> Result<Vec<Size>> {
        let Numbers::Complex(given) = given else { unreachable!("its values are complex") };
        let Self { transforms, is_real, exponents: [of_maps, of_weights], .. } = self;
        let mut sizes = Vec::new();
        let [modes, values] = transforms.transform.lengths();
        let [_, of_caller] = transforms.lengths();
        for chunk in chunks(output.len() / modes, transforms.transform.groups_in_flight()) {
            let len = chunk.len() * values;
            let of_modes = elements(&chunk, modes);
            transforms.load(exec, given.part(elements(&chunk, of_caller)))?;
            if let Some(prior) = prior {
                let prior = (prior.part(of_modes.clone()), chunk.len(), *of_maps);
                subtract(exec, transforms.values.start_mut(len), prior, |prior, predicted| {
                    read_as(exec, (prior, *is_real), |prior| {
                        transforms.transform.type2(exec, chunk.start, prior, predicted.into())
                    })
                })?;
            }
            transforms.weigh(exec, len)?;
            // The values leave their place, so that the closure can borrow the rest.
            let mut own = std::mem::replace(&mut transforms.values, exec.queue.array(0)?);
            let callers_index =
                |index: usize| Ok(chunk.start * of_caller + transforms.callers_index(exec, index)?);
            let of_values = normalise_values(exec, own.start_mut(len), chunk.len(), &callers_index);
            transforms.values = own;
            let of_values = of_values?;
            sizes.extend(
                of_values
                    .iter()
                    .map(|&size| Size { exponent: size.exponent + *of_maps + *of_weights, ..size }),
            );
            write_as(exec, (output.part(of_modes), *is_real), |output| {
                transforms.transform.type1(exec, chunk.start, transforms.values.start(len).into(), output)
            })?;
        }
        Ok(sizes)
    }
}

/// Scales the model's arrays to order one, and returns the exponents that undo it: that of `E`, and
/// that of `W`. One is minus infinity if the operator is zero.
fn normalise<T: Precise>(exec: &Executor<T>, model: &mut Model<T>) -> Result<[f64; 2]> {
    let peak = |reals: Source<T>| exec.bounds(reals, 1, f64::MIN).map(|bounds| bounds[0].peak());
    let exponent = |peak: f64| if peak > 0.0 { exponent_of(peak) } else { f64::NEG_INFINITY };
    let scale = |from: Source<T>, to: Sink<T>, peak: f64| {
        exec.map(to, Pick::<T, T>::new(0, 1, (-exponent_of(peak)).exp2()), from)
    };
    let mut exponents = [0.0, if model.request.points == 0 { f64::NEG_INFINITY } else { 0.0 }];
    let of_terms =
        model.terms.iter_mut().flat_map(|terms| terms.mode_maps.iter_mut().chain([&mut terms.point_maps]));
    for maps in of_terms {
        let reals = maps.array.source().cast::<T>();
        let mut scaled = exec.queue.array::<Complex<T>>(maps.array.len())?;
        let largest = peak(reals)?;
        scale(reals, scaled.sink().cast(), largest)?;
        (maps.array, exponents[0]) = (Arc::new(scaled), exponents[0] + exponent(largest));
    }
    for factors in [&mut model.maps.0[..], std::slice::from_mut(&mut model.point_weights)] {
        if factors[0].is_none() {
            continue;
        }
        let mut all = factors.iter().flatten();
        let largest =
            all.try_fold(0.0, |most: f64, maps| peak(maps.numbers().reals()).map(|peak| most.max(peak)))?;
        for maps in factors.iter_mut().flatten() {
            let mut scaled = match maps.numbers() {
                Numbers::Real(given) => OwnedNumbers::Real(exec.queue.array(given.len())?),
                Numbers::Complex(given) => OwnedNumbers::Complex(exec.queue.array(given.len())?),
            };
            scale(maps.numbers().reals(), scaled.reals_mut(), largest)?;
            *maps = Arc::new(scaled);
        }
        exponents[0] += exponent(largest);
    }
    if let Some(weights) = &model.weights {
        let largest = peak(weights.source())?;
        let mut scaled = exec.queue.array(weights.len())?;
        scale(weights.source(), scaled.sink(), largest)?;
        (model.weights, exponents[1]) = (Some(scaled), exponent(largest));
    }
    Ok(exponents)
}

/// The Toeplitz form, if it is faster than transforms with this `spec`, and transforms that are as accurate as it is.
fn toeplitz_if_faster<T: Precise>(
    exec: &Executor<T>,
    model: &Model<T>,
    Spec { request, grid, kernel, .. }: &Spec,
) -> Result<Option<(Encoding<T>, Normal<T>)>> {
    let saving = (WORTHWHILE_SAVING / model.coils() as f64).max(LEAST_SAVING);
    let seconds = (1.0 - saving) * exec.queue.cost_model().seconds(request, grid, kernel.width);
    let layout = Layout::new(exec, model)?;
    exec.backend.expect(Expected::Transforms(&layout.spec))?;
    let beside = Request { memory_limit: model.request.memory_left(layout.bytes), ..model.request.clone() };
    let Some(toeplitz) = Normal::faster_than(exec, model, &beside, seconds)? else { return Ok(None) };
    Ok(Some((Encoding::new(exec, model, layout)?, toeplitz)))
}
