//! Reusable plans for types 1 and 2.

use std::fmt;
use std::marker::PhantomData;

use num_complex::Complex;

use super::admit::count_vectors;
use super::real::check_weights;
use super::runner::{Runner, time_stages};
use super::shapes::{Axes, check_both};
use super::view::Origin;
use super::{Device, MODES, Number, PlanBuilder, PlanInfo, Points, Real, VALUES, View, ViewMut, Weights};
use crate::backend::{Array, StageTimes};
use crate::error::{Error, Result};
use crate::host_memory;
use crate::ops::low_rank::Encoding;
use crate::ops::selection::Selection;
use crate::ops::{Transform, gradient, squeeze};
use crate::spec::{self, Request, Symmetry};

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
///
/// `V` and `M` are the types of the values and of the modes. [`real_values`](PlanBuilder::real_values) and
/// [`real_modes`](PlanBuilder::real_modes) make them `T`.
pub struct Plan<T, V = Complex<T>, M = Complex<T>> {
    /// The settings as the user gave them, with any axes of one mode.
    pub(super) settings: Request,
    pub(super) encoding: Encoding<T>,
    pub(super) gradient: Option<gradient::Workspace<T>>,
    pub(super) runner: Runner<T>,
    numbers: PhantomData<(V, M)>,
}

impl<T: Real> Plan<T> {
    /// Starts a plan with this many modes along each of one to three axes, slowest first.
    pub fn builder(modes: &[usize]) -> PlanBuilder<T> {
        PlanBuilder::new(modes)
    }
}

impl<T: Real, V: Number<T>, M: Number<T>> Plan<T, V, M> {
    pub(crate) fn new(request: &Request, device: Device, given: &Points) -> Result<Self> {
        let mut runner = Runner::new(device)?;
        let transform = runner.with_subset(given, request, |call, exec, subset| {
            let spec = spec::plan(&squeeze::request(&subset.request), exec.queue.cost_model())?;
            subset.points(call, exec, |_, points| {
                squeeze::points(exec, &request.modes, points, |points| Transform::new(exec, spec, points))
            })
        })?;
        Ok(Self::of(request, Encoding::plain(transform), runner))
    }

    pub(super) fn of(settings: &Request, encoding: Encoding<T>, runner: Runner<T>) -> Self {
        let settings = Request { symmetry: encoding.spec().request.symmetry, ..settings.clone() };
        Self { settings, encoding, gradient: None, runner, numbers: PhantomData }
    }

    /// A second handle on the same sorted points and weights, for another thread or stream.
    ///
    /// It has a workspace of its own, and on a GPU a new stream, so the two run at once. Setting points or
    /// weights on either leaves the other as it is. A memory limit applies to each.
    ///
    /// ```
    /// use rayon::prelude::*;
    /// use rustnufft::{Complex64, Plan};
    ///
    /// let plan = Plan::<f64>::builder(&[64]).build(&[&[0.1, 0.7, 2.0]])?;
    /// let mut spectra = vec![[Complex64::ZERO; 64]; 100];
    /// spectra.par_iter_mut().try_for_each_init(
    ///     || plan.share(),
    ///     |own, spectrum| own.as_mut().map_err(|error| error.clone())?.type1(&[Complex64::ONE; 3], spectrum),
    /// )?;
    /// assert!((spectra[99][32] - 3.0).norm() < 1e-4);
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn share(&self) -> Result<Self> {
        let (runner, encoding) = self.runner.share(|exec| self.encoding.share(exec))?;
        Ok(Self::of(&self.settings, encoding, runner))
    }

