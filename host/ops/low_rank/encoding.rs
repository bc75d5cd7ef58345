//! Types 1 and 2 with coil maps, summed over low-rank terms if there are any.

use num_complex::Complex;
use rustnufft_shared::formula::pieces::Reorder;

use super::{Side, Terms};
use crate::backend::{Array, Executor, Numbers, NumbersMut, Sink, Source};
use crate::error::{Error, Result};
use crate::ops::toeplitz::Model;
use crate::ops::weights::{as_complex, numbers, through_complex};
use crate::ops::{Precise, Transform, chunks, elements};
use crate::spec::{self, Request, Spec};

/// Unless a batch is announced, so many transforms of terms and coils go together.
const MOST_TOGETHER: usize = 16;

pub struct Encoding<T> {
    transform: Transform<T>,
    sum: Option<Sum<T>>,
}

struct Sum<T> {
    terms: Terms<T>,
    /// How many terms go through the transform at once.
    together: usize,
    /// Theirs: `[term][mode]` if they have maps on the modes, and `[term][coil][point]`.
    images: Array<Complex<T>>,
    values: Array<Complex<T>>,
}

impl<T: Precise> Encoding<T> {
    /// It ignores the model's weights.
    pub fn new(exec: &Executor<T>, model: &Model<T>) -> Result<Self> {
        let transform = |request: &Request| -> Result<_> {
            let spec = spec::plan(request, exec.queue.cost_model())?;
            let mut transform = Transform::new(exec, spec, model.points)?;
            transform.mode_weights = model.maps.clone();
            Ok(transform)
        };
        let (request, modes) = (&model.request, model.request.modes_per_set());
        let Some(terms) = model.terms.clone() else {
            return Ok(Self { transform: transform(request)?, sum: None });
        };
        let coils = numbers(&model.maps).map_or(1, |maps| maps.len() / modes);
        let (image, values) =
            (terms.mode_maps.as_ref().map_or(0, |_| modes), coils.saturating_mul(request.points));
        let (each, limit) = (size_of::<Complex<T>>().saturating_mul(image + values), request.memory_limit);
        let unannounced = (limit == usize::MAX).then(|| (terms.count * coils).min(MOST_TOGETHER));
        let within = Request {
            memory_limit: request.memory_left(each),
            max_batch: request.max_batch.or(unannounced),
            ..request.clone()
        };
        let transform = transform(&within).map_err(|error| match error {
            Error::MemoryLimit { needed, .. } => {
                Error::MemoryLimit { needed: needed.saturating_add(each), limit }
            }
            other => other,
        })?;
        let footprint = &transform.spec.footprint;
        let fitting = request.memory_left(footprint.bytes) / each.max(1);
        let together = (footprint.vectors_in_flight / coils).min(fitting).clamp(1, terms.count);
        let (images, values) = (exec.queue.array(together * image)?, exec.queue.array(together * values)?);
        Ok(Self { transform, sum: Some(Sum { terms, together, images, values }) })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        let share = |sum: &Sum<T>| -> Result<_> {
            let (images, values) = (exec.queue.array(sum.images.len())?, exec.queue.array(sum.values.len())?);
            Ok(Sum { terms: sum.terms.clone(), together: sum.together, images, values })
        };
        Ok(Self { transform: self.transform.share(exec)?, sum: self.sum.as_ref().map(share).transpose()? })
    }

    /// See [`Transform::renumber`].
    pub fn renumber(
        &mut self,
        exec: &Executor<T>,
        weights: &mut Option<Array<T>>,
    ) -> Result<Option<Array<u32>>> {
        let order = self.transform.renumber(weights)?;
        if let (Some(order), Some(Sum { terms: Terms { point_maps: maps, .. }, .. })) =
            (&order, &mut self.sum)
        {
            let mut sorted = exec.queue.array::<Complex<T>>(maps.array.len())?;
            let given = (maps.array.source().pairs(), order.source());
            exec.fill((sorted.sink().pairs(), maps.len), Reorder::<T, T>::new(maps.len), given)?;
            maps.array = sorted.into();
        }
        Ok(order)
    }

    pub fn spec(&self) -> &Spec {
        &self.transform.spec
    }

