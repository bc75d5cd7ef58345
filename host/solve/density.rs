//! Density compensation by Pipe and Menon's iteration.

use num_complex::Complex;
use rustnufft_shared::formula::vector::{Flatten, One, Pick};

use super::forward_settings;
use crate::api::workbench::Workbench;
use crate::api::{Device, PlanBuilder, Points, Real, ViewMut};
use crate::error::{Error, Result};
use crate::spec::{Request, fine_grid, plan_with_width};

/// The iteration evens out the density as smoothed by the kernel twice. A narrower kernel would ripple
/// between points at the Nyquist spacing, and a wider one would weigh the image's edge too lightly.
const WIDTH: usize = 6;
const UPSAMPLING: f64 = 2.0;

/// Finds a weight `w[j]` for each point such that `type1(w · type2(f))` is close to `f`.
///
/// A weight is about the share of the period's volume that its point stands for. Where points are
/// further apart than the modes allow, no weights can undo that, and they level off.
///
/// ```
/// use rustnufft::DensityCompensation;
///
/// let x: Vec<f64> = (0..100).map(|j| std::f64::consts::TAU * f64::from(j) / 100.0).collect();
/// let mut weights = [0.0f32; 100];
/// DensityCompensation::new(&[32]).compute(&[&x], &mut weights)?;
/// assert!(weights.iter().all(|weight| (weight - 0.01).abs() < 1e-5));
/// # Ok::<(), rustnufft::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DensityCompensation<T> {
    settings: PlanBuilder<T>,
    iterations: usize,
}

impl<T: Real> DensityCompensation<T> {
    /// For transforms with this many modes along each of one to three axes, slowest first.
    pub fn new(modes: &[usize]) -> Self {
        Self { settings: PlanBuilder::new(modes).tolerance(1e-4), iterations: 20 }
    }

    /// How many times to spread and interpolate, at least once. The default is 20.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    forward_settings! {
        /// Where to run. The default is [`Device::best`].
        device(device: &Device);
        /// See [`PlanBuilder::deterministic`].
        deterministic(deterministic: bool);
    }

    /// Writes one weight for each point. Stacked sets are weighed each on its own.
    pub fn compute<'a>(
        &self,
        points: impl Into<Points<'a>>,
        weights: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        const NAME: &str = "the array of weights";
        self.settings.check()?;
        if self.iterations == 0 {
            return Err(Error::invalid("number of iterations", 0, "use at least 1"));
        }
        let (given, output, request) = (points.into(), weights.into(), &self.settings.request);
        let bench = Workbench::<T>::new(&self.settings.chosen_device())?;
        let (device, dimensions) = (&bench.device, request.modes.len());
        let points = given.admit(device, dimensions)?;
        if output.len() != points.count() {
            let needed = format!("{}, one for each point", points.count());
            return Err(Error::LengthMismatch { name: NAME, found: output.len(), needed });
        }
        device.admit(NAME, output.as_view())?;

        let modes = fine_grid(&request.modes, UPSAMPLING, device.cost_model());
        let request =
            Request { modes, upsampling: Some(UPSAMPLING), ..request.for_points(&points.set_bounds) };
        let spec = plan_with_width(&request, WIDTH, device.cost_model());
        bench.ensure_available(spec.footprint.bytes)?;
        let mut grid = bench.array(spec.cells())?;
        let mut gridding = bench.tools.gridding(&spec)?;
        gridding.set_points(&spec, &points)?;
        given.release(device)?;

        let mut weights = bench.array::<Complex<T>>(request.points)?;
        let mut densities = bench.array::<Complex<T>>(request.points)?;
        bench.map(weights.sink(), One::<T>::default(), densities.source())?;
        for _ in 0..self.iterations {
            gridding.spread(weights.source(), grid.sink(), 1)?;
            gridding.interpolate(grid.source(), densities.sink(), 1)?;
            bench.map(weights.sink(), Flatten::<T>::default(), densities.source())?;
        }
        // Now the weights, smoothed by a kernel of this volume in cells, add up to one everywhere.
        let volume = spec.kernel.transform(0.0).powi(2 * dimensions as i32);
        let real_parts = Pick::<T, T>::new(0, 2, volume * request.sets as f64 / spec.cells() as f64);
        bench.writing(output.sink, |output| bench.map(output, real_parts, weights.source()))?;
        device.release(output.owner)
    }
}
