//! The inverse of type 2, in the least-squares sense.

use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::pieces::Reorder;
use rustnufft_shared::formula::vector::{Pick, Promote, Weigh};

use super::{Options, Progress, SolveReport, System, normalise_values, scale_to_one};
use crate::backend::{Array, Executor, Numbers, NumbersMut, OwnedNumbers, Sink, Source, UNUSED};
use crate::error::{Error, Result};
use crate::ops::low_rank::Encoding;
use crate::ops::normal::Normal;
use crate::ops::toeplitz::Model;
use crate::ops::weights::numbers;
use crate::ops::{Precise, chunks, elements};
use crate::spec::{Request, Spec, Symmetry};

/// It has to be built first, so the Toeplitz form must save at least this share of an iteration.
const WORTHWHILE_SAVING: f64 = 0.4;

pub struct Inverse<T> {
    pub options: Options,
    /// What the solution for the scaled maps is multiplied by.
    unit: f64,
    pub transforms: Transforms<T>,
    pub toeplitz: Option<Normal<T>>,
}

/// Types 1 and 2, with the weights between them.
pub struct Transforms<T> {
    pub transform: Encoding<T>,
    weights: Option<Arc<Array<T>>>,
    /// If the transforms do the iterating, the weights and the values are in their order, which is this.
    order: Option<Arc<Array<u32>>>,
    /// Those of the vectors of modes in flight.
    values: Array<Complex<T>>,
}

impl<T: Precise> Inverse<T> {
    /// The Toeplitz form is only within the tolerance of positive, so it must not be driven that far.
    pub const RESIDUAL_PER_TOLERANCE: f64 = 10.0;

    pub fn new(exec: &Executor<T>, mut model: Model<T>, mut options: Options) -> Result<Self> {
        let unit = normalise(exec, &mut model, &mut options.damping)?;
        if model.terms.is_some() || numbers(&model.maps).is_some_and(|maps| !maps.is_real()) {
            // A real image is then no longer real where it meets the FFT.
            model.request.symmetry = Symmetry::None;
        }
        let mut transform = Encoding::new(exec, &model)?;
        let is_safe =
            options.residual >= Self::RESIDUAL_PER_TOLERANCE * model.request.tolerance * (1.0 - 1e-9);
        let toeplitz = match if is_safe { toeplitz_if_faster(exec, &model, &transform) } else { Ok(None) } {
            Err(
                Error::MemoryLimit { .. }
                | Error::OutOfMemory { .. }
                | Error::TooLarge { .. }
                | Error::UnreachableTolerance { .. },
            ) => None,
            outcome => outcome?,
        };
        let order = if toeplitz.is_none() { transform.renumber(exec, &mut model.weights)? } else { None };
        let values = exec.queue.array(transform.groups_in_flight().saturating_mul(transform.lengths()[1]))?;
        Ok(Self {
            options,
            unit,
            transforms: Transforms {
                transform,
                weights: model.weights.map(Arc::new),
                order: order.map(Arc::new),
                values,
            },
            toeplitz,
        })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        let Transforms { transform, weights, order, values } = &self.transforms;
        let transforms = Transforms {
            transform: transform.share(exec)?,
            weights: weights.clone(),
            order: order.clone(),
            values: exec.queue.array(values.len())?,
        };
        Ok(Self {
            transforms,
            toeplitz: self.toeplitz.as_ref().map(|toeplitz| toeplitz.share(exec)).transpose()?,
            ..*self
        })
    }

