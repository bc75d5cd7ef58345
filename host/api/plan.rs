//! Reusable plans for types 1 and 2.

mod gradient;

use std::fmt;

use num_complex::Complex;

use super::{Device, PlanBuilder, PlanInfo, Points, Real, View, ViewMut, Weights};
use crate::engine::{Coordinates, Engine, StageTimes};
use crate::error::{Error, Result};
use crate::spec::{self, Request, Spec};

/// Types 1 and 2 between one set of points and one shape of modes, with the workspace for both.
///
/// Arrays are row-major with the batch outermost, and the batch size follows from their lengths.
/// With host arrays a transform is done when it returns. With arrays on a GPU it is queued on the
/// device's stream: it allocates nothing and does not wait.
///
/// ```
/// use rustnufft::{Complex32, Plan};
///
/// let (x, y) = (vec![0.0, 1.5, -2.0], vec![0.0, 0.3, 3.0]);
/// let mut plan = Plan::<f32>::builder(&[32, 32]).tolerance(1e-5).build(&[&x, &y])?;
///
/// let image = vec![Complex32::ONE; 32 * 32];
/// let mut samples = vec![Complex32::ZERO; 3];
/// plan.type2(&image, &mut samples)?;
/// assert!((samples[0].re - 1024.0).abs() < 0.05);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct Plan<T> {
    device: Device,
    spec: Spec,
    engine: Box<dyn Engine<T>>,
    maps: usize,
    stage_times: Option<StageTimes>,
    gradient: Option<gradient::Workspace<T>>,
}

impl<T: Real> Plan<T> {
    /// Starts a plan with this many modes along each of one to three axes, slowest first.
    pub fn builder(modes: &[usize]) -> PlanBuilder<T> {
        PlanBuilder::new(modes)
    }

    pub(crate) fn new(request: &Request, device: Device, given: &Points) -> Result<Self> {
        let points = given.admit(&device, request.modes.len())?;
        let spec = spec::plan(&request.for_points(&points.set_bounds), device.cost_model())?;
        let mut engine = T::engine(&device, &spec)?;
        engine.set_points(&spec, &points)?;
        given.release(&device)?;
        Ok(Self { device, spec, engine, maps: 1, stage_times: None, gradient: None })
    }

