//! Radio images of wide fields.

use std::borrow::Cow;
use std::fmt;

use num_complex::Complex;

use super::admit::{Call, count_vectors};
use super::runner::Runner;
use super::shapes::{Axes, check_both};
use super::{
    Device, Element, Number, PlanBuilder, PlanInfo, Points, Real, View, ViewMut, device_methods,
    forward_settings,
};
use crate::backend::cpu::layering::Observation;
use crate::backend::{self, Axis, Executor, Source};
use crate::error::{Error, Result};
use crate::ops::wide_field::Imaging;
use crate::spec::wide_field::Field;
use crate::{host_memory, limits};

const UVW: &str = "the array of uvw";
const WEIGHTS: &str = "the array of weights";
const VISIBILITIES: &str = "the array of visibilities";
const IMAGE: &str = "the image";
const METRES_PER_SECOND: f64 = 299_792_458.0;

/// The settings of a [`WideField`], from [`WideField::builder`]. They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct WideFieldBuilder<'a, T> {
    settings: PlanBuilder<T>,
    pixel_size: [f64; 2],
    center: [f64; 2],
    divide_by_n: bool,
    frequencies: Option<&'a [f64]>,
    weights: Option<View<'a, T>>,
    flags: Option<&'a [bool]>,
}

impl<'a, T: Real> WideFieldBuilder<'a, T> {
    forward_settings! {
        /// The bound on the relative l2 error, below 1. The default is 1e-6.
        tolerance(tolerance: f64);
        /// Where to run. The default is [`Device::best`].
        device(device: &Device);
        /// Keeps its device memory within this many bytes, by a smaller grid. Copies of host arrays do not count.
        memory_limit(bytes: usize);
        /// Forces the ratio of the planes' cells to pixels, as [`PlanBuilder::upsampling`] does.
        upsampling(factor: f64);
        /// See [`PlanBuilder::deterministic`].
        deterministic(deterministic: bool);
    }

    /// The channels' frequencies in hertz. The baselines are then in metres, and the visibilities, the weights
    /// and the flags are `[row][channel]`.
    pub fn frequencies(self, hertz: &'a [f64]) -> Self {
        Self { frequencies: Some(hertz), ..self }
    }

    /// One finite factor for each visibility, on type 1's input and on type 2's output. Zero acts as a flag.
    pub fn weights(self, weights: impl Into<View<'a, T>>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// True for each visibility that type 1 must ignore and type 2 must set to zero. Its value, its weight and,
    /// if all its channels are flagged, its baseline may be NaN.
    pub fn flags(self, flags: &'a [bool]) -> Self {
        Self { flags: Some(flags), ..self }
    }

    /// Divides type 1's output and type 2's input by `n`. By default it does not.
    pub fn divide_by_n(self, divide_by_n: bool) -> Self {
        Self { divide_by_n, ..self }
    }

    /// `l` and `m` of the pixel `[N₀ / 2, N₁ / 2]`. By default it is the phase centre.
    pub fn center(self, center: [f64; 2]) -> Self {
        Self { center, ..self }
    }

    /// Makes the operator for these baselines: [`Points`] of three coordinates, or one flat array `[row][u, v, w]`.
    /// It keeps copies of all the arrays.
    pub fn build<'b>(&self, uvw: impl Into<Points<'b>>) -> Result<WideField<T>> {
        self.settings.check()?;
        let uvw = uvw.into();
        let field = self.field()?;
        let scales = self.scales()?;
        if uvw.dimensions() != 1 && uvw.dimensions() != 3 {
            return Err(Error::invalid(
                "number of coordinates per baseline",
                uvw.dimensions(),
                "give u, v and w",
            ));
        }
        self.check_lengths(uvw.count() * uvw.dimensions(), scales.len())?;
        let runner = Runner::new(self.settings.chosen_device())?;
        let imaging = runner.call(|call, exec| {
            let uvw = rows_on_host(call, exec, &uvw)?;
            let weights = self.weights.map(|weights| on_host(call, exec, WEIGHTS, weights)).transpose()?;
            let weights = weights.as_deref();
            let flags = self.flags;
            check_weights(weights.unwrap_or_default(), flags)?;
            let observation = Observation { rows: uvw.as_chunks().0, scales: &scales, weights, flags };
            Imaging::new(exec, &self.settings.request, (field, observation), T::nearest_to_double)
        })?;
        Ok(WideField { imaging, runner })
    }

