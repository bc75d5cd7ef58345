//! The spectra of the coupled Toeplitz form. Entry `(k, k')` is the FFT of `t`, type 1 of `W conj(bₖ) bₖ'`.
//!
//! A part's grid has `L` cells on an axis, and sees `t` at `n + L/2` and `n - L/2` added up, under its ramp.
//! That sum is one type 1 with `L` modes, of the weights times a cosine, so no doubled grid is ever made.

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::fold::Fold;
use rustnufft_shared::formula::low_rank::Fringe;
use rustnufft_shared::formula::vector::Pick;

use super::Side;
use super::coupled::{Design, Form};
use super::ramp::Ramp;
use crate::backend::{Array, Batch, Executor, Factors, Source};
use crate::error::{Error, Result};
use crate::ops::model::Model;
use crate::ops::toeplitz::{differences, plan_kernel};
use crate::ops::{Precise, Transform, elements};
use crate::spec::{CostModel, ModeOrder, Request, Spec, Storage, plan_fft};
use crate::{host_memory, interrupt};

pub struct Part<T> {
    pub ramp: Ramp<T>,
    /// `[plane][set][cell]`, already divided by the cells of the doubled grid.
    spectrum: Stored<T>,
}

enum Stored<T> {
    Here(Array<T>),
    OnHost(Vec<T>),
}

impl<T: Precise> Part<T> {
    /// The spectrum on the device, copied to `room` if it is kept on the host.
    pub fn spectrum<'a>(&'a self, exec: &Executor<T>, room: &'a mut Array<T>) -> Result<Source<'a, T>> {
        match &self.spectrum {
            Stored::Here(array) => Ok(array.source()),
            Stored::OnHost(reals) => {
                exec.queue.copy(Source::Host(reals), room.sink()).map(|()| room.source())
            }
        }
    }
}

impl Design {
    /// The type 1 that gives `t`. For parts it has the least grid, since memory is short.
    pub fn plan_kernel(&self, request: &Request, device: &dyn CostModel) -> Result<Spec> {
        if self.form == Form::Whole {
            return plan_kernel(&differences(request)?, device);
        }
        let within = |memory_limit| {
            let modes = self.spec.grid.clone();
            let order = ModeOrder::Centered;
            plan_kernel(
                &Request { modes, order, max_batch: Some(1), memory_limit, ..request.clone() },
                device,
            )
        };
        match within(0) {
            Err(Error::MemoryLimit { needed, .. }) => within(needed.min(request.memory_limit)),
            outcome => outcome,
        }
    }
}

pub fn spectra<T: Precise>(exec: &Executor<T>, model: &Model<T>, design: &Design) -> Result<Vec<Part<T>>> {
    let queue = &exec.queue;
    let device = exec.queue.cost_model();
    let is_whole = design.form == Form::Whole;
    if design.form == Form::PartsFromHost {
        host_memory::ensure_available(design.reals().saturating_mul(design.parts() * size_of::<T>()))?;
    }
    let mut type1 = Transform::new(exec, design.plan_kernel(&model.request, device)?, model.points)?;
    let grid = &design.spec.grid;
    let cells = design.spec.cells();
    let points = model.request.points;
    let ffts = plan_fft(&type1.spec.request, grid, device);
    // Read in the FFT's order, a part's centred modes are shifted by the `L/2` that they stand for.
    let order = if is_whole { ffts.request.order } else { ModeOrder::Fft };
    let mut fourier = exec
        .backend
        .fourier(&plan_fft(&Request { order, ..ffts.request.clone() }, grid, device), Factors::Ones)?;

    let dimensions = if is_whole { 0 } else { grid.len() };
    let mut coordinates = queue.array(dimensions * points)?;
    if !is_whole {
        exec.pack(model.points, &mut coordinates.sink())?;
    }
    let array = |len| queue.array::<Complex<T>>(len);
    let of_terms = if model.terms.is_some() { points } else { 0 };
    let mut weights = array(points)?;
    let mut of_row = array(of_terms)?;
    let mut of_entry = array(of_terms)?;
    let mut kernel = array(type1.lengths()[0])?;
    let mut grids = array(cells)?;
    let scale = model.request.sets as f64 / (design.parts() as f64 * cells as f64);

    let part = |part: usize| {
        let fringe = Fringe::<T> {
            points,
            dimensions,
            folds: std::array::from_fn(|axis| {
                Fold::new(grid.get(axis).map_or(1, |len| len / 2) as u32, 2)
                    .with_period(model.request.period(axis))
            }),
            lags: std::array::from_fn(|axis| 0.25 * (part >> axis & 1) as f64),
            has_weights: model.weights.is_some(),
            element: PhantomData,
        };
        let given = model.weights.as_ref().map_or(Source::Host(&[]), Array::source);
        exec.fill((weights.sink().pairs(), usize::MAX), fringe, (coordinates.source(), given))?;
        let ramp = (!is_whole).then(|| Ramp::new(exec, &ffts, part)).transpose()?;
        let matrix = design.matrix;
        let mut spectrum = queue.array::<T>(design.reals())?;
        for (row, column) in (0..matrix.order).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            interrupt::check()?;
            let mut values = weights.source();
            if let Some(maps) = model.terms.as_ref().map(|terms| &terms.point_maps) {
                if column == 0 {
                    maps.expand(exec, (&(row..row + 1), Side::Conjugate), values, of_row.sink())?;
                }
                maps.expand(exec, (&(column..column + 1), Side::Plain), of_row.source(), of_entry.sink())?;
                values = of_entry.source();
            }
            match &ramp {
                None => type1.type1(exec, values.into(), kernel.sink())?,
                // A part has as many modes as cells.
                Some(ramp) => {
                    type1.type1(exec, values.into(), grids.sink())?;
                    ramp.apply(exec, (Side::Plain, false), grids.source(), kernel.sink())?;
                }
            }
            fourier.write_grids(
                kernel.source().into(),
                Batch { first: 0, weights: None, storage: Storage::Whole },
                grids.sink(),
            )?;
            let imaginary = (!matrix.is_real && column < row).then(|| matrix.imaginary_plane(row, column));
            for (offset, plane) in [matrix.real_plane(row, column)].into_iter().chain(imaginary).enumerate() {
                let plane = spectrum.sink().into_part(elements(&(plane..plane + 1), cells));
                exec.map(plane, Pick::<T, T>::new(offset, 2, scale), grids.source().cast::<T>())?;
            }
        }
        let spectrum = match design.form {
            Form::PartsFromHost => Stored::OnHost(queue.download(spectrum.source())?),
            _ => Stored::Here(spectrum),
        };
        Ok(Part { ramp: Ramp::new(exec, &design.spec, part)?, spectrum })
    };
    (0..design.parts()).map(part).collect()
}