    /// Replaces the points, reusing the plan's memory where it can. Point weights go with the old
    /// points; mode weights stay. After an error the plan still has its old points.
    pub fn set_points<'a>(&mut self, points: impl Into<Points<'a>>) -> Result<()> {
        let points = points.into();
        self.replace_points(&points.admit(&self.device, self.spec.request.modes.len())?)?;
        points.release(&self.device)
    }

    fn replace_points(&mut self, points: &Coordinates) -> Result<()> {
        let request = self.spec.request.for_points(&points.set_bounds);
        if request == self.spec.request {
            return self.engine.set_points(&self.spec, points);
        }
        // Planning afresh keeps results independent of the plan's past.
        let spec = spec::plan(&request, self.device.cost_model())?;
        if spec.shares_engine_with(&self.spec) {
            self.engine.set_points(&spec, points)?;
        } else {
            let mut engine = T::engine(&self.device, &spec)?;
            engine.set_points(&spec, points)?;
            engine.set_mode_weights(self.engine.mode_weights())?;
            self.engine = engine;
        }
        self.spec = spec;
        Ok(())
    }

    /// Sets one multiplier `p[j]` for each point, such as a phase.
    ///
    /// Type 2 multiplies its outputs by `p`. Type 1 stays its adjoint, and multiplies its inputs by
    /// the conjugate. Type 2 and then type 1 thus weigh by `|p|²`: for `Aᴴ W A`, set the square roots
    /// of `W`. The plan keeps a copy.
    pub fn set_point_weights(&mut self, weights: Weights<T>) -> Result<()> {
        weights.check_one_per_point(self.spec.request.points)?;
        self.engine.set_point_weights(weights.admit(&self.device)?)?;
        self.device.release(weights.owner())
    }

    /// Sets one multiplier `q[k]` for each mode, such as a filter, or several such arrays, such as
    /// coil maps.
    ///
    /// Type 2 multiplies its input by `q`. Type 1 stays its adjoint, and multiplies its output by
    /// the conjugate. With `K` arrays, each vector of modes goes with `K` consecutive vectors of
    /// values: type 2 makes one for each array, and type 1 sums over them. The plan keeps a copy.
    pub fn set_mode_weights(&mut self, weights: Weights<T>) -> Result<()> {
        let maps = weights.count_maps(&self.spec.request.modes)?;
        self.engine.set_mode_weights(weights.admit(&self.device)?)?;
        self.maps = maps;
        self.device.release(weights.owner())
    }

    /// From points to modes: `modes[k] = Σⱼ values[j] exp(+i k·x[j])`, with the default sign.
    pub fn type1<'a>(
        &mut self,
        values: impl Into<View<'a, Complex<T>>>,
        modes: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let (values, modes) = (values.into(), modes.into());
        let vectors = self.count_vectors(values.len(), modes.len())?;
        let times = self.stage_times.as_mut();
        self.device.run((VALUES, values), (MODES, modes), |values, modes| match vectors {
            0 => Ok(()),
            _ => self.engine.type1(values, modes, vectors, times),
        })
    }

    /// From modes to points: `values[j] = Σₖ modes[k] exp(-i k·x[j])`, with the default sign.
    pub fn type2<'a>(
        &mut self,
        modes: impl Into<View<'a, Complex<T>>>,
        values: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let (modes, values) = (modes.into(), values.into());
        let vectors = self.count_vectors(values.len(), modes.len())?;
        let times = self.stage_times.as_mut();
        self.device.run((MODES, modes), (VALUES, values), |modes, values| match vectors {
            0 => Ok(()),
            _ => self.engine.type2(modes, values, vectors, times),
        })
    }

    /// Runs `transforms` on this plan, and tells how long each stage took over all of them.
    /// Meanwhile a GPU waits after each stage.
    pub fn time_stages(&mut self, transforms: impl FnOnce(&mut Self) -> Result<()>) -> Result<StageTimes> {
        let outer = self.stage_times.replace(StageTimes::default());
        let outcome = transforms(self);
        let times = std::mem::replace(&mut self.stage_times, outer);
        outcome.map(|()| times.unwrap_or_default())
    }

    /// The plan's choices, expected error and memory.
    pub fn info(&self) -> PlanInfo {
        PlanInfo::new(&self.spec, &self.device)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Moves the plan to the stream of `device`, which must be on the same GPU. Its later work waits
    /// for its earlier work; the host does not. Naming the stream that it is on costs next to
    /// nothing. A plan on the CPU has no stream, and accepts only a device with the threads that it has.
    pub fn set_stream(&mut self, device: &Device) -> Result<()> {
        self.device.ensure_can_move_to(device)?;
        #[cfg(feature = "cuda")]
        if let super::device::Backend::Cuda(stream) = &device.backend {
            self.engine.set_stream(stream)?;
            self.device = device.clone();
        }
        Ok(())
    }

    /// The number of vectors of values. It follows from the modes, since there may be no points.
    fn count_vectors(&self, values: usize, modes: usize) -> Result<usize> {
        let Request { points, sets, modes: shape, .. } = &self.spec.request;
        let per_vector = sets * shape.iter().product::<usize>();
        if !modes.is_multiple_of(per_vector) {
            return Err(Error::LengthMismatch {
                name: MODES,
                found: modes,
                needed: format!("{per_vector} for each vector of the batch"),
            });
        }
        let vectors = (modes / per_vector).saturating_mul(self.maps);
        let needed = vectors.saturating_mul(*points);
        if values != needed {
            let needed =
                format!("{needed}: {points} points times a batch of {vectors}, which the modes' length sets");
            return Err(Error::LengthMismatch { name: VALUES, found: values, needed });
        }
        Ok(vectors)
    }
}

const VALUES: &str = "the array of values";
const MODES: &str = "the array of modes";

impl<T: Real> fmt::Debug for Plan<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Plan").field(&self.info()).finish()
    }
}
