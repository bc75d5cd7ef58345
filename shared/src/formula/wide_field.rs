//! W-gridding's work on the visibilities and on the pixels. Phases are in turns.

use core::marker::PhantomData;

use super::correction::Spectrum;
use super::{Formula, Inputs, Loop, Place, Shape, Unused, by_precision, past};
use crate::float::Float;
use crate::kernel::MAX_TERMS;
use crate::phase::{TURN, cis, fraction};

/// The layout of an array that holds `[row][u, v, w]` and then each channel's scale.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Baselines {
    pub rows: u32,
    pub channels: u32,
    /// Whether `second` names each element's visibility. Otherwise the output is `[row][channel]`.
    pub are_sorted: bool,
}

impl Baselines {
    fn reach(self, output: Shape) -> [usize; 2] {
        assert!(self.rows > 0 && self.channels > 0);
        assert!(
            self.are_sorted
                || (output.rows() <= self.rows as usize && output.columns <= self.channels as usize)
        );
        [past(3, self.rows as usize, self.channels as usize), if self.are_sorted { output.len } else { 0 }]
    }

    /// [`at`](Self::at) for the visibility of an element.
    #[inline(always)]
    fn of<O>(self, place: Place, inputs: &impl Inputs<f64, u32, O>) -> ([f64; 3], bool) {
        let place = match self.are_sorted {
            true => self.row_and_channel(inputs.second(place.index)),
            false => (place.row, place.column),
        };
        self.in_channel(place, |at| inputs.first(at))
    }

    /// A loop along the channels of one row is vectorised.
    #[inline(always)]
    fn specialise<F>(self, formula: impl Fn(Self) -> F, run: &mut impl Loop<F>) {
        match self.are_sorted {
            true => run.over(formula(Self { are_sorted: true, ..self })),
            false => run.over(formula(Self { are_sorted: false, ..self })),
        }
    }

    /// The length of the output's rows.
    pub fn columns(self) -> usize {
        if self.are_sorted { usize::MAX } else { self.channels as usize }
    }

    /// The coordinates of visibility `index` in wavelengths, and whether they were negated to make `w` positive.
    /// A real image's visibility there is the conjugate.
    #[inline(always)]
    pub fn at(self, index: u32, array: impl Fn(usize) -> f64) -> ([f64; 3], bool) {
        self.in_channel(self.row_and_channel(index), array)
    }

    #[inline(always)]
    fn in_channel(self, (row, channel): (usize, usize), array: impl Fn(usize) -> f64) -> ([f64; 3], bool) {
        let w = array(3 * row + 2);
        let scale = array(3 * self.rows as usize + channel);
        let scale = if w < 0.0 { -scale } else { scale };
        ([array(3 * row) * scale, array(3 * row + 1) * scale, w * scale], w < 0.0)
    }

    #[inline(always)]
    pub fn row_and_channel(self, index: u32) -> (usize, usize) {
        let channels = self.channels.max(1);
        ((index / channels).min(self.rows.wrapping_sub(1)) as usize, (index % channels) as usize)
    }
}

/// The kernel's offset at this many cells past the start of a slab or a cell.
#[inline(always)]
pub fn offset(past: f64) -> f64 {
    1.0 - 2.0 * past
}

/// Each visibility's `u` and `v` in radians per pixel, and its place along `w`. They are zero if its baseline is not
/// finite, which only a flagged one may be.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Locate {
    pub baselines: Baselines,
    pub pixel: [f64; 2],
    pub slabs_per_wavelength: f64,
    pub slab: f64,
    /// The place along `w` at the start of that slab, and its change over one slab.
    pub along_w: [f64; 2],
}

// SAFETY: it reads only through `Baselines::of`, which reads any `second` at the element's own index, and brings any
// visibility within the rows and the channels. With no `second`, `reach` asserts that each place is within them.
unsafe impl Formula for Locate {
    type First = f64;
    type Second = u32;
    type Output = [f64; 4];

    const KERNEL: &'static str = "locate_visibilities";

    fn reach(&self, output: Shape) -> [usize; 2] {
        self.baselines.reach(output)
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        self.baselines.specialise(|baselines| Self { baselines, ..self }, run);
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, u32, [f64; 4]>) -> [f64; 4] {
        let ([u, v, w], _) = self.baselines.of(place, inputs);
        let along_w = self.along_w[0] + self.along_w[1] * (w * self.slabs_per_wavelength - self.slab);
        let [x, y] = [TURN[0] * fraction(u * self.pixel[0]), TURN[0] * fraction(v * self.pixel[1])];
        if (x + y + along_w).is_finite() { [x, y, along_w, 0.0] } else { [0.0; 4] }
    }

    fn work(&self) -> usize {
        5
    }
}

/// Moves visibilities, in place, to the phase centre `[l, m, n - 1]` and to positive `w`, or back.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Recentre<T> {
    pub baselines: Baselines,
    pub centre: [f64; 3],
    pub back: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads only through `Baselines::of`, which reads any `second` at the element's own index, and brings any