    fn field(&self) -> Result<Field> {
        if !self.pixel_size.iter().all(|size| size.abs() > 0.0 && size.abs() <= 2.0) {
            let remedy = "give it in radians, as a number that is not zero and at most 2 in size";
            return Err(Error::invalid("pixel size", self.pixel_size, remedy));
        }
        let pixels = [0, 1].map(|axis| self.settings.request.modes[axis]);
        limits::check("the number of pixels", pixels[0] * pixels[1], limits::MAX_CELLS)?;
        let field = Field::new(pixels, self.pixel_size, self.center, self.divide_by_n);
        let remedy = "give direction cosines, such that some pixel has l² + m² below 1";
        field.has_sky().then_some(field).ok_or_else(|| Error::invalid("center", self.center, remedy))
    }

    /// The factor from the baselines' unit to wavelengths, for each channel.
    fn scales(&self) -> Result<Vec<f64>> {
        let hertz = self.frequencies.unwrap_or(&[METRES_PER_SECOND]);
        match hertz.iter().find(|hertz| !(hertz.is_finite() && **hertz > 0.0)) {
            Some(hertz) => {
                Err(Error::invalid("frequency", hertz, "every channel needs a positive number of hertz"))
            }
            None if hertz.is_empty() => {
                Err(Error::invalid("number of channels", 0, "give at least one frequency"))
            }
            None => Ok(hertz.iter().map(|hertz| hertz / METRES_PER_SECOND).collect()),
        }
    }

    fn check_lengths(&self, coordinates: usize, channels: usize) -> Result<()> {
        if !coordinates.is_multiple_of(3) {
            return Err(Error::LengthMismatch {
                name: UVW,
                found: coordinates,
                needed: "3 for each row".into(),
            });
        }
        let rows = coordinates / 3;
        let count = (coordinates / 3).saturating_mul(channels);
        limits::check("the number of visibilities", count.max(channels), limits::MAX_POINTS)?;
        let lengths = [
            (WEIGHTS, self.weights.map(|view| view.len())),
            ("the array of flags", self.flags.map(<[_]>::len)),
        ];
        lengths.into_iter().try_for_each(|(name, len)| match len {
            Some(found) if found != count => Err(Error::LengthMismatch {
                name,
                found,
                needed: format!("{count}: {rows} rows of {channels}"),
            }),
            _ => Ok(()),
        })
    }
}

/// The visibilities are sorted on the host.
fn on_host<'a, T, E: Element>(
    call: &mut Call,
    exec: &Executor<T>,
    name: &'static str,
    view: View<'a, E>,
) -> Result<Cow<'a, [E]>> {
    match call.admit(name, view)? {
        Source::Host(slice) => Ok(slice.into()),
        elsewhere => exec.queue.download(elsewhere).map(Cow::from),
    }
}

/// The baselines as `[row][u, v, w]` in `f64`, which is no copy if they are given so on the host.
fn rows_on_host<'a, T>(call: &mut Call, exec: &Executor<T>, uvw: &Points<'a>) -> Result<Cow<'a, [f64]>> {
    fn interleave<T, C: Element + Into<f64>>(
        exec: &Executor<T>,
        axes: &[Axis<C>],
        count: usize,
    ) -> Result<Vec<f64>> {
        let mut rows = host_memory::zeroed(axes.len() * count)?;
        for (place, axis) in axes.iter().enumerate() {
            let given =
                axis.data.host().map(Cow::from).or_else(|_| exec.queue.download(axis.data).map(Cow::from))?;
            let own = rows.iter_mut().skip(place).step_by(axes.len());
            own.zip(given.iter().skip(axis.first).step_by(axis.stride))
                .for_each(|(own, &given)| *own = given.into());
        }
        Ok(rows)
    }
    let points = uvw.admit_in_place(call, uvw.dimensions())?;
    if points.sets() > 1 {
        return Err(Error::invalid("number of sets of baselines", points.sets(), "make a field for each"));
    }
    match &points.axes {
        backend::Axes::Double(axes) if axes[0].stride == axes.len() && axes[0].data.address().is_none() => {
            axes[0].data.host().map(Cow::from)
        }
        backend::Axes::Single(axes) => interleave(exec, axes, points.count()).map(Cow::from),
        backend::Axes::Double(axes) | backend::Axes::Extended(axes) => {
            interleave(exec, axes, points.count()).map(Cow::from)
        }
    }
}

