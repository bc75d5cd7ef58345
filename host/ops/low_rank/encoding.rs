//! Types 1 and 2 with coil maps, summed over low-rank terms if there are any.

use std::ops::Range;

use num_complex::Complex;
use rustnufft_shared::formula::pieces::Reorder;

use super::{Side, Terms};
use crate::backend::{Array, Executor, Numbers, NumbersMut, Sink, Source};
use crate::error::Result;
use crate::ops::model::Model;
use crate::ops::weights::{ItemMaps, as_complex, numbers, through_complex};
use crate::ops::{Precise, Transform, chunks, elements};
use crate::spec::{self, Request, Spec};

/// Unless a batch is announced, at most this many transforms of terms and coils go together.
const MOST_TOGETHER: usize = 16;

pub struct Encoding<T> {
    pub transform: Transform<T>,
    /// The coil maps. The transform holds one item's at a time.
    pub maps: ItemMaps<T>,
    sum: Option<Sum<T>>,
}

/// Takes a transform with some of its vectors of modes and of values.
pub type Visit<'a, T> = &'a mut dyn FnMut(&mut Transform<T>, [Source<Complex<T>>; 2]) -> Result<()>;

/// An encoding's choices, before anything is allocated.
pub struct Layout {
    pub spec: Spec,
    /// How many terms go through the transform at once.
    together: usize,
    /// The lengths of one term's images and values.
    lengths: [usize; 2],
    /// The encoding's memory, without the maps.
    pub bytes: usize,
}

struct Sum<T> {
    terms: Terms<T>,
    /// How many terms go through the transform at once.
    together: usize,
    /// The arrays of the terms in flight: `[term][mode]` if they have maps on the modes, and `[term][coil][point]`.
    images: Array<Complex<T>>,
    values: Array<Complex<T>>,
}

impl Layout {
    pub fn new<T: Precise>(exec: &Executor<T>, model: &Model<T>) -> Result<Self> {
        let request = &model.request;
        let modes = request.modes_per_set();
        let device = exec.queue.cost_model();
        let Some(terms) = &model.terms else {
            let spec = spec::plan(request, device)?;
            return Ok(Self { bytes: spec.footprint.bytes, spec, together: 0, lengths: [0; 2] });
        };
        let coils = model.coils();
        let image = terms.mode_maps.as_ref().map_or(0, |_| modes.saturating_mul(request.sets));
        let values = coils.saturating_mul(request.points);
        let each = size_of::<Complex<T>>().saturating_mul(image + values);
        let limit = request.memory_limit;
        let unannounced = (limit == usize::MAX).then(|| (terms.count * coils).min(MOST_TOGETHER));
        let within = Request {
            memory_limit: request.memory_left(each),
            max_batch: request.max_batch.or(unannounced),
            ..request.clone()
        };
        let spec = spec::plan(&within, device).map_err(|error| error.beside(each, limit))?;
        let fitting = request.memory_left(spec.footprint.bytes) / each.max(1);
        let together = (spec.footprint.vectors_in_flight / coils).min(fitting).clamp(1, terms.count);
        let bytes = spec.footprint.bytes.saturating_add(each.saturating_mul(together));
        Ok(Self { spec, together, lengths: [image, values], bytes })
    }
}

impl<T: Precise> Encoding<T> {
    pub fn plain(transform: Transform<T>) -> Self {
        Self { transform, maps: ItemMaps(vec![None]), sum: None }
    }

