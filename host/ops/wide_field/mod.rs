//! Wide-field imaging, plane by plane or on a cube.

mod cube;

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::pieces::Reorder;
use rustnufft_shared::formula::vector::{Blend, Pick, Promote, Weigh};
use rustnufft_shared::formula::wide_field::{Baselines, Recentre, SkyAxis};

use self::cube::Cube;
use super::Precise;
use crate::backend::cpu::layering::{Observation, Sorted};
use crate::backend::cpu::{Threads, memory};
use crate::backend::{
    Array, Bins, Executor, Geometry, Layers, Numbers, NumbersMut, Plain, Planes, Queue, Sink, Source, UNUSED,
};
use crate::error::Result;
use crate::interrupt;
use crate::spec::Request;
use crate::spec::wide_field::{self, Coverage, Field, Plane, WideFieldSpec};

/// The elements of a task, and the seconds of each, in a simple pass on the host.
const PIECES: (usize, f64) = (1 << 14, 2e-9);

pub struct Imaging<T> {
    pub spec: WideFieldSpec,
    geometry: Geometry<T>,
    /// The visibilities' weights, in the method's order. On a cube they are zero for the flags.
    weights: Option<Array<T>>,
    method: Method<T>,
    narrow: fn(f64) -> T,
}

enum Method<T> {
    /// Plane by plane, with each of the user's visibilities' rank in the layers.
    Planes {
        planes: Box<dyn Planes<T>>,
        layers: Layers,
        ranks: Array<u32>,
    },
    Cube(Cube<T>),
}

impl<T: Precise + PartialEq> Imaging<T> {
    pub fn new(
        exec: &Executor<T>,
        request: &Request,
        (field, given): (Field, Observation<T>),
        narrow: fn(f64) -> T,
    ) -> Result<Self> {
        let queue = &exec.queue;
        let threads = queue.threads().cloned().unwrap_or_else(Threads::all);
        let mut sheared = memory::Array::new(if field.is_tilted() { given.rows.len() } else { 0 })?;
        threads.for_each_piece(&mut sheared, PIECES, &|first, piece| {
            piece
                .iter_mut()
                .zip(&given.rows[first..])
                .for_each(|(sheared, &row)| *sheared = field.shear(row));
        })?;
        let given = Observation { rows: if field.is_tilted() { &sheared } else { given.rows }, ..given };
        let spec = plan(exec, request, field, (given, given.survey(&threads)?))?;
        if let Some(cube) = &spec.cube {
            let geometry = geometry(exec, &spec, given)?;
            let weights = with_flags(queue, &threads, given, narrow(1.0))?;
            let method = Method::Cube(Cube::new(exec, &spec, cube, &geometry)?);
            return Ok(Self { spec, geometry, weights, method, narrow });
        }

        let Sorted { bins, order, ranks } = given.sort(&threads, &spec)?;
        let fullest = occupied(&spec, &bins).map(|plane| bins.count(&plane)).max();
        let spec = spec.with_fullest_plane(fullest.unwrap_or(0), exec.backend.plane_costs());
        queue.ensure_available(spec.bytes())?;
        let weights =
            given.weights.map(|weights| moved(queue, threads.permute(weights, &order)?)).transpose()?;
        let layers = Layers { order: moved(queue, order)?, bins };
        let method =
            Method::Planes { planes: exec.backend.planes(&spec)?, layers, ranks: moved(queue, ranks)? };
        Ok(Self { geometry: geometry(exec, &spec, given)?, spec, weights, method, narrow })
    }

    /// The pixels, and the visibilities with those that are flagged.
    pub fn lengths(&self) -> [usize; 2] {
        let Baselines { rows, channels, .. } = self.geometry.baselines;
        [self.spec.plane.request.modes_per_set(), rows as usize * channels as usize]
    }

    pub fn planes(&self) -> usize {
        match &self.method {
            Method::Planes { layers, .. } => occupied(&self.spec, &layers.bins).count(),
            Method::Cube(cube) => cube.screens.len(),
        }
    }