    /// Replaces the points and their mask, reusing the plan's memory where it can. Point weights go with the old
    /// points; mode weights stay. After an error the plan still has its old points.
    pub fn set_points<'a>(&mut self, points: impl Into<Points<'a>>) -> Result<()> {
        self.require_plain("points")?;
        self.gradient.iter_mut().for_each(|workspace| workspace.knows_points = false);
        let settings = &self.settings;
        let transform = &mut self.encoding.transform;
        self.runner.with_subset(&points.into(), settings, |call, exec, subset| {
            // Planning afresh keeps results independent of the plan's past.
            let request = squeeze::request(&subset.request);
            let same = (request == transform.spec.request).then(|| transform.spec.clone());
            let spec = same.map_or_else(|| spec::plan(&request, exec.queue.cost_model()), Ok)?;
            subset.points(call, exec, |_, points| {
                squeeze::points(exec, &settings.modes, points, |points| {
                    transform.set_points(exec, spec, points)
                })
            })
        })
    }

    /// Sets one multiplier `p[j]` for each point, such as a phase.
    ///
    /// Type 2 multiplies its outputs by `p`. Type 1 stays its adjoint, and multiplies its inputs by
    /// the conjugate. Type 2 and then type 1 thus weigh by `|p|²`: for `Aᴴ W A`, set the square roots
    /// of `W`. The plan keeps a copy.
    pub fn set_point_weights(&mut self, weights: Weights<T>) -> Result<()> {
        check_weights(&self.settings, Symmetry::RealValues, &weights)?;
        let points = (self.points(), self.runner.selection());
        let transform = &mut self.encoding.transform;
        self.runner.call(|call, exec| {
            weights.of_points(call, exec, points, |kept| transform.set_point_weights(exec, kept))
        })
    }

    /// Sets one multiplier `q[k]` for each mode, such as a filter, or several such arrays, such as
    /// coil maps.
    ///
    /// Type 2 multiplies its input by `q`. Type 1 stays its adjoint, and multiplies its output by
    /// the conjugate. With `K` arrays, each vector of modes goes with `K` consecutive vectors of
    /// values: type 2 makes one for each array, and type 1 sums over them. The plan keeps a copy.
    pub fn set_mode_weights(&mut self, weights: Weights<T>) -> Result<()> {
        self.set_mode_weights_of_items(weights, 1)
    }

    /// Gives each of so many items of a minibatch mode weights of its own, `[item][map][mode]`. A batch is then a
    /// whole number of minibatches, `[minibatch][item]`.
    pub fn set_mode_weights_of_items(&mut self, weights: Weights<T>, items: usize) -> Result<()> {
        self.require_plain("mode weights")?;
        check_weights(&self.settings, Symmetry::RealModes, &weights)?;
        let map = ("the array of mode weights", &self.settings, self.axes()[0]);
        let maps = self.runner.call(|call, exec| weights.of_modes(call, exec, map, items))?;
        self.runner.call(|_, _| self.encoding.transform.set_mode_weights(maps.0[0].clone()))?;
        self.encoding.maps = maps;
        Ok(())
    }

    /// From points to modes: `modes[k] = Σⱼ values[j] exp(+i k·x[j])`, with the default sign.
    pub fn type1<'a>(
        &mut self,
        values: impl Into<View<'a, V>>,
        modes: impl Into<ViewMut<'a, M>>,
    ) -> Result<()> {
        self.type1_mixed(values.into(), modes.into())
    }

    /// From modes to points: `values[j] = Σₖ modes[k] exp(-i k·x[j])`, with the default sign.
    pub fn type2<'a>(
        &mut self,
        modes: impl Into<View<'a, M>>,
        values: impl Into<ViewMut<'a, V>>,
    ) -> Result<()> {
        self.type2_mixed(modes.into(), values.into())
    }

    /// Runs `transforms` on this plan, and tells how long each stage took over all of them.
    /// Meanwhile a GPU waits after each stage.
    pub fn time_stages(&mut self, transforms: impl FnOnce(&mut Self) -> Result<()>) -> Result<StageTimes> {
        time_stages(self, |plan| &mut plan.runner, transforms)
    }

    /// The indices of the points, in the order that the plan visits them. Each stacked set keeps its own range,
    /// and the points that a mask leaves out are missing.
    ///
    /// Transforms are faster if you store the points and their values in that order, and set the points again.
    /// It differs between devices and settings, and on a GPU a little between runs.
    ///
    /// ```
    /// use rustnufft::Plan;
    ///
    /// let times: Vec<f64> = (0..1000).map(|j| f64::from(j).powi(2)).collect();
    /// let mut plan = Plan::<f64>::builder(&[100_000]).build(&times)?;
    /// let sorted: Vec<f64> = plan.point_order()?.into_iter().map(|j| times[j]).collect();
    /// plan.set_points(&sorted)?;
    /// # Ok::<(), rustnufft::Error>(())
    /// ```
    pub fn point_order(&self) -> Result<Vec<usize>> {
        let mut order = host_memory::zeroed(self.encoding.spec().request.points)?;
        order.iter_mut().zip(0..).for_each(|(point, index)| *point = index);
        self.runner.call(|_, exec| {
            let own = self.encoding.transform.order()?;
            for indices in
                own.iter().map(Array::source).chain(self.runner.selection().map(Selection::indices))
            {
                let indices = exec.queue.download(indices)?;
                order.iter_mut().for_each(|point| *point = indices[*point] as usize);
            }
            Ok(order)
        })
    }

    /// The plan's choices, expected error and memory.
    pub fn info(&self) -> PlanInfo {
        let mut info = PlanInfo::new(self.encoding.spec(), &self.settings.modes, self.device());
        if let Some(terms) = self.encoding.terms() {
            info.method = format!("{terms} terms, {}", info.method);
        }
        self.runner.with_mask(PlanInfo { bytes: self.encoding.bytes(), ..info })
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.runner.device
    }

    /// Moves the plan to the stream of `device`, which must be on the same GPU. Its later work waits
    /// for its earlier work; the host does not. Naming the stream that it is on costs next to
    /// nothing. A plan on the CPU has no stream, and accepts only a device with the threads that it has.
    pub fn set_stream(&mut self, device: &Device) -> Result<()> {
        self.runner.set_stream(device)
    }

    /// [`type1`](Self::type1) with either side real or complex in this call, whatever the plan's own types are.
    /// Real modes get the real part. It takes the fastest way that the weights allow.
    pub fn type1_mixed<I: Number<T>, O: Number<T>>(
        &mut self,
        values: View<I>,
        modes: ViewMut<O>,
    ) -> Result<()> {
        let [modes_each, values_each] = self.lengths();
        let spare_bytes = self.spare_bytes();
        self.check_axes(modes.origin, values.origin)?;
        let vectors = count_vectors([(VALUES, values.len(), values_each), (MODES, modes.len(), modes_each)])?;
        self.runner.batch_from_points(
            ((VALUES, values), (MODES, modes)),
            (vectors, spare_bytes),
            |exec, (values, modes), _| {
                self.encoding.type1(exec, 0, I::numbers(values), O::numbers_mut(modes))
            },
        )
    }

    /// [`type2`](Self::type2) likewise. Real values get the real part.
    pub fn type2_mixed<I: Number<T>, O: Number<T>>(
        &mut self,
        modes: View<I>,
        values: ViewMut<O>,
    ) -> Result<()> {
        let [modes_each, values_each] = self.lengths();
        let spare_bytes = self.spare_bytes();
        self.check_axes(modes.origin, values.origin)?;
        let vectors = count_vectors([(MODES, modes.len(), modes_each), (VALUES, values.len(), values_each)])?;
        self.runner.batch_to_points(
            ((MODES, modes), (VALUES, values)),
            (vectors, spare_bytes),
            |exec, (modes, values), _| {
                self.encoding.type2(exec, 0, I::numbers(modes), O::numbers_mut(values))
            },
        )
    }

    /// The caller's, with any that a mask leaves out.
    pub(super) fn points(&self) -> usize {
        self.runner.points(self.encoding.spec().request.points)
    }

    /// The lengths of the modes and of the values of one minibatch.
    pub(super) fn lengths(&self) -> [usize; 2] {
        let values = self.encoding.rows()[1].saturating_mul(self.points());
        [self.encoding.lengths()[0], values].map(|len| len.saturating_mul(self.encoding.items()))
    }

    /// The axes of the modes and of the values.
    pub(super) fn axes(&self) -> [Axes<'_>; 2] {
        [Axes::Modes(&self.settings.modes, self.settings.half_spectrum), Axes::Points(self.points())]
    }

    pub(super) fn check_axes(&self, modes: Origin, values: Origin) -> Result<()> {
        check_both([(MODES, modes), (VALUES, values)], self.axes())
    }

    fn spare_bytes(&self) -> usize {
        self.encoding.spec().request.memory_left(self.encoding.bytes())
    }

    /// Terms and stacked maps belong to the points and the maps that they were made with.
    fn require_plain(&self, name: &'static str) -> Result<()> {
        let remedy = "a plan with terms or stacked maps keeps its own; make a new plan from the model";
        (self.encoding.is_plain() && !self.encoding.spec().request.has_stacked_maps)
            .then_some(())
            .ok_or_else(|| Error::invalid(name, format_args!("for this plan"), remedy))
    }
}

impl<T: Real, V: Number<T>, M: Number<T>> fmt::Debug for Plan<T, V, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Plan").field(&self.info()).finish()
    }
}