    /// The model's `E`, which leaves out its `W`.
    pub fn new(exec: &Executor<T>, model: &Model<T>, layout: Layout) -> Result<Self> {
        let Layout { spec, together, lengths, .. } = layout;
        let mut transform = Transform::new(exec, spec, model.points)?;
        transform.set_mode_weights(model.maps.0[0].clone())?;
        transform.set_point_weights(exec, numbers(&model.point_weights))?;
        let [images, values] = lengths.map(|len| exec.queue.array(together * len));
        let images = images?;
        let values = values?;
        let sum = model.terms.clone().map(|terms| Sum { terms, together, images, values });
        Ok(Self { transform, maps: model.maps.clone(), sum })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        let share = |sum: &Sum<T>| -> Result<_> {
            let images = exec.queue.array(sum.images.len())?;
            let values = exec.queue.array(sum.values.len())?;
            Ok(Sum { terms: sum.terms.clone(), together: sum.together, images, values })
        };
        Ok(Self {
            transform: self.transform.share(exec)?,
            maps: self.maps.clone(),
            sum: self.sum.as_ref().map(share).transpose()?,
        })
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

    pub fn items(&self) -> usize {
        self.maps.items()
    }

    pub fn terms(&self) -> Option<usize> {
        self.sum.as_ref().map(|sum| sum.terms.count)
    }

    /// Whether the transform applies every multiplier itself, so that there are no terms.
    pub fn is_plain(&self) -> bool {
        self.sum.is_none()
    }

    /// The encoding's memory, without the maps.
    pub fn bytes(&self) -> usize {
        let workspace = self.sum.as_ref().map_or(0, |sum| sum.images.len() + sum.values.len());
        self.transform.spec.footprint.bytes + size_of::<Complex<T>>() * workspace
    }

    /// The arrays of modes in one vector, and the rows of values that go with it.
    pub fn rows(&self) -> [usize; 2] {
        let images = self.sum.as_ref().map_or(1, |sum| sum.terms.images());
        [images * self.spec().request.sets, self.transform.maps()]
    }

    /// The lengths of one vector of modes, and of all its values.
    pub fn lengths(&self) -> [usize; 2] {
        let [images, coils] = self.rows();
        let request = &self.spec().request;
        [images * request.modes_per_set(), coils.saturating_mul(request.points)]
    }

    /// How many vectors of modes an array of values is worth making room for.
    pub fn groups_in_flight(&self) -> usize {
        if self.is_plain() && self.items() == 1 { self.transform.groups_in_flight() } else { 1 }
    }

    /// The arrays start at vector `first` of the batch. Real modes get the real part.
    pub fn type1(
        &mut self,
        exec: &Executor<T>,
        first: usize,
        values: Numbers<T>,
        mut modes: NumbersMut<T>,
    ) -> Result<()> {
        let [modes_each, values_each] = self.lengths();
        let Self { transform, maps, sum } = self;
        maps.runs(first, modes.len() / modes_each).try_for_each(|(run, maps)| {
            transform.mode_weights = maps.clone();
            let values = values.part(elements(&run, values_each));
            let modes = modes.part(elements(&run, modes_each));
            let Some(sum) = sum else { return transform.type1(exec, values, modes) };
            as_complex(exec, values, |values| {
                through_complex(exec, modes, |modes| sum.type1(exec, transform, values, modes))
            })
        })
    }

    /// The arrays start at vector `first` of the batch. Real values get the real part.
    pub fn type2(
        &mut self,
        exec: &Executor<T>,
        first: usize,
        modes: Numbers<T>,
        mut values: NumbersMut<T>,
    ) -> Result<()> {
        let [modes_each, values_each] = self.lengths();
        let Self { transform, maps, sum } = self;
        maps.runs(first, modes.len() / modes_each).try_for_each(|(run, maps)| {
            transform.mode_weights = maps.clone();
            let modes = modes.part(elements(&run, modes_each));
            let values = values.part(elements(&run, values_each));
            let Some(sum) = sum else { return transform.type2(exec, modes, values) };
            as_complex(exec, modes, |modes| {
                through_complex(exec, values, |values| sum.type2(exec, transform, modes, values))
            })
        })
    }

    /// Takes `Σ conj(values) · type2(modes)` apart into such sums of the transform alone. The arrays start at vector
    /// `first` of the batch, and have at most the [`groups_in_flight`](Self::groups_in_flight).
    pub fn for_each_pair(
        &mut self,
        exec: &Executor<T>,
        first: usize,
        [modes, values]: [Source<Complex<T>>; 2],
        visit: Visit<T>,
    ) -> Result<()> {
        let Self { transform, maps, sum } = self;
        transform.mode_weights = maps.0[first % maps.items()].clone();
        let Some(Sum { terms, together, images, values: weighted }) = sum else {
            return visit(transform, [modes, values]);
        };
        let [image, values_each] = transform.lengths();
        let modes_each = image * terms.images();
        for vector in chunks(modes.len() / modes_each, 1) {
            let modes = modes.part(elements(&vector, modes_each));
            let values = values.part(elements(&vector, values_each));
            for some in chunks(terms.count, *together) {
                let len = some.len() * values_each;
                terms.point_maps.expand(exec, (&some, Side::Conjugate), values, weighted.start_mut(len))?;
                visit(
                    transform,
                    [terms.images_of(exec, &some, (modes, image), images)?, weighted.start(len)],
                )?;
            }
        }
        Ok(())
    }
}

impl<T: Precise> Terms<T> {
    /// What these terms transform of one vector of modes, whose images have so many. It may be written to `room`.
    fn images_of<'a>(
        &self,
        exec: &Executor<T>,
        terms: &Range<usize>,
        (modes, image): (Source<'a, Complex<T>>, usize),
        room: &'a mut Array<Complex<T>>,
    ) -> Result<Source<'a, Complex<T>>> {
        let Some(maps) = &self.mode_maps else { return Ok(modes.part(elements(terms, image))) };
        maps.expand(exec, (terms, Side::Plain), modes, room.start_mut(terms.len() * image))?;
        Ok(room.start(terms.len() * image))
    }
}

