//! Type 3 by spreading and an inner type 2 (Lee and Greengard 2005).
//!
//! With the sources round `C` and the targets round `D`, `s·x = D·x + (s - D)·(x - C) + (s - D)·C`.
//! The first term becomes a weight of the sources, and the last, with the outer kernel's correction, a
//! weight of the targets. Both ride on the passes that read those values anyway.

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::correction::Spectrum;
use rustnufft_shared::formula::type3::Twiddle;
use rustnufft_shared::phase::NEAR;

use super::Way;
use crate::backend::{Array, Coordinates, Executor, Numbers, Sink};
use crate::error::Result;
use crate::ops::coordinates::{Packed, extended};
use crate::ops::spreading::Spreading;
use crate::ops::{Precise, Transform, chunks, elements};
use crate::spec::type3::Type3Spec;
use crate::spec::{Sign, Spec, Storage, Symmetry};

pub struct Gridded<T> {
    pub spec: Type3Spec,
    outer: Spreading<T>,
    grids: Array<Complex<T>>,
    inner: Transform<T>,
}

impl<T: Precise> Gridded<T> {
    /// The bounds are those of the sources' sets and of the targets'.
    pub fn new(
        exec: &Executor<T>,
        spec: Type3Spec,
        [sources, targets]: &[Packed; 2],
        [source_sets, target_sets]: [Vec<usize>; 2],
    ) -> Result<Self> {
        exec.queue.ensure_available(spec.bytes())?;
        let dimensions = spec.steps.len();
        let [source_centre, target_centre] = spec.centres;
        let sign = if spec.outer.request.sign == Sign::Positive { 1.0 } else { -1.0 };
        let is_near = spec.largest_phase < 0.5 * NEAR;
        let weights = |packed: &Packed, centre, slope, (to_band, series): ([f64; 3], &[f64])| -> Result<_> {
            let points = packed.points;
            let spectrum = Spectrum::new(series);
            let element = PhantomData::<T>;
            let twiddle = Twiddle { points, dimensions, centre, slope, to_band, spectrum, is_near, element };
            let mut weights = exec.queue.array::<Complex<T>>(points)?;
            exec.map(weights.sink().pairs(), twiddle, packed.coordinates).map(|()| weights)
        };

        let mut outer = stage(exec, &spec, (0, sources, source_sets), Spreading::new)?;
        if target_centre != [0.0; 3] {
            // Spreading conjugates its weights.
            let phases = weights(sources, [0.0; 3], target_centre.map(|d| -sign * d), ([0.0; 3], &[1.0]))?;
            outer.set_weights(Some(phases.source().into()))?;
        }

        let mut inner = stage(exec, &spec, (1, targets, target_sets), Transform::new)?;
        let (band, series) = spec.outer.kernel.spectrum();
        let to_band = std::array::from_fn(|axis| spec.steps.get(axis).map_or(0.0, |step| step / band));
        let corrections =
            weights(targets, target_centre, source_centre.map(|c| sign * c), (to_band, series))?;
        inner.set_point_weights(exec, Some(corrections.source().into()))?;

        let grids = exec.queue.array(spec.outer.footprint.vectors_in_flight * spec.outer.cells())?;
        Ok(Self { spec, outer, grids, inner })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        let outer = self.outer.share(exec)?;
        let inner = self.inner.share(exec)?;
        Ok(Self { spec: self.spec.clone(), outer, grids: exec.queue.array(self.grids.len())?, inner })
    }

    pub fn run(
        &mut self,
        exec: &Executor<T>,
        way: Way,
        (input, mut output): (Numbers<T>, Sink<Complex<T>>),
        vectors: usize,
    ) -> Result<()> {
        let [from, to] = way.order([&self.spec.outer, &self.spec.inner].map(|spec| spec.request.points));
        // Off-centre targets give the sources phases, which real values do not survive.
        let packs = self.spec.centres[1] == [0.0; 3]
            && self.spec.outer.storage_for(Symmetry::RealValues) == Storage::Packed;
        chunks(vectors, self.spec.outer.footprint.vectors_in_flight).try_for_each(|chunk| {
            let input = input.part(elements(&chunk, from));
            let output = output.part(elements(&chunk, to));
            let mut grids = self.grids.start_mut(chunk.len() * self.spec.outer.cells());
            if way == Way::Forward && input.is_real() && packs {
                let (stored, real) = grids.split_at(chunk.len() * self.spec.outer.cells() / 2);
                let mut real = real.cast::<T>();
                exec.timed(
                    |times| &mut times.gridding,
                    || self.outer.spread_real_through(exec, input.reals(), stored, real.reborrow()),
                )?;
                self.inner.type2(exec, Numbers::Real(real.as_source()), output)
            } else if way == Way::Forward {
                exec.timed(|times| &mut times.gridding, || self.outer.spread(input, grids.reborrow()))?;
                self.inner.type2(exec, grids.as_source(), output)
            } else {
                self.inner.type1(exec, input, grids.reborrow())?;
                exec.timed(|times| &mut times.gridding, || self.outer.interpolate(grids.as_source(), output))
            }
        })
    }
}

/// Has `make` build the outer stage from the sources, which are end 0, or the inner one from the targets.
fn stage<T: Precise, S>(
    exec: &Executor<T>,
    spec: &Type3Spec,
    (end, packed, set_bounds): (usize, &Packed, Vec<usize>),
    make: fn(&Executor<T>, Spec, &Coordinates) -> Result<S>,
) -> Result<S> {
    let dimensions = spec.steps.len();
    let mut own = [&spec.outer, &spec.inner][end].clone();
    if let Some(periods) = spec.periods(end) {
        own.request.periods = periods;
        return make(exec, own, &packed.as_points(dimensions, set_bounds));
    }
    let scaled = exec.rescale(packed, (0..dimensions).map(|axis| spec.map(end, axis)))?;
    make(exec, own, &extended(&scaled, dimensions, set_bounds))
}