    pub fn terms(&self) -> usize {
        self.sum.as_ref().map_or(1, |sum| sum.terms.count)
    }

    /// Not counting the maps.
    pub fn bytes(&self) -> usize {
        let workspace = self.sum.as_ref().map_or(0, |sum| sum.images.len() + sum.values.len());
        self.transform.spec.footprint.bytes + size_of::<Complex<T>>() * workspace
    }

    /// The lengths of one vector of modes, and of all its values.
    pub fn lengths(&self) -> [usize; 2] {
        let [modes, values] = self.transform.lengths();
        [modes * self.sum.as_ref().map_or(1, |sum| sum.terms.images()), values]
    }

    /// How many vectors of modes an array of values is worth making room for.
    pub fn groups_in_flight(&self) -> usize {
        if self.sum.is_some() { 1 } else { self.transform.groups_in_flight() }
    }

    /// Real modes get the real part.
    pub fn type1_of(
        &mut self,
        exec: &Executor<T>,
        values: Source<Complex<T>>,
        modes: NumbersMut<T>,
    ) -> Result<()> {
        match self.sum {
            None => self.transform.type1(exec, values.into(), modes),
            Some(_) => through_complex(exec, modes, |modes| self.type1(exec, values, modes)),
        }
    }

    pub fn type2_of(
        &mut self,
        exec: &Executor<T>,
        modes: Numbers<T>,
        values: Sink<Complex<T>>,
    ) -> Result<()> {
        match self.sum {
            None => self.transform.type2(exec, modes, values),
            Some(_) => as_complex(exec, modes, |modes| self.type2(exec, modes, values)),
        }
    }

    pub fn type1(
        &mut self,
        exec: &Executor<T>,
        values: Source<Complex<T>>,
        mut modes: Sink<Complex<T>>,
    ) -> Result<()> {
        let ([modes_each, values_each], image) = (self.lengths(), self.transform.lengths()[0]);
        let Some(sum) = &mut self.sum else { return self.transform.type1(exec, values.into(), modes) };
        for vector in chunks(modes.len() / modes_each, 1) {
            let (values, mut modes) =
                (values.part(elements(&vector, values_each)), modes.part(elements(&vector, modes_each)));
            for terms in chunks(sum.terms.count, sum.together) {
                let mut weighted = sum.values.start_mut(terms.len() * values_each);
                sum.terms.point_maps.expand(exec, (&terms, Side::Conjugate), values, weighted.reborrow())?;
                let weighted = weighted.as_source().into();
                match &sum.terms.mode_maps {
                    None => self.transform.type1(exec, weighted, modes.part(elements(&terms, image)))?,
                    Some(maps) => {
                        let mut images = sum.images.start_mut(terms.len() * image);
                        self.transform.type1(exec, weighted, images.reborrow())?;
                        maps.collapse(exec, (&terms, Side::Conjugate), images.as_source(), modes.reborrow())?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn type2(
        &mut self,
        exec: &Executor<T>,
        modes: Source<Complex<T>>,
        mut values: Sink<Complex<T>>,
    ) -> Result<()> {
        let ([modes_each, values_each], image) = (self.lengths(), self.transform.lengths()[0]);
        let Some(sum) = &mut self.sum else { return self.transform.type2(exec, modes, values) };
        for vector in chunks(modes.len() / modes_each, 1) {
            let (modes, mut values) =
                (modes.part(elements(&vector, modes_each)), values.part(elements(&vector, values_each)));
            for terms in chunks(sum.terms.count, sum.together) {
                let images = match &sum.terms.mode_maps {
                    None => modes.part(elements(&terms, image)),
                    Some(maps) => {
                        maps.expand(
                            exec,
                            (&terms, Side::Plain),
                            modes,
                            sum.images.start_mut(terms.len() * image),
                        )?;
                        sum.images.start(terms.len() * image)
                    }
                };
                let mut found = sum.values.start_mut(terms.len() * values_each);
                self.transform.type2(exec, images, found.reborrow())?;
                sum.terms.point_maps.collapse(
                    exec,
                    (&terms, Side::Plain),
                    found.as_source(),
                    values.reborrow(),
                )?;
            }
        }
        Ok(())
    }
}