    /// The arrays may be on the host. There is at least one vector.
    pub fn solve(
        &mut self,
        exec: &Executor<T>,
        values: Source<Complex<T>>,
        modes: NumbersMut<T>,
        progress: Progress,
    ) -> Result<SolveReport> {
        let Self { transforms, toeplitz, options, .. } = self;
        let spec = transforms.transform.spec();
        let (sets, noise) = (spec.request.sets, spec.rounding_error());
        let mut right = exec.queue.array::<Complex<T>>(modes.len())?;
        // The iteration's vectors are complex even for a real image, whose transforms work on these.
        let reals = if modes.as_numbers().is_real() { modes.len() } else { 0 };
        let (mut before, mut after) = (exec.queue.array::<T>(reals)?, exec.queue.array::<T>(reals)?);
        let promote =
            |from: Source<T>, to: Sink<Complex<T>>| exec.map(to.pairs(), Promote::<T>::default(), from);
        let real_part = |from: Source<Complex<T>>, to: Sink<T>| {
            exec.map(to, Pick::<T, T>::new(0, 2, 1.0), from.cast::<T>())
        };

        let output =
            if reals > 0 { NumbersMut::Real(after.sink()) } else { NumbersMut::Complex(right.sink()) };
        let scales = transforms.right_hand_side(exec, values, output)?;
        let units = scales.iter().flat_map(|scale| std::iter::repeat_n(self.unit / scale, sets)).collect();
        let mut apply = |input: Numbers<T>, output: NumbersMut<T>| match toeplitz {
            Some(toeplitz) => toeplitz.apply(exec, input, output),
            None => transforms.apply(exec, input, output),
        };
        let image = match modes {
            NumbersMut::Real(image) => image,
            NumbersMut::Complex(modes) => {
                let operator = &mut |input: Source<Complex<T>>, output: Sink<Complex<T>>| {
                    apply(input.into(), output.into())
                };
                return System { operator, noise, right, units }.solve(exec, modes, *options, progress);
            }
        };
        promote(after.source(), right.sink())?;
        let mut solution = exec.queue.array::<Complex<T>>(reals)?;
        if options.warm_start {
            exec.queue.reading(image.as_source(), |image| promote(image, solution.sink()))?;
        }
        let operator = &mut |input: Source<Complex<T>>, output: Sink<Complex<T>>| {
            real_part(input, before.sink())?;
            apply(Numbers::Real(before.source()), NumbersMut::Real(after.sink()))?;
            promote(after.source(), output)
        };
        let report =
            System { operator, noise, right, units }.solve(exec, solution.sink(), *options, progress)?;
        exec.queue.writing(image, |image| real_part(solution.source(), image)).map(|()| report)
    }
}

impl<T: Precise> Transforms<T> {
    /// Type 1 of the weighted values, and the factor that each vector has been scaled by.
    fn right_hand_side(
        &mut self,
        exec: &Executor<T>,
        given: Source<Complex<T>>,
        mut output: NumbersMut<T>,
    ) -> Result<Vec<f64>> {
        let ([modes, values], mut scales) = (self.transform.lengths(), Vec::new());
        for chunk in chunks(output.len() / modes, self.transform.groups_in_flight()) {
            let len = chunk.len() * values;
            let (given, own) = (given.part(elements(&chunk, values)), self.values.start_mut(len));
            match &self.order {
                None => exec.queue.copy(given, own)?,
                Some(order) => exec.queue.reading(given, |given| {
                    let reorder = Reorder::<T, T>::new(order.len());
                    exec.fill((own.pairs(), order.len()), reorder, (given.pairs(), order.source()))
                })?,
            }
            self.weigh(exec, len)?;
            let users_index = |own: usize| {
                let Some(order) = &self.order else { return Ok(chunk.start * values + own) };
                let point = own % order.len();
                let index = exec.queue.download(order.source().part(point..point + 1))?[0];
                Ok(chunk.start * values + own - point + index as usize)
            };
            scales.extend(normalise_values(exec, self.values.start_mut(len), chunk.len(), &users_index)?);
            self.transform.type1_of(exec, self.values.start(len), output.part(elements(&chunk, modes)))?;
        }
        Ok(scales)
    }