// visibility within the rows and the channels. With no `second`, `reach` asserts that each place is within them.
unsafe impl<T: Float> Formula for Recentre<T> {
    type First = f64;
    type Second = u32;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("recentre_f32", "recentre_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        self.baselines.reach(output)
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        self.baselines.specialise(|baselines| Self { baselines, ..self }, run);
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, u32, [T; 2]>) -> [T; 2] {
        let ([u, v, w], is_negated) = self.baselines.of(place, inputs);
        let [cos, sin] = cis::<T>(u.fma(self.centre[0], v.fma(self.centre[1], w * self.centre[2])));
        let [re, im] = inputs.previous();
        let flip = if is_negated { -1.0 } else { 1.0 };
        let (before, sin, after) = if self.back { (1.0, -sin, flip) } else { (flip, sin, 1.0) };
        let re = re.widen();
        let im = before * im.widen();
        [T::narrow(re * cos - im * sin), T::narrow(after * (re * sin + im * cos))]
    }

    fn work(&self) -> usize {
        12
    }
}

/// One cell's polynomial of the kernel along `w`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Profile(pub [f64; MAX_TERMS]);

impl Profile {
    #[inline(always)]
    pub fn at(&self, offset: f64) -> f64 {
        let mut weight = 0.0;
        for power in (0..MAX_TERMS).rev() {
            weight = weight.fma(offset, self.0[power]);
        }
        weight
    }
}

/// `first` or its conjugate, times a profile at the offsets from [`Locate`], perhaps added to the output.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Taper<T> {
    pub profile: Profile,
    pub conjugates: bool,
    pub adds: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `first` at the element's own index, and `second` among the four numbers of that element.
unsafe impl<T: Float> Formula for Taper<T> {
    type First = [T; 2];
    type Second = f64;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("taper_f32", "taper_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.len, output.len.saturating_mul(4)]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], f64, [T; 2]>) -> [T; 2] {
        let weight = T::narrow(self.profile.at(inputs.second(4 * place.index + 2)));
        let old = if self.adds { inputs.previous() } else { [T::ZERO; 2] };
        let [re, im] = inputs.first(place.index);
        [re.fma(weight, old[0]), im.fma(if self.conjugates { -weight } else { weight }, old[1])]
    }
}

/// One axis of the image, and of the tables of what depends on `n` alone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct SkyAxis {
    pub pixels: usize,
    pub pixel: f64,
    pub centre: f64,
    /// The part of `n`'s slope along this axis that the baselines account for. About a centre of zero it is zero.
    pub slope: f64,
    /// Whether the tables hold only one half, which needs a centre of zero.
    pub is_halved: bool,
}

impl SkyAxis {
    #[inline(always)]
    pub fn entries(self) -> usize {
        if self.is_halved { self.pixels / 2 + 1 } else { self.pixels }
    }

    #[inline(always)]
    pub fn entry(self, pixel: usize) -> usize {
        if self.is_halved { pixel.abs_diff(self.pixels / 2) } else { pixel }
    }

    /// The pixels from the centre to an entry.
    #[inline(always)]
    pub fn steps(self, entry: usize) -> f64 {
        f64::from(entry as i32 - if self.is_halved { 0 } else { (self.pixels / 2) as i32 })
    }

    /// The square of an entry's direction cosine.
    #[inline(always)]
    pub fn square(self, entry: usize) -> f64 {
        let cosine = self.steps(entry).fma(self.pixel, self.centre);
        cosine.fma(cosine, 0.0)
    }

    /// What that slope adds to `n` between the centre and an entry.
    #[inline(always)]
    pub fn tilt(self, entry: usize) -> f64 {
        self.steps(entry).fma(self.pixel * self.slope, 0.0)
    }
}

/// `n - 1` at `l² + m²`, without cancellation. From the horizon on it is -1.
#[inline(always)]
pub fn depth(square: f64) -> f64 {
    let square = if square < 1.0 { square } else { 1.0 };
    #[cfg(target_arch = "nvptx64")]
    let n = core::f64::math::sqrt(1.0 - square);
    #[cfg(not(target_arch = "nvptx64"))]
    let n = (1.0 - square).sqrt();
    -square / (1.0 + n)
}

/// The table of factors that undo the kernels, which are zero from the horizon on. `first` has those of the
/// rows' entries and then those of the columns'.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gain<T> {
    pub sky: [SkyAxis; 2],
    pub middle_depth: f64,
    /// The factor from a depth to a share of the band of the kernel along `w`.
    pub to_band: f64,
    pub spectrum: Spectrum,
    pub divides_by_n: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `first` at the row, and at the column past the rows' entries.
