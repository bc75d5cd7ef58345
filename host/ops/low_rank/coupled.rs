//! The Toeplitz form with a matrix in each cell of its spectrum, which couples the terms.
//!
//! It can also run in parts. The cells of the doubled grid that are even or odd along each axis are the
//! FFT, on a grid of half the length, of the modes times a ramp of phases.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::low_rank::{Couple, Hermitian};
use rustnufft_shared::formula::vector::Weigh;

use super::ramp::{self, Ramp};
use super::spectrum::{Part, spectra};
use super::{Side, Terms};
use crate::backend::{Array, Batch, Executor, Factors, Fourier, Sink, Source, UNUSED};
use crate::error::{Error, Result};
use crate::ops::model::Model;
use crate::ops::weights::{Kept, numbers};
use crate::ops::{Precise, chunks, elements};
use crate::spec::{CostModel, Request, Spec, Storage, fine_grid, plan_fft};

/// What one entry of the matrices costs, in FFTs of their grid.
const FFTS_PER_ENTRY: f64 = 0.4;
const UPLOADED_BYTES_PER_SECOND: f64 = 2e10;

/// The ways to hold the spectrum. Each takes less of the device's memory than the one before, and more time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Whole,
    Parts,
    /// Each part's spectrum comes from the host when it is needed.
    PartsFromHost,
}

#[derive(Clone)]
pub struct Design {
    /// The plan of the FFTs, with all other memory counted in its bytes.
    pub spec: Spec,
    pub form: Form,
    pub matrix: Hermitian,
    /// The arrays of modes in one vector.
    images: usize,
    has_mode_maps: bool,
}

pub struct Coupled<T> {
    pub design: Design,
    fourier: Box<dyn Fourier<T>>,
    parts: Arc<Vec<Part<T>>>,
    terms: Option<Terms<T>>,
    room: Room<T>,
}

/// The workspace. The arrays that a design has no use for are empty.
struct Room<T> {
    /// `[term][cell]`, and some rows of their product with the matrices.
    grids: Array<Complex<T>>,
    products: Array<Complex<T>>,
    /// The modes of the terms in flight.
    modes: Array<Complex<T>>,
    /// Every term's input and then its output, where the maps on the modes make them.
    images: Array<Complex<T>>,
    uploaded: Array<T>,
}

impl Design {
    pub fn new<T>(
        request: &Request,
        terms: Option<&Terms<T>>,
        form: Form,
        device: &dyn CostModel,
    ) -> Result<Self> {
        let matrix = Hermitian {
            order: terms.map_or(1, |terms| terms.count),
            is_real: terms.is_none_or(|terms| terms.is_real),
        };
        let grid = fine_grid(&request.modes, if form == Form::Whole { 2.0 } else { 1.0 }, device);
        let with_batch = |vectors| {
            let ffts = Request {
                memory_limit: usize::MAX,
                max_batch: Some(vectors),
                upsampling: None,
                ..request.clone()
            };
            let (images, has_mode_maps) =
                terms.map_or((1, false), |terms| (terms.images(), terms.mode_maps.is_some()));
            let mut design =
                Self { spec: plan_fft(&ffts, &grid, device), form, matrix, images, has_mode_maps };
            design.spec.footprint.bytes = design.bytes();
            design
        };
        let together = with_batch(matrix.order.min(request.most_in_flight()));
        let limit = request.memory_limit;
        let design = if together.spec.footprint.bytes <= limit { together } else { with_batch(1) };
        match design.spec.footprint.bytes {
            needed if needed > limit => Err(Error::MemoryLimit { needed, limit }),
            _ => Ok(design),
        }
    }

    pub fn parts(&self) -> usize {
        if self.form == Form::Whole { 1 } else { 1 << self.spec.grid.len() }
    }

    /// The real numbers in one part's spectrum.
    pub fn reals(&self) -> usize {
        self.matrix.planes().saturating_mul(self.spec.cells())
    }