    /// One vector, with further weights for this call alone.
    pub fn type1(
        &mut self,
        exec: &Executor<T>,
        (visibilities, weights): (Source<Complex<T>>, Option<Source<T>>),
        image: NumbersMut<T>,
    ) -> Result<()> {
        let weighted = || -> Result<_> {
            let mut copy = exec.queue.duplicate(visibilities)?;
            weights
                .map_or(Ok(()), |weights| exec.map(copy.sink().pairs(), Weigh::<T>::default(), weights))?;
            Ok(copy)
        };
        match image {
            NumbersMut::Real(image) if weights.is_none() => self.project(exec, visibilities, image),
            NumbersMut::Real(image) => self.project(exec, weighted()?.source(), image),
            // The imaginary part is the real image of `-i` times the visibilities.
            NumbersMut::Complex(mut image) => {
                let mut values = weighted()?;
                let mut part = exec.queue.array(image.len())?;
                self.project(exec, values.source(), part.sink())?;
                exec.map(image.reborrow().pairs(), Promote::<T>::default(), part.source())?;
                let turn =
                    Blend { kept: [0.0, -1.0].map(self.narrow), added: [T::default(); 2], adds: false };
                exec.map(values.sink().pairs(), turn, Source::<[T; 2]>::Host(&[]))?;
                self.project(exec, values.source(), part.sink())?;
                let mut promoted = exec.queue.array::<Complex<T>>(image.len())?;
                exec.map(promoted.sink().pairs(), Promote::<T>::default(), part.source())?;
                self.add_imaginary(exec, promoted.source(), image)
            }
        }
    }

    pub fn type2(
        &mut self,
        exec: &Executor<T>,
        image: Numbers<T>,
        mut visibilities: Sink<Complex<T>>,
    ) -> Result<()> {
        if let Numbers::Real(image) = image {
            return self.predict(exec, image, visibilities);
        }
        let mut part = exec.queue.array::<T>(image.len())?;
        let mut values = exec.queue.array(visibilities.len())?;
        for (offset, target) in [(0, visibilities.reborrow()), (1, values.sink())] {
            exec.map(part.sink(), Pick::<T, T>::new(offset, 2, 1.0), image.reals())?;
            self.predict(exec, part.source(), target)?;
        }
        self.add_imaginary(exec, values.source(), visibilities)
    }

    /// Adds `i` times the terms to the sums.
    fn add_imaginary(
        &self,
        exec: &Executor<T>,
        terms: Source<Complex<T>>,
        sums: Sink<Complex<T>>,
    ) -> Result<()> {
        let blend =
            Blend { kept: [1.0, 0.0].map(self.narrow), added: [0.0, 1.0].map(self.narrow), adds: true };
        exec.map(sums.pairs(), blend, terms.pairs())
    }

    fn project(
        &mut self,
        exec: &Executor<T>,
        visibilities: Source<Complex<T>>,
        mut image: Sink<T>,
    ) -> Result<()> {
        let mut values = match &self.method {
            Method::Cube(_) => exec.queue.duplicate(visibilities)?,
            Method::Planes { layers, .. } if layers.order.len() == 0 => {
                return exec.queue.copy(exec.queue.zeros(image.len())?.source(), image);
            }
            Method::Planes { layers, .. } => {
                let mut values = exec.queue.array::<Complex<T>>(layers.order.len())?;
                let (permute, inputs) =
                    (Reorder::<T, T>::new(visibilities.len()), (visibilities.pairs(), layers.order.source()));
                exec.fill((values.sink().pairs(), usize::MAX), permute, inputs).map(|()| values)?
            }
        };
        self.recentre(exec, values.sink(), false)?;
        match &mut self.method {
            Method::Cube(cube) => cube.project(exec, self.geometry.gains.source(), values.source(), image),
            Method::Planes { planes, layers, .. } => {
                occupied(&self.spec, &layers.bins).enumerate().try_for_each(|(index, plane)| {
                    interrupt::check()?;
                    planes.project(
                        (&self.geometry, layers),
                        &plane,
                        values.source(),
                        image.reborrow(),
                        index > 0,
                    )
                })
            }
        }
    }

    fn predict(
        &mut self,
        exec: &Executor<T>,
        image: Source<T>,
        mut visibilities: Sink<Complex<T>>,
    ) -> Result<()> {
        let (planes, layers) = match &mut self.method {
            Method::Planes { planes, layers, .. } => (planes, layers),
            Method::Cube(cube) => {
                cube.predict(exec, self.geometry.gains.source(), image, visibilities.reborrow())?;
                return self.recentre(exec, visibilities, true);
            }
        };
        let mut values = exec.queue.zeros::<Complex<T>>(layers.order.len())?;
        occupied(&self.spec, &layers.bins).try_for_each(|plane| {
            interrupt::check()?;
            planes.predict((&self.geometry, layers), &plane, image, values.sink())
        })?;
        self.recentre(exec, values.sink(), true)?;
        let inputs = (values.source().pairs(), self.order_and_ranks()[1]);
        exec.fill((visibilities.pairs(), usize::MAX), Reorder::<T, T>::new(values.len()), inputs)
    }

