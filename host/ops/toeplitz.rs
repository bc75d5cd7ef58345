//! The Toeplitz form of the normal operator (Fessler et al. 2005). `Aᴴ W A` is a convolution: its entry `(k, k')` is
//! `t[k - k']`, where `t` is type 1 of the weights.
//!
//! So it is applied with no gridding: the modes are padded to twice their length, transformed, multiplied by the
//! spectrum of `t`, transformed back and cropped.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::vector::{Constant, Pick, Weigh};
use rustnufft_shared::kernel::MIN_WIDTH;

use super::model::Model;
use super::{Precise, Transform, chunks, elements};
use crate::backend::{
    Array, Batch, Executor, Expected, Factors, Fourier, Numbers, NumbersMut, OwnedNumbers, UNUSED,
};
use crate::error::{Error, Result};
use crate::limits;
use crate::spec::{self, CostModel, Request, Spec, Storage, Symmetry, fine_grid, plan_fft};

/// Positive weights put most of `t` in a few modes, whose errors can be several times the mean, so it
/// gets only this share of the tolerance where rounding allows.
const WANTED_SHARE: f64 = 0.1;
/// In unit roundoffs, a tolerance at which little but rounding is left.
const ROUNDING: f64 = 7.0;
/// The largest share of the tolerance that `t` may take. The rest covers the rounding of three more FFTs.
const LARGEST_SHARE: f64 = 0.8;

pub struct Toeplitz<T> {
    /// The plan of the FFTs, with the spectrum counted in its bytes.
    pub spec: Spec,
    fourier: Box<dyn Fourier<T>>,
    /// The spectrum of `t`, `[set][cell]`, already divided by the number of cells. It is real, since `t` is Hermitian.
    /// For real modes it is the spectrum of `Re t` on a slab, where a plane also counts for its mirror image.
    spectrum: Arc<Array<T>>,
    grids: Array<Complex<T>>,
}

/// The FFTs of one application.
pub fn plan(request: &Request, device: &dyn CostModel) -> Result<Spec> {
    let grid = fine_grid(&request.modes, 2.0, device);
    let cells = request.storage(&grid, MIN_WIDTH).cells(&grid);
    let spectrum = cells.saturating_mul(request.sets * request.precision.bytes());
    let memory_limit = request.memory_left(spectrum);
    let mut spec = plan_fft(&Request { memory_limit, upsampling: None, ..request.clone() }, &grid, device);
    spec.footprint.bytes = spec.footprint.bytes.saturating_add(spectrum);
    match (spec.footprint.bytes, request.memory_limit) {
        (needed, limit) if needed > limit => Err(Error::MemoryLimit { needed, limit }),
        _ => Ok(spec),
    }
}

impl<T: Precise> Toeplitz<T> {
    pub fn new(exec: &Executor<T>, model: &Model<T>, spec: Spec) -> Result<Self> {
        exec.queue.ensure_available(spec.footprint.bytes)?;
        exec.backend.expect(Expected::Convolutions(&spec))?;
        let fourier = exec.backend.fourier(&spec, Factors::Ones)?;
        if model.maps.first().is_some() {
            fourier.expect_weights()?;
        }
        Ok(Self {
            spectrum: Arc::new(spectrum(exec, model, &spec)?),
            fourier,
            grids: exec.queue.array(spec.footprint.vectors_in_flight * spec.cells())?,
            spec,
        })
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        Ok(Self {
            spec: self.spec.clone(),
            fourier: self.fourier.share(&exec.queue)?,
            spectrum: self.spectrum.clone(),
            grids: exec.queue.array(self.grids.len())?,
        })
    }

    /// The modes in one vector, over all sets.
    pub fn modes(&self) -> usize {
        self.spec.request.sets * self.spec.request.modes_per_set()
    }

    pub fn apply(
        &mut self,
        exec: &Executor<T>,
        weights: Option<Numbers<T>>,
        input: Numbers<T>,
        mut output: NumbersMut<T>,
    ) -> Result<()> {
        let cells = self.spectrum.len();
        let maps = weights.map_or(1, |maps| maps.len() / self.spec.request.map_len());
        chunks(input.len() / self.modes() * maps, self.grids.len() / cells).try_for_each(|chunk| {
            let mut grids = self.grids.start_mut(chunk.len() * cells);
            let batch = Batch { first: chunk.start, weights, storage: self.spec.storage() };
            if self.fourier.convolve(
                (input, output.reborrow()),
                self.spectrum.source(),
                batch,
                grids.reborrow(),
            )? {
                return Ok(());
            }
            self.fourier.write_grids(input, batch, grids.reborrow())?;
            exec.fill(
                (grids.reborrow().pairs(), cells),
                Weigh::<T>::default(),
                (self.spectrum.source(), UNUSED),
            )?;
            self.fourier.write_modes(grids.into(), batch, output.reborrow())
        })
    }
}