impl<T: Precise> Sum<T> {
    fn type1(
        &mut self,
        exec: &Executor<T>,
        transform: &mut Transform<T>,
        values: Source<Complex<T>>,
        mut modes: Sink<Complex<T>>,
    ) -> Result<()> {
        let [image, values_each] = transform.lengths();
        let modes_each = image * self.terms.images();
        for vector in chunks(modes.len() / modes_each, 1) {
            let values = values.part(elements(&vector, values_each));
            let mut modes = modes.part(elements(&vector, modes_each));
            for terms in chunks(self.terms.count, self.together) {
                let mut weighted = self.values.start_mut(terms.len() * values_each);
                self.terms.point_maps.expand(exec, (&terms, Side::Conjugate), values, weighted.reborrow())?;
                let weighted = weighted.as_source().into();
                match &self.terms.mode_maps {
                    None => transform.type1(exec, weighted, modes.part(elements(&terms, image)))?,
                    Some(maps) => {
                        let mut images = self.images.start_mut(terms.len() * image);
                        transform.type1(exec, weighted, images.reborrow())?;
                        maps.collapse(exec, (&terms, Side::Conjugate), images.as_source(), modes.reborrow())?;
                    }
                }
            }
        }
        Ok(())
    }

    fn type2(
        &mut self,
        exec: &Executor<T>,
        transform: &mut Transform<T>,
        modes: Source<Complex<T>>,
        mut values: Sink<Complex<T>>,
    ) -> Result<()> {
        let [image, values_each] = transform.lengths();
        let modes_each = image * self.terms.images();
        for vector in chunks(modes.len() / modes_each, 1) {
            let modes = modes.part(elements(&vector, modes_each));
            let mut values = values.part(elements(&vector, values_each));
            for terms in chunks(self.terms.count, self.together) {
                let images = self.terms.images_of(exec, &terms, (modes, image), &mut self.images)?;
                let mut found = self.values.start_mut(terms.len() * values_each);
                transform.type2(exec, images, found.reborrow())?;
                self.terms.point_maps.collapse(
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
