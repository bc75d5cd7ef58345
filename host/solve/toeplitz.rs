//! `Aᴴ W A` as a convolution: its entry `(k, k')` is `t[k - k']`, where `t` is type 1 of the weights.

use num_complex::Complex;
use rustnufft_shared::formula::vector::{One, Pick, Weigh};

use super::weighting::Model;
use crate::api::Real;
use crate::api::workbench::{Array, NONE, Workbench};
use crate::engine::{Multipliers, Sink, Source};
use crate::error::{Error, Result};
use crate::limits;
use crate::spec::{self, CostModel, Request, Spec, fine_grid, plan_fft};
use crate::stages::{PaddedFft, chunks};

/// Positive weights put most of `t` in a few modes, whose errors can be several times the mean, so it
/// gets only this share of the tolerance where rounding allows.
const WANTED_SHARE: f64 = 0.1;
/// In unit roundoffs, a tolerance at which little but rounding is left.
const ROUNDING: f64 = 7.0;
/// The most that `t` may take. The rest covers the rounding of three more FFTs.
const LARGEST_SHARE: f64 = 0.8;

pub struct Toeplitz<T> {
    fft: Box<dyn PaddedFft<T>>,
    /// Real, since `t` is Hermitian, and already divided by the number of cells. `[set][cell]`.
    spectrum: Array<T>,
    grids: Array<Complex<T>>,
    maps: usize,
    pub bytes: usize,
}

/// The FFTs of one application.
pub fn plan(request: &Request, device: &dyn CostModel) -> Result<Spec> {
    let grid = fine_grid(&request.modes, 2.0, device);
    let spectrum =
        grid.iter().fold(request.sets * request.precision.bytes(), |bytes, &n| bytes.saturating_mul(n));
    let memory_limit = request.memory_limit.saturating_sub(spectrum);
    let mut spec = plan_fft(&Request { memory_limit, upsampling: None, ..request.clone() }, &grid, device);
    spec.footprint.bytes = spec.footprint.bytes.saturating_add(spectrum);
    match (spec.footprint.bytes, request.memory_limit) {
        (needed, limit) if needed > limit => Err(Error::MemoryLimit { needed, limit }),
        _ => Ok(spec),
    }
}

impl<T: Real> Toeplitz<T> {
    pub fn new(model: &Model<T>, spec: &Spec) -> Result<Self> {
        let bench = &model.bench;
        bench.ensure_available(spec.footprint.bytes)?;
        let spectrum = spectrum(model, spec)?;
        let mut fft = bench.tools.padded_fft(spec)?;
        fft.set_weights(model.maps)?;
        let grids = bench.array(spec.footprint.vectors_in_flight * spec.cells())?;
        Ok(Self { fft, spectrum, grids, maps: model.map_count, bytes: spec.footprint.bytes })
    }

    /// `vectors` counts those of modes.
    pub fn apply(
        &mut self,
        bench: &Workbench<T>,
        (input, mut output): (Source<Complex<T>>, Sink<Complex<T>>),
        vectors: usize,
    ) -> Result<()> {
        let cells = self.spectrum.len();
        chunks(vectors * self.maps, self.grids.len() / cells).try_for_each(|chunk| {
            let len = chunk.len() * cells;
            self.fft.to_grids(input, self.grids.start_mut(len), chunk.clone())?;
            bench.fill(
                (self.grids.start_mut(len), cells),
                Weigh::<T>::default(),
                (self.spectrum.source(), NONE),
            )?;
            self.fft.to_modes(self.grids.start_mut(len), output.part(0..input.len()), chunk)
        })
    }
}

/// The type 1 that gives `t`.
fn plan_kernel(request: &Request, device: &dyn CostModel) -> Result<Spec> {
    let within = |tolerance| spec::plan(&Request { tolerance, ..request.clone() }, device);
    let (requested, loosest) = (request.tolerance, LARGEST_SHARE * request.tolerance);
    match within((WANTED_SHARE * requested).max(ROUNDING * request.precision.unit_roundoff()).min(loosest)) {
        Err(Error::UnreachableTolerance { best, .. }) if best <= loosest => within(best),
        Err(Error::UnreachableTolerance { best, .. }) => {
            Err(Error::UnreachableTolerance { requested, best: spec::round_up(best / LARGEST_SHARE) })
        }
        outcome => outcome,
    }
}

fn spectrum<T: Real>(model: &Model<T>, spec: &Spec) -> Result<Array<T>> {
    let (bench, device) = (&model.bench, model.bench.device.cost_model());
    let differences: Vec<_> = model.request.modes.iter().map(|modes| 2 * modes - 1).collect();
    let longest = differences.iter().copied().max().unwrap_or(0);
    limits::check("twice the number of modes on an axis", longest, limits::MAX_MODES_PER_AXIS)?;
    let request = Request { modes: differences, max_batch: 1, ..model.request.clone() };
    let type1 = plan_kernel(&request, device)?;

    let kernel = {
        let mut engine = T::engine(&bench.device, &type1)?;
        engine.set_points(&type1, &model.points)?;
        engine
            .set_point_weights(model.weights.as_ref().map(|weights| Multipliers::Real(weights.source())))?;
        let mut ones = bench.array::<Complex<T>>(request.points)?;
        bench.map(ones.sink(), One::<T>::default(), NONE)?;
        let mut kernel = bench.array(request.sets * request.modes.iter().product::<usize>())?;
        engine.type1(ones.source(), kernel.sink(), 1, None)?;
        kernel
    };
    let mut grids = bench.array(spec.cells())?;
    bench.tools.padded_fft(&plan_fft(&request, &spec.grid, device))?.to_grids(
        kernel.source(),
        grids.sink(),
        0..1,
    )?;
    drop(kernel);
    let mut spectrum = bench.array(spec.cells())?;
    let real_parts = Pick::<T, T>::new(0, 2, request.sets as f64 / spec.cells() as f64);
    bench.map(spectrum.sink(), real_parts, grids.source()).map(|()| spectrum)
}
