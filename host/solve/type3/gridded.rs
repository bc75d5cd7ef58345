//! Type 3 by spreading and an inner type 2.
//!
//! With the sources round `C` and the targets round `D`, `s·x = D·x + (s - D)·(x - C) + (s - D)·C`.
//! The first term becomes a weight of the sources, and the last, with the outer kernel's correction, a
//! weight of the targets. Both ride on the passes that read those values anyway.

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::type3::{MAX_SPECTRUM_TERMS, Twiddle};

use super::Way;
use crate::api::Real;
use crate::api::workbench::{Array, Packed, Workbench, extended};
use crate::engine::{Engine, Multipliers, Sink, Source};
use crate::error::Result;
use crate::spec::Sign;
use crate::spec::type3::{Cloud, Type3Spec};
use crate::stages::{Gridding, chunks, elements};

pub struct Gridded<T> {
    pub spec: Type3Spec,
    outer: Box<dyn Gridding<T>>,
    grids: Array<Complex<T>>,
    pub inner: Box<dyn Engine<T>>,
}

impl<T: Real> Gridded<T> {
    pub fn new(
        bench: &Workbench<T>,
        spec: Type3Spec,
        [sources, targets]: &[Packed; 2],
        clouds: &[Cloud; 2],
    ) -> Result<Self> {
        bench.ensure_available(spec.bytes())?;
        let dimensions = spec.steps.len();
        let [source_centre, target_centre] = clouds.each_ref().map(|cloud| {
            std::array::from_fn::<f64, 3, _>(|axis| cloud.axes.get(axis).map_or(0.0, |extent| extent.centre))
        });
        let sign = if spec.outer.request.sign == Sign::Positive { 1.0 } else { -1.0 };
        let weights = |packed: &Packed, centre, slope, (to_band, terms): ([f64; 3], &[f64])| -> Result<_> {
            let mut series = [0.0; MAX_SPECTRUM_TERMS];
            series[..terms.len()].copy_from_slice(terms);
            let (points, element) = (packed.points, PhantomData::<T>);
            let twiddle = Twiddle { points, dimensions, centre, slope, to_band, series, element };
            let mut weights = bench.array::<Complex<T>>(points)?;
            bench.map(weights.sink(), twiddle, packed.coordinates).map(|()| weights)
        };

        let mut outer = bench.tools.gridding(&spec.outer)?;
        let maps = (0..dimensions).map(|axis| spec.source_map(axis, source_centre[axis]));
        outer.set_points(
            &spec.outer,
            &extended(&bench.rescale(sources, maps)?, dimensions, vec![0, sources.points]),
        )?;
        if target_centre != [0.0; 3] {
            // Spreading conjugates its weights.
            let phases = weights(sources, [0.0; 3], target_centre.map(|d| -sign * d), ([0.0; 3], &[1.0]))?;
            outer.set_weights(Some(Multipliers::Complex(phases.source())))?;
        }

        let mut inner = T::engine(&bench.device, &spec.inner)?;
        let maps = (0..dimensions).map(|axis| spec.target_map(axis, target_centre[axis]));
        inner.set_points(
            &spec.inner,
            &extended(&bench.rescale(targets, maps)?, dimensions, vec![0, targets.points]),
        )?;
        let (band, series) = spec.outer.kernel.spectrum();
        let to_band = std::array::from_fn(|axis| spec.steps.get(axis).map_or(0.0, |step| step / band));
        let corrections =
            weights(targets, target_centre, source_centre.map(|c| sign * c), (to_band, series))?;
        inner.set_point_weights(Some(Multipliers::Complex(corrections.source())))?;

        let cells = spec.outer.footprint.vectors_in_flight * spec.outer.grid.iter().product::<usize>();
        Ok(Self { grids: bench.array(cells)?, outer, inner, spec })
    }

    pub fn run(
        &mut self,
        way: Way,
        (input, mut output): (Source<Complex<T>>, Sink<Complex<T>>),
        vectors: usize,
    ) -> Result<()> {
        let [from, to] = way.order([&self.spec.outer, &self.spec.inner].map(|spec| spec.request.points));
        let in_flight = self.spec.outer.footprint.vectors_in_flight;
        chunks(vectors, in_flight).try_for_each(|chunk| {
            let (input, output) = (input.part(elements(&chunk, from)), output.part(elements(&chunk, to)));
            let (vectors, cells) = (chunk.len(), chunk.len() * (self.grids.len() / in_flight));
            if way == Way::Forward {
                self.outer.spread(input, self.grids.start_mut(cells), vectors)?;
                self.inner.type2(self.grids.start(cells), output, vectors, None)
            } else {
                self.inner.type1(input, self.grids.start_mut(cells), vectors, None)?;
                self.outer.interpolate(self.grids.start(cells), output, vectors)
            }
        })
    }
}