    fn apply(&mut self, exec: &Executor<T>, input: Numbers<T>, mut output: NumbersMut<T>) -> Result<()> {
        let [modes, values] = self.transform.lengths();
        chunks(output.len() / modes, self.transform.groups_in_flight()).try_for_each(|chunk| {
            let len = chunk.len() * values;
            self.transform.type2_of(exec, input.part(elements(&chunk, modes)), self.values.start_mut(len))?;
            self.weigh(exec, len)?;
            self.transform.type1_of(exec, self.values.start(len), output.part(elements(&chunk, modes)))
        })
    }

    fn weigh(&mut self, exec: &Executor<T>, len: usize) -> Result<()> {
        let Some(weights) = &self.weights else { return Ok(()) };
        exec.fill(
            (self.values.start_mut(len).pairs(), weights.len()),
            Weigh::<T>::default(),
            (weights.source(), UNUSED),
        )
    }
}

/// Scales the maps, the weights and the damping so that the operator is of order one, and returns the
/// factor that the solution then lacks.
fn normalise<T: Precise>(exec: &Executor<T>, model: &mut Model<T>, damping: &mut f64) -> Result<f64> {
    let peak = |reals: Source<T>| exec.bounds(reals, 1, f64::MIN).map(|bounds| bounds[0].peak());
    let scale = |from: Source<T>, to: Sink<T>, factor| exec.map(to, Pick::<T, T>::new(0, 1, factor), from);
    let heaviest = model.weights.as_ref().map_or(Ok(1.0), |weights| peak(weights.source()))?;
    let mut unit = 1.0;
    // The last of the maps must not make the damping large.
    let mut factor_for = |reals: Source<T>, is_last: bool| -> Result<f64> {
        let largest = peak(reals)?.max(if is_last { damping.sqrt() / heaviest.sqrt() } else { 0.0 });
        let factor = if largest.is_normal() { scale_to_one(largest) } else { 1.0 };
        (unit, *damping) = (unit * factor, *damping * factor * factor);
        Ok(factor)
    };
    if let Some(terms) = &mut model.terms {
        let of_modes = terms.mode_maps.iter_mut().map(|maps| (maps, false));
        for (maps, is_last) in of_modes.chain([(&mut terms.point_maps, model.maps.is_none())]) {
            let (reals, mut scaled) =
                (maps.array.source().cast::<T>(), exec.queue.array::<Complex<T>>(maps.array.len())?);
            scale(reals, scaled.sink().cast(), factor_for(reals, is_last)?)?;
            maps.array = Arc::new(scaled);
        }
    }
    if let Some(maps) = numbers(&model.maps) {
        let mut scaled = match maps {
            Numbers::Real(_) => OwnedNumbers::Real(exec.queue.array(maps.len())?),
            Numbers::Complex(_) => OwnedNumbers::Complex(exec.queue.array(maps.len())?),
        };
        scale(maps.reals(), scaled.reals_mut(), factor_for(maps.reals(), true)?)?;
        model.maps = Some(Arc::new(scaled));
    }
    if let Some(weights) = &model.weights {
        let (factor, mut scaled) = (scale_to_one(heaviest.max(*damping)), exec.queue.array(weights.len())?);
        scale(weights.source(), scaled.sink(), factor)?;
        (model.weights, *damping) = (Some(scaled), *damping * factor);
    }
    Ok(unit)
}

fn toeplitz_if_faster<T: Precise>(
    exec: &Executor<T>,
    model: &Model<T>,
    transforms: &Encoding<T>,
) -> Result<Option<Normal<T>>> {
    let Spec { request, grid, kernel, .. } = transforms.spec();
    let seconds = (1.0 - WORTHWHILE_SAVING) * exec.queue.cost_model().seconds(request, grid, kernel.width);
    let beside =
        Request { memory_limit: model.request.memory_left(transforms.bytes()), ..model.request.clone() };
    Normal::faster_than(exec, model, &beside, seconds)
}