unsafe impl<T: Float> Formula for Gain<T> {
    type First = f64;
    type Second = Unused;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("gain_f32", "gain_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        [output.rows().max(self.sky[0].entries().saturating_add(output.columns)), 0]
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<f64, Unused, T>) -> T {
        let depth = depth(self.sky[0].square(place.row) + self.sky[1].square(place.column));
        let n = if self.divides_by_n { 1.0 + depth } else { 1.0 };
        let tilt = self.sky[0].tilt(place.row) + self.sky[1].tilt(place.column);
        let divisor = n * self.spectrum.at((depth - tilt - self.middle_depth) * self.to_band);
        let across = inputs.first(place.row) * inputs.first(self.sky[0].entries() + place.column);
        if depth > -1.0 { T::narrow(across / divisor) } else { T::ZERO }
    }

    fn work(&self) -> usize {
        6
    }
}

/// What one plane's modes are multiplied by.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Screen {
    pub sky: [SkyAxis; 2],
    pub middle_depth: f64,
    pub w: f64,
}

impl Screen {
    /// The screen at a pixel, given its `l² + m²`, the sum of both axes' tilts, and its gain.
    #[inline(always)]
    pub fn at<T: Float>(&self, square: f64, tilt: f64, gain: T) -> [T; 2] {
        let [cos, sin] = cis::<T>(self.w * (depth(square) - tilt - self.middle_depth));
        [T::narrow(cos) * gain, T::narrow(sin) * gain]
    }

    /// A loop along a row is vectorised if the table has the whole row.
    #[inline(always)]
    fn specialise<F>(self, formula: impl Fn(Self) -> F, run: &mut impl Loop<F>) {
        match self.sky {
            [rows, columns] if !columns.is_halved => {
                run.over(formula(Self { sky: [rows, SkyAxis { is_halved: false, ..columns }], ..self }));
            }
            _ => run.over(formula(self)),
        }
    }

    #[inline(always)]
    fn at_pixel<T: Float>(&self, place: Place, gains: impl Fn(usize) -> T) -> [T; 2] {
        let [rows, columns] = self.sky;
        let row = rows.entry(place.row);
        let column = columns.entry(place.column);
        let square = rows.square(row) + columns.square(column);
        let tilt = rows.tilt(row) + columns.tilt(column);
        self.at(square, tilt, gains(row * columns.entries() + column))
    }

    fn reach(&self, output: Shape) -> [usize; 2] {
        let [rows, columns] = self.sky;
        assert!(output.columns == columns.pixels && output.rows() == rows.pixels);
        [output.len, rows.entries().saturating_mul(columns.entries())]
    }
}

/// A mode's share of its pixel.
#[inline(always)]
pub fn project<T: Float>([re, im]: [T; 2], [cos, sin]: [T; 2]) -> T {
    re.fma(cos, -(im * sin))
}

/// The adjoint of [`project`]. Images often hold NaN beyond the horizon, where the screen is zero.
#[inline(always)]
pub fn lift<T: Float>(pixel: T, [cos, sin]: [T; 2]) -> [T; 2] {
    let pixel = if (cos == T::ZERO) & (sin == T::ZERO) { T::ZERO } else { pixel };
    [pixel * cos, -(pixel * sin)]
}

/// [`project`] of the modes in `first`, with the gains in `second`, perhaps added to the image.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Project<T> {
    pub screen: Screen,
    pub adds: bool,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `first` at the element's own index, and `second` at the table's entry for a pixel that
// `Screen::reach` asserts to be in the image.
unsafe impl<T: Float> Formula for Project<T> {
    type First = [T; 2];
    type Second = T;
    type Output = T;

    const KERNEL: &'static str = by_precision::<T>("project_f32", "project_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        self.screen.reach(output)
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        self.screen.specialise(|screen| Self { screen, ..self }, run);
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<[T; 2], T, T>) -> T {
        let mode = inputs.first(place.index);
        let old = if self.adds { inputs.previous() } else { T::ZERO };
        old + project(mode, self.screen.at_pixel(place, |entry| inputs.second(entry)))
    }

    fn work(&self) -> usize {
        5
    }
}

/// [`lift`] of the image in `first`, with the gains in `second`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lift<T> {
    pub screen: Screen,
    pub element: PhantomData<T>,
}

// SAFETY: it reads `first` at the element's own index, and `second` at the table's entry for a pixel that
// `Screen::reach` asserts to be in the image.
unsafe impl<T: Float> Formula for Lift<T> {
    type First = T;
    type Second = T;
    type Output = [T; 2];

    const KERNEL: &'static str = by_precision::<T>("lift_f32", "lift_f64");

    fn reach(&self, output: Shape) -> [usize; 2] {
        self.screen.reach(output)
    }

    #[inline(always)]
    fn specialise(self, run: &mut impl Loop<Self>) {
        self.screen.specialise(|screen| Self { screen, ..self }, run);
    }

    #[inline(always)]
    fn evaluate(&self, place: Place, inputs: &impl Inputs<T, T, [T; 2]>) -> [T; 2] {
        lift(inputs.first(place.index), self.screen.at_pixel(place, |entry| inputs.second(entry)))
    }

    fn work(&self) -> usize {
        5
    }
}