fn check_weights<T: Real>(weights: &[T], flags: Option<&[bool]>) -> Result<()> {
    let is_invalid =
        |&index: &usize| !T::is_finite_number(weights[index]) && !flags.is_some_and(|flags| flags[index]);
    match (0..weights.len()).find(is_invalid) {
        Some(index) => Err(Error::InvalidWeight { name: WEIGHTS, index, requirement: "finite, or flagged" }),
        None => Ok(()),
    }
}

/// Between a radio interferometer's visibilities and a real image of a field that may be wide, by w-gridding.
///
/// Pixel `[i, j]` lies at `l = (i - N₀ / 2) pixel₀` and `m = (j - N₁ / 2) pixel₁`, and `n = √(1 - l² - m²)`.
/// Pixels on and beyond the horizon are zero in type 1, and ignored in type 2. Arrays may hold a batch, such
/// as the polarisations.
///
/// ```
/// use rustnufft::{Complex64, WideField};
/// use std::f64::consts::TAU;
///
/// let uvw = [20.0, -7.5, 31.0];
/// let mut field = WideField::<f64>::builder([64, 64], [0.01; 2]).tolerance(1e-9).build(&uvw)?;
/// let mut image = vec![0.0; 64 * 64];
/// field.type1(&[Complex64::ONE], &mut image)?;
/// let (l, m) = (0.3f64, -0.2);
/// let turns = 20.0 * l - 7.5 * m + 31.0 * ((1.0 - l * l - m * m).sqrt() - 1.0);
/// assert!((image[62 * 64 + 12] - (TAU * turns).cos()).abs() < 1e-8);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub struct WideField<T> {
    pub(super) imaging: Imaging<T>,
    runner: Runner<T>,
}

impl<T: Real> WideField<T> {
    /// Starts one for an image of so many pixels along `l` and `m`, of these sizes in radians. A negative size
    /// reverses its axis.
    pub fn builder<'a>(shape: [usize; 2], pixel_size: [f64; 2]) -> WideFieldBuilder<'a, T> {
        WideFieldBuilder {
            settings: PlanBuilder::new(&shape),
            pixel_size,
            center: [0.0; 2],
            divide_by_n: false,
            frequencies: None,
            weights: None,
            flags: None,
        }
    }