    /// The time for each term and coil, averaged over the two directions as a transform's is.
    pub fn seconds(&self, device: &dyn CostModel) -> f64 {
        let Spec { request, grid, kernel, .. } = &self.spec;
        let order = self.matrix.order as f64;
        let ffts = device.seconds(request, grid, kernel.width) * (1.0 + 0.5 * FFTS_PER_ENTRY * order);
        let uploaded = self.lengths().1 as f64 * request.precision.bytes() as f64 / (2.0 * order);
        self.parts() as f64 * (ffts + uploaded / UPLOADED_BYTES_PER_SECOND)
    }

    fn modes(&self) -> usize {
        self.spec.request.modes_per_set().saturating_mul(self.spec.request.sets)
    }

    /// The lengths of a [`Room`]'s arrays.
    fn lengths(&self) -> ([usize; 4], usize) {
        let order = self.matrix.order;
        let in_flight = self.spec.footprint.vectors_in_flight;
        let products = if order > 1 { in_flight } else { 0 };
        let images = if self.has_mode_maps { 2 * order } else { 0 };
        let cells = self.spec.cells();
        let modes = self.modes();
        let complex = [(order, cells), (products, cells), (in_flight, modes), (images, modes)];
        let uploaded = if self.form == Form::PartsFromHost { self.reals() } else { 0 };
        (complex.map(|(count, len)| count.saturating_mul(len)), uploaded)
    }

    /// The design's memory. This must be called while the footprint is still that of the FFTs, with their grids in
    /// flight.
    fn bytes(&self) -> usize {
        let Spec { request, footprint, .. } = &self.spec;
        let (complex, uploaded) = self.lengths();
        let ramps = self.parts() as f64 * ramp::shape(request).iter().sum::<usize>() as f64;
        let counted = footprint.vectors_in_flight as f64 * self.spec.cells() as f64;
        let complex = complex.iter().map(|&len| len as f64).sum::<f64>() + ramps - counted;
        let spectra = if uploaded > 0 { uploaded as f64 } else { self.parts() as f64 * self.reals() as f64 };
        footprint
            .bytes
            .saturating_add(((2.0 * complex + spectra) * request.precision.bytes() as f64) as usize)
    }
}

impl<T: Precise> Room<T> {
    fn new(exec: &Executor<T>, design: &Design) -> Result<Self> {
        let (complex, uploaded) = design.lengths();
        let [grids, products, modes, images] = complex.map(|len| exec.queue.array(len));
        let uploaded = exec.queue.array(uploaded)?;
        Ok(Self { grids: grids?, products: products?, modes: modes?, images: images?, uploaded })
    }
}

impl<T: Precise> Coupled<T> {
    pub fn new(exec: &Executor<T>, model: &Model<T>, design: Design) -> Result<Self> {
        exec.queue.ensure_available(design.spec.footprint.bytes)?;
        Ok(Self {
            parts: Arc::new(spectra(exec, model, &design)?),
            fourier: exec.backend.fourier(&design.spec, Factors::Ones)?,
            terms: model.terms.clone(),
            room: Room::new(exec, &design)?,
            design,
        })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self {
            design: self.design.clone(),
            fourier: self.fourier.share(&exec.queue)?,
            parts: self.parts.clone(),
            terms: self.terms.clone(),
            room: Room::new(exec, &self.design)?,
        })
    }

    /// The modes in one vector, over all sets or terms.
    pub fn modes(&self) -> usize {
        self.design.images * self.design.modes()
    }

    pub fn apply(
        &mut self,
        exec: &Executor<T>,
        maps: &Kept<T>,
        input: Source<Complex<T>>,
        mut output: Sink<Complex<T>>,
    ) -> Result<()> {
        let len = self.modes();
        let Self { design, fourier, parts, terms, room } = self;
        let Room { grids, products, modes, images, uploaded } = room;
        let mut pass = Pass { exec, design, fourier: &mut **fourier, grids, products, modes };
        let mut convolve = |input: Source<Complex<T>>, mut output: Sink<Complex<T>>| {
            parts.iter().enumerate().try_for_each(|(index, part)| {
                let spectrum = part.spectrum(exec, uploaded)?;
                pass.over_coils((&part.ramp, spectrum), (maps, index > 0), input, output.reborrow())
            })
        };
        let all = 0..design.matrix.order;
        chunks(input.len() / len, 1).try_for_each(|vector| {
            let input = input.part(elements(&vector, len));
            let output = output.part(elements(&vector, len));
            let Some(maps) = terms.as_ref().and_then(|terms| terms.mode_maps.as_ref()) else {
                return convolve(input, output);
            };
            let (mut given, mut found) = images.sink().split_at(all.len() * len);
            maps.expand(exec, (&all, Side::Plain), input, given.reborrow())?;
            convolve(given.as_source(), found.reborrow())?;
            maps.collapse(exec, (&all, Side::Conjugate), found.as_source(), output)
        })
    }
}