/// The request for all of `t`.
pub fn differences(request: &Request) -> Result<Request> {
    let differences: Vec<_> = request.modes.iter().map(|modes| 2 * modes - 1).collect();
    let longest = differences.iter().copied().max().unwrap_or(0);
    limits::check("twice the number of modes on an axis", longest, limits::MAX_MODES_PER_AXIS)?;
    Ok(Request { modes: differences, max_batch: Some(1), symmetry: Symmetry::None, ..request.clone() })
}

/// The type 1 that gives `t`.
pub fn plan_kernel(request: &Request, device: &dyn CostModel) -> Result<Spec> {
    let within = |tolerance| spec::plan(&Request { tolerance, ..request.clone() }, device);
    let requested = request.tolerance;
    let loosest = LARGEST_SHARE * request.tolerance;
    match within((WANTED_SHARE * requested).max(ROUNDING * request.precision.unit_roundoff()).min(loosest)) {
        Err(Error::UnreachableTolerance { best, .. }) if best <= loosest => within(best),
        Err(Error::UnreachableTolerance { best, .. }) => {
            Err(Error::UnreachableTolerance { requested, best: spec::round_up(best / LARGEST_SHARE) })
        }
        outcome => outcome,
    }
}

fn spectrum<T: Precise>(exec: &Executor<T>, model: &Model<T>, spec: &Spec) -> Result<Array<T>> {
    let queue = &exec.queue;
    let storage = spec.storage();
    let request = Request { symmetry: spec.request.symmetry, ..differences(&model.request)? };
    let kernel = kernel(exec, model, &request)?;
    let mut grids = queue.array(spec.cells())?;
    let mut fourier =
        exec.backend.fourier(&plan_fft(&request, &spec.grid, queue.cost_model()), Factors::Ones)?;
    fourier.write_grids(kernel.numbers(), Batch { first: 0, weights: None, storage }, grids.sink())?;
    drop((kernel, fourier));

    let mut spectrum = queue.array::<T>(spec.cells())?;
    let cells = Storage::Whole.cells(&spec.grid);
    let mut take = |part: Range<usize>, count: f64| {
        let real_parts = Pick::<T, T>::new(0, 2, count / cells as f64);
        exec.map(spectrum.sink().into_part(part.clone()), real_parts, grids.source().part(part).cast::<T>())
    };
    let Storage::Slab(slab) = storage else { return take(0..spec.cells(), 1.0).map(|()| spectrum) };
    let planes = slab.planes() as usize;
    let middle = slab.middle() as usize;
    let plane = cells / spec.grid[0];
    for first in (0..request.sets).map(|set| set * planes) {
        for (part, count) in
            [(0..1, 1.0), (1..middle, 2.0), (middle..middle + 1, 1.0), (middle + 1..planes, 0.0)]
        {
            take(elements(&(first + part.start..first + part.end), plane), count)?;
        }
    }
    Ok(spectrum)
}

/// `t`, or for real modes its real part.
fn kernel<T: Precise>(exec: &Executor<T>, model: &Model<T>, request: &Request) -> Result<OwnedNumbers<T>> {
    let of_weights = Request { symmetry: Symmetry::RealValues, ..request.clone() };
    let mut type1 = Transform::new(exec, plan_kernel(&of_weights, exec.queue.cost_model())?, model.points)?;
    let mut kernel = match request.symmetry {
        Symmetry::RealModes => OwnedNumbers::Real(exec.queue.array(type1.lengths()[0])?),
        _ => OwnedNumbers::Complex(exec.queue.array(type1.lengths()[0])?),
    };
    match &model.weights {
        Some(weights) => type1.type1(exec, Numbers::Real(weights.source()), kernel.numbers_mut())?,
        None => {
            let mut ones = exec.queue.array::<T>(request.points)?;
            exec.map(ones.sink(), Constant::<T>::new(1.0), UNUSED)?;
            type1.type1(exec, Numbers::Real(ones.source()), kernel.numbers_mut())?;
        }
    }
    Ok(kernel)
}