    /// The dirty image: `image[i, j] = Re Σ visibilities exp(+2πi (u l + v m + w (n - 1)))`.
    pub fn type1<'a>(
        &mut self,
        visibilities: impl Into<View<'a, Complex<T>>>,
        image: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        self.type1_with(visibilities, None, image.into())
    }

    /// [`type1`](Self::type1) with weights for this call alone, into a real image or a complex one, which keeps the
    /// imaginary part at twice the cost. So one operator serves a major cycle, which predicts without weights.
    ///
    /// The weights are on top of the builder's. There is one for each visibility of a vector, or of several, such as
    /// the polarisations, which then repeat along the batch. A weight of zero flags its visibility, which may be NaN.
    pub fn type1_with<'a, I: Number<T>>(
        &mut self,
        visibilities: impl Into<View<'a, Complex<T>>>,
        weights: Option<View<'a, T>>,
        image: impl Into<ViewMut<'a, I>>,
    ) -> Result<()> {
        let (input, output) = (visibilities.into(), image.into());
        let [pixels, count] = self.imaging.lengths();
        check_both([(IMAGE, output.origin), (VISIBILITIES, input.origin)], self.axes())?;
        let vectors = count_vectors([(VISIBILITIES, input.len(), count), (IMAGE, output.len(), pixels)])?;
        let found = weights.map_or(count, |weights| weights.len());
        if !(found.is_multiple_of(count) && input.len().is_multiple_of(found)) {
            let needed = format!("{count} for each of some vectors that divide the batch of {vectors}");
            return Err(Error::LengthMismatch { name: WEIGHTS, found, needed });
        }
        let queue = self.runner.exec.queue.clone();
        Call::on(&queue, |call| {
            let weights = weights
                .map(|view| call.admit(WEIGHTS, view).and_then(|source| call.stage(source)))
                .transpose()?;
            let mut done = 0;
            self.runner.batch(
                ((VISIBILITIES, input), (IMAGE, output)),
                (vectors, 0),
                |exec, (input, mut output), vectors| {
                    (0..vectors).try_for_each(|at| {
                        let own = weights.map(|weights| weights.part(done..done + count));
                        done = (done + count) % found.max(1);
                        let image = I::numbers_mut(output.part(at * pixels..(at + 1) * pixels));
                        self.imaging.type1(exec, (input.part(at * count..(at + 1) * count), own), image)
                    })
                },
            )
        })
    }

    /// Its adjoint, which predicts visibilities: `Σ image[i, j] exp(-2πi (u l + v m + w (n - 1)))`.
    pub fn type2<'a>(
        &mut self,
        image: impl Into<View<'a, T>>,
        visibilities: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.predict(image.into(), visibilities)
    }

    /// [`type2`](Self::type2) of a complex image, as the cross-hands need, at twice the cost.
    pub fn type2_complex<'a>(
        &mut self,
        image: impl Into<View<'a, Complex<T>>>,
        visibilities: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        self.predict(image.into(), visibilities)
    }

    fn predict<'a, I: Number<T>>(
        &mut self,
        image: View<'a, I>,
        visibilities: impl Into<ViewMut<'a, Complex<T>>>,
    ) -> Result<()> {
        let (input, output) = (image, visibilities.into());
        let [pixels, count] = self.imaging.lengths();
        check_both([(IMAGE, input.origin), (VISIBILITIES, output.origin)], self.axes())?;
        let vectors = count_vectors([(IMAGE, input.len(), pixels), (VISIBILITIES, output.len(), count)])?;
        self.runner.batch(
            ((IMAGE, input), (VISIBILITIES, output)),
            (vectors, 0),
            |exec, (input, mut output), vectors| {
                (0..vectors).try_for_each(|at| {
                    let visibilities = output.part(at * count..(at + 1) * count);
                    self.imaging.type2(
                        exec,
                        I::numbers(input.part(at * pixels..(at + 1) * pixels)),
                        visibilities,
                    )
                })
            },
        )
    }

    /// Its choices. The grid and the width are those of one plane, and `bytes` includes a call's workspace.
    pub fn info(&self) -> PlanInfo {
        let spec = &self.imaging.spec;
        let planes = self.imaging.planes();
        let info = PlanInfo::new(&spec.plane, &spec.plane.request.modes, self.device());
        let stack = match spec.along_w {
            Some(_) => format!("{planes} planes of which a visibility touches {}", spec.width_along_w()),
            None => "one plane".into(),
        };
        let method = match &spec.cube {
            Some(cube) => format!("{stack}, in a cube, {}", cube.footprint.method),
            None => format!("{stack}, {}", info.method),
        };
        PlanInfo { points: self.imaging.lengths()[1], method, bytes: spec.bytes(), ..info }
    }

    device_methods!();

    fn axes(&self) -> [Axes<'_>; 2] {
        [Axes::Modes(&self.imaging.spec.plane.request.modes, false), Axes::Points(self.imaging.lengths()[1])]
    }
}

impl<T: Real> fmt::Debug for WideField<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("WideField").field(&self.info()).finish()
    }
}