/// The work on one vector in one part.
struct Pass<'a, T> {
    exec: &'a Executor<T>,
    design: &'a Design,
    fourier: &'a mut dyn Fourier<T>,
    grids: &'a mut Array<Complex<T>>,
    products: &'a mut Array<Complex<T>>,
    modes: &'a mut Array<Complex<T>>,
}

impl<T: Precise> Pass<'_, T> {
    /// The arrays are `[term][mode]`. With `continues`, it adds to the output.
    fn over_coils(
        &mut self,
        (ramp, spectrum): (&Ramp<T>, Source<T>),
        (maps, continues): (&Kept<T>, bool),
        input: Source<Complex<T>>,
        mut output: Sink<Complex<T>>,
    ) -> Result<()> {
        let exec = self.exec;
        let Design { spec, matrix, form, .. } = self.design;
        let cells = spec.cells();
        let modes = self.design.modes();
        let map = spec.request.map_len();
        let in_flight = || chunks(matrix.order, spec.footprint.vectors_in_flight);
        for coil in chunks(numbers(maps).map_or(1, |maps| maps.len() / map), 1) {
            let batch = Batch {
                first: 0,
                weights: numbers(maps).map(|maps| maps.part(elements(&coil, map))),
                storage: Storage::Whole,
            };
            for terms in in_flight() {
                let mut given = input.part(elements(&terms, modes));
                if *form != Form::Whole {
                    ramp.apply(exec, (Side::Plain, false), given, self.modes.start_mut(given.len()))?;
                    given = self.modes.start(given.len());
                }
                self.fourier.write_grids(
                    given.into(),
                    batch,
                    self.grids.sink().into_part(elements(&terms, cells)),
                )?;
            }
            for terms in in_flight() {
                let products = couple(exec, (*matrix, spectrum), &terms, self.grids, self.products)?;
                let mut found = self.modes.start_mut(terms.len() * modes);
                self.fourier.write_modes(products.into(), batch, found.reborrow().into())?;
                let sums = output.part(elements(&terms, modes));
                ramp.apply(exec, (Side::Conjugate, continues || coil.start > 0), found.as_source(), sums)?;
            }
        }
        Ok(())
    }
}

/// These rows of each cell's matrix times its terms, in `room` or, for one term, in place.
fn couple<'a, T: Precise>(
    exec: &Executor<T>,
    (matrix, spectrum): (Hermitian, Source<T>),
    rows: &Range<usize>,
    grids: &'a mut Array<Complex<T>>,
    room: &'a mut Array<Complex<T>>,
) -> Result<Sink<'a, Complex<T>>> {
    let cells = grids.len() / matrix.order;
    if matrix.order == 1 {
        exec.fill((grids.sink().pairs(), cells), Weigh::<T>::default(), (spectrum, UNUSED))?;
        return Ok(grids.sink());
    }
    let mut products = room.start_mut(rows.len() * cells);
    let together = if exec.queue.threads().is_some() { Couple::<T>::UNROLLED } else { matrix.order };
    for columns in chunks(matrix.order, together) {
        let first_row = rows.start;
        let first_column = columns.start;
        let columns = columns.len();
        let couple = Couple::<T> { matrix, first_row, first_column, columns, cells, element: PhantomData };
        exec.fill((products.reborrow().pairs(), cells), couple, (spectrum, grids.source().pairs()))?;
    }
    Ok(products)
}