    /// It applies the weights too.
    fn recentre(&self, exec: &Executor<T>, mut values: Sink<Complex<T>>, back: bool) -> Result<()> {
        let baselines = self.geometry.baselines;
        let centre = self.spec.field.phase_centre();
        let recentre = Recentre::<T> { baselines, centre, back, element: PhantomData };
        let inputs = (self.geometry.coordinates.source(), self.order_and_ranks()[0]);
        exec.fill((values.reborrow().pairs(), baselines.columns()), recentre, inputs)?;
        self.weights
            .as_ref()
            .map_or(Ok(()), |weights| exec.map(values.pairs(), Weigh::<T>::default(), weights.source()))
    }

    /// A cube has neither.
    fn order_and_ranks(&self) -> [Source<'_, u32>; 2] {
        match &self.method {
            Method::Planes { layers, ranks, .. } => [layers.order.source(), ranks.source()],
            Method::Cube(_) => [Source::Host(&[]); 2],
        }
    }
}

/// It falls back on planes if the device has no room for a cube.
fn plan<T>(
    exec: &Executor<T>,
    request: &Request,
    field: Field,
    (given, coverage): (Observation<T>, Coverage),
) -> Result<WideFieldSpec> {
    let len = given.rows.len() * given.scales.len();
    let per_used = size_of::<u32>() + given.weights.map_or(0, |_| size_of::<T>());
    let bytes = size_of_val(given.rows)
        + size_of_val(given.scales)
        + size_of::<u32>() * len
        + per_used * coverage.used;
    let plan = |in_cube| {
        wide_field::plan(request, field, Coverage { bytes, in_cube, ..coverage }, exec.backend.plane_costs())
    };
    match plan((coverage.used > 0).then_some(len))? {
        spec if spec.cube.is_some() && exec.queue.ensure_available(spec.bytes()).is_err() => plan(None),
        spec => Ok(spec),
    }
}

fn geometry<T: Precise>(
    exec: &Executor<T>,
    spec: &WideFieldSpec,
    given: Observation<T>,
) -> Result<Geometry<T>> {
    let queue = &exec.queue;
    let rows = given.rows.as_flattened();
    let mut coordinates = queue.array(rows.len() + given.scales.len())?;
    let (of_rows, of_channels) = coordinates.sink().split_at(rows.len());
    queue.copy(Source::Host(rows), of_rows)?;
    queue.copy(Source::Host(given.scales), of_channels)?;

    let (gain, corrections) = spec.gain::<T>();
    let [lines, entries] = spec.field.sky.map(SkyAxis::entries);
    let mut gains = queue.array(lines * entries)?;
    queue.reading(Source::Host(&corrections), |first| {
        exec.fill((gains.sink(), entries), gain, (first, UNUSED))
    })?;

    let rows = given.rows.len() as u32;
    let channels = given.scales.len() as u32;
    Ok(Geometry {
        baselines: Baselines { rows, channels, are_sorted: spec.cube.is_none() },
        coordinates,
        gains,
    })
}

/// The weights on the device, with zeros for the flags.
fn with_flags<T: Precise>(
    queue: &Queue,
    threads: &Threads,
    given: Observation<T>,
    one: T,
) -> Result<Option<Array<T>>> {
    let Some(flags) = given.flags else {
        return given.weights.map(|weights| queue.duplicate(Source::Host(weights))).transpose();
    };
    let mut weights = memory::Array::new(flags.len())?;
    threads.for_each_piece(&mut weights, PIECES, &|first, piece| {
        for (weight, index) in piece.iter_mut().zip(first..) {
            *weight =
                if flags[index] { T::default() } else { given.weights.map_or(one, |given| given[index]) };
        }
    })?;
    moved(queue, weights).map(Some)
}

fn occupied<'a>(spec: &'a WideFieldSpec, bins: &'a Bins) -> impl Iterator<Item = Plane> {
    spec.planes(|slab| !bins.slab(slab).is_empty())
}

fn moved<E: Plain>(queue: &Queue, array: memory::Array<E>) -> Result<Array<E>> {
    let array = Array::Host(array);
    if queue.reaches(&array.source()) { Ok(array) } else { queue.duplicate(array.source()) }
}
